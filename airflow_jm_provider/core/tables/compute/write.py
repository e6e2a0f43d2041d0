"""One node's part of a write: its new rows on some dates, the checks on them, and their entries."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import groupby

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.tables.compute.inputs import Inputs, input_digests
from airflow_jm_provider.core.tables.compute.losses import Guard
from airflow_jm_provider.core.tables.compute.matches import (
    joined_in_query,
    joined_raw,
    matched_in_span,
    matched_on_date,
    witnesses,
)
from airflow_jm_provider.core.tables.compute.periods import Periods
from airflow_jm_provider.core.tables.compute.spans import spans
from airflow_jm_provider.core.tables.compute.testing import check_tests
from airflow_jm_provider.core.tables.model.table import Field, Node
from airflow_jm_provider.core.tables.records.entries import FILLED, Entry, keys_of
from airflow_jm_provider.core.tables.records.store import Registration
from airflow_jm_provider.core.tables.sql.source_sql import SourceSql
from airflow_jm_provider.core.tables.sql.statements import NodeSql
from airflow_jm_provider.core.tables.sql.target import Measure, Rows, Target

#: How the keys of an entry start if the quick checksum gave them.
_QUICK = "q"


class Doubt(Exception):
    """These dates must be written again, with more care.

    Either a source has lost its matches, and only the stored rows tell whether that is a loss; or a summary's shortcut
    from earlier totals cannot be trusted.
    """

    def __init__(self, node: Node, days: Collection[date]) -> None:
        self.node, self.days = node, days


class NullKey(Exception):
    """A key is NULL, and the table must first be made ready for that."""


class Repeats(Exception):
    """A key repeats on one of the write's dates."""

    def __init__(self, write: NodeWrite, days: Sequence[date], key: Sequence[object] = ()) -> None:
        self.write, self.days, self.key = write, days, key

    def blame(self) -> str:
        """Finds the source that repeats the key, and returns the message. Call it once the write is taken back."""
        write, table = self.write, self.write.node.table
        found = (
            (day, source, rows[0])
            for day in self.days
            for source, query in write.sqls[day].sources.suspects(write.target.layout)
            if (rows := write.db.run(query))
        )
        # If a source has changed since the insert, only the written rows showed the key.
        day, source, key = next(found, (self.days[0], write.node.sources[-1], self.key))
        values = ", ".join(f"{field.name} = {value}" for field, value in zip(table.keys, key, strict=False))
        advice = (
            "make its `join` or `where` match one row" if source.join else "narrow its `where`, or widen `primaryKey`"
        )
        cause = f", from the source `{source.name}` ({source.label}); {advice}"
        if table.spec.sql:
            cause = "; make its query give one row for each key, or widen `primaryKey`"
        return f"the key {values} of `{table.dag_id}` repeats on {day}{cause}. Nothing was written."


def prepare(db: Engine, node: Node, frozen: bool) -> None:
    """Adjusts the session for the node's SELECT. Call it in the same transaction."""
    table = node.table
    joins = any(table.reads_of(s) for s in node.sources if s.join or s.sql) or node.needs_select_per_date
    joins |= any(test.referred for test in node.tests)
    joins |= frozen and len(table.nodes) > 1
    joins |= any(len(read.table.nodes_holding(names)) > 1 for read, names in node.reads.items())
    db.prepare_to_select(any(each.spec.dialect for each in node.facts or [table]), joins)


