"""Decides whether a run, or some of its tasks, succeeded. The checker, planner, controller and `status` all use it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import FAILED_TASK, FINISHED_TASK
from airflow_jm_provider.core.errors import short_list
from airflow_jm_provider.core.graph import reachable, reverse

#: Maps each task to its direct upstream tasks.
Graph = Mapping[str, Iterable[str]]


class Instance(NamedTuple):
    """The state and times of one task instance."""

    task: str
    state: str | None
    #: When its last try started. None if it never ran, even where Airflow shows when it was marked or skipped.
    started: datetime | None = None
    ended: datetime | None = None
    #: When someone declared it successful, if that was after its last try.
    marked: datetime | None = None


class Result(NamedTuple):
    """How a run or some of its tasks ended. "absent" means that the finished run has no such task."""

    state: Literal["success", "skipped", "failed", "absent", "running"]
    #: A phrase for users that names the deciding tasks and their states.
    why: str = ""


SUCCESS = Result("success")


def judge(
    run: Run,
    instances: Callable[[], Sequence[Instance]],
    tasks: Collection[str] | None = None,
    graph: Graph | None = None,
) -> Result:
    """Decide whether the whole run succeeded or, if `tasks` are given, whether those did.

    `instances` is called only if the run's own state cannot tell. `graph` helps to find a task that failed in a rerun
    while the run stayed green.
    """
    if tasks is not None:
        return _judge_tasks(run, [instance for instance in instances() if instance.task in tasks], tasks)
    if not run.finished:
        return Result("running", run.state)
    if run.state != "success":
        return Result("failed", "the run failed")
    if run.cleared is not False and (hidden := _hidden_failures(run, instances(), graph)):
        return Result("failed", f"{quoted_names(hidden)} failed in a rerun")
    return SUCCESS


def _judge_tasks(run: Run, instances: list[Instance], tasks: Collection[str]) -> Result:
    """Judge some tasks by their own states, since the run's state depends on others too. Removed ones are ignored."""
    live = [instance for instance in instances if instance.state != "removed"]
    for state in FAILED_TASK:
        if failed := [instance.task for instance in live if instance.state == state]:
            return Result("failed", f"{quoted_names(failed)} {'failed' if state == 'failed' else 'did not run'}")
    if absent := set(tasks) - {instance.task for instance in live}:
        return Result("absent" if run.finished else "running", f"the run has no task {quoted_names(absent)}")
    if open_ := next((instance for instance in live if instance.state not in FINISHED_TASK), None):
        return Result("failed" if run.finished else "running", f"`{open_.task}` is {open_.state or 'not started'}")
    if skipped := [instance.task for instance in live if instance.state == "skipped"]:
        return Result("skipped", f"{quoted_names(skipped)} was skipped")
    return SUCCESS


def _hidden_failures(run: Run, instances: Sequence[Instance], graph: Graph | None) -> list[str]:
    """Return the tasks that failed in a rerun although the run is green.

    Airflow judges a run by its last tasks, so it stays green when an earlier task alone is rerun and fails. The sign is
    a task downstream that succeeded before the failure. Without that sign, a trigger rule has tolerated the failure or
    someone has marked the run, and the failure is accepted.
    """
    failures = [instance for instance in instances if instance.state == "failed"]
    below = reverse(graph) if graph and failures else None
    # Without the graph, any task that succeeded before the last clear may be downstream of the failure.
    cleared_at = None if below is not None and run.cleared else run.queued_at or run.started
    hidden = []
    for failure in failures:
        behind = None if below is None else reachable(below, [failure.task])
        limits = [moment for moment in (failure.ended, cleared_at) if moment]
        if any(
            other.state == "success" and other.ended and all(other.ended < limit for limit in limits)
            for other in instances
            if behind is None or other.task in behind
        ):
            hidden.append(failure.task)
    return hidden


def quoted_names(tasks: Iterable[str]) -> str:
    """List names for a message: sorted, in backticks, and at most five."""
    return short_list((f"`{task}`" for task in sorted(set(tasks))), 5)
