"""Removes a table's old dates. Their entries stay, marked as removed, so that what was built on them can be judged."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from airflow_jm_provider.core.cycles.times import DAY, date_spans
from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.errors import short_list
from airflow_jm_provider.core.tables.compute.batch import hold_dates
from airflow_jm_provider.core.tables.compute.inputs import read_table_records
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import behind, places, store
from airflow_jm_provider.core.tables.records.entries import REMOVED
from airflow_jm_provider.core.tables.sql.relations import on_dates
from airflow_jm_provider.core.tables.sql.target import as_date
from airflow_jm_provider.core.tables.storage.sweep import written_long_ago


def old_dates(db: Engine, table: Table, day: date) -> list[date]:
    """The table's stored dates that are past its retention, counted from a business date."""

    def read() -> list[date]:
        with db.transaction():
            last = db.literal(day - DAY * table.spec.retention_days)
            rows = db.run(f"SELECT DISTINCT {DS} {store.from_records(db, table)} AND {DS} <= {last}")
        return sorted(as_date(each) for (each,) in rows)

    return db.patiently(read) if table.spec.retention else []


def remove_dates(db: Engine, table: Table, days: list[date], needed: Collection[date]) -> None:
    """Removes the ascending `days` from every physical table. `needed` are the other old dates, which stay."""
    most = max(1, min(db.dates_at_once, db.entries_at_once // len(table.owned)))
    for part in (days[start : start + most] for start in range(0, len(days), most)):
        db.patiently(partial(_remove, db, table, part, needed))
        db.log(f"Removed {short_list(date_spans(part))}, past the retention of {table.spec.retention}.")


def _remove(db: Engine, table: Table, days: Sequence[date], needed: Collection[date]) -> None:
    """The entries go first: with no transactions, they are what hides the rows."""
    with db.transaction():
        db = places.storage(db, table)
        for node in table.nodes:
            hold_dates(db, table, node.name, days)
        db.lock(store.records_lock(table.name))
        records, known = read_table_records(db, table, days), store.read_registration(db, table)
        marked = {day: {n: replace(e, physical=REMOVED) for n, e in records(table, day).items()} for day in days}
        if any(marked.values()):
            store.write_dates(db, table, marked)
        if known and known.copied is not None:  # a task may be copying these dates at this moment
            behind.add(db, table.name, days)
        where = on_dates(db, days)
        if not db.atomic:  # also the rows that were left by a task that died just here
            where += f" OR ({DS} < {db.literal(days[0])} AND NOT ({on_dates(db, needed)}) AND {written_long_ago()})"
        for physical in sorted(db.relations(known.layouts) if known else ()):
            db.run(f"DELETE FROM {db.ours(physical)} WHERE {where}", logged=True)
