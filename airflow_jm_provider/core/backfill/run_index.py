"""A deployment's runs by cycle, fetched in stretches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import lru_cache

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import Run, counting, deciding
from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, EPOCH, HOUR

_BATCH = {Frequency.MINUTELY: 12 * HOUR, Frequency.HOURLY: 30 * DAY}


class RunIndex:
    """Deciding runs by cycle, fetched for a stretch of time at once."""

    def __init__(self, fetch: Callable[[Pipeline, datetime, datetime], dict[datetime, Run | None]]) -> None:
        """`fetch` gives the deciding runs of the cycles from one firing to another."""
        self._fetch = fetch
        self._batches: dict[tuple[str, int], dict[datetime, Run | None]] = {}

    def deciding(self, pipeline: Pipeline, fire: datetime) -> Run | None:
        schedule = pipeline.schedule
        length: timedelta = _BATCH.get(schedule.frequency, 400 * DAY)
        key = pipeline.dag_id, (fire - EPOCH) // length
        if key not in self._batches:
            first, last = (schedule.cycle_at(EPOCH + length * n) for n in (key[1], key[1] + 1))
            self._batches[key] = self._fetch(pipeline, first, last)
        return self._batches[key].get(fire)


def by_cycle(pipeline: Pipeline, runs: Iterable[Run]) -> dict[datetime, Run | None]:
    assert pipeline.timing
    schedule, defaults = pipeline.schedule, pipeline.timing.parameters
    found: defaultdict[datetime, list[Run]] = defaultdict(list)
    for run in runs:
        found[_cycle_at(schedule, run.fire_time)].append(run)
    return {
        fire: held[0] if len(held) == 1 and held[0].regular else deciding(counting(held, fire, defaults))
        for fire, held in found.items()
    }


_cycle_at = lru_cache(maxsize=16384)(Schedule.cycle_at)  # many pipelines share a schedule
