"""The schedule of a custom timetable. Its rule is unknown, so it is kept as a list of firings."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import accumulate, islice, pairwise
from statistics import median_low
from typing import NamedTuple

from airflow_jm_provider.core.cycles.packing import gaps, pack, unpack
from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, EPOCH, MINUTE, SECOND, UTC, utcnow
from airflow_jm_provider.core.errors import JmError

#: The most firings that are listed before the present, and after it. Each one costs time at every parse of the DAG.
MAX_BACK, MAX_AHEAD = 4000, 1000
QUARTER = 91 * DAY
_AHEAD = 5 * QUARTER
_BACK_WITH_NO_START = 12 * QUARTER


class Firing(NamedTuple):
    """A time at which a timetable fires, with the logical date of the run that it makes."""

    fire: datetime
    logical: datetime


def pack_firings(firings: Sequence[Firing]) -> str:
    """Compress firings, which must be in order, into the text that `ListedSchedule` reads."""
    fires = [int(firing.fire.timestamp()) for firing in firings]
    return pack([gaps(fires), [(fire - logical) // SECOND for fire, logical in firings]])


def period_start(now: datetime, length: timedelta) -> datetime:
    """Round `now` down to a whole number of periods of this length.

    Lists that are stored with a DAG start from this time, so they change only once in a period. Each change makes a new
    version of the DAG.
    """
    return now - (now - EPOCH) % length


def list_firings(since: Callable[[datetime], Iterator[Firing]], start: datetime | None, now: datetime) -> list[Firing]:
    """List the firings from `start` to over a year ahead, or as many around the present as the limits allow.

    `since` yields the timetable's firings from a given moment on. Raises `JmError` if it fires too often to be listed.
    """
    sample = list(islice(since(max(period_start(now, QUARTER), start or EPOCH)), 100))
    gap = (sample[-1].fire - sample[0].fire) / (len(sample) - 1) if len(sample) > 1 else DAY
    reach = MAX_AHEAD * gap
    if not (period := next((length for length in (QUARTER, 7 * DAY, DAY) if 2 * length <= reach), None)):
        raise JmError("it fires too often to be listed")
    present = max(period_start(now, period), start or EPOCH)
    first = present - min(DAY * (MAX_BACK * gap).days, present - start if start else _BACK_WITH_NO_START)
    found = []
    for firing in islice(since(first), 4 * MAX_BACK):
        found.append(firing)
        if firing.fire > present + min(reach, _AHEAD):
            break
    return found


class _ListedRule:
    """The firing rule of a listed schedule.

    A schedule must have firings without end in both directions, so outside the list this rule fires at each midnight.
    """

    def __init__(self, name: str, fires: Sequence[datetime], tz: tzinfo) -> None:
        self.name = name
        self.fires: dict[date, set[datetime]] = {}
        for fire in fires:
            self.fires.setdefault(fire.astimezone(tz).date(), set()).add(fire)
        days = list(self.fires)
        usual = median_low([later - earlier for earlier, later in pairwise(days)] or [DAY])
        #: The days of the list, between the two days at which the midnight firings end and begin again.
        self.days = [days[0] - usual, *days, max(days[-1], utcnow().date()) + 2 * _AHEAD]
        if len({fire.astimezone(tz).replace(minute=0, second=0).isoformat() for fire in fires}) < len(fires):
            self.frequency = Frequency.MINUTELY
        elif len(days) < len(fires):
            self.frequency = Frequency.HOURLY
        else:
            self.frequency = Frequency(Frequency.DAILY + (usual > DAY) + (usual >= 28 * DAY))

    def __str__(self) -> str:
        return self.name

    def firings_on(self, day: date, tz: tzinfo) -> set[datetime]:
        if self.days[0] < day < self.days[-1]:
            return self.fires.get(day, set())
        return {datetime.combine(day, time(), tz).astimezone(UTC)}


class ListedSchedule(Schedule):
    """A schedule made from a list of firings, each with its logical date. Only the listed firings are cycles."""

    def __init__(self, name: str, text: str, tz: tzinfo) -> None:
        steps, intervals = unpack(text)
        self.fires = [EPOCH + SECOND * seconds for seconds in accumulate(steps)]
        self._logical = {fire: fire - SECOND * seconds for fire, seconds in zip(self.fires, intervals, strict=True)}
        self._logical_dates = list(self._logical.values())
        self.first_logical = self._logical_dates[0]
        self._rule = _ListedRule(name, self.fires, tz)
        self.has_intervals = any(intervals)
        super().__init__((self._rule,), tz)

    def logical_date(self, fire: datetime) -> datetime:
        """Return the logical date of the run that this firing makes."""
        return self._logical.get(fire) or (min(fire, self.first_logical - SECOND) if fire < self.fires[0] else fire)

    def cycle_holding(self, logical: datetime) -> datetime:
        """Return the fire time of the cycle that a run with this logical date belongs to."""
        if not self.has_intervals:
            return self.cycle_at(logical)
        index = bisect_right(self._logical_dates, logical)
        return self.fires[index - 1] if index else self.before(self.fires[0])

    def firings(self, first: datetime, last: datetime) -> Iterator[datetime]:
        """Yield the listed firings from `first` to `last`, both included."""
        return iter(self.fires[bisect_left(self.fires, first) : bisect_right(self.fires, last)])

    def recent(self, now: datetime, count: int) -> list[datetime]:
        """Return the last `count` listed firings that are due, the oldest first."""
        return self.fires[: bisect_right(self.fires, now)][-count:]

    def cycles_of_dates(self, first: date, last: date) -> Iterator[datetime]:
        """Yield the listed firings whose business date lies in the range, both ends included."""
        return filter(self._logical.__contains__, super().cycles_of_dates(first, min(last, self._rule.days[-1])))

    def business_time(self, fire: datetime) -> datetime:
        """Return the cycle's business time, in the schedule's zone."""
        if self.frequency is Frequency.MINUTELY and fire == self.fires[0]:  # it has no previous firing
            return self.local(fire - MINUTE)
        return super().business_time(fire)

    def _nearest_day(self, day: date, direction: int) -> date:
        days = self._rule.days
        if not days[0] < day + DAY * direction < days[-1]:
            return day + DAY * direction
        return days[bisect_right(days, day) if direction > 0 else bisect_left(days, day) - 1]
