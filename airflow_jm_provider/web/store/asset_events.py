"""Gives a step's run the asset events that Airflow would have given it."""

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
    """The asset events that the task's last try made in each of these runs."""
    its_try = and_(
        TaskInstance.dag_id == AssetEvent.source_dag_id,
        TaskInstance.run_id == AssetEvent.source_run_id,
        TaskInstance.task_id == AssetEvent.source_task_id,
        TaskInstance.map_index == AssetEvent.source_map_index,
        TaskInstance.start_date <= AssetEvent.timestamp,
    )
    own = TaskInstance.dag_id == dag_id, TaskInstance.task_id == task, TaskInstance.run_id.in_(run_ids)
    return session.scalars(select(AssetEvent).join(TaskInstance, its_try).where(*own).order_by(AssetEvent.id)).all()


def is_for_asset(event: AssetEvent, name: str) -> bool:
    """Whether the event is for the asset or alias that a schedule calls by this name."""
    return name in (event.asset.name, event.asset.uri, *(alias.name for alias in event.source_aliases))


def give_events(session: Session, run: DagRun, events: Sequence[AssetEvent], only_by_assets: bool) -> None:
    """Replace the run's asset events. `only_by_assets` says that its DAG has no time schedule."""
    run.consumed_asset_events = list(events)
    # The scheduler gives the next run every event since the last asset-triggered run. Giving this run that type
    # keeps its events from being used twice. But if other events are queued, the next run would then lose those.
    waiting = select(AssetDagRunQueue.asset_id).filter_by(target_dag_id=run.dag_id).limit(1)
    if only_by_assets and not session.scalar(waiting):
        run.run_type, run.run_after = DagRunType.ASSET_TRIGGERED, utcnow()


def repeat_events(session: Session, first: DagRun, runs: Sequence[DagRun], tasks: Collection[str]) -> None:
    """Record the events that these tasks made in a batch's first run again for each of its other runs."""
    for task in tasks:
        if events := latest_events(session, first.dag_id, task, [first.run_id]):
            own = select(TaskInstance).filter_by(dag_id=first.dag_id, task_id=task)
            for instance in session.scalars(own.where(TaskInstance.run_id.in_([run.run_id for run in runs]))).all():
                for event in events:
                    asset_manager.register_asset_change(
                        task_instance=instance, asset=event.asset, extra=event.extra, session=session
                    )
