"""Checks and helpers that the fields of every kind of table share."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.engines.types import parse_type
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.table import FieldSpec
from airflow_jm_provider.core.tables.model.dates import FAR_DAY, Dates
from airflow_jm_provider.core.tables.model.table import MAX_NAME_BYTES, Table

#: The limits on a field's expression once its siblings' expressions are written into it.
_MAX_CHARACTERS, _MAX_DEPTH = 200_000, 30
_RESERVED_NAMES = ("jm_tables", "jm_fields", "jm_write", "jm_row")


def check_name(name: str) -> None:
    """Raise `JmError` if the name cannot be that of a table or a column in the warehouse."""
    if len(name.encode()) > MAX_NAME_BYTES or "." in name:
        raise JmError(f"`{name}` cannot be a name in the warehouse; write up to {MAX_NAME_BYTES} bytes, with no dot")
    if name.lower() in _RESERVED_NAMES:
        raise JmError(f"`{name}` is reserved for this provider's own use in the warehouse; choose another")


def field_metadata(table: Table, spec: FieldSpec) -> dict[str, Any]:
    """Return a field's owner, priority and description as arguments of `Field`, with the table's defaults."""
    priority = table.spec.priority if spec.priority is None else spec.priority
    return {"owner": spec.owner or table.spec.owner, "priority": priority, "description": spec.description}


def standard_type(table: Table, written: str) -> str:
    """Check a type that is written in the table's dialect, and return it in standard SQL."""
    dialect = table.spec.dialect
    if not written:
        return ""
    parsed = parse_type(written, dialect and engine_class(dialect).dialect)
    return parsed.sql() if dialect else written


def check_dates(table: Table, upstream: Table, dates: Dates, equals_column: bool = False) -> None:
    """Raise `JmError` for a read of a logical table that has no first date, or of dates that it mostly lacks."""
    up, own = upstream.spec.trigger, table.spec.trigger
    first, last = dates.bounds(FAR_DAY)
    if dates and not first and not up.start:
        raise JmError(f"this reads `{upstream.dag_id}` from its first date on; give that table a `startDate`")
    moves = bool(dates.limits) and dates.bounds(FAR_DAY + DAY) == (last + DAY, last + DAY)
    if (moves or (equals_column and not dates)) and up.schedule.frequency > own.schedule.frequency:
        raise JmError(
            f"`{upstream.dag_id}` runs {up.schedule.frequency.label}, so most dates have no such `ds`; "
            "remove the condition on `ds` to read its latest cycle"
        )


def order_by_use(uses: Mapping[str, Collection[str]], texts: Mapping[str, str]) -> list[str]:
    """Order the fields so that each comes after those that it uses. Raises `JmError` on a loop.

    `uses` lists a name once for each time that it is written, so that the expanded size can be limited too.
    """
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}
    try:
        for name in TopologicalSorter(uses).static_order():
            sizes[name] = len(texts.get(name, name)) + sum(sizes[other] for other in uses.get(name, ()))
            depths[name] = 1 + max((depths[other] for other in uses.get(name, ())), default=0)
            if (sizes[name] > _MAX_CHARACTERS and uses.get(name)) or depths[name] > _MAX_DEPTH:
                raise JmError(f"`{name}` is too long with its siblings written in; compute it in a query instead")
    except CycleError as error:
        raise JmError(f"these fields use each other: {' > '.join(reversed(error.args[1]))}; rewrite one") from None
    return list(sizes)


def raise_missing(key: str) -> str:
    """Raise the error for a required key. It is a function so that it can follow `or`."""
    raise JmError(f"`{key}` is missing; add it")
