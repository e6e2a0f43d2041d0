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

#: Given a moment, returns the last earlier time at which the scheduler fired the DAG or plans to.
FiringHistory = Callable[[datetime], "datetime | None"]

_FIXED = {"days", "hours", "minutes", "seconds", "microseconds"}
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_END_OF_TIME = datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC)


class DeltaStep:
    """The time that Airflow adds, in UTC, to one firing to get the next.

    It is made from text that holds a relativedelta's arguments, such as `months=+1, day=31`.
    """

    def __init__(self, text: str) -> None:
        fields: dict[str, Any] = {name: int(value) for name, value in re.findall(r"(\w+)=([+-]?\d+)", text)}
        if match := re.search(r"weekday=([A-Z]{2})(?:\(([+-]\d+)\))?", text):
            fields["weekday"] = weekday(_WEEKDAYS.index(match[1]), int(match[2] or 1))
        self.text, self.delta, self.fixed = text, relativedelta(**fields), fields.keys() <= _FIXED
        #: Exact for a fixed step, and approximate for one that counts months or years.
        self.length = EPOCH + relativedelta(**{k: v for k, v in fields.items() if k.endswith("s")}) - EPOCH
        if self.length <= timedelta():
            raise JmError(f"the schedule `{text}` does not move forward")

    def firings_from(self, anchor: datetime, low: datetime) -> Iterator[datetime]:
        """Yield the firings from the anchor on, except those before `low`.

        As in Airflow, once a short month has turned the 31st into the 28th, the firings stay on the 28th.
        """
        fire = anchor + max(0, (low - anchor) // self.length) * self.length if self.fixed else anchor
        while True:
            if fire >= low:
                yield fire
            if fire >= (fire := fire + (self.length if self.fixed else self.delta)):
                return

    def firings_before(self, anchor: datetime, high: datetime) -> Iterator[datetime]:
        """Yield the firings that are before both the anchor and `high`, the latest first."""
        steps = count(max(1, (anchor - high) // self.length) if self.fixed else 1)
        fires = (anchor - (self.length * n if self.fixed else self.delta * n) for n in steps)
        return (fire for fire in fires if fire < min(anchor, high))

    def is_in_step(self, anchor: datetime | None, fire: datetime) -> bool:
        """Return whether `fire` is a whole number of steps after the anchor."""
        return anchor is not None and next(self.firings_from(anchor, fire), None) == fire


class DeltaRule:
    """The firing rule of a schedule that repeats a step.

    Airflow restarts such a schedule from the present whenever it is late, so the firing times can only be learnt from
    the DAG's runs. Each real firing is a cycle, and so is each whole step after it, up to the next real firing.
    """

    def __init__(self, step: DeltaStep, history: FiringHistory, start: datetime) -> None:
        """`start` is taken as the first firing if the DAG has never fired."""
        self.step, self._start = step, start
        self._history = lru_cache(maxsize=4096)(history)
        self._between = lru_cache(maxsize=64)(self._firings_between)

    def __str__(self) -> str:
        return f"every {self.step.length if self.step.fixed else self.step.text}"

    @property
    def frequency(self) -> Frequency:
        return Frequency(sum(self.step.length >= limit for limit in (HOUR, DAY, 2 * DAY, 28 * DAY)))

    def firings_on(self, day: date, tz: tzinfo) -> set[datetime]:
        """Return the UTC times at which the schedule fires on this calendar day of the zone."""
        start, end = (datetime.combine(edge, time(), tz).astimezone(UTC) for edge in (day, day + DAY))
        # The range is widened to whole steps, so that neighbouring days of a slow schedule share one cached answer.
        found = self._between(start - (start - EPOCH) % self.step.length, end + (EPOCH - end) % self.step.length, tz)
        return {fire for fire in found if start <= fire < end}

    def _firings_between(self, low: datetime, high: datetime, tz: tzinfo) -> set[datetime]:
        known = self._history(low)
        restarts = self._restarts(known, low, self._history(high + self.step.length))
        anchors = [*([known] if known else []), *restarts] or [self._first]
        found = set(takewhile(low.__le__, self.step.firings_before(anchors[0], high)))
        for anchor, restart in zip_longest(anchors, anchors[1:]):
            fires = list(takewhile(min(high, restart or high).__gt__, self.step.firings_from(anchor, low)))
            if restart and fires and fires[-1] != anchor and self._is_late_firing(restart, fires[-1], tz):
                fires.pop()
            found.update(fires)
        return found

    def _is_late_firing(self, restart: datetime, missed: datetime, tz: tzinfo) -> bool:
        """Return whether the restart is the missed firing, run late: by under half a step, or in its day or hour."""
        late, slot = restart - missed, {Frequency.MINUTELY: 6, Frequency.HOURLY: 4}.get(self.frequency, 3)
        same_slot = restart.astimezone(tz).timetuple()[:slot] == missed.astimezone(tz).timetuple()[:slot]
        return late < self.step.length / 2 or (late < self.step.length and same_slot)

    @cached_property
    def _first(self) -> datetime:
        return next(self._restarts(None, EPOCH, self._history(_END_OF_TIME)), self._start)

    def _restarts(self, known: datetime | None, low: datetime, last: datetime | None) -> Iterator[datetime]:
        """Yield the real firings from `low` to `last` that are not a whole number of steps after the one before.

        `known` is the last firing before `low`. Each look at the history may call a server, so the search bisects.
        """
        if last is None or last == known or self.step.is_in_step(known, last):
            return
        previous = self._history(last)
        if previous and previous != known:
            middle = low + (previous - low) / 2
            yield from self._restarts(known, low, self._history(middle))
            yield from self._restarts(self._history(middle), middle, previous)
        if not self.step.is_in_step(previous, last):
            yield last
