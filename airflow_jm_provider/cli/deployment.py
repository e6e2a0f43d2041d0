"""Without `--dir`: the deployment, through the connection jm_default. Reading can do without one."""

from __future__ import annotations

import getpass
import os
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow_jm_provider.core.errors import JmError

if TYPE_CHECKING:
    from airflow_jm_provider.hooks.api_client import ApiClient


def enter_airflow() -> None:
    """Outside a task, Airflow only looks for connections in its database if told that it is on the server's side."""
    os.environ.setdefault("_AIRFLOW_PROCESS_CONTEXT", "server")


@cache
def hook() -> ApiClient:
    enter_airflow()
    from airflow_jm_provider.cli.client import CommandClient  # noqa: PLC0415 (commands)

    return CommandClient()


@cache
def reader() -> ApiClient:
    """The connection's client, or with no connection one that reads Airflow's database."""
    try:
        return hook()
    except JmError:
        from airflow_jm_provider.cli.login_lookup import has_database  # noqa: PLC0415 (commands)

        if not has_database():
            raise
        from airflow_jm_provider.cli.local_reader import LocalReader  # noqa: PLC0415 (commands)

        return LocalReader()


def get(*path: str, **params: Any) -> Any:
    return reader().plugin("GET", _join(path), params=params)


def plan(request: Any, **params: Any) -> Any:
    """A plan is asked for by POST, but changes nothing."""
    return reader().plugin("POST", "plan", params=params, json=request)


def post(*path: str, body: Any = None, **params: Any) -> Any:
    return hook().plugin("POST", _join(path), params={**params, "by": _person()}, json=body)


def _join(path: tuple[str, ...]) -> str:
    return "/".join(quote(part, safe="") for part in path)


def _person() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None
