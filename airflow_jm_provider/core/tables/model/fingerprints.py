"""Fingerprints, which tell whether a stored date was computed from a field's present definition."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlglot import TokenType
from sqlglot.errors import SqlglotError

from airflow_jm_provider.core.tables.model.parsing import StandardSql, dialects_to_try, tokenize, with_stand_ins


@lru_cache(maxsize=8192)
def sql_tokens(text: str | None, dialect: str | None = None) -> tuple[str, ...]:
    """Return the tokens of some SQL, without spacing, comments or the letter case of what is not quoted.

    Fingerprints are stored, so they are made from tokens and not from how one version of a parser prints a tree.
    """
    marks = {TokenType.STRING: "'", TokenType.IDENTIFIER: '"'}
    exact = (TokenType.HEREDOC_STRING, TokenType.BYTE_STRING, TokenType.RAW_STRING)
    for each in dialects_to_try(dialect):
        with suppress(SqlglotError):
            found = tokenize(with_stand_ins(text or ""), each)
            if each is not StandardSql and not dialect:
                marks |= dict.fromkeys(exact, "'")
            return tuple(marks[t.token_type] + t.text if t.token_type in marks else t.text.lower() for t in found)
    return (str(text),)


def digest(*parts: Any) -> str:
    """Hash JSON data into 16 hexadecimal digits. Results are stored in warehouses, so this must never change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Fingerprint:
    """Digests of a field's definition. A stored date is stale if it was computed under a different fingerprint.

    It has several parts so that a backfill can tell which kind of thing has changed.
    """

    #: The digest of its expression, type and conditions.
    logic: str
    #: The digest of the table's key and main source, which together decide what rows there are.
    frame: str
    #: For each source or atomic metric that it reads, the digest of the name of the table behind that.
    tables: dict[str, str]
    metric: str = ""
    filter: str = ""
