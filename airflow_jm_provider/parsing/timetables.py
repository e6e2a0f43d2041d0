"""Lists the firings of an EventsTimetable, or of a timetable from a plugin."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import pendulum
from airflow.timetables.base import TimeRestriction
from cachetools import LRUCache, cached

from airflow_jm_provider.core.checks.runs import fire_time
from airflow_jm_provider.core.cycles.listed import Firing, list_firings
from airflow_jm_provider.core.cycles.times import to_utc, utcnow
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.parsing.guard import guarded


def events_of(timetable: Any) -> list[Firing]:
    """The firings of an EventsTimetable, in order."""
    return [Firing(at, at) for at in sorted({to_utc(event).replace(microsecond=0) for event in timetable.event_dates})]


def firings_of(timetable: Any, start: datetime | None, file: str) -> tuple[list[Firing], timedelta]:
    """The firings that the scheduler would make with catchup, and the longest delay from a firing to its run."""
    return _listed(timetable, start, file)[1:]


# A task asks again for each date that it renders. The cache keeps the timetable alive, so that its id is not reused.
@cached(LRUCache(8), key=lambda timetable, start, file: (id(timetable), start))
def _listed(timetable: Any, start: datetime | None, file: str) -> tuple[Any, list[Firing], timedelta]:
    delays = {timedelta()}

    def since(moment: datetime) -> Iterator[Firing]:
        limits, info, last = TimeRestriction(pendulum.instance(moment), None, catchup=True), None, None
        while info := call(timetable.next_dagrun_info_v2, last_dagrun_info=info, restriction=limits):
            logical, end = map(to_utc, info.data_interval)
            firing = Firing(fire_time(logical, logical, end), logical)
            if firing.fire.microsecond or (last and (firing.fire <= last.fire or logical <= last.logical)):
                raise JmError("gives no fixed sequence of firings")
            delays.add(to_utc(info.run_after) - firing.fire)
            yield (last := firing)

    now = utcnow()
    with guarded(file, may_read_clock=True) as call:
        return timetable, list_firings(since, start and to_utc(start), now), max(delays)
