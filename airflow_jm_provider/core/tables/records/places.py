"""Finds the schema that has a logical table's records. It is the stated one, except just after that was edited."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.table import Table


@dataclass
class Place:
    """The schema of a table's records and physical tables."""

    schema: str
    #: Whether the table is known to be on record there.
    registered: bool = False
    pinned: bool = False


def tables_of(db: Engine) -> str:
    """The name of the table of registrations, which is usually `jm_tables`."""
    return f"{db.records}_tables"


def fields_of(db: Engine) -> str:
    """The name of the table of entries, which is usually `jm_fields`."""
    return f"{db.records}_fields"


def marker_of(db: Engine) -> str:
    """The name of an empty table that marks each other schema in which this connection keeps records."""
    return f"{db.records}_home_{digest(db.home)[:8]}"


def pin(db: Engine, table: Table, schema: str) -> None:
    """Makes this connection keep all of the table in that schema, whatever its document and its records say."""
    db.places[table.name] = Place(schema, pinned=True)


def is_pinned(db: Engine, table: Table) -> bool:
    """Whether the table is built in a scratch schema, where no other task writes."""
    return bool(_pinned(db, table))


def home(db: Engine, table: Table) -> str:
    """The schema of the table's views and storage, where its document states none."""
    return _pinned(db, table) or db.home


def stated_storage(db: Engine, table: Table) -> str:
    """The schema in which the table's document wants its physical tables and records."""
    return _pinned(db, table) or _stated(db, table.spec.storage_schema)


def stated_views(db: Engine, table: Table) -> str:
    """The schema in which the table's document wants its views."""
    return _pinned(db, table) or _stated(db, table.spec.view_schema)


def storage(db: Engine, table: Table) -> Engine:
    """The connection, in the schema that has the table's records or will get them."""
    locate(db, [table])
    return db.at(place.schema if (place := db.places.get(table.name)) else stated_storage(db, table))


def locate(db: Engine, tables: Collection[Table]) -> dict[str, list[Table]]:
    """Groups the tables by the schema of their records. Tables without records are left out."""
    stated: defaultdict[str, list[Table]] = defaultdict(list)
    for table in _unplaced(db, tables):
        stated[stated_storage(db, table)].append(table)
    for schema, wanted in stated.items():
        for name, _ in _registered(db.at(schema), wanted, "format"):
            db.places[name] = Place(schema, registered=True)
    for schema in (db.home, *db.schemas_with(marker_of(db))) if _unplaced(db, tables) else ():
        moved = {table.name: table for table in _unplaced(db, tables) if table not in stated[schema]}
        for name, text in _registered(db.at(schema), moved.values(), "registration"):
            data, owner = json.loads(text), [moved[name].dag_id, moved[name].connection]
            if (data.get("home") or schema) == db.home and (data.get("owner") or owner) == owner:
                db.places[name] = Place(schema, registered=True)
    found: defaultdict[str, list[Table]] = defaultdict(list)
    for table in tables:
        if place := db.places.get(table.name):
            found[place.schema].append(table)
    return found


def with_records(db: Engine) -> list[str]:
    """Every schema in which this connection keeps records."""
    return [schema for schema in sorted({db.home, *db.schemas_with(marker_of(db))}) if _has_records(db.at(schema))]


def _has_records(db: Engine) -> bool:
    return len(db.relations([tables_of(db), fields_of(db)])) == 2


def _unplaced(db: Engine, tables: Collection[Table]) -> list[Table]:
    return [table for table in tables if table.name not in db.places]


def _registered(db: Engine, tables: Collection[Table], column: str) -> list[tuple[Any, ...]]:
    """The name of each of these tables that is on record in the engine's schema, with this column of its record."""
    names = db.literals([table.name for table in tables])
    query = f"SELECT table_name, {column} FROM {db.ours(tables_of(db))} WHERE table_name IN ({names})"
    return db.read_if_present([tables_of(db), fields_of(db)], query) if tables else []


def _pinned(db: Engine, table: Table) -> str:
    return place.schema if (place := db.places.get(table.name)) and place.pinned else ""


def _stated(db: Engine, written: str | None) -> str:
    return db.schema_name(written) if written else db.home
