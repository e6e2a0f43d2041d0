"""Where rows are only ever added, deletes those that no reader can see any more."""

from __future__ import annotations

import time
from collections.abc import Collection
from datetime import date

from airflow_jm_provider.core.engines.base import WRITE, Engine
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.records.entries import REMOVED
from airflow_jm_provider.core.tables.sql.relations import of_writes, on_dates
from airflow_jm_provider.core.tables.sql.target import first_stem_at

_ORPHANED_AFTER_SECONDS = 7 * 86400


def written_long_ago() -> str:
    """A condition on rows whose task cannot still be at work."""
    return f"{WRITE} < {first_stem_at(time.time() - _ORPHANED_AFTER_SECONDS)}"


def sweep(
    db: Engine, table: Table, days: Collection[date], history: store.History, own: set[str], current: Collection[str]
) -> None:
    """Deletes the rows that a later write has replaced, and those of a task that died long ago.

    :param own: The physical tables that this task has written.
    :param current: Those of all the table's nodes. The other nodes sweep their own.
    """
    live = {(entry.physical, entry.token) for day in days for entry in history.records(table, day).values()}
    dead = history.writes - live
    with_dead_rows = {physical for physical, _ in dead}
    older = with_dead_rows - own - {*current, REMOVED}  # the user may have dropped these
    for physical in sorted((with_dead_rows & own) | (db.relations(older).keys() if older else set())):
        gone, kept = (of_writes([token for each, token in writes if each == physical]) for writes in (dead, live))
        where = f"{on_dates(db, days)} AND ({gone} OR ({written_long_ago()} AND NOT ({kept})))"
        db.run(f"DELETE FROM {db.ours(physical)} WHERE {where}")
