"""One adapter for each engine, found by the type of an Airflow connection. Nothing outside names an engine."""

from __future__ import annotations

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from airflow_jm_provider.core.errors import JmError, some

if TYPE_CHECKING:
    from airflow_jm_provider.core.engines.base import Engine

ENTRY_POINTS = "airflow_jm_provider.engines"
#: By connection type, which is also sqlglot's name for each. The first is the default for showing code.
BUILT_IN = {
    "sqlite": f"{__name__}.sqlite:Sqlite",
    "postgres": f"{__name__}.postgres:Postgres",
    "mysql": f"{__name__}.mysql:Mysql",
    "duckdb": f"{__name__}.duckdb:Duckdb",
    "trino": f"{__name__}.trino:Trino",
}


@cache
def engines() -> dict[str, str]:
    """Ours, and those of other packages."""
    from importlib.metadata import entry_points

    return BUILT_IN | {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}


def has_engine(name: str | None) -> bool:
    return name in BUILT_IN or name in engines()


def engine_class(name: str) -> type[Engine]:
    if not has_engine(name):
        raise JmError(f"logical tables do not run on `{name}`; they run on {some(f'`{each}`' for each in engines())}")
    found: type[Engine] = resolve_name(BUILT_IN.get(name) or engines()[name])
    return found
