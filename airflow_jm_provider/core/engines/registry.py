"""Finds the adapter for the type of an Airflow connection."""

from __future__ import annotations

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from airflow_jm_provider.core.engines.built_in import BUILT_IN
from airflow_jm_provider.core.errors import JmError, short_list

if TYPE_CHECKING:
    from airflow_jm_provider.core.engines.base import Engine

ENTRY_POINTS = "airflow_jm_provider.engines"


@cache
def engines() -> dict[str, str]:
    """The import path of each adapter by connection type: ours, and those of other packages."""
    return BUILT_IN | {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}


def has_engine(name: str | None) -> bool:
    """Whether logical tables run on this connection type."""
    return name in BUILT_IN or name in engines()


def engine_class(name: str) -> type[Engine]:
    """Imports the adapter for a connection type, or raises a `JmError` that lists the types that have one."""
    if not has_engine(name):
        raise JmError(
            f"logical tables do not run on `{name}`; they run on {short_list(f'`{each}`' for each in engines())}"
        )
    found: type[Engine] = resolve_name(BUILT_IN.get(name) or engines()[name])
    return found
