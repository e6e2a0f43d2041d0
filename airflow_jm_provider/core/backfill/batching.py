"""Decides which cycles may run as one batch, and whether a batch did the work of them all."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import pairwise

from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.judge import Instance, judge
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.core.status.mending import Tasks

#: A logical table's default batch is a quarter of a year, because Trino writes at most 100 partitions in one statement.
TABLE_BATCH = 92
#: Why a batch does not count for its other cycles.
CLEARED_OR_MARKED = "someone cleared or marked its run"


def batch_limit(pipeline: Pipeline, request: Request) -> int:
    """The most cycles that one run of the pipeline may do. 1 means that it runs no batches."""
    if not pipeline.document or request.only_failed_tasks:
        return 1
    own: int = pipeline.document.model.spec.batch or (TABLE_BATCH if pipeline.table else 1)
    return min(own, request.batch or own)


def cycles_that_join(pipeline: Pipeline, group: Sequence[tuple[datetime, Tasks]], limit: int) -> Iterator[datetime]:
    """Given a group's cycles in running order, yield those that run in one batch with the cycle before them."""
    size = 1
    for (earlier, tasks), (later, later_tasks) in pairwise(group):
        adjacent = pipeline.schedule.after(min(earlier, later)) == max(earlier, later)
        size = size + 1 if adjacent and tasks == later_tasks and size < limit else 1
        if size > 1:
            yield later


def tasks_to_run(pipeline: Pipeline, chosen: Collection[str] | None, instances: Sequence[Instance]) -> list[str]:
    """The tasks that a step would run in a run with these instances.

    The list is empty if a task that comes before them has not succeeded.
    """
    states = {instance.task: instance.state for instance in instances if instance.state != "removed"}
    tasks = {task for task in pipeline.tasks if chosen is None or task in chosen or task not in states}
    before = reachable(pipeline.tasks, tasks) - tasks
    return sorted(tasks) if all(states[task] == "success" for task in before) else []


def batch_failure(run: Run, instances: Sequence[Instance], tasks: Collection[str], meddled: bool) -> str | None:
    """Why a batch's run that has ended counts as failed, or None if it succeeded.

    Even a failure that a trigger rule tolerates counts, because it may concern just one of the cycles.
    """
    if meddled:
        return CLEARED_OR_MARKED
    result = judge(run, lambda: instances, tasks)
    return None if result.state == "success" or (result.state == "skipped" and run.state == "success") else result.why
