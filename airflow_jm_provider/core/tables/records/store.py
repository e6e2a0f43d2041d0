"""Reads and writes the records: `jm_tables` describes each logical table, and `jm_fields` has its entries."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict
from datetime import date
from operator import itemgetter
from typing import Any, NamedTuple

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import format_1, places, renames
from airflow_jm_provider.core.tables.records.encoding import check_format, decode_entries, encode_entry
from airflow_jm_provider.core.tables.records.entries import (
    FORMAT,
    REMOVED,
    Entries,
    Entry,
    RecordsReader,
    TableRecords,
    WithRemoved,
)
from airflow_jm_provider.core.tables.records.places import fields_of as fields_of
from airflow_jm_provider.core.tables.records.places import tables_of as tables_of
from airflow_jm_provider.core.tables.records.registration import Registration as Registration
from airflow_jm_provider.core.tables.resolve.former import has_renames
from airflow_jm_provider.core.tables.sql.relations import Layout, on_dates

_NAME, _SHORT = "VARCHAR(63)", "VARCHAR(32)"
_TABLES_COLUMNS, _TABLES_KEY = {"table_name": _NAME, "format": "INTEGER", "registration": "TEXT"}, ("table_name",)
_FIELDS_COLUMNS = {
    "table_name": _NAME,
    DS: "DATE",
    "field_name": _NAME,
    "format": "INTEGER",
    "physical": _NAME,
    "stamp": "TEXT",  # the fingerprint, and what the write measured
    "token": _SHORT,
    "inputs": _SHORT,
    "written_at": _SHORT,
}
_FIELDS_KEY = ("table_name", DS, "field_name")
#: A span that holds every date.
ALL_DATES = (date(1000, 1, 1), date(9999, 1, 1))
#: For up to this many dates, fetching the replaced entries too is quicker than having the warehouse leave them out.
_FEW_DATES = 40


#: Each physical table, with the fields whose latest value it holds, and on how many dates.
Placements = Mapping[str, Mapping[str, int]]


class History(NamedTuple):
    """What is on record of some dates of a table."""

    records: TableRecords
    #: The physical table and the token of each write, even if a later one has replaced it.
    writes: set[tuple[str, str]]


def structure_lock(name: str) -> str:
    """The name of the lock that is held while a table's registration, physical tables or views change."""
    return f"the structure of `{name}`"


def records_lock(name: str) -> str:
    """The name of the lock that a write holds from its last look at a table's entries until it commits."""
    return f"the records of `{name}`"


def list_of(name: str) -> str:
    """The name under which `jm_fields` lists the dates that a table's wide copy lacks. No table's name has a dot."""
    return f"behind.{digest(name)}"


def create_records(db: Engine) -> None:
    """Creates both tables of records in the engine's schema, unless they exist."""
    db.create_records(tables_of(db), _TABLES_COLUMNS, _TABLES_KEY)
    db.create_records(fields_of(db), {**_FIELDS_COLUMNS, DS: db.date_type}, _FIELDS_KEY)


def read_registration(db: Engine, table: Table) -> Registration | None:
    """The table's registration, from whichever schema has it."""
    return read_registrations(db, [table]).get(table)


def read_registrations(db: Engine, tables: Collection[Table]) -> dict[Table, Registration]:
    """Those of the tables that have one, in one query for each schema."""
    found: dict[Table, Registration] = {}
    for schema, there in places.locate(db, tables).items():
        found |= _registrations_at(db.at(schema), there)
    return found


def inherited(db: Engine, table: Table) -> renames.Inherited:
    """The table's registrations under its own name and its former ones, unless another table has such a name now."""
    found = {each: known for each in renames.selves(table) if (known := read_registration(db, each))}
    return {each.name: k for each, k in found.items() if each is table or renames.is_heir(table, k)}


def registration_at(db: Engine, table: Table) -> Registration | None:
    """The table's registration in the engine's schema."""
    return _registrations_at(db, [table]).get(table)


def _registrations_at(db: Engine, tables: Collection[Table]) -> dict[Table, Registration]:
    by_name = registrations(db, f"table_name IN ({db.literals([table.name for table in tables])})")
    found = {table: by_name[table.name] for table in tables if table.name in by_name}
    for table, known in found.items():
        if known.format < FORMAT and not known.current:
            known.current = {node.name: node.physical for node in table.nodes if node.physical in known.layouts}
    return found


def registrations(db: Engine, where: str = "1 = 1") -> dict[str, Registration]:
    """The registrations in the engine's schema, by the names of their tables."""
    versions: defaultdict[str, list[Registration]] = defaultdict(list)
    query = f"SELECT {', '.join(_TABLES_COLUMNS)} FROM {db.ours(tables_of(db))} WHERE {where}"
    for name, version, text in db.run(query):
        check_format(version)
        data = json.loads(text) if version == FORMAT else format_1.registration(db, json.loads(text))
        data |= {"layouts": {n: Layout(**each) for n, each in data["layouts"].items()}, "storage": db.schema}
        versions[name].append(Registration(**{"views": [["", name]], **data}))
    return {name: _merged(each) for name, each in versions.items()}


