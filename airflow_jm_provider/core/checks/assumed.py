"""Upstreams that have no schedule and are triggered by hand. They are assumed to run as often as their downstream."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta

from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, HOUR, SECOND

_PERIODS = {Frequency.HOURLY: HOUR, Frequency.DAILY: DAY, Frequency.WEEKLY: 7 * DAY, Frequency.MONTHLY: 31 * DAY}


def run_window(schedule: Schedule, fire: datetime) -> tuple[datetime, datetime]:
    """Return the time range in which such an upstream's run counts for the cycle: start included, end not."""
    if schedule.frequency is Frequency.MINUTELY:
        return schedule.before(fire) + SECOND, fire + SECOND
    if schedule.frequency is Frequency.HOURLY:
        return schedule.start(fire), schedule.start(fire) + HOUR
    day = schedule.day_of(fire)
    first = day if schedule.frequency is Frequency.DAILY else schedule.day_of(schedule.before(fire)) + DAY
    return schedule.midnight(first), schedule.midnight(day + DAY)


def runs_more_often(schedule: Schedule, fire: datetime, runs: Sequence[Run]) -> bool:
    """Return whether the runs disprove the assumption: three of them are evenly spaced within one period."""
    period: timedelta = _PERIODS.get(schedule.frequency) or fire - schedule.before(fire)
    times = sorted({run.fire_time for run in runs})
    return any(
        middle - first == last - middle <= period / 2
        for first, middle, last in zip(times, times[1:], times[2:], strict=False)
    )
