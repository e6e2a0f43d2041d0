"""Looks up the run that decides a cycle, with few queries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import lru_cache

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import Run, deciding_run, runs_that_count
from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, EPOCH, HOUR

_STRETCH = {Frequency.MINUTELY: 12 * HOUR, Frequency.HOURLY: 30 * DAY}


class RunIndex:
    """A cache of deciding runs. It fetches a long stretch of a pipeline's cycles at once."""

    def __init__(self, fetch: Callable[[Pipeline, datetime, datetime], dict[datetime, Run | None]]) -> None:
        """`fetch` gives the deciding runs of the cycles from one firing to another."""
        self._fetch = fetch
        self._stretches: dict[tuple[str, int], dict[datetime, Run | None]] = {}

    def deciding(self, pipeline: Pipeline, fire: datetime) -> Run | None:
        """The run that decides the cycle, or None if it has none."""
        schedule = pipeline.schedule
        length: timedelta = _STRETCH.get(schedule.frequency, 400 * DAY)
        key = pipeline.dag_id, (fire - EPOCH) // length
        if key not in self._stretches:
            first, last = (schedule.cycle_at(EPOCH + length * n) for n in (key[1], key[1] + 1))
            self._stretches[key] = self._fetch(pipeline, first, last)
        return self._stretches[key].get(fire)


def by_cycle(pipeline: Pipeline, runs: Iterable[Run]) -> dict[datetime, Run | None]:
    """Sort a pipeline's runs into cycles, and return the deciding run of each by its fire time."""
    assert pipeline.timing
    schedule, defaults = pipeline.schedule, pipeline.timing.parameters
    found: defaultdict[datetime, list[Run]] = defaultdict(list)
    for run in runs:
        found[_cycle_at(schedule, run.fire_time)].append(run)
    return {
        fire: held[0] if len(held) == 1 and held[0].regular else deciding_run(runs_that_count(held, fire, defaults))
        for fire, held in found.items()
    }


_cycle_at = lru_cache(maxsize=16384)(Schedule.cycle_at)  # many pipelines share a schedule
