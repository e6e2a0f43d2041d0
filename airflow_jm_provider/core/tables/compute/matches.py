"""Finds the joined raw sources in which some row of a date has a match. The written rows usually tell."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from datetime import date

from sqlglot import exp

from airflow_jm_provider.core.spec.table import Source
from airflow_jm_provider.core.tables.model.expressions import Expression, is_strict
from airflow_jm_provider.core.tables.model.parsing import parse_expression
from airflow_jm_provider.core.tables.model.table import Node
from airflow_jm_provider.core.tables.sql.source_sql import SourceSql
from airflow_jm_provider.core.tables.sql.target import as_date


def joined_raw(node: Node) -> list[Source]:
    return [source for source in node.sources[1:] if source.name not in node.table.upstreams]


def joined_in_query(node: Node) -> dict[str, list[str]]:
    """Fields that are a column of the main source's query, each with the raw tables that it joins for their values."""
    found = {}
    for main in (source for source in node.sources[:1] if source.sql):
        for field in (field for field in node.values if field.named == (main,) and not field.siblings):
            parsed = parse_expression(field.expression, node.table.spec.dialect)
            for column in parsed.references if isinstance(parsed.tree, exp.Column) else ():
                if tables := node.table.queries[main.name].joined_raw(column.name):
                    found[field.name] = tables
    return found


def witnesses(node: Node) -> dict[str, set[str]]:
    """Fields that have a value only in a row that matches, each with the aliases that it speaks for."""
    dialect, raw, found = node.table.spec.dialect, {source.name for source in joined_raw(node)}, dict[str, set[str]]()
    for field in node.values if raw else ():
        parsed = parse_expression(field.expression, dialect)
        matched = set(_needed(node, parsed, parsed.tree))
        for source in reversed(node.sources[1:]):  # a match by `=` had a value on both sides
            join = parse_expression(str(source.join), dialect)
            parts = join.tree.flatten() if isinstance(join.tree, exp.And) else [join.tree]
            for part in parts if source.name in matched else ():
                for side in part.iter_expressions() if isinstance(part, exp.EQ) else ():
                    matched.update(_needed(node, join, side))
        if matched & raw and matched & raw not in found.values():
            found[field.name] = matched & raw
    return found


def _needed(node: Node, parsed: Expression, tree: exp.Expr) -> Iterator[str]:
    """The sources without whose row this part of the expression is NULL."""
    if is_strict(tree):
        inside = {id(part) for part in tree.walk()}
        aliases = {column.alias.lower() for column in parsed.references if id(column.node) in inside}
        yield from (source.name for source in node.sources if source.name.lower() in aliases)


def matched_on_date(sql: SourceSql, known: Collection[str] = ()) -> set[str]:
    """The aliases of the sources that have a match. It asks about all but the `known`, on a sample first."""
    gone = [source for source in joined_raw(sql.node) if source.name not in known]
    for sample in (True, False):
        counts = sql.db.run(sql.matches(gone, sample))[0] if gone else ()
        gone = [source for source, count in zip(gone, counts, strict=True) if not count]
    return {source.name for source in joined_raw(sql.node) if source not in gone}


def matched_in_span(sql: SourceSql, days: Sequence[date]) -> dict[date, set[str]]:
    raw, found = joined_raw(sql.node), {day: set[str]() for day in days}
    for day, *counts in sql.db.run(sql.matches(raw, sample=False)):
        found[as_date(day)] = {source.name for source, count in zip(raw, counts, strict=True) if count}
    return found
