"""An Airflow's runs and task instances, read through its REST API."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from dateutil.parser import isoparse

from airflow_jm_provider.core.backfill.steps import DagLimits
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.core.errors import NotFound
from airflow_jm_provider.hooks.airflow_api import JmHook, dag_path

_NAMES_IN_URL = 10


class RunsHook(JmHook):
    """Reads DAGs, runs and task instances."""

    def limits(self, dag_id: str) -> DagLimits:
        """Read what limits the DAG's runs: a pause or a broken file, its slots and its next firing."""
        dag = self.api("GET", dag_path(dag_id))
        if dag["is_stale"]:  # its runs stay queued, exactly as if it were paused
            return DagLimits("its file is broken or gone", 0, None)
        halted = "it is paused" if dag["is_paused"] else None
        return DagLimits(halted, dag["max_active_runs"] or 10**6, moment(dag["next_dagrun_run_after"]))

    def active_runs(self, dag_ids: Collection[str]) -> dict[str, set[str]]:
        """Read the ids of the queued and running runs, by DAG. For a long list of DAGs it reads those of all."""
        found: dict[str, set[str]] = {}
        named = sorted(dag_ids) if len(dag_ids) <= _NAMES_IN_URL else None
        for dag_id, run_id in self.plugin("GET", "active", params={"dag": named}, timeout=self.timeout):
            found.setdefault(dag_id, set()).add(run_id)
        return found

    def run(self, dag_id: str, run_id: str) -> Run | None:
        """Read one run. None if it does not exist."""
        with suppress(NotFound):
            return run_of(self.api("GET", dag_path(dag_id, run_id)))
        return None

    def runs(self, dag_id: str, first: datetime, end: datetime) -> list[Run]:
        """Read the runs whose logical date is from `first` up to, but not including, `end`."""
        window: dict[str, Any] = {"logical_date_gte": first.isoformat(), "logical_date_lt": end.isoformat()}
        return list(map(run_of, self.pages(f"{dag_path(dag_id)}/dagRuns", "dag_runs", **window)))

    def task_instances(self, dag_id: str, run_id: str, **filters: Any) -> Iterator[dict[str, Any]]:
        """Yield the run's task instances as JSON. `filters` are the REST API's query parameters."""
        return self.pages(f"{dag_path(dag_id, run_id)}/taskInstances", "task_instances", order_by="id", **filters)

    def run_tasks(self, dag_id: str, run_id: str) -> list[tuple[str, str | None]]:
        """Read the task id and the state of each of the run's task instances."""
        return [(instance["task_id"], instance["state"]) for instance in self.task_instances(dag_id, run_id)]


def moment(text: str | None) -> datetime | None:
    """Parse a time from the REST API into UTC."""
    return to_utc(isoparse(text)) if text else None


def run_of(data: dict[str, Any]) -> Run:
    """Build a `Run` from the REST API's JSON."""
    return Run.of(
        data["dag_run_id"],
        data["state"],
        data["run_type"],
        to_utc(isoparse(data["logical_date"] or data["run_after"])),
        (moment(data["data_interval_start"]), moment(data["data_interval_end"])),
        started=moment(data["start_date"] or data["end_date"]),
        conf=data["conf"],
        queued_at=moment(data["queued_at"]),
    )
