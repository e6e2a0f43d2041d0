"""Reads the sources of several dates in one SELECT, where the main source's `where` tells each row's date."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby, pairwise

from sqlglot import TokenType, exp

from airflow_jm_provider.core.cycles.variables import VARIABLE, Clock, has_date_variable
from airflow_jm_provider.core.engines.base import DS
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.compute.inputs import Inputs
from airflow_jm_provider.core.tables.model.parsing import parse_expression
from airflow_jm_provider.core.tables.model.table import Node, Read
from airflow_jm_provider.core.tables.sql.source_sql import SourceSql, Span

_SIGNS = {TokenType.EQ: "=", TokenType.GTE: ">=", TokenType.LT: "<", TokenType.LTE: "<=", TokenType.GT: ">"}
_MIRRORED = str.maketrans("<>", "><")
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.CASE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.END)
#: A window function would see the rows of other dates.
_WINDOW = re.compile(r"\bOVER\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Where:
    """A `where` whose date variables only say `value = date`, or `value >= start AND value < end`."""

    others: tuple[str, ...]
    value: str = ""
    start: str = ""
    end: str = ""


def spans(inputs: Inputs, node: Node, clocks: Sequence[Clock]) -> Iterator[tuple[Sequence[Clock], SourceSql | None]]:
    """Splits the clocks into runs, each with the one SELECT for all its dates if there is one."""
    whole = _spanning(inputs, node, clocks)
    # Any other use of a date shows in the text, such as a table for each month.
    for _, run in groupby(clocks, lambda clock: whole and _text(inputs, whole, clock)):
        own = list(run)
        yield own, whole if len(own) == len(clocks) else _spanning(inputs, node, own)


def _text(inputs: Inputs, sql: SourceSql, clock: Clock) -> str:
    assert sql.span
    day, spanned = clock.business_time.date(), _spanned(sql.node, sql.span)
    return replace(sql, clock=clock, read=lambda r: "" if r in spanned else str(inputs.dates(r, [day]))).query()


def _spanned(node: Node, span: Span) -> set[Read | None]:
    return {node.table.read_of(s) for s in node.sources if s is node.sources[0] or s.name in span.same_date}


def _spanning(inputs: Inputs, node: Node, clocks: Sequence[Clock]) -> SourceSql | None:
    db, table, main = inputs.db, node.table, node.sources[0]
    days = [clock.business_time.date() for clock in clocks]
    where = _split(main.where, table.spec.dialect) if main.where else _Where(())
    if len(days) == 1 or not where or any(source.sql and table.reads_of(source) for source in node.sources):
        return None
    reads = {source.name: read for source in node.sources if (read := table.read_of(source))}
    same_date = {name for name, read in reads.items() if all(inputs.dates(read, [day]) == [day] for day in days)}
    sql = SourceSql(db, node, clocks[0], lambda read: inputs.stored(node, read, inputs.dates(read, days)))
    conditions = [sql.expression(text, main) for text in where.others]
    if main.name in reads:
        column = f"{db.quote(main.name)}.{db.quote(DS)}"
        on_ds = not where.value or (sql.expression(where.value, main) == column and not where.end)
        dated = (column, "1 = 1") if main.name in same_date and on_ds else None
    else:
        dated = _dated(sql, where, clocks) if where.value else None
    if not dated:
        return None
    sql = replace(sql, span=Span(dated[0], " AND ".join([dated[1], *conditions]), same_date - {main.name}))
    return None if any(_WINDOW.search(sql.expression(field.expression)) for field in sql.fields) else sql


def _dated(sql: SourceSql, where: _Where, clocks: Sequence[Clock]) -> tuple[str, str] | None:
    """The SQL for a row's date, and the condition for the rows of all the dates."""
    db, days = sql.db, [clock.business_time.date() for clock in clocks]
    value = sql.expression(where.value, sql.node.sources[0])
    starts = [replace(sql, clock=clock).expression(where.start) for clock in clocks]
    texts = [_literal(replace(sql, clock=clock).parse(where.start).tree) for clock in clocks]
    if not all(len(one) == len(other) and one < other for one, other in pairwise(texts)):
        return None
    if not where.end:
        listed = f"{value} IN ({', '.join(starts)})"
        if texts == list(map(str, days)):
            return db.as_date(value), listed
        whens = " ".join(f"WHEN {start} THEN {db.literal(day)}" for start, day in zip(starts, days, strict=True))
        return f"CASE {value} {whens} END", listed
    ends = [replace(sql, clock=clock).expression(where.end) for clock in clocks]
    if ends[:-1] != starts[1:]:
        return None
    search = partial(_search, value, starts, [db.literal(day) for day in days])
    return search(0, len(days)), f"{value} >= {starts[0]} AND {value} < {ends[-1]}"


