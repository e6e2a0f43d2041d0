"""Giving a step's run the events that Airflow would have given it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from airflow.assets.manager import asset_manager
from airflow.models.asset import AssetDagRunQueue, AssetEvent
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.utils.types import DagRunType
from sqlalchemy import and_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.cycles.times import utcnow


def latest_events(session: Session, dag_id: str, task: str, run_ids: Collection[str]) -> Sequence[AssetEvent]:
    """Those of the task's last try in each of the runs."""
    its_try = and_(
        TaskInstance.dag_id == AssetEvent.source_dag_id,
        TaskInstance.run_id == AssetEvent.source_run_id,
        TaskInstance.task_id == AssetEvent.source_task_id,
        TaskInstance.map_index == AssetEvent.source_map_index,
        TaskInstance.start_date <= AssetEvent.timestamp,
    )
    own = TaskInstance.dag_id == dag_id, TaskInstance.task_id == task, TaskInstance.run_id.in_(run_ids)
    return session.scalars(select(AssetEvent).join(TaskInstance, its_try).where(*own).order_by(AssetEvent.id)).all()


def is_of(event: AssetEvent, name: str) -> bool:
    """Whether a schedule that names this asset or alias takes the event."""
    return name in (event.asset.name, event.asset.uri, *(alias.name for alias in event.source_aliases))


def give_events(session: Session, run: DagRun, events: Sequence[AssetEvent], only_by_assets: bool) -> None:
    """In place of those that it had."""
    run.consumed_asset_events = list(events)
    # The scheduler gives its next run every event since the last run of this type, and so would give it these again.
    # While other events wait for that next run, this one must not hide them from it.
    waiting = select(AssetDagRunQueue.asset_id).filter_by(target_dag_id=run.dag_id).limit(1)
    if only_by_assets and not session.scalar(waiting):
        run.run_type, run.run_after = DagRunType.ASSET_TRIGGERED, utcnow()


def repeat_events(session: Session, first: DagRun, runs: Sequence[DagRun], tasks: Collection[str]) -> None:
    """For the other runs of a batch: the events that these tasks made in its first run."""
    for task in tasks:
        if events := latest_events(session, first.dag_id, task, [first.run_id]):
            own = select(TaskInstance).filter_by(dag_id=first.dag_id, task_id=task)
            for instance in session.scalars(own.where(TaskInstance.run_id.in_([run.run_id for run in runs]))).all():
                for event in events:
                    asset_manager.register_asset_change(
                        task_instance=instance, asset=event.asset, extra=event.extra, session=session
                    )
