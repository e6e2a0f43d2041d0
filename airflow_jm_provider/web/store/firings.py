"""Makes sure that a pipeline misses no scheduled firing while a backfill takes up its run slots."""

from __future__ import annotations

from datetime import datetime

from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.states import ACTIVE_RUN, FINISHED_TASK
from airflow_jm_provider.core.cycles.times import SECOND, to_utc, utcnow
from airflow_jm_provider.web.store.cycle_runs import is_taken, latest_dag, lock_dag
from airflow_jm_provider.web.store.runs import missed_firings

#: A run counts as standing still once the scheduler has found nothing to start in it for this long.
_STILL_AFTER = 5 * SECOND


def make_up(session: Session, catalog: Catalog, pipeline: Pipeline, since: datetime) -> tuple[list[str], bool]:
    """Queue the firings that the scheduler would lose. Returns their run ids, and whether a backlog remains."""
    model = lock_dag(session, pipeline.dag_id)
    if not model or model.is_paused or not pipeline.timing:
        return [], False
    missed = missed_firings(session, pipeline, since)
    made = []
    if missed and (dag := latest_dag(session, pipeline.dag_id)).catchup:  # then the scheduler makes them all itself
        missed = []
    for logical_date, fire in list(missed):
        if not model.exceeds_max_non_backfill and model.next_dagrun and model.next_dagrun <= logical_date:
            break  # the scheduler is about to make this one
        missed.remove((logical_date, fire))
        if not is_taken(session, pipeline.dag_id, logical_date):
            made.append(DagRunType.SCHEDULED.generate_run_id(suffix=fire.isoformat()))
            dag.create_dagrun(
                run_id=made[-1],
                logical_date=logical_date,
                data_interval=(logical_date, fire),
                run_after=fire,
                run_type=DagRunType.SCHEDULED,
                triggered_by=DagRunTriggeredByType.TIMETABLE,
                state=DagRunState.QUEUED,
                session=session,
            )
    running, queued = _active_runs(session, pipeline)
    slots = model.max_active_runs or 10**6
    if queued and len(running) >= slots and _stands_still(session, catalog, pipeline, running[-1], queued[0].run_after):
        # Put the waiting run back in the queue. Airflow then starts the queued runs in the order of their firings.
        running[-1].state, running[-1].last_scheduling_decision = DagRunState.QUEUED, None
        return made, True
    backlog = bool(missed) or any(run.run_type == DagRunType.SCHEDULED for run in queued)
    return made, backlog and not _is_too_slow(pipeline, running, slots)


def is_awaited(session: Session, catalog: Catalog, pipeline: Pipeline, fire: datetime) -> bool:
    """Whether all the pipeline's running runs stand still, waiting for this earlier cycle to get a slot."""
    running, queued = _active_runs(session, pipeline)
    still = all(_stands_still(session, catalog, pipeline, run, fire) for run in running)
    return bool(running) and still and all(run.run_after > fire for run in queued)


def _active_runs(session: Session, pipeline: Pipeline) -> tuple[list[DagRun], list[DagRun]]:
    """The running runs and the queued runs, each in the order of their firings."""
    query = select(DagRun).where(DagRun.dag_id == pipeline.dag_id, DagRun.state.in_(ACTIVE_RUN))
    runs = session.scalars(query.where(DagRun.backfill_id.is_(None)).order_by(DagRun.run_after)).all()
    return [run for run in runs if run.state == "running"], [run for run in runs if run.state == "queued"]


def _stands_still(session: Session, catalog: Catalog, pipeline: Pipeline, run: DagRun, earlier: datetime) -> bool:
    """Whether the run fired after `earlier`, depends on its pipeline's own past, and does nothing but wait."""
    dag_id = pipeline.dag_id
    if run.run_after <= earlier or not catalog.loop_of(dag_id):
        return False
    query = select(TaskInstance.task_id, TaskInstance.state, TaskInstance.end_date)
    instances = session.execute(query.filter_by(dag_id=dag_id, run_id=run.run_id)).all()
    checkers = pipeline.waits_by_checker()
    if any(state not in (None, *FINISHED_TASK) and task not in checkers for task, state, _ in instances):
        return False
    moves = [run.start_date, *(ended for _, state, ended in instances if state in FINISHED_TASK)]
    looked = run.last_scheduling_decision
    return looked is not None and all(moved + _STILL_AFTER < looked for moved in moves if moved)


def _is_too_slow(pipeline: Pipeline, running: list[DagRun], slots: int) -> bool:
    """Whether the pipeline's runs take longer than the time between its firings, so that no backlog can shrink."""
    now, schedule = utcnow(), pipeline.schedule
    for run in running:
        if run.run_type == DagRunType.SCHEDULED and run.start_date:
            fire = schedule.cycle_at(to_utc(run.start_date))
            if now - run.start_date > slots * (schedule.after(fire) - fire):
                return True
    return False
