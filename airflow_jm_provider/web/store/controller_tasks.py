"""The task of a BackfillOperator, and its run."""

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

#: How long before a clear takes effect Airflow may have logged it.
_LOG_LEAD = 60 * SECOND


def of_task(task: Task, table: Any) -> Any:
    return and_(*(getattr(table, name) == value for name, value in task._asdict().items()))


def run_of(session: Session, task: Task) -> DagRun:
    if not (run := find_run(session, task.dag_id, task.run_id)):
        raise NotFound(f"`{task.dag_id}` has no run {task.run_id}")
    return run


def create_run(session: Session, task: Task, conf: dict[str, Any], user: str) -> None:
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
    tasks = select(TaskInstance.id).filter_by(dag_id=task.dag_id, run_id=task.run_id)
    return bool(session.scalar(tasks.where(TaskInstance.state.not_in(FINISHED_TASK)).limit(1)))


def clear_task(session: Session, task: Task, user: str) -> None:
    """With the tasks after it, which its failure has held back."""
    later = and_(_after(session, task), TaskInstance.state.in_(FINISHED_TASK))
    instances = session.scalars(select(TaskInstance).where(or_(of_task(task, TaskInstance), later)))
    clear_task_instances(list(instances), session)
    audit_run(session, "clear", user, task.dag_id, task.run_id)


def free_later_tasks(session: Session, task: Task) -> None:
    """For a task that was cleared alone. They never ran, so they only need to be open again."""
    if task.dag_id != CONTROLLER_DAG_ID:
        held = update(TaskInstance).where(_after(session, task), TaskInstance.state == "upstream_failed")
        session.execute(held.values(state=None, start_date=None, end_date=None))


def _after(session: Session, task: Task) -> Any:
    operator = latest_dag(session, task.dag_id).task_dict.get(task.task_id)
    after = operator.get_flat_relative_ids(upstream=False) if operator else ()
    return and_(TaskInstance.dag_id == task.dag_id, TaskInstance.run_id == task.run_id, TaskInstance.task_id.in_(after))


def sources_of_runs(session: Session, user: str) -> set[DagRunTriggeredByType | None]:
    """The ways in which a user has triggered runs."""
    return set(session.scalars(select(DagRun.triggered_by).filter_by(triggering_user_name=user).distinct()))


def last_clear(session: Session, run: DagRun) -> Log | None:
    """From Airflow's audit log. A clear of several runs names no run there, and one across DAGs no DAG."""
    query = select(Log).where(
        Log.dag_id.in_((run.dag_id, "~")),
        or_(Log.run_id == run.run_id, Log.run_id.is_(None)),
        Log.event.contains("clear"),
        Log.dttm >= (run.queued_at or run.run_after) - _LOG_LEAD,
    )
    return session.scalar(query.order_by(Log.dttm.desc()).limit(1))


def has_triggerer(session: Session) -> bool:
    job = most_recent_job("TriggererJob", session=session)
    return bool(job and job.is_alive())
