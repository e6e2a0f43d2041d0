"""The operators behind `shell`, `sql` and `python` activities."""

from __future__ import annotations

import inspect
import sys
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk.exceptions import AirflowFailException

from airflow_jm_provider.core.spec.batch_rules import single_cycle_names
from airflow_jm_provider.operators.templated import Templated
from airflow_jm_provider.parsing.importing import import_object

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_jm_provider.core.templates.render import Rendered


class ShellActivity(BashOperator, Templated):
    """Runs a `shell` activity's command in its document's folder."""

    # Airflow would take a command that ends in `.sh` for the name of a template file.
    template_ext = ()
    custom_operator_name = "shell"

    def fill(self, field: str, rendered: Rendered) -> str:
        """Quote the values in the command. Those in `env` need no quoting, but are checked too."""
        from airflow_jm_provider.core.templates.shell import fill_shell  # noqa: PLC0415 (loading)

        if field == "env":
            self.check_supplied(field, rendered, self.origin.directory)
            return rendered.plain()
        return fill_shell(rendered, self.origin.directory)

    def execute(self, context: Context) -> Any:
        """Run the command. Its last line of output is the task's result."""
        self.cwd = str(self.origin.directory)
        return super().execute(context)


class SqlActivity(Templated):
    """Runs a `sql` activity's statements in one transaction, as far as the database allows."""

    template_fields = ("sql",)
    template_fields_renderers = {"sql": "sql"}
    custom_operator_name = "sql"

    def __init__(self, *, sql: str, conn_id: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sql: str | list[str] = sql
        self.conn_id = conn_id

    def renders(self, field: str, value: Any) -> bool:
        """Always, since a script with no template must be split into statements too."""
        return True

    def fill(self, field: str, rendered: Rendered) -> list[str]:
        """The script as a list of statements, with their values quoted for its database."""
        from airflow_jm_provider.core.templates.sql import fill_sql  # noqa: PLC0415 (loading)
        from airflow_jm_provider.core.templates.statements import split_statements  # noqa: PLC0415 (loading)
        from airflow_jm_provider.hooks.scripts import syntax_of  # noqa: PLC0415 (loading)

        # Split first, so that no value can end a statement.
        syntax = syntax_of(self.conn_id, rendered.plain())
        return [fill_sql(rendered, syntax, statement) for statement in split_statements(rendered.text, syntax)]

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from airflow_jm_provider.hooks.lineage import script_lineage  # noqa: PLC0415 (optional package)

        return script_lineage(self.conn_id, self.sql if isinstance(self.sql, list) else [])

    def execute(self, context: Context) -> None:
        """Run the statements that rendering has left in `sql`."""
        from airflow_jm_provider.hooks.scripts import run_script  # noqa: PLC0415 (loading)
        from airflow_jm_provider.runtime.clocks import clock_of  # noqa: PLC0415 (loading)

        run_script(self.conn_id, list(self.sql), clock_of(context).business_time)


class PythonActivity(Templated):
    """Calls a `python` activity's function. It is imported only when the task runs."""

    template_fields = ("args",)
    custom_operator_name = "python"

    def __init__(self, *, function: str, args: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.function = function
        self.args = args

    def fill(self, field: str, rendered: Rendered) -> str:
        """Values go in as they are, since a function's arguments are not code."""
        return rendered.plain()

    def execute(self, context: Context) -> Any:
        """Call the function with `args`, and with whichever values of the context its signature names."""
        sys.path.insert(0, str(self.origin.directory))
        function = import_object(self.function)
        ours: dict[str, Any] = {
            name: str(v) if isinstance(v, str) else v for name, v in self.template_names(context).items()
        }
        ours["params"] = {name: ours.get(name, value) for name, value in ours["params"].items()}
        offered: dict[str, Any] = {**context, **ours}
        accepted = inspect.signature(function).parameters
        spec = self.origin.documents[0].model.spec
        for name in sorted(single_cycle_names(spec) & accepted.keys() - self.args.keys()) if spec.is_batched else ():
            raise AirflowFailException(
                f"`{self.function}` takes `{name}`, which is one cycle's, but a batch does several; "
                "take `business_dates`, or remove `batch`"
            )
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
            offered = {name: value for name, value in offered.items() if name in accepted}
        return function(**{**offered, **self.args})
