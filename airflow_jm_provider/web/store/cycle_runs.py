"""Creates, clears and fails the run of a cycle, in the same way as Airflow's own backfills."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from airflow.api_fastapi.core_api.datamodels.dag_run import DagRunMutableStates
from airflow.api_fastapi.core_api.services.public.dag_run import patch_dag_run_state
from airflow.exceptions import ParamValidationError
from airflow.models.dag import DagModel
from airflow.models.dagbag import DBDagBag
from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.taskinstance import TaskInstance
from airflow.serialization.definitions.dag import SerializedDAG
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.steps import run_id_for
from airflow_jm_provider.core.cycles.times import SECOND, to_utc
from airflow_jm_provider.core.errors import JmError, NotFound, short_list

Interval = tuple[datetime, datetime]

#: What the scheduler logs when it fails a task that it had queued.
_LOST_TASK_EVENTS = ("state mismatch", "stuck in queued tries exceeded")


def latest_dag(session: Session, dag_id: str) -> SerializedDAG:
    """The newest serialised version of a DAG. Raises `NotFound` if there is none."""
    if not (dag := DBDagBag(load_op_links=False).get_latest_version_of_dag(dag_id, session=session)):
        raise NotFound(f"Airflow has no DAG `{dag_id}`")
    return dag


def find_run(session: Session, dag_id: str, run_id: str) -> DagRun | None:
    """The run with this id, or None."""
    return session.scalar(select(DagRun).filter_by(dag_id=dag_id, run_id=run_id))


def lock_dag(session: Session, dag_id: str) -> DagModel | None:
    """Lock the DAG's row until the commit. The scheduler takes the same lock to create a run."""
    return session.scalar(select(DagModel).filter_by(dag_id=dag_id).with_for_update(of=DagModel, key_share=True))


def is_taken(session: Session, dag_id: str, logical_date: datetime) -> bool:
    """Whether the DAG has a run with this logical date, or with the run id that we would give one."""
    runs = select(DagRun.id).filter_by(dag_id=dag_id)
    same = (DagRun.logical_date == logical_date) | (DagRun.run_id == run_id_for(logical_date))
    return session.scalar(runs.where(same).limit(1)) is not None


def create_run(
    session: Session,
    dag_id: str,
    logical_date: datetime,
    fire: datetime,
    user: str | None,
    conf: dict[str, Any] | None = None,
    shift: int = 0,
) -> DagRun:
    """Create a queued backfill run with its tasks.

    `shift` moves its logical date by so many seconds, for a cycle whose own logical date is taken.
    """
    logical_date, fire, dag = to_utc(logical_date), to_utc(fire), latest_dag(session, dag_id)
    check_parameters(dag, conf or {})
    return dag.create_dagrun(
        run_id=run_id_for(logical_date + shift * SECOND),
        logical_date=logical_date + shift * SECOND,
        data_interval=(logical_date, fire),
        run_after=fire,
        conf=conf,
        run_type=DagRunType.BACKFILL_JOB,
        triggered_by=DagRunTriggeredByType.BACKFILL,
        triggering_user_name=user,
        state=DagRunState.QUEUED,
        session=session,
    )


def clear_run(
    session: Session, run: DagRun, interval: Interval | None, tasks: Collection[str] | None, only_failed: bool
) -> bool:
    """Clear the run's tasks, to run on the latest code. Returns False if there was nothing to clear.

    Given an `interval`, the run also becomes a backfill run.
    """
    dag = latest_dag(session, run.dag_id)
    options: dict[str, Any] = {"run_id": run.run_id, "run_on_latest_version": True, "session": session}
    kind, run.run_type = run.run_type, DagRunType.BACKFILL_JOB  # only a backfill run gets tasks outside their dates
    # If nothing is cleared, the tasks may all have been added since the run was made.
    cleared = dag.clear(task_ids=tasks, only_failed=only_failed, **options) or dag.clear(only_new=True, **options)
    run.run_type = kind
    if cleared and interval:
        make_backfill_run(run, interval)
    return bool(cleared)


def make_backfill_run(run: DagRun, interval: Interval) -> None:
    """Turn a run into a backfill run. A manual or triggered run also gets its cycle's data interval."""
    if run.run_type not in (DagRunType.SCHEDULED, DagRunType.BACKFILL_JOB):
        # The scheduler continues from the latest backfill run's interval, and this run's may lie between two firings.
        run.data_interval_start, run.data_interval_end = map(to_utc, interval)
    run.run_type = DagRunType.BACKFILL_JOB


def fail_run(session: Session, run: DagRun) -> None:
    """Mark the run and its unfinished tasks as failed, as Airflow's own page does."""
    dag = latest_dag(session, run.dag_id)
    patch_dag_run_state(dag=dag, dag_run=run, state=DagRunMutableStates.FAILED, session=session)


def audit_run(session: Session, action: str, user: str, dag_id: str, run_id: str) -> None:
    """Write to the run's audit log what a backfill did to it, and for whom."""
    session.add(Log(f"jm_backfill_{action}", owner=user, dag_id=dag_id, run_id=run_id))


def unstarted_tasks(session: Session, run: DagRun, checkers: Collection[str]) -> set[str]:
    """The tasks whose last try Airflow failed before it began.

    A checker does no work, so it counts even if it had made some checks.
    """
    own = (TaskInstance.task_id, TaskInstance.map_index, TaskInstance.try_number)
    query = select(*own).filter_by(dag_id=run.dag_id, run_id=run.run_id, state="failed")
    failed: set[tuple[Any, ...]] = {tuple(row) for row in session.execute(query)}
    logged = select(Log.event, Log.task_id, Log.map_index, Log.try_number).where(
        Log.dag_id == run.dag_id, Log.task_id.in_({one[0] for one in failed}), Log.run_id == run.run_id
    )
    events = {(event, tuple(instance)) for event, *instance in session.execute(logged)}
    lost = {one for one in failed if any((event, one) in events for event in _LOST_TASK_EVENTS)}
    unstarted = {one for one in lost if one[0] in checkers or ("running", one) not in events}
    return {one[0] for one in unstarted} - {one[0] for one in failed - unstarted}


def check_parameters(dag: SerializedDAG, conf: Mapping[str, Any]) -> None:
    """Raise `JmError` if the DAG's `params` do not accept this configuration."""
    try:
        dag.params.deep_merge(dict(conf)).validate()
    except (ParamValidationError, ValueError) as error:
        raise JmError(f"`{dag.dag_id}` does not take these parameters: {str(error).splitlines()[0]}") from None


def check_backfills_allowed(session: Session, dag_ids: Collection[str]) -> None:
    """Raise `JmError` if any of these DAGs does not allow backfill runs."""
    rows = session.execute(select(DagModel.dag_id, DagModel.allowed_run_types).where(DagModel.dag_id.in_(dag_ids)))
    if names := [f"`{dag_id}`" for dag_id, kinds in rows if kinds is not None and DagRunType.BACKFILL_JOB not in kinds]:
        raise JmError(f"{short_list(names)} does not allow backfill runs; add `backfill` to its allowed_run_types")
