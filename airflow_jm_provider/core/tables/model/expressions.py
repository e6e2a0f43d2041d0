"""A parsed piece of a document's SQL, and the columns and functions in it.

SQL is parsed only to be understood. The warehouse gets the text as it was written, with its columns qualified.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import SqlglotError
from sqlglot.parsers.base import BaseParser
from sqlglot.tokenizer_core import Token

_AGGREGATES = {
    *(name for function in exp.ALL_FUNCTIONS if issubclass(function, exp.AggFunc) for name in function.sql_names()),
    *("EVERY", "TOTAL", "STD", "BIT_AND", "BIT_OR", "BIT_XOR", "JSON_GROUP_ARRAY", "JSON_GROUP_OBJECT", "LIST"),
}
#: These take one value and ignore NULL, so a filter can be written into the call as a CASE.
PLAIN_AGGREGATES = ("SUM", "COUNT", "MIN", "MAX", "AVG")
#: Words that parse as columns but are not: functions with no brackets, and the unit that some functions take first.
_BARE_FUNCTIONS = re.compile(r"LOCALTIME(STAMP)?|UTC_(DATE|TIME|TIMESTAMP)|CURRENT_(SCHEMA|CATALOG|ROLE)|SESSION_USER")
_TAKE_A_UNIT = ("TIMESTAMPDIFF", "TIMESTAMPADD", "GET_FORMAT")
_STRICT = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Paren, exp.Cast, exp.DataType, exp.DataTypeParam),
    *(exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div),
)
_DEPTH = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


class Reference(NamedTuple):
    """A place where SQL names a column. `alias` is the qualifier in front of it, or empty."""

    alias: str
    name: str
    quoted: bool
    node: exp.Expr
    #: Where it starts and ends in the text, if the parser recorded that.
    span: tuple[int, int] | None

    @property
    def spelling(self) -> str:
        """The column as it is written, in lower case and without quotes: `alias.name` or `name`."""
        return f"{self.alias}.{self.name}".lstrip(".").lower()


#: A replacement in a text: where it starts, where it ends, and the new text.
Edit = tuple[int, int, str]


@dataclass(frozen=True, eq=False)
class Expression:
    """An SQL expression or query: its text, its syntax tree and tokens, and the dialect that could parse it."""

    text: str
    tree: exp.Expr
    tokens: list[Token]
    dialect: str | type[Dialect]

    @cached_property
    def references(self) -> list[Reference]:
        """Every column that it names."""
        # A word before a string is its prefix or its type, as in E'a\n'.
        typed = {word.start for word, after in pairwise(self.tokens) if after.token_type is TokenType.STRING}
        return [column for column in references(self.tree) if not column.span or column.span[0] not in typed]

    @cached_property
    def aggregates(self) -> list[exp.Expr]:
        """Every call of an aggregate function in it."""
        return [call for call in self.tree.walk() if _is_aggregate(call)]

    def render(self, column: Callable[[Reference], str], *more: Edit) -> str:
        """Return the text with each column replaced by what `column` returns for it, and `more` edits applied.

        The result is in brackets unless it is a single column, so it can be put into other SQL.
        """
        edits = {(*reference.span, column(reference)) for reference in self.references if reference.span}
        edits |= {(token.start, token.end + 1, "") for token in self.tokens if token.token_type is TokenType.SEMICOLON}
        text = apply_edits(self.text, {*edits, *more})
        if isinstance(self.tree, exp.Column) and len(self.tokens) <= 3 and not any(t.comments for t in self.tokens):
            return text.strip()
        return f"({text.strip()}\n)" if "--" in text or "#" in text else f"({text.strip()})"

    @cached_property
    def divisors(self) -> list[tuple[Token, Token]]:
        """For each division or remainder, its sign and the last token of the divisor."""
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
                return load_dialect(self.dialect).parser().parse_into(exp.Condition, run, self.text)[0]
        return None

    def brackets(self, call: exp.Expr) -> list[Token]:
        """Return a call's tokens, from its opening bracket to its closing one."""
        found, depth = [], 0
        for token in (token for token in self.tokens if token.start > call.meta["end"]):
            found.append(token)
            depth += _DEPTH.get(token.token_type, 0)
            if not depth:
                break
        return found


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits to a text. They must not overlap."""
    for start, end, instead in sorted(edits, reverse=True):
        text = text[:start] + instead + text[end:]
    return text


def references(tree: exp.Expr) -> Iterator[Reference]:
    """Yield every column that a syntax tree names."""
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
    """Return the name of a called function, in upper case."""
    return call.name.upper() if isinstance(call, exp.Anonymous) else call.key.upper()


def arguments(call: exp.Expr) -> list[exp.Expr]:
    """Return the arguments of a function call."""
    return [part for part in call.iter_expressions() if not isinstance(part, exp.Identifier)]


def _is_aggregate(call: exp.Expr) -> bool:
    if not isinstance(call, exp.AggFunc | exp.Anonymous):
        return False
    name = function_name(call)
    if name in ("MIN", "MAX"):
        return len(arguments(call)) == 1  # of several values they are plain functions in SQLite
    return isinstance(call, exp.AggFunc) or name in _AGGREGATES or name.endswith("AGG")


def may_aggregate(call: exp.Expr) -> bool:
    """Return whether a call may be an aggregate. An unknown function may be the warehouse's or the user's own."""
    unknown = isinstance(call, exp.Anonymous) and function_name(call) not in BaseParser.FUNCTIONS
    return unknown or isinstance(call, exp.Filter | exp.WithinGroup) or _is_aggregate(call)


def is_strict(tree: exp.Expr) -> bool:
    """Return whether the expression is sure to be NULL if any of its columns is."""
    return all(
        isinstance(part, _STRICT) or (isinstance(part, exp.Func) and function_name(part) in ("ROUND", "ABS"))
        for part in tree.walk()
    )


load_dialect = cache(Dialect.get_or_raise)
