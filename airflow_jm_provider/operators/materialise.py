"""The task of a logical table's node."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from airflow_jm_provider.core.checks.states import FINISHED_TASK
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.reach import earlier_cycles
from airflow_jm_provider.core.tables.model.table import Node
from airflow_jm_provider.runtime.rerun import allows_loss

if TYPE_CHECKING:
    from airflow.sdk import Context


class MaterialiseOperator(BaseOperator):
    """Computes one node of a logical table, for the run's date or for all the dates of its batch."""

    custom_operator_name = "node"
    ui_color = "#e3effb"

    def __init__(self, *, node: Node, **kwargs: Any) -> None:
        super().__init__(doc_md=f"Holds {', '.join(f'`{field.name}`' for field in node.fields)}.", **kwargs)
        self.node = node

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from airflow_jm_provider.hooks.lineage import node_lineage  # noqa: PLC0415 (optional package)
        from airflow_jm_provider.runtime.clocks import clocks_of  # noqa: PLC0415 (loading)

        return node_lineage(self.node, clocks_of(task_instance.get_template_context()))

    def execute(self, context: Context) -> None:
        """A backfill's run computes just its own dates. Any other also computes the lookback and applies retention."""
        from airflow_jm_provider.core.tables.compute.materialise import materialise  # noqa: PLC0415 (loading)
        from airflow_jm_provider.core.tables.compute.upkeep import keep_up  # noqa: PLC0415 (loading)
        from airflow_jm_provider.hooks.warehouse import connect  # noqa: PLC0415 (loading)
        from airflow_jm_provider.runtime.clocks import clocks_of  # noqa: PLC0415 (loading)

        warehouse = partial(connect, self.node.table.connection, lambda text: self.log.info("%s", text))
        # The id of a DAG's version is a UUID that starts with its time.
        version, clocks = str(context["ti"].dag_version_id), clocks_of(context)
        try:
            if context["dag_run"].run_type == "backfill":
                with warehouse() as engine:
                    materialise(engine, self.node, clocks, allows_loss(context), version)
            else:
                keep_up(warehouse, self.node, clocks[0], self._release_expired_dates, version)
        except JmError as error:  # a retry would meet the same data
            raise AirflowFailException(str(error)) from None
        if len(self.node.table.nodes) > 1:
            self._refresh_copy(warehouse, context, [clock.business_time.date() for clock in clocks], version)

    def _refresh_copy(self, warehouse: Callable[[], Any], context: Context, days: list[date], version: str) -> None:
        from airflow_jm_provider.core.tables.compute.copying import refresh_copy  # noqa: PLC0415 (loading)

        table, unfinished = self.node.table, partial(self._unfinished_nodes, context)
        if not (in_backfill := context["dag_run"].run_type == "backfill"):
            days = [*map(table.spec.trigger.schedule.business_date, earlier_cycles(table, days[0])), *days]
        try:
            with warehouse() as engine:
                refresh_copy(engine, table, days, version, unfinished, in_backfill=in_backfill)
        except Exception:  # the node's rows are published, and the view is right without the copy
            self.log.exception("The wide copy was not brought up to date, so queries on these dates are slower.")

    def _unfinished_nodes(self, context: Context) -> dict[Node, datetime]:
        """The other nodes whose tasks in this run have not ended, each with the run's start."""
        run, others = context["dag_run"], {node.task: node for node in self.node.table.nodes if node is not self.node}
        states = context["ti"].get_task_states(self.dag_id, task_ids=list(others), run_ids=[run.run_id])
        tasks = [task for task, state in states.get(run.run_id, {}).items() if state not in FINISHED_TASK]
        return {others[task]: run.start_date or run.run_after for task in tasks}

    def _release_expired_dates(self, days: list[date]) -> list[date]:
        from airflow_jm_provider.hooks.retention import release  # noqa: PLC0415 (loading)

        return release(self.dag_id, days)
