"""Our two tables in the warehouse: `jm_tables` lists each view's physical tables, `jm_fields` is the ledger."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import lru_cache

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.database import Database
from airflow_jm_provider.core.tables.ledger import Entry, Ledger, LedgerReader
from airflow_jm_provider.core.tables.model import Stamp, Table
from airflow_jm_provider.core.tables.relations import Layout

FORMAT = 1
TABLES, FIELDS = "jm_tables", "jm_fields"


@dataclass
class Registration:
    layouts: dict[str, Layout] = field(default_factory=dict)
    #: The digest of the view's query, and its columns with their types.
    view: str = ""
    columns: list[str] = field(default_factory=list)


def create_records(db: Database) -> None:
    if len(db.existing([TABLES, FIELDS])) == 2:
        return
    text, options = (
        ("LONGTEXT", " CHARACTER SET utf8mb4 COLLATE utf8mb4_bin") if db.dialect == "mysql" else ("TEXT", "")
    )
    db.run(
        f"CREATE TABLE IF NOT EXISTS {TABLES} (table_name VARCHAR(63) NOT NULL PRIMARY KEY, format INTEGER NOT NULL, "
        f"registration {text} NOT NULL){options}"
    )
    db.run(
        f"CREATE TABLE IF NOT EXISTS {FIELDS} (table_name VARCHAR(63) NOT NULL, ds {db.date_type} NOT NULL, "
        "field_name VARCHAR(63) NOT NULL, format INTEGER NOT NULL, physical VARCHAR(63) NOT NULL, stamp TEXT NOT NULL, "
        "token VARCHAR(32) NOT NULL, inputs VARCHAR(32) NOT NULL, written_at VARCHAR(32) NOT NULL, "
        f"PRIMARY KEY (table_name, ds, field_name)){options}"
    )


def read_registration(db: Database, table: Table) -> Registration | None:
    for version, text in db.run(
        f"SELECT format, registration FROM {TABLES} WHERE table_name = {db.literals(table.name)}"
    ):
        _check_format(version)
        data = json.loads(text)
        return Registration(
            {n: Layout(**layout) for n, layout in data["layouts"].items()}, data["view"], data["columns"]
        )
    return None


def registered(db: Database, names: Collection[str]) -> set[str]:
    """Which of these names, in lower case, are views of ours."""
    query = f"SELECT LOWER(table_name) FROM {TABLES} WHERE LOWER(table_name) IN ({{}})"
    return {row[0] for row in db.run(query.format(db.literals(*names)))} if names else set()


def write_registration(db: Database, table: Table, registration: Registration) -> None:
    db.run(f"DELETE FROM {TABLES} WHERE table_name = {db.literals(table.name)}")
    text = json.dumps(asdict(registration), ensure_ascii=False)
    db.run(f"INSERT INTO {TABLES} VALUES ({db.literals(table.name, FORMAT, text)})")


def placements(db: Database, table: Table) -> dict[str, set[str]]:
    """Each physical table, with the fields whose latest value it holds on some date."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    where = f"table_name = {db.literals(table.name)}"
    for physical, name in db.run(f"SELECT DISTINCT physical, field_name FROM {FIELDS} WHERE {where}"):
        found[physical].add(name)
    return found


def forget_physical(db: Database, table: Table, physical: str) -> None:
    db.run(f"DELETE FROM {FIELDS} WHERE table_name = {db.literals(table.name)} AND physical = {db.literals(physical)}")


def write_entries(db: Database, table: Table, day: date, entries: Mapping[str, Entry]) -> None:
    now = utcnow().isoformat(timespec="seconds")
    rows = (
        db.literals(
            table.name,
            day,
            name,
            FORMAT,
            e.physical,
            json.dumps(asdict(e.stamp), ensure_ascii=False),
            e.token,
            e.inputs,
            now,
        )
        for name, e in entries.items()
    )
    # An upsert locks only these rows, where a delete could lock the neighbours that other groups are writing.
    changed = ("format", "physical", "stamp", "token", "inputs", "written_at")
    if db.dialect == "mysql":
        otherwise = "ON DUPLICATE KEY UPDATE " + ", ".join(f"{name} = VALUES({name})" for name in changed)
    else:
        updates = ", ".join(f"{name} = excluded.{name}" for name in changed)
        otherwise = f"ON CONFLICT (table_name, ds, field_name) DO UPDATE SET {updates}"
    db.run(f"INSERT INTO {FIELDS} VALUES {', '.join(f'({row})' for row in rows)} {otherwise}")


def read_entries(db: Database, tables: Iterable[Table], first: date, last: date) -> Ledger:
    found: defaultdict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
    if (names := [table.name for table in tables]) and db.existing([FIELDS]):
        for table_name, day, name, version, physical, stamp, token, inputs in db.run(
            f"SELECT table_name, ds, field_name, format, physical, stamp, token, inputs FROM {FIELDS} WHERE table_name "
            f"IN ({db.literals(*names)}) AND ds BETWEEN {db.literals(first)} AND {db.literals(last)}"
        ):
            _check_format(version)
            found[table_name, str(day)][name] = Entry(_stamp(stamp), physical, token, inputs)
    return lambda table, day: found.get((table.name, str(day)), {})


def ledger_reader(connect: Callable[[str], AbstractContextManager[Database]]) -> LedgerReader:
    """Reads each connection's ledger in one query."""

    def read(tables: list[Table], first: date, last: date) -> Ledger:
        ledgers = {}
        for connection in {table.connection for table in tables}:
            with connect(connection) as db:
                ledgers[connection] = read_entries(db, (t for t in tables if t.connection == connection), first, last)
        return lambda table, day: ledgers[table.connection](table, day)

    return read


@lru_cache(maxsize=65536)
def _stamp(text: str) -> Stamp:
    return Stamp(**json.loads(text))


def _check_format(version: int) -> None:
    if version > FORMAT:
        raise JmError(f"this warehouse was written in format {version}; upgrade airflow-jm-provider to read it")
