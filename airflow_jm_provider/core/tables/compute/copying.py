"""Brings a table's wide copy up to date, once the last node of a run has written its dates."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import partial

from airflow_jm_provider.core.cycles.times import date_spans, utcnow
from airflow_jm_provider.core.engines.base import DS, WRITE, Engine
from airflow_jm_provider.core.errors import short_list
from airflow_jm_provider.core.tables.compute.inputs import read_table_records
from airflow_jm_provider.core.tables.model.table import Node, Table
from airflow_jm_provider.core.tables.records import places, store
from airflow_jm_provider.core.tables.sql.relations import nested, on_dates
from airflow_jm_provider.core.tables.sql.target import Rows, Target, as_date, new_stem
from airflow_jm_provider.core.tables.storage.copies import DIFFERS, WideCopy
from airflow_jm_provider.core.tables.storage.structure import Structure

#: A date that nobody has written for this long is no longer some other task's to copy.
_AT_REST = timedelta(hours=1)
#: About the most rows that a task copies beside those of its own dates.
_SPARE_ROWS = 20_000_000

#: Gives the table's other nodes whose tasks have not ended in this run, each with the time that the run started.
Unfinished = Callable[[], Mapping[Node, datetime]]


def refresh_copy(
    db: Engine,
    table: Table,
    days: Sequence[date],
    dag_version: str = "",
    unfinished: Unfinished = dict,
    now: datetime | None = None,
) -> None:
    """Copies the dates that a node has just written, and some of those that earlier tasks have left."""
    if (enough := db.copies_from_rows) is None or not table.spec.wide_copy or len(table.nodes) == 1:
        return
    db, waited_for = places.storage(db, table), unfinished()
    entries = read_table_records(db, table, days[-1:])(table, days[-1])
    for node, since in waited_for.items():
        if not ((entry := entries.get(min(node.names))) and entry.written and entry.written >= since):
            return  # that node will do it
    rows, known = max((entry.rows or 0 for entry in entries.values()), default=0), store.registration_at(db, table)
    if not known or not (known.copy or rows * store.count_dates(db, table, known.owned) >= enough):
        return
    db.prepare_to_write()
    # The marks are read before all that is copied, so that they are never newer than it.
    marks = _due(WideCopy(db, table, known), days, max(1, _SPARE_ROWS // max(rows, 1)), now or utcnow())
    structure = Structure(db, table, days[0], False, dag_version, starts_copy=True)
    same_fields = structure.synchronise({}).owned == known.owned
    if marks and same_fields and (view := structure.view) and view.copy:
        due = sorted(marks)
        db.log(f"Joining the nodes of {short_list(date_spans(due))} into the wide copy.")
        for part in (due[n : n + db.dates_at_once] for n in range(0, len(due), db.dates_at_once)):
            db.patiently(partial(_copy, view.copy, view.of_nodes(), {day: marks[day] for day in part}))
        if db.atomic:  # its view names the dates that are not copied
            structure.synchronise({})


def _due(copy: WideCopy, own: Collection[date], spare: int, now: datetime) -> dict[date, str]:
    """The dates to copy, with their marks. One that lacks a field waits a while for that field's node."""
    found = copy.db.run(f"SELECT {DS}, mark, fields, written FROM {copy.dates()} WHERE {DIFFERS} ORDER BY {DS} DESC")
    marks, others = dict[date, str](), list[tuple[date, str]]()
    for stored, mark, fields, written in found:
        day, whole = as_date(stored), fields == len(copy.known.owned)
        if whole and day in own:
            marks[day] = mark
        elif (whole and not copy.name) or not written or datetime.fromisoformat(written) < now - _AT_REST:
            others.append((day, mark))
    return marks | dict(others[: min(spare, copy.db.dates_at_once)])


def _copy(copy: WideCopy, of_nodes: str, marks: Mapping[date, str]) -> None:
    db, days, view = copy.db, list(marks), copy.known.columns
    target = Target(db, copy.name, copy.known.layouts[copy.name], days, new_stem())
    query = f"SELECT * FROM {nested(of_nodes)} AS joined WHERE {on_dates(db, days)}"
    # With neither partitions nor indexes, a reader can pass over other dates only if each lies in one piece.
    query += f" ORDER BY {DS}" if db.atomic and not db.has_indexes and len(days) > 1 else ""
    with db.transaction():
        if db.atomic:
            db.run(target.delete(), logged=True)
        for statement in target.inserts(
            [Rows(days, query, dated=True)], [n for n in target.layout.columns if n in view]
        ):
            db.run(statement, logged=True)
        store.write_copied(db, copy.name, {day: (target.token(day), mark) for day, mark in marks.items()})
        if not db.atomic:
            older = f"{on_dates(db, days)} AND {WRITE} < {int(target.token(min(days)))}"
            db.run(f"DELETE FROM {db.ours(copy.name)} WHERE {older}")
