"""Turns a function of the logical date into a `Pairing`, calling it only as often as is needed to see its pattern."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

from airflow_jm_provider.core.cycles.listed import QUARTER, Firing, list_firings, period_start
from airflow_jm_provider.core.cycles.pairing import Pairing, Shifts, pairing_key
from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.times import DAY, EPOCH, MINUTE, SECOND
from airflow_jm_provider.core.errors import JmError

if TYPE_CHECKING:
    from airflow_jm_provider.core.catalog.pipeline import Timing

Dates = Callable[[Firing], Iterable[datetime]]

_SAMPLED_DAYS = 5 * QUARTER.days
#: Each sample is this much later in its day than the one before, so that they cover every time of day.
_DRIFT = 37 * MINUTE
_WEEK_OF_FIRINGS = 2400


def fit_pairing(dates: Dates, timing: Timing | None, now: datetime) -> tuple[Pairing, datetime | None]:
    """Sample the function `dates` on a DAG's firings, and return the pairing that gives the same results.

    The second value is the first logical date that the pairing knows, if the DAG has earlier ones, and otherwise None.
    Raises `JmError` if no pairing fits.
    """

    @cache
    def shifts(firing: Firing) -> Shifts:
        return tuple(sorted({(date - firing.logical).total_seconds() for date in dates(firing)}))

    def fit(firings: Iterable[Firing], period: int) -> Pairing | None:
        table: dict[int, Shifts] = {}
        same = all(table.setdefault(pairing_key(f.logical, period), shifts(f)) == shifts(f) for f in firings)
        return Pairing.of(period, table) if same else None

    if not timing:
        moments = (period_start(now, QUARTER) + n * (DAY + _DRIFT) for n in range(_SAMPLED_DAYS))
        if not (pairing := fit((Firing(moment, moment) for moment in moments), 1)):
            raise JmError("depends on the date, and the DAG has no time schedule")
        return pairing, None
    now = min(now, timing.end or now)
    if timing.schedule.frequency <= Frequency.DAILY:
        begin = max(period_start(now, QUARTER) - QUARTER, timing.start or EPOCH)
        sample = _sample(timing, begin)
        if pairing := fit(sample, 1):
            return pairing, None
        week = list(islice(_firings(timing, begin, begin + 8 * DAY), _WEEK_OF_FIRINGS))
        for period in (DAY, 7 * DAY)[: 1 + (len(week) < _WEEK_OF_FIRINGS)]:
            if pairing := fit([*sample, *week], period // SECOND):
                return pairing, None
    try:
        listed = list_firings(lambda moment: _firings(timing, moment, moment + 40 * 366 * DAY), timing.start, now)
    except JmError:
        raise JmError("has no daily or weekly pattern, and the DAG fires too often to list its dates") from None
    if pairing := fit(listed, 1):
        return pairing, None
    whole = timing.is_before_start(timing.schedule.before(listed[0].fire))
    table = {pairing_key(firing.logical, 0): shifts(firing) for firing in listed}
    return Pairing.of(0, table), None if whole else listed[0].logical


def _firings(timing: Timing, first: datetime, last: datetime) -> Iterator[Firing]:
    for fire in timing.schedule.firings(first, last):
        if timing.is_after_end(fire):
            return
        if not timing.is_before_start(fire):
            yield Firing(fire, timing.logical_date(fire))


def _sample(timing: Timing, begin: datetime) -> list[Firing]:
    """Pick the first day's firings, one of each day for over a year, and one a month back to the start date."""
    days = [begin + n * DAY for n in range(_SAMPLED_DAYS)]
    days += [begin - n * DAY for n in range(1, min((begin - (timing.start or begin)).days, 7300), 29)]
    moments = days if timing.schedule.by_day else [day + n * _DRIFT % DAY for n, day in enumerate(days)]
    spread = (firing for moment in moments for firing in islice(_firings(timing, moment, moment + DAY), 1))
    return [*islice(_firings(timing, begin, begin + DAY), 100), *spread]
