"""Looks up `jm_default` in Airflow, together with a way to check later, without Airflow, that it has not changed."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import fields

from airflow import settings
from airflow.models.connection import Connection
from airflow.sdk import conf
from airflow.sdk.execution_time.supervisor import ensure_secrets_backend_loaded
from sqlalchemy import inspect, select
from sqlalchemy.exc import SQLAlchemyError

from airflow_jm_provider.cli.login_cache import CachedLogin, RowQuery
from airflow_jm_provider.core.names import DEFAULT_CONN_ID
from airflow_jm_provider.hooks.rest import find_connection
from airflow_jm_provider.hooks.rest_client import PlainConnection


def look_up_login() -> tuple[CachedLogin, bool]:
    """The connection, and whether it may be cached."""
    check = None
    with suppress(Exception):  # Airflow too passes over a source that fails
        check = _validity_check()  # before the lookup, so that an edit between the two makes the cache invalid
    found = find_connection(DEFAULT_CONN_ID)
    connection = PlainConnection(*(getattr(found, part.name) for part in fields(PlainConnection)))
    return (CachedLogin(connection, *check), True) if check else (CachedLogin(connection), False)


def has_database() -> bool:
    """Whether this machine can read Airflow's database."""
    try:
        return bool(inspect(settings.get_engine()).has_table("dag"))
    except (SQLAlchemyError, RuntimeError):  # a worker has no engine
        return False


def _validity_check() -> tuple[RowQuery | None, str] | None:
    """The query for the connection's row, and its present result. A connection in the environment needs neither.

    None means that it cannot be cached: a secrets backend or a `_cmd` setting is involved, and only Airflow can ask it.
    """
    environment, *others = ensure_secrets_backend_loaded()
    if len(others) > 1:
        return None
    if environment.get_connection(conn_id=DEFAULT_CONN_ID):
        return None, ""
    if _has_command("database", "sql_alchemy_conn") or _has_command("core", "fernet_key"):
        return None
    engine = settings.get_engine()
    query = select(Connection.__table__).where(Connection.conn_id == DEFAULT_CONN_ID)
    sql = str(query.compile(engine, compile_kwargs={"literal_binds": True}))
    arguments, options = engine.dialect.create_connect_args(engine.url)
    plain = {name: value for name, value in options.items() if isinstance(value, str | int | float | dict)}
    own = RowQuery(engine.dialect.loaded_dbapi.__name__, list(arguments), plain, sql)
    with engine.connect() as database:
        rows = repr([tuple(row) for row in database.exec_driver_sql(sql)])
    return (own, rows) if own.rows() == rows else None


def _has_command(section: str, key: str) -> bool:
    in_environment = f"AIRFLOW__{section}__{key}_CMD".upper() in os.environ
    return in_environment or conf.has_option(section, f"{key}_cmd")
