"""Reads the text with which a column is declared, such as `VARCHAR(9) COLLATE NOCASE`."""

from __future__ import annotations

import re


def split_type(kind: str) -> tuple[str, str | None]:
    """A column's type, and its collation if it has one of its own."""
    plain, _, collation = kind.partition(" COLLATE ")
    return plain, collation or None


def is_text(kind: str) -> bool:
    """Whether the column holds text, of any length and collation."""
    return bool(re.fullmatch(r"\w*(CHAR|TEXT)(\(\d+\))?", split_type(kind)[0]))
