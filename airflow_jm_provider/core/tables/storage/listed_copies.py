"""The wide copy on an engine whose views cannot change at each write, since that would wait for every reader.

Each write lists its dates as behind, in its own transaction. The view reads the nodes on the listed dates, and the
copy on all others. Whenever a view starts to read a copy, every date is listed first.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date

from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import behind, store
from airflow_jm_provider.core.tables.records.registration import Registration
from airflow_jm_provider.core.tables.sql.relations import Branch, Copied, Layout, on_dates
from airflow_jm_provider.core.tables.sql.target import Target
from airflow_jm_provider.core.tables.storage.copies import WideCopy

_PREFIX = "jm_copy_"


@dataclass
class ListedCopy(WideCopy):
    """A wide copy in a physical table of its own."""

    @property
    def contents(self) -> str:
        """A digest of what it holds. If that changes, no date of it is up to date any more."""
        return digest(self.nodes.keys, self.nodes.types, sorted(self.fields))

    def attach(self, existing: Collection[str], may_start: bool) -> bool:
        """Says whether the view can read the copy. Only with `may_start` does it change the warehouse for that."""
        db, known = self.db, self.known
        if known.copied == self.contents and self.name in existing:
            return True
        if may_start:
            self.prepare(existing)
            db.lock(store.records_lock(self.table.name))  # a write is either in the records by now, or sees `copied`
            behind.add_all(db, self.table)
            known.copied = self.contents
        return may_start

    def columns_made(self, existing: Collection[str], recorded: Mapping[str, Layout]) -> Collection[str]:
        """Asks the warehouse. Where DDL commits at once, a task may have died before it recorded what it had made."""
        return self.db.column_names(self.name)

    def query(self, of_nodes: Callable[..., str]) -> str:
        def nodes_where(condition: str) -> str:
            return replace(
                self.nodes, branches=[branch.narrowed(condition) for branch in self.nodes.branches]
            ).grouped()

        rows = self.rows(self.db.in_view(self.name))
        return self.db.unless_listed(behind.dates(self.db, self.table.name), rows, nodes_where, self.nodes.types)

    def fill(self, of_nodes: str, marks: Mapping[date, str]) -> None:
        # Where a date was written after its mark was read, the nodes that this task knows may not be the latest.
        if days := behind.still_marked(self.db, self.table.name, marks):
            self.db.prepare_to_select(own_dialect=False, joins_ours=True)
            self.write(of_nodes, self.target(days))
            behind.remove(self.db, self.table.name, marks)


@dataclass
class AnchoredCopy(ListedCopy):
    """A wide copy in extra columns of the table that the others are joined to. The view then needs no union."""

    anchor: Branch

    @property
    def name(self) -> str:
        return self.anchor.physical

    @property
    def holder(self) -> str:
        return next(node for node, physical in self.known.current.items() if physical == self.name)

    @property
    def fields(self) -> set[str]:
        """A node with `indexes` is left out, since they would not serve a column that has two sources."""
        left_out = {self.table.column(name) for names in self.table.spec.indexes for name in names}
        left_out |= {name for name, kind in self.nodes.types.items() if kind.startswith(self.db.fragile_types)}
        others = (set(branch.fields) for branch in self.nodes.branches if branch is not self.anchor)
        return {name for names in others if not names & left_out for name in names}

    @property
    def contents(self) -> str:
        return digest(self.name, sorted(self._columns.values()))

    def prepare(self, existing: Collection[str]) -> None:
        has, types = self.db.column_names(self.name), self.nodes.types
        self.db.add_columns(self.name, {new: types[name] for name, new in self._columns.items() if new not in has})

    def query(self, of_nodes: Callable[..., str]) -> str:
        copied = Copied(self._columns, self.db.join_listed(behind.dates(self.db, self.table.name)))
        return self.nodes.joined(self.anchor, self.known.null_keys, copied)

    def write(self, of_nodes: str, target: Target) -> None:
        db, columns, where = self.db, self._columns, on_dates(self.db, target.days)
        sources = [branch.narrowed(where) for branch in self.nodes.branches if columns.keys() & set(branch.fields)]
        values, joins = self.nodes.lookups(sources, self.known.null_keys)
        filled = {column: values[name] for name, column in columns.items()}
        db.run(db.update_joined(self.name, target.days, "\n".join(joins), filled), logged=True)

    @property
    def _columns(self) -> dict[str, str]:
        fields = self.fields
        return {name: _column(name, kind) for name, kind in self.nodes.types.items() if name in fields}


def drop_unused_columns(db: Engine, table: Table, known: Registration) -> None:
    """Drops the copies of fields that the table has lost. Call it once the view no longer names them."""
    layouts = {physical: known.layouts[physical] for physical in known.current.values()}
    kept = {_column(*each) for layout in layouts.values() for each in layout.values.items() if table.spec.wide_copy}
    for physical, layout in layouts.items():
        others = db.column_names(physical) - layout.columns.keys() - kept
        db.drop_columns(physical, sorted(column for column in others if column.startswith(_PREFIX)))


def _column(name: str, kind: str) -> str:
    return _PREFIX + digest(name, kind)[:12]
