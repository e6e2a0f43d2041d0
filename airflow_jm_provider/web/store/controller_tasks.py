"""Finds, creates and clears the task of a BackfillOperator, and its run."""

from __future__ import annotations

from typing import Any

from airflow.jobs.job import most_recent_job
from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.taskinstance import TaskInstance, clear_task_instances
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from sqlalchemy import and_, or_, select, update
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.core.checks.states import FINISHED_TASK
from airflow_jm_provider.core.cycles.times import SECOND, utcnow
from airflow_jm_provider.core.errors import NotFound
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID
from airflow_jm_provider.web.store.cycle_runs import audit_run, find_run, latest_dag

#: Airflow may log a clear up to this long before the clear takes effect.
_LOG_LEAD = 60 * SECOND


def of_task(task: Task, table: Any) -> Any:
    """The SQL condition that picks this task's rows from a table."""
    return and_(*(getattr(table, name) == value for name, value in task._asdict().items()))


def find_task_run(session: Session, task: Task) -> DagRun:
    """The task's run. Raises `NotFound` if it has been deleted."""
    if not (run := find_run(session, task.dag_id, task.run_id)):
        raise NotFound(f"`{task.dag_id}` has no run {task.run_id}")
    return run


def create_run(session: Session, task: Task, conf: dict[str, Any], user: str) -> None:
    """Queue a manual run for the task, on behalf of this user."""
    latest_dag(session, task.dag_id).create_dagrun(
        run_id=task.run_id,
        run_after=utcnow(),
        conf=conf,
        run_type=DagRunType.MANUAL,
        triggered_by=DagRunTriggeredByType.REST_API,
        triggering_user_name=user,
        state=DagRunState.QUEUED,
        session=session,
    )


def has_tasks_under_way(session: Session, task: Task) -> bool:
    """Whether any task in the same run has started and not yet ended."""
    tasks = select(TaskInstance.id).filter_by(dag_id=task.dag_id, run_id=task.run_id)
    return bool(session.scalar(tasks.where(TaskInstance.state.not_in(FINISHED_TASK)).limit(1)))


def clear_task(session: Session, task: Task, user: str) -> None:
    """Clear the task, and the tasks after it that its failure has held back."""
    later = and_(_of_later_tasks(session, task), TaskInstance.state.in_(FINISHED_TASK))
    instances = session.scalars(select(TaskInstance).where(or_(of_task(task, TaskInstance), later)))
    clear_task_instances(list(instances), session)
    audit_run(session, "clear", user, task.dag_id, task.run_id)


def free_later_tasks(session: Session, task: Task) -> None:
    """Reset the tasks that were held back by a task which has been cleared alone. They never ran, so need no clear."""
    if task.dag_id != CONTROLLER_DAG_ID:
        held = update(TaskInstance).where(_of_later_tasks(session, task), TaskInstance.state == "upstream_failed")
        session.execute(held.values(state=None, start_date=None, end_date=None))


def _of_later_tasks(session: Session, task: Task) -> Any:
    operator = latest_dag(session, task.dag_id).task_dict.get(task.task_id)
    after = operator.get_flat_relative_ids(upstream=False) if operator else ()
    return and_(TaskInstance.dag_id == task.dag_id, TaskInstance.run_id == task.run_id, TaskInstance.task_id.in_(after))


def sources_of_runs(session: Session, user: str) -> set[DagRunTriggeredByType | None]:
    """The ways in which a user has triggered runs."""
    return set(session.scalars(select(DagRun.triggered_by).filter_by(triggering_user_name=user).distinct()))


def last_clear(session: Session, run: DagRun) -> Log | None:
    """The audit log's entry for the last clear of this run.

    The entry for a clear of several runs names no run, and that for a clear across DAGs names no DAG.
    """
    query = select(Log).where(
        Log.dag_id.in_((run.dag_id, "~")),
        or_(Log.run_id == run.run_id, Log.run_id.is_(None)),
        Log.event.contains("clear"),
        Log.dttm >= (run.queued_at or run.run_after) - _LOG_LEAD,
    )
    return session.scalar(query.order_by(Log.dttm.desc()).limit(1))


def has_triggerer(session: Session) -> bool:
    """Whether a triggerer is alive, which a backfill needs in order to move."""
    job = most_recent_job("TriggererJob", session=session)
    return bool(job and job.is_alive())
