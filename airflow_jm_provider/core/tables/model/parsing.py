"""Parses the SQL in documents, in whichever dialect it is written, and explains what is wrong with it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from zlib import crc32

from sqlglot import Dialect, TokenType, exp, tokens
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parsers.base import BaseParser
from sqlglot.tokenizer_core import Token

from airflow_jm_provider.core.cycles.variables import VARIABLE, Clock, explain_unknown_variable, unknown_variables
from airflow_jm_provider.core.engines.built_in import BUILT_IN
from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.expressions import (
    Expression,
    load_dialect,
)

_PART = r'"(?:[^"]|"")+"|`[^`]+`|[\w$-]+'
_FILE = re.compile(r"'([^']+)'|([^()'\"`;]*[/*][^()'\"`;]*\.(?:parquet|csv|tsv)(?:\.gz|\.zst)?)", re.IGNORECASE)


class StandardSql(Dialect):
    """A dialect for standard SQL that accepts both kinds of identifier quotes, and any arguments to any function."""

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS = ['"', "`"]

    class Parser(BaseParser):
        FUNCTIONS = {}


def stand_in(variable: str) -> str:
    """Return the number that takes the place of a date variable while SQL is parsed."""
    return f"9{crc32(variable.replace(' ', '').encode())}"


def with_stand_ins(text: str) -> str:
    """Replace each date variable with its own number, which parses inside quotes, outside them and in a name."""
    return VARIABLE.sub(lambda match: stand_in(match[1]), text)


def parse_expression(text: str, dialect: str | None, clock: Clock | None = None) -> Expression:
    """Parse one SQL expression, or raise `JmError` with advice. The result is cached, so do not change its tree.

    A `clock` fills in the date variables. Without one they become stand-ins, and the text must not be run.
    """
    if unknown := next(unknown_variables(text), None):
        raise JmError(explain_unknown_variable(unknown))
    return _parse(clock.expand(text) if clock else with_stand_ins(text), dialect, text)


def dialects_to_try(stated: str | None) -> Iterator[str | type[Dialect]]:
    """Yield the dialects to try. If the document states none, its SQL may be written for any built-in engine."""
    if stated:
        yield engine_class(stated).dialect
    else:
        yield StandardSql
        yield from BUILT_IN


@lru_cache(maxsize=2048)  # a text is parsed, and then fingerprinted
def tokenize(sql: str, dialect: str | type[Dialect]) -> list[Token]:
    return load_dialect(dialect).tokenize(sql)


@lru_cache(maxsize=4096)
def _parse(sql: str, stated: str | None, written: str) -> Expression:
    near = None
    for dialect in dialects_to_try(stated):
        try:
            found = tokenize(sql, dialect)
            if any(token.token_type is TokenType.VAR and token.text.startswith("$") for token in found):
                continue  # $$a string$$, which this dialect does not know
            own = [token for token in found if token.token_type is not TokenType.SEMICOLON]
            if any(token.token_type is TokenType.SELECT for token in own[:1]):
                raise JmError("a subquery would hide what the field reads; add its table under `sources` instead")
            if not own or own != found[: len(own)]:
                raise JmError(f"`{written[:80]}` is not one SQL expression; write it without `;`")
            tree = load_dialect(dialect).parser().parse_into(exp.Condition, own, sql)[0]
        except (SqlglotError, RecursionError, LookupError) as error:
            near = near or (error.errors[0]["highlight"] if isinstance(error, ParseError) and error.errors else None)
            continue
        if tree is None or isinstance(tree, exp.Star):
            break
        if tree.find(exp.Query):
            raise JmError("a subquery would hide what the field reads; add its table under `sources` instead")
        if not stated and any(map(_means_or, tree.find_all(exp.DPipe))):
            raise JmError("`||` joins text; between conditions write OR")
        return Expression(sql, tree, found, dialect)
    raise JmError(
        f"`{written[:80]}` is not an SQL expression{f' near `{near}`' if near else ''}; write one value with no `AS` "
        'or `*`, and put "quotes" around a reserved word'
    )


def parse_query(text: str, dialect: str | None, clock: Clock | None = None) -> Expression:
    """Parse one SELECT, or raise `JmError` with advice. The result is cached, so do not change its tree.

    A `clock` fills in the date variables. Without one they become stand-ins, and the text must not be run.
    """
    if unknown := next(unknown_variables(text), None):
        raise JmError(explain_unknown_variable(unknown))
    return _parse_query(clock.expand(text) if clock else with_stand_ins(text), dialect)


@lru_cache(maxsize=1024)
def _parse_query(sql: str, stated: str | None) -> Expression:
    if "\0" in sql:
        raise JmError("the query has a NUL character; save its file as plain UTF-8 text")
    place = ""
    for dialect in dialects_to_try(stated):
        try:
            found = tokenize(sql, dialect)
            if any(token.token_type is TokenType.VAR and token.text.startswith("$") for token in found):
                continue
            trees = [
                t for t in load_dialect(dialect).parser().parse(found, sql) if t and not isinstance(t, exp.Semicolon)
            ]
        except (SqlglotError, RecursionError, LookupError) as error:
            if isinstance(error, ParseError) and error.errors and not place:
                place = " near `{highlight}` on its line {line}".format_map(error.errors[0])
            continue
        if len(trees) != 1 or not isinstance(trees[0], exp.Query) or trees[0].find(exp.DML, exp.Into):
            raise JmError("this must be one SELECT, which only reads; write other statements in a pipeline")
        if not stated and any(map(_means_or, trees[0].find_all(exp.DPipe))):
            raise JmError("`||` joins text; between conditions write OR")
        return Expression(sql, trees[0], found, dialect)
    raise JmError(f"the query cannot be parsed{place}; fix it, or make a view of it and name that as `table`")


def _means_or(pipes: exp.DPipe) -> bool:
    """Return whether `||` joins conditions, as in `a = 1 || b = 2` or `(a = 1) || (b = 2)`."""
    chained = isinstance(pipes.parent, exp.Predicate) and isinstance(pipes.parent.parent, exp.Predicate)
    return chained or all(isinstance(side.unnest(), exp.Predicate | exp.Connector) for side in pipes.iter_expressions())


def parse_table(text: str, clock: Clock | None = None) -> list[tuple[str, bool]] | str:
    """Split a table's name into its parts, each with whether it is quoted. For a file, return its path instead."""
    if unknown := next(unknown_variables(text), None):
        raise JmError(explain_unknown_variable(unknown))
    name = (clock.expand(text) if clock else with_stand_ins(text)).strip()
    if file := _FILE.fullmatch(name):
        return file[1] or file[2]
    if not re.fullmatch(rf"(?:{_PART})(?:\s*\.\s*(?:{_PART})){{0,2}}", name):
        advice = "write a query as `sql`" if "(" in name else "write `table` or `schema.table`"
        raise JmError(f"`{text[:80]}` is not a table's name; {advice}")
    parts = re.findall(_PART, name)
    return [(part[1:-1].replace('""', '"'), True) if part[0] in '"`' else (part, False) for part in parts]
