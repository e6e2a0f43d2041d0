"""Turns a notice back into the timing of its DAG."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.cycles.deltas import DeltaRule, DeltaStep, FiringHistory
from airflow_jm_provider.core.cycles.listed import ListedSchedule
from airflow_jm_provider.core.cycles.rules import parse_cron
from airflow_jm_provider.core.cycles.schedule import MANUAL_CRON, Schedule, cron_schedule
from airflow_jm_provider.core.cycles.times import EPOCH, zone


def timing_of_notice(
    notice: Notice, history: FiringHistory = lambda _: None, next_run: datetime | None = None, paused: bool = False
) -> Timing | None:
    """Return the timing that a notice describes, or None if it has no schedule that can be read.

    The other arguments are needed only for a timedelta schedule, whose firings depend on when the DAG really ran.
    """
    start, end = (datetime.fromisoformat(text) if text else None for text in (notice.start, notice.end))
    interval: Any = "cycle" if notice.interval == "cycle" else timedelta(seconds=float(notice.interval or 0))
    try:
        if notice.firings:
            listed, delay = (
                ListedSchedule(notice.custom, notice.firings, zone(notice.tz)),
                timedelta(seconds=int(notice.delay or 0)),
            )
            start, interval = (
                start and max(start, listed.first_logical),
                "cycle" if listed.has_intervals else interval,
            )
            return Timing(listed, start, end, False, interval, None, bool(notice.catchup), listed, delay)
        if notice.every:
            step = DeltaStep(notice.every)
            coming = next_run and next_run + (step.delta if interval == "cycle" else interval)
            # Without catchup, a trigger timetable's next run is "now" for as long as it is paused.
            if paused and not notice.catchup and interval != "cycle":
                coming = None
            on_grid = notice.catchup or (interval == "cycle" and not step.fixed)
            rule = DeltaRule(step, _extend_history(history, start if on_grid else None, coming), start or EPOCH)
            schedule = Schedule((rule,), zone(notice.tz))
            interval = step.length if interval == "cycle" and step.fixed else interval
        elif " and " in notice.cron:
            schedule = Schedule(tuple(map(parse_cron, notice.cron.split(" and "))), zone(notice.tz))
        elif notice.cron or notice.document:
            schedule = cron_schedule(
                notice.cron or MANUAL_CRON, notice.tz, notice.frequency or None, int(notice.lag or 0)
            )
        else:
            return None
    except ValueError:
        return None
    return Timing(schedule, start, end, not (notice.cron or notice.every), interval, catchup=bool(notice.catchup))


def _extend_history(history: FiringHistory, first: datetime | None, coming: datetime | None) -> FiringHistory:
    """Extend a history with a `first` firing, unless it has earlier ones, and with the `coming` one."""

    def before(moment: datetime) -> datetime | None:
        fired = history(moment) or (first if first and first < moment else None)
        return max(coming, fired or coming) if coming and coming < moment else fired

    return before
