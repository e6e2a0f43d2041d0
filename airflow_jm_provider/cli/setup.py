"""`connect` and `doctor`."""

from __future__ import annotations

import getpass
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from airflow_jm_provider import __version__
from airflow_jm_provider.cli import deployment
from airflow_jm_provider.cli.conformance import examine_warehouse
from airflow_jm_provider.cli.output import Output
from airflow_jm_provider.core.errors import JmError, Unavailable, some
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID, DEFAULT_CONN_ID
from airflow_jm_provider.hooks.api_client import WrongUrl

#: What was checked, and how to mend it if it is not in order.
Finding = tuple[str, str | None]


def connect(arguments: Namespace, output: Output) -> None:
    deployment.enter_airflow()
    from airflow.models.connection import Connection as StoredConnection
    from airflow.sdk import Connection
    from airflow.utils.session import create_session
    from sqlalchemy import delete

    from airflow_jm_provider.hooks.airflow_api import JmHook

    url = arguments.url or _own_url()
    if not arguments.login and not sys.stdin.isatty():
        raise JmError("give --login, a user who may run the DAGs")
    login = arguments.login or input("Login: ")
    password = arguments.password or (getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n"))
    values: dict[str, Any] = {
        "conn_id": DEFAULT_CONN_ID,
        "conn_type": "jm",
        "host": url,
        "login": login,
        "password": password,
    }
    session = JmHook(connection=Connection(**values)).plugin("GET", "session")
    if session["controller"] and not session["mayRun"]:
        raise JmError(f"{login} may not run DAGs, so nothing was stored; give a user of the role User or above")
    with create_session() as database:
        database.execute(delete(StoredConnection).filter_by(conn_id=DEFAULT_CONN_ID))
        database.add(StoredConnection(**values))
    with suppress(JmError, Unavailable):
        deployment.get("session")  # leaves the note that makes the next command quick
    lines = [f"Logged in to {url} as {login}, and stored that as {DEFAULT_CONN_ID}."]
    if "AIRFLOW_CONN_JM_DEFAULT" in os.environ:
        lines.append("AIRFLOW_CONN_JM_DEFAULT is set here and takes precedence; unset it.")
    output.result({"connection": DEFAULT_CONN_ID, "url": url, "login": login}, lambda _: lines)


def doctor(arguments: Namespace, output: Output) -> bool:
    findings = examine_warehouse(arguments.connection) if arguments.connection else _examine()
    checks = [{"check": check, "ok": not fix, "fix": fix} for check, fix in findings]
    healthy = all(check["ok"] for check in checks)
    lines = [f"ok    {c['check']}" if c["ok"] else f"FAIL  {c['check']}: {c['fix']}" for c in checks]
    output.result({"ok": healthy, "checks": checks}, lambda _: lines)
    return healthy


def _examine() -> Iterator[Finding]:
    deployment.enter_airflow()
    from airflow_jm_provider.hooks.airflow_api import JmHook

    hook = JmHook()  # logs in afresh, as a worker does
    check = logs_in = f"the connection {DEFAULT_CONN_ID} logs in"
    try:
        health = hook.api("GET", "monitor/health")
        yield check, None
        check = "the API server has the plugin"
        session = hook.plugin("GET", "session")
    except (JmError, Unavailable) as error:
        if isinstance(error, WrongUrl) and check == logs_in:
            yield check, f"{error}; `airflow-jm connect` stores {_own_url()}, or the URL that you give with --url"
        else:
            yield (
                check,
                f"{error}" + ("" if "connect`" in str(error) else "; `airflow-jm connect` stores another login"),
            )
        return
    yield check, _unless(session["version"] == __version__, f"it has {session['version']}; install {__version__} there")
    for part in ("scheduler", "triggerer", "dag_processor"):
        running = health.get(part, {}).get("status") == "healthy"
        yield f"a {part.replace('_', ' ')} is running", _unless(running, f"start `airflow {part.replace('_', '-')}`")
    fixes = {
        None: "add a loader file that calls load_airflow_dags",
        "paused": f"run `airflow dags unpause {CONTROLLER_DAG_ID}`",
    }
    yield f"{CONTROLLER_DAG_ID} is ready", fixes.get(session["controller"])
    yield (
        f"{session['user']} may run DAGs",
        _unless(session["mayRun"] or not session["controller"], "give it the role User"),
    )
    broken = [each["file"] for each in hook.plugin("GET", "pipelines", params={"limit": 1})["broken"]]
    yield "every document loads", _unless(not broken, f"mend {some(broken)}; `airflow-jm validate` shows how")
    yield "the API server reads each warehouse", "; ".join(hook.plugin("GET", "stale")["errors"]) or None
    for conn_id in session["connections"]:
        yield f"the connection {conn_id} exists", _missing(conn_id)


def _own_url() -> str:
    from airflow.sdk import conf

    return conf.get("api", "base_url", fallback="") or f"http://localhost:{conf.get('api', 'port')}"


def _missing(conn_id: str) -> str | None:
    from airflow_jm_provider.hooks.rest import find_connection

    try:
        find_connection(conn_id)
    except JmError:
        return f"run `airflow connections add {conn_id}`, unless the workers have it in their environment"
    return None


def _unless(in_order: bool, fix: str) -> str | None:
    return None if in_order else fix