def _search(value: str, starts: Sequence[str], days: Sequence[str], low: int, high: int) -> str:
    """A `CASE` that finds a row's date by halving the range, so that it makes few comparisons."""
    if high - low == 1:
        return days[low]
    middle, search = (low + high) // 2, partial(_search, value, starts, days)
    return f"CASE WHEN {value} < {starts[middle]} THEN {search(low, middle)} ELSE {search(middle, high)} END"


def _literal(tree: exp.Expr) -> str:
    """The text of a literal, which may have a type; empty for anything else."""
    while isinstance(tree, exp.Paren | exp.Cast):
        tree = tree.this
    return tree.name if isinstance(tree, exp.Literal) else ""


@lru_cache(maxsize=256)
def _split(where: str, dialect: str | None) -> _Where | None:
    try:
        parts = _conjuncts(where, dialect)
        limits = [_limit(part, dialect) for part in parts if has_date_variable(part)]
    except JmError:  # a piece that is no expression by itself
        return None
    others = tuple(part for part in parts if not has_date_variable(part))
    match sorted(limits):
        case []:
            return _Where(others)
        case [("=", value, start)]:
            return _Where(others, value, start)
        case [("<", value, end), (">=", same, start)] if value == same:
            return _Where(others, value, start, end)
    return None


def _outermost(text: str, dialect: str | None) -> tuple[exp.Expr, list[tuple[TokenType, int, int]]]:
    """Its tree, and the tokens outside all brackets with their places in the text."""
    parsed = parse_expression(VARIABLE.sub(lambda match: "9" * len(match[0]), text), dialect)
    found, depth = [], 0
    for token in parsed.tokens:
        depth -= token.token_type in _CLOSING
        if not depth:
            found.append((token.token_type, token.start, token.end + 1))
        depth += token.token_type in _OPENING
    return parsed.tree, found


def _conjuncts(text: str, dialect: str | None) -> list[str]:
    """The conditions that `AND` joins, as they were written."""
    tree, tokens = _outermost(text, dialect)
    if isinstance(tree, exp.Paren):
        return _conjuncts(text[tokens[0][2] : tokens[1][1]], dialect)
    if not isinstance(tree, exp.And) or any(kind is TokenType.DPIPE for kind, _, _ in tokens):  # `||` may mean OR
        return [text]
    parts, start, betweens = [], 0, 0
    for kind, first, end in tokens:
        if kind is TokenType.AND and not betweens:
            parts.append(text[start:first])
            start = end
        else:
            betweens += (kind is TokenType.BETWEEN) - (kind is TokenType.AND)
    return [each for part in [*parts, text[start:]] for each in _conjuncts(part, dialect)] if parts else [text]


def _limit(text: str, dialect: str | None) -> tuple[str, str, str]:
    """The sign, the value and the literal that it is compared with; empty texts for any other condition."""
    tree, tokens = _outermost(text, dialect)
    signs = [token for token in tokens if token[0] in _SIGNS]
    if len(signs) == 1 and isinstance(tree, exp.EQ | exp.GTE | exp.LT | exp.LTE | exp.GT):
        kind, first, end = signs[0]
        sign, left, right = _SIGNS[kind], text[:first].strip(), text[end:].strip()
        if _literal(tree.expression) and not has_date_variable(left):
            return sign, left, right
        if _literal(tree.this) and not has_date_variable(right):
            return sign.translate(_MIRRORED), right, left
    return "", "", ""
