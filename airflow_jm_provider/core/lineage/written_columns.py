"""Finds the columns that an SQL statement writes, and the columns that each is made from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage
from sqlglot.optimizer import build_scope, traverse_scope
from sqlglot.optimizer.qualify import qualify

#: Given a table's name as SQL, returns its columns. The list is empty if they are not known.
ColumnsOf = Callable[[str], list[str]]


class Column(NamedTuple):
    """A column of a table in the warehouse."""

    #: Each part of its table's name, with whether it is quoted.
    table: tuple[tuple[str, bool], ...]
    name: str


def written_columns(sql: str, dialect: Any, columns_of: ColumnsOf) -> dict[Column, set[Column]]:
    """Map each column that an INSERT or a CREATE with a query writes to the columns that it is made from.

    Any other statement, or one that cannot be parsed, gives an empty result.
    """
    with suppress(SqlglotError, RecursionError):
        statement = sqlglot.parse_one(sql, dialect=dialect)
        if isinstance(statement, exp.Insert | exp.Create) and isinstance(statement.expression, exp.Query):
            return dict(_written(statement, dialect, columns_of))
    return {}


def _written(statement: Any, dialect: Any, columns_of: ColumnsOf) -> Iterator[tuple[Column, set[Column]]]:
    target, query = statement.this.find(exp.Table), statement.expression.unnest()
    if statement.args.get("with_"):
        query.set("with_", statement.args["with_"])
    # Each table gets a plain name, so that a schema can describe it whatever its own name's depth and letter case.
    tables, known = {}, {}
    sources = (source for scope in traverse_scope(query) for source in scope.sources.values())
    for n, table in enumerate({id(t): t for t in sources if isinstance(t, exp.Table) and t.name}.values()):
        tables[f"t{n}"], known[f"t{n}"] = _parts(table), {c.lower(): c for c in columns_of(_name(table, dialect))}
        table.replace(exp.table_(f"t{n}", alias=table.alias_or_name))
    for identifier in query.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
    schema: Any = {name: dict.fromkeys(columns, "unknown") for name, columns in known.items() if columns}
    query = qualify(query, schema=schema, validate_qualify_columns=False)
    listed = [column.name for column in statement.this.expressions if column.name]
    names = (
        listed
        or columns_of(_name(target, dialect))
        or (query.named_selects if isinstance(statement, exp.Create) else [])
    )
    if query.is_star or not (scope := build_scope(query)):
        return
    # An INSERT fills its columns by position, whatever the query calls them.
    for n, (name, projection) in enumerate(zip(names, list(query.selects), strict=False)):
        projection.replace(exp.alias_(projection.unalias(), f"jm_{n}"))
        leaves = (node for node in lineage(f"jm_{n}", query, schema, scope=scope, trim_selects=False).walk())
        read = (
            (leaf.source.name, exp.to_column(leaf.name).name) for leaf in leaves if isinstance(leaf.source, exp.Table)
        )
        yield (
            Column(_parts(target), name),
            {Column(tables[t], known[t].get(c, c)) for t, c in read if t in tables and c != "*"},
        )


def _parts(table: exp.Table) -> tuple[tuple[str, bool], ...]:
    return tuple((part.name, bool(part.args.get("quoted"))) for part in table.parts)


def _name(table: exp.Table, dialect: Any) -> str:
    return ".".join(part.sql(dialect=dialect) for part in table.parts)