def _merged(versions: Collection[Registration]) -> Registration:
    """An engine without locks keeps every version, and two tasks may each have added to the same one."""
    *earlier, last = sorted(versions, key=lambda each: (each.serial, repr(each)))
    for other in earlier:
        last.layouts = other.layouts | last.layouts
        last.current = (other.current if other.serial == last.serial else {}) | last.current
    return last


def write_registration(db: Engine, name: str, registration: Registration) -> None:
    """Stores the registration as the table's next version."""
    registration.serial += 1
    values = db.literals([name, FORMAT, json.dumps(asdict(registration), ensure_ascii=False)])
    db.upsert(tables_of(db), list(_TABLES_COLUMNS), _TABLES_KEY, f"({values})")


def from_records(db: Engine, table: Table, in_view: bool = False) -> str:
    """The `FROM` and `WHERE` of a query on the table's entries that have rows. Add conditions with `AND`."""
    db = places.storage(db, table)
    records = db.latest(db.in_view(fields_of(db)) if in_view else db.ours(fields_of(db)), _FIELDS_KEY)
    return f"FROM {records} AS records WHERE {_of(db, table)} AND physical <> {db.literal(REMOVED)}"


def latest_entries(db: Engine, entries: str) -> str:
    """A subquery for those of these rows of `jm_fields` that no later one has replaced."""
    return db.latest(entries, _FIELDS_KEY)


def placements(db: Engine, table: Table) -> Placements:
    """Where the table's fields are stored. This reads the records of all its dates."""
    found: defaultdict[str, dict[str, int]] = defaultdict(dict)
    query = f"SELECT physical, field_name, COUNT(*) {from_records(db, table)} GROUP BY physical, field_name"
    for physical, name, dates in db.run(query):
        found[physical][name] = dates
    return dict(found)


def fields_by_physical(db: Engine, name: str) -> dict[str, set[str]]:
    """The fields that each physical table holds, for a table of which only the name is known."""
    found, records = defaultdict[str, set[str]](set), db.latest(db.ours(fields_of(db)), _FIELDS_KEY)
    query = f"SELECT DISTINCT physical, field_name FROM {records} AS records WHERE table_name = {db.literal(name)}"
    for physical, field in db.run(query):
        found[physical].add(field)
    return found


def count_dates(db: Engine, table: Table, fields: Collection[str]) -> int:
    """On how many dates the table has any of these fields."""
    query = f"SELECT COUNT(DISTINCT {DS}) {from_records(db, table)} AND field_name IN ({db.literals(fields)})"
    return int(db.run(query)[0][0])


def last_whole_date(db: Engine, table: Table, fields: Collection[str], also: str, in_view: bool = False) -> str:
    """A query for the last date that has all these fields, or is the date `also`."""
    whole = f"COUNT(*) = {len(fields)}" + (f" OR {DS} = {db.literal(date.fromisoformat(also))}" if also else "")
    entries = f"{from_records(db, table, in_view)} AND field_name IN ({db.literals(sorted(fields))})"
    return f"SELECT {DS} {entries} GROUP BY {DS} HAVING {whole} ORDER BY {DS} DESC LIMIT 1"


def copy_entries(old: Engine, new: Engine, names: Collection[str]) -> None:
    """Copies the entries under these names from one schema to another."""
    entries = f"{old.ours(fields_of(old))} WHERE table_name IN ({old.literals(names)})"
    new.run(f"INSERT INTO {new.ours(fields_of(new))} SELECT * FROM {entries}")


def erase(db: Engine, *names: str) -> None:
    """Deletes all records under these names. The registration goes last, since the others are found through it."""
    for records in (fields_of(db), tables_of(db)):
        db.run(f"DELETE FROM {db.ours(records)} WHERE table_name IN ({db.literals([*names, *map(list_of, names)])})")


def write_copied(db: Engine, copy: str, dates: Mapping[date, tuple[str, str]]) -> None:
    """Records the dates of a wide copy under its own name, each with its token and the mark of what was copied."""
    rows = ([copy, day, "", FORMAT, copy, "", token, mark, ""] for day, (token, mark) in dates.items())
    db.upsert_rows(fields_of(db), list(_FIELDS_COLUMNS), _FIELDS_KEY, list(rows))


def forget_physical(db: Engine, name: str, physical: str) -> None:
    """Deletes the entries whose rows were in a physical table that is gone."""
    db.forget(fields_of(db), _FIELDS_KEY, f"table_name = {db.literal(name)} AND physical = {db.literal(physical)}")


