"""Whether a run, or some of its tasks, succeeded. The checker, planner, controller and `status` all ask here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import FAILED_TASK, FINISHED_TASK
from airflow_jm_provider.core.errors import short_list
from airflow_jm_provider.core.graph import reachable, reverse

#: Each task with its direct upstream tasks.
Graph = Mapping[str, Iterable[str]]


class Instance(NamedTuple):
    task: str
    state: str | None
    #: Of its last try. None if it never ran, even where Airflow shows the time at which it was marked or skipped.
    started: datetime | None = None
    ended: datetime | None = None
    #: When someone declared it successful, if that was after its last try.
    marked: datetime | None = None


class Result(NamedTuple):
    state: Literal["success", "skipped", "failed", "absent", "running"]
    #: For people: the tasks that decide, with their states.
    why: str = ""


SUCCESS = Result("success")


def judge(
    run: Run,
    instances: Callable[[], Sequence[Instance]],
    tasks: Collection[str] | None = None,
    graph: Graph | None = None,
) -> Result:
    """Of the whole run, or of just these tasks. `instances` is called only if the run's own state cannot tell."""
    if tasks is not None:
        return _of_tasks(run, [instance for instance in instances() if instance.task in tasks], tasks)
    if not run.finished:
        return Result("running", run.state)
    if run.state != "success":
        return Result("failed", "the run failed")
    if run.cleared is not False and (hidden := _hidden_failures(run, instances(), graph)):
        return Result("failed", f"{named(hidden)} failed in a rerun")
    return SUCCESS


def _of_tasks(run: Run, instances: list[Instance], tasks: Collection[str]) -> Result:
    """After a partial clear the run's state speaks of other tasks too. Removed instances are left-overs."""
    live = [instance for instance in instances if instance.state != "removed"]
    for state in FAILED_TASK:
        if failed := [instance.task for instance in live if instance.state == state]:
            return Result("failed", f"{named(failed)} {'failed' if state == 'failed' else 'did not run'}")
    if absent := set(tasks) - {instance.task for instance in live}:
        return Result("absent" if run.finished else "running", f"the run has no task {named(absent)}")
    if open_ := next((instance for instance in live if instance.state not in FINISHED_TASK), None):
        return Result("failed" if run.finished else "running", f"`{open_.task}` is {open_.state or 'not started'}")
    if skipped := [instance.task for instance in live if instance.state == "skipped"]:
        return Result("skipped", f"{named(skipped)} was skipped")
    return SUCCESS


def _hidden_failures(run: Run, instances: Sequence[Instance], graph: Graph | None) -> list[str]:
    """Airflow judges a run by its last tasks, so it stays green when an earlier one alone is rerun and fails.

    Where no older success stands behind the failure, a trigger rule has tolerated it or someone has marked the run.
    """
    failures = [instance for instance in instances if instance.state == "failed"]
    below = reverse(graph) if graph and failures else None
    # Without the graph, a success from before the last clear may be one that stands behind it.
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


def named(tasks: Iterable[str]) -> str:
    return short_list((f"`{task}`" for task in sorted(set(tasks))), 5)
