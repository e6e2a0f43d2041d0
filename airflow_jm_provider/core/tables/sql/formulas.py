"""The SQL of a summary's fields that are expressions over its other fields."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.tables.model.table import Field, Node
from airflow_jm_provider.core.tables.sql.relations import nested, select
from airflow_jm_provider.core.tables.sql.source_sql import parse_for


def with_formulas(db: Engine, node: Node, clock: Clock, query: str, given: Sequence[str]) -> str:
    """Adds the node's expressions to a query with the `given` columns, which include its key and its metrics."""
    table = node.table

    def operand(name: str) -> str:
        own = table.fields[table.column(name)]
        sql = value(own) if own.operands else f"metrics.{db.quote(own.name)}"
        return db.converted(sql, db.column_type(*own.declared)) if own.type and own.fact else sql

    def value(own: Field) -> str:
        parsed = parse_for(db, table, own.expression, clock)
        opening = [(sign.end + 1, sign.end + 1, " NULLIF(") for sign, _ in parsed.divisors]
        closing = [(last.end + 1, last.end + 1, ", 0)") for _, last in parsed.divisors]
        return parsed.render(lambda column: operand(column.name), *opening, *closing)

    if not (formulas := {own.name: value(own) for own in node.values if own.operands}):
        return query
    return select(db, {name: db.quote(name) for name in given} | formulas, f"{nested(query)} AS metrics")
