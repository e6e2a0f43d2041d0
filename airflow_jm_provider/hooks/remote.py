"""Upstreams in another Airflow 3, through its REST API."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import quote

from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.airflow_source import AirflowSource, DagFacts
from airflow_jm_provider.core.checks.check import Question, Upstream
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import FAILED_TASK, FINISHED_RUN, FINISHED_TASK
from airflow_jm_provider.core.checks.verdict import Observation
from airflow_jm_provider.core.cycles.schedule import MANUAL_CRON, cron_schedule
from airflow_jm_provider.core.cycles.times import EPOCH
from airflow_jm_provider.core.errors import JmError, NotFound, Refused, Unavailable
from airflow_jm_provider.hooks.airflow_api import dag_path
from airflow_jm_provider.hooks.rest import LoginRefused
from airflow_jm_provider.hooks.runs import RunsHook, moment, run_of
from airflow_jm_provider.settings import run_url
from airflow_jm_provider.timetable import TAG


class RemoteSource(AirflowSource):
    def __init__(self, hook: RunsHook) -> None:
        self.hook = hook
        self._details = cache(self._read_details)

    def upstream(self, wait: Wait) -> Upstream | None:
        with self._answering():
            if (dag := self._details(wait.dag_id)) is None:
                return None
            parameters = {name: param["value"] for name, param in (dag["params"] or {}).items()}
            if moment(dag["start_date"]) == EPOCH and TAG in (tag["name"] for tag in dag["tags"]):
                return self._document(wait.dag_id, parameters)
            cron, zone = wait.cron or dag["timetable_summary"] or "", wait.timezone or dag["timezone"] or "UTC"
            with suppress(JmError):  # its schedule is no cron
                return Upstream(Timing(cron_schedule(cron, zone), moment(dag["start_date"]), parameters=parameters))
        return None

    def observe(self, question: Question) -> list[Observation]:
        with self._answering():
            return super().observe(question)

    def facts(self, dag_id: str) -> DagFacts | None:
        dag = self._details(dag_id)
        return DagFacts(dag["is_paused"], moment(dag["next_dagrun_logical_date"])) if dag else None

    def runs_before(self, dag_id: str, moment: datetime) -> Iterator[Run]:
        if self._details(dag_id):
            path, before = f"{dag_path(dag_id)}/dagRuns", moment.isoformat()
            yield from map(
                run_of, self.hook.pages(path, "dag_runs", size=30, logical_date_lt=before, order_by="-logical_date")
            )

    def task_states(self, dag_id: str, run_ids: list[str], activity: str) -> dict[str, list[str | None]]:
        found: dict[str, list[str | None]] = {}
        body = {"dag_ids": [dag_id], "dag_run_ids": run_ids, "task_ids": [activity], "order_by": "id"}
        for instance in self.hook.pages("dags/~/dagRuns/~/taskInstances/list", "task_instances", body):
            found.setdefault(instance["dag_run_id"], []).append(instance["state"])
        return found

    def hidden_failure(self, dag_id: str, run: Run) -> str | None:
        failed = next(self.hook.task_instances(dag_id, run.run_id, state=FAILED_TASK), None)
        if not failed or not run.queued_at:
            return None
        # REST does not say whether a run was cleared, but a task that ended before the run was queued does.
        older = self.hook.task_instances(dag_id, run.run_id, end_date_lt=run.queued_at.isoformat())
        return str(failed["task_id"]) if next(older, None) else None

    def signal(self, dag_id: str, activity: str | None) -> int:
        path, filters = f"{dag_path(dag_id)}/dagRuns", {"state": FINISHED_RUN, "limit": 1}
        if activity:
            path, filters = f"{path}/~/taskInstances", {"state": FINISHED_TASK, "limit": 1, "task_id": activity}
        try:
            return int(self.hook.api("GET", path, params=filters)["total_entries"])
        except (JmError, LookupError, TypeError) as error:
            raise Unavailable(str(error)) from None

    def url(self, dag_id: str, run_id: str | None) -> str:
        return run_url(self.hook.base_url, dag_id, run_id)

    def _document(self, dag_id: str, parameters: dict[str, Any]) -> Upstream:
        """Airflow's own API shows neither its start date nor a stated frequency."""
        row = self.hook.plugin("GET", f"pipelines/{quote(dag_id)}", timeout=self.hook.timeout)
        cron = MANUAL_CRON if row["schedule"] == "manual" else row["schedule"]
        schedule = cron_schedule(cron, row["timezone"], row["frequency"])
        return Upstream(Timing(schedule, moment(row["startDate"]), parameters=parameters), is_document=True)

    def _read_details(self, dag_id: str) -> dict[str, Any] | None:
        try:
            return dict(self.hook.api("GET", f"{dag_path(dag_id)}/details"))
        except NotFound as error:
            if dag_id in str(error):
                return None
            raise Unavailable(f"`{self.hook.conn_id}` does not answer as Airflow 3 does; check its URL") from None

    @contextmanager
    def _answering(self) -> Iterator[None]:
        """A refusal or a malformed reply is a check that waits."""
        try:
            yield
        except LoginRefused:
            raise
        except Refused as error:
            raise Unavailable(str(error)) from None
        except JmError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Unavailable(f"`{self.hook.conn_id}` sent a reply that is not Airflow's") from None
