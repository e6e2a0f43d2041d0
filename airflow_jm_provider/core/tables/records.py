"""Our two tables in the warehouse: `jm_tables` describes each view, and `jm_fields` is the ledger."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables import format_1
from airflow_jm_provider.core.tables.ledger import FORMAT, Entry, Ledger, LedgerReader
from airflow_jm_provider.core.tables.model import Stamp, Table
from airflow_jm_provider.core.tables.relations import Layout

_NAME, _SHORT = "VARCHAR(63)", "VARCHAR(32)"
_TABLES_COLUMNS, _TABLES_KEY = {"table_name": _NAME, "format": "INTEGER", "registration": "TEXT"}, ("table_name",)
_FIELDS_COLUMNS = {
    "table_name": _NAME,
    DS: "DATE",
    "field_name": _NAME,
    "format": "INTEGER",
    "physical": _NAME,
    "stamp": "TEXT",
    "token": _SHORT,
    "inputs": _SHORT,
    "written_at": _SHORT,
}
_FIELDS_KEY = ("table_name", DS, "field_name")


@dataclass
class Registration:
    #: The DAG id and the connection of the table that the view belongs to.
    owner: list[str] = field(default_factory=list)
    #: A digest of each definition that has run, in the order in which they came.
    definitions: list[str] = field(default_factory=list)
    #: The latest version of the DAG under which the last of them has run.
    dag_version: str = ""
    #: Every physical table that was ever made for it.
    layouts: dict[str, Layout] = field(default_factory=dict)
    #: The physical table that each node writes, by the node's name.
    current: dict[str, str] = field(default_factory=dict)
    #: The view's key, and its key and fields with their types.
    keys: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    #: The indexes that we made, each with its table and whether it is unique.
    indexes: dict[str, list[Any]] = field(default_factory=dict)
    null_keys: bool = False
    #: The table whose rows the view joins the others to; empty if it groups a union.
    anchor: str = ""
    #: The digest of the view's query.
    view: str = ""
    serial: int = 0
    format: int = FORMAT

    def has_unique_key(self, physical: str) -> bool:
        return [physical, True] in self.indexes.values()


def tables_of(db: Engine) -> str:
    return f"{db.records}_tables"


def fields_of(db: Engine) -> str:
    return f"{db.records}_fields"


def create_records(db: Engine) -> None:
    if len(db.relations([tables_of(db), fields_of(db)])) < 2:
        with db.transaction("our records"):
            db.create_records(tables_of(db), _TABLES_COLUMNS, _TABLES_KEY)
            db.create_records(fields_of(db), {**_FIELDS_COLUMNS, DS: db.date_type}, _FIELDS_KEY)


def read_registration(db: Engine, table: Table) -> Registration | None:
    found = []
    for version, text in db.run(f"SELECT format, registration FROM {db.ours(tables_of(db))} WHERE {_of(db, table)}"):
        _check_format(version)
        data = json.loads(text) if version == FORMAT else format_1.registration(db, table, json.loads(text))
        found.append(Registration(**data | {"layouts": {n: Layout(**each) for n, each in data["layouts"].items()}}))
    if not found:
        return None
    # An engine without locks keeps every version, and two tasks may each have added to the same one.
    *earlier, last = sorted(found, key=lambda each: (each.serial, repr(each)))
    for other in earlier:
        last.layouts = other.layouts | last.layouts
        last.current = (other.current if other.serial == last.serial else {}) | last.current
    return last


def write_registration(db: Engine, table: Table, registration: Registration) -> None:
    registration.serial += 1
    values = db.literals([table.name, FORMAT, json.dumps(asdict(registration), ensure_ascii=False)])
    db.upsert(tables_of(db), list(_TABLES_COLUMNS), _TABLES_KEY, f"({values})")


def registered(db: Engine, names: Collection[str]) -> set[str]:
    """Which of these names, in lower case, are views of ours."""
    query = f"SELECT LOWER(table_name) FROM {db.ours(tables_of(db))} WHERE LOWER(table_name) IN ({db.literals(names)})"
    return {row[0] for row in db.run(query)} if names else set()


def from_ledger(db: Engine, table: Table, in_view: bool = False) -> str:
    """The end of a query on a table's entries, to which conditions can be added with `AND`."""
    ledger = db.latest(db.in_view(fields_of(db)) if in_view else db.ours(fields_of(db)), _FIELDS_KEY)
    return f"FROM {ledger} AS ledger WHERE {_of(db, table)}"


def placements(db: Engine, table: Table) -> dict[str, dict[str, int]]:
    """Each physical table, with the fields whose latest value it holds, and on how many dates."""
    found: defaultdict[str, dict[str, int]] = defaultdict(dict)
    query = f"SELECT physical, field_name, COUNT(*) {from_ledger(db, table)} GROUP BY physical, field_name"
    for physical, name, dates in db.run(query):
        found[physical][name] = dates
    return dict(found)


