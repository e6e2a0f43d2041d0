"""Keeps each timedelta schedule in line with the firings that the scheduler really made."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from airflow.models.dagrun import DagRun
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.notice_timing import timing_of_notice
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import fire_time
from airflow_jm_provider.core.cycles.times import to_utc


class DeltaSchedule:
    """A pipeline with a timedelta schedule, and what that schedule was last worked out from."""

    def __init__(self, pipeline: Pipeline, notice: Notice) -> None:
        self.pipeline, self.notice = pipeline, notice
        #: The DAG's next run, and whether it was paused, at that time. The next run changes with each firing.
        self.placed_at: tuple[datetime | None, bool] | None = None


def update_delta_schedules(session: Session, placements: Mapping[str, DeltaSchedule], rows: Mapping[str, Any]) -> bool:
    """Work out the schedule of each DAG that has fired since the last call, in one query. Returns whether any had."""
    now = {dag_id: (rows[dag_id].next_dagrun, rows[dag_id].is_paused) for dag_id in placements}
    fired: dict[str, list[datetime]] = {d: [] for d, placement in placements.items() if placement.placed_at != now[d]}
    if not fired:
        return False
    query = select(DagRun.dag_id, DagRun.logical_date, DagRun.data_interval_start, DagRun.data_interval_end).where(
        DagRun.dag_id.in_(fired), DagRun.run_type == "scheduled", DagRun.logical_date.is_not(None)
    )
    runs: Any = session.connection().execute(query)
    for dag_id, *times in runs:
        fired[dag_id].append(to_utc(fire_time(*times)))
    for dag_id, fires in fired.items():
        placement, (next_run, paused) = placements[dag_id], now[dag_id]
        history = partial(_last_before, sorted(fires))
        timing = timing_of_notice(placement.notice, history, next_run and to_utc(next_run), paused)
        if timing and placement.pipeline.timing:
            placement.pipeline.timing = replace(placement.pipeline.timing, schedule=timing.schedule)
        placement.placed_at = now[dag_id]
    return True


def _last_before(fires: list[datetime], moment: datetime) -> datetime | None:
    index = bisect_left(fires, moment)
    return fires[index - 1] if index else None
