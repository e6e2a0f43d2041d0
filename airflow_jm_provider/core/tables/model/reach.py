"""How far back a table's run rewrites dates, because of its own `lookback` or that of a table which it reads."""

from __future__ import annotations

from datetime import date, datetime
from functools import cache

from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.tables.model.dates import FAR_DAY, Dates
from airflow_jm_provider.core.tables.model.table import Read, Table


def date_before(table: Table, day: date) -> date:
    """Return the business date of the table's last cycle before this business date."""
    return Read(table, Dates()).window(day - DAY)[0]


def has_lookback(table: Table) -> bool:
    """Return whether the table, or any table that it is built from, has a `lookback`."""
    return any(each.spec.lookback for each in table.ancestry())


def earlier_cycles(table: Table, day: date) -> list[datetime]:
    """Return the earlier cycles that the run of this business date may write again, in order."""

    @cache
    def first(table: Table, day: date) -> date:
        unseen = date_before(table, day) + DAY
        theirs = (first(upstream, unseen) for upstream in table.upstreams.values() if has_lookback(upstream))
        return min([lookback_start(table, day), *theirs])

    schedule = table.spec.trigger.schedule
    return list(schedule.cycles_of_dates(first(table, day), day - DAY))


def lookback_start(table: Table, day: date) -> date:
    """Return the first date that the run of this business date writes, even if no logical table has changed."""
    # It is counted from the previous cycle, so that a weekly table also rewrites the week before.
    return date_before(table, day) + DAY * (1 - table.spec.lookback_days)


def precedes_rewrite(read: Read) -> bool:
    """Return whether only earlier dates are read, which the other table's run of the same night may yet rewrite."""
    return bool(read.dates.limits) and read.dates.bounds(FAR_DAY)[1] < FAR_DAY and has_lookback(read.table)
