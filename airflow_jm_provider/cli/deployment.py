"""How a command without `--dir` calls the deployment: through `jm_default`, or for reading through the database."""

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
    """Let Airflow look for connections in its database. Outside a task it does so only if told that it is a server."""
    os.environ.setdefault("_AIRFLOW_PROCESS_CONTEXT", "server")


@cache
def hook() -> ApiClient:
    """The client of `jm_default`. Raises `JmError` if there is no such connection."""
    enter_airflow()
    from airflow_jm_provider.cli.client import CommandClient  # noqa: PLC0415 (commands)

    return CommandClient()


@cache
def reader() -> ApiClient:
    """The client of `jm_default`, or with no such connection, one that reads Airflow's database."""
    try:
        return hook()
    except JmError:
        from airflow_jm_provider.cli.login_lookup import has_database  # noqa: PLC0415 (commands)

        if not has_database():
            raise
        from airflow_jm_provider.cli.local_reader import LocalReader  # noqa: PLC0415 (commands)

        return LocalReader()


def get(*path: str, **params: Any) -> Any:
    """Read from our API. `path` is the parts of the route, and `params` is its query."""
    return reader().plugin("GET", _join(path), params=params)


def plan(request: Any, **params: Any) -> Any:
    """Ask for the plan of a request. This is a POST, but changes nothing and so needs no connection."""
    return reader().plugin("POST", "plan", params=params, json=request)


def post(*path: str, body: Any = None, **params: Any) -> Any:
    """Change something through our API. The audit log records this shell's user."""
    return hook().plugin("POST", _join(path), params={**params, "by": _shell_user()}, json=body)


def _join(path: tuple[str, ...]) -> str:
    return "/".join(quote(part, safe="") for part in path)


def _shell_user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None
