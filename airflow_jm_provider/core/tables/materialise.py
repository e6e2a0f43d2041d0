"""Running one node for one date, inside the warehouse."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import partial
from uuid import uuid4

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import DS, WRITE, Busy, Engine
from airflow_jm_provider.core.errors import JmError, some
from airflow_jm_provider.core.tables import reading, records
from airflow_jm_provider.core.tables.expressions import parse_table
from airflow_jm_provider.core.tables.ledger import Entry, Ledger, dates_read, inputs_digest
from airflow_jm_provider.core.tables.losses import Guard
from airflow_jm_provider.core.tables.model import Field, Node, Read
from airflow_jm_provider.core.tables.records import Registration
from airflow_jm_provider.core.tables.relations import Layout, on_dates
from airflow_jm_provider.core.tables.statements import NodeSql
from airflow_jm_provider.core.tables.structure import Structure, keys_of, physical_of
from airflow_jm_provider.core.tables.target import Target

_Inputs = tuple[Ledger, dict[Node, NodeSql]]
_ATTEMPTS = 6
_ORPHANED_AFTER_SECONDS = 7 * 86400


def materialise(
    db: Engine,
    node: Node,
    clocks: Sequence[Clock],
    allow_loss: bool = False,
    dag_version: str = "",
    now: datetime | None = None,
) -> None:
    """Replace the node's rows of some dates, and if the source's keys have moved, those of the other nodes with them.

    :param clocks: Of consecutive cycles, ascending.
    :param dag_version: Sorts after those of the DAG's earlier versions.
    """
    db.prepare_to_write()
    db.patiently(partial(records.create_records, db))
    _refuse_undated_views(db, node)
    for clock in clocks:
        _refuse_unknown_zone(db, node, clock)
        structure = Structure(db, node.table, clock.business_time.date(), allow_loss, dag_version)
        _Date(structure, clock, now or utcnow()).build(node)


class _Again(Exception):
    """Nothing was written. The next attempt takes these nodes too."""

    def __init__(self, nodes: Collection[Node] = (), null_keys: bool = False) -> None:
        self.nodes, self.null_keys = nodes, null_keys


class _Repeats(Exception):
    def __init__(self, sql: NodeSql, layout: Layout, key: Sequence[object] = ()) -> None:
        self.sql, self.layout, self.key = sql, layout, key


class _Date:
    def __init__(self, structure: Structure, clock: Clock, now: datetime) -> None:
        self.structure, self.clock, self.allow_loss = structure, clock, structure.allow_loss
        self.db, self.table, self.day = structure.db, structure.table, structure.day
        # Until the next cycle is due, today's rows are still this date's.
        past = self.table.spec.trigger.schedule.after(clock.fire_time) <= now
        self.frozen = past and not self.allow_loss and any(map(self.table.is_undated, self.table.spec.sources[:1]))

    def build(self, node: Node) -> None:
        nodes, null_keys = [node], False
        for _ in range(_ATTEMPTS):
            try:
                layouts, inputs = self.db.patiently(partial(self._layouts, nodes))
                known = self.structure.synchronise(layouts, null_keys)
                before = self.db.patiently(partial(self._replace, layouts, known, inputs))
                break
            except _Again as again:
                nodes, null_keys = list(dict.fromkeys([*nodes, *again.nodes])), null_keys or again.null_keys
            except _Repeats as repeats:
                raise JmError(self._blame(repeats)) from None
            except reading.NeverComputed as error:
                if len(nodes) == 1:
                    raise
                raise JmError(f"the keys of {self.day} have moved, so all its nodes must run, but {error}") from None
        else:
            raise TimeoutError(f"the sources of `{self.table.dag_id}` kept changing while its nodes read {self.day}")
        if not self.structure.final:  # this may have been the last date that kept an older table in the view
            known = self.structure.synchronise(layouts)
        targets = [physical_of(each, layout, known) for each, layout in layouts.items()]
        if known.anchor and known.anchor not in targets:
            self.db.patiently(partial(self._lend_keys, targets[0], known))
        replaced = {entry.physical for entry in before.values()}
        for physical in set(targets) - replaced:
            self.db.written(physical)
        if replaced and not self.db.atomic:
            self._sweep(targets)

    def _inputs(self, nodes: Collection[Node]) -> _Inputs:
        db, ledger = self.db, self._ledger()
        upstreams = {read.table for node in nodes for read in node.reads}
        known = {table: records.read_registration(db, table) or Registration() for table in upstreams}
        found = {}
        for node in nodes:
            queries: dict[Read, str] = {}
            for read, names in node.reads.items():
                needed = (read.table, names, dates_read(read, self.day, ledger), ledger, known[read.table])
                reading.require(*needed)
                queries[read] = reading.stored(db, *needed)
            found[node] = NodeSql(db, node, self.clock, queries.__getitem__)
        return ledger, found

    def _ledger(self) -> Ledger:
        spans = {self.table: (self.day, self.day)}
        for read in {read for node in self.table.nodes for read in node.reads}:
            spans[read.table] = min([*read.window(self.day), *spans.get(read.table, ()), self.day]), self.day
        return records.as_ledger(records.read_entries(self.db, spans))

    def _layouts(self, nodes: Collection[Node]) -> tuple[dict[Node, Layout], _Inputs]:
        with self.db.transaction():
            inputs = self._inputs(nodes)
            return {node: self._prepared(sql).layout() for node, sql in inputs[1].items()}, inputs

    def _prepared(self, sql: NodeSql) -> NodeSql:
        node, table = sql.node, self.table
        joins = any(s.name in table.upstreams for s in node.sources[1:]) or (self.frozen and len(table.nodes) > 1)
        joins |= any(len(read.table.nodes_holding(names)) > 1 for read, names in node.reads.items())
        self.db.prepare_to_select(any(each.spec.dialect for each in node.facts or [table]), joins)
        return sql

    def _replace(self, layouts: dict[Node, Layout], known: Registration, inputs: _Inputs) -> Mapping[str, Entry]:
        """Returns the entries that the date had before."""
        db, table, several = self.db, self.table, len(layouts) > 1
        token = f"{int(time.time()):08x}{uuid4().hex[:24]}"
        targets = {
            n: Target(db, physical_of(n, layout, known), layout, self.day, token) for n, layout in layouts.items()
        }
        with db.transaction(*(self._lock(node.name) for node in (table.nodes if several else layouts)), steady=several):
            self._use_zone()
            # Under the locks they are read again. With no locks that is no use, and `_agree` checks them afterwards.
            ledger, sqls = self._inputs(layouts) if db.atomic else inputs
            entries: dict[str, Entry] = {}
            try:
                for node, target in targets.items():
                    entries |= self._write(self._prepared(sqls[node]), target, ledger, known)
                # Nodes write side by side, but one at a time looks at the others and commits.
                db.lock(f"{self.day} of `{table.name}`")
                self._agree(entries)
            except Exception:
                for target in () if db.atomic else targets.values():
                    db.run(target.delete())
                raise
            records.write_entries(db, table, self.day, entries)
        if not db.atomic and len(table.nodes) > 1:  # another node may have published at the same moment
            self._agree(entries)
        return ledger(table, self.day)

    def _use_zone(self) -> None:
        if statement := self.db.zone_statement(self.clock.business_time):
            self.db.run(statement)

    def _lock(self, node: str) -> str:
        return f"{self.day} of `{self.table.name}`, node {node}"

    def _write(self, sql: NodeSql, target: Target, ledger: Ledger, known: Registration) -> dict[str, Entry]:
        db, table, node = self.db, self.table, sql.node
        guard = Guard(sql, target, ledger, known)
        query, matched = sql.query(target.layout.columns), guard.matched()
        if self.frozen and (added := guard.added_to_snapshot()):
            query = added
        elif not self.allow_loss:
            guard.before(matched, self.frozen)
        if db.atomic:
            db.run(target.delete(), logged=True)
        try:
            db.run(target.insert(query, target.layout.columns), logged=True)
        except Exception as error:
            if db.is_duplicate(error) and known.has_unique_key(target.physical):
                raise _Repeats(sql, target.layout) from None
            raise
        # A summary groups by its key, so that cannot repeat.
        check = bool(node.sources) and not known.has_unique_key(target.physical)
        rows, nulls, checksum, repeats = db.run(target.measure(check))[0]
        unsure = repeats or (node.sources and nulls > 1) or (check and len(table.keys) > 1)
        if unsure and (key := db.run(target.repeated_key())):
            raise _Repeats(sql, target.layout, key[0])
        if not self.allow_loss:
            guard.after(rows)
        if nulls and node.sources and not known.null_keys:
            if db.atomic:
                raise _Again(null_keys=True)  # the view must be able to join them before it shows them
            known.null_keys = self.structure.synchronise({node: target.layout}, null_keys=True).null_keys
        return {
            own.name: Entry(
                own.stamp,
                target.physical,
                target.token,
                inputs_digest(table.reads(own), self.day, ledger),
                rows,
                self._fact_keys(own, ledger) if own.fact else keys_of(rows, checksum),
                matched,
                utcnow(),
            )
            for own in node.fields
        }

    def _fact_keys(self, own: Field, ledger: Ledger) -> str:
        ((read, names),) = self.table.reads(own).items()
        entry = ledger(read.table, self.day).get(min(names))
        return entry.keys if entry and read.table.spec.sources else ""

    def _agree(self, entries: dict[str, Entry]) -> None:
        """Raises `_Again` unless every computed node of the date now has the same keys."""
        table, ledger = self.table, self._ledger()
        if not self.db.atomic and any(
            entry.inputs != inputs_digest(table.reads(table.fields[name]), self.day, ledger)
            for name, entry in entries.items()
        ):
            raise _Again  # an input was replaced, and its rows may have been swept before they were read
        ours = {(table.fields[name].fact, entry.keys) for name, entry in entries.items() if entry.keys}
        if len(dict(ours)) < len(ours):
            raise _Again
        keys, frame = dict(ours), next(iter(entries.values())).stamp.frame
        odd = {
            table.node_of[name]: None
            for name, entry in ledger(table, self.day).items()
            if name in table.owned and name not in entries
            if entry.stamp.frame != frame or entry.keys not in ("", keys.get(table.fields[name].fact, entry.keys))
        }
        # A summary's node that cannot run yet is stale by its inputs, and shows no half row.
        if others := [node for node in odd if node.sources or self._can_run(node)]:
            self.db.log(f"The keys of {self.day} have moved, so {some(node.task for node in others)} run with it.")
            raise _Again(others)

    def _can_run(self, node: Node) -> bool:
        try:
            return bool(self._inputs([node]))
        except reading.NeverComputed:
            return False

    def _lend_keys(self, physical: str, known: Registration) -> None:
        """The view shows only the rows of its anchor, so until that node has run on the date, it gets bare keys."""
        db, keys = self.db, known.layouts[known.anchor].keys
        node = next(name for name, each in known.current.items() if each == known.anchor)

        def has_run() -> bool:
            return any(entry.physical == known.anchor for entry in self._ledger()(self.table, self.day).values())

        with db.transaction():
            if has_run():
                return
            if not db.try_lock(self._lock(node)):
                raise Busy(f"node-{node}, which is writing {self.day}")
            if not has_run():
                anchor, own = (Target(db, p, known.layouts[p], self.day, "") for p in (known.anchor, physical))
                db.run(anchor.delete())
                db.run(anchor.insert(f"SELECT * FROM {own.rows}", keys))

    def _sweep(self, targets: Collection[str]) -> None:
        """Removes the date's rows that a later write has replaced, and those of a task that died long ago."""
        db, writes = self.db, records.writes(self.db, self.table, self.day)
        live = {(entry.physical, entry.token) for entry in self._ledger()(self.table, self.day).values()}
        dead = set(writes) - live
        older = {physical for physical, _ in dead} - set(targets)  # the user may have dropped these
        for physical in {physical for physical, _ in dead} - (older - db.relations(older).keys() if older else set()):
            gone = db.literals([token for each, token in dead if each == physical])
            kept = db.literals(["", *(token for each, token in live if each == physical)])
            long_ago = f"{WRITE} < '{int(time.time()) - _ORPHANED_AFTER_SECONDS:08x}' AND {WRITE} NOT IN ({kept})"
            where = f"{on_dates(db, [self.day])} AND ({WRITE} IN ({gone}) OR ({long_ago}))"
            db.run(f"DELETE FROM {db.ours(physical)} WHERE {where}")

    def _blame(self, repeats: _Repeats) -> str:
        table, sql = self.table, repeats.sql
        with self.db.transaction():
            self._use_zone()
            found = (
                (source, rows[0])
                for source, query in sql.sources.suspects(repeats.layout)
                if (rows := self.db.run(query))
            )
            # If a source has changed since the insert, only the written rows showed the key.
            source, key = next(found, (sql.node.sources[-1], repeats.key))
        values = ", ".join(f"{field.name} = {value}" for field, value in zip(table.keys, key, strict=False))
        advice = (
            "make its `join` or `where` match one row" if source.join else "narrow its `where`, or widen `primaryKey`"
        )
        return (
            f"the key {values} of `{table.dag_id}` repeats on {self.day}, from the source `{source.name}` "
            f"({source.table}); {advice}. Nothing was written."
        )


