"""Gives a renamed table's physical tables, views and records their new names. From then on `renamedFrom` may go."""

from __future__ import annotations

from dataclasses import replace
from datetime import date

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.engines.declarations import split_type
from airflow_jm_provider.core.engines.waiting import Busy
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.table import LATEST
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.table import MAX_NAME_BYTES, Node, Table
from airflow_jm_provider.core.tables.records import places, renames, store
from airflow_jm_provider.core.tables.records.entries import FORMAT, Entry
from airflow_jm_provider.core.tables.records.registration import Registration
from airflow_jm_provider.core.tables.resolve.former import former_parts, has_renames
from airflow_jm_provider.core.tables.sql.relations import Layout
from airflow_jm_provider.core.tables.sql.totals import TOTAL
from airflow_jm_provider.core.tables.storage import moving
from airflow_jm_provider.core.tables.storage.publishing import Name, Views, is_ours, look_up
from airflow_jm_provider.core.tables.storage.view import View

#: With no locks, a statement fails if another task has just done the same.
_RACES = 4


def adopt_renames(db: Engine, table: Table, dag_version: str = "") -> None:
    """Applies the renames of the table and of all that it is built from. In a scratch schema it does nothing."""
    if has_renames(table) and places.home(db, table) == db.home:
        for each in sorted(filter(has_renames, table.ancestry()), key=lambda each: (len(each.ancestry()), each.name)):
            _adopt(db, each, dag_version if each is table else "")


def _adopt(db: Engine, table: Table, dag_version: str) -> None:
    found = store.inherited(db, table)
    # Under an older definition an old name may be one that a new field has taken since.
    if not renames.is_pending(table, found) or any(known.is_older(table, dag_version) for known in found.values()):
        return
    schemas = {known.storage for known in found.values()}
    if len(schemas) > 1 or any(known.moving_to for known in found.values()):
        schemas = {moving.settle(db, each, dag_version).schema for each in renames.selves(table) if each.name in found}
    place = db.places.setdefault(table.name, places.Place(schemas.pop()))
    db.patiently(_Adoption(db.at(place.schema), table).attempt)


