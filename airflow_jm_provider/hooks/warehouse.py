"""Warehouses, through Airflow's common-sql hooks."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

from airflow.sdk import BaseHook

from airflow_jm_provider.core.engines.base import PATIENCE_SECONDS, Engine, Log, quiet
from airflow_jm_provider.core.engines.registry import engine_class, has_engine
from airflow_jm_provider.core.errors import JmError


def dialect_of(conn_id: str) -> str | None:
    """The connection's type, if there is an engine for it."""
    return kind if has_engine(kind := BaseHook.get_connection(conn_id).conn_type) else None


def connect(conn_id: str, log: Log = quiet, patience: int = PATIENCE_SECONDS) -> AbstractContextManager[Engine]:
    """Open the warehouse behind a connection. `patience` is how many seconds it waits for a lock."""
    hook = sql_hook(conn_id)
    return engine_class(hook.conn_type).open(hook.get_conn, log, patience)


def sql_hook(conn_id: str) -> Any:
    """Get Airflow's hook for a connection. Raises `JmError` unless it is an SQL database."""
    hook = BaseHook.get_hook(conn_id)
    if not hasattr(hook, "split_sql_string"):
        raise JmError(f"the connection `{conn_id}` is not a database; give it an SQL connection type")
    return hook
