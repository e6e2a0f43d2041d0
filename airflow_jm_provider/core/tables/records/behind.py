"""The list of dates that have been written since they were last copied into a table's wide copy."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import date
from uuid import uuid4

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.sql.relations import on_dates
from airflow_jm_provider.core.tables.sql.target import as_date


def add(db: Engine, name: str, days: Collection[date]) -> None:
    """Lists these dates of the named table, under a new mark."""
    if days:
        store.write_copied(db, store.list_of(name), dict.fromkeys(sorted(days), ("", uuid4().hex)))


def add_all(db: Engine, table: Table) -> None:
    """Lists every date that the table has."""
    add(db, table.name, [as_date(day) for (day,) in db.run(f"SELECT DISTINCT {DS} {store.from_records(db, table)}")])


def dates(db: Engine, name: str) -> str:
    """A query for the listed dates."""
    return f"SELECT {DS} FROM {_listed(db, name)}"


def marks(db: Engine, table: Table, fields: Collection[str]) -> str:
    """A query for each listed date: its mark, how many of these fields it has, and when the last was written."""
    listed = f"SELECT {DS}, inputs AS mark FROM {_listed(db, table.name)}"
    own = f"{store.from_records(db, table)} AND field_name IN ({db.literals(fields)}) AND records.{DS} = listed.{DS}"
    return f"SELECT {DS}, mark, (SELECT COUNT(*) {own}), (SELECT MAX(written_at) {own}) FROM ({listed}) AS listed"


def still_marked(db: Engine, name: str, read: Mapping[date, str]) -> list[date]:
    """Those of these dates that are still listed with these marks."""
    found = db.run(f"SELECT {DS}, inputs FROM {_listed(db, name)} AND {on_dates(db, read)} ORDER BY {DS}")
    return [as_date(day) for day, mark in found if read[as_date(day)] == mark]


def remove(db: Engine, name: str, read: Mapping[date, str]) -> None:
    """Takes these dates off the list, unless a write has given them another mark."""
    pairs = ", ".join(f"({db.literals(pair)})" for pair in read.items())
    db.run(f"DELETE FROM {_listed(db, name)} AND {on_dates(db, read)} AND ({DS}, inputs) IN ({pairs})")


def _listed(db: Engine, name: str) -> str:
    return f"{db.ours(store.fields_of(db))} WHERE table_name = {db.literal(store.list_of(name))} AND field_name = ''"
