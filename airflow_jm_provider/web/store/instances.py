"""Reads the task instances of runs, and tells those that really ran from those that were only marked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import and_, bindparam, case, or_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run

#: The audit log's event for a run that `airflow-jm mark` has declared done.
MARK_EVENT = "jm_mark"
_MARKS = (MARK_EVENT, "patch_task_instance", "patch_task_group_instances", "bulk_task_instances")
_RUN_MARKS = ("patch_dag_run", "bulk_dag_runs")
#: Joins a run to its task instances.
ITS_TASKS = and_(TaskInstance.dag_id == DagRun.dag_id, TaskInstance.run_id == DagRun.run_id)


def among_runs(row_ids: Iterable[int | None]) -> Any:
    """A condition for any number of runs. It is written into the statement, since databases limit its parameters."""
    return DagRun.id.in_(bindparam("runs", list(row_ids), expanding=True, literal_execute=True))


def instances_of(session: Session, runs: Sequence[Run]) -> list[list[Instance]]:
    """The task instances of each of these runs, in the runs' order. It takes two queries."""
    if not runs:
        return []
    chosen = among_runs(run.row_id for run in runs)
    marks, tried = marks_where(session, chosen), TaskInstance.try_number > 0
    query = select(
        DagRun.id,
        TaskInstance.task_id,
        TaskInstance.state,
        case((tried, TaskInstance.start_date)),
        case((tried, TaskInstance.end_date)),
        *([TaskInstance.updated_at] if marks else []),
    ).join(TaskInstance, ITS_TASKS)
    found: defaultdict[int | None, list[Instance]] = defaultdict(list)
    # The query goes through the session, which from Airflow 3.4 on leaves out the rows of earlier tries.
    for row_id, task, state, started, ended, *updated in session.execute(query.where(chosen)).all():
        marked = _marked_at(marks[row_id], ended, updated[0]) if row_id in marks and state == "success" else None
        found[row_id].append(Instance(task, state, started, ended, marked))
    return [found[run.row_id] for run in runs]


def marks_where(session: Session, chosen: Any) -> dict[int, list[datetime]]:
    """For each run that meets the SQL condition, the times at which someone asked to set a task's state in it."""
    query = select(DagRun.id, Log.dttm).join(Log, and_(Log.dag_id == DagRun.dag_id, Log.run_id == DagRun.run_id))
    found: defaultdict[int, list[Any]] = defaultdict(list)
    for row_id, moment in session.connection().execute(query.where(chosen, Log.event.in_(_MARKS))):
        found[row_id].append(moment)
    return found


def was_cleared_or_marked(session: Session, run: DagRun, clear_number: int | None) -> bool:
    """Whether someone has cleared or marked the run, or a task in it, since it was queued with this clear number.

    They meant only the run's own cycle, so its tasks' states no longer hold for the rest of its batch.
    """
    # A request about several runs names them only in its body.
    about = or_(
        and_(Log.dag_id == run.dag_id, Log.run_id == run.run_id),
        and_(Log.dag_id.in_((run.dag_id, "~")), Log.extra.contains(run.run_id, autoescape=True)),
    )
    marks = or_(Log.event == MARK_EVENT, and_(Log.event.in_((*_MARKS, *_RUN_MARKS)), Log.extra.contains('state": "')))
    query = select(Log.id).where(Log.dttm >= run.queued_at, about, marks).limit(1)
    return run.clear_number != clear_number or session.scalar(query) is not None


def _marked_at(requests: Collection[datetime], ended: datetime | None, updated: datetime | None) -> datetime | None:
    """When the task was marked: the last request that came after its last try and before its last change."""
    return max((at for at in requests if updated and at <= updated and (not ended or ended < at)), default=None)
