"""The one offset rule: which upstream cycles a cycle awaits, and in reverse, which cycles await one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import islice

from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, SECOND
from airflow_jm_provider.core.errors import JmError

MAX_AWAITED = 10_000
TOO_MANY = f"a checker can await at most {MAX_AWAITED:,} cycles; narrow `offsets`, or split it into several checkers"


@dataclass(frozen=True)
class Offsets:
    """Spans of offsets, both ends included. With `whole` (ALL) they count downstream cycles, else upstream ones."""

    whole: bool = True
    spans: tuple[tuple[int, int], ...] = ((0, 0),)

    @classmethod
    def of(cls, kind: str | None, offsets: list[int] | None) -> Offsets:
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
            raise JmError(TOO_MANY)
        if max(-spans[0][0], spans[-1][1]) > MAX_AWAITED:
            raise JmError(f"an offset can reach at most {MAX_AWAITED:,} cycles away")
        return cls(kind == "ALL", tuple(spans))

    def __contains__(self, offset: int) -> bool:
        return any(first <= offset <= last for first, last in self.spans)

    def __str__(self) -> str:
        spans = ", ".join(str(first) if first == last else f"{first}..{last}" for first, last in self.spans)
        return f"{'ALL ' if self.whole else ''}[{spans}]"


@lru_cache(maxsize=4096)  # neighbouring steps of a plan ask about the same cycles
def offset_zero(down: Schedule, up: Schedule, fire: datetime) -> datetime:
    if up.frequency >= Frequency.WEEKLY and down.frequency < up.frequency:
        return up.at_or_before(fire)
    if up.frequency is Frequency.MINUTELY and down.frequency > up.frequency:
        return up.at_or_after(down.start(fire))
    if down.by_day and up.by_day:
        return up.at_or_before(up.midnight(down.day_of(fire) + DAY) - SECOND)
    return up.cycle_at(down.start(fire))


def awaited(down: Schedule, up: Schedule, offsets: Offsets, fire: datetime) -> list[datetime]:
    """The upstream cycles that the downstream's cycle waits for, in order."""
    found: set[datetime] = set()
    for first, last in _windows(down, up, offsets, fire):
        found.update((first,) if first == last else islice(up.firings(first, last), MAX_AWAITED + 1))
        if len(found) > MAX_AWAITED:
            raise JmError(TOO_MANY)
    return sorted(found)


def _windows(down: Schedule, up: Schedule, offsets: Offsets, fire: datetime) -> Iterator[tuple[datetime, datetime]]:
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


def awaiting(down: Schedule, up: Schedule, offsets: Offsets, fire: datetime) -> list[datetime]:
    """The downstream cycles that wait for the upstream's cycle, in order."""
    found: set[datetime] = set()
    for low, high in offsets.spans:
        if offsets.whole:
            first = _first_reaching(down, up, fire)
            last = max(first, down.before(_first_reaching(down, up, up.after(fire))))
            first, last = down.shift(first, -high), down.shift(last, -low)
        else:
            first = _first_reaching(down, up, up.shift(fire, -high))
            last = down.before(_first_reaching(down, up, up.shift(fire, 1 - low)))
        found.update(down.firings(first, last))
    return sorted(found)


def _first_reaching(down: Schedule, up: Schedule, fire: datetime) -> datetime:
    """The first downstream cycle whose offset 0 is this upstream cycle or a later one. Offset 0 never goes back."""
    cycle = down.cycle_at(up.start(fire))
    while offset_zero(down, up, cycle) < fire:
        cycle = down.after(cycle)
    while offset_zero(down, up, previous := down.before(cycle)) >= fire:
        cycle = previous
    return cycle
