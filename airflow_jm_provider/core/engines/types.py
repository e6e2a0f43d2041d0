"""Reads an SQL type in any dialect."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

from airflow_jm_provider.core.engines.built_in import BUILT_IN
from airflow_jm_provider.core.errors import JmError


@lru_cache(maxsize=512)
def parse_type(text: str, dialect: str | None = None) -> exp.DataType:
    """Parses a type in sqlglot's `dialect`, or else in any built-in one. A user-defined type needs a `dialect`."""
    if not text:  # a column that keeps each value as it comes
        return exp.DataType.build("UNKNOWN")
    for each in (dialect, None, *BUILT_IN):
        with suppress(SqlglotError, ValueError, RecursionError):
            return exp.DataType.build(text, dialect=each)
    if dialect and re.fullmatch(r"\w+(\.\w+)?", text):
        return exp.DataType.build(text, udt=True)
    raise JmError(
        f"`{text[:80]}` is not an SQL type; write one such as BIGINT, DECIMAL(18, 2) or TEXT, "
        "or give the table a `dialect` if the type is the warehouse's own"
    )
