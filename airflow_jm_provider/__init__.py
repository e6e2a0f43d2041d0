"""Run a warehouse by business date on Apache Airflow."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_jm_provider.factory.loader import load_airflow_dags
    from airflow_jm_provider.factory.sender import notify
    from airflow_jm_provider.operators.backfill import BackfillOperator
    from airflow_jm_provider.runtime.macros import business_time
    from airflow_jm_provider.sensors.checker import CheckerSensor

__version__ = "0.2.0"
__all__ = ["BackfillOperator", "CheckerSensor", "business_time", "load_airflow_dags", "notify"]

# Every `airflow` command imports this package, so the public names load on first use.
_MODULES = {
    "BackfillOperator": "operators.backfill",
    "CheckerSensor": "sensors.checker",
    "business_time": "runtime.macros",
    "load_airflow_dags": "factory.loader",
    "notify": "factory.sender",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
