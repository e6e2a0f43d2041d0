"""Deletes the runs of the dates that retention removes. A green run with no rows would let a checker pass."""

from __future__ import annotations

import json
from datetime import date

from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import DAY, date_spans, to_utc

RETENTION_EVENT = "jm_retention"


def delete_runs(session: Session, table: Pipeline, days: list[date], user: str) -> None:
    """Delete the table's runs for these business dates, which are in order, and note them in the audit log."""
    if not days:
        return
    schedule, wanted = table.schedule, set(days)
    within = DagRun.logical_date.between(schedule.midnight(days[0]), schedule.midnight(days[-1] + 2 * DAY))
    for run in session.scalars(select(DagRun).where(DagRun.dag_id == table.dag_id, within)).all():
        if run.logical_date and schedule.business_date(to_utc(run.logical_date)) in wanted:
            session.delete(run)
    session.add(Log(RETENTION_EVENT, owner=user, dag_id=table.dag_id, extra=json.dumps({"dates": date_spans(days)})))
