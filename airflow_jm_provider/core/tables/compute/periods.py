"""Chooses how a summary's node computes its dates: from totals where its metrics allow, and else from the rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date
from functools import cache, partial
from itertools import groupby, pairwise

from airflow_jm_provider.core.cycles.variables import Clock, has_date_variable
from airflow_jm_provider.core.engines.base import DS
from airflow_jm_provider.core.engines.declarations import split_type
from airflow_jm_provider.core.tables.compute.inputs import Inputs, input_digests, long_reads
from airflow_jm_provider.core.tables.model.expressions import Reference
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.reach import date_before
from airflow_jm_provider.core.tables.model.table import Field, Node, Read, Table
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.sql.relations import nested, on_dates, select
from airflow_jm_provider.core.tables.sql.rollup import FACT, Rollup, Start, Windows, pairs, readers
from airflow_jm_provider.core.tables.sql.source_sql import parse_for
from airflow_jm_provider.core.tables.sql.summary_sql import Part, SummarySql
from airflow_jm_provider.core.tables.sql.target import Rows, Target
from airflow_jm_provider.core.tables.sql.totals import Totals, taken_apart, totals_of
from airflow_jm_provider.core.tables.storage.reading import NeverComputed

#: One statement repeats a fact's rows for at most this many dates in all, since it may hold them in memory.
_MOST_REPEATED = 700
_DS = re.compile(rf"\b{DS}\b", re.IGNORECASE)


def kept_columns(inputs: Inputs, node: Node, clock: Clock) -> dict[str, str]:
    """The totals that the node stores beside its fields, with their types."""
    found = (_totals(inputs, node, read, clock) for read in long_reads(node))
    return dict(sorted((n, t.kind) for totals in found if totals and totals.kept for n, t in totals.columns.items()))


def _texts(field: Field) -> list[str]:
    return [field.expression, *([field.filter.condition] if field.filter else [])]


def _column(inputs: Inputs, fact: Table, name: str) -> str:
    return f"{FACT}.{inputs.db.quote(fact.column(name))}"


def _totals(inputs: Inputs, node: Node, read: Read, clock: Clock) -> Totals | None:
    db, fact, day = inputs.db, read.table, clock.business_time.date()
    fields, types = [field for field in node.metrics if field.fact_read == read], inputs.types(node, day)
    if node.needs_select_per_date or any(has_date_variable(text) for field in fields for text in _texts(field)):
        return None
    if len({(table, name) for table, name, _ in types}) < len(types):  # a retyped field is read in a type for both
        return None
    scope = digest(fact.name, str(read.dates), sorted(types))
    if (node, scope) in inputs.totals:
        return inputs.totals[node, scope]

    def column(reference: Reference) -> str:
        return _column(inputs, fact, reference.name)

    metrics = {}
    for field in fields:
        whole, *condition = (parse_for(db, fact, text, clock) for text in _texts(field))
        if not (metric := taken_apart(whole, next(iter(condition), None), column)):
            return None
        metrics[field.name] = metric
    rows = f"{nested(inputs.stored(node, read, inputs.dates(read, [day])[-1:]))} AS {FACT} WHERE 1 = 0"
    collated = [
        _column(inputs, fact, name) for table, name, kind in types if table == fact.name and split_type(kind)[1]
    ]
    found = totals_of(db, metrics, rows, scope, collated, read in long_reads(node), sliding=bool(read.dates.period))
    return inputs.totals.setdefault((node, scope), found)


class Periods:
    """Chooses the queries for one write of a summary's node.

    :param doubted: The dates that must not rest on earlier totals, or on a subtraction.
    """

    def __init__(
        self, inputs: Inputs, node: Node, target: Target, clocks: Mapping[date, Clock], doubted: Collection[date]
    ) -> None:
        self.inputs, self.node, self.target, self.clocks, self.doubted = inputs, node, target, clocks, doubted
        self.db, self.window = inputs.db, cache(lambda read, day: inputs.dates(read, [day]))
        #: Conditions that each written row must meet, or else a subtraction has spoilt it.
        self.sound: dict[str, None] = {}
        #: The dates that it read although no entry of its own will name them.
        self._borrowed: dict[Table, list[date]] = {}

    def rows(self, days: Sequence[date]) -> Iterator[Rows]:
        """The queries for these dates, which must all read the same types."""
        for together, run in groupby(days, self._has_rows):
            own = list(run)
            size = self._most_at_once(own) if together and len(own) > 1 else 1
            yield from (self._rows(own[n : n + size]) for n in range(0, len(own), size))

    def moved(self) -> bool:
        """Whether a date that it took totals from was written again since its records were read."""
        spans = {table: (min(days), max(days)) for table, days in self._borrowed.items()}
        now, then = store.as_records(store.read_entries(self.db, spans)), self.inputs.records
        dates = [(table, day) for table, days in self._borrowed.items() for day in days]
        return any(now(*each).get(name) != entry for each in dates for name, entry in then(*each).items())

    def _has_rows(self, day: date) -> bool:
        """A summary with no key has its one row even on a date with no facts, which grouping by date would not give."""
        records, reads = self.inputs.records, self.node.reads.items()
        return bool(self.node.table.keys) or all(
            any(records(read.table, each)[min(names)].rows for each in reversed(self.window(read, day)))
            for read, names in reads
        )

    def _most_at_once(self, days: Sequence[date]) -> int:
        node, most, rolled_up = self.node, len(days), False
        if node.needs_select_per_date or any(
            has_date_variable(text) for field in node.values for text in _texts(field)
        ):
            return 1
        for read, fields in self._sql(days).metrics.items():
            if read.dates.period == 1:
                continue
            if _totals(self.inputs, node, read, self.clocks[days[0]]):
                rolled_up = True
            elif any(_DS.search(text) for field in fields for text in _texts(field)):
                return 1
            else:
                most = min(most, _MOST_REPEATED // max(1, *(len(self.window(read, day)) for day in days)))
        # An engine that finds a date's rows by an index gains only where the dates share work.
        return max(most, 1) if rolled_up or not self.db.has_indexes else 1

    def _sql(self, days: Sequence[date]) -> SummarySql:
        return SummarySql(self.db, self.node, self.clocks[days[0]], partial(self._read, days), dated=len(days) > 1)

    def _read(self, days: Sequence[date], read: Read) -> str:
        """A fact's row comes once for each of these dates whose period it is in."""
        db, dates = self.db, self.inputs.dates(read, days)
        stored = self.inputs.stored(self.node, read, dates)
        if len(days) == 1 or read.dates.period == 1:
            return stored
        names = dict.fromkeys([*(key.name for key in read.table.keys), *sorted(self.node.reads[read])])
        read_by = pairs(db, readers({day: self.window(read, day) for day in days}), days)
        values = {DS: "jm_day"} | {name: db.quote(name) for name in names}
        return select(db, values, f"{nested(stored)} AS {FACT} JOIN {read_by} AS w ON jm_date = {DS}")

    def _rows(self, days: Sequence[date]) -> Rows:
        sql, columns = self._sql(days), self.target.layout.columns
        parts = [self._rolled_up(read, days) or sql.part(read, fields) for read, fields in sql.metrics.items()]
        given = {*(field.name for field in (*sql.table.keys, *self.node.fields)), *(n for p in parts for n in p.names)}
        return Rows(days, sql.whole(parts, columns), sql.dated, columns.keys() - given)

    def _rolled_up(self, read: Read, days: Sequence[date]) -> Part | None:
        db, layout, windows = self.db, self.target.layout, {day: self.window(read, day) for day in days}
        if read not in long_reads(self.node) and (len(days) == 1 or read.dates.period == 1):
            return None
        if not (totals := _totals(self.inputs, self.node, read, self.clocks[days[0]])):
            return None
        grain = {
            key.name: db.stored(_column(self.inputs, read.table, key.expression), layout.keys[key.name])
            if len(self.node.facts) > 1
            else _column(self.inputs, read.table, key.expression)
            for key in self.node.table.keys
        }
        rollup = Rollup(db, totals, grain, partial(self.inputs.stored, self.node, read))
        if not totals.kept or not totals.columns.keys() <= layout.values.keys():
            return Part(rollup.added_up(windows), list(totals.metrics))
        queries = [self._kept(rollup, read, each) for each in _eras(windows, read.dates.bounds, totals.sliding)]
        return Part("\nUNION ALL\n".join(queries), [*totals.metrics, *totals.columns])

    def _kept(self, rollup: Rollup, read: Read, windows: Windows) -> str:
        totals, first = rollup.totals, min(windows)
        doubted = any(day in self.doubted for day in windows)
        start = None if doubted or first != self.target.days[0] else self._start(read, first)
        subtracts = any(set(one) - set(other) for one, other in pairwise(windows.values()))
        # With nothing to start from, inexact sums are better added up than subtracted from.
        if not start and (len(windows) == 1 or (subtracts and (doubted or not totals.exact))):
            return rollup.added_up(windows)
        if not doubted:
            self.sound |= dict.fromkeys(f"({totals.rows} IS NULL OR {each})" for each in totals.sound)
        return rollup.running(windows, start)

    def _start(self, read: Read, day: date) -> Start | None:
        """The date before, if its totals are those that a rerun would give it, and if they save work."""
        inputs, node, table = self.inputs, self.node, self.node.table
        before = date_before(table, day)
        held, window = self.window(read, before), self.window(read, day)
        gone = sorted(set(held) - set(window))
        if len(set(held) ^ set(window)) + 1 >= len(window) or (gone and not read.dates.period):
            return None
        entries = inputs.records(table, before)
        digests = input_digests(node, before, inputs.records)
        wanted = {own.name: (own.fingerprint, self.target.physical, digests[own.name]) for own in node.fields}
        if wanted != {name: (e.fingerprint, e.physical, e.inputs) for name, e in entries.items() if name in wanted}:
            return None
        try:
            inputs.require(node, [before])
        except NeverComputed:
            return None
        if inputs.types(node, before) != inputs.types(node, day):
            return None
        self._borrowed.setdefault(table, []).append(before)
        if gone:
            self._borrowed.setdefault(read.table, []).extend(gone)
        where = on_dates(self.db, [before], {entries[name].token for name in wanted})
        return Start(f"{self.db.ours(self.target.physical)} WHERE {where}", held)


def _eras(windows: Windows, bounds: Callable[[date], tuple[date | None, date]], sliding: bool) -> Iterator[Windows]:
    """A period of the calendar starts again with each month or year."""
    for _, days in groupby(windows, lambda day: None if sliding else bounds(day)[0]):
        yield {day: windows[day] for day in days}
