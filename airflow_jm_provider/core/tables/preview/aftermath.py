"""Works out the backfill that deploying edited definitions would need."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from datetime import date, datetime
from typing import Any

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import places, renames, store
from airflow_jm_provider.core.tables.records.entries import REMOVED, Staleness
from airflow_jm_provider.core.tables.sql.target import as_date

Span = tuple[date, date]


def needed_backfill(
    db: Engine, tried: Mapping[Table, Sequence[date]], others: Collection[Table], staleness: Staleness, now: datetime
) -> dict[str, Any] | None:
    """Return the fields and dates that would be stale, and the command that rebuilds them. None if there are none.

    It looks only at the tried dates and at each table's latest, since an edit makes all other dates stale alike.
    """
    readers = [table for table in others if table not in tried and not tried.keys().isdisjoint(table.ancestry())]
    spans = {table: span for table in (*tried, *readers) if (span := _computed_span(db, table))}
    needs: dict[Table, list[str]] = {}
    if ends := [last for _, last in spans.values()]:
        latest = Staleness(store.records_reader(lambda _: nullcontext(db)), spans, min(ends), max(ends))
        for table, (_, last) in spans.items():
            causes = [staleness.on(table, day) for day in tried.get(table, ()) if staleness.records(table, day)]
            if stale := set(latest.on(table, last)).union(*causes):
                needs[table] = [name for name in table.fields if name in stale]
    for table in (table for table in tried if table not in spans):
        needs[table], spans[table] = list(table.fields), _owed_span(table, tried[table], now)
    if not needs:
        return None
    roots = [table for table in needs if len(needs.keys() & table.ancestry()) == 1]
    tables = [
        {"table": table.dag_id, "fields": names, "from": str(spans[table][0]), "to": str(spans[table][1])}
        for table, names in needs.items()
    ]
    dates = "--from", str(min(spans[table][0] for table in roots)), "--to", str(max(spans[table][1] for table in roots))
    command = ["airflow-jm", "backfill", "run", *(table.dag_id for table in roots), "--stale", *dates]
    return {"tables": tables, "command": shlex.join([*command, "--downstream", "all"])}


def _computed_span(db: Engine, table: Table) -> Span | None:
    """Return the first and last date that production has of the table."""
    kept = f"physical <> {db.literal(REMOVED)}"
    ends = [
        as_date(day)
        for each in renames.selves(table)
        if places.locate(db, [each])
        for day in db.run(f"SELECT MIN({DS}), MAX({DS}) {store.from_records(db, each)} AND {kept}")[0]
        if day
    ]
    return (min(ends), max(ends)) if ends else None


def _owed_span(table: Table, tried: Sequence[date], now: datetime) -> Span:
    """Return the first and last date that a new table should have."""
    trigger, schedule = table.spec.trigger, table.spec.trigger.schedule
    first = schedule.business_date(schedule.at_or_after(trigger.start)) if trigger.start else tried[0]
    last = schedule.business_date(schedule.at_or_before(min(now, trigger.end or now)))
    return min(first, tried[0]), max(last, tried[0])
