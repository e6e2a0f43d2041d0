"""Finds the dates that a lookback wrote again with the same rows. Readers still know those by the earlier write."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.engines.base import DS
from airflow_jm_provider.core.tables.model.table import Node
from airflow_jm_provider.core.tables.records.entries import Entry, TableRecords
from airflow_jm_provider.core.tables.sql.relations import on_dates
from airflow_jm_provider.core.tables.sql.target import Target, as_date


class Comparison:
    """Compares a node's rows before and after a write. Create it before the write, in the same transaction."""

    def __init__(self, node: Node, target: Target, records: TableRecords) -> None:
        self.target, self.began = target, utcnow()
        self.old: dict[date, Mapping[str, Entry]] = {}
        tokens = {}
        for day in target.days:
            old = {name: entry for name, entry in records(node.table, day).items() if name in node.names}
            writes = {(entry.physical, entry.token) for entry in old.values()}
            if old.keys() == node.names and len(writes) == 1 and (write := writes.pop())[0] == target.physical:
                self.old[day], tokens[day] = old, write[1]
        self._before = self._contents(tokens)

    def entries(self, new: Mapping[date, Mapping[str, Entry]]) -> dict[date, dict[str, Entry]]:
        """The entries to record after the write. Those of a date whose rows are the same keep the earlier revision."""
        after = self._contents({day: self.target.token(day) for day in self.old})
        found = {day: {name: replace(e, reread=self.began) for name, e in own.items()} for day, own in new.items()}
        for day, earlier in self.old.items():
            for name, old in earlier.items():
                # The count on record too: where nothing is locked, the old rows may have just been swept.
                if after.get(day) == self._before.get(day) and old.rows == new[day][name].rows:
                    kept = old.revision or old.token
                    found[day][name] = replace(found[day][name], revision=kept, written=old.written, origin=old.origin)
        return found

    def _contents(self, tokens: Mapping[date, str]) -> dict[date, list[object]]:
        db = self.target.db
        values = [db.as_text(db.quote(name)) for name in self.target.layout.columns] or ["1"]
        # In a sum of CRCs, the same edit in two rows now and then cancels out, but not in both of these.
        sums = f"COUNT(*), {db.checksum(values)}, {db.checksum([*values, '1'])}"
        rows = f"{db.ours(self.target.physical)} WHERE {on_dates(db, tokens.keys(), list(tokens.values()))}"
        found = db.run(f"SELECT {DS}, {sums} FROM {rows} GROUP BY {DS}") if tokens else []
        return {as_date(day): contents for day, *contents in found}
