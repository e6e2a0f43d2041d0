"""One step against Airflow: decide what to do, do it at most once, and judge how it ended."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any, Literal, NamedTuple, Protocol

from airflow_jm_provider.core.backfill.plan import Plan, Step
from airflow_jm_provider.core.backfill.progress import Claim
from airflow_jm_provider.core.backfill.request import EVERYTHING
from airflow_jm_provider.core.checks.judge import Graph, Instance, judge
from airflow_jm_provider.core.checks.runs import BACKFILL_RUN_PREFIX, Run, counting, deciding
from airflow_jm_provider.core.cycles.times import to_utc

#: "moved": the cycle's runs have changed since the claim. "mended": someone has made the cycle succeed meanwhile.
Act = Literal["started", "moved", "mended"]
#: A DAG's runs from one logical date up to another.
RunsBetween = Callable[[str, datetime, datetime], list[Run]]


@dataclass(frozen=True)
class DagLimits:
    #: Why its runs would stay queued, if they would.
    halted: str | None
    max_active_runs: int
    #: When the scheduler makes its next run; None if it never does.
    next_firing: datetime | None


class Ending(NamedTuple):
    failure: str | None
    #: If it failed only because Airflow could not start some tasks: those, and the step's tasks after them.
    unstarted: Sequence[str] = ()
    #: Someone cleared or marked the run of a batch, so this ending is only the first step's.
    alone: bool = False


class Airflow(Protocol):
    """What a backfill needs of a deployment. A passing fault raises `Unavailable`, and a refusal `JmError`."""

    def limits(self, dag_id: str) -> DagLimits: ...
    def active_runs(self, dag_ids: Collection[str]) -> dict[str, set[str]]: ...
    def run(self, dag_id: str, run_id: str) -> Run | None: ...
    def runs(self, dag_id: str, first: datetime, end: datetime) -> list[Run]: ...
    def ending(self, index: int, claim: Claim) -> Ending: ...
    def act(self, index: int, claim: Claim) -> Act: ...
    def kill(self, index: int, run_id: str) -> None: ...

    def batch(self, index: int, size: int) -> Claim | None:
        """For as many of the batch's steps from this one on as can start together. None if it must run alone."""

    def claim(self, index: int) -> Claim | str:
        """Of a linked step, whose runs only the server can tell. A text is the id of the run that it waits for."""

    def is_awaited(self, index: int) -> bool:
        """Whether the runs that hold its pipeline's slots are later ones, which stand still for their own past."""

    def make_up(self, dag_id: str, since: str) -> tuple[list[str], bool]:
        """Create the firings since then that have no run. Returns their ids, and whether a backlog remains."""


def run_id_for(logical_date: datetime) -> str:
    return BACKFILL_RUN_PREFIX + to_utc(logical_date).isoformat()


def parameters_for(plan: Plan, dag_id: str) -> Mapping[str, Any]:
    """Only the targets' steps get the request's parameters."""
    return plan.request.parameters if {dag_id, EVERYTHING} & set(plan.request.targets) else {}


def claim_for(runs_between: RunsBetween, step: Step, parameters: Mapping[str, Any] | None) -> Claim | Run:
    """What the step will do, or the run in flight that it has to wait for."""
    start, end = step.moment(step.start), step.moment(step.end)
    # Under a data-interval timetable, logical dates lie up to a cycle on either side of the fire time.
    near = runs_between(step.dag_id, step.moment(step.start + step.logical), step.moment(step.end - step.logical))
    runs = [run for run in near if start <= run.fire_time < end]
    if in_flight := next((run for run in runs if not run.finished), None):
        return in_flight
    if run := deciding(counting(runs, step.fire, parameters)):
        return Claim(run.run_id, time_text(run.queued_at))
    taken = {run.logical_date for run in near}
    shift = next(seconds for seconds in count() if step.moment(step.logical + seconds) not in taken)
    return Claim(run_id_for(step.moment(step.logical + shift)), shift=shift)


def has_acted(claim: Claim, run: Run) -> bool:
    return claim.adopted or claim.shift is not None or time_text(run.queued_at) != claim.queued_at


def failure_of(step: Step, run: Run, instances: Sequence[Instance], graph: Graph | None) -> str | None:
    """Of a run that has ended. A step of some tasks is judged by those alone."""
    if not (tasks := {instance.task for instance in instances if instance.state != "removed"}):
        return "the run has no tasks"
    result = judge(run, lambda: instances, step.tasks, graph)
    # Airflow also skips the tasks of a run that timed out or was marked failed.
    if result.state == "success" or (result.state == "skipped" and run.state == "success"):
        return None
    if step.tasks is None and (by_tasks := judge(run, lambda: instances, tasks)).state == "failed":
        return by_tasks.why
    return result.why


def time_text(queued_at: datetime | None) -> str | None:
    return to_utc(queued_at).isoformat() if queued_at else None
