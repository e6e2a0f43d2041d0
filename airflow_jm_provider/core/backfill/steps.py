"""How one step deals with Airflow: it decides what to do, does it at most once, and judges how it ended."""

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
from airflow_jm_provider.core.checks.runs import BACKFILL_RUN_PREFIX, Run, deciding_run, runs_that_count
from airflow_jm_provider.core.cycles.times import SECOND, to_utc

#: What came of acting on a claim. "moved" means that the cycle's runs have changed since the claim was made, and
#: "mended" that someone has made the cycle succeed meanwhile.
Act = Literal["started", "moved", "mended"]
#: A DAG's runs from one logical date up to another.
RunsBetween = Callable[[str, datetime, datetime], list[Run]]


@dataclass(frozen=True)
class DagLimits:
    """What decides whether a DAG can take another run now."""

    #: Why its runs would stay queued, if they would.
    halted: str | None
    max_active_runs: int
    #: When the scheduler makes its next run; None if it never does.
    next_firing: datetime | None


class Ending(NamedTuple):
    """How the run of a step ended. `failure` is the reason, or None for a success."""

    failure: str | None
    #: If it failed only because Airflow could not start some tasks: those, and the step's tasks after them.
    unstarted: Sequence[str] = ()
    #: Whether someone cleared or marked the run of a batch. The ending then counts only for the first step.
    alone: bool = False


class Airflow(Protocol):
    """What the controller needs of a deployment. Steps are named by their index in the plan.

    A call raises `Unavailable` if it is worth trying again, and `JmError` if it is refused.
    """

    def limits(self, dag_id: str) -> DagLimits:
        """Whether the DAG can run, and how many runs it may have at once."""

    def active_runs(self, dag_ids: Collection[str]) -> dict[str, set[str]]:
        """The ids of each DAG's queued and running runs."""

    def run(self, dag_id: str, run_id: str) -> Run | None:
        """The run with this id, or None if there is none."""

    def runs(self, dag_id: str, first: datetime, end: datetime) -> list[Run]:
        """The DAG's runs from one logical date up to another."""

    def ending(self, index: int, claim: Claim) -> Ending:
        """Judge the run of a claim, once it has ended."""

    def act(self, index: int, claim: Claim) -> Act:
        """Create or clear the run, as the claim says."""

    def kill(self, index: int, run_id: str) -> None:
        """Mark the step's run as failed."""

    def batch(self, index: int, size: int) -> Claim | None:
        """One claim for up to `size` steps of a batch, from this one on. None means that the step must run alone."""

    def claim(self, index: int) -> Claim | str:
        """The claim of a step whose runs other DAGs start, or else the id of the run that it has to wait for.

        Only the server can tell which cycle such a run belongs to.
        """

    def is_awaited(self, index: int) -> bool:
        """Whether the pipeline's slots are all held by later runs that wait for this step. It may then start anyway."""

    def make_up(self, dag_id: str, since: str) -> tuple[list[str], bool]:
        """Create the scheduled runs that were missed since then. Returns their ids, and whether a backlog remains."""


def run_id_for(logical_date: datetime) -> str:
    """The id of the run that we create for a logical date."""
    return BACKFILL_RUN_PREFIX + to_utc(logical_date).isoformat()


def parameters_for(plan: Plan, dag_id: str) -> Mapping[str, Any]:
    """The parameters for a pipeline's runs. Only the targets get those of the request."""
    return plan.request.parameters if {dag_id, EVERYTHING} & set(plan.request.targets) else {}


def claim_for(runs_between: RunsBetween, step: Step, parameters: Mapping[str, Any] | None) -> Claim | Run:
    """Decide whether the step clears a run or creates one. If a run of its cycle is in flight, return that run."""
    start, end = step.moment(step.start), step.moment(step.end)
    # Under a data-interval timetable, logical dates lie up to a cycle on either side of the fire time.
    near = runs_between(step.dag_id, step.moment(step.start + step.logical), step.moment(step.end - step.logical))
    runs = [run for run in near if start <= run.fire_time < end]
    if in_flight := next((run for run in runs if not run.finished), None):
        return in_flight
    if run := deciding_run(runs_that_count(runs, step.fire, parameters)):
        return Claim(run.run_id, queued_at_text(run.queued_at))
    taken = {run.logical_date for run in near}
    return claim_new_run(step, taken.__contains__)


def claim_new_run(step: Step, is_taken: Callable[[datetime], bool]) -> Claim:
    """The claim to create the step's run, on the first logical date that is free."""
    shift = seconds_to_free_date(step.moment(step.logical), is_taken)
    return Claim(run_id_for(step.moment(step.logical + shift)), shift=shift)


def seconds_to_free_date(logical_date: datetime, is_taken: Callable[[datetime], bool]) -> int:
    """How far a new run must move from this logical date, since Airflow allows a DAG only one run on each."""
    return next(seconds for seconds in count() if not is_taken(logical_date + seconds * SECOND))


def has_acted(claim: Claim, run: Run) -> bool:
    """Whether the claim was carried out, given that its run exists."""
    return claim.adopted or claim.shift is not None or queued_at_text(run.queued_at) != claim.queued_at


def failure_of(step: Step, run: Run, instances: Sequence[Instance], graph: Graph | None) -> str | None:
    """Why a step whose run has ended failed, or None. A step of chosen tasks is judged by those tasks alone."""
    if not (tasks := {instance.task for instance in instances if instance.state != "removed"}):
        return "the run has no tasks"
    result = judge(run, lambda: instances, step.tasks, graph)
    # Airflow also skips the tasks of a run that timed out or was marked failed.
    if result.state == "success" or (result.state == "skipped" and run.state == "success"):
        return None
    if step.tasks is None and (by_tasks := judge(run, lambda: instances, tasks)).state == "failed":
        return by_tasks.why
    return result.why


def queued_at_text(queued_at: datetime | None) -> str | None:
    """A run's `queued_at` in the form in which a claim stores and compares it."""
    return to_utc(queued_at).isoformat() if queued_at else None
