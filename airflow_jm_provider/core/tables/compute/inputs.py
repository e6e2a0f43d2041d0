"""What is on record, at one moment, of a table's dates and of the logical tables that they read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from functools import cache, partial

from airflow_jm_provider.core.cycles.times import DAY, date_range
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.tables.model.reach import date_before
from airflow_jm_provider.core.tables.model.table import Node, Read, Table
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.records.entries import TableRecords, dates_read, inputs_digest
from airflow_jm_provider.core.tables.records.store import Registration
from airflow_jm_provider.core.tables.sql.statements import NodeSql
from airflow_jm_provider.core.tables.sql.totals import Totals
from airflow_jm_provider.core.tables.storage import reading

#: The dates that each node writes, ascending.
Work = Mapping[Node, Sequence[date]]
#: The fields that are needed of each read.
Reads = Mapping[Read, set[str]]
_LONG = 31 * DAY


def read_table_records(db: Engine, table: Table, days: Collection[date], reads: Reads | None = None) -> TableRecords:
    """Reads the records of the table's dates, and of what these reads need on them."""
    first, last = min(days), max(days)
    spans, needed = {table: (first, last)}, defaultdict[Table, set[str]](set)
    for read, names in (reads or {}).items():
        starts = [start for day in days for start in read.window(day)[:1]]
        spans[read.table] = min([*starts, *spans.get(read.table, ()), first]), last
        needed[read.table] |= names
    # Over a long period, the entries of a wide table's other fields would cost more than the node's own SQL.
    only = {up: names for up, names in needed.items() if up is not table and first - spans[up][0] > _LONG}
    entries = store.read_entries(db, spans, only)
    # A date with none of those fields may have others, and then it is half computed, not absent.
    gaps = {up: [day for day in date_range(*spans[up]) if (up.name, day) not in entries] for up in only}
    return store.as_records(entries | store.read_entries(db, {up: (g[0], g[-1]) for up, g in gaps.items() if g}))


def reads_of(nodes: Iterable[Node]) -> Reads:
    """All that these nodes read of logical tables."""
    found = defaultdict[Read, set[str]](set)
    for read, names in (each for node in nodes for each in node.reads.items()):
        found[read] |= names
    return dict(found)


def long_reads(node: Node) -> set[Read]:
    """The node's reads of periods of more than a week. Where it can, a date computes these from the date before."""
    reads = {metric.fact_read for metric in node.metrics}
    return {read for read in reads if (read.dates.period or 0) > 7 or read.dates.to_date not in ("", "wtd")}


def input_digests(node: Node, day: date, records: TableRecords) -> dict[str, str]:
    """The `inputs_digest` of each of the node's fields. Fields with the same reads share the work."""
    found, alike = {}, dict[object, str]()
    for own in node.fields:
        reads = node.table.reads(own)
        if (key := frozenset((read, frozenset(names)) for read, names in reads.items())) not in alike:
            alike[key] = inputs_digest(reads, day, records)
        found[own.name] = alike[key]
    return found


class Inputs:
    """The records that some nodes need. Creating it raises `NeverComputed` if a node lacks an input on its dates."""

    def __init__(self, db: Engine, table: Table, work: Work) -> None:
        self.db, self.table = db, table
        reads = reads_of(work)
        earlier = [date_before(table, days[0]) for node, days in work.items() if long_reads(node)]
        self.records = read_table_records(db, table, {day for days in (earlier, *work.values()) for day in days}, reads)
        # With no locks, reading the table's own registration now is as good as later, and saves a query.
        wanted = {read.table for read in reads} | (set() if db.atomic else {table})
        #: Read after the entries, so that each knows every physical table that they name.
        self.known = store.read_registrations(db, wanted)
        self._dates = cache(partial(dates_read, records=self.records))
        self.types = cache(self._types)
        #: Those that were worked out from these records, by node and scope.
        self.totals: dict[tuple[Node, str], Totals | None] = {}
        for node, days in work.items():
            self.require(node, days)

    def require(self, node: Node, days: Sequence[date]) -> None:
        for read, names in node.reads.items():
            reading.require(read.table, names, self.dates(read, days), self.records, self._registration(read))

    def dates(self, read: Read, days: Iterable[date]) -> list[date]:
        """The dates of the other table that these dates read."""
        return sorted({each for day in days for each in self._dates(read, day)})

    def stored(self, node: Node, read: Read, dates: Sequence[date]) -> str:
        """A query for what the node needs of those dates of the other table."""
        return reading.stored(self.db, read.table, node.reads[read], dates, self.records, self._registration(read))

    def sql(self, node: Node, clock: Clock) -> NodeSql:
        """The node's SQL for one cycle, which reads the rows that these records name."""
        day = clock.business_time.date()
        return NodeSql(self.db, node, clock, lambda read: self.stored(node, read, self.dates(read, [day])))

    def _registration(self, read: Read) -> Registration:
        return self.known.get(read.table) or Registration()

    def _types(self, node: Node, day: date) -> set[tuple[str, str, str]]:
        """Each table, column and type that the node reads. Dates that differ in these must not be read as one."""
        found = set[tuple[str, str, str]]()
        for read, names in node.reads.items():
            up, layouts = read.table, self._registration(read).layouts
            dates = (self.records(up, each) for each in self._dates(read, day))
            held = {(name, entries[name].physical) for entries in dates for name in names}
            for name, physical in held:
                found |= {(up.name, n, layouts[physical].columns[n]) for n in (name, *(key.name for key in up.keys))}
        return found
