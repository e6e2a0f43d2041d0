"""What every part of a node's SQL is written from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.tables.model.table import Field, Node, Read, Table


@dataclass(frozen=True)
class NodeContext:
    """A node on one engine and at one cycle. The classes that write its SQL build on this."""

    db: Engine
    node: Node
    clock: Clock
    #: Gives a query for what the node reads of a logical table.
    read: Callable[[Read], str]

    @property
    def table(self) -> Table:
        """The logical table that the node belongs to."""
        return self.node.table

    @property
    def fields(self) -> list[Field]:
        """The fields that the node's query gives: the table's key, and then the node's own."""
        return [*self.table.keys, *self.node.values]
