"""Which cycles may run as one batch, and whether a batch did the work of them all."""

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

#: A quarter of a year. Trino writes at most 100 partitions in one statement.
TABLE_BATCH = 92
MEDDLED = "someone cleared or marked its run"


def batch_limit(pipeline: Pipeline, request: Request) -> int:
    """The most cycles that one of its runs may do."""
    if not pipeline.document or request.only_failed_tasks:
        return 1
    own: int = pipeline.document.model.spec.batch or (TABLE_BATCH if pipeline.table else 1)
    return min(own, request.batch or own)


def joining(pipeline: Pipeline, group: Sequence[tuple[datetime, Tasks]], limit: int) -> Iterator[datetime]:
    """Of a group's cycles in running order, those that run in one batch with the cycle before them."""
    size = 1
    for (earlier, tasks), (later, same) in pairwise(group):
        adjacent = pipeline.schedule.after(min(earlier, later)) == max(earlier, later)
        size = size + 1 if adjacent and tasks == same and size < limit else 1
        if size > 1:
            yield later


def tasks_to_run(pipeline: Pipeline, chosen: Collection[str] | None, instances: Sequence[Instance]) -> list[str]:
    """What a step would run in a run with these instances. Nothing if a task before those has not succeeded."""
    states = {instance.task: instance.state for instance in instances if instance.state != "removed"}
    tasks = {task for task in pipeline.tasks if chosen is None or task in chosen or task not in states}
    before = reachable(pipeline.tasks, tasks) - tasks
    return sorted(tasks) if all(states[task] == "success" for task in before) else []


def batch_failure(run: Run, instances: Sequence[Instance], tasks: Collection[str], meddled: bool) -> str | None:
    """Of a batch's run that has ended. A failure that a trigger rule tolerates counts: it may be of just one cycle."""
    if meddled:
        return MEDDLED
    result = judge(run, lambda: instances, tasks)
    return None if result.state == "success" or (result.state == "skipped" and run.state == "success") else result.why
