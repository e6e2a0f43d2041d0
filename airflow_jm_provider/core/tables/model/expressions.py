"""The SQL fragments of a document: what they read, and their fingerprints.

They are parsed only to be understood. The warehouse gets the text as it was written, with its columns qualified.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple
from zlib import crc32

from sqlglot import Dialect, TokenType, exp, tokens
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parsers.base import BaseParser
from sqlglot.tokenizer_core import Token

from airflow_jm_provider.core.cycles.variables import VARIABLE, Clock, explain_unknown_variable, unknown_variables
from airflow_jm_provider.core.engines.built_in import BUILT_IN
from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.errors import JmError

_AGGREGATES = {
    *(name for function in exp.ALL_FUNCTIONS if issubclass(function, exp.AggFunc) for name in function.sql_names()),
    *("EVERY", "TOTAL", "STD", "BIT_AND", "BIT_OR", "BIT_XOR", "JSON_GROUP_ARRAY", "JSON_GROUP_OBJECT", "LIST"),
}
#: They pass over NULL and take one value, so a filter can be written into the call.
PLAIN_AGGREGATES = ("SUM", "COUNT", "MIN", "MAX", "AVG")
#: Words that look like columns: functions with no brackets, and the unit that some functions take first.
_BARE_FUNCTIONS = re.compile(r"LOCALTIME(STAMP)?|UTC_(DATE|TIME|TIMESTAMP)|CURRENT_(SCHEMA|CATALOG|ROLE)|SESSION_USER")
_TAKE_A_UNIT = ("TIMESTAMPDIFF", "TIMESTAMPADD", "GET_FORMAT")
_STRICT = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Paren, exp.Cast, exp.DataType, exp.DataTypeParam),
    *(exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div),
)
_DEPTH = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
_PART = r'"(?:[^"]|"")+"|`[^`]+`|[\w$-]+'
_FILE = re.compile(r"'([^']+)'|([^()'\"`;]*[/*][^()'\"`;]*\.(?:parquet|csv|tsv)(?:\.gz|\.zst)?)", re.IGNORECASE)


class Standard(Dialect):
    """Standard SQL with either kind of identifier quotes, and no opinion on any function's arguments."""

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS = ['"', "`"]

    class Parser(BaseParser):
        FUNCTIONS = {}


class Reference(NamedTuple):
    """A column as it is written. `alias` is empty if it has none."""

    alias: str
    name: str
    quoted: bool
    node: exp.Expr
    #: Its place in the text, if the parser kept that.
    span: tuple[int, int] | None

    @property
    def spelling(self) -> str:
        return f"{self.alias}.{self.name}".lstrip(".").lower()


#: From one place of a text up to another, and what is written there instead.
Edit = tuple[int, int, str]


@dataclass(frozen=True, eq=False)
class Expression:
    text: str
    tree: exp.Expr
    tokens: list[Token]
    dialect: str | type[Dialect]

    @cached_property
    def references(self) -> list[Reference]:
        # A word before a string is its prefix or its type, as in E'a\n'.
        typed = {word.start for word, after in pairwise(self.tokens) if after.token_type is TokenType.STRING}
        return [column for column in references(self.tree) if not column.span or column.span[0] not in typed]

    @cached_property
    def aggregates(self) -> list[exp.Expr]:
        return [call for call in self.tree.walk() if _is_aggregate(call)]

    def written(self, column: Callable[[Reference], str], *more: Edit) -> str:
        """In brackets, with each column as the function names it."""
        edits = {(*reference.span, column(reference)) for reference in self.references if reference.span}
        edits |= {(token.start, token.end + 1, "") for token in self.tokens if token.token_type is TokenType.SEMICOLON}
        text = edited(self.text, {*edits, *more})
        if isinstance(self.tree, exp.Column) and len(self.tokens) <= 3 and not any(t.comments for t in self.tokens):
            return text.strip()
        return f"({text.strip()}\n)" if "--" in text or "#" in text else f"({text.strip()})"

    @cached_property
    def divisors(self) -> list[tuple[Token, Token]]:
        """The sign of each division or remainder, and the last token of what it divides by."""
        wanted = {division.expression for division in self.tree.find_all(exp.Div, exp.IntDiv, exp.Mod)}
        found = []
        for n, sign in enumerate(self.tokens):
            if sign.token_type in (TokenType.SLASH, TokenType.DIV, TokenType.MOD):
                ends = (
                    e for e in range(len(self.tokens), n + 1, -1) if self._tree_of(self.tokens[n + 1 : e]) in wanted
                )
                found += [(sign, self.tokens[end - 1]) for end in islice(ends, 1)]
        return found

    def _tree_of(self, run: list[Token]) -> exp.Expr | None:
        if sum(_DEPTH.get(token.token_type, 0) for token in run) == 0:
            with suppress(SqlglotError, LookupError):
                return _reader(self.dialect).parser().parse_into(exp.Condition, run, self.text)[0]
        return None

    def brackets(self, call: exp.Expr) -> list[Token]:
        """A call's tokens, from its opening bracket to its closing one."""
        found, depth = [], 0
        for token in (token for token in self.tokens if token.start > call.meta["end"]):
            found.append(token)
            depth += _DEPTH.get(token.token_type, 0)
            if not depth:
                break
        return found


