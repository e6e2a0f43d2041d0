"""What was last computed for each field and date, and from that, what is stale."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from typing import Literal

from airflow_jm_provider.core.tables.model.fingerprints import Fingerprint, digest
from airflow_jm_provider.core.tables.model.table import Field, Read, Table

#: The version of what is stored in a warehouse.
FORMAT = 2
#: In place of the physical table, in the entries of a date that retention has removed.
REMOVED = "-"
FILLED = "*"
Cause = Literal["missing", "changed", "inputStale", "inputRewritten", "keysMoved"]


@dataclass(frozen=True)
class Entry:
    """The record of one field on one date: how it was computed, and where its rows are."""

    fingerprint: Fingerprint
    physical: str = ""
    #: New with every write. Readers record these, so no clock is compared with another.
    token: str = ""
    #: The digest of the writes that it read; None if unknown.
    inputs: str | None = None
    #: How many rows the write left; None if unknown.
    rows: int | None = None
    #: A checksum of their keys, or for a summary of its fact's keys on that date. Empty if unknown.
    keys: str = ""
    #: The joined raw sources in which some row found a match, by alias; None if unknown.
    #: `FILLED` is among them if a field that a query joins from a raw table has a value in some row.
    matched: Collection[str] | None = None
    #: By the clock of the worker that wrote it.
    written: datetime | None = None
    format: int = FORMAT
    #: The table and the field that it was written as, if either has been renamed since. Readers know it by these.
    origin: tuple[str, str] | None = None
    #: When a lookback began to write it. If the rows came out the same, `written` is still that of the earlier write,
    #: and readers go on recording that write's token, which is the `revision`.
    reread: datetime | None = None
    revision: str = ""


class WithRemoved(dict[str, Entry]):
    """The entries of a date on which retention has removed fields. Those are kept apart, and count as not there."""

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self.removed = {name: entry for name, entry in entries.items() if entry.physical == REMOVED}
        super().__init__({name: entry for name, entry in entries.items() if name not in self.removed})


def removed(entries: Mapping[str, Entry]) -> Mapping[str, Entry]:
    """Of a date's entries, those whose rows retention has removed."""
    return entries.removed if isinstance(entries, WithRemoved) else {}


#: By table name and date, then by field.
Entries = dict[tuple[str, date], dict[str, Entry]]
#: Gives the entries of a table's date, by field.
TableRecords = Callable[[Table, date], Mapping[str, Entry]]
#: Fetches the records of some tables from one date to another.
RecordsReader = Callable[[list[Table], date, date], TableRecords]


def baseline_records(baseline: Mapping[str, Table]) -> TableRecords:
    """A history in which every date was computed with these definitions, by DAG id."""
    entries = {dag_id: {n: Entry(f.fingerprint) for n, f in table.owned.items()} for dag_id, table in baseline.items()}
    return lambda table, day: entries.get(table.dag_id, {})


def dates_read(read: Read, day: date, records: TableRecords) -> list[date]:
    """The dates that a read takes: those that it requires, and any others of its window that were computed."""
    window = read.window(day)
    computed = [each for each in window if (entries := records(read.table, each)) or removed(entries)]
    return computed if len(computed) == len(window) else sorted({*read.required(day), *computed})


def inputs_digest(reads: Mapping[Read, set[str]], day: date, records: TableRecords) -> str:
    """A digest of the writes that these reads would get on a date. It changes when any of them is written again."""
    writes = {
        (*(entry.origin or (read.table.name, name)), each, entry.revision or entry.token)
        for read, names in reads.items()
        for each in read.window(day)
        for entries in [records(read.table, each)]
        for name in names
        if (entry := entries.get(name) or removed(entries).get(name))
    }
    return digest(sorted(writes))


def keys_of(rows: int, checksum: object) -> str:
    """The digest by which the nodes of a date compare their keys."""
    return digest(rows, checksum if rows else None)


class Staleness:
    """Judges which fields are stale, from one reading of the records of some tables and their ancestors."""

    def __init__(self, read: RecordsReader, tables: Iterable[Table], first: date, last: date) -> None:
        tables = list(tables)
        related = list({ancestor: None for table in tables for ancestor in table.ancestry()})
        self.records = read(related, min((table.earliest(first) for table in tables), default=first), last)
        self.on = cache(self._on)
        self._reads = cache(Table.reads)
        self._dates = cache(lambda read, day: dates_read(read, day, self.records))

    def _on(self, table: Table, day: date) -> dict[str, Cause]:
        """The table's stale fields on a date, each with its cause."""
        entries = self.records(table, day)
        if removed(entries) and not entries:
            return {}
        stale = {name: cause for name, field in table.owned.items() if (cause := self._cause(table, field, day))}
        if not entries or self.has_new_key_or_source(table, day):
            return {key.name: "changed" if entries else "missing" for key in table.keys} | stale
        held = {name: entries[name].keys for name in table.owned if name in entries}
        if table.spec.sources and len(set(held.values()) - {""}) > 1:
            return {name: stale.get(name, "keysMoved") for name in table.owned}
        return stale

    def _cause(self, table: Table, field: Field, day: date) -> Cause | None:
        if not (entry := (entries := self.records(table, day)).get(field.name)):
            return None if field.name in removed(entries) else "missing"
        if entry.fingerprint != field.fingerprint:
            return "changed"
        unsure = (each for each in field.siblings if each.name.lower() in table.unsure and each.name in table.owned)
        if any(self._cause(table, each, day) == "changed" for each in unsure):  # its own fingerprint leaves these out
            return "changed"
        reads = self._reads(table, field)
        for read, names in reads.items():
            if any(not names.isdisjoint(self.on(read.table, each)) for each in self._dates(read, day)):
                return "inputStale"
        if entry.inputs is not None and entry.inputs != inputs_digest(reads, day, self.records):
            return "inputRewritten"
        return None

    def has_new_key_or_source(self, table: Table, day: date) -> bool:
        """Whether the date was computed with another key, or from another table than a source now names."""
        tables = {alias: source for field in table.owned.values() for alias, source in field.fingerprint.tables.items()}
        frame = next(iter(table.owned.values())).fingerprint.frame
        entries = self.records(table, day)
        # A removed field leaves its entry behind, so only those of present fields speak.
        current = [entry.fingerprint for name, entry in entries.items() if name in table.owned]
        return any(
            fingerprint.frame != frame
            or any(tables.get(alias, source) != source for alias, source in fingerprint.tables.items())
            for fingerprint in current
        )

    def by_field(self, table: Table, days: Iterable[date]) -> dict[str, dict[date, Cause]]:
        """The stale dates of each field that has any, with their causes."""
        found: dict[str, dict[date, Cause]] = {name: {} for name in table.fields}
        for day in days:
            for name, cause in self.on(table, day).items():
                found[name][day] = cause
        return {name: dates for name, dates in found.items() if dates}
