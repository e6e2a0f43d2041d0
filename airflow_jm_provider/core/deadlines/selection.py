"""The cycles whose deadlines are listed."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache
from typing import NamedTuple

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.deadline import Deadline
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, HOUR
from airflow_jm_provider.core.status.records import Cycle

#: So that tomorrow's early deadlines are seen this evening.
LOOK_AHEAD = 12 * HOUR
#: Of a pipeline that fires very often, so many deadlines are listed on each side of the present.
MOST_EACH_WAY = 48


class Due(NamedTuple):
    """A cycle with its deadline."""

    cycle: Cycle
    deadline: datetime
    #: The deadline was yesterday, so it is only listed if the cycle is still not done.
    is_past: bool = False


@dataclass(frozen=True)
class Window:
    """Which deadlines to list. By default: today's, those of the next hours, and those of cycles under way."""

    now: datetime
    #: Only those of this day, in each pipeline's zone.
    day: date | None = None
    #: All from so long ago to so far ahead, and those of cycles under way.
    around: timedelta | None = None
    #: Cycles to list whenever their deadline is.
    also: Collection[Cycle] = ()

    def dues(self, pipelines: Iterable[Pipeline]) -> list[Due]:
        """Of those that have a deadline and a schedule, the earliest deadline first."""
        times = cache(self._times)
        stated = {each.dag_id: (each.schedule, each.deadline) for each in pipelines if each.deadline and each.timing}
        found = {
            Due((dag_id, fire), deadline, is_past)
            for dag_id, own in stated.items()
            for fire, deadline, is_past in times(*own)
        }
        for dag_id, fire in self.also:
            if (own := stated.get(dag_id)) and own[0].at_or_after(fire) == fire:  # its schedule may have been edited
                found.add(Due((dag_id, fire), own[1].time_for(own[0], fire)))
        return sorted(found, key=lambda due: (due.deadline, due.cycle))

    def _times(self, schedule: Schedule, deadline: Deadline) -> list[tuple[datetime, datetime, bool]]:
        day = self.day or schedule.day_of(self.now)
        first, end = schedule.midnight(day), schedule.midnight(day + DAY)
        if self.day:
            return [(fire, at, False) for fire, at in _firings(schedule, deadline, first, end) if at < end]
        earliest, end = schedule.midnight(day - DAY), max(end, self.now + LOOK_AHEAD)
        if self.around:
            earliest, first, end = self.now - self.around, self.now - self.around, self.now + self.around
        found = [
            (fire, at, at < first)
            for fire, at in _firings(schedule, deadline, earliest, end)
            if at < end or fire <= self.now
        ]
        present = bisect_left(found, self.now, key=lambda each: each[1])
        return found[max(0, present - MOST_EACH_WAY) : present + MOST_EACH_WAY]


def unusable_deadlines(pipelines: Iterable[Pipeline]) -> Iterator[str]:
    """A message for each Python DAG whose tag gives no cycle a deadline."""
    for pipeline in pipelines:
        if error := pipeline.deadline_error:
            yield f"the deadline of `{pipeline.dag_id}` is not watched: {error}"
        elif pipeline.deadline and not pipeline.timing:
            yield f"the deadline of `{pipeline.dag_id}` is not watched, since it has no cycles; give it a time schedule"


def _firings(
    schedule: Schedule, deadline: Deadline, first: datetime, last: datetime
) -> list[tuple[datetime, datetime]]:
    """Each firing up to `last` whose deadline is not before `first`, with that deadline."""
    longest = deadline.when if isinstance(deadline.when, timedelta) else DAY + HOUR
    times = ((fire, deadline.time_for(schedule, fire)) for fire in schedule.firings(first - longest, last))
    return [(fire, at) for fire, at in times if at >= first]
