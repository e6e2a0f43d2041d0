"""Works out which logical dates a sensor looks for over a year of cycles, and which of them its upstream has."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import date, datetime, tzinfo
from functools import cache
from typing import Any, NamedTuple, TypeVar

from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.cycles.listed import ListedSchedule
from airflow_jm_provider.core.cycles.pairing import Pairing
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, SECOND, date_range

T = TypeVar("T")

YEAR = 366 * DAY


class SensorLookup(NamedTuple):
    """What a sensor looks for in one cycle of its DAG."""

    fire: datetime
    #: The upstream's cycles that it finds, and the logical dates that no cycle has.
    met: list[datetime]
    missed: list[datetime]


class AuditYear:
    """The year that an audit looks at: the coming one, or a DAG's last if it has ended.

    It caches its results, since most sensors of a deployment share their schedules with others.
    """

    def __init__(self, now: datetime) -> None:
        self.now = now
        self._known: dict[Any, Any] = {}
        self._fires = cache(_fires)

    def cached(self, what: Any, down: Timing, up: Timing, work: Callable[[], T]) -> T:
        """Return the result of `work`, computed once for each `what` and each pair of timings that are alike."""
        key = what, *((t.schedule, t.interval, t.dates, t.delay, self._span(t)) for t in (down, up)), up.end
        if key not in self._known:
            self._known[key] = work()
        found: T = self._known[key]
        return found

    def fires(self, down: Timing, up: Timing) -> list[datetime]:
        """Return the downstream's cycles of the year, thinned out if it fires many times a day."""
        first, last = self._span(down)
        if isinstance(up.schedule, ListedSchedule) and up.schedule.fires[-1] > first:
            last = min(last, up.schedule.fires[-1])  # what comes after it is not known yet
        fires = self._fires(down.schedule, first, last, up.schedule.tz)
        return [fire for fire in fires if not (down.is_before_start(fire) or down.is_after_end(fire))]

    def lookups(self, down: Timing, up: Timing, pairing: Pairing) -> list[SensorLookup]:
        """Return what the sensor finds and misses in each cycle of the year.

        Dates before the upstream's start are left out, since that trouble passes. So are dates after its end if the
        sensor's DAG has ended too.
        """
        retired = down.end and down.end < self.now

        def lookup(fire: datetime) -> SensorLookup:
            found = SensorLookup(fire, [], [])
            for logical in pairing.targets(down.logical_date(fire)):
                over = up.end and logical > up.end
                if not (up.start and logical < up.start) and not (over and retired):
                    cycle = None if over else up.cycle_with(logical)
                    (found.met if cycle else found.missed).append(cycle or logical)
            return found

        def work() -> list[SensorLookup]:
            return [found for found in map(lookup, self.fires(down, up)) if found.met or found.missed]

        return self.cached(pairing, down, up, work)

    def _span(self, timing: Timing) -> tuple[datetime, datetime]:
        end = timing.end or (timing.schedule.fires[-1] if isinstance(timing.schedule, ListedSchedule) else None)
        first = min(self.now, end - YEAR) if end and end < self.now else self.now
        first = max(first, timing.start or first)
        # The last run's firing can be a whole interval after the end date.
        return first, timing.schedule.after(end) if end and end < first + YEAR else first + YEAR


def _fires(schedule: Schedule, first: datetime, last: datetime, other: tzinfo) -> list[datetime]:
    """List a schedule's firings, or a sample if it fires many times a day.

    The sample has all of the first week and of the days around clock changes, and the first and last of each other day.
    """
    if schedule.by_day:
        return list(schedule.firings(first, last))
    days = date_range(schedule.day_of(first), schedule.day_of(last))
    changes = {day + DAY * n for day in _clock_changes(schedule, days, other) for n in range(-2, 4)}
    found: list[datetime] = []
    for number, day in enumerate(days):
        start, end = schedule.midnight(day), schedule.midnight(day + DAY) - SECOND
        if number < 8 or day in changes:
            found += schedule.firings(start, end)
        else:
            found += sorted({f for f in (schedule.at_or_after(start), schedule.at_or_before(end)) if start <= f <= end})
    return [fire for fire in found if first <= fire <= last]


def _clock_changes(schedule: Schedule, days: list[date], other: tzinfo) -> Iterator[date]:
    def offsets(day: date) -> list[object]:
        return [schedule.midnight(day).astimezone(tz).utcoffset() for tz in (schedule.tz, other)]

    return (day for day in days if offsets(day) != offsets(day + DAY))


def local_time_text(timing: Timing, moment: datetime) -> str:
    """Write a moment for a message, in the DAG's own zone."""
    return f"{timing.schedule.local(moment):%Y-%m-%d %H:%M:%S %Z}".replace(":00 ", " ")


def count_days(timing: Timing, fires: list[datetime]) -> int:
    """Count the calendar days on which these firings fall."""
    return len(set(map(timing.schedule.day_of, fires)))
