"""Upstreams of unknown schedule: where their runs are looked for, and which runs prove the assumption wrong."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta

from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, HOUR, SECOND

_PERIODS = {Frequency.HOURLY: HOUR, Frequency.DAILY: DAY, Frequency.WEEKLY: 7 * DAY, Frequency.MONTHLY: 31 * DAY}


def window(schedule: Schedule, fire: datetime) -> tuple[datetime, datetime]:
    """Where an upstream of the same frequency has its offset 0: start included, end not."""
    if schedule.frequency is Frequency.MINUTELY:
        return schedule.before(fire) + SECOND, fire + SECOND
    if schedule.frequency is Frequency.HOURLY:
        return schedule.start(fire), schedule.start(fire) + HOUR
    day = schedule.day_of(fire)
    first = day if schedule.frequency is Frequency.DAILY else schedule.day_of(schedule.before(fire)) + DAY
    return schedule.midnight(first), schedule.midnight(day + DAY)


def firing(schedule: Schedule, fire: datetime, sample: datetime | None) -> datetime:
    """When the upstream fires within that window, judged from any one of its scheduled times."""
    start, end = window(schedule, fire)
    if sample and start <= sample < end:
        return sample
    if sample and schedule.frequency is Frequency.DAILY:
        return datetime.combine(schedule.day_of(fire), schedule.local(sample).timetz())
    if sample and schedule.frequency is Frequency.HOURLY:
        return start + timedelta(minutes=schedule.local(sample).minute)
    return start


def fires_faster(schedule: Schedule, fire: datetime, runs: Sequence[Run]) -> bool:
    """Three firings within one period. Two are no proof: a cron that moves gives two on that day."""
    period = _period(schedule, fire)
    regular = sorted({run.fire_time for run in runs if run.regular})
    anyhow = sorted({run.fire_time for run in runs})
    return any(last - first <= period for first, last in zip(regular, regular[2:], strict=False)) or any(
        middle - first == last - middle <= period / 2
        for first, middle, last in zip(anyhow, anyhow[1:], anyhow[2:], strict=False)
    )


def fires_slower(schedule: Schedule, fire: datetime, earlier: Sequence[Run], next_run: datetime | None) -> bool:
    """For a window with no run: the upstream's next run lies past it, or its last runs kept longer gaps."""
    fires = sorted(run.fire_time for run in earlier if run.regular)[-3:]
    if len(fires) == 3 and min(fires[1] - fires[0], fires[2] - fires[1]) >= 2 * _period(schedule, fire):
        return True
    return bool(fires and next_run and next_run >= window(schedule, fire)[1])


def _period(schedule: Schedule, fire: datetime) -> timedelta:
    return _PERIODS.get(schedule.frequency) or fire - schedule.before(fire)
