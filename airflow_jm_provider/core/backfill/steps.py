"""One step against Airflow: decide what to do, do it at most once, and judge how it ended."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any, Protocol

from airflow_jm_provider.core.backfill.plan import Step
from airflow_jm_provider.core.backfill.progress import Claim
from airflow_jm_provider.core.checks.runs import BACKFILL_RUN_PREFIX, Run, counting, deciding
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.core.errors import some


@dataclass(frozen=True)
class DagLimits:
    #: Why its runs would stay queued, if they would.
    halted: str | None
    max_active_runs: int
    #: When the scheduler makes its next run; None if it never does.
    next_firing: datetime | None


class Airflow(Protocol):
    """What a backfill needs of a deployment. A passing fault raises `Unavailable`, and a refusal `JmError`."""

    def limits(self, dag_id: str) -> DagLimits: ...
    def active_runs(self, dag_ids: Collection[str]) -> dict[str, set[str]]: ...
    def run(self, dag_id: str, run_id: str) -> Run | None: ...
    def runs(self, dag_id: str, first: datetime, end: datetime) -> list[Run]: ...
    def run_tasks(self, dag_id: str, run_id: str) -> list[tuple[str, str | None]]: ...
    def missed_firings(self, dag_id: str, since: str) -> list[tuple[datetime, datetime]]: ...
    def create_run(self, dag_id: str, run_id: str, logical_date: datetime, fire: datetime) -> bool: ...
    def clear_run(self, dag_id: str, run_id: str, tasks: Collection[str] | None, only_failed: bool) -> None: ...
    def fail_run(self, dag_id: str, run_id: str) -> None: ...


def run_id_for(logical_date: datetime) -> str:
    return BACKFILL_RUN_PREFIX + to_utc(logical_date).isoformat()


def claim_for(airflow: Airflow, step: Step, parameters: Mapping[str, Any] | None) -> Claim | Run:
    """What the step will do, or the run in flight that it has to wait for."""
    start, end = step.moment(step.start), step.moment(step.end)
    # Under a data-interval timetable, logical dates lie up to a cycle on either side of the fire time.
    near = airflow.runs(step.dag_id, step.moment(step.start + step.logical), step.moment(step.end - step.logical))
    runs = [run for run in near if start <= run.fire_time < end]
    if in_flight := next((run for run in runs if not run.finished), None):
        return in_flight
    if run := deciding(counting(runs, step.fire, parameters)):
        return Claim(run.run_id, _stamp(run))
    taken = {run.logical_date for run in near}
    shift = next(seconds for seconds in count() if step.moment(step.logical + seconds) not in taken)
    return Claim(run_id_for(step.moment(step.logical + shift)), shift=shift)


def has_acted(claim: Claim, run: Run | None) -> bool:
    return run is not None and (claim.shift is not None or _stamp(run) != claim.queued_at)


def act(airflow: Airflow, step: Step, claim: Claim, only_failed: bool) -> bool:
    """False if another run took the cycle's place in the meantime."""
    if claim.shift is None:
        airflow.clear_run(step.dag_id, claim.run_id, step.tasks, only_failed)
        return True
    logical_date, fire = step.moment(step.logical + claim.shift), step.moment(claim.shift)
    return airflow.create_run(step.dag_id, claim.run_id, logical_date, fire) or bool(
        airflow.run(step.dag_id, claim.run_id)
    )


def failure_of(airflow: Airflow, step: Step, run: Run) -> str | None:
    """Judged on the step's own tasks: after a partial clear, the run's state speaks of other tasks too."""
    own = [
        (task, state)
        for task, state in airflow.run_tasks(step.dag_id, run.run_id)
        if state != "removed" and (step.tasks is None or task in step.tasks)
    ]
    if absent := set(step.tasks or ()) - {task for task, _ in own}:
        return f"the run has no task {some(sorted(absent), 5)}"
    if failed := sorted({task for task, state in own if state == "failed"}):
        return f"{some(failed, 5)} failed"
    # Airflow also skips the tasks of a run that timed out or was marked failed.
    passing = ("success", "skipped") if run.state == "success" else ("success",)
    if other := sorted({f"{task} is {state or 'not started'}" for task, state in own if state not in passing}):
        return some(other, 5)
    if not own:
        return "the run has no tasks"
    return "the run was marked failed" if step.tasks is None and run.state != "success" else None


def _stamp(run: Run) -> str | None:
    return run.queued_at.isoformat() if run.queued_at else None
