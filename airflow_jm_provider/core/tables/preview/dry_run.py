"""Runs a node's query on no rows. Logical tables are replaced by empty stand-ins, so they need not be built yet."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.errors import cause_in_one_line
from airflow_jm_provider.core.tables.model.table import Node, Read, Table
from airflow_jm_provider.core.tables.sql.relations import nested, select
from airflow_jm_provider.core.tables.sql.source_sql import parse_for
from airflow_jm_provider.core.tables.sql.statements import NodeSql


class DryRun:
    """Asks the warehouse whether it accepts queries. An answer is its error message, or empty if it does."""

    def __init__(self, db: Engine, clock: Clock) -> None:
        self.db, self.clock = db, clock
        self._types = cache(self._types_of)

    def sql(self, node: Node) -> NodeSql:
        """Return the node's SQL builder, set to read stand-ins."""
        return NodeSql(self.db, node, self.clock, self._stand_in)

    def can_stand_in(self, reader: Table) -> bool:
        """Return whether each upstream can be stood in for, which needs its types and so its queries to work."""
        return not any(self._refused(partial(self._types, table)) for table in reader.upstreams.values())

    def error(self, query: str) -> str:
        """Run a query, and return the warehouse's error if there is one."""
        return self._refused(partial(self.db.run, query))

    def refusal(self, node: Node, condition: str | None = None) -> str:
        """Return the warehouse's error for the node's query or, if one is given, for a test's condition on its rows."""
        db, table = self.db, node.table

        def run() -> None:
            types = (sql := self.sql(node)).layout().columns
            stored = {name: db.stored(db.quote(name), kind) for name, kind in types.items()}
            rows = f"{nested(sql.query(types, '1 = 0'))} AS node WHERE 1 = 0"
            query = select(db, {**stored, DS: db.cast("NULL", db.date_type)}, rows)
            if condition:
                parsed = parse_for(db, table, condition, self.clock)
                holds = parsed.render(lambda column: f"t.{db.quote(table.column(column.name))}")
                query = f"SELECT CASE WHEN {holds} THEN 1 END FROM {nested(query)} AS t"
            db.run(query)

        return self._refused(run)

    def _stand_in(self, read: Read) -> str:
        values = {name: self.db.cast("NULL", kind) for name, kind in self._types(read.table).items()}
        return select(self.db, values, "(SELECT 1 AS one) AS n WHERE 1 = 0")

    def _types_of(self, table: Table) -> dict[str, str]:
        types = {name: self.db.column_type(*field.declared) for name, field in table.fields.items()}
        for node in table.nodes:
            if not all(field.type for field in (*table.keys, *node.fields)):
                types |= self.sql(node).layout().columns
        return {**types, DS: self.db.date_type}

    def _refused(self, work: Callable[[], object]) -> str:
        try:
            work()
        except Exception as error:  # each driver has its own
            with suppress(Exception):  # not every engine has a transaction to end
                self.db.rollback()
            return cause_in_one_line(error)
        return ""
