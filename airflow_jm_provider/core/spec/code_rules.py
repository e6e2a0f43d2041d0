"""Checks the date variables and templates in a command or a query."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from airflow_jm_provider.core.cycles.near_dates import find_near_dates
from airflow_jm_provider.core.cycles.variables import explain_unknown_variable, unknown_variables
from airflow_jm_provider.core.errors import suggest
from airflow_jm_provider.core.spec.problems import Finding, Location

#: The names that Airflow and this provider give every template.
TEMPLATE_NAMES = frozenset(
    """asset_state_store business_date business_dates business_time conn dag dag_run data_interval_end
    data_interval_start ds ds_nodash exception expanded_ti_count inlet_events inlets logical_date loop macros
    map_index_template outlet_events outlets params partition_date partition_key prev_data_interval_end_success
    prev_data_interval_start_success prev_end_date_success prev_start_date_success reason run_id start_date task
    task_instance task_instance_key_str task_reschedule_count task_state_store templates_dict test_mode ti
    triggering_asset_events try_number ts ts_nodash ts_nodash_with_tz var""".split()  # noqa: SIM905
)
#: Jinja would take a shell's `${#array[@]}` for the start of a comment, so comments get a marker that no text has.
JINJA_SYNTAX: dict[str, Any] = {"comment_start_string": "\0{#", "keep_trailing_newline": True}
_PLAIN_NAME = re.compile(r"\{\{\s*([^\W\d]\w*)\s*\}\}")


def check_code(code: str, at: Location, known: set[str], strict: bool = False) -> Iterator[Finding]:
    """Report bad date variables, invalid templates, and names in `{{ }}` that are not `known`.

    `strict` makes any unknown `${...}` an error, for text that no shell will expand.
    """
    if "{" not in code and "$[" not in code:
        return
    yield from check_variables(code, at, strict)
    rest = _PLAIN_NAME.sub("", code)
    names = set(_PLAIN_NAME.findall(code))
    if "{{" in rest or "{%" in rest:
        import jinja2.meta  # noqa: PLC0415 (commands)

        environment = jinja2.Environment(extensions=["jinja2.ext.do"], **JINJA_SYNTAX)
        # Airflow also has filters named `ds`, `ts` and so on.
        environment.filters.update(dict.fromkeys(TEMPLATE_NAMES, str))
        try:
            names = jinja2.meta.find_undeclared_variables(environment.parse(code))
        except (jinja2.TemplateSyntaxError, RecursionError) as error:
            advice = "put `{% raw %}` and `{% endraw %}` around braces that are not a template"
            yield Finding(at, f"not a valid template ({error}); {advice}")
            return
    for name in sorted(names - known - TEMPLATE_NAMES):
        yield Finding(at, f"`{{{{{name}}}}}` is not a parameter or a variable{suggest(name, known) or '; declare it'}")


def check_variables(text: str, at: Location, strict: bool = False) -> Iterator[Finding]:
    """Report what looks like a mistyped date variable or, with `strict`, any unknown `${...}`."""
    unknown = {f"${{{expression}}}": expression for expression in unknown_variables(text)} if strict else {}
    for written, expression in unknown.items():
        yield Finding(at, explain_unknown_variable(expression), near=written)
    for near in find_near_dates(text):
        if near.written not in unknown:
            yield Finding(at, near.message, warning=bool(near.variable), near=near.written)


def check_arguments(data: Any, at: Location) -> Iterator[Finding]:
    """Report mistyped date variables in every string of an activity's `args`."""
    if isinstance(data, str):
        yield from check_variables(data, at)
    elif isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from check_arguments(value, (*at, key))
