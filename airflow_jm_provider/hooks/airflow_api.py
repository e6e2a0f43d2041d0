"""JmHook: an Airflow's public REST API, and this provider's API inside it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import quote

import requests
from airflow.sdk import Connection
from airflow.sdk.log import mask_secret
from dateutil.parser import isoparse

from airflow_jm_provider.core.backfill.steps import DagLimits
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.core.errors import Conflict, JmError, NotFound, Refused, Unavailable
from airflow_jm_provider.hooks.rest import RestHook

_PAGE = 100
_NAMES_IN_URL = 10
_PLANNING_TIMEOUT = 300


class JmHook(RestHook):
    """Logs in with the connection's login and password. A password alone is used as a token."""

    conn_name_attr = "conn_id"
    default_conn_name = "jm_default"
    conn_type = "jm"
    hook_name = "Airflow REST API (jm)"

    def __init__(
        self, conn_id: str = default_conn_name, timeout: float = 60, connection: Connection | None = None
    ) -> None:
        super().__init__(conn_id, timeout, connection)
        self._token: str | None = None

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return {
            "hidden_fields": ["schema", "port"],
            "relabeling": {"host": "Airflow URL"},
            "placeholders": {
                "host": "https://airflow.internal",
                "extra": '{"verify": "/path/to/ca.pem", "timeout": 60}',
            },
        }

    def test_connection(self) -> tuple[bool, str]:
        try:
            self.api("GET", "dags", params={"limit": 1})
        except (JmError, Unavailable) as error:
            return False, str(error)
        return True, "Logged in."

    def api(self, method: str, path: str, **options: Any) -> Any:
        return self._call(method, f"/api/v2/{path}", **options)

    def plugin(self, method: str, path: str, **options: Any) -> Any:
        return self._call(method, f"/jm/api/{path}", **{"timeout": _PLANNING_TIMEOUT, **options})

    def pages(
        self, path: str, key: str, body: dict[str, Any] | None = None, size: int = _PAGE, **params: Any
    ) -> Iterator[Any]:
        """Every item of a list, fetched as needed. The server may cut a page shorter than asked."""
        offset = 0
        while True:
            if body is None:
                page = self.api("GET", path, params={**params, "limit": size, "offset": offset})
            else:
                page = self.api("POST", path, json={**body, "page_limit": size, "page_offset": offset})
            yield from page[key]
            offset, size = offset + len(page[key]), _PAGE
            if not page[key] or offset >= page["total_entries"]:
                return

    def limits(self, dag_id: str) -> DagLimits:
        dag = self.api("GET", dag_path(dag_id))
        if dag["is_stale"]:  # its runs stay queued, exactly as if it were paused
            return DagLimits("its file is broken or gone", 0, None)
        halted = "it is paused" if dag["is_paused"] else None
        return DagLimits(halted, dag["max_active_runs"] or 10**6, moment(dag["next_dagrun_run_after"]))

    def active_runs(self, dag_ids: Collection[str]) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        named = sorted(dag_ids) if len(dag_ids) <= _NAMES_IN_URL else None
        for dag_id, run_id in self.plugin("GET", "active", params={"dag": named}, timeout=self._timeout):
            found.setdefault(dag_id, set()).add(run_id)
        return found

    def run(self, dag_id: str, run_id: str) -> Run | None:
        with suppress(NotFound):
            return run_of(self.api("GET", dag_path(dag_id, run_id)))
        return None

    def runs(self, dag_id: str, first: datetime, end: datetime) -> list[Run]:
        window = {"logical_date_gte": first.isoformat(), "logical_date_lt": end.isoformat()}
        return list(map(run_of, self.pages(f"{dag_path(dag_id)}/dagRuns", "dag_runs", None, _PAGE, **window)))

    def task_instances(self, dag_id: str, run_id: str, **filters: Any) -> Iterator[dict[str, Any]]:
        return self.pages(f"{dag_path(dag_id, run_id)}/taskInstances", "task_instances", order_by="id", **filters)

    def run_tasks(self, dag_id: str, run_id: str) -> list[tuple[str, str | None]]:
        return [(instance["task_id"], instance["state"]) for instance in self.task_instances(dag_id, run_id)]

    def missed_firings(self, dag_id: str, since: str) -> list[tuple[datetime, datetime]]:
        missed = self.plugin("GET", "missed", params={"dag": dag_id, "since": since})
        return [(to_utc(isoparse(logical_date)), to_utc(isoparse(fire))) for logical_date, fire in missed]

    def create_run(self, dag_id: str, run_id: str, logical_date: datetime, fire: datetime) -> bool:
        """False if the id or the logical date is taken."""
        body = {
            "dag_run_id": run_id,
            **dict.fromkeys(("logical_date", "data_interval_start"), logical_date.isoformat()),
            **dict.fromkeys(("run_after", "data_interval_end"), fire.isoformat()),
        }
        try:
            self.api("POST", f"{dag_path(dag_id)}/dagRuns", json=body)
        except Conflict:
            return False
        return True

    def clear_run(self, dag_id: str, run_id: str, tasks: Collection[str] | None, only_failed: bool) -> None:
        body = {"dry_run": False, "run_on_latest_version": True}
        named = {"dag_run_id": run_id, "only_failed": only_failed, "task_ids": tasks and list(tasks)}
        cleared = self.api("POST", f"{dag_path(dag_id)}/clearTaskInstances", json={**body, **named})
        if not cleared["total_entries"]:  # they may all be newer than the run
            self.api("POST", f"{dag_path(dag_id, run_id)}/clear", json={**body, "only_new": True})

    def fail_run(self, dag_id: str, run_id: str) -> None:
        with suppress(NotFound):
            self.api("PATCH", dag_path(dag_id, run_id), json={"state": "failed"})

    def _call(self, method: str, path: str, **options: Any) -> Any:
        response = self.send(method, path, self._token or self._log_in(), **options)
        if response.status_code == 401 or (response.status_code == 403 and "JWT" in response.text):
            response = self.send(method, path, self._log_in(), **options)
        status = response.status_code
        if status in (401, 408, 429) or status >= 500 or 300 <= status < 400:
            raise Unavailable(f"`{self.conn_id}` answered HTTP {status}")
        if status == 204:
            return None
        body = self._json(response)
        if status >= 400:
            detail = str(body.get("detail", body) if isinstance(body, dict) else body)
            if detail == "Forbidden":
                detail = f"the user of `{self.conn_id}` may not {method} {path}; give it that permission"
            raise {404: NotFound, 409: Conflict}.get(status, Refused)(detail)
        return body

    def _log_in(self) -> str:
        login, token = self.connection.login, self.connection.password
        if login or not token:
            response = self.send("POST", "/auth/token", json={"username": login or "", "password": token or ""})
            body = self._json(response) if response.ok else {}
            if not isinstance(body, dict) or not (token := body.get("access_token")):
                raise Unavailable(f"cannot log in to `{self.conn_id}` (HTTP {response.status_code}); check its user")
        self._token = str(token)
        mask_secret(self._token)
        return self._token

    def _json(self, response: requests.Response) -> Any:
        try:
            return response.json()
        except ValueError:  # Airflow answers any unknown path with its own page
            advice = "check its URL, and that its API server has airflow-jm-provider installed"
            raise Unavailable(f"`{self.conn_id}` did not answer with JSON; {advice}") from None


