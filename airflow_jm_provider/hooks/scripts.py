"""The scripts of `sql` activities, through Airflow's common-sql hooks."""

from __future__ import annotations

from datetime import datetime
from itertools import islice

from airflow.sdk import BaseHook

from airflow_jm_provider.core.cycles.times import UTC, zone_name
from airflow_jm_provider.core.templates.statements import Syntax
from airflow_jm_provider.hooks.warehouse import _hook as sql_hook

_SQLITE_PATIENCE = "PRAGMA busy_timeout = 600000"  # SQLite has one writer at a time, and groups run side by side
_OWN_TRANSACTION = frozenset(("BEGIN", "VACUUM", "PRAGMA", "ATTACH"))
_BACKSLASH_ESCAPES = {
    "postgres": "SELECT current_setting('standard_conforming_strings') = 'off'",
    "mysql": "SELECT FIND_IN_SET('NO_BACKSLASH_ESCAPES', @@sql_mode) = 0",
}


def syntax_of(conn_id: str | None, sql: str) -> Syntax:
    """The server is only asked what a backslash means to it if the text has one."""
    engine = BaseHook.get_connection(conn_id).conn_type if conn_id else None
    if conn_id and "\\" in sql and engine in _BACKSLASH_ESCAPES:
        return Syntax(engine, bool(sql_hook(conn_id).get_first(_BACKSLASH_ESCAPES[engine])[0]))
    return Syntax.of(engine)


def run_script(conn_id: str, statements: list[str], business_time: datetime) -> None:
    """The session is in the business time's zone, so that a date in the SQL means the pipeline's day."""
    hook = sql_hook(conn_id)
    if statements:
        hook.run([*_opening(hook.conn_type, statements, business_time), *statements])


def _opening(engine: str, statements: list[str], moment: datetime) -> list[str]:
    name, offset = zone_name(moment.tzinfo or UTC), moment.isoformat()[-6:]
    if engine == "postgres":  # it reads a bare offset with the opposite sign
        return [f"SET TIME ZONE INTERVAL '{offset}' HOUR TO MINUTE" if name == offset else f"SET TIME ZONE '{name}'"]
    if engine == "mysql":  # it knows zones by name only if their tables were loaded
        return [f"SET time_zone = IF(CONVERT_TZ('2000-01-01', '+00:00', '{name}') IS NULL, '{offset}', '{name}')"]
    if engine == "sqlite":
        # Its driver starts no transaction for DDL, and one that starts by reading cannot wait its turn to write.
        words = ((t.text.upper() for t in Syntax.of(engine).tokens(s) if t.kind != "comment") for s in statements)
        own_way = any(first in _OWN_TRANSACTION for statement in words for first in islice(statement, 1))
        return [_SQLITE_PATIENCE, *([] if own_way else ["BEGIN IMMEDIATE"])]
    return []
