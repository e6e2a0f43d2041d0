"""Replaces a node's rows and records on some dates, all at once, and keeps the table's nodes agreed on their keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from functools import partial

from airflow_jm_provider.core.cycles.times import date_spans
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.engines.waiting import Busy
from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.tables.compute.comparison import Comparison
from airflow_jm_provider.core.tables.compute.inputs import Inputs, Work, input_digests, read_table_records, reads_of
from airflow_jm_provider.core.tables.compute.periods import kept_columns
from airflow_jm_provider.core.tables.compute.write import Doubt, NodeWrite, NullKey, Repeats, prepare
from airflow_jm_provider.core.tables.model.snapshots import has_undated_main_source
from airflow_jm_provider.core.tables.model.table import Node, Table
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.records.entries import Entry, TableRecords
from airflow_jm_provider.core.tables.records.store import Registration
from airflow_jm_provider.core.tables.sql.relations import Layout
from airflow_jm_provider.core.tables.sql.target import Target, new_stem
from airflow_jm_provider.core.tables.storage.reading import NeverComputed
from airflow_jm_provider.core.tables.storage.structure import Structure, physical_of
from airflow_jm_provider.core.tables.storage.sweep import sweep

_ATTEMPTS = 8
#: By date, and then by field.
_Entries = Mapping[date, Mapping[str, Entry]]


class _Again(Exception):
    """The attempt must be repeated, and the next one takes this work too."""

    def __init__(self, more: Work | None = None) -> None:
        self.more = more or {}


class Batch:
    """Writes one task's dates. A failed attempt tells the next one what else to write or check."""

    def __init__(self, structure: Structure, clocks: Sequence[Clock], now: datetime, compare: bool = False) -> None:
        self.compare = compare
        self.structure, self.db, self.table = structure, structure.db, structure.table
        self.clocks = {clock.business_time.date(): clock for clock in clocks}
        self.days = list(self.clocks)
        spec, self.frozen = self.table.spec, set[date]()
        if not structure.allow_loss and has_undated_main_source(self.table):
            # Until the next cycle is due, today's rows are still this date's.
            after = spec.trigger.schedule.after
            self.frozen = {day for day, clock in self.clocks.items() if after(clock.fire_time) <= now}
        self.null_keys = False
        #: The dates on which a node looks at its stored rows before it replaces them.
        self.doubted: defaultdict[Node, set[date]] = defaultdict(set)

    def build(self, node: Node) -> None:
        """Writes the node's dates, and those of other nodes whose keys would otherwise differ."""
        work = {node: self.days}
        for _ in range(_ATTEMPTS):
            try:
                layouts, inputs = self.db.patiently(partial(self._layouts, work))
                known = self.structure.synchronise(layouts, self.null_keys, inputs.known.get(self.table))
                stem = new_stem()
                targets = {
                    n: Target(self.db, physical_of(n, layouts[n], known), layouts[n], work[n], stem) for n in work
                }
                before, entries = self.db.patiently(partial(self._replace, targets, known, inputs))
                history = self._check_published(before, entries)
                break
            except _Again as again:
                work |= {other: sorted({*work.get(other, ()), *days}) for other, days in again.more.items()}
            except NullKey:
                self.null_keys = True
            except Doubt as doubt:
                self.doubted[doubt.node].update(doubt.days)
            except Repeats as repeats:
                with self.db.transaction():
                    self._use_zone()
                    raise JmError(repeats.blame()) from None
            except NeverComputed as error:
                if len(work) == 1:
                    raise
                moved = _named({day for other, days in work.items() if other is not node for day in days})
                raise JmError(f"the keys of {moved} have moved, so all its nodes must run, but {error}") from None
        else:
            dates = _named(self.days)
            raise TimeoutError(f"the sources of `{self.table.dag_id}` kept changing while its nodes read {dates}")
        self._tidy(targets, known, before, history)

    def _layouts(self, work: Work) -> tuple[dict[Node, Layout], Inputs]:
        with self.db.transaction():
            inputs, layouts = Inputs(self.db, self.table, work), {}
            for node, days in work.items():
                prepare(self.db, node, bool(self.frozen))
                clock = self.clocks[days[-1]]
                fields = inputs.sql(node, clock).layout()
                layouts[node] = Layout(fields.keys, fields.values | kept_columns(inputs, node, clock))
            return layouts, inputs

    def _replace(
        self, targets: Mapping[Node, Target], known: Registration, inputs: Inputs
    ) -> tuple[TableRecords, _Entries]:
        """Writes, checks and publishes the rows. Returns the records from before, and the new entries."""
        db, table, several = self.db, self.table, len(targets) > 1
        with db.transaction(steady=several):
            for node in table.nodes if several else targets:
                hold_dates(db, table, node.name, self.days)
            self._use_zone()
            # Under the locks they are read again. With no locks that is no use, and they are checked afterwards.
            if db.atomic:
                inputs = Inputs(db, table, {node: target.days for node, target in targets.items()})
            entries: dict[date, dict[str, Entry]] = {day: {} for day in self.days}
            try:
                for node, target in targets.items():
                    for day, own in self._write(node, target, known, inputs).items():
                        entries[day] |= own
                # Nodes write side by side, but one at a time looks at the others and commits.
                db.lock(store.records_lock(table.name))
                self._check_unpublished(targets, entries)
            except Exception:
                for target in () if db.atomic else targets.values():
                    db.run(target.delete())
                raise
            store.write_dates(db, table, entries)
            self.structure.follow_write(self.days, steady=several)
        return inputs.records, entries

    def _write(self, node: Node, target: Target, known: Registration, inputs: Inputs) -> _Entries:
        clocks = {day: self.clocks[day] for day in target.days}
        write = NodeWrite(node, target, clocks, inputs, known, self.structure.allow_loss, self.frozen)
        comparison = Comparison(node, target, inputs.records) if self.compare else None
        entries = write.run(self.doubted[node])
        if any(read.table.spec.retention for read in node.reads):
            Inputs(self.db, self.table, {node: target.days})  # raises if a date was removed while it was read
        if write.null_keys and not known.null_keys:  # the view must be able to join them before it shows them
            if self.db.atomic:
                raise NullKey
            self.null_keys = True
            known.null_keys = self.structure.synchronise({node: target.layout}, null_keys=True).null_keys
        return comparison.entries(entries) if comparison else entries

    def _use_zone(self) -> None:
        if statement := self.db.zone_statement(self.clocks[self.days[0]].business_time):
            self.db.run(statement)

    def _check_unpublished(self, targets: Mapping[Node, Target], entries: _Entries) -> None:
        """Raises `_Again` if the nodes would disagree on their keys, or if an input has changed under the write."""
        db, table = self.db, self.table
        reads = reads_of(targets) if not db.atomic else {}
        if len(table.nodes) == 1 and not reads:
            return
        records = read_table_records(db, table, self.days, reads)
        for node, target in targets.items() if reads else ():
            for day in target.days:
                if any(entries[day][name].inputs != now for name, now in input_digests(node, day, records).items()):
                    raise _Again  # an input was replaced, and its rows may have been swept before they were read
        self._require_same_keys(entries, records)

    def _check_published(self, before: TableRecords, entries: _Entries) -> store.History | None:
        """With no locks, another node may have published other keys at the same moment.

        Returns what it read, which also tells which rows can be deleted.
        """
        has_siblings = self.structure.has_rivals and len(self.table.nodes) > 1
        has_replaced = any(name in before(self.table, day) for day, own in entries.items() for name in own)
        if self.db.atomic or not (has_siblings or has_replaced):
            return None
        history = store.read_history(self.db, self.table, self.days)
        self._require_same_keys(entries, history.records)
        return history

    def _require_same_keys(self, entries: _Entries, records: TableRecords) -> None:
        """Raises `_Again` unless on each date every computed node has the keys of these entries."""
        db, table = self.db, self.table
        more: defaultdict[Node, list[date]] = defaultdict(list)
        for day in self.days:
            for node in self._disagreeing(entries[day], records(table, day)):
                more[node].append(day)
        # A summary's node that cannot run yet is stale by its inputs, and shows no half row.
        runnable = {node: days if node.sources else self._runnable(node, days) for node, days in more.items()}
        if others := {node: days for node, days in runnable.items() if days}:
            moved = _named({day for days in others.values() for day in days})
            db.log(f"The keys of {moved} have moved, so {short_list(node.task for node in others)} run with it.")
            raise _Again(others)

    def _disagreeing(self, new: Mapping[str, Entry], recorded: Mapping[str, Entry]) -> list[Node]:
        table = self.table
        ours = {(table.fields[name].fact, entry.keys) for name, entry in new.items() if entry.keys}
        if len(dict(ours)) < len(ours):
            raise _Again
        keys, frame = dict(ours), next(iter(new.values())).fingerprint.frame
        odd = {
            table.node_of[name]: None
            for name, entry in recorded.items()
            if name in table.owned and name not in new
            if entry.fingerprint.frame != frame or entry.keys not in ("", keys.get(table.fields[name].fact, entry.keys))
        }
        return list(odd)

    def _runnable(self, node: Node, days: list[date]) -> list[date]:
        try:
            Inputs(self.db, self.table, {node: days})
        except NeverComputed:
            half = len(days) // 2
            return self._runnable(node, days[:half]) + self._runnable(node, days[half:]) if half else []
        return days

    def _tidy(
        self, targets: Mapping[Node, Target], known: Registration, before: TableRecords, history: store.History | None
    ) -> None:
        """Does what follows the commit: the view, the statistics, and deleting the replaced rows."""
        db, table = self.db, self.table
        if not self.structure.final:  # these may have been the last dates that kept an older table in the view
            known = self.structure.synchronise({node: target.layout for node, target in targets.items()})
        own = next(iter(targets.values()))
        if known.anchor and not any(t.physical == known.anchor and t.days == self.days for t in targets.values()):
            db.patiently(partial(self._lend_keys, own, known))
        replaced = {(entry.physical, day) for day in self.days for entry in before(table, day).values()}
        for target in targets.values():
            if any((target.physical, day) not in replaced for day in target.days):
                db.written(target.physical)
        if history:
            sweep(
                db, table, self.days, history, {target.physical for target in targets.values()}, known.current.values()
            )

    def _lend_keys(self, own: Target, known: Registration) -> None:
        """The view shows only the rows of its anchor, so until that node has run on a date, it gets bare keys."""
        db, layout = self.db, known.layouts[known.anchor]
        node = next(name for name, each in known.current.items() if each == known.anchor)

        def lacking() -> list[date]:
            records = read_table_records(db, self.table, self.days)
            return [d for d in self.days if all(e.physical != known.anchor for e in records(self.table, d).values())]

        with db.transaction():
            if days := lacking():
                hold_dates(db, self.table, node, days)
                if days := lacking():
                    anchor = Target(db, known.anchor, layout, days, own.stem)
                    for statement in (anchor.delete(), *anchor.inserts([own.on(*days).as_rows()], layout.keys)):
                        db.run(statement)
                    self.structure.follow_write(days)


def hold_dates(db: Engine, table: Table, node: str, days: Collection[date]) -> None:
    """Locks these dates of the node until the transaction ends, or raises `Busy`."""
    if not db.try_lock_dates(f"`{table.name}`, node {node}", days):
        raise Busy(f"another task, which is writing node-{node} of `{table.name}` within {_named(days)}")


def _named(days: Collection[date]) -> str:
    return short_list(date_spans(sorted(days)))