def count_dates(db: Engine, table: Table, fields: Collection[str]) -> int:
    query = f"SELECT COUNT(DISTINCT {DS}) {from_ledger(db, table)} AND field_name IN ({db.literals(fields)})"
    return int(db.run(query)[0][0])


def writes(db: Engine, table: Table, day: date) -> list[tuple[Any, ...]]:
    """The physical table and token of each write of the date that is still on record, the replaced ones too."""
    where = f"{_of(db, table)} AND {DS} = {db.literal(day)}"
    return db.run(f"SELECT DISTINCT physical, token FROM {db.ours(fields_of(db))} WHERE {where}")


def forget_physical(db: Engine, table: Table, physical: str) -> None:
    db.forget(fields_of(db), _FIELDS_KEY, f"{_of(db, table)} AND physical = {db.literal(physical)}")


def write_entries(db: Engine, table: Table, day: date, entries: Mapping[str, Entry]) -> None:
    write_dates(db, table, {day: entries})


def write_dates(db: Engine, table: Table, dates: Mapping[date, Mapping[str, Entry]]) -> None:
    """The entries of all these dates, in one statement."""
    rows = []
    for day, name, entry in ((day, *each) for day, entries in dates.items() for each in entries.items()):
        lines = vars(entry.stamp), [entry.rows, entry.keys, entry.matched]
        stamp = "\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
        written = entry.written and entry.written.isoformat()
        rows.append([table.name, day, name, entry.format, entry.physical, stamp, entry.token, entry.inputs, written])
    db.upsert(fields_of(db), list(_FIELDS_COLUMNS), _FIELDS_KEY, ", ".join(f"({db.literals(row)})" for row in rows))


def read_entries(db: Engine, spans: Mapping[Table, tuple[date, date]]) -> dict[tuple[str, date], dict[str, Entry]]:
    """By table name and date, then by field."""
    names: defaultdict[tuple[date, date], list[str]] = defaultdict(list)
    for table, span in spans.items():
        names[span].append(table.name)
    where = " OR ".join(
        f"(table_name IN ({db.literals(tables)}) AND {DS} BETWEEN {db.literal(first)} AND {db.literal(last)})"
        for (first, last), tables in names.items()
    )
    found: defaultdict[tuple[str, date], dict[str, Entry]] = defaultdict(dict)
    ledger = db.latest(db.ours(fields_of(db)), _FIELDS_KEY)
    query = f"SELECT {', '.join(_FIELDS_COLUMNS)} FROM {ledger} AS ledger WHERE {where}"
    for table_name, day, name, version, physical, text, token, inputs, written in db.run(query):
        _check_format(version)
        stamp, _, measured = text.partition("\n")
        found[table_name, date.fromisoformat(day) if isinstance(day, str) else day][name] = Entry(
            _stamp(stamp), physical, token, inputs, *_measures(measured), _time(written), version
        )
    return dict(found)


def as_ledger(entries: Mapping[tuple[str, date], Mapping[str, Entry]]) -> Ledger:
    return lambda table, day: entries.get((table.name, day), {})


def ledger_reader(connect: Callable[[str], AbstractContextManager[Engine]]) -> LedgerReader:
    """Reads each connection's ledger in one query."""

    def read(tables: list[Table], first: date, last: date) -> Ledger:
        ledgers = {}
        for connection in {table.connection for table in tables}:
            with connect(connection) as db:
                ledgers[connection] = _judged(db, (t for t in tables if t.connection == connection), first, last)
        return lambda table, day: ledgers[table.connection](table, day)

    return read


def _judged(db: Engine, tables: Iterable[Table], first: date, last: date) -> Ledger:
    spans = dict.fromkeys(tables, (first, last))
    entries = read_entries(db, spans) if db.relations([fields_of(db)]) else {}
    format_1.disown_misread(db, spans, entries)
    return as_ledger(entries)


def _of(db: Engine, table: Table) -> str:
    return f"table_name = {db.literal(table.name)}"


_time = lru_cache(maxsize=4096)(datetime.fromisoformat)


@lru_cache(maxsize=4096)
def _measures(text: str) -> tuple[int | None, str, list[str] | None]:
    rows, keys, matched = json.loads(text) if text else (None, "", None)
    return rows, keys, matched


@lru_cache(maxsize=65536)
def _stamp(text: str) -> Stamp:
    return Stamp(**json.loads(text))


def _check_format(version: int) -> None:
    if version > FORMAT:
        raise JmError(f"this warehouse was written in format {version}; upgrade airflow-jm-provider to read it")
