"""Declares a cycle done without running it."""

from __future__ import annotations

import json
from datetime import datetime
from functools import partial

from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.utils.state import DagRunState, TaskInstanceState
from airflow.utils.types import DagRunType
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.steps import seconds_to_free_date
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.web.store import cycle_runs
from airflow_jm_provider.web.store.instances import MARK_EVENT


def mark_cycle(session: Session, pipeline: Pipeline, fire: datetime, run: Run | None, user: str, reason: str) -> None:
    """Set the cycle's run and all its tasks to success, as marking in Airflow does. A missing run is created."""
    if run:
        stored = session.scalars(select(DagRun).filter_by(id=run.row_id).with_for_update(of=DagRun)).one()
    else:
        stored = _new_run(session, pipeline, fire, user)
    instances = [ti for ti in stored.get_task_instances(session=session) if ti.state != TaskInstanceState.REMOVED]
    if not run or run.state != "success":
        for instance in instances:
            instance.set_state(TaskInstanceState.SUCCESS, session=session)
        stored.set_state(DagRunState.SUCCESS)
        stored.end_date = utcnow()
        stored.start_date = stored.start_date or stored.end_date
    extra = json.dumps({"reason": reason}, ensure_ascii=False)
    session.add(entry := Log(MARK_EVENT, owner=user, extra=extra, dag_id=pipeline.dag_id, run_id=stored.run_id))
    for instance in instances:  # from this time, `instances_of` knows that the mark is about them
        instance.updated_at = entry.dttm
    stored.note = "\n\n".join(filter(None, (stored.note, f"Marked done by {user}: {reason}")))[-1000:]


def _new_run(session: Session, pipeline: Pipeline, fire: datetime, user: str) -> DagRun:
    assert pipeline.timing
    dag, logical = cycle_runs.lock_dag(session, pipeline.dag_id), pipeline.timing.logical_date(fire)
    shift = seconds_to_free_date(logical, partial(cycle_runs.is_taken, session, pipeline.dag_id))
    run = cycle_runs.create_run(session, pipeline.dag_id, logical, fire, user, shift=shift)
    if dag and dag.next_dagrun and logical >= dag.next_dagrun:
        # The scheduler continues from the latest backfill run, and would skip the cycles before this one.
        run.run_type = DagRunType.MANUAL
    return run
