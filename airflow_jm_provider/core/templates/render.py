"""Renders a template, but leaves a numbered slot where each `{{ }}` stood.

`fill_shell` or `fill_sql` then writes each value in the way that its place in the command or the query needs.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from jinja2 import Environment, nodes

from airflow_jm_provider.core.cycles.near_dates import find_near_dates
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.parameters import as_text
from airflow_jm_provider.core.spec.code_rules import JINJA_SYNTAX

#: Through these, a template can reach any value that was set at trigger time.
_NAMES_THAT_REACH_CONF = frozenset(("conf", "xcom_pull", "task_state_store", "task", "templates_dict"))


class VariableValue(str):
    """The value of a document's variable. The author wrote it, so it is written in as it stands."""

    __slots__ = ()


class DefaultValue(str):
    """The default of a parameter that nobody has changed for this run."""

    __slots__ = ()


class SuppliedValue(str):
    """A value that whoever triggered the run may have chosen. `parameters` names where it may come from."""

    parameters: Collection[str]


def value_error(value: str, reason: str) -> JmError:
    """The error that refuses a value. It names the parameter that the value came from."""
    names = " or ".join(f"`{name}`" for name in sorted(value.parameters)) if isinstance(value, SuppliedValue) else ""
    return JmError(f"the value {value[:80]!r}{names and f' of the parameter {names}'} is refused: {reason}")


@dataclass(frozen=True)
class _TracedValue:
    value: Any
    parameters: Collection[str]


@dataclass(frozen=True)
class Rendered:
    """A rendered text whose values are kept aside. `slot` matches each gap, and its group is the value's index."""

    text: str
    values: list[str]
    slot: re.Pattern[str]

    def plain(self) -> str:
        """The text with its values put in as they are, with no quoting."""
        return self.slot.sub(lambda match: self.values[int(match[1])], self.text)


def template_values(
    clock: Clock, variables: Mapping[str, str], defaults: Mapping[str, str], params: Mapping[str, Any]
) -> dict[str, Any]:
    """The values of a document's variables and parameters for one run.

    Date variables are expanded in what the author wrote, and never in what was typed at trigger time.
    """
    values: dict[str, Any] = {name: VariableValue(clock.expand(text)) for name, text in variables.items()}
    for name, default in defaults.items():
        given = as_text(params.get(name, default))
        values[name] = DefaultValue(clock.expand(default)) if given == default else given
    return values


def supplied_names(defaults: Mapping[str, str], conf: Mapping[str, Any]) -> set[str]:
    """The names that a run's conf sets. Airflow's form also sends unchanged defaults, which do not count."""
    return {name for name, value in conf.items() if as_text(value) != defaults.get(name)}


def render(
    source: str, clock: Clock, environment: Environment, names: Mapping[str, Any], supplied: Collection[str] = ()
) -> Rendered:
    """Expand the date variables and then the Jinja of a template.

    :param names: What the template may refer to.
    :param supplied: Which of the parameters were set at trigger time.
    """
    token, values = f"jm{uuid4().hex[:12]}x", list[str]()
    slot = re.compile(rf"{token}([0-9]+)x")

    def keep_aside(result: Any) -> str:
        # What an included file writes is not traced, so it may be anything that was supplied.
        value, parameters = (
            (result.value, result.parameters) if isinstance(result, _TracedValue) else (result, supplied)
        )
        if isinstance(value, VariableValue):
            return value
        if not isinstance(value, DefaultValue):  # a macro's result holds slots of its own
            value = Rendered(str(value), values, slot).plain()
            if parameters:
                value = SuppliedValue(value)
                value.parameters = parameters
        values.append(value)
        return f"{token}{len(values) - 1}x"

    if near := next((near for near in find_near_dates(source) if not near.variable), None):
        raise JmError(near.message)  # `validate` does not see the template files of an operator
    text = clock.expand(source)
    if "{{" in text or "{%" in text:
        ours = environment.overlay(finalize=keep_aside, optimized=False, **JINJA_SYNTAX)
        ours.filters = {**ours.filters, "jm_traced": _TracedValue}
        tree = ours.parse(text)
        if supplied:
            _trace_sources(tree, frozenset(supplied), names.get("params", {}))
        text = "".join(map(str, ours.from_string(tree).generate(names)))
    return Rendered(text, values, slot)


def _trace_sources(tree: nodes.Template, supplied: frozenset[str], params: Collection[str]) -> None:
    """Rewrite each `{{ }}` so that its value also tells which supplied parameters it may come from."""

    def sources(node: nodes.Node) -> frozenset[str]:
        if isinstance(node, nodes.Getattr | nodes.Getitem) and getattr(node.node, "name", None) == "params":
            key = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
            if key in params:
                return supplied & {key}
        word = getattr(node, "name", None) or getattr(node, "attr", None) or getattr(node, "value", None)
        if isinstance(word, str) and (word in _NAMES_THAT_REACH_CONF or word == "params"):
            return supplied
        own = (through_locals if word in local else supplied & {word}) if isinstance(node, nodes.Name) else frozenset()
        return own.union(*map(sources, node.iter_child_nodes()))

    local = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"} | {"loop", "caller", "self"}
    local |= {macro.name for macro in tree.find_all(nodes.Macro)}
    imports = tree.find((nodes.Import, nodes.FromImport))  # type: ignore[arg-type]
    through_locals = supplied & local
    through_locals |= sources(tree)
    for output in list(tree.find_all(nodes.Output)):
        for n, node in enumerate(output.nodes):
            if not isinstance(node, nodes.TemplateData):
                is_marked_safe = isinstance(node, nodes.Filter) and node.name == "safe"
                found = nodes.Const(() if is_marked_safe else tuple(supplied if imports else sources(node)))
                output.nodes[n] = nodes.Filter(node, "jm_traced", [found], [], None, None, lineno=node.lineno)
    tree.set_environment(tree.environment)  # type: ignore[arg-type]
