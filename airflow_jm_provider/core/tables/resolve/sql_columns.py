"""Finds the tables and columns that an SQL script reads."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from sqlglot import exp, parse
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.pushdown_projections import pushdown_projections
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from airflow_jm_provider.core.engines.built_in import BUILT_IN

ALL_COLUMNS = "*"
#: The tables to look for: each one's name in lower case, with its columns.
_Schema = tuple[tuple[str, tuple[str, ...]], ...]
#: Words that mean something to one engine, and that a generic parser mistakes for columns.
NOT_COLUMNS = re.compile(
    r"_?rowid_?|oid|ctid|tableoid|[xc]m(in|ax)|(current|session|system|utc)_\w+|user|sysdate|localtime(stamp)?|default"
    r"|(micro|milli)?second|minute|hour|day|week|month|quarter|year|epoch|date|time|datetime|char|signed|unsigned"
)


@dataclass
class TableUsage:
    """What a script does with tables. All names are in lower case."""

    #: The columns of the given tables that it reads anywhere.
    columns: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    #: Maps each column that it takes from a given table, but that the table lacks, to that table.
    missing: dict[str, str] = field(default_factory=dict)
    #: Other tables, views and functions that it selects from, and the tables that it writes.
    others: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)


@lru_cache(maxsize=8192)
def usage_of(sql: str, schema: _Schema) -> TableUsage | None:
    """Find out what a script reads and writes, given the tables in `schema`. None if it cannot be parsed."""
    for dialect in (None, *BUILT_IN):
        with suppress(SqlglotError, RecursionError):
            statements = [statement for statement in parse(sql, dialect) if statement]
            if any(
                isinstance(s, exp.Command | exp.Condition | exp.Alias) and not s.find(exp.Query) for s in statements
            ):
                continue
            if any(not select.expressions for s in statements for select in s.find_all(exp.Select)):
                continue  # it took `#2` for a comment
            usage = TableUsage()
            for statement in statements:
                for identifier in statement.find_all(exp.Identifier):
                    identifier.set("this", identifier.name.lower())
                _note_tables(statement, usage)
                if _reads_unnamed_columns(statement):
                    for name in {table.name for table in statement.find_all(exp.Table)} & dict(schema).keys():
                        usage.columns[name].add(ALL_COLUMNS)
                    continue
                _note_missing(statement, {name: set(c) for name, c in schema if name not in usage.written}, usage)
                _collect(statement, dict(schema), usage.columns)
            usage.others -= dict(schema).keys()
            return usage
    return None


def _reads_unnamed_columns(statement: Any) -> bool:
    """Return whether it may read columns without naming them: by pattern, by position or as a whole row.

    Forms that a generic parser misreads, such as `alias: a`, count too.
    """
    sources = {table.alias_or_name for table in statement.find_all(exp.Table)}
    return bool(
        statement.find(exp.Columns, exp.PositionalColumn, exp.Summarize, exp.Pivot, exp.Comprehension)
        or (isinstance(statement, exp.Copy) and isinstance(statement.this, exp.Table) and not statement.args["kind"])
        or any(mark.arg_key == "alias" for mark in statement.find_all(exp.Placeholder))
        or any(not column.table and column.name in sources for column in statement.find_all(exp.Column))
    )


def _note_tables(statement: Any, usage: TableUsage) -> None:
    own = {cte.alias for cte in statement.find_all(exp.CTE)}
    for table in statement.find_all(exp.Table):
        if isinstance(table.parent, exp.From | exp.Join) or table.arg_key == "using":
            usage.others |= {table.name or table.this.name} - own - {"", "dual"}
        else:
            usage.written.add(table.name)
    if isinstance(statement, exp.Select) and not statement.find(exp.Table):
        usage.others |= {call.name.lower() for call in statement.find_all(exp.Anonymous)}


def _note_missing(statement: Any, schema: dict[str, set[str]], usage: TableUsage) -> None:
    """Record the columns that a table lacks, but only where every table that they could come from is known."""

    def offered(source: Any) -> tuple[set[str], str] | None:
        """Return the columns of a source that is made from a given table, and that table's name."""
        if isinstance(source, exp.Table):
            known = source.name in schema and not source.db and not source.alias_column_names
            return (schema[source.name], source.name) if known else None
        query = source.expression
        if not isinstance(query, exp.Select) or not query.is_star or source.outer_columns:
            return None
        return together(source, query.named_selects)

    def together(scope: Scope, more: list[str]) -> tuple[set[str], str] | None:
        parts = [offered(source) for _, source in scope.selected_sources.values()]
        known = [part for part in parts if part]
        return (set(more).union(*(part[0] for part in known)), known[0][1]) if known and known == parts else None

    for query in _outermost_queries(statement):
        for scope in traverse_scope(query):
            aliases = [alias.alias for alias in scope.find_all(exp.Alias)]
            nested = (
                scope.can_be_correlated or scope.is_subquery or query.find_ancestor(exp.Update, exp.Delete, exp.Merge)
            )
            for column in scope.find_all(exp.Column):
                if column.table:
                    found = offered(scope.sources[column.table]) if column.table in scope.sources else None
                elif nested or column.this.args.get("quoted") or column.name in scope.sources:
                    found = None  # an outer query's column, a string to MySQL and SQLite, or a whole row
                else:
                    found = together(scope, aliases)
                if found and column.name not in {*found[0], ALL_COLUMNS} and not NOT_COLUMNS.fullmatch(column.name):
                    usage.missing[column.name] = found[1]


def _outermost_queries(statement: Any) -> list[Any]:
    if statement.args.get("with_") and not isinstance(statement, exp.Query):
        return [statement]
    kinds = exp.Select, exp.SetOperation
    return [query for query in statement.find_all(*kinds) if not query.find_ancestor(*kinds)]


def _collect(statement: Any, schema: dict[str, tuple[str, ...]], found: defaultdict[str, set[str]]) -> None:
    query = statement.expression if isinstance(statement, exp.Insert | exp.Create) else statement
    for table in statement.find_all(exp.Table):
        table.set("db", None)
        table.set("catalog", None)
    natural = any(join.method == "NATURAL" for join in statement.find_all(exp.Join))
    if isinstance(query, exp.Query) and not natural and (query is statement or not statement.args.get("with_")):
        with suppress(SqlglotError):
            typed: dict[str, Any] = {name: dict.fromkeys(columns, "TEXT") for name, columns in schema.items()}
            pruned = pushdown_projections(qualify(query.copy(), schema=typed, validate_qualify_columns=False))
            for scope in traverse_scope(pruned):
                tables = {a: s.name for a, s in scope.sources.items() if isinstance(s, exp.Table) and s.name in schema}
                starred = isinstance(scope.expression, exp.Select) and scope.expression.is_star
                for alias, name in tables.items():
                    found[name] |= (
                        {ALL_COLUMNS} if starred else {c.name for c in scope.columns if c.table in (alias, "")}
                    )
            return
    # Without scopes, a column counts for every table of the statement that has one of its name.
    names = {identifier.name for identifier in statement.find_all(exp.Identifier)}
    if natural or any(not isinstance(star.parent, exp.Count) for star in statement.find_all(exp.Star)):
        names.add(ALL_COLUMNS)
    for table in statement.find_all(exp.Table):
        if table.name in schema:
            found[table.name] |= names
