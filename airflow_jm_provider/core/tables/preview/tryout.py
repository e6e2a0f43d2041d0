"""`table try`: builds edited definitions in a scratch schema on top of production, and compares them with it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from datetime import date, datetime
from typing import Any

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.snapshots import has_undated_main_source
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.preview.aftermath import needed_backfill
from airflow_jm_provider.core.tables.preview.differences import Differences, Side, compare
from airflow_jm_provider.core.tables.preview.scratch import Connect, Scratch
from airflow_jm_provider.core.tables.records import renames, store
from airflow_jm_provider.core.tables.records.entries import Staleness, dates_read
from airflow_jm_provider.core.tables.records.registration import Registration
from airflow_jm_provider.core.tables.storage.publishing import is_ours, look_up

MAX_DATES = 1000
#: Some tables, upstream first, each with its dates.
_Work = dict[Table, list[date]]


def try_table(
    connect: Connect, target: Table, others: Collection[Table], first: date, last: date, now: datetime
) -> dict[str, Any]:
    """Build the target and its stale upstreams for a range of dates, and report how they differ from production.

    `others` are all the documents' tables. The report names those that would need a backfill too.
    """
    if not 0 <= (last - first).days < MAX_DATES:
        raise JmError(f"give a range of 1 to {MAX_DATES:,} dates, the earlier first")
    schedule = target.spec.trigger.schedule
    if not (days := [schedule.business_date(fire) for fire in schedule.cycles_of_dates(first, last)]):
        raise JmError(f"`{target.dag_id}` has no cycle from {first} to {last}; give a longer range")
    report: dict[str, Any] = {"dagId": target.dag_id, "from": str(first), "to": str(last), "tables": [], "fields": []}
    with Scratch.open(connect) as scratch:
        db = scratch.db
        staleness = Staleness(store.records_reader(lambda _: nullcontext(db)), [target], first, last)
        built, read = _plan_work(target, days, staleness)
        report["backfill"] = needed_backfill(db, built, others, staleness, now)
        live = {table: _production(db, table) for table in built}
        for table, dates in read.items():
            renamed = table.renamed or renames.selves(table)[1:]
            if renamed and renames.has_old_names(table, found := store.inherited(db, table)):
                scratch.copy(table, dates, found)
        for table, dates in built.items():
            scratch.build(table, dates)
            shown = [day for day in dates if first <= day <= last] or dates
            view = db.at(scratch.schema).ours(table.name)
            tried = _side(db, table, view, store.read_registration(db, table) or Registration())
            differences = compare(db, live[table], tried, shown)
            report["tables"].append(_table_report(table, shown, differences, staleness, now))
            report["fields"] += _field_reports(table, live[table], differences)
    return report


def _plan_work(target: Table, days: list[date], staleness: Staleness) -> tuple[_Work, _Work]:
    """Return the tables to build, and those that can be read from production because they are fresh there."""
    needed: defaultdict[Table, set[date]] = defaultdict(set, {target: set(days)})
    stale, order = {target}, sorted(target.ancestry(), key=lambda table: (len(table.ancestry()), table.dag_id))
    for table in reversed(order):
        for read, names in (item for node in table.nodes for item in node.reads.items()) if table in stale else ():
            dates = {each for day in needed[table] for each in dates_read(read, day, staleness.records)}
            needed[read.table] |= dates
            fresh = (staleness.records(read.table, day).keys() - staleness.on(read.table, day).keys() for day in dates)
            if not all(names <= each for each in fresh):
                stale.add(read.table)
    work = {table: sorted(needed[table]) for table in order if needed[table]}
    return {t: work[t] for t in work if t in stale}, {t: work[t] for t in work if t not in stale}


def _production(db: Engine, table: Table) -> Side | None:
    """Return the view that readers see now, which may still have its names from before a rename."""
    for name, known in store.inherited(db, table).items():
        for view, query in look_up(db, [view for view in known.views_made() if view[1] == name]).items():
            if is_ours(view, query, known):
                return _side(db, table, db.at(view[0]).ours(name), known)
    return None


def _side(db: Engine, table: Table, view: str, known: Registration) -> Side:
    """Describe a view. The records fill in where an engine lists columns in another case or without types."""
    types = db.describe(f"SELECT * FROM {view} WHERE 1 = 0")
    names = {name.lower(): name for name in (*known.columns, *table.fields)}
    today = {old.lower(): new for old, new in table.renamed.items()}
    columns = {names.get(c.lower(), c): c for c in types if c != DS and c.lower() not in today}
    columns |= {today[column.lower()]: column for column in types if column.lower() in today}
    keys = known.keys or list(next(iter(known.layouts.values())).keys)  # format 1 did not record them
    typed = {name: (column, types[column] or known.columns.get(column, "")) for name, column in columns.items()}
    return Side(view, [table.renamed.get(key, key) for key in keys], typed)


def _table_report(
    table: Table, dates: list[date], found: Differences, staleness: Staleness, now: datetime
) -> dict[str, Any]:
    schedule = table.spec.trigger.schedule
    is_past = dates[0] < schedule.business_date(schedule.at_or_before(now))
    return {
        "table": table.dag_id,
        "dates": list(map(str, dates)),
        "notInProduction": [str(day) for day in dates if not staleness.records(table, day)],
        "pastSnapshot": is_past and has_undated_main_source(table),
        "rows": found.kept + found.added + found.removed,
        "added": found.added,
        "removed": found.removed,
        "samples": found.lone,
    }


def _field_reports(table: Table, live: Side | None, found: Differences) -> Iterator[dict[str, Any]]:
    """Report in how many rows each field differs.

    A row that only one side has differs in every field, and a field that only one side has differs in every row.
    """
    rows, before = found.kept + found.added + found.removed, live.columns if live else {}
    for name in {**table.fields, **before}:
        change = "removed" if name not in table.fields else None if name in before else "added"
        different = rows if change else found.changed.get(name, 0) + found.added + found.removed
        counts = {"rows": rows, "different": different, "change": change}
        yield {"table": table.dag_id, "field": name, **counts, "samples": found.samples.get(name, [])}
