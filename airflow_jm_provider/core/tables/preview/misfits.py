"""Checks whether a raw column's values fit the type of a field that takes them unchanged."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.engines.declarations import split_type
from airflow_jm_provider.core.engines.types import parse_type
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.table import Field

_FAMILIES = {
    "integer": exp.DataType.INTEGER_TYPES,
    "float": exp.DataType.FLOAT_TYPES,
    "decimal": exp.DataType.REAL_TYPES,
    "text": exp.DataType.TEXT_TYPES,
    "time": exp.DataType.TEMPORAL_TYPES,
}
#: Pairs of a column's and a field's type family where only the values can tell. The flag says whether to warn if the
#: column has no values yet.
_BY_VALUE = {
    ("text", "integer"): True,
    ("text", "decimal"): True,
    ("decimal", "integer"): True,
    ("text", "time"): False,
    ("integer", "time"): True,
}
_NEVER = {("time", "integer"), ("time", "decimal"), ("decimal", "time")}


class Misfit(NamedTuple):
    """Why a column does not fit a field. `text` continues a sentence that starts with the column's name."""

    text: str
    certain: bool


def find_misfit(
    db: Engine, field: Field, actual: str, sample: Callable[[], Sequence[tuple[Any, ...]]]
) -> Misfit | None:
    """Return why a column of the type `actual` does not fit the field, or None if it does.

    `sample` reads some of the column's values, and is called only if the types leave a doubt.
    """
    declared = field.declared[0]
    pair = tuple(type_family(kind, db.dialect).replace("float", "decimal") for kind in (actual, field.type))
    if pair in _NEVER:
        return Misfit(f"is {actual}, which cannot be stored as {declared}", True)
    if pair not in _BY_VALUE:
        return None
    values = [value for (value,) in sample() if value is not None]
    if wrong := [value for value in values if not _fits(str(value), pair[1])]:
        return Misfit(f"is {actual}, and its value `{str(wrong[0])[:40]}` does not fit {declared}", True)
    return (
        Misfit(f"is {actual}, so its values may not fit {declared}", False) if _BY_VALUE[pair] and not values else None
    )


def type_family(kind: str, dialect: str) -> str:
    """Classify a type as integer, float, decimal, text or time. Any other type gives an empty string."""
    with suppress(JmError):  # a type of the warehouse's own
        parsed = parse_type(split_type(kind)[0], dialect).this
        return next((name for name, members in _FAMILIES.items() if parsed in members), "")
    return ""


def _fits(value: str, wanted: str) -> bool:
    if wanted == "time":
        return bool(re.search(r"\d[-/.:]\d|\d{8}|\d{4}\b.*[A-Za-z]|[A-Za-z].*\b\d{4}", value))
    try:
        number = Decimal(value)
    except InvalidOperation:
        return False
    return wanted == "decimal" or (number.is_finite() and number == number.to_integral_value())
