"""The offset rule: which upstream cycles a cycle waits for and, in reverse, which cycles wait for it.

`down` is the schedule of the pipeline that waits, and `up` that of its upstream. A cycle is given by its fire time.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice

from airflow_jm_provider.core.cycles.periods import PERIODS, Period
from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, SECOND
from airflow_jm_provider.core.errors import JmError

MAX_AWAITED = 10_000
TOO_MANY_AWAITED = (
    f"a checker can await at most {MAX_AWAITED:,} cycles; narrow `offsets`, or split it into several checkers"
)


@dataclass(frozen=True)
class Offsets:
    """A dependency's `offsets` and `offsetsType`, as spans of offsets with both ends included.

    With `whole` (ALL) an offset counts the downstream's cycles, and without it the upstream's. With a `period` it
    counts calendar weeks or months, and 0 is the last one that is over.
    """

    whole: bool = True
    spans: tuple[tuple[int, int], ...] = ((0, 0),)
    period: Period | None = None

    @classmethod
    def of(cls, kind: str | None, offsets: list[int] | None) -> Offsets:
        """Read a dependency's `offsetsType` and `offsets`. Raises `JmError` if they are malformed or too wide."""
        kind = kind or ("NEAREST" if offsets else "ALL")
        if kind == "INTERVAL":
            if not offsets or len(offsets) != 2 or offsets[0] > offsets[1]:
                raise JmError("INTERVAL needs two `offsets`, the lower first, as in [-6, 0]")
            spans = [(offsets[0], offsets[1])]
        else:
            spans = []
            for offset in sorted(set(offsets or [0])):
                spans.append((spans.pop()[0] if spans and spans[-1][1] == offset - 1 else offset, offset))
        if sum(last - first + 1 for first, last in spans) > MAX_AWAITED:
            raise JmError(TOO_MANY_AWAITED)
        if max(-spans[0][0], spans[-1][1]) > MAX_AWAITED:
            raise JmError(f"an offset can reach at most {MAX_AWAITED:,} cycles away")
        return cls(kind == "ALL", tuple(spans), PERIODS.get(kind))

    def __contains__(self, offset: int) -> bool:
        return any(first <= offset <= last for first, last in self.spans)

    def __str__(self) -> str:
        spans = ", ".join(str(first) if first == last else f"{first}..{last}" for first, last in self.spans)
        kind = f"{self.period.name} " if self.period else "ALL " if self.whole else ""
        return f"{kind}[{spans}]"


@lru_cache(maxsize=4096)  # neighbouring steps of a plan ask about the same cycles
def offset_zero(down: Schedule, up: Schedule, fire: datetime) -> datetime:
    """Return the upstream cycle that offset 0 means for this downstream cycle."""
    if up.frequency >= Frequency.WEEKLY and down.frequency < up.frequency:
        return up.at_or_before(fire)
    if down.by_day and up.by_day:
        return up.at_or_before(up.midnight(down.day_of(fire) + DAY + up.lag - down.lag) - SECOND)
    start = _add_days(up, _add_days(down, down.start(fire), -down.lag), up.lag)
    if up.frequency is Frequency.MINUTELY and down.frequency > up.frequency:
        return up.at_or_after(start)
    return up.cycle_at(start)


def _add_days(schedule: Schedule, moment: datetime, days: timedelta) -> datetime:
    """Move a moment by some days: calendar days for a daily or slower schedule, and otherwise 24 hours each."""
    return schedule.midnight(schedule.day_of(moment) + days) if days and schedule.by_day else moment + days


def awaited_cycles(down: Schedule, up: Schedule, offsets: Offsets, fire: datetime) -> list[datetime]:
    """Return the upstream cycles that the downstream cycle `fire` waits for, in order."""
    found: set[datetime] = set()
    for first, last in _windows(down, up, offsets, fire):
        found.update((first,) if first == last else islice(up.firings(first, last), MAX_AWAITED + 1))
        if len(found) > MAX_AWAITED:
            raise JmError(TOO_MANY_AWAITED)
    return sorted(found)


def _windows(down: Schedule, up: Schedule, offsets: Offsets, fire: datetime) -> Iterator[tuple[datetime, datetime]]:
    """Yield the first and last upstream cycle of each range that the downstream cycle waits for."""
    if period := offsets.period:
        latest = period.number(down.business_date(fire) + DAY) - 1
        for low, high in offsets.spans:
            for number in range(latest + low, latest + high + 1):
                last = up.before(up.first_of_date(period.first_day(number + 1)))
                yield min(up.first_of_date(period.first_day(number)), last), last
        return
    if offsets.whole:
        for low, high in offsets.spans:
            previous, first, last = (offset_zero(down, up, down.shift(fire, n)) for n in (low - 1, low, high))
            yield min(up.after(previous), first), last
        return
    cursor, position = offset_zero(down, up, fire), 0
    for low, high in offsets.spans:
        first = up.shift(cursor, low - position)
        cursor, position = up.shift(first, high - low), high
        yield first, cursor


def awaiting_cycles(down: Schedule, up: Schedule, offsets: Offsets, fire: datetime) -> list[datetime]:
    """Return the downstream cycles that wait for the upstream cycle `fire`, in order."""
    found: set[datetime] = set()
    for low, high in offsets.spans:
        if period := offsets.period:
            own, following = (period.number(up.business_date(cycle)) for cycle in (fire, up.after(fire)))
            # The upstream cycle is also awaited for any following periods that have no cycle of their own.
            edges = (period.first_day(number) - DAY for number in (own + 1 - high, max(own + 1, following) + 1 - low))
            first, end = map(down.first_of_date, edges)
            last = down.before(end)
        elif offsets.whole:
            first = _first_reaching(down, up, fire)
            last = max(first, down.before(_first_reaching(down, up, up.after(fire))))
            first, last = down.shift(first, -high), down.shift(last, -low)
        else:
            first = _first_reaching(down, up, up.shift(fire, -high))
            last = down.before(_first_reaching(down, up, up.shift(fire, 1 - low)))
        found.update(down.firings(first, last))
    return sorted(found)


def awaits_offset_zero(down: Schedule, up: Schedule, offsets: Offsets, now: datetime) -> bool:
    """Return whether any cycle waits for the upstream's cycle of the same time. Only such waits can form a loop."""
    if not offsets.period or 0 not in offsets:
        return 0 in offsets
    # With weeks or months, that can happen only on the last day of a period.
    edges = (offsets.period.first_day(offsets.period.number(now.date()) + n) - DAY for n in range(1, 13))
    return any(
        offset_zero(down, up, f) <= awaited_cycles(down, up, offsets, f)[-1] for f in map(down.first_of_date, edges)
    )


def _first_reaching(down: Schedule, up: Schedule, fire: datetime) -> datetime:
    """Return the first downstream cycle whose offset 0 is this upstream cycle or a later one.

    The search relies on offset 0 never moving back as the downstream's cycles advance.
    """
    cycle = down.cycle_at(up.start(fire) + down.lag - up.lag)
    while offset_zero(down, up, cycle) < fire:
        cycle = down.after(cycle)
    while offset_zero(down, up, previous := down.before(cycle)) >= fire:
        cycle = previous
    return cycle
