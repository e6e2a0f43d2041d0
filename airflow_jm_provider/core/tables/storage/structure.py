"""Keeps a logical table's physical tables, indexes and view in step with its definition. It drops no table."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, partial
from pathlib import Path

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.engines.waiting import Busy
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.snapshots import snapshot_source
from airflow_jm_provider.core.tables.model.table import Node, Table
from airflow_jm_provider.core.tables.records import behind, places, store
from airflow_jm_provider.core.tables.records.entries import FORMAT
from airflow_jm_provider.core.tables.records.registration import Registration, definition_of
from airflow_jm_provider.core.tables.sql.relations import Layout
from airflow_jm_provider.core.tables.storage import moving, upgrading
from airflow_jm_provider.core.tables.storage.copies import WideCopy
from airflow_jm_provider.core.tables.storage.listed_copies import AnchoredCopy, ListedCopy, drop_unused_columns
from airflow_jm_provider.core.tables.storage.publishing import Views
from airflow_jm_provider.core.tables.storage.reading import backfill_command
from airflow_jm_provider.core.tables.storage.view import View


class _HalfMoved(InterruptedError):
    """A task is moving the physical tables to another schema, or died while it did."""


@dataclass
class Structure:
    """Changes one table's structure for one task. `day` only appears in the commands that its errors suggest."""

    db: Engine
    table: Table
    day: date
    allow_loss: bool
    dag_version: str
    #: Whether it gets a wide copy, if it has none yet.
    starts_copy: bool = False
    #: Whether the view is sure to stay as it is when the nodes that were last synchronised write a date.
    final: bool = False
    #: As it was last synchronised.
    view: View | None = None

    @property
    def has_rivals(self) -> bool:
        """Whether other tasks may change the table at any moment, since no lock keeps them out."""
        return not self.db.atomic and not places.is_pinned(self.db, self.table)

    def synchronise(
        self, layouts: Mapping[Node, Layout], null_keys: bool = False, just_read: Registration | None = None
    ) -> Registration:
        """Gives each of these nodes its physical table, and makes the view show whatever is written there.

        :param just_read: The table's registration, which saves reading it. It is of no use where there are locks.
        """
        at_hand = [just_read] if just_read and not just_read.moving_to and not self.db.atomic else []

        def once() -> tuple[Registration, bool]:
            try:
                with self.db.transaction(store.structure_lock(self.table.name)):
                    return self._synchronise(at_hand.pop() if at_hand else self._read(), layouts, null_keys)
            except _HalfMoved:
                moving.move(self.db, self.table, self.dag_version)
                raise Busy("a move of its physical tables") from None

        known, changed = self.db.patiently(once)
        while changed and self.has_rivals:  # another task may have undone the change
            known, changed = self.db.patiently(once)
            self.final = False
        self.db.places[self.table.name].registered = True
        return known

    def follow_write(self, days: Collection[date], steady: bool = False) -> None:
        """Makes the view read these dates from the nodes, not from a wide copy. Call it in the write's transaction.

        :param steady: That transaction cannot see a copy that was started after it began.
        """
        db = self.db
        if not db.atomic or db.copies_from_rows is None or not (known := self._read()):
            return
        if db.lists_dates_behind:
            if steady or known.copied is not None:
                behind.add(db, self.table.name, days)
        elif known.copy:
            final = self.final
            self._synchronise(known, {}, False)
            self.final = final

    def _synchronise(
        self, saved: Registration | None, layouts: Mapping[Node, Layout], null_keys: bool
    ) -> tuple[Registration, bool]:
        db, table = self.db, self.table
        known = deepcopy(saved) or Registration(storage=db.schema, home=self._home)
        targets = {node: physical_of(node, layout, known) for node, layout in layouts.items()}
        views = Views(db, table, known, targets.values())
        existing = views.physicals
        self._refuse_other_owner(known)
        placed = self._placements(saved, existing)
        known.current = {name: physical for name, physical in known.current.items() if physical in existing}
        known.indexes = {name: index for name, index in known.indexes.items() if index[0] in existing}
        self._define(known, placed)
        self._refuse_taken_names(saved, views, (set(targets.values()) - known.layouts.keys()) & existing)
        if known.format < FORMAT:
            upgrading.measure_old_dates(db, table, known)
        known.null_keys |= null_keys
        for node, physical in targets.items():
            if physical not in (node.physical, *known.layouts):
                upgrading.disown_miscollated(db, table, node.physical, known.layouts[node.physical], layouts[node])
            known.layouts[physical], known.current[node.name] = layouts[node], physical
        # Without transactions a view has no anchor, so only an older physical table makes the placements matter.
        older = (known.layouts.keys() & existing) - {*known.current.values(), known.copy}
        view = View(db, table, known, placed() if db.atomic or older else {})
        view.copy = self._keep_copy(view, existing)
        queries, made = views.queries(view), known.views_made()
        absent = [physical for physical in targets.values() if physical not in existing]
        outdated = bool(absent) or views.are_outdated(queries, view)
        if absent or (db.atomic and outdated):
            known.view = ""
        views.announce(queries)
        if known != saved and (db.atomic or (self.has_rivals and (absent or known.views_made() != made))):
            # Before any DDL, which may commit at once: a crash then leaves nothing that we do not know as ours.
            saved = deepcopy(self._announced(known, saved))
            store.write_registration(db, table.name, saved)
            known.serial = saved.serial
        for physical in absent:
            db.create_table(physical, known.layouts[physical].columns)
        self._index(known, view)
        if outdated:
            views.replace(queries, view)
            if known.copied is not None:
                drop_unused_columns(db, table, known)
        if not places.is_pinned(db, table):
            views.comment(view)
        known.anchor = view.anchor
        if changed := known != saved:
            store.write_registration(db, table.name, known)
        self.view, self.final = view, view.is_final(targets.values())
        return known, changed or outdated

    def _announced(self, known: Registration, saved: Registration | None) -> Registration:
        """The registration until the DDL is done. The start of a listed copy may be given up, and binds no node."""
        if saved and self.starts_copy and self.db.lists_dates_behind:
            return replace(known, view=saved.view, copied=known.copied and "")
        return known

    def _keep_copy(self, view: View, existing: Collection[str]) -> WideCopy | None:
        """Gives the wide copy that the view can read, if there is one."""
        db, table, known = self.db, self.table, view.known
        copy = (ListedCopy if db.lists_dates_behind else WideCopy)(db, table, known, view.relation)
        if db.lists_dates_behind and view.anchor:
            copy, known.copy = AnchoredCopy(db, table, known, view.relation, view.anchor_branch), ""
        wanted = table.spec.wide_copy and len(view.held) > 1 and copy.fields
        if wanted and copy.attach(existing, self.starts_copy):
            return copy
        # A copy that no longer fits the fields keeps its table, until a task comes to fill it anew.
        known.copy = known.copy if wanted and known.copy in existing else ""
        known.copied = known.copied and ""
        return None

    def _read(self) -> Registration | None:
        known = store.registration_at(self.db, self.table)
        if known and known.moving_to:
            raise _HalfMoved(f"`{self.table.name}` is being moved to another schema; run this task again")
        if not known and self.db.places[self.table.name].registered:
            raise InterruptedError(f"`{self.table.name}` was moved or dropped while this task ran; run it again")
        return known

    def _placements(self, saved: Registration | None, existing: set[str]) -> Callable[[], store.Placements]:
        """Forgets the physical tables that are gone. The placements are read only on demand, since that is slow."""
        read = cache(partial(store.placements, self.db, self.table))
        may_have_lost = saved.layouts.keys() - existing if saved else not places.is_pinned(self.db, self.table)
        if may_have_lost and (lost := read().keys() - existing):
            self._forget(lost, saved)
        return lambda: {physical: fields for physical, fields in read().items() if physical in existing}

    def _forget(self, lost: Collection[str], saved: Registration | None) -> None:
        """Deletes the entries of physical tables that were dropped by hand, so that their dates count as missing."""
        if not self.db.atomic and self._read() != saved:
            raise Busy("another task, which is changing the same table")  # it may be moving them
        if saved and saved.copied is not None:
            behind.add_all(self.db, self.table)
        for physical in lost:
            store.forget_physical(self.db, self.table.name, physical)

    @property
    def _home(self) -> str:
        home = places.home(self.db, self.table)
        return "" if home == self.db.schema else home

    def _refuse_taken_names(self, saved: Registration | None, views: Views, physicals: Collection[str]) -> None:
        for name in [*([self.table.name] if views.is_foreign(views.main) else []), *sorted(physicals)]:
            if self.db.atomic or saved == self._read():
                raise JmError(f"the warehouse has a table or view `{name}` that is not ours; rename one of them")
            raise Busy("another task, which is making the same table or view")

    def _refuse_other_owner(self, known: Registration) -> None:
        table = self.table
        if not known.owner or self.allow_loss:
            return
        dag_id, connection = known.owner
        renamed = known.definitions[-1] == definition_of(table)  # the same table, whose connection was renamed
        elsewhere = known.home not in ("", self._home)
        if dag_id != table.dag_id or (connection != table.connection and not renamed) or elsewhere:
            raise JmError(
                f"the view `{table.name}` in this schema belongs to `{dag_id}` on the connection `{connection}`"
                + (f" to the schema `{known.home}`" if elsewhere else "")
                + "; rename one of the tables. If this one replaces that one, take its view and rows over with: "
                + backfill_command(table, self.day, self.day, "--allow-loss")
            )

    def _define(self, known: Registration, placed: Callable[[], store.Placements]) -> None:
        """Records the table's definition. An outdated one may add columns to the view, but removes none."""
        table, had = self.table, known.owned
        made, schema = known.views_made(), known.view_schema or known.home_schema
        known.owner, known.home = [table.dag_id, table.connection], self._home
        known.record_views(made)
        declared = {name: self.db.column_type(*field.declared) for name, field in table.fields.items()}
        if older := self._is_older(known):
            known.columns |= {name: kind for name, kind in declared.items() if name not in known.columns}
        else:
            known.follow(table, self.dag_version)
            known.file = table.document.source.path and str(Path(table.document.source.path).absolute())
            known.keys, known.columns = [key.name for key in table.keys], declared
            known.current = {node.name: known.current[node.name] for node in table.nodes if node.name in known.current}
            described = {"": table.spec.description} | {name: own.description for name, own in table.fields.items()}
            known.comments = dict.fromkeys(known.comments, "")
            known.comments |= {name: text.replace("\0", "").strip() for name, text in described.items() if text}
            schema = places.stated_views(self.db, table)
        known.view_schema = "" if schema == known.home_schema else schema
        if not (known.latest is not None if older else snapshot_source(table)):
            known.latest = None
        elif known.latest is None or known.owned != had:
            known.latest = self._shown_last(had or known.owned, placed(), known.latest or "")

    def _shown_last(self, fields: set[str], placed: store.Placements, before: str) -> str:
        """The date that `_latest` shows now. It must stay there, since a new field is on no date yet."""
        if not (computed := fields & {name for names in placed.values() for name in names}):
            return before
        rows = self.db.run(store.last_whole_date(self.db, self.table, computed, before))
        return str(rows[0][0]) if rows else before

    def _is_older(self, known: Registration) -> bool:
        return known.is_older(self.table, self.dag_version)

    def _index(self, known: Registration, view: View) -> None:
        db, wanted = self.db, dict[str, tuple[str, dict[str, str], bool]]()
        if not db.has_indexes:
            return
        in_use, keyed = [*known.current.values(), *filter(None, [known.copy])], bool(self.table.spec.sources)
        for physical in in_use:
            layout, asked = known.layouts[physical], list(self.table.spec.indexes)
            if physical == known.copy:  # not unique, since a date may have been written under another key
                asked += [tuple(key.name for key in self.table.keys)] * keyed
            elif (view.anchor and physical != view.anchor) or (db.indexes_every_key and keyed):
                wanted[f"{physical}_key"] = physical, layout.keys, True
            for written in asked:
                names = [name for name in map(self.table.column, written) if name != DS]
                if names and set(names) <= layout.columns.keys():
                    name = f"jm_{physical[-8:]}_{digest(names)[:8]}"
                    wanted[name] = physical, {n: layout.columns[n] for n in names}, False
        for name in sorted(wanted.keys() - known.indexes.keys()):
            physical, columns, key = wanted[name]
            ordered = key and not known.null_keys and db.order_by_key(physical, columns)
            known.indexes[name] = [physical, ordered or db.create_index(physical, name, columns, key)]
        for physical in known.current.values() if known.null_keys else ():
            if known.has_unique_key(physical):
                db.allow_null_keys(physical, f"{physical}_key", known.layouts[physical].keys)
        for name in () if self._is_older(known) else sorted(known.indexes.keys() - wanted.keys()):
            if known.indexes[name][0] in in_use and not name.endswith("_key"):
                db.drop_index(known.indexes.pop(name)[0], name)


def physical_of(node: Node, layout: Layout, known: Registration) -> str:
    """The node's physical table. It gets another name if the types have changed, as with a source's collation."""
    if known.layouts.get(node.physical, layout) == layout:
        return node.physical
    return node.physical[:-8] + digest(node.physical, layout.columns)[:8]
