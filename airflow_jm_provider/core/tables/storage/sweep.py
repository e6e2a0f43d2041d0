"""Where rows are only ever added, deletes those that no reader can see any more."""

from __future__ import annotations

import time
from collections.abc import Collection
from datetime import date

from airflow_jm_provider.core.engines.base import WRITE, Engine
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.sql.relations import on_dates

_ORPHANED_AFTER_SECONDS = 7 * 86400


def written_long_ago() -> str:
    """A condition on rows whose task cannot still be at work."""
    return f"{WRITE} < '{int(time.time()) - _ORPHANED_AFTER_SECONDS:08x}'"


def sweep(db: Engine, table: Table, days: Collection[date], history: store.History, targets: Collection[str]) -> None:
    """Deletes the rows that a later write has replaced, and those of a task that died long ago.

    :param targets: Physical tables that are known to exist.
    """
    live = {(entry.physical, entry.token) for day in days for entry in history.records(table, day).values()}
    dead = history.writes - live
    older = {physical for physical, _ in dead} - set(targets)  # the user may have dropped these
    for physical in {physical for physical, _ in dead} - (older - db.relations(older).keys() if older else set()):
        gone = db.literals([token for each, token in dead if each == physical])
        kept = db.literals(["", *(token for each, token in live if each == physical)])
        long_ago = f"{written_long_ago()} AND {WRITE} NOT IN ({kept})"
        where = f"{on_dates(db, days)} AND ({WRITE} IN ({gone}) OR ({long_ago}))"
        db.run(f"DELETE FROM {db.ours(physical)} WHERE {where}")
