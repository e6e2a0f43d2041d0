"""The command `doctor`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import jwt
from airflow.sdk import conf

from airflow_jm_provider import __version__
from airflow_jm_provider.cli import deployment
from airflow_jm_provider.cli.conformance import examine_warehouse
from airflow_jm_provider.cli.connect import own_url
from airflow_jm_provider.cli.login_lookup import has_database
from airflow_jm_provider.cli.output import Output
from airflow_jm_provider.core.cycles.times import UTC
from airflow_jm_provider.core.errors import JmError, Unavailable, short_list
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID, DEFAULT_CONN_ID
from airflow_jm_provider.hooks.airflow_api import JmHook
from airflow_jm_provider.hooks.api_client import ApiClient, WrongUrl
from airflow_jm_provider.hooks.rest import find_connection
from airflow_jm_provider.hooks.settings import unread_state_backends
from airflow_jm_provider.hooks.tokens import Way

_OWN_TOKEN = "set `[jm] token_callable` and run `airflow-jm connect`, or run `airflow-jm connect --token`"
#: How jm_default can log in under each auth manager.
_HOW_TO_CONNECT = {
    "SimpleAuthManager": "run `airflow-jm connect --login USER`",
    "FabAuthManager": f"run `airflow-jm connect --login USER` for a database or LDAP user; under OAuth, {_OWN_TOKEN}",
    "KeycloakAuthManager": "run `airflow-jm connect --client-id ID` with Airflow's own client",
}

#: What was checked, and how to mend it if it is not in order.
Finding = tuple[str, str | None]


def doctor(arguments: Namespace, output: Output) -> bool:
    """Print each check of the deployment, or of one warehouse, with the fix if it fails. Fails if any check does."""
    findings = examine_warehouse(arguments.connection) if arguments.connection else _examine_deployment()
    checks = []
    for check, fix in findings:
        checks.append({"check": check, "ok": not fix, "fix": fix})
        if not output.as_json:  # at once, since a warehouse can take minutes
            output.say(f"FAIL  {check}: {fix}" if fix else f"ok    {check}")
    healthy = all(check["ok"] for check in checks)
    if output.as_json:
        output.document({"ok": healthy, "checks": checks})
    return healthy


def _examine_deployment() -> Iterator[Finding]:
    deployment.enter_airflow()
    if _fix_if_missing(DEFAULT_CONN_ID):
        yield from _examine_without_connection()
        return
    hook = JmHook()  # logs in afresh, as a worker does
    check = logs_in = f"the connection {DEFAULT_CONN_ID} logs in"
    try:
        check = logs_in = f"{logs_in} {_describe_login(hook)}"
        health = hook.api("GET", "monitor/health")
        hook.api("GET", "dags", params={"limit": 1})  # the health needs no login, so this call tests it
        yield check, None
        check = "the API server has the plugin"
        session = hook.plugin("GET", "session")
    except (JmError, Unavailable) as error:
        if isinstance(error, WrongUrl) and check == logs_in:
            url = f"`airflow-jm connect` stores {own_url()}, or the URL that you give with --url"
            yield check, f"{error}; {url}; {_how_to_connect()}"
        else:
            yield check, f"{error}; {_how_to_connect()}"
        return
    yield (
        check,
        _fix_unless(session["version"] == __version__, f"it has {session['version']}; install {__version__} there"),
    )
    for part in ("scheduler", "triggerer", "dag_processor"):
        running = health.get(part, {}).get("status") == "healthy"
        yield (
            f"a {part.replace('_', ' ')} is running",
            _fix_unless(running, f"start `airflow {part.replace('_', '-')}`"),
        )
    fixes = {
        None: "add a loader file that calls load_airflow_dags",
        "paused": f"run `airflow dags unpause {CONTROLLER_DAG_ID}`",
    }
    yield f"{CONTROLLER_DAG_ID} is ready", fixes.get(session["controller"])
    yield (
        f"{session['user']} may run DAGs",
        _fix_unless(session["mayRun"] or not session["controller"], "give it the role User"),
    )
    if rights := session.get("rights"):  # an older plugin does not say
        yield f"the rights of whoever triggers {CONTROLLER_DAG_ID} are {rights}", None
    yield _examine_state_store(sorted({*session.get("unreadBackends", ()), *unread_state_backends()}))
    broken = [each["file"] for each in hook.plugin("GET", "pipelines", params={"limit": 1})["broken"]]
    yield "every document loads", _fix_unless(not broken, f"mend {short_list(broken)}; `airflow-jm validate` shows how")
    yield "the API server reads each warehouse", "; ".join(hook.plugin("GET", "stale")["errors"]) or None
    if session["version"] == __version__:
        yield from _examine_deadline_watch(hook.plugin("GET", "session/watch"))
    for conn_id in session["connections"]:
        yield f"the connection {conn_id} exists", _fix_if_missing(conn_id)


def _examine_deadline_watch(watch: dict[str, Any]) -> Iterator[Finding]:
    if watch["watched"] or watch["unwatched"]:
        yield "the API server checks the deadlines", watch["error"] and f"{watch['error']}; see the API server's log"
    if watch["watched"] or watch["paused"] or watch["unreachable"]:
        fixes = [
            *(f"run `airflow dags unpause {dag_id}`" for dag_id in watch["paused"]),
            *(f"the last run of {dag_id} has not sent its message; see its log" for dag_id in watch["failing"]),
        ]
        if lost := short_list(watch["unreachable"]):
            fixes.append(f"nobody can be told about {lost}; mend the file that holds the `notify`")
        yield "messages about deadlines go out", "; ".join(fixes) or None
    if watch["unwatched"]:  # it is no fault to want a deadline only on the page
        yield f"nobody is told about the deadline of {short_list(watch['unwatched'])}; `notify` says whom to tell", None


def _examine_without_connection() -> Iterator[Finding]:
    fix = _fix_unless(has_database(), "run it where `airflow` commands work")
    yield "`status`, `audit` and plans read Airflow's database, with no connection", fix
    yield f"backfills need the connection {DEFAULT_CONN_ID}", _how_to_connect()
    yield _examine_state_store(unread_state_backends())


def _how_to_connect() -> str:
    manager = str(conf.get("core", "auth_manager")).rpartition(".")[2]
    return f"under {manager}, {_HOW_TO_CONNECT.get(manager, _OWN_TOKEN)}"


def _describe_login(hook: ApiClient) -> str:
    with suppress(jwt.PyJWTError, KeyError):
        if hook.way is Way.FIXED:
            claims = jwt.decode(str(hook.connection.password), options={"verify_signature": False})
            return f"{hook.way.value}, which expires at {datetime.fromtimestamp(claims['exp'], UTC):%Y-%m-%d %H:%M} UTC"
    return hook.way.value


def _examine_state_store(unread: list[str]) -> Finding:
    loss = "the page shows no waiting checkers, and a backfill's status does not say why it was interrupted"
    return "the API server reads the task state store", _fix_unless(
        not unread, f"with {short_list(unread)}, {loss}; unset it"
    )


def _fix_if_missing(conn_id: str) -> str | None:
    try:
        find_connection(conn_id)
    except JmError:
        return f"run `airflow connections add {conn_id}`, unless the workers have it in their environment"
    return None


def _fix_unless(in_order: bool, fix: str) -> str | None:
    return None if in_order else fix