def write_entries(db: Engine, table: Table, day: date, entries: Mapping[str, Entry]) -> None:
    """Stores the entries of one date, by field."""
    write_dates(db, table, {day: entries})


def write_dates(db: Engine, table: Table, dates: Mapping[date, Mapping[str, Entry]]) -> None:
    """Stores the entries of all these dates, in one statement."""
    rows = [encode_entry(table.name, day, *each) for day, entries in dates.items() for each in entries.items()]
    db.upsert_rows(fields_of(db), list(_FIELDS_COLUMNS), _FIELDS_KEY, rows)


def read_entries(
    db: Engine, spans: Mapping[Table, tuple[date, date]], only: Mapping[Table, Collection[str]] | None = None
) -> Entries:
    """Reads the entries of each table from one date to another, in one query for each schema.

    :param only: For some tables, the fields that are wanted.
    """
    found: Entries = {}
    for schema, tables in places.locate(db, spans).items():
        found |= _entries_at(db.at(schema), {table: spans[table] for table in tables}, only or {})
    return found


def _entries_at(db: Engine, spans: Mapping[Table, tuple[date, date]], only: Mapping[Table, Collection[str]]) -> Entries:
    names: defaultdict[tuple[date, date], list[str]] = defaultdict(list)
    for table, span in spans.items():
        names[span].append(table.name)
    where = " OR ".join(
        f"(table_name IN ({db.literals(tables)}) AND {DS} BETWEEN {db.literal(first)} AND {db.literal(last)})"
        for (first, last), tables in names.items()
    )
    where = f"({where})" + "".join(
        f" AND (NOT ({_of(db, table)}) OR field_name IN ({db.literals(sorted(wanted))}))"
        for table, wanted in only.items()
    )
    if sum((last - first).days + 1 for first, last in spans.values()) <= _FEW_DATES:
        return decode_entries(_every_version(db, where))
    records = db.latest(db.ours(fields_of(db)), _FIELDS_KEY)
    return decode_entries(db.run(f"SELECT {', '.join(_FIELDS_COLUMNS)} FROM {records} AS records WHERE {where}"))


def read_history(db: Engine, table: Table, days: Collection[date]) -> History:
    """The table's entries on these dates, and the writes that they have replaced, as of one moment."""
    rows = _every_version(db, f"{_of(db, table)} AND {on_dates(db, days)}")
    writes = {(physical, token) for _, _, _, _, physical, _, token, *_ in rows}
    return History(as_records(decode_entries(rows)), writes)


def _every_version(db: Engine, where: str) -> list[tuple[Any, ...]]:
    """Rows of `jm_fields`, from the oldest to the latest."""
    columns = [*_FIELDS_COLUMNS, *filter(None, [db.order_column])]
    rows = db.run(f"SELECT {', '.join(columns)} FROM {db.ours(fields_of(db))} WHERE {where}")
    return [row[:-1] for row in sorted(rows, key=itemgetter(-1))] if db.order_column else rows


def read_renamed(db: Engine, spans: Mapping[Table, tuple[date, date]]) -> Entries:
    """Reads entries as they will be once the warehouse has followed every rename."""
    touched = {table: inherited(db, table) for table in spans if has_renames(table)}
    old = read_entries(db, {each: spans[table] for table in touched for each in renames.selves(table)[1:]})
    entries = read_entries(db, spans)
    for table, found in touched.items():
        entries |= renames.renamed_entries(table, old | entries, found)
    return entries


def as_records(entries: Mapping[tuple[str, date], Mapping[str, Entry]]) -> TableRecords:
    """Makes entries easy to look up, with those that retention has removed kept apart."""
    gone = {at: WithRemoved(own) for at, own in entries.items() if any(e.physical == REMOVED for e in own.values())}
    known = {**entries, **gone}
    return lambda table, day: known.get((table.name, day), {})


def records_reader(connect: Callable[[str], AbstractContextManager[Engine]]) -> RecordsReader:
    """A reader that fetches the records of each connection in one query."""

    def read(tables: list[Table], first: date, last: date) -> TableRecords:
        by_connection = {}
        for connection in {table.connection for table in tables}:
            with connect(connection) as db:
                by_connection[connection] = _judged(db, (t for t in tables if t.connection == connection), first, last)
        return lambda table, day: by_connection[table.connection](table, day)

    return read


def _judged(db: Engine, tables: Iterable[Table], first: date, last: date) -> TableRecords:
    spans = dict.fromkeys(tables, (first, last))
    entries = read_renamed(db, spans)
    format_1.disown_misread(db, spans, entries)
    return as_records(entries)


def _of(db: Engine, table: Table) -> str:
    return f"table_name = {db.literal(table.name)}"