def _raw_tables(db: Engine, node: Node) -> dict[str, list[str]]:
    """Each raw source's `table`, with the parts of its name."""
    parsed = {s.table: parse_table(s.table) for s in node.sources if s.name not in node.table.upstreams}
    return {
        text: [name if quoted else db.fold(name) for name, quoted in parts]
        for text, parts in parsed.items()
        if not isinstance(parts, str)
    }


def _refuse_undated_views(db: Engine, node: Node) -> None:
    """A logical table that was not recognised looks like a raw one, and its view would give every date at once."""
    dated = {ref.table for field in node.fields for ref in field.inputs if ref.field.lower() == DS}
    raw = [[part.lower() for part in parts] for text, parts in _raw_tables(db, node).items() if text not in dated]
    for name in records.registered(db, {parts[-1] for parts in raw if parts[-2:-1] in ([], [db.schema.lower()])}):
        raise JmError(
            f"`{name}` is a logical table, and every date of it would be read; write its bare name as `table`, with "
            "its document sound and under this loader, or give the source a `where` on `ds`"
        )


def _refuse_unknown_zone(db: Engine, node: Node, clock: Clock) -> None:
    if not db.knows_zone(clock.business_time):
        read = {(ref.table, ref.field.lower()) for field in (*node.table.keys, *node.fields) for ref in field.inputs}
        for text, parts in _raw_tables(db, node).items():
            for name in sorted(name for name in db.zoned_columns(parts) if (text, name) in read):
                raise JmError(
                    f"`{text}.{name}` would be read an hour off for part of the year, since the warehouse does not "
                    f"know the zone {clock.business_time.tzinfo}; load its time zone tables"
                )
