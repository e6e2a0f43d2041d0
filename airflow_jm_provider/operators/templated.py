"""Gives an operator the documents' templates: date variables, `{{parameter}}`, and values that stay text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from airflow_jm_provider.core.spec.batch_rules import check_batched
from airflow_jm_provider.parsing.faults import FAULTS, contain
from airflow_jm_provider.runtime.rerun import KEY, batch_of
from airflow_jm_provider.timetable import Origin, PipelineTimetable

if TYPE_CHECKING:
    import jinja2
    from airflow.sdk import Context

    from airflow_jm_provider.core.templates.render import Rendered

_LANGUAGES = {"bash_command": "bash", "command": "bash", "sql": "sql", "hql": "sql", "query": "sql"}
#: The fields in which operators take a command as a list of words, in the order in which they are joined.
_WORDS = ("entrypoint", "cmds", "command", "bash_command", "arguments", "application_args")
_ENVIRONMENTS = ("env", "env_vars", "environment")
_CODE = ("cmdlet", "code", "commands", "powershell", "script")


class Templated(BaseOperator):
    """A base class that renders an operator's fields by the documents' rules, in place of Airflow's."""

    @property
    def origin(self) -> Origin:
        """The document that this task comes from, and its folder."""
        timetable = self.dag.timetable
        assert isinstance(timetable, PipelineTimetable) and timetable.origin, "only a document makes this operator"
        return timetable.origin

    def template_names(self, context: Mapping[str, Any]) -> dict[str, Any]:
        """What a template can use beyond Airflow's context: business times, variables, parameters and items."""
        from airflow_jm_provider.core.templates.render import template_values  # noqa: PLC0415 (loading)
        from airflow_jm_provider.runtime.clocks import clock_of, clocks_of  # noqa: PLC0415 (loading)

        clock, spec = clock_of(context), self.origin.documents[0].model.spec
        values = template_values(clock, spec.variables, spec.defaults, context["params"])
        params = {**context["params"], **{name: values[name] for name in spec.defaults}}
        times: dict[str, Any] = {"business_time": clock.business_time, "business_date": clock.business_time.date()}
        times["business_dates"] = list(dict.fromkeys(each.business_time.date() for each in clocks_of(context)))
        items = next(activity.items for activity in spec.activities if activity.name == self.task_id)
        return {**times, "params": params, **values, **items}

    def render_template_fields(self, context: Context, jinja_env: jinja2.Environment | None = None) -> None:
        """Render the fields that hold a template, and leave the others to Airflow."""
        from airflow_jm_provider.core.templates.render import render, supplied_names  # noqa: PLC0415 (loading)
        from airflow_jm_provider.runtime.clocks import clock_of  # noqa: PLC0415 (loading)

        environment, clock = jinja_env or self.get_template_env(), clock_of(context)
        names = {**context, **self.template_names(context)}
        ours = {field: value for field in self.template_fields if self.renders(field, value := getattr(self, field))}
        spec = self.origin.documents[0].model.spec
        if batch_of(context) and not spec.is_batched:
            raise AirflowFailException("`batch` was removed from the pipeline after this batch had started")
        for finding in check_batched(spec, ours, ()):  # `validate` does not see the template files of an operator
            raise AirflowFailException(finding.message)
        supplied = supplied_names(spec.defaults, context["dag_run"].conf or {}) - {KEY}
        self._unrendered = {field: getattr(self, field, None) for field in _WORDS}
        for field in ours:  # hidden from Airflow, which would read a rendered value as a template again
            setattr(self, field, None)
        super().render_template_fields(context, environment)

        def render_value(field: str, value: Any) -> Any:
            if isinstance(value, dict):
                return {key: render_value(field, item) for key, item in value.items()}
            if isinstance(value, list):
                return [render_value(field, item) for item in value]
            if isinstance(value, str):
                return self.fill(field, render(value, clock, environment, names, supplied))
            return value

        for field, value in ours.items():
            setattr(self, field, render_value(field, value))

    def renders(self, field: str, value: Any) -> bool:
        """Whether we render this field, and not Airflow."""
        return isinstance(value, str | list | dict) and any(mark in str(value) for mark in ("${", "{{", "{%", "{#"))

    def fill(self, field: str, rendered: Rendered) -> Any:
        """Put the values into a field's text, quoted for bash or SQL if that is the field's language."""
        from airflow_jm_provider.core.templates.shell import fill_shell  # noqa: PLC0415 (loading)
        from airflow_jm_provider.core.templates.sql import fill_sql  # noqa: PLC0415 (loading)

        language = _LANGUAGES.get(field) or self.template_fields_renderers.get(field, "")
        if language == "bash" and not isinstance(self._unrendered.get(field), list):
            # Only BashOperator is known to run its command on this machine, where its scripts can be read.
            here = field == "bash_command"
            return fill_shell(rendered, Path(getattr(self, "cwd", None) or "/") if here else None)
        if language.endswith(("sql", "hql")) and rendered.values:
            from airflow_jm_provider.hooks.scripts import syntax_of  # noqa: PLC0415 (loading)

            conn_id = getattr(self, getattr(self, "conn_id_field", "conn_id"), None)
            return fill_sql(rendered, syntax_of(conn_id, rendered.plain()))
        self.check_supplied(field, rendered)
        return rendered.plain()

    def check_supplied(self, field: str, rendered: Rendered, directory: Path | None = None) -> None:
        """Refuse a supplied value that could run as code, in a field that feeds a command.

        :param directory: Where that command runs, if that is on this machine.
        """
        from airflow_jm_provider.core.templates.programs import (  # noqa: PLC0415 (loading)
            Use,
            WorstUse,
            worst_use_in_environment,
            worst_use_in_words,
        )
        from airflow_jm_provider.core.templates.supplied import check_supplied  # noqa: PLC0415 (loading)

        commands = list(self._unrendered.values())
        if field in _CODE:
            worst = WorstUse(Use.CODE, self.task_type)
        elif field in _WORDS:
            worst = worst_use_in_words([self.task_type, *_texts(commands)], "{{")
        elif field in _ENVIRONMENTS:
            worst = worst_use_in_environment(list(_texts(commands)), directory)
        else:
            return
        for slot in rendered.slot.finditer(rendered.text):
            check_supplied(rendered.values[int(slot[1])], worst, f"{field} {rendered.text[: slot.start()]}")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)


@cache
def with_our_templates(kind: type[BaseOperator]) -> type[BaseOperator]:
    """A subclass of an operator that is also `Templated`. It keeps the name, so that Airflow shows the same type."""

    def resolve_template_files(self: BaseOperator) -> None:  # Airflow calls it after the import
        try:
            kind.resolve_template_files(self)
        except FAULTS as error:
            contain(error, self.dag, f"cannot read the templates of `{self.task_id}`")

    members = {"__module__": kind.__module__, "resolve_template_files": resolve_template_files}
    return type(kind)(kind.__name__, (kind, Templated), members)  # type: ignore[misc, no-any-return]
