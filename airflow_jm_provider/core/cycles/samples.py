"""Picks a few of a schedule's cycles that between them meet the irregularities of the calendar and of time zones."""

from __future__ import annotations

from datetime import date, datetime, time, tzinfo
from functools import lru_cache

from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, HOUR

#: Even a yearly schedule meets a leap year and every weekday within this many years, or cycles.
_YEARS = 12


def sample_cycles(schedule: Schedule, upstream: Schedule, year: int) -> list[datetime]:
    """Cycles on each weekday and day of a month, in each month and hour, and around both schedules' clock changes."""
    changes = {*_clock_changes(schedule.tz, year), *_clock_changes(upstream.tz, year)}
    # With different lags, the upstream's cycles of such a day are awaited some days later or earlier.
    changes |= {day + schedule.lag - upstream.lag for day in changes}
    near_changes = {day + DAY * n for day in changes for n in range(-1, 4)}
    one_month = {date(year, 1, 1) + DAY * n for n in range(33)}
    days = one_month | {date(year, month, 15) for month in range(2, 13)} | near_changes
    found = {schedule.at_or_after(schedule.midnight(day)) for day in days}
    first = min(found)
    found.update(schedule.shift(first, n) for n in range(_YEARS))
    if schedule.frequency is Frequency.MONTHLY:
        later = schedule.firings(first, first + DAY * 366 * _YEARS)
        found.update({schedule.day_of(fire).weekday(): fire for fire in later}.values())
    if not schedule.by_day:
        whole_days = {*near_changes, schedule.day_of(first)}
        for hour in (schedule.midnight(day) + HOUR * n for day in whole_days for n in range(25)):
            found.update((schedule.before(hour), schedule.at_or_after(hour)))
    if schedule.frequency is Frequency.MINUTELY:
        found.update(schedule.firings(first, first + HOUR))
    return sorted(found)


@lru_cache(maxsize=256)
def _clock_changes(tz: tzinfo, year: int) -> list[date]:
    midnights = (datetime.combine(date(year, 1, 1) + DAY * n, time(), tz) for n in range(365))
    return [midnight.date() for midnight in midnights if midnight.utcoffset() != (midnight + DAY).utcoffset()]
