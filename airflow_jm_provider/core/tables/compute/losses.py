"""Refuses a write that would lose what is stored and cannot be computed again."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NoReturn

from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.spec.table import Source
from airflow_jm_provider.core.tables.model.snapshots import is_undated
from airflow_jm_provider.core.tables.records.entries import FILLED, TableRecords, dates_read, removed
from airflow_jm_provider.core.tables.records.store import Registration
from airflow_jm_provider.core.tables.sql.relations import nested, same_keys, select
from airflow_jm_provider.core.tables.sql.statements import NodeSql
from airflow_jm_provider.core.tables.sql.target import Target
from airflow_jm_provider.core.tables.storage.reading import backfill_command, stored


class Guard:
    """Looks at the stored rows of one date before a node writes, and at the new ones afterwards."""

    def __init__(self, sql: NodeSql, target: Target, records: TableRecords, known: Registration) -> None:
        self.sql, self.target, self.records, self.known = sql, target, records, known
        self.db, self.node, self.table, self.day = sql.db, sql.node, sql.table, target.days[0]
        #: Of all the table's fields that have rows on the date.
        self.entries = {n: e for n, e in records(self.table, self.day).items() if n in self.table.owned and e.rows}
        #: Those that had rows until retention removed them. Readers may still hold what was built on those rows.
        self.removed = [entry for entry in removed(records(self.table, self.day)).values() if entry.rows]
        self.keys = [key.name for key in self.table.keys]
        self._snapshot: tuple[str, list[tuple[Any, ...]]] | None = None

    def added_to_snapshot(self) -> str | None:
        """A query that adds new fields to the stored rows of a past snapshot, or None if that is not the case."""
        kept = [own.name for own in self.node.fields if own.name in self.entries]
        read = {name: self.entries[name] for name in kept or list(self.entries)[:1]}
        if not read or len(kept) == len(self.node.fields):
            return None
        if any(read[name].fingerprint != self.table.fields[name].fingerprint for name in kept):
            return None
        if not all(self._has_todays_key(name) and e.physical != self.target.physical for name, e in read.items()):
            return None
        sides = {name: "was" if name in (*self.keys, *kept) else "today" for name in self.target.layout.columns}
        values = {name: f"{side}.{self.db.quote(name)}" for name, side in sides.items()}
        return select(self.db, values, self._was_and_today(read, "LEFT JOIN"))

    def unmatched(self, matched: Collection[str]) -> list[tuple[str, Source]]:
        """Each stored field with a raw source that had matches on the date, and is not among these aliases."""
        found = []
        for own in self.node.values:
            if (entry := self.entries.get(own.name)) and self._has_todays_key(own.name):
                had = entry.fingerprint.tables if entry.matched is None else {alias.lower() for alias in entry.matched}
                gone = [s for s in own.sources[1:] if s.name.lower() in had and s.name not in matched]
                found += [(own.name, source) for source in gone if source.name not in self.table.upstreams]
        return found

    def refuse_blanking(self, matched: Collection[str]) -> None:
        """Refuses if a source has lost its matches and stored values would go. Call it before the rows are replaced."""
        for name, source in self.unmatched(matched):
            if self._would_change(name):
                self._refuse(f"would blank `{name}` on {self.day}: no row of `{source.label}` matches any more")

    def refuse_emptied(self, emptied: Mapping[str, Sequence[str]]) -> None:
        """Refuses if one of these fields had values. Each is now all NULL, and comes with the raw tables it needs."""
        for name, tables in emptied.items():
            entry = self.entries.get(name)
            if entry and FILLED in (entry.matched or ()) and entry.fingerprint == self.table.fields[name].fingerprint:
                joined = short_list(f"`{table}`" for table in tables)
                self._refuse(f"would blank `{name}` on {self.day}: its query finds no value in {joined} any more")

    def after(self, rows: int) -> None:
        """Refuses the new rows of the date if they are empty where it had some, or differ from a past snapshot."""
        node = self.node
        had = [entry.rows or 0 for name, entry in self.entries.items() if node.sources or name in node.names]
        if had and not rows and not self._reads_emptied_dates():
            names = [source.label for source in node.sources[:1]] or sorted(fact.dag_id for fact in node.facts)
            sources = short_list(f"`{name}`" for name in names)
            self._refuse(f"would empty {self.day}, which has {max(had):,} rows: {sources} now gives none for that date")
        if self.removed and not rows and node.sources and not self._reads_emptied_dates():
            self._refuse(f"would give no rows on {self.day}, which had some until retention removed them")
        if self._snapshot and self.db.run(f"SELECT {self._snapshot[0]} FROM {self.target.rows}") != self._snapshot[1]:
            self._refuse(
                f"would replace the snapshot of {self.day} with today's rows: `{node.sources[0].label}` is read with "
                "no date variable, and what it gives now differs from what is stored"
            )

    def note_snapshot(self) -> None:
        """Notes a past snapshot's rows for `after`, since the date may only be written again with the same rows."""
        if not self.entries:
            if self.removed:
                self._refuse(f"would put today's rows in place of the snapshot of {self.day}, which retention removed")
            return
        db, table = self.db, self.table
        held = [
            own.name
            for own in self.node.fields
            if own.name in self.entries and any(is_undated(table, source) for source in own.named)
        ]
        read = held or list(self.entries)[:1]
        keys = [
            key for key in self.keys if all(key in self.known.layouts[self.entries[n].physical].columns for n in read)
        ]
        values = [db.as_text(db.quote(name)) for name in dict.fromkeys([*keys, *held])]
        aggregates = f"COUNT(*), {db.checksum(values or ['1'])}"
        self._snapshot = aggregates, db.run(f"SELECT {aggregates} FROM {self._stored(read)} AS was")

    def _would_change(self, name: str) -> bool:
        """Whether a row that stays would lose the value that it has."""
        was, today = (self.db.as_text(f"{side}.{self.db.quote(name)}") for side in ("was", "today"))
        where = f"{was} IS NOT NULL AND ({today} IS NULL OR {today} <> {was})"
        return bool(self.db.run(f"SELECT COUNT(*) FROM {self._was_and_today([name], 'JOIN')} WHERE {where}")[0][0])

    def _has_todays_key(self, name: str) -> bool:
        return self.entries[name].fingerprint.frame == self.table.fields[name].fingerprint.frame

    def _stored(self, names: Collection[str]) -> str:
        return nested(stored(self.db, self.table, names, [self.day], self.records, self.known))

    def _was_and_today(self, names: Collection[str], join: str) -> str:
        db, types = self.db, self.target.layout.columns
        typed = {name: db.stored(db.quote(name), kind) for name, kind in types.items()}
        today = nested(select(db, typed, f"{nested(self.sql.query(types))} AS node"))
        return f"{self._stored(names)} AS was\n{join} {today} AS today ON {same_keys(db, self.keys, 'was', 'today')}"

    def _reads_emptied_dates(self) -> bool:
        """Whether its rows come from logical tables that have none on record, which someone has already allowed."""
        main = [self.table.main_read(source) for source in self.node.sources[:1]] or [
            m.fact_read for m in self.node.metrics
        ]
        return all(main) and all(
            self.records(read.table, day)[name].rows == 0
            for read in filter(None, main)
            for day in dates_read(read, self.day, self.records)
            for name in self.node.reads[read]
        )

    def _refuse(self, cause: str) -> NoReturn:
        command = backfill_command(self.table, self.day, self.day, "--allow-loss")
        raise JmError(f"rebuilding `{self.table.dag_id}` {cause}. Nothing was written. If you mean it, run: {command}")