def edited(text: str, edits: Iterable[Edit]) -> str:
    for start, end, instead in sorted(edits, reverse=True):
        text = text[:start] + instead + text[end:]
    return text


def references(tree: exp.Expr) -> Iterator[Reference]:
    for node in tree.find_all(exp.Column, exp.Lambda):
        if isinstance(node, exp.Column):
            parts = [] if _is_keyword(node) else node.parts[:2]
        else:  # `f(j -> 'a')` is parsed as a function of `j` that never uses it
            used = any(each.name == node.expressions[0].name for each in node.this.find_all(exp.Identifier))
            parts = node.expressions if len(node.expressions) == 1 and not used else []
        if parts:
            placed = "start" in parts[0].meta and "end" in parts[-1].meta
            span = (parts[0].meta["start"], parts[-1].meta["end"] + 1) if placed else None
            alias = parts[0].name if len(parts) > 1 else ""
            yield Reference(alias, parts[-1].name, bool(parts[-1].args.get("quoted")), node, span)


def _is_keyword(column: exp.Column) -> bool:
    if column.table or column.this.args.get("quoted"):
        return False
    call = column.parent
    is_unit = isinstance(call, exp.Anonymous) and function_name(call) in _TAKE_A_UNIT and column.index == 0
    return is_unit or bool(_BARE_FUNCTIONS.fullmatch(column.name.upper()))


def function_name(call: exp.Expr) -> str:
    return call.name.upper() if isinstance(call, exp.Anonymous) else call.key.upper()


def arguments(call: exp.Expr) -> list[exp.Expr]:
    return [part for part in call.iter_expressions() if not isinstance(part, exp.Identifier)]


def _is_aggregate(call: exp.Expr) -> bool:
    if not isinstance(call, exp.AggFunc | exp.Anonymous):
        return False
    name = function_name(call)
    if name in ("MIN", "MAX"):
        return len(arguments(call)) == 1  # of several values they are plain functions in SQLite
    return isinstance(call, exp.AggFunc) or name in _AGGREGATES or name.endswith("AGG")


def may_aggregate(call: exp.Expr) -> bool:
    """A function that we do not know may be the warehouse's own aggregate, or the user's."""
    unknown = isinstance(call, exp.Anonymous) and function_name(call) not in BaseParser.FUNCTIONS
    return unknown or isinstance(call, exp.Filter | exp.WithinGroup) or _is_aggregate(call)


def is_strict(tree: exp.Expr) -> bool:
    """Whether it is sure to be NULL if any of its columns is."""
    return all(
        isinstance(part, _STRICT) or (isinstance(part, exp.Func) and function_name(part) in ("ROUND", "ABS"))
        for part in tree.walk()
    )


def stand_in(variable: str) -> str:
    return f"9{crc32(variable.replace(' ', '').encode())}"


def with_stand_ins(text: str) -> str:
    """Each date variable as a number of its own, which parses within quotes, outside them and in a name."""
    return VARIABLE.sub(lambda match: stand_in(match[1]), text)


def parse_expression(text: str, dialect: str | None, clock: Clock | None = None) -> Expression:
    """Without a clock it is only for reading. The tree is shared."""
    if unknown := next(unknown_variables(text), None):
        raise JmError(explain_unknown_variable(unknown))
    return _parse(clock.expand(text) if clock else with_stand_ins(text), dialect, text)


