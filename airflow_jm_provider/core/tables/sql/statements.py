"""The SQL of one node for one date."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.engines.declarations import is_text, split_type
from airflow_jm_provider.core.tables.model.table import Field, Node, Read
from airflow_jm_provider.core.tables.sql.context import NodeContext
from airflow_jm_provider.core.tables.sql.relations import (
    Branch,
    Layout,
    Relation,
    on_dates,
)
from airflow_jm_provider.core.tables.sql.source_sql import SourceSql
from airflow_jm_provider.core.tables.sql.summary_sql import SummarySql
from airflow_jm_provider.core.tables.sql.target import Target


@dataclass(frozen=True)
class NodeSql(NodeContext):
    """The query and the column types of any node, whether it has sources or belongs to a summary."""

    def query(self, types: Mapping[str, str], where: str | None = None) -> str:
        """Selects the node's key and fields under their names. Only a node with sources takes a `where`."""
        if self.node.sources:
            return self.sources.query(where)
        return SummarySql(self.db, self.node, self.clock, self.read).query(types)

    @property
    def sources(self) -> SourceSql:
        """The same node's SQL for its sources."""
        return SourceSql(self.db, self.node, self.clock, self.read)

    def layout(self) -> Layout:
        """The physical table's columns. A field without a `type` takes the query's, and a text keeps its collation."""
        db = self.db
        types = {field.name: db.column_type(*field.declared) for field in self.fields}
        if db.connection:
            types |= self._found_types(types)
        texts = [name for name, kind in types.items() if is_text(kind) and not split_type(kind)[1]]
        if texts and db.connection:
            probe = _no_rows(self._on_nothing.query(types, "1 = 0"))
            for name, collation in zip(texts, db.collations(probe, [db.quote(name) for name in texts]), strict=True):
                types[name] += f" COLLATE {collation}" if collation else ""
        keys = {key.name: types.pop(key.name) for key in self.table.keys}
        return Layout(keys, types)

    @property
    def _on_nothing(self) -> NodeSql:
        return replace(self, read=lambda read: _no_rows(self.read(read)))

    def _found_types(self, declared: Mapping[str, str]) -> dict[str, str]:
        """Asks the warehouse for the types of the fields that declare none."""
        found: dict[str, str] = {}

        def ask(query: str, fields: Iterable[Field]) -> None:
            if names := [field.name for field in fields if not field.type]:
                kinds = self.db.describe(_no_rows(query, ", ".join(map(self.db.quote, names))))
                found.update(zip(names, kinds.values(), strict=True))

        if not all(field.type for field in self.fields):
            if not self.node.sources:  # a summary's parts are cast to the key's types
                summary = SummarySql(self.db, self.node, self.clock, self._on_nothing.read)
                ask(summary.part(*next(iter(summary.metrics.items()))).query, self.table.keys)
            ask(self._on_nothing.query({**declared, **found}, "1 = 0"), (f for f in self.fields if f.name not in found))
        return found


def _no_rows(query: str, columns: str = "*") -> str:
    return f"SELECT {columns} FROM ({query}) AS n WHERE 1 = 0"


def as_designed(db: Engine, node: Node, clock: Clock) -> str:
    """The node's statements for showing to a user, written without a warehouse.

    They assume that every date of its inputs is stored in today's nodes.
    """
    day = clock.business_time.date()

    def read(wanted: Read) -> str:
        table, where = wanted.table, on_dates(db, wanted.window(day))
        layouts = {n: NodeSql(db, n, clock, read).layout() for n in table.nodes_holding(node.reads[wanted])}
        branches = [Branch(n.physical, layout, n.names, db.ours(n.physical), where) for n, layout in layouts.items()]
        declared = {
            name: db.column_type(*table.fields[name].declared) for name in table.fields if name in node.reads[wanted]
        }
        relation = Relation(db, [key.name for key in table.keys], declared, branches)
        if len(branches) == 1:
            return relation.stacked()
        return relation.joined(branches[0], null_keys=False) if table.spec.sources else relation.grouped()

    sql = NodeSql(db, node, clock, read)
    target = Target(db, node.physical, layout := sql.layout(), [day])
    insert = target.insert(sql.query(layout.columns), layout.columns)
    statements = [*([target.delete()] * db.atomic), insert, target.measure(bool(node.sources), repeats=True)]
    return "\n\n".join(f"{statement};" for statement in statements)
