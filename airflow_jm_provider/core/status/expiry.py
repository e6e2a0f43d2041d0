"""Which dates of a table are past its retention."""

from __future__ import annotations

from datetime import date, datetime

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import DAY


def last_expired(pipeline: Pipeline, now: datetime) -> date | None:
    """Return the latest business date that is past the table's retention, or None if it keeps every date."""
    if not (pipeline.table and pipeline.timing and (days := pipeline.table.spec.retention_days)):
        return None
    latest = pipeline.schedule.at_or_before(min(now, pipeline.timing.end or now))
    return pipeline.schedule.business_date(latest) - DAY * days


def is_expired(pipeline: Pipeline, fire: datetime, now: datetime) -> bool:
    """Return whether the cycle belongs to a logical table and is past its retention."""
    return bool((last := last_expired(pipeline, now)) and pipeline.schedule.business_date(fire) <= last)
