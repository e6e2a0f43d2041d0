"""A schedule and its cycles. A cycle is identified by its fire time, a datetime in UTC that the code calls `fire`."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache

from airflow_jm_provider.core.cycles.rules import Frequency, Rule, parse_cron
from airflow_jm_provider.core.cycles.times import DAY, HOUR, SECOND, UTC, zone
from airflow_jm_provider.core.errors import JmError

MANUAL_CRON = "0 0 * * *"
_LONGEST_GAP_IN_DAYS = 366 * 41  # the fifth Monday of February


class Schedule:
    """Steps through the firings of some rules in one time zone, and gives each cycle its business time.

    A step looks only at the days around it, so its cost does not grow with a pipeline's history.
    """

    def __init__(self, rules: tuple[Rule, ...], tz: tzinfo, frequency: Frequency | None = None, lag: int = 0) -> None:
        """`lag` sets every business time back by that many days. `frequency` defaults to that of the rules."""
        self.rules = rules
        self.tz = tz
        self.lag = DAY * lag
        # Planning asks about the same few days again and again.
        self._on = lru_cache(maxsize=512)(self._firings_on)
        self._near = lru_cache(maxsize=512)(self._nearest_day)
        self.start = lru_cache(maxsize=512)(self._start)
        self.frequency = self._read_frequency() if frequency is None else frequency

    def __str__(self) -> str:
        return " and ".join(map(str, self.rules))

    @property
    def by_day(self) -> bool:
        """Whether the schedule is daily or slower, so that a business date is enough to name a cycle."""
        return self.frequency >= Frequency.DAILY

    def local(self, moment: datetime) -> datetime:
        """Convert a moment to the schedule's zone."""
        return moment.astimezone(self.tz)

    def day_of(self, moment: datetime) -> date:
        """Return the moment's calendar day in the schedule's zone."""
        return moment.astimezone(self.tz).date()

    def yesterday(self, moment: datetime) -> date:
        """Return the business date that a daily firing on the moment's day has: the day before, less the lag."""
        return self.day_of(moment) - DAY - self.lag

    def midnight(self, day: date) -> datetime:
        """Return the UTC time at which the day starts in the schedule's zone."""
        return datetime.combine(day, time(), self.tz).astimezone(UTC)

    def after(self, moment: datetime) -> datetime:
        """Return the first firing later than the moment."""
        day = self.day_of(moment)
        firings = self._on(day)
        index = bisect_right(firings, moment)
        return firings[index] if index < len(firings) else self._on(self._near(day, 1))[0]

    def before(self, moment: datetime) -> datetime:
        """Return the last firing earlier than the moment."""
        day = self.day_of(moment)
        firings = self._on(day)
        index = bisect_left(firings, moment)
        return firings[index - 1] if index else self._on(self._near(day, -1))[-1]

    def at_or_before(self, moment: datetime) -> datetime:
        """Return the last firing that is not later than the moment."""
        return self.before(moment + timedelta.resolution)

    def at_or_after(self, moment: datetime) -> datetime:
        """Return the first firing that is not earlier than the moment."""
        return self.after(moment - timedelta.resolution)

    def shift(self, fire: datetime, cycles: int) -> datetime:
        """Return the firing that many cycles after `fire`, or before it if the number is negative."""
        day = self.day_of(fire)
        index = bisect_left(self._on(day), fire) + cycles
        while index < 0:
            day = self._near(day, -1)
            index += len(self._on(day))
        while index >= len(self._on(day)):
            index -= len(self._on(day))
            day = self._near(day, 1)
        return self._on(day)[index]

    def firings(self, first: datetime, last: datetime) -> Iterator[datetime]:
        """Yield the firings from `first` to `last`, both included."""
        fire = self.at_or_after(first)
        while fire <= last:
            yield fire
            fire = self.after(fire)

    def recent(self, now: datetime, count: int) -> list[datetime]:
        """Return the last `count` firings that are due, the oldest first."""
        last = self.at_or_before(now)
        return list(self.firings(self.shift(last, 1 - count), last))

    def _start(self, fire: datetime) -> datetime:
        """Return when the cycle starts: at the start of the day or hour in which it fires, or else at its firing."""
        if self.by_day:  # a delta can fire twice on the day of a clock change
            return fire if fire in self._on(day := self.day_of(fire))[1:] else self.midnight(day)
        if self.frequency is Frequency.MINUTELY:
            return fire
        clock = self.local(fire)
        hour = fire - timedelta(minutes=clock.minute, seconds=clock.second, microseconds=clock.microsecond)
        # A half-hour clock change can put two firings within one hour of real time.
        return hour if self.before(fire) < hour else fire

    def end(self, fire: datetime) -> datetime:
        """Return when the cycle ends, which is when the next one starts."""
        return self.start(self.after(fire))

    def cycle_at(self, moment: datetime) -> datetime:
        """Return the fire time of the cycle that holds the moment. That firing may still be to come."""
        following = self.after(moment)
        return following if self.start(following) <= moment else self.before(following)

    def business_time(self, fire: datetime) -> datetime:
        """Return the start of the day, hour or interval whose data the cycle processes, in the schedule's zone."""
        if self.by_day:
            return self.local(self.midnight(self.yesterday(fire)))
        moment = self.before(fire) if self.frequency is Frequency.MINUTELY else self.start(fire) - HOUR
        return self.local(moment - self.lag)

    def first_covered(self, fire: datetime) -> datetime:
        """Return the first day or hour that the cycle covers: the one after the previous cycle's business time."""
        if self.frequency is Frequency.MINUTELY:
            return self.business_time(fire)
        previous = self.before(fire)
        if self.by_day:
            return self.local(self.midnight(min(self.yesterday(previous) + DAY, self.yesterday(fire))))
        return self.local(self.start(previous) - self.lag)

    def business_date(self, fire: datetime) -> date:
        """Return the day whose data the cycle processes."""
        return self.yesterday(fire) if self.by_day else self.business_time(fire).date()

    def first_of_date(self, day: date) -> datetime:
        """Return the first cycle whose business date is this day or a later one."""
        fire = self.at_or_after(self.midnight(day) + self.lag)
        while self.business_date(fire) < day:
            fire = self.after(fire)
        return fire

    def cycles_of_dates(self, first: date, last: date) -> Iterator[datetime]:
        """Yield the cycles whose business date lies in the range, both ends included."""
        fire = self.first_of_date(first)
        while self.business_date(fire) <= last:
            yield fire
            fire = self.after(fire)

    def _firings_on(self, day: date) -> tuple[datetime, ...]:
        days = [day]
        # A firing at a skipped time moves forward, which can carry it past midnight.
        if self.midnight(day + DAY) - self.midnight(day - DAY) != 2 * DAY:
            days.append(day - DAY)
        found = {fire for rule in self.rules for each in days for fire in rule.firings_on(each, self.tz)}
        return tuple(sorted(found if len(days) == 1 else (fire for fire in found if self.day_of(fire) == day)))

    def _nearest_day(self, day: date, direction: int) -> date:
        """Return the next day that has a firing, or the previous one if `direction` is -1."""
        for distance in range(1, _LONGEST_GAP_IN_DAYS):
            other = day + DAY * (distance * direction)
            if not 1900 <= other.year < 9000:
                break
            if self._on(other):
                return other
        raise JmError(f"the schedule `{self}` has no firing {'after' if direction > 0 else 'before'} {day}")

    def _read_frequency(self) -> Frequency:
        fastest = min(rule.frequency for rule in self.rules)
        if len(self.rules) == 1:
            return fastest
        # Several crons together can fire more often than any one of them.
        year = self.midnight(date(2024, 1, 1))
        clocks = [self.local(fire) for fire in self.firings(year, year + 62 * DAY - SECOND)]
        if len({(clock.date(), clock.hour) for clock in clocks}) < len(clocks):
            return Frequency.MINUTELY
        return min(fastest, Frequency.HOURLY) if len({clock.date() for clock in clocks}) < len(clocks) else fastest


@lru_cache(maxsize=4096)
def cron_schedule(expression: str, timezone: str, frequency: str | None = None, lag: int = 0) -> Schedule:
    """Return the schedule of a cron in a zone. Equal arguments share one schedule, and so its caches.

    Raises `JmError` if the cron fires more often than the stated `frequency` allows.
    """
    rule = parse_cron(expression)
    stated = Frequency[frequency.upper()] if frequency else None
    if stated is not None and rule.frequency < min(stated, Frequency.DAILY):
        raise JmError(
            f"`{expression}` fires {rule.frequency.label}, more often than `frequency: {stated.label}` allows; "
            "change one of them"
        )
    return Schedule((rule,), zone(timezone), stated, lag)
