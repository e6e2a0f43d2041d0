"""Gives a logical table its place before a write, and takes its rows and records along when `storageSchema` changes."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import places, store
from airflow_jm_provider.core.tables.records.store import Registration
from airflow_jm_provider.core.tables.storage.publishing import Views
from airflow_jm_provider.core.tables.storage.view import View


def settle(db: Engine, table: Table, dag_version: str = "", inputs: Collection[Table] = ()) -> Engine:
    """Makes the table's schema ready for a write, and returns the connection in that schema.

    :param inputs: Tables whose records are needed next. The same query finds their schemas.
    """
    stated = places.stated_storage(db, table)
    places.locate(db, {table, *inputs})
    if db.places.setdefault(table.name, places.Place(stated)).schema != stated:
        move(db, table, dag_version)
    place = db.places[table.name]
    if not place.registered:
        db.patiently(partial(_furnish, db.at(stated), table))
    return db.at(place.schema)


def move(db: Engine, table: Table, dag_version: str) -> None:
    """Moves the table to its stated schema, unless a later definition has run. It first finishes an unfinished move."""
    known = store.read_registration(db, table) or Registration()
    if known.moving_to:
        _go(db, table, known.moving_to, dag_version)
    if not known.is_older(table, dag_version):
        _go(db, table, places.stated_storage(db, table), dag_version)


def _furnish(db: Engine, table: Table) -> None:
    """Creates the schema and the tables of records, where they are missing."""
    wanted = [places.tables_of(db), places.fields_of(db)]
    wanted += [places.marker_of(db)] if db.schema != places.home(db, table) else []
    if missing := set(wanted) - db.relations(wanted).keys():
        with db.transaction("our records"):
            if db.schema != db.home:
                db.create_schema()
            store.create_records(db)
            if places.marker_of(db) in missing:
                db.create_records(places.marker_of(db), {"unused": "INTEGER"}, ["unused"])


def _go(db: Engine, table: Table, schema: str, dag_version: str) -> None:
    old, new = places.storage(db, table), db.at(schema)
    if old.schema != schema:
        db.patiently(partial(_furnish, new, table))
        db.patiently(partial(_carry, old, new, table, dag_version))
        db.places[table.name] = places.Place(schema, registered=True)


def _carry(old: Engine, new: Engine, table: Table, dag_version: str) -> None:
    """Each step can be done again, so the next task finishes what a dead one began."""
    with old.transaction(store.structure_lock(table.name)):
        if not (known := store.registration_at(old, table)):
            return  # another task has moved it
        here, there = old.relations(known.layouts), new.relations(known.layouts)
        for name in sorted(here.keys() & there.keys()) if not known.moving_to else ():
            raise JmError(f"the schema `{new.schema}` has a table `{name}` that is not ours; rename it")
        if not known.moving_to:
            known.moving_to = new.schema
            known.follow(table, dag_version)  # so that a run on the definition before does not move it back
            store.write_registration(old, table.name, known)
        old.log(f"Moving the physical tables and records of `{table.name}` from `{old.schema}` to `{new.schema}`.")
        for name in sorted(here):
            try:
                old.move_table(name, known.layouts[name].columns, new.schema)
            except Exception:
                if old.atomic or old.relations([name]):  # with no locks, another task may have been quicker
                    raise
        if not store.registration_at(new, table):
            _register(old, new, table, known)
        store.erase(old, table.name, *known.layouts)


def _register(old: Engine, new: Engine, table: Table, known: Registration) -> None:
    store.copy_entries(old, new, [table.name, known.copy, store.list_of(table.name)])
    known.home, known.storage, known.moving_to = "" if new.schema == new.home else new.home, new.schema, ""
    known.view = ""
    new.places[table.name] = places.Place(new.schema)
    try:
        # The views name the old schema, and the node may yet fail before it comes to them.
        existing, placed = new.relations(known.layouts), store.placements(new, table)
        view = View(new, table, known, placed) if known.columns else None
        if view and view.held and view.held.keys() <= existing.keys():
            Views(new, table, known).redirect(view)
        store.write_registration(new, table.name, known)
    finally:
        new.places[table.name] = places.Place(old.schema, registered=True)
