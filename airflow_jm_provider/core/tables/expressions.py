"""The SQL fragments of a document: parsing them, and fingerprinting them blind to formatting."""

from __future__ import annotations

import hashlib
import json
from functools import lru_cache
from typing import Any, cast
from zlib import crc32

from sqlglot import Dialect, TokenType, exp, parse, tokens
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parsers.base import BaseParser

from airflow_jm_provider.core.cycles.variables import VARIABLE, Clock, unknown_message, unknown_variables
from airflow_jm_provider.core.errors import JmError

_AGGREGATES = {
    name for function in exp.ALL_FUNCTIONS if issubclass(function, exp.AggFunc) for name in function.sql_names()
}


class Standard(Dialect):
    """Standard SQL with either kind of identifier quotes. Functions pass to the warehouse as they were written."""

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS = ['"', "`"]

    class Parser(BaseParser):
        FUNCTIONS = {name: build for name, build in BaseParser.FUNCTIONS.items() if name in _AGGREGATES}


def with_stand_ins(text: str) -> str:
    """Each date variable as a number of its own, which parses within quotes, outside them and in a name."""
    return VARIABLE.sub(lambda match: f"9{crc32(match[1].replace(' ', '').encode())}", text)


def parse_expression(text: str, dialect: str | None, clock: Clock | None = None) -> exp.Expression:
    """Without a clock the tree is only for reading, and is shared."""
    if unknown := next(unknown_variables(text), None):
        raise JmError(unknown_message(unknown))
    return _parse(clock.expand(text), dialect, text).copy() if clock else _parse(with_stand_ins(text), dialect, text)


@lru_cache(maxsize=4096)
def _parse(sql: str, dialect: str | None, written: str) -> exp.Expression:
    try:
        trees = [tree for tree in parse(sql, dialect or Standard) if tree]
    except (SqlglotError, RecursionError) as error:
        near = f" near `{error.errors[0]['highlight']}`" if isinstance(error, ParseError) and error.errors else ""
        raise JmError(f'`{written[:80]}` is not an SQL expression{near}; put "quotes" around a reserved word') from None
    if len(trees) == 1 and trees[0].find(exp.Query):
        raise JmError("a subquery would hide what the field reads; add its table under `sources` instead")
    if len(trees) != 1 or not isinstance(trees[0], exp.Condition | exp.Interval | exp.Filter | exp.AtTimeZone):
        raise JmError(f"`{written[:80]}` is not one SQL expression; write it without `AS`, `*` or `;`")
    return cast("exp.Expression", trees[0])


def parse_table(text: str, clock: Clock | None = None) -> exp.Table:
    try:
        table = exp.to_table(clock.expand(text) if clock else with_stand_ins(text), dialect=Standard)
    except (SqlglotError, ValueError, RecursionError):
        table = None
    if table is None or not all(isinstance(part, exp.Identifier) for part in table.parts) or table.alias:
        raise JmError(f"`{text[:80]}` is not a table's name; write `table` or `schema.table`")
    return table


@lru_cache(maxsize=512)
def parse_type(text: str, dialect: str | None = None) -> exp.DataType:
    try:
        return exp.DataType.build(text, dialect=dialect)
    except (SqlglotError, ValueError, RecursionError):
        raise JmError(f"`{text[:80]}` is not an SQL type; write one such as BIGINT, DECIMAL(18, 2) or TEXT") from None


@lru_cache(maxsize=8192)
def words(text: str | None, dialect: str | None = None) -> tuple[str, ...]:
    """The text's tokens, without spacing, comments or the letter case of what is not quoted.

    Fingerprints are stored, so they rest on tokens and not on how one version of a parser prints a tree.
    """
    found = Dialect.get_or_raise(dialect or Standard).tokenize(with_stand_ins(text or ""))
    marks = {TokenType.STRING: "'", TokenType.IDENTIFIER: '"'}
    return tuple(marks[t.token_type] + t.text if t.token_type in marks else t.text.lower() for t in found)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]