@dataclass
class NodeWrite:
    """Writes one node's rows, within a transaction that the caller commits or takes back."""

    node: Node
    target: Target
    clocks: Mapping[date, Clock]
    inputs: Inputs
    known: Registration
    allow_loss: bool
    #: The past dates of a snapshot.
    frozen: Collection[date]
    #: Whether a row that it wrote has NULL in its key.
    null_keys: bool = False
    _spans: list[tuple[list[date], SourceSql]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.db, self.days, records = self.target.db, self.target.days, self.inputs.records
        self.sqls: dict[date, NodeSql] = {day: self.inputs.sql(self.node, clock) for day, clock in self.clocks.items()}
        self._joined = joined_in_query(self.node)
        self.guards = {day: Guard(sql, self.target.on(day), records, self.known) for day, sql in self.sqls.items()}

    def run(self, doubted: Collection[date]) -> dict[date, dict[str, Entry]]:
        """Adds and checks the rows, and returns the entries that would publish them. See `Doubt` for `doubted`."""
        prepare(self.db, self.node, bool(self.frozen))
        added = {
            day: query for day in self.days if day in self.frozen and (query := self.guards[day].added_to_snapshot())
        }
        guarded = [] if self.allow_loss else [day for day in self.days if day not in added]
        for day in guarded:
            if day in self.frozen:
                self.guards[day].note_snapshot()
            if day in doubted:
                self.guards[day].refuse_blanking(matched_on_date(self.sqls[day].sources))
        periods = Periods(self.inputs, self.node, self.target, self.clocks, doubted)
        parts = [*(Rows([day], query) for day, query in added.items()), *self._selects(added.keys(), periods)]
        inserted = self._insert(parts)
        measures = self._measure() if self.node.sources else self._measure_summary(periods, inserted)
        matched = self._matched({day: Measure() if day in added else found for day, found in measures.items()})
        if doubts := [day for day in guarded if day not in doubted and self.guards[day].unmatched(matched[day])]:
            raise Doubt(self.node, doubts)
        for day in () if self.allow_loss else self.days:
            self.guards[day].after(measures[day].rows)
            emptied = {n: raw for n, raw in self._joined.items() if self.db.quote(n) not in measures[day].filled}
            self.guards[day].refuse_emptied(emptied if measures[day].rows else {})
        check_tests(self.sqls, self.target, measures)
        return {day: self._entries(day, measures[day], matched[day]) for day in self.days}

    def _selects(self, without: Collection[date], periods: Periods) -> Iterator[Rows]:
        days = [day for day in self.days if day not in without]
        for _, alike in groupby(days, lambda day: self.inputs.types(self.node, day)):
            run = list(alike)
            yield from self._of_sources(run) if self.node.sources else periods.rows(run)

    def _of_sources(self, days: Sequence[date]) -> Iterator[Rows]:
        for clocks, sql in spans(self.inputs, self.node, [self.clocks[day] for day in days]):
            own = [clock.business_time.date() for clock in clocks]
            if sql:
                self._spans.append((own, sql))
            yield from [Rows(own, sql.query(), dated=True)] if sql else self._date_by_date(own)

    def _date_by_date(self, days: Sequence[date]) -> Iterator[Rows]:
        """Dates with the same SELECT, as those of a snapshot have, share it."""
        for query, same in groupby(days, lambda day: self.sqls[day].query(self.target.layout.columns)):
            yield Rows(list(same), query)

    def _insert(self, parts: Sequence[Rows]) -> int | None:
        """Returns how many rows it added, if the engine tells."""
        db, target = self.db, self.target
        if db.atomic:
            db.run(target.delete(), logged=True)
        try:
            results = [db.run(statement, logged=True) for statement in target.inserts(parts, target.layout.columns)]
        except Exception as error:
            if db.is_duplicate(error) and self.known.has_unique_key(target.physical):
                raise Repeats(self, self.days) from None
            if db.is_null_key(error) and not self.known.null_keys:
                raise NullKey from None
            raise
        return sum(result[0][0] for result in results) if db.insert_gives_count else None

    def _measure(self) -> dict[date, Measure]:
        check = not self.known.has_unique_key(self.target.physical)
        measures, filled = dict[date, Measure](), list(map(self.db.quote, witnesses(self.node) | self._joined))
        for quick, days in groupby(sorted(self.days, key=self._sums_quickly), self._sums_quickly):
            measures |= replace(self.target.on(*days), quick=quick).measured(keys=True, repeats=check, filled=filled)
        every = check and len(self.node.table.keys) > 1 and not self.target.key_value
        unsure = [day for day, found in measures.items() if every or found.repeats or found.nulls > 1]
        if unsure and (repeat := self.target.on(*unsure).repeated_key()):
            raise Repeats(self, [repeat[0]], repeat[1])
        self.null_keys = any(found.nulls for found in measures.values())
        return measures

    def _sums_quickly(self, day: date) -> bool:
        """A date keeps the kind of checksum that it has, since its nodes' keys are compared by it."""
        stored = [entry.keys for entry in self.inputs.records(self.node.table, day).values() if entry.keys]
        return bool(replace(self.target, quick=True).quick_checksum) and all(k.startswith(_QUICK) for k in stored)

    def _measure_summary(self, periods: Periods, inserted: int | None) -> dict[date, Measure]:
        """A summary groups by its key, so that cannot repeat."""
        spoilt = [f"CASE WHEN {' AND '.join(periods.sound)} THEN NULL ELSE 1 END"] if periods.sound else []
        if inserted is not None and len(self.days) == 1 and not spoilt:
            measures = {self.days[0]: Measure(inserted)}
        else:
            measures = self.target.measured(keys=False, filled=spoilt)
        if any(found.filled for found in measures.values()) or periods.moved():
            raise Doubt(self.node, self.days)
        return measures

    def _matched(self, measures: Mapping[date, Measure]) -> dict[date, list[str]]:
        raw = [source.name for source in joined_raw(self.node)]
        speaks_for = {self.db.quote(name): aliases for name, aliases in witnesses(self.node).items()}
        found = {
            day: {alias for name in measures[day].filled for alias in speaks_for.get(name, ())} for day in self.days
        }
        unsure = {day for day in self.days if len(found[day]) < len(raw)}
        for days, sql in self._spans:
            if len(unsure.intersection(days)) > 1:
                found |= matched_in_span(sql, days)
                unsure -= set(days)
        asked: dict[str, set[str]] = {}
        for day in sorted(unsure):
            sql = self.sqls[day].sources
            if (query := sql.query()) not in asked:
                asked[query] = matched_on_date(sql, found[day])
            found[day] = asked[query]
        return {day: [alias for alias in raw if alias in found[day]] for day in self.days}

    def _entries(self, day: date, measure: Measure, matched: list[str]) -> dict[str, Entry]:
        target, read, now = self.target, input_digests(self.node, day, self.inputs.records), utcnow()
        return {
            own.name: Entry(
                own.fingerprint,
                target.physical,
                target.token(day),
                read[own.name],
                measure.rows,
                _QUICK * measure.quick + keys_of(measure.rows, measure.checksum)
                if self.node.sources
                else self._fact_keys(own, day),
                [*matched, FILLED]
                if own.name in self._joined and self.db.quote(own.name) in measure.filled
                else matched,
                now,
            )
            for own in self.node.fields
        }

    def _fact_keys(self, own: Field, day: date) -> str:
        read = own.fact_read
        entry = self.inputs.records(read.table, day).get(min(self.node.table.reads(own)[read]))
        return entry.keys if entry and read.table.spec.sources else ""
