"""The command `connect`."""

from __future__ import annotations

import getpass
import json
import os
import sys
from argparse import Namespace
from contextlib import suppress
from typing import Any

from airflow.models.connection import Connection as StoredConnection
from airflow.sdk import Connection, conf
from airflow.utils.session import create_session
from sqlalchemy import delete

from airflow_jm_provider.cli import deployment
from airflow_jm_provider.cli.output import Output
from airflow_jm_provider.core.errors import JmError, Unavailable
from airflow_jm_provider.core.names import DEFAULT_CONN_ID
from airflow_jm_provider.hooks.airflow_api import JmHook
from airflow_jm_provider.hooks.tokens import CLIENT_CREDENTIALS, token_callable


def connect(arguments: Namespace, output: Output) -> None:
    """Try a login against the API server, and store it as `jm_default` if it may run DAGs."""
    deployment.enter_airflow()
    url = arguments.url or own_url()
    values: dict[str, Any] = {"conn_id": DEFAULT_CONN_ID, "conn_type": "jm", "host": url, **_credentials(arguments)}
    hook = JmHook(connection=Connection(**values))
    session = hook.plugin("GET", "session")
    login = arguments.login or session["user"]
    if session["controller"] and not session["mayRun"]:
        raise JmError(f"{login} may not run DAGs, so nothing was stored; give a user of the role User or above")
    with create_session() as database:
        database.execute(delete(StoredConnection).filter_by(conn_id=DEFAULT_CONN_ID))
        database.add(StoredConnection(**values))
    with suppress(JmError, Unavailable):
        deployment.get("session")  # fills the login cache, so that the next command is quick
    lines = [f"Logged in to {url} as {login}, {hook.way.value}, and stored that as {DEFAULT_CONN_ID}."]
    if "AIRFLOW_CONN_JM_DEFAULT" in os.environ:
        lines.append("AIRFLOW_CONN_JM_DEFAULT is set here and takes precedence; unset it.")
    output.result({"connection": DEFAULT_CONN_ID, "url": url, "login": login}, lambda _: lines)


def own_url() -> str:
    """The URL of the API server, as this machine's Airflow settings give it."""
    return conf.get("api", "base_url", fallback="") or f"http://localhost:{conf.get('api', 'port')}"


def _credentials(arguments: Namespace) -> dict[str, Any]:
    client = {key: value for key in ("token_url", "scope", "audience") if (value := getattr(arguments, key))}
    by_token = arguments.token is not False  # it is None if no value follows the option
    if sum(map(bool, (arguments.login, arguments.client_id, by_token))) > 1:
        raise JmError("give only one of --login, --client-id and --token")
    if client and not (arguments.client_id and arguments.token_url):
        raise JmError("--token-url needs --client-id, and --scope and --audience need both")
    if arguments.client_id:
        secret, extra = (
            arguments.password or _ask_for_secret("Client secret"),
            {"grant_type": CLIENT_CREDENTIALS, **client},
        )
        return {"login": arguments.client_id, "password": secret, "extra": json.dumps(extra)}
    if by_token:
        if not (token := (arguments.token or _ask_for_secret("Token")).strip()):
            raise JmError("the token is empty; give it after --token, or as a line of standard input")
        return {"password": token}
    if not arguments.login and token_callable():
        return {}
    if not arguments.login and not sys.stdin.isatty():
        raise JmError("give --login, a user who may run the DAGs; or under single sign-on, --client-id or --token")
    return {"login": arguments.login or input("Login: "), "password": arguments.password or _ask_for_secret("Password")}


def _ask_for_secret(name: str) -> str:
    return getpass.getpass(f"{name}: ") if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