def _dialects(stated: str | None) -> Iterator[str | type[Dialect]]:
    """With none stated, SQL may be in the syntax of whichever warehouse the connection leads to."""
    if stated:
        yield engine_class(stated).dialect
    else:
        yield Standard
        yield from BUILT_IN


_reader = cache(Dialect.get_or_raise)


@lru_cache(maxsize=2048)  # a text is parsed, and then fingerprinted
def _tokenize(sql: str, dialect: str | type[Dialect]) -> list[Token]:
    return _reader(dialect).tokenize(sql)


@lru_cache(maxsize=4096)
def _parse(sql: str, stated: str | None, written: str) -> Expression:
    near = None
    for dialect in _dialects(stated):
        try:
            found = _tokenize(sql, dialect)
            if any(token.token_type is TokenType.VAR and token.text.startswith("$") for token in found):
                continue  # $$a string$$, which this dialect does not know
            own = [token for token in found if token.token_type is not TokenType.SEMICOLON]
            if any(token.token_type is TokenType.SELECT for token in own[:1]):
                raise JmError("a subquery would hide what the field reads; add its table under `sources` instead")
            if not own or own != found[: len(own)]:
                raise JmError(f"`{written[:80]}` is not one SQL expression; write it without `;`")
            tree = _reader(dialect).parser().parse_into(exp.Condition, own, sql)[0]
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
    """One SELECT. Without a clock it is only for reading. The tree is shared."""
    if unknown := next(unknown_variables(text), None):
        raise JmError(explain_unknown_variable(unknown))
    return _parse_query(clock.expand(text) if clock else with_stand_ins(text), dialect)


@lru_cache(maxsize=1024)
def _parse_query(sql: str, stated: str | None) -> Expression:
    if "\0" in sql:
        raise JmError("the query has a NUL character; save its file as plain UTF-8 text")
    place = ""
    for dialect in _dialects(stated):
        try:
            found = _tokenize(sql, dialect)
            if any(token.token_type is TokenType.VAR and token.text.startswith("$") for token in found):
                continue
            trees = [t for t in _reader(dialect).parser().parse(found, sql) if t and not isinstance(t, exp.Semicolon)]
        except (SqlglotError, RecursionError, LookupError) as error:
            if isinstance(error, ParseError) and error.errors and not place:
                place = " near `{highlight}` on its line {line}".format_map(error.errors[0])
            continue
        if len(trees) != 1 or not isinstance(trees[0], exp.Query) or trees[0].find(exp.DML, exp.Into):
            raise JmError("this must be one SELECT, which only reads; write other statements in a pipeline")
        if not stated and any(map(_means_or, trees[0].find_all(exp.DPipe))):
            raise JmError("`||` joins text; between conditions write OR")
        return Expression(sql, trees[0], found, dialect)
    raise JmError(f"the query cannot be parsed{place}; mend it, or make a view of it and name that as `table`")


def _means_or(pipes: exp.DPipe) -> bool:
    """As in `a = 1 || b = 2`, or `(a = 1) || (b = 2)`."""
    chained = isinstance(pipes.parent, exp.Predicate) and isinstance(pipes.parent.parent, exp.Predicate)
    return chained or all(isinstance(side.unnest(), exp.Predicate | exp.Connector) for side in pipes.iter_expressions())


def parse_table(text: str, clock: Clock | None = None) -> list[tuple[str, bool]] | str:
    """The parts of a table's name, each with whether it is quoted; or the path of a file."""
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


@lru_cache(maxsize=8192)
def words(text: str | None, dialect: str | None = None) -> tuple[str, ...]:
    """The text's tokens, without spacing, comments or the letter case of what is not quoted.

    Fingerprints are stored, so they rest on tokens and not on how one version of a parser prints a tree.
    """
    marks = {TokenType.STRING: "'", TokenType.IDENTIFIER: '"'}
    exact = (TokenType.HEREDOC_STRING, TokenType.BYTE_STRING, TokenType.RAW_STRING)
    for each in _dialects(dialect):
        with suppress(SqlglotError):
            found = _tokenize(with_stand_ins(text or ""), each)
            if each is not Standard and not dialect:
                marks |= dict.fromkeys(exact, "'")
            return tuple(marks[t.token_type] + t.text if t.token_type in marks else t.text.lower() for t in found)
    return (str(text),)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]
