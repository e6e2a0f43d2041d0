"""The task of a logical table's node."""

from __future__ import annotations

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
        from airflow_jm_provider.hooks.warehouse import connect

        try:
            with connect(self.node.table.connection, lambda text: self.log.info("%s", text)) as engine:
                # The id of a DAG's version is a UUID that starts with its time.
                version = str(context["ti"].dag_version_id)
                materialise(engine, self.node, clocks_of(context), allows_loss(context), version)
        except JmError as error:  # a retry would meet the same data
            raise AirflowFailException(str(error)) from None
