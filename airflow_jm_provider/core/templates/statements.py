"""Reads a script of SQL as its engine would: into tokens, and into statements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from airflow_jm_provider.core.engines.lexicon import DOLLAR_QUOTES, Lexicon
from airflow_jm_provider.core.engines.registry import engine_class, has_engine

#: The lexicon for connections that have no adapter.
_ANY_ENGINE = Lexicon(name_quotes='"`', opaque=DOLLAR_QUOTES)
_BACKSLASH_ENGINES = frozenset(
    "clickhouse databricks gcpbigquery hive_cli hiveserver2 impala redshift snowflake spark_sql".split()  # noqa: SIM905
)
_DELIMITER = re.compile(r"(?i:delimiter)[ \t]+(\S+)[ \t]*(?=\r?\n|\Z)")
_COMMENT_MARK = re.compile(r"/\*|\*/|\Z")
_ROUTINE = re.compile(
    r"(?:CREATE|ALTER) (?:(?!TABLE |VIEW |INDEX )\S+ ){0,12}?(?:PROCEDURE|FUNCTION|TRIGGER|EVENT) "
    r"|WITH FUNCTION |(?:\S+ : )?(?:BEGIN NOT ATOMIC|IF|CASE|LOOP|WHILE|REPEAT|FOR) "
)
_BLOCKS = frozenset(("IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR"))
_BEFORE_STATEMENT = frozenset(("", ";", ":", "BEGIN", "ATOMIC", "THEN", "ELSE", "DO", "LOOP", "REPEAT"))
_BEFORE_BODY = frozenset((")", "ROW", "DETERMINISTIC", "DATA", "SQL", "INVOKER", "DEFINER"))
_BEFORE_COLUMN = frozenset((".", ",", "=", "<", ">", "@", "SELECT", "WHERE", "AND", "OR", "BY", "SET", "AS", "ON"))


class Token(NamedTuple):
    """A piece of SQL text, and the position at which it starts."""

    #: `comment`, `string`, `escaped` (a string in which a backslash escapes), `name`, `opaque`, `word` or `sign`.
    kind: str
    text: str
    start: int


@dataclass(frozen=True)
class Syntax:
    """How one connection's database reads quotes and comments."""

    lexicon: Lexicon
    #: Whether a backslash escapes in a plain string.
    backslash: bool
    #: Whether the lexicon is the engine's own, and not a guess.
    known: bool = True

    @classmethod
    def of(cls, engine: str | None) -> Syntax:
        """The syntax of a type of connection, with that database's default settings."""
        if engine and has_engine(engine) and (lexicon := engine_class(engine).lexicon):
            return cls(lexicon, lexicon.backslash)
        return cls(_ANY_ENGINE, engine in _BACKSLASH_ENGINES, known=False)

    def tokens(self, sql: str, position: int = 0) -> Iterator[Token]:
        """Yield the tokens from a position on. White space is skipped."""
        pattern = _token_pattern(self)
        while match := pattern.search(sql, position):
            position = match.end()
            if self.lexicon.nested_comments and match[0].startswith("/*"):
                position = _end_of_nested_comment(sql, match.start())
            yield Token(str(match.lastgroup), sql[match.start() : position], match.start())


def split_statements(sql: str, syntax: Syntax) -> list[str]:
    """The script's statements, each as it was written but without its `;`. One that is only a comment is left out."""
    if not syntax.known:
        return _split_for_any_engine(sql, syntax)
    statements, position, delimiter = [], 0, ";"
    while first := next((token for token in syntax.tokens(sql, position) if token.kind != "comment"), None):
        if syntax.lexicon.delimiter_lines and (chosen := _DELIMITER.match(sql, first.start)):
            position, delimiter = chosen.end(), chosen[1]
            continue
        end = _end_of_statement(sql, first.start, syntax, delimiter)
        if end > first.start:
            statements.append(sql[position:end].strip())
        position = end + len(delimiter)
    return statements


