"""A few of a schedule's cycles that between them meet every irregularity of a cron and of a time zone."""

from __future__ import annotations

from datetime import date, datetime, time, tzinfo
from functools import lru_cache

from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, HOUR

#: Even a yearly schedule meets a leap year and every weekday within so many cycles.
_CONSECUTIVE_CYCLES = 12


def sample_cycles(schedule: Schedule, other_zone: tzinfo, year: int) -> list[datetime]:
    """Cycles on each day of a month, in each month, in each hour, and around each clock change of either zone."""
    start = date(year, 1, 1)
    changes = [
        day + DAY * n for tz in (schedule.tz, other_zone) for day in _clock_changes(tz, year) for n in range(-1, 3)
    ]
    days = [*(start + DAY * n for n in range(33)), *(date(year, month, 15) for month in range(2, 13)), *changes]
    found = {schedule.at_or_after(schedule.midnight(day)) for day in days}
    first = min(found)
    found.update(schedule.shift(first, n) for n in range(_CONSECUTIVE_CYCLES))
    if not schedule.by_day:
        whole_days = [*changes, schedule.day_of(first)]
        found.update(schedule.at_or_after(schedule.midnight(day) + HOUR * n) for day in whole_days for n in range(25))
    if schedule.frequency is Frequency.MINUTELY:
        found.update(schedule.firings(first, first + HOUR))
    return sorted(found)


@lru_cache(maxsize=256)
def _clock_changes(tz: tzinfo, year: int) -> list[date]:
    midnights = (datetime.combine(date(year, 1, 1) + DAY * n, time(), tz) for n in range(365))
    return [midnight.date() for midnight in midnights if midnight.utcoffset() != (midnight + DAY).utcoffset()]
