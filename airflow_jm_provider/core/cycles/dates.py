"""The business dates that a user asks for: ranges whose ends are dates, or times where hours matter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, datetime
from typing import NamedTuple

from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, in_zone, parse_time, to_utc
from airflow_jm_provider.core.errors import JmError

#: One end of a range: a business date or a business time. A time with no UTC offset is read in each pipeline's zone.
Bound = datetime | date


def parse_bound(value: object) -> Bound:
    """Read one end of a range: a datetime if the text has a time of day, and otherwise a date."""
    text = str(value).strip()
    return parse_time(text) if re.search(r"[T ]\d", text, re.IGNORECASE) else parse_time(text).date()


def day_of(bound: Bound) -> date:
    """Return the date of a bound, without its time of day."""
    return bound.date() if isinstance(bound, datetime) else bound


class Span(NamedTuple):
    """A range of business dates or times, both ends included."""

    first: Bound
    last: Bound

    @classmethod
    def of(cls, first: Bound, last: Bound) -> Span:
        """Make a span, or raise `JmError` if its ends are in the wrong order."""
        if isinstance(first, datetime) and isinstance(last, datetime) and bool(first.tzinfo) == bool(last.tzinfo):
            backwards = first > last
        else:
            backwards = day_of(first) > day_of(last)
        if backwards:
            raise JmError(f"the first date, {first.isoformat()}, is after the last, {last.isoformat()}; swap them")
        return cls(first, last)

    @classmethod
    def parse(cls, text: str) -> Span:
        """Read `FIRST..LAST`, or a single date or time."""
        first, dots, last = text.partition("..")
        return cls.of(parse_bound(first), parse_bound(last if dots else first))

    def __str__(self) -> str:
        return "..".join(bound.isoformat() for bound in dict.fromkeys(self))

    def cycles(self, schedule: Schedule, until: datetime | None = None) -> Iterator[datetime]:
        """Yield the fire times of the schedule's cycles in this span, stopping after `until`.

        The time of day of an end is ignored for a schedule that fires daily or less often.
        """
        timed = (schedule.local(in_zone(b, schedule.tz)) if isinstance(b, datetime) else None for b in self)
        first, last = (None, None) if schedule.by_day else timed
        if first and schedule.frequency is Frequency.HOURLY:
            first = first.replace(minute=0, second=0, microsecond=0)
        for fire in schedule.cycles_of_dates(day_of(first or self.first), day_of(last or self.last)):
            if until and fire > until:
                return
            moment = to_utc(schedule.business_time(fire)) if first or last else fire
            if (not first or moment >= to_utc(first)) and (not last or moment <= to_utc(last)):
                yield fire


def latest_date(schedule: Schedule, now: datetime) -> date:
    """Return the business date of the last cycle that is due.

    For a schedule that is slower than daily, or has not fired for a week, return yesterday instead.
    """
    if schedule.frequency > Frequency.DAILY or (last := schedule.at_or_before(now)) < now - 7 * DAY:
        return schedule.yesterday(now)
    return schedule.business_date(last)
