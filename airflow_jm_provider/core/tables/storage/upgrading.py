"""Completes and corrects the entries that format 1 wrote, before a node writes beside them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import date

from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.engines.declarations import split_type
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import format_1, store
from airflow_jm_provider.core.tables.records.entries import FORMAT, Entry, keys_of
from airflow_jm_provider.core.tables.records.registration import Registration
from airflow_jm_provider.core.tables.sql.relations import Layout
from airflow_jm_provider.core.tables.sql.target import measure_date


def measure_old_dates(db: Engine, table: Table, known: Registration) -> None:
    """Records each date's rows and keys, which format 1 did not, and puts the registration in today's format."""
    measured: dict[tuple[str, date], tuple[int, int, object]] = {}

    def with_keys(day: date, name: str, entry: Entry) -> Entry:
        if (at := (entry.physical, day)) not in measured:
            measured[at] = measure_date(db, entry.physical, known.layouts[entry.physical], day)
        rows, _, checksum = measured[at]
        return replace(entry, rows=rows, keys=keys_of(rows, checksum) if table.spec.sources else "")

    _amend(db, table, with_keys)
    known.null_keys, known.format = any(nulls for _, nulls, _ in measured.values()), FORMAT


def disown_miscollated(db: Engine, table: Table, physical: str, old: Layout, new: Layout) -> None:
    """Makes stale the texts that format 1 stored under the default collation, although their source has another."""
    wrong = {name for name, kind in new.columns.items() if split_type(kind)[1] and not split_type(old.columns[name])[1]}
    key_changed = not wrong.isdisjoint(new.keys)

    def judged(day: date, name: str, entry: Entry) -> Entry:
        misread = entry.format == 1 and entry.physical == physical and (key_changed or name in wrong)
        return format_1.disowned(entry, key_changed) if misread else entry

    if wrong:
        _amend(db, table, judged)


def _amend(db: Engine, table: Table, change: Callable[[date, str, Entry], Entry]) -> None:
    for (_, day), entries in store.read_entries(db, {table: store.ALL_DATES}).items():
        changed = {n: new for n, old in entries.items() if old.format == 1 and (new := change(day, n, old)) != old}
        if changed:
            store.write_entries(db, table, day, changed)
