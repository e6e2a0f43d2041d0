"""Brings a table's wide copy up to date, once the last node of a run has written its dates."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

from airflow_jm_provider.core.cycles.times import date_spans, utcnow
from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.errors import short_list
from airflow_jm_provider.core.tables.compute.batch import hold_dates
from airflow_jm_provider.core.tables.compute.inputs import read_table_records
from airflow_jm_provider.core.tables.model.table import Node, Table
from airflow_jm_provider.core.tables.records import behind, places, store
from airflow_jm_provider.core.tables.records.registration import Registration
from airflow_jm_provider.core.tables.sql.target import as_date
from airflow_jm_provider.core.tables.storage.copies import Marks, WideCopy
from airflow_jm_provider.core.tables.storage.structure import Structure

#: A date that nobody has written for this long is no longer some other task's to copy.
_AT_REST = timedelta(hours=1)
#: About the most rows that a task copies beside those of its own dates.
_SPARE_ROWS = 20_000_000
#: How long it tries to start a copy while others use the table.
_START_SECONDS = 3

#: Gives the table's other nodes whose tasks have not ended in this run, each with the time that the run started.
Unfinished = Callable[[], Mapping[Node, datetime]]


def refresh_copy(
    db: Engine,
    table: Table,
    days: Sequence[date],
    dag_version: str = "",
    unfinished: Unfinished = dict,
    now: datetime | None = None,
    in_backfill: bool = False,
) -> None:
    """Copies the dates that a node has just written, and some of those that earlier tasks have left."""
    if db.copies_from_rows is None or not table.spec.wide_copy or len(table.nodes) == 1:
        return
    db, waited_for = places.storage(db, table), unfinished()
    entries = read_table_records(db, table, days[-1:])(table, days[-1])
    for node, since in waited_for.items():
        if not ((entry := entries.get(min(node.names))) and entry.written and entry.written >= since):
            return  # that node will do it
    rows, known = max((entry.rows or 0 for entry in entries.values()), default=0), store.registration_at(db, table)
    if not known:
        return
    is_new = not (known.copied if db.lists_dates_behind else known.copy)
    if is_new and not _needs(db, table, known, rows, in_backfill):
        return
    db.prepare_to_write()
    structure = Structure(db, table, days[0], False, dag_version, starts_copy=not db.lists_dates_behind)
    if is_new and db.lists_dates_behind and not _start(structure):
        return
    # The marks are read before all that is copied, so that they are never newer than it.
    query = behind.marks(db, table, known.owned) if db.lists_dates_behind else Marks(db, table, known).behind()
    found = db.run(f"{query} ORDER BY {DS} DESC")
    spare = min(max(1, _SPARE_ROWS // max(rows, 1)), db.dates_at_once)
    marks = _due(found, len(known.owned), days, spare, is_new, now or utcnow())
    same_fields = structure.synchronise({}).owned == known.owned
    if marks and same_fields and (view := structure.view) and view.copy:
        due = sorted(marks)
        db.log(f"Joining the nodes of {short_list(date_spans(due))} into the wide copy.")
        for part in (due[n : n + db.dates_at_once] for n in range(0, len(due), db.dates_at_once)):
            db.patiently(partial(_fill, view.copy, view.of_nodes(), {day: marks[day] for day in part}))
        if db.atomic and not db.lists_dates_behind:  # its view names the dates that are not copied
            structure.synchronise({})


def _needs(db: Engine, table: Table, known: Registration, rows: int, in_backfill: bool) -> bool:
    """Whether a table that has no copy gets one now. `rows` are those of one date."""
    if db.lists_dates_behind and in_backfill and table.spec.sources and not known.anchor:
        return False  # the backfill of an edit is likely to give it an anchor again, which then takes the copy
    return rows * store.count_dates(db, table, known.owned) >= (db.copies_from_rows or 0)


def _start(structure: Structure) -> bool:
    """Makes the view read a new copy, with all its dates listed as behind. It gives way to readers and writers."""
    hasty = copy(structure.db)
    hasty.patience = _START_SECONDS
    try:
        replace(structure, db=hasty, starts_copy=True).synchronise({})
    except TimeoutError:
        hasty.log("The table is in use, so a later run will start its wide copy.")
        return False
    return True


def _due(
    found: Iterable[Sequence[Any]], all_fields: int, own: Collection[date], spare: int, is_new: bool, now: datetime
) -> dict[date, str]:
    """Of the dates behind, those to copy, with their marks. One that lacks a field waits a while for its node."""
    marks, others = dict[date, str](), list[tuple[date, str]]()
    for stored, mark, fields, written in found:
        day, whole = as_date(stored), fields == all_fields
        if whole and day in own:
            marks[day] = mark
        elif (whole and is_new) or not written or datetime.fromisoformat(written) < now - _AT_REST:
            others.append((day, mark))
    return marks | dict(others[:spare])


def _fill(wide: WideCopy, of_nodes: str, marks: Mapping[date, str]) -> None:
    with wide.db.transaction():
        hold_dates(wide.db, wide.table, wide.holder, marks)
        wide.fill(of_nodes, marks)
