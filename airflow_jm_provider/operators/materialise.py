"""The task of a logical table's node."""

from __future__ import annotations

from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model import Node
from airflow_jm_provider.macros import clocks_of
from airflow_jm_provider.rerun import allows_loss

if TYPE_CHECKING:
    from airflow.sdk import Context


class MaterialiseOperator(BaseOperator):
    custom_operator_name = "node"
    ui_color = "#e3effb"

    def __init__(self, *, node: Node, **kwargs: Any) -> None:
        super().__init__(doc_md=f"Holds {', '.join(f'`{field.name}`' for field in node.fields)}.", **kwargs)
        self.node = node

    def execute(self, context: Context) -> None:
        from airflow_jm_provider.core.tables.materialise import materialise
        from airflow_jm_provider.core.tables.upkeep import keep_up
        from airflow_jm_provider.hooks.warehouse import connect

        warehouse = partial(connect, self.node.table.connection, lambda text: self.log.info("%s", text))
        # The id of a DAG's version is a UUID that starts with its time.
        version, clocks = str(context["ti"].dag_version_id), clocks_of(context)
        try:
            if context["dag_run"].run_type == "backfill":
                with warehouse() as engine:
                    materialise(engine, self.node, clocks, allows_loss(context), version)
            else:
                keep_up(warehouse, self.node, clocks[0], self._release, version)
        except JmError as error:  # a retry would meet the same data
            raise AirflowFailException(str(error)) from None

    def _release(self, days: list[date]) -> list[date]:
        from airflow_jm_provider.hooks.retention import release  # most runs do without HTTP

        return release(self.dag_id, days)
