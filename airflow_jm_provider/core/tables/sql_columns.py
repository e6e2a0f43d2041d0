"""The columns that a script of SQL reads."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Any

from sqlglot import exp, parse
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.pushdown_projections import pushdown_projections
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope

EVERY = "*"
#: A table's name in lower case, with its columns.
_Schema = tuple[tuple[str, tuple[str, ...]], ...]


@lru_cache(maxsize=8192)
def columns_read(sql: str, schema: _Schema) -> dict[str, set[str]] | None:
    """The columns of the given tables that the SQL reads anywhere, in lower case; None if it cannot be parsed."""
    for dialect in (None, "postgres", "mysql", "sqlite"):
        with suppress(SqlglotError, RecursionError):
            statements = [statement for statement in parse(sql, dialect) if statement]
            if any(
                isinstance(s, exp.Command | exp.Condition | exp.Alias) and not s.find(exp.Query) for s in statements
            ):
                continue
            found: defaultdict[str, set[str]] = defaultdict(set)
            for statement in statements:
                for identifier in statement.find_all(exp.Identifier):
                    identifier.set("this", identifier.name.lower())
                _collect(statement, dict(schema), found)
            return dict(found)
    return None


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
                    found[name] |= {EVERY} if starred else {c.name for c in scope.columns if c.table in (alias, "")}
            return
    # Without scopes, a column counts for every table of the statement that has one of its name.
    names = {identifier.name for identifier in statement.find_all(exp.Identifier)}
    if natural or any(not isinstance(star.parent, exp.Count) for star in statement.find_all(exp.Star)):
        names.add(EVERY)
    for table in statement.find_all(exp.Table):
        if table.name in schema:
            found[table.name] |= names