class _Adoption:
    """Each step can be done again, so where DDL commits at once, the next task finishes what a dead one began."""

    def __init__(self, db: Engine, table: Table) -> None:
        self.db, self.table, self.names, self.failures = db, table, table.renamed, 0

    def attempt(self) -> None:
        names = [each.name for each in renames.selves(self.table)]
        try:
            with self.db.transaction(*map(store.structure_lock, names), *map(store.records_lock, names)):
                if renames.is_pending(self.table, found := store.inherited(self.db, self.table)):
                    self._run(found)
        except Exception as error:
            self.failures += 1
            if self.db.atomic or isinstance(error, Busy | JmError) or self.failures > _RACES:
                raise
            raise Busy("another task, which is renaming the same table") from error

    def _run(self, found: renames.Inherited) -> None:
        db, table, known = self.db, self.table, renames.merged_registration(self.table, found)
        views = self._views(known, found)
        if not known.renaming:
            self._plan(known, found)
            if not db.atomic and store.inherited(db, table) != found:
                raise Busy("another task, which is renaming the same table")
            known.record_views({*known.views_made(), *views.values()})
            store.write_registration(db, table.name, known)
        for old in sorted(db.relations(known.renaming)) if known.renaming else ():
            if new := known.renaming[old]:
                columns = renames.renamed_columns(known.layouts[old], self.names)
                db.rename(old, new, columns, _renamed_indexes(known, old))
        for (schema, old), (_, new) in views.items():
            db.at(schema).rename_view(old, new, self.names)
        self._rewrite_entries(known, found)
        for name in found.keys() - {table.name}:
            store.erase(db, name)
        if known.renaming or renames.has_old_names(table, found):
            self._publish(known)
        for copy in sorted(old for old, new in known.renaming.items() if not new):  # no view reads it any more
            db.drop(copy)
        known.indexes = {name: index for name, index in known.indexes.items() if index[0] not in known.renaming}
        known.layouts = {name: layout for name, layout in known.layouts.items() if name not in known.renaming}
        known.renaming, known.renamed, known.former = {}, self.names, former_parts(table)
        store.write_registration(db, table.name, known)

    def _views(self, known: Registration, found: renames.Inherited) -> dict[Name, Name]:
        """Each view of ours that can take today's name, with that name."""
        own = self.table.name
        today = {name + ending: own + ending for name in found for ending in (LATEST, "")}
        wanted = {(schema, name): (schema, today[name]) for schema, name in known.views_made() if name in today}
        there, views = look_up(self.db, {*wanted, *wanted.values()}), {}
        for old, new in wanted.items():
            if new in there and old[1].lower() != new[1].lower():
                if new[1] == own and not is_ours(new, there[new], known):
                    raise JmError(f"the warehouse has a table or view `{own}` that is not ours; rename one of them")
            elif is_ours(old, there.get(old), known) and len(new[1].encode()) <= MAX_NAME_BYTES:
                views[old] = new
        return views

    def _plan(self, known: Registration, found: renames.Inherited) -> None:
        """A node goes on writing the physical table that it had, under the name that it would give a new one."""
        db, table = self.db, self.table
        taken = set(db.relations({*known.layouts, *(node.physical for node in table.nodes)}))
        inherited = {physical for name, each in found.items() if name != table.name for physical in each.layouts}
        current = {physical for each in found.values() for physical in each.current.values()}
        copies = {each.copy for each in found.values()} - {""}
        for old in sorted((taken & known.layouts.keys()) - copies):
            layout = renames.renamed_layout(known.layouts[old], self.names)
            nodes = table.nodes if old in current or known.format < FORMAT else ()
            node = next((n for n in nodes if n.physical not in taken and self._fits(n, layout)), None)
            if old in inherited or layout != known.layouts[old] or (node and node.name not in known.current):
                stem = table.name.encode()[:40].decode(errors="ignore").lower()
                new = node.physical if node else f"{stem}__old_{digest(old, known.serial)[:8]}"
                taken.add(new)
                known.renaming[old], known.layouts[new] = new, layout
                indexes = _renamed_indexes(known, old).items()
                known.indexes |= {now: [new, known.indexes[was][1]] for was, now in indexes if was in known.indexes}
                known.current = {n: new if p == old else p for n, p in known.current.items() if not node or p != old}
                known.current |= {node.name: new} if node else {}
        known.anchor = known.renaming.get(known.anchor, known.anchor)
        if known.renaming:  # a wide copy would match no date any more, so the next run starts another
            known.renaming, known.copy = known.renaming | dict.fromkeys(copies, ""), ""
        known.copied = known.copied and ""

    def _fits(self, node: Node, layout: Layout) -> bool:
        fields = (*self.table.keys, *node.values)
        shown = {name for name in layout.columns if not name.startswith(TOTAL)}
        return shown == {field.name for field in fields} and all(
            split_type(layout.columns[field.name])[0] == split_type(self.db.column_type(*field.declared))[0]
            for field in fields
            if field.type
        )

    def _rewrite_entries(self, known: Registration, found: renames.Inherited) -> None:
        db, table = self.db, self.table
        changed = self._changed_entries(known, found, store.ALL_DATES)
        days, size = sorted(changed), max(1, db.entries_at_once // max(map(len, changed.values()), default=1))
        for part in (days[start : start + size] for start in range(0, len(days), size)):
            if not db.atomic and part[0] != days[0]:  # a quicker task may have written a date since
                changed = self._changed_entries(known, found, (part[0], part[-1]))
            if dates := {day: changed[day] for day in part if day in changed}:
                store.write_dates(db, table, dates)
        own = f"table_name = {db.literal(table.name)} AND field_name IN ({db.literals(self.names)})"
        of_copies = f"table_name IN ({db.literals(known.renaming)})"
        if outdated := [own] * bool(self.names) + [of_copies] * bool(known.renaming):
            db.run(f"DELETE FROM {db.ours(store.fields_of(db))} WHERE {' OR '.join(outdated)}")

    def _changed_entries(
        self, known: Registration, found: renames.Inherited, span: tuple[date, date]
    ) -> dict[date, dict[str, Entry]]:
        stored, changed = store.read_entries(self.db, dict.fromkeys(renames.selves(self.table), span)), {}
        for at, entries in renames.renamed_entries(self.table, stored, found).items():
            now = {n: replace(e, physical=known.renaming.get(e.physical, e.physical)) for n, e in entries.items()}
            if differing := {name: entry for name, entry in now.items() if entry != stored.get(at, {}).get(name)}:
                changed[at[1]] = differing
        return changed

    def _publish(self, known: Registration) -> None:
        """Replaces the views with the same ones under today's names. Other edits come with the next run."""
        db, table = self.db, self.table
        if not known.columns:  # format 1 did not record them
            known.keys = [key.name for key in table.keys]
            known.columns = {name: db.column_type(*field.declared) for name, field in table.fields.items()}
        views = Views(db, table, known)
        known.current = {name: physical for name, physical in known.current.items() if physical in views.physicals}
        placed = {name: fields for name, fields in store.placements(db, table).items() if name in views.physicals}
        if (view := View(db, table, known, placed)).held:
            views.replace(views.queries(view), view)
            views.comment(view)
            known.anchor = view.anchor


def _renamed_indexes(known: Registration, old: str) -> dict[str, str]:
    """An index is named after its table, or else after the last characters of that name."""
    new = known.renaming[old]
    names = [f"{old}_{DS}", *(name for name, index in known.indexes.items() if index[0] == old)]
    return {
        name: name.replace(old, new) if name.startswith(old) else name.replace(old[-8:], new[-8:]) for name in names
    }
