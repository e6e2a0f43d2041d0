"""What sensors ask for over a year of cycles, and which of it the upstream has."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import date, datetime, tzinfo
from functools import cache
from typing import Any, NamedTuple, TypeVar

from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.cycles.listed import Listed
from airflow_jm_provider.core.cycles.pairing import Pairing
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, SECOND, date_range

T = TypeVar("T")

YEAR = 366 * DAY


class Ask(NamedTuple):
    """Of one cycle of the sensor's DAG."""

    fire: datetime
    #: The upstream's cycles that it finds, and the logical dates that no cycle has.
    met: list[datetime]
    missed: list[datetime]


class Year:
    """The coming year, or a DAG's last if it ends. Most sensors of a deployment share their schedules with others."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self._known: dict[Any, Any] = {}
        self._fires = cache(_fires)

    def shared(self, what: Any, down: Timing, up: Timing, work: Callable[[], T]) -> T:
        """Does the work once for all pairs of DAGs that are timed alike."""
        key = what, *((t.schedule, t.interval, t.dates, t.delay, self._span(t)) for t in (down, up)), up.end
        if key not in self._known:
            self._known[key] = work()
        found: T = self._known[key]
        return found

    def fires(self, down: Timing, up: Timing) -> list[datetime]:
        """The downstream's cycles."""
        first, last = self._span(down)
        if isinstance(up.schedule, Listed) and up.schedule.fires[-1] > first:
            last = min(last, up.schedule.fires[-1])  # what comes after it is not known yet
        fires = self._fires(down.schedule, first, last, up.schedule.tz)
        return [fire for fire in fires if not (down.is_before_start(fire) or down.is_after_end(fire))]

    def asks(self, down: Timing, up: Timing, pairing: Pairing) -> list[Ask]:
        """What lies before the upstream's start is left out, since that passes; so is the end of two retired DAGs."""
        retired = down.end and down.end < self.now

        def ask(fire: datetime) -> Ask:
            found = Ask(fire, [], [])
            for logical in pairing.targets(down.logical_date(fire)):
                over = up.end and logical > up.end
                if not (up.start and logical < up.start) and not (over and retired):
                    cycle = None if over else up.cycle_with(logical)
                    (found.met if cycle else found.missed).append(cycle or logical)
            return found

        def work() -> list[Ask]:
            return [found for found in map(ask, self.fires(down, up)) if found.met or found.missed]

        return self.shared(pairing, down, up, work)

    def _span(self, timing: Timing) -> tuple[datetime, datetime]:
        end = timing.end or (timing.schedule.fires[-1] if isinstance(timing.schedule, Listed) else None)
        first = min(self.now, end - YEAR) if end and end < self.now else self.now
        first = max(first, timing.start or first)
        # The last run's firing can be a whole interval after the end date.
        return first, timing.schedule.after(end) if end and end < first + YEAR else first + YEAR


def _fires(schedule: Schedule, first: datetime, last: datetime, other: tzinfo) -> list[datetime]:
    """Of a schedule that fires many times a day, every time of day under each offset of the clocks, and every day."""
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


def when(timing: Timing, moment: datetime) -> str:
    """For people, on the DAG's own clock."""
    return f"{timing.schedule.local(moment):%Y-%m-%d %H:%M:%S %Z}".replace(":00 ", " ")


def days_of(timing: Timing, fires: list[datetime]) -> int:
    return len(set(map(timing.schedule.day_of, fires)))
