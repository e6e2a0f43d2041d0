"""Warehouses, through Airflow's common-sql hooks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseHook

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.table import DIALECTS

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.database import Database

_SQLITE_PATIENCE = "PRAGMA busy_timeout = 600000"  # SQLite has one writer at a time, and groups run side by side
_OWN_TRANSACTION = re.compile(r"^\s*(BEGIN|VACUUM|PRAGMA|ATTACH)\b", re.IGNORECASE | re.MULTILINE)


def dialect_of(conn_id: str) -> str | None:
    return kind if (kind := BaseHook.get_connection(conn_id).conn_type) in DIALECTS else None


def split_statements(sql: str) -> list[str]:
    """Not by the hook's own method, which reformats each statement and gives up on a long one."""
    from sqlparse.engine import FilterStack

    statements = FilterStack(strip_semicolon=True).run(sql)
    return [str(statement).strip() for statement in statements if statement.token_first(skip_cm=True)]


def run_statements(conn_id: str, statements: list[str]) -> None:
    hook = _hook(conn_id)
    if hook.conn_type == "sqlite":
        # Its driver starts no transaction for DDL, and one that starts by reading cannot wait its turn to write.
        own_way = any(map(_OWN_TRANSACTION.search, statements))
        statements = [_SQLITE_PATIENCE, *([] if own_way else ["BEGIN IMMEDIATE"]), *statements]
    hook.run(statements)


@contextmanager
def connect(conn_id: str, log: Callable[[str], object] = lambda sql: None) -> Iterator[Database]:
    from airflow_jm_provider.core.tables.database import Database

    hook = _hook(conn_id)
    with closing(hook.get_conn()) as connection:
        yield Database(connection, hook.conn_type, log)


def _hook(conn_id: str) -> Any:
    hook = BaseHook.get_hook(conn_id)
    if not hasattr(hook, "split_sql_string"):
        raise JmError(f"the connection `{conn_id}` is not a database; give it an SQL connection type")
    return hook
