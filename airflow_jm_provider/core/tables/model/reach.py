"""How far back the runs of a table write, for its own `lookback` or for that of a table which it is built from."""

from __future__ import annotations

from datetime import date, datetime
from functools import cache

from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.tables.model.dates import FAR_DAY
from airflow_jm_provider.core.tables.model.table import Read, Table


def looks_back(table: Table) -> bool:
    return any(each.spec.lookback for each in table.ancestry())


def earlier_cycles(table: Table, day: date) -> list[datetime]:
    """Those that the run of this business date may write again, ascending."""

    @cache
    def first(table: Table, day: date) -> date:
        unseen = table.date_before(day) + DAY
        theirs = (first(upstream, unseen) for upstream in table.upstreams.values() if looks_back(upstream))
        return min([own_lookback(table, day), *theirs])

    schedule = table.spec.trigger.schedule
    return list(schedule.cycles_of_dates(first(table, day), day - DAY))


def own_lookback(table: Table, day: date) -> date:
    """The first date that the run of this business date writes whether or not a logical input has changed."""
    # Counted from the cycle before, so that a weekly table also rewrites the week before.
    return table.date_before(day) + DAY * (1 - table.spec.lookback_days)


def precedes_rewrite(read: Read) -> bool:
    """Whether it reads only earlier dates, which the other table's run of the same night may yet rewrite."""
    return bool(read.dates.limits) and read.dates.bounds(FAR_DAY)[1] < FAR_DAY and looks_back(read.table)
