"""Keeps a logical table's physical tables, indexes and view in step with its definition. It drops no table."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date

from airflow_jm_provider.core.engines.base import DS, Engine, split_type
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables import format_1, records
from airflow_jm_provider.core.tables.expressions import digest
from airflow_jm_provider.core.tables.ledger import FORMAT, Entry
from airflow_jm_provider.core.tables.model import Node, Table
from airflow_jm_provider.core.tables.reading import backfill_command
from airflow_jm_provider.core.tables.records import Registration
from airflow_jm_provider.core.tables.relations import Layout
from airflow_jm_provider.core.tables.target import measure_date
from airflow_jm_provider.core.tables.view import View

_ALL_DATES = (date(1000, 1, 1), date(9999, 1, 1))


@dataclass
class Structure:
    db: Engine
    table: Table
    day: date
    allow_loss: bool
    dag_version: str
    #: Whether the view is sure to stay as it is when the nodes that were last synchronised write a date.
    final: bool = False

    def synchronise(self, layouts: Mapping[Node, Layout], null_keys: bool = False) -> Registration:
        """Afterwards each of these nodes has its table, and the view shows whatever is written there."""

        def once() -> tuple[Registration, bool]:
            with self.db.transaction(f"the structure of `{self.table.name}`"):
                return self._synchronise(layouts, null_keys)

        known, changed = self.db.patiently(once)
        while changed and not self.db.atomic:  # with no locks, another task may have undone it
            known, changed = self.db.patiently(once)
        return known

    def _synchronise(self, layouts: Mapping[Node, Layout], null_keys: bool) -> tuple[Registration, bool]:
        db, table = self.db, self.table
        found = records.read_registration(db, table)
        known, saved = found or Registration(), deepcopy(found)
        targets = {node: physical_of(node, layout, known) for node, layout in layouts.items()}
        existing = db.relations({table.name, *known.layouts, *targets.values()})
        self._claim(found, existing, targets.values())
        placed = records.placements(db, table)
        for lost in placed.keys() - existing.keys():  # dropped by hand: its dates are missing, not empty
            records.forget_physical(db, table, lost)
            del placed[lost]
        known.current = {name: physical for name, physical in known.current.items() if physical in existing}
        known.indexes = {name: index for name, index in known.indexes.items() if index[0] in existing}
        if known.format < FORMAT:
            self._measure_old_dates(known)
        self._define(known)
        known.null_keys |= null_keys
        for node, physical in targets.items():
            if physical not in (node.physical, *known.layouts):
                self._disown_miscollated(node.physical, known.layouts[node.physical], layouts[node])
            known.layouts[physical], known.current[node.name] = layouts[node], physical
        view = View(db, table, known, placed)
        query, shown = view.query(), (existing.get(table.name) or "").lower()
        outdated = digest(query) != known.view or table.name not in existing
        outdated |= not db.atomic and not all(physical in shown for physical in view.held)
        if absent := [physical for physical in targets.values() if physical not in existing]:
            known.view, outdated = "", True
        if db.atomic and outdated:
            known.view = ""
        if known != saved and (absent or db.atomic):
            # Before any DDL, which may commit at once: a crash then leaves nothing that we do not know as ours.
            records.write_registration(db, table, known)
            saved = deepcopy(known)
        for physical in absent:
            db.create_table(physical, known.layouts[physical].columns)
        self._index(known, view)
        if outdated:
            db.replace_view(table.name, query, view.relation.types, table.name in existing)
        known.view, known.anchor = digest(query), view.anchor
        if changed := known != saved:
            records.write_registration(db, table, known)
        self.final = view.is_final(targets.values())
        return known, changed or outdated

    def _claim(self, known: Registration | None, existing: Mapping[str, str | None], targets: Collection[str]) -> None:
        table, ours = self.table, known.layouts.keys() if known else ()
        # An empty query is one that we may not see.
        query = existing.get(table.name, "")
        foreign = query is None or not known or (query and not any(physical in query.lower() for physical in ours))
        for name in [*([table.name] if foreign else []), *(physical for physical in targets if physical not in ours)]:
            if name in existing and (self.db.atomic or known == records.read_registration(self.db, table)):
                raise JmError(f"the warehouse has a table or view `{name}` that is not ours; rename one of them")
        if known and known.owner and known.owner != [table.dag_id, table.connection] and not self.allow_loss:
            dag_id, connection = known.owner
            # The same table, whose connection was renamed.
            if dag_id != table.dag_id or known.definitions[-1] != self._definition:
                raise JmError(
                    f"the view `{table.name}` in this schema belongs to `{dag_id}` on the connection `{connection}`; "
                    "rename one of the tables. If this one replaces that one, take its view and rows over with: "
                    + backfill_command(table, self.day, self.day, "--allow-loss")
                )

    @property
    def _definition(self) -> str:
        return digest(self.table.spec.model_dump(mode="json", exclude={"connection"}, exclude_defaults=True))

    def _define(self, known: Registration) -> None:
        """A definition that a later one has followed may add columns to the view, but takes none out."""
        table = self.table
        known.owner = [table.dag_id, table.connection]
        declared = {name: self.db.column_type(*field.declared) for name, field in table.fields.items()}
        if self._is_older(known):
            known.columns |= {name: kind for name, kind in declared.items() if name not in known.columns}
            return
        known.definitions = [*(each for each in known.definitions if each != self._definition), self._definition]
        known.dag_version = max(known.dag_version, self.dag_version)
        known.keys, known.columns = [key.name for key in table.keys], declared
        known.current = {node.name: known.current[node.name] for node in table.nodes if node.name in known.current}

    def _is_older(self, known: Registration) -> bool:
        """An edit that was taken back gives an earlier definition too, but under a later version of the DAG."""
        return self._definition in known.definitions[:-1] and self.dag_version <= known.dag_version

    def _index(self, known: Registration, view: View) -> None:
        db, wanted = self.db, dict[str, tuple[str, dict[str, str], bool]]()
        if not db.has_indexes:
            return
        for physical in known.current.values():
            layout = known.layouts[physical]
            if (view.anchor and physical != view.anchor) or (db.indexes_every_key and self.table.spec.sources):
                wanted[f"{physical}_key"] = physical, layout.keys, True
            for written in self.table.spec.indexes:
                names = [name for name in map(self.table.column, written) if name != DS]
                if names and set(names) <= layout.columns.keys():
                    name = f"jm_{physical[-8:]}_{digest(names)[:8]}"
                    wanted[name] = physical, {n: layout.columns[n] for n in names}, False
        for name in sorted(wanted.keys() - known.indexes.keys()):
            physical, columns, key = wanted[name]
            known.indexes[name] = [physical, db.create_index(physical, name, columns, key)]
        for name in () if self._is_older(known) else sorted(known.indexes.keys() - wanted.keys()):
            if known.indexes[name][0] in known.current.values() and not name.endswith("_key"):
                db.drop_index(known.indexes.pop(name)[0], name)

    def _measure_old_dates(self, known: Registration) -> None:
        """Format 1 did not record a date's rows and keys."""
        measured: dict[tuple[str, date], tuple[int, int, object]] = {}

        def with_keys(day: date, name: str, entry: Entry) -> Entry:
            if (at := (entry.physical, day)) not in measured:
                measured[at] = measure_date(self.db, entry.physical, known.layouts[entry.physical], day)
            rows, _, checksum = measured[at]
            return replace(entry, rows=rows, keys=keys_of(rows, checksum) if self.table.spec.sources else "")

        self._amend(with_keys)
        known.null_keys, known.format = any(nulls for _, nulls, _ in measured.values()), FORMAT

    def _disown_miscollated(self, physical: str, old: Layout, new: Layout) -> None:
        """Format 1 gave every text the default collation."""
        wrong = {
            name for name, kind in new.columns.items() if split_type(kind)[1] and not split_type(old.columns[name])[1]
        }
        reframed = not wrong.isdisjoint(new.keys)

        def judged(day: date, name: str, entry: Entry) -> Entry:
            misread = entry.format == 1 and entry.physical == physical and (reframed or name in wrong)
            return format_1.disowned(entry, reframed) if misread else entry

        if wrong:
            self._amend(judged)

    def _amend(self, change: Callable[[date, str, Entry], Entry]) -> None:
        for (_, day), entries in records.read_entries(self.db, {self.table: _ALL_DATES}).items():
            changed = {n: new for n, old in entries.items() if old.format == 1 and (new := change(day, n, old)) != old}
            if changed:
                records.write_entries(self.db, self.table, day, changed)


def physical_of(node: Node, layout: Layout, known: Registration) -> str:
    """The node's own name, unless a table of that name has other types: the source's collation may have changed."""
    if known.layouts.get(node.physical, layout) == layout:
        return node.physical
    return node.physical[:-8] + digest(node.physical, layout.columns)[:8]


def keys_of(rows: int, checksum: object) -> str:
    return digest(rows, checksum if rows else None)
