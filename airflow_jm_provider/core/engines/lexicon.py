"""How an engine reads the text of a script, so that we can split it and write values into it as text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

DOLLAR_QUOTES = r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)"


@dataclass(frozen=True)
class Lexicon:
    """The defaults are standard SQL."""

    string_quotes: str = "'"
    name_quotes: str = '"'
    #: Whether a backslash escapes in a plain string by default, and in one that is written E'...'.
    backslash: bool = False
    e_strings: bool = False
    #: Asks the server about the first of those, if that depends on its settings.
    backslash_query: str | None = None
    line_comment: str = r"--[^\n]*"
    nested_comments: bool = False
    #: A pattern for any other quoted text, in which no value can be escaped.
    opaque: str | None = None
    #: The bodies of routines: only BEGIN ATOMIC, or blocks with IF, LOOP and the like.
    bodies: Literal["atomic", "blocks"] = "atomic"
    #: Whether a line `DELIMITER x` changes what ends a statement.
    delimiter_lines: bool = False
    #: The engine's own judge of whether a text that ends in `;` is a whole statement.
    is_complete: Callable[[str], bool] | None = None
