"""Says in plain words which upstream cycles a wait is for, such as "the 24 hours of that day".

The words are not read off the offsets, whose meaning depends on both schedules. We ask the offset rule what a sample of
cycles awaits, and take the first wording that comes out the same for them all. Failing that, we state the rule itself.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache, partial

from airflow_jm_provider.core.catalog import matching
from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.offsets import Offsets, offset_zero
from airflow_jm_provider.core.cycles.periods import Period
from airflow_jm_provider.core.cycles.phrases import Unit
from airflow_jm_provider.core.cycles.rules import Cron, Frequency, parse_cron
from airflow_jm_provider.core.cycles.samples import sample_cycles
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, HOUR, to_utc
from airflow_jm_provider.core.errors import JmError

_DAYS = Unit("day", "the same day")
_WITHIN_DAYS = Unit("day", "that day")
_HOURS = Unit("hour", "the same hour")
_UPSTREAM_CYCLES = Unit("cycle", "the latest cycle", "the latest")
_OWN_CYCLES = Unit("cycle", "this cycle")

_EVERY_DAY = parse_cron("@daily").days

_Spans = list[tuple[int, int]]


def describe_wait(wait: Wait, down: Timing | None, up: Timing | None, year: int) -> str:
    """The upstream cycles that each cycle waits for. A timing that is not known is None.

    `year` is the present one, whose clock changes are taken into account.
    """
    if down and up and _can_be_sampled(wait, down.schedule, up.schedule):
        # Many waits differ only in their names, so those are left out of the cache's key.
        rule = Wait("", "", None, wait.offsets, days=wait.days, kind=wait.kind, pairing=wait.pairing, paces=wait.paces)
        timings = (replace(timing, start=None, end=None, parameters=None) for timing in (down, up))
        if words := _describe_from_samples(rule, *timings, year):
            return words
    if down and up and _awaits_one_cycle(wait, down.schedule, up.schedule):
        return _UPSTREAM_CYCLES.zero
    return _state_rule(wait)


def _awaits_one_cycle(wait: Wait, down: Schedule, up: Schedule) -> bool:
    """With the default offsets, a pipeline that fires every day never finds two new cycles of a slower one."""
    is_default = wait.kind == "checker" and not wait.days and wait.offsets == Offsets()
    return is_default and _days_of(down) == {_EVERY_DAY} and bool(_crons(up)) and up.frequency > Frequency.DAILY


def _can_be_sampled(wait: Wait, down: Schedule, up: Schedule) -> bool:
    """A sample says nothing about a timetable or a function that may treat any one date differently."""
    if wait.pairing and not (wait.pairing.is_constant or (wait.pairing.repeats and down.by_day)):
        return False
    if not (_crons(down) and _crons(up)):
        return False
    down_days, up_days = _days_of(down), _days_of(up)
    if not down.by_day:  # the sample holds every hour of only a few days, and those must stand for all the others
        return len(down_days) == 1 and up_days in (down_days, {_EVERY_DAY})
    # The sample holds every weekday, but not every way in which the dates of two different crons can meet.
    return up_days == down_days or all(days.split()[2:4] == ["*", "*"] for days in up_days)


def _days_of(schedule: Schedule) -> set[str]:
    return {cron.days for cron in _crons(schedule)}


def _crons(schedule: Schedule) -> list[Cron]:
    """Its rules, if they are all crons."""
    crons = [rule for rule in schedule.rules if isinstance(rule, Cron)]
    return crons if len(crons) == len(schedule.rules) else []


def _state_rule(wait: Wait) -> str:
    """Words that hold whatever the schedules are."""
    offsets, pairing = wait.offsets, wait.pairing
    if wait.days:
        return _DAYS.describe([(1 - wait.days, 0)])
    if wait.kind == "checker":
        if offsets.period:
            return f"{_period_unit(offsets.period).describe(offsets.spans)}, or else the last cycle before"
        if offsets.whole:
            return f"the time covered by {_OWN_CYCLES.describe(offsets.spans)}"
        return _UPSTREAM_CYCLES.describe(offsets.spans)
    if not pairing:
        if wait.kind == "trigger":
            return "the run that triggers it"
        return "the updates since the cycle before" if wait.paces else "the updates during this cycle"
    if wait.kind != "sensor":
        return f"the run whose {wait.kind} names this cycle"
    if not pairing.is_constant or len(pairing.shifts) != 1:
        return "the runs that its function picks"
    return _describe_shift(pairing.shifts[0])


def _describe_shift(shift: timedelta) -> str:
    if not shift:
        return "the run with the same logical date"
    seconds = abs(shift.total_seconds())
    units = ((86400, "day"), (3600, "hour"), (60, "minute"))
    number, noun = next(((seconds / size, noun) for size, noun in units if not seconds % size), (seconds, "second"))
    return f"the run dated {number:.10g} {noun}{'s' * (number != 1)} {'earlier' if shift < timedelta() else 'later'}"


def _period_unit(period: Period) -> Unit:
    return Unit(f"whole {period.value}", f"the whole of last {period.value}", f"last {period.value}")


@dataclass
class _Sample:
    """One downstream cycle, and the upstream cycles that it awaits. Each wording is None where it does not apply."""

    down: Schedule
    up: Schedule
    fire: datetime
    awaited: list[datetime]

    @cached_property
    def stretches(self) -> list[tuple[datetime, datetime]]:
        """The first and the last of each stretch of awaited cycles that follow each other."""
        found: list[tuple[datetime, datetime]] = []
        for cycle in self.awaited:
            follows = found and self.up.after(found[-1][1]) == cycle
            found.append((found.pop()[0] if follows else cycle, cycle))
        return found

    def _whole_spans(self, offset_of: Callable[[datetime], int]) -> _Spans:
        """The days, hours or periods that are awaited, if each is awaited with all its cycles."""
        spans = [(offset_of(first), offset_of(last)) for first, last in self.stretches]
        beside = [(offset_of(self.up.before(first)), offset_of(self.up.after(last))) for first, last in self.stretches]
        is_whole = all(
            before < low and high < after for (low, high), (before, after) in zip(spans, beside, strict=True)
        )
        return spans if is_whole else []

    def _day_offset(self, cycle: datetime) -> int:
        return (self.up.business_date(cycle) - self.down.business_date(self.fire)).days

    def as_nothing(self) -> str | None:
        return None if self.awaited else "no cycle: the dates never match"

    def as_periods(self, period: Period) -> str | None:
        last_over = period.number(self.down.business_date(self.fire) + DAY) - 1
        spans = self._whole_spans(lambda cycle: period.number(self.up.business_date(cycle)) - last_over)
        return _period_unit(period).describe(spans) if spans else None

    def as_hours_of_one_day(self) -> str | None:
        if self.up.by_day or (spans := self._whole_spans(self._day_offset)) not in ([(0, 0)], [(-1, -1)]):
            return None
        return f"the {len(self.awaited)} {_name_cycle(self.up)}s of {_WITHIN_DAYS.describe(spans)}"

    def as_days(self) -> str | None:
        if not (spans := self._whole_spans(self._day_offset)):
            return None
        if self.up.by_day:
            return _DAYS.describe(spans)
        return f"every {_name_cycle(self.up)} of {_WITHIN_DAYS.describe(spans)}"

    def as_hours(self) -> str | None:
        hour = to_utc(self.down.business_time(self.fire))
        if self.up.frequency is Frequency.HOURLY and any((self.up.start(c) - hour) % HOUR for c in self.awaited):
            return None  # the two zones are half an hour apart
        if not (spans := self._whole_spans(lambda cycle: (to_utc(self.up.business_time(cycle)) - hour) // HOUR)):
            return None
        if self.up.frequency is Frequency.MINUTELY:
            return f"every cycle of {_HOURS.describe(spans)}"
        return _HOURS.describe(spans) if sum(high - low + 1 for low, high in spans) == len(self.awaited) else None

    def as_clock_times(self) -> str | None:
        if len(self.stretches) != 1:
            return None
        first, last = (f"{self.up.business_time(cycle):%H:%M}" for cycle in self.stretches[0])
        first_day, last_day = (_WITHIN_DAYS.describe([(n, n)]) for n in map(self._day_offset, self.stretches[0]))
        if first_day != last_day:
            return f"{first} of {first_day} to {last} of {last_day}"
        return f"{first} of {first_day}" if len(self.awaited) == 1 else f"{first} to {last} of {first_day}"

    def as_firing_days(self) -> str | None:
        spans = self._whole_spans(lambda cycle: (self.up.day_of(cycle) - self.down.day_of(self.fire)).days)
        return f"what fires on {_DAYS.describe(spans)}" if spans else None

    def as_latest_cycles(self) -> str | None:
        if len(self.stretches) != 1 or self.awaited[-1] != offset_zero(self.down, self.up, self.fire):
            return None
        return _UPSTREAM_CYCLES.describe([(1 - len(self.awaited), 0)])


def _name_cycle(schedule: Schedule) -> str:
    """A cycle is called an hour if the schedule has one in every hour of every day."""
    is_every_hour = any(len(cron.hours) == 24 and cron.days == _EVERY_DAY for cron in _crons(schedule))
    return "hour" if is_every_hour and schedule.frequency is Frequency.HOURLY else "cycle"


def _list_wordings(wait: Wait, down: Schedule, up: Schedule) -> list[Callable[[_Sample], str | None]]:
    """The wordings that suit these schedules, the plainest first."""
    if period := wait.offsets.period:
        return [partial(_Sample.as_periods, period=period)]
    is_often, is_monthly = up.frequency <= Frequency.DAILY, down.frequency is Frequency.MONTHLY
    # A monthly cycle meets a clock change only in some years, so no sample shows what that does to a count of hours.
    if is_monthly and not up.by_day and not (wait.kind == "checker" and wait.offsets.whole):
        return []
    suited: list[tuple[bool, Callable[[_Sample], str | None]]] = [
        (down.by_day and _days_of(down) == _days_of(up) == {_EVERY_DAY}, _Sample.as_nothing),
        (is_often and is_monthly, partial(_Sample.as_periods, period=Period.LAST_MONTH)),
        (down.by_day and not is_monthly, _Sample.as_hours_of_one_day),
        (down.by_day and (is_often or wait.kind != "checker"), _Sample.as_days),
        (down.by_day and not up.by_day, _Sample.as_clock_times),
        (down.frequency is Frequency.HOURLY and not up.by_day, _Sample.as_hours),
        (not down.by_day and up.frequency is Frequency.DAILY, _Sample.as_firing_days),
        # How many cycles fall in a month or a quarter can differ in years that no sample reaches.
        (not is_monthly or up.frequency is Frequency.MONTHLY, _Sample.as_latest_cycles),
    ]
    return [wording for is_suited, wording in suited if is_suited]


@lru_cache(maxsize=4096)
def _describe_from_samples(wait: Wait, down: Timing, up: Timing, year: int) -> str | None:
    with suppress(JmError):  # the wait reaches too far, which its checker reports
        fires = sample_cycles(down.schedule, up.schedule, year)
        samples = [_Sample(down.schedule, up.schedule, fire, matching.awaited(down, up, wait, fire)) for fire in fires]
        for wording in _list_wordings(wait, down.schedule, up.schedule):
            words = wording(samples[0])
            if words and all(wording(sample) == words for sample in samples):
                return words
    return None
