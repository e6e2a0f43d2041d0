"""Upstreams in another Airflow 3, through its REST API."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from airflow_jm_provider.core.catalog.notice import Notice, pack_defaults
from airflow_jm_provider.core.catalog.waits import Wait, group_in
from airflow_jm_provider.core.checks.airflow_runs import DELETED, MISSING, DagFacts, Trouble
from airflow_jm_provider.core.checks.airflow_source import AirflowSource
from airflow_jm_provider.core.checks.check import Question, Upstream
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import ACTIVE_RUN
from airflow_jm_provider.core.checks.verdict import Observation
from airflow_jm_provider.core.cycles.times import DAY, EPOCH, MINUTE, utcnow
from airflow_jm_provider.core.errors import JmError, NotFound, Refused, Unavailable
from airflow_jm_provider.hooks.airflow_api import dag_path
from airflow_jm_provider.hooks.rest import find_connection
from airflow_jm_provider.hooks.rest_client import LoginRefused, Unreachable
from airflow_jm_provider.hooks.runs import RunsHook, moment, run_of
from airflow_jm_provider.hooks.settings import run_url
from airflow_jm_provider.timetable.notices import delta_text, time_text

#: A DAG that has been gone for this long counts as deleted. By default, Airflow finds a moved file in half that time.
_FOUND_AGAIN_WITHIN = 10 * MINUTE
_TIMEDELTA = re.compile(r"(?:(\d+) days?, )?(\d+):(\d\d):(\d\d)")


class RemoteSource(AirflowSource):
    """Answers a check about DAGs in another Airflow. It caches answers for as long as it lives."""

    def __init__(self, hook: RunsHook) -> None:
        self.hook = hook
        self._details = cache(self._read_details)
        self._in_backfill = cache(self._read_in_backfill)
        self._with_failures = cache(self._read_with_failures)
        self._fault: Unavailable | None = None

    @classmethod
    def of(cls, conn_id: str) -> RemoteSource:
        """Make the source for the Airflow behind this connection."""
        return cls(RunsHook(conn_id, timeout=15, connection=find_connection(conn_id)))

    def upstream(self, wait: Wait) -> Upstream | None:
        """Find the awaited DAG's timing: in its tags if that Airflow has this provider, or else in its details."""
        with self._unavailable_on_fault():
            dag = self._details(wait.dag_id)
            if not dag or dag["notice"]:
                return super().upstream(wait)
            return self._without_notice(wait, dag)

    def observe(self, question: Question) -> list[Observation]:
        """Return the state of each awaited cycle. Raises `Unavailable` if the other Airflow cannot answer."""
        with self._unavailable_on_fault():
            return super().observe(question)

    def facts(self, dag_id: str) -> DagFacts | None:
        """Read whether the DAG is paused, its next run and its timing. None if Airflow has no such DAG."""
        if not (dag := self._details(dag_id)):
            return None
        return DagFacts(dag["is_paused"], moment(dag["next_dagrun_logical_date"]), dag["notice"] or _notice_of(dag))

    def runs_before(self, dag_id: str, moment: datetime) -> Iterator[Run]:
        """Yield the DAG's runs whose logical date is before this moment, the latest first."""
        with self._unavailable_on_fault():
            if self._details(dag_id):
                path, before = f"{dag_path(dag_id)}/dagRuns", moment.isoformat()
                runs = self.hook.pages(path, "dag_runs", size=30, logical_date_lt=before, order_by="-logical_date")
                yield from map(run_of, runs)

    def forget_runs(self) -> None:
        """Drop the cached runs, so that they are read again."""
        self._with_failures.cache_clear()

    def task_states(self, dag_id: str, run_ids: list[str], activity: str) -> dict[str, list[str | None]]:
        """For each of these runs, read the states of the activity's task instances."""
        found: dict[str, list[str | None]] = {}
        if group := group_in(activity):  # the list across runs cannot filter by group
            with suppress(NotFound):
                for run_id in run_ids:
                    found[run_id] = [
                        row["state"] for row in self.hook.task_instances(dag_id, run_id, task_group_id=group)
                    ]
            return found
        body = {"dag_ids": [dag_id], "dag_run_ids": run_ids, "task_ids": [activity], "order_by": "id"}
        for instance in self.hook.pages("dags/~/dagRuns/~/taskInstances/list", "task_instances", body):
            found.setdefault(instance["dag_run_id"], []).append(instance["state"])
        return found

    def instances(self, dag_id: str, run: Run) -> list[Instance]:
        """Read the run's task instances with their end times. The list is empty if none of them has failed."""
        if run.run_id not in self._with_failures(dag_id, run.logical_date - (run.logical_date - EPOCH) % DAY):
            return []
        rows = self.hook.pages(f"{dag_path(dag_id, run.run_id)}/taskInstances", "task_instances", order_by="id")
        return [Instance(row["task_id"], row["state"], ended=moment(row["end_date"])) for row in rows]

    def runs_not_in(self, dag_id: str, run_ids: list[str], ready: bool) -> set[str]:
        """Pick the runs that are no longer successful (if `ready`), or no longer active (if not)."""
        # REST has no filter for a list of ids, but few runs are active or have just failed.
        lately = {"updated_at_gte": (utcnow() - DAY).isoformat()}
        filters: dict[str, Any] = {"state": [*ACTIVE_RUN, "failed"], **lately} if ready else {"state": ACTIVE_RUN}
        found = {run["dag_run_id"] for run in self.hook.pages(f"{dag_path(dag_id)}/dagRuns", "dag_runs", **filters)}
        return found.intersection(run_ids) if ready else set(run_ids) - found

    def run_count(self, dag_id: str) -> int:
        """Count the DAG's runs, so that a deferred checker notices a new one."""
        with self._unavailable_on_fault():
            try:
                return int(self.hook.api("GET", f"{dag_path(dag_id)}/dagRuns", params={"limit": 1})["total_entries"])
            except NotFound:
                return 0

    def trouble(self, dag_id: str, overdue: bool) -> Trouble | None:
        """Say why the DAG cannot run, if the other Airflow has lost its file or cannot import it."""
        with self._unavailable_on_fault():
            if not (dag := self._details(dag_id)) or not dag["is_stale"]:
                return None
            if dag["has_import_errors"] or self._has_broken_document(dag):
                return Trouble("its file is broken")
            parsed = moment(dag["last_parsed_time"]) or EPOCH
            return DELETED if parsed + _FOUND_AGAIN_WITHIN < utcnow() else MISSING

    def in_backfill(self, dag_id: str) -> bool:
        """Whether a backfill that may rerun this DAG is active."""
        return self._in_backfill(dag_id)

    def url(self, dag_id: str, run_id: str | None) -> str:
        """The address of the run, or else of the DAG, in Airflow's UI."""
        return run_url(self.hook.base_url, dag_id, run_id)

    def _without_notice(self, wait: Wait, dag: dict[str, Any]) -> Upstream | None:
        """Work out the timing from the DAG's details. They show the DAG's zone, which may not be its timetable's.

        So each possible zone is tried against the DAG's next firing.
        """
        notice, next_fire = _notice_of(dag), moment(dag["next_dagrun_run_after"])
        zones = filter(None, (notice.tz, wait.timezone)) if next_fire else [wait.timezone or notice.tz]
        timings = [timing for zone in zones if (timing := self.timing(wait.dag_id, replace(notice, tz=zone)))]
        if not timings:
            return super().upstream(wait)
        for timing in timings:
            if notice.every or not next_fire or timing.schedule.at_or_after(next_fire) == next_fire:
                return Upstream(timing)
        raise JmError(f"the schedule of `{wait.dag_id}` is not in its DAG's zone; state `timezone` in the dependency")

    def _has_broken_document(self, dag: dict[str, Any]) -> bool:
        """Whether the DAG's loader has a placeholder for a broken file, which may be this DAG's."""
        placeholders = self.hook.pages("dags", "dags", tags="jm-broken", order_by="dag_id")
        return any(each["fileloc"] == dag["fileloc"] for each in placeholders)

    def _read_with_failures(self, dag_id: str, midnight: datetime) -> set[str]:
        """The runs of one day that hold a failed task."""
        day: dict[str, Any] = {
            "logical_date_gte": midnight.isoformat(),
            "logical_date_lt": (midnight + DAY).isoformat(),
        }
        path = f"{dag_path(dag_id)}/dagRuns/~/taskInstances"
        return {
            row["dag_run_id"] for row in self.hook.pages(path, "task_instances", state="failed", order_by="id", **day)
        }

    def _read_in_backfill(self, dag_id: str) -> bool:
        if not ((dag := self._details(dag_id)) and dag["notice"]):
            return False  # that Airflow does not have this provider
        listed = self.hook.plugin("GET", "backfills", params={"dag": dag_id, "limit": 500}, timeout=self.hook.timeout)
        return any(backfill["active"] for backfill in listed["backfills"])

    def _read_details(self, dag_id: str) -> dict[str, Any] | None:
        try:
            dag = dict(self.hook.api("GET", f"{dag_path(dag_id)}/details"))
            return {**dag, "notice": Notice.of_tags(tag["name"] for tag in dag["tags"])}
        except NotFound as error:
            if dag_id in str(error):
                return None
            raise Unavailable(f"`{self.hook.conn_id}` does not answer as Airflow 3 does; check its URL") from None

    @contextmanager
    def _unavailable_on_fault(self) -> Iterator[None]:
        """Turn a refusal or a malformed reply into `Unavailable`, so that the check waits.

        A server that gave no answer at all is not asked again in the same check.
        """
        if self._fault:
            raise self._fault
        try:
            yield
        except Unreachable as error:
            self._fault = error
            raise
        except LoginRefused:
            raise
        except Refused as error:
            raise Unavailable(str(error)) from None
        except JmError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Unavailable(f"`{self.hook.conn_id}` sent a reply that is not Airflow's") from None


def _notice_of(dag: dict[str, Any]) -> Notice:
    """Build the notice for a DAG whose Airflow lacks this provider, from the details that REST shows."""
    summary = (dag["timetable_summary"] or "").removeprefix("Asset or ")
    params = pack_defaults({name: param["value"] for name, param in (dag["params"] or {}).items()})
    if not dag.get("timetable_periodic", summary not in ("", "Asset", "@once", "@continuous")):
        return Notice(params=params)
    every = summary.removeprefix("relativedelta(")[:-1] if summary.startswith("relativedelta(") else ""
    if match := _TIMEDELTA.fullmatch(summary):
        days, hours, minutes, seconds = map(int, match.groups("0"))
        every = delta_text(timedelta(days, seconds, minutes=minutes, hours=hours))
    return Notice(
        cron="" if every else summary.replace(", ", " and "),
        every=every,
        tz=dag["timezone"] or "UTC",
        start=time_text(moment(dag["start_date"])),
        end=time_text(moment(dag["end_date"])),
        catchup="yes" if dag["catchup"] else "",
        interval="cycle" if dag["next_dagrun_logical_date"] != dag["next_dagrun_run_after"] else "",
        params=params,
    )