def _end_of_statement(sql: str, start: int, syntax: Syntax, delimiter: str) -> int:
    blocks, is_complete = _BlockTracker(syntax.lexicon), syntax.lexicon.is_complete
    for token in syntax.tokens(sql, start):
        if token.kind not in ("word", "sign"):
            blocks.feed("'" if token.kind != "comment" else None)
        elif delimiter != ";":  # it may stand right after a word, as in `END$$`
            if (end := sql.find(delimiter, token.start, token.start + len(token.text) + len(delimiter) - 1)) >= 0:
                return end
        else:
            blocks.feed(token.text.upper())
            if token.text == ";" and (is_complete(sql[start : token.start + 1]) if is_complete else blocks.closed):
                return token.start
    return len(sql)


class _BlockTracker:
    """Follows the words of one statement, to tell a `;` within a routine's body from the one that ends it."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.bodies, self.head, self.routine = lexicon.bodies, "", False
        self.open: list[str] = []
        self.previous = ""
        self.ending = False

    @property
    def closed(self) -> bool:
        return not self.open

    def feed(self, word: str | None) -> None:
        if word is None:
            return
        if not self.routine and len(self.head) < 400:
            self.head += f"{word} "
            self.routine = bool(_ROUTINE.match(self.head))
            if self.routine and word == "ATOMIC":
                self.open.append("BEGIN")
        top = self.open[-1] if self.open else ""
        if self.ending:  # only the word after `END` says what ends
            self.ending = False
            if top == (word if word in _BLOCKS else "BEGIN"):
                self.open.pop()
        elif word == "(":
            self.open.append(word)
        elif (word, top) in ((")", "("), ("END", "WHEN")) and self.previous != ".":
            self.open.pop()
        elif self.routine and top != "(":
            self._keyword(word, top)
        self.previous = word

    def _keyword(self, word: str, top: str) -> None:
        previous = self.previous
        starts = top != "WHEN" and (previous in _BEFORE_STATEMENT or (not top and previous in _BEFORE_BODY))
        if word == "END":
            self.ending = previous in (";", "BEGIN", "ATOMIC") or top == "REPEAT"
        elif word == "CASE" and not starts:
            self.open.append("WHEN")
        elif self.bodies == "atomic":
            self.open += ["BEGIN"] * ((previous, word) == ("BEGIN", "ATOMIC"))
        elif (word in _BLOCKS and starts and (word != "FOR" or previous in _BEFORE_STATEMENT)) or (
            word == "BEGIN" and top != "WHEN" and previous not in _BEFORE_COLUMN
        ):
            self.open.append(word)


@cache
def _token_pattern(syntax: Syntax) -> re.Pattern[str]:
    def quoted(mark: str, backslash: bool = False) -> str:
        body = rf"(?:[^{mark}\\]+|\\.?|{mark}{mark})*" if backslash else rf"(?:[^{mark}]+|{mark}{mark})*"
        return f"{mark}{body}{mark}?"

    lexicon = syntax.lexicon
    strings = [quoted(mark, syntax.backslash) for mark in lexicon.string_quotes]
    kinds = {
        "opaque": [*filter(None, [lexicon.opaque]), "(?:[xXbB]|[uU]&)" + quoted("'")],
        "comment": [r"/\*.*?(?:\*/|\Z)", lexicon.line_comment],
        "escaped": strings * syntax.backslash + ["[eE]" + quoted("'", True)] * lexicon.e_strings,
        "string": strings,
        "name": [quoted(mark) for mark in lexicon.name_quotes],
        "word": [r"\w[\w$]*"],
        "sign": [r"\S"],
    }
    return re.compile("|".join(f"(?P<{kind}>{'|'.join(forms)})" for kind, forms in kinds.items() if forms), re.DOTALL)


def _end_of_nested_comment(sql: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(sql, start):
        if not (depth := depth + (1 if mark[0] == "/*" else -1)):
            return mark.end()
    return len(sql)


def _split_for_any_engine(sql: str, syntax: Syntax) -> list[str]:
    """Split with sqlparse. The hook's own method would reformat each statement, and give up on a long one."""
    from sqlparse.engine import FilterStack  # noqa: PLC0415 (loading)

    mask = "\\" if syntax.backslash else "\ue000"  # sqlparse takes every backslash for an escape
    statements = FilterStack(strip_semicolon=True).run(sql.replace("\\", mask))
    return [str(part).strip().replace(mask, "\\") for part in statements if part.token_first(skip_cm=True)]
