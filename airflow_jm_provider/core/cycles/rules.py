"""Firing rules, which say when a schedule fires on a calendar day, and the rule for a cron."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Protocol

from croniter import CroniterError, croniter

from airflow_jm_provider.core.cycles.times import DAY, UTC
from airflow_jm_provider.core.errors import JmError, plural

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_EVERY_DAY = "0 0 * * *"


class Frequency(IntEnum):
    """How often a schedule fires. A faster frequency compares as less than a slower one."""

    MINUTELY = 0
    HOURLY = 1
    DAILY = 2
    WEEKLY = 3
    MONTHLY = 4

    @property
    def label(self) -> str:
        """The word for it in documents and messages, such as `daily`."""
        return self.name.lower()


class Rule(Protocol):
    """Says when a schedule fires. A `Schedule` steps through the firings of one or more rules."""

    @property
    def frequency(self) -> Frequency: ...
    def firings_on(self, day: date, tz: tzinfo) -> set[datetime]:
        """Return the UTC times at which the rule fires on this calendar day of the zone."""


@dataclass(frozen=True)
class Cron:
    """The firing rule of a cron expression. `days` is the same cron with its time set to midnight."""

    expression: str
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: str
    frequency: Frequency

    def __str__(self) -> str:
        return self.expression

    @cached_property
    def _since_midnight(self) -> list[timedelta]:
        return [timedelta(hours=hour, minutes=minute) for hour in self.hours for minute in self.minutes]

    def firings_on(self, day: date, tz: tzinfo) -> set[datetime]:
        """Return the UTC times at which the cron fires on this calendar day of the zone."""
        if day not in _days_of_year(self.days, day.year):
            return set()
        edges = (datetime.combine(day, at.replace(fold=fold), tz) for at in (time.min, time.max) for fold in (0, 1))
        if len({edge.utcoffset() for edge in edges}) == 1:  # the clock does not change
            midnight = datetime.combine(day, time(), tz).astimezone(UTC)
            return {midnight + since for since in self._since_midnight}
        found = set()
        for hour in self.hours:
            for minute in self.minutes:
                clock = datetime.combine(day, time(hour, minute), tz)
                first, second = clock.astimezone(UTC), clock.replace(fold=1).astimezone(UTC)
                # As in Airflow, a cron for every hour follows real time through a clock change. Any other cron fires
                # once: the second time that a repeated clock time occurs, or just after a skipped one.
                if len(self.hours) < 24:
                    found.add(max(first, second))
                elif first <= second:
                    found.update((first, second))
        return found


@lru_cache(maxsize=4096)
def parse_cron(text: str) -> Cron:
    """Read a cron of five fields, or a preset such as `@daily`. Raises `JmError` if it is not valid."""
    fields = PRESETS.get(text.strip().lower(), text).split()
    if len(fields) != 5:
        raise JmError(
            f"`{text}` has {plural(len(fields), 'field')}; write five: minute, hour, day of month, month and "
            'day of week, as in "30 5 * * *"'
        )
    if any(field.lower().startswith(("r", "h")) for field in fields):
        raise JmError(f"`{text}` has a random or hashed field; write the value itself")
    days = " ".join(["0", "0", *fields[2:]]).replace("?", "*")
    try:
        minutes, hours = croniter.expand(f"{fields[0]} {fields[1]} * * *")[0][:2]
        by_day = _day_frequency(days)
    except (CroniterError, ValueError) as error:
        raise JmError(f'`{text}` is not a cron that ever fires ({error}); write one such as "30 5 * * *"') from None
    at_minutes = tuple(range(60) if "*" in minutes else map(int, minutes))
    at_hours = tuple(range(24) if "*" in hours else map(int, hours))
    frequency = Frequency.MINUTELY if len(at_minutes) > 1 else Frequency.HOURLY if len(at_hours) > 1 else by_day
    return Cron(" ".join(fields), at_minutes, at_hours, days, frequency)


@lru_cache(maxsize=1024)
def _days_of_year(days: str, year: int) -> frozenset[date]:
    day = date(year - 1, 12, 31)
    if days == _EVERY_DAY:
        return frozenset(day + DAY * n for n in range(1, 367))
    cursor, found = croniter(days, datetime.combine(day, time())), set()
    while (day := cursor.get_next(datetime).date()).year == year:
        found.add(day)
    return frozenset(found)


@lru_cache(maxsize=1024)
def _day_frequency(days: str) -> Frequency:
    """Judge from a whole year how often the cron's days come. It is daily if every week has two in a row."""
    if days == _EVERY_DAY:
        return Frequency.DAILY
    fired = _days_of_year(days, 2024)  # a leap year that starts on a Monday
    weeks = {(day - date(2024, 1, 1)).days // 7 for day in fired if day + DAY in fired}
    if weeks.issuperset(range(52)):
        return Frequency.DAILY
    by_month = days.split()[2:4] != ["*", "*"] or len(fired) < 52
    return Frequency.MONTHLY if by_month else Frequency.WEEKLY
