"""The rule of a Python DAG whose schedule is a timedelta or a relativedelta."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cached_property, lru_cache
from itertools import count, takewhile, zip_longest
from typing import Any

from dateutil.relativedelta import relativedelta, weekday

from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.times import DAY, EPOCH, HOUR, LAST_YEAR, UTC
from airflow_jm_provider.core.errors import JmError

#: The last time before a moment at which the scheduler fired, or is about to.
History = Callable[[datetime], "datetime | None"]

_FIXED = {"days", "hours", "minutes", "seconds", "microseconds"}
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_END_OF_TIME = datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC)


class Step:
    """What Airflow adds, in UTC, to one firing to get the next. It is written as a relativedelta's arguments."""

    def __init__(self, text: str) -> None:
        fields: dict[str, Any] = {name: int(value) for name, value in re.findall(r"(\w+)=([+-]?\d+)", text)}
        if match := re.search(r"weekday=([A-Z]{2})(?:\(([+-]\d+)\))?", text):
            fields["weekday"] = weekday(_WEEKDAYS.index(match[1]), int(match[2] or 1))
        self.text, self.delta, self.fixed = text, relativedelta(**fields), fields.keys() <= _FIXED
        #: Only roughly, unless it is fixed.
        self.length = EPOCH + relativedelta(**{k: v for k, v in fields.items() if k.endswith("s")}) - EPOCH
        if self.length <= timedelta():
            raise JmError(f"the schedule `{text}` does not move forward")

    def onward(self, anchor: datetime, low: datetime) -> Iterator[datetime]:
        """From the anchor on, leaving out what is before `low`. A 31st that became a 28th stays one, as in Airflow."""
        fire = anchor + max(0, (low - anchor) // self.length) * self.length if self.fixed else anchor
        while True:
            if fire >= low:
                yield fire
            if fire >= (fire := fire + (self.length if self.fixed else self.delta)):
                return

    def back(self, anchor: datetime, high: datetime) -> Iterator[datetime]:
        """Before the anchor and before `high`, the latest first."""
        steps = count(max(1, (anchor - high) // self.length) if self.fixed else 1)
        fires = (anchor - (self.length * n if self.fixed else self.delta * n) for n in steps)
        return (fire for fire in fires if fire < min(anchor, high))

    def leads(self, anchor: datetime | None, fire: datetime) -> bool:
        return anchor is not None and next(self.onward(anchor, fire), None) == fire


class Delta:
    """Airflow starts such a schedule afresh whenever it is late, so only its real firings say where it lies.

    Each of those is a cycle, and so is each whole step after it, up to the next one.
    """

    def __init__(self, step: Step, history: History, start: datetime) -> None:
        """`start` places a schedule that has no history."""
        self.step, self._start = step, start
        self._history = lru_cache(maxsize=4096)(history)
        self._between = lru_cache(maxsize=64)(self._firings_between)

    def __str__(self) -> str:
        return f"every {self.step.length if self.step.fixed else self.step.text}"

    @property
    def frequency(self) -> Frequency:
        return Frequency(sum(self.step.length >= limit for limit in (HOUR, DAY, 2 * DAY, 28 * DAY)))

    def firings_on(self, day: date, tz: tzinfo) -> set[datetime]:
        start, end = (datetime.combine(edge, time(), tz).astimezone(UTC) for edge in (day, day + DAY))
        # Widened to whole steps, so that the days of a slow schedule ask the history the same questions.
        found = self._between(start - (start - EPOCH) % self.step.length, end + (EPOCH - end) % self.step.length, tz)
        return {fire for fire in found if start <= fire < end}

    def _firings_between(self, low: datetime, high: datetime, tz: tzinfo) -> set[datetime]:
        known = self._history(low)
        restarts = self._restarts(known, low, self._history(high + self.step.length))
        anchors = [*([known] if known else []), *restarts] or [self._first]
        found = set(takewhile(low.__le__, self.step.back(anchors[0], high)))
        for anchor, restart in zip_longest(anchors, anchors[1:]):
            fires = list(takewhile(min(high, restart or high).__gt__, self.step.onward(anchor, low)))
            if restart and fires and fires[-1] != anchor and self._stands_for(restart, fires[-1], tz):
                fires.pop()
            found.update(fires)
        return found

    def _stands_for(self, restart: datetime, missed: datetime, tz: tzinfo) -> bool:
        """Whether a firing is the missed one come late: by under half a step, or within its day or hour."""
        late, slot = restart - missed, {Frequency.MINUTELY: 6, Frequency.HOURLY: 4}.get(self.frequency, 3)
        same_slot = restart.astimezone(tz).timetuple()[:slot] == missed.astimezone(tz).timetuple()[:slot]
        return late < self.step.length / 2 or (late < self.step.length and same_slot)

    @cached_property
    def _first(self) -> datetime:
        return next(self._restarts(None, EPOCH, self._history(_END_OF_TIME)), self._start)

    def _restarts(self, known: datetime | None, low: datetime, last: datetime | None) -> Iterator[datetime]:
        """The real firings from `low` to `last` that are no whole number of steps after the one before.

        `known` is the last one before `low`. Each question may be a call to a server, so it bisects.
        """
        if last is None or last == known or self.step.leads(known, last):
            return
        previous = self._history(last)
        if previous and previous != known:
            middle = low + (previous - low) / 2
            yield from self._restarts(known, low, self._history(middle))
            yield from self._restarts(self._history(middle), middle, previous)
        if not self.step.leads(previous, last):
            yield last