class TaskStore:
    """The state store of one task instance."""

    def __init__(self, hook: JmHook, task: dict[str, Any]) -> None:
        self._hook, self._params = hook, {"map_index": task["mapIndex"]}
        self._path = f"{dag_path(task['dagId'], task['runId'])}/taskInstances/{quote(task['taskId'])}/state-store"

    def get(self, key: str) -> Any:
        return self._hook.api("GET", f"{self._path}/{key}", params=self._params)["value"]

    def set(self, key: str, value: Any) -> None:
        self._hook.api("PUT", f"{self._path}/{key}", params=self._params, json={"value": value, "expires_at": None})


def dag_path(dag_id: str, run_id: str | None = None) -> str:
    return f"dags/{quote(dag_id, safe='')}" + (f"/dagRuns/{quote(run_id, safe='')}" if run_id else "")


def moment(text: str | None) -> datetime | None:
    return to_utc(isoparse(text)) if text else None


def run_of(data: dict[str, Any]) -> Run:
    return Run.of(
        data["dag_run_id"],
        data["state"],
        data["run_type"],
        to_utc(isoparse(data["logical_date"])),
        (moment(data["data_interval_start"]), moment(data["data_interval_end"])),
        started=moment(data["start_date"] or data["end_date"]),
        conf=data["conf"],
        queued_at=moment(data["queued_at"]),
    )
