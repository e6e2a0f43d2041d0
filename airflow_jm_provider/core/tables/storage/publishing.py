"""A logical table's views: which schema they are in, whether they are ours, and their comments."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.spec.table import LATEST
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.snapshots import snapshot_source
from airflow_jm_provider.core.tables.model.table import MAX_NAME_BYTES, Table
from airflow_jm_provider.core.tables.records import places, store
from airflow_jm_provider.core.tables.records.store import Registration
from airflow_jm_provider.core.tables.storage.view import View

#: How each physical table's name ends. A view of ours has it in its query.
_PHYSICAL_ENDING = re.compile(r"_[0-9a-f]{8}")
#: A schema and a name.
Name = tuple[str, str]
#: What there is under each name: a view's query, or None for anything else.
Found = dict[Name, str | None]


def look_up(db: Engine, names: Iterable[Name]) -> Found:
    """Finds which of these tables and views exist, in one query for each schema."""
    by_schema: defaultdict[str, set[str]] = defaultdict(set)
    for schema, name in names:
        by_schema[schema].add(name)
    return {(s, name): query for s, own in by_schema.items() for name, query in db.at(s).relations(own).items()}


def is_ours(name: Name, query: str | None, known: Registration) -> bool:
    """Whether we made the view, and nobody has put another in its place. An empty query is one that we may not see."""
    if query is None or name not in known.views_made():
        return False
    return not query or any(physical in query.lower() for physical in known.layouts)


def logical_views(db: Engine, names: Iterable[Name]) -> list[str]:
    """Those of these names that are the main view of a logical table."""
    found = look_up(db, [(db.schema_name(schema), name) for schema, name in names])
    suspects = [view for view, query in found.items() if query == "" or _PHYSICAL_ENDING.search(query or "")]
    if not (views := {(schema.lower(), name.lower()) for schema, name in suspects}):
        return []
    where = f"LOWER(table_name) IN ({db.literals({name for _, name in views})})"
    return sorted(
        name
        for storage in places.with_records(db)
        for name, known in store.registrations(db.at(storage), where).items()
        if any((schema.lower(), name.lower()) in views for schema, _ in known.views_made())
    )


class Views:
    """Creates, replaces and comments a table's views. `db` is in the schema of the table's storage."""

    def __init__(self, db: Engine, table: Table, known: Registration, physicals: Collection[str] = ()) -> None:
        self.db, self.table, self.known, self._physicals = db, table, known, physicals

    @property
    def main(self) -> Name:
        return self.known.view_schema or self.known.home_schema, self.table.name

    @cached_property
    def found(self) -> Found:
        """What exists under each name that the table has or may need, for its views and its physical tables."""
        schemas = {self.main[0], places.stated_views(self.db, self.table)}
        latest = [self.table.name + LATEST] if snapshot_source(self.table) or self.known.latest is not None else []
        views = {(schema, name) for schema in schemas for name in (self.table.name, *latest)}
        physicals = {(self.db.schema, name) for name in (*self.known.layouts, *self._physicals)}
        return look_up(self.db, {*views, *self.known.views_made(), *physicals})

    @property
    def physicals(self) -> set[str]:
        """The names that are taken in the schema of its storage."""
        return {name for schema, name in self.found if schema == self.db.schema}

    def is_foreign(self, name: Name) -> bool:
        return name in self.found and not is_ours(name, self.found[name], self.known)

    def queries(self, view: View) -> dict[Name, str]:
        """The query of each view. If someone else has taken the name of `_latest`, the table goes without that one."""
        queries, latest = {self.main: view.query()}, (self.main[0], self.table.name + LATEST)
        if self.known.latest is not None:
            if len(latest[1].encode()) > MAX_NAME_BYTES:
                self.db.log(f"There is no view `{latest[1]}`, since a name takes up to {MAX_NAME_BYTES} bytes.")
            elif self.is_foreign(latest):
                self.db.log(f"`{latest[1]}` is not ours, so it stays as it is. Drop it to get our view of that name.")
            else:
                queries[latest] = view.latest(queries[self.main])
        return queries

    def are_outdated(self, queries: dict[Name, str], view: View) -> bool:
        if digest(sorted(queries.items())) != self.known.view or queries.keys() - self.found.keys():
            return True
        # With no locks, a task that knew less may have replaced a view after the one that wrote the record.
        shown = [(self.found[name] or "").lower() for name in queries]
        needed = [*view.held, *([view.copy.name] if view.copy else [])]
        return not self.db.atomic and not all(physical in each for each in shown for physical in needed)

    def announce(self, queries: Collection[Name]) -> None:
        """Lists these views in the registration, which must be stored before they are created."""
        self.known.record_views({*self.known.views_made(), *queries})

    def replace(self, queries: dict[Name, str], view: View) -> None:
        """Creates or replaces these views, and drops the table's other ones."""
        former = [name for name in self.known.views_made() if name not in queries]
        former = [name for name in former if name in self.found and not self.is_foreign(name)]
        for (schema, name), query in queries.items():
            db, exists = self.db.at(schema), (schema, name) in self.found
            if not exists and schema not in (self.db.schema, db.home):
                db.lock("the schema")
                db.create_schema()
            for old in [] if exists else [old for old, same in former if same == name][:1]:
                db.at(old).move_view(name, schema)
            db.replace_view(name, query, view.relation.types, exists)
        for schema, name in former:
            self.db.at(schema).drop(name, view=True)
        self.known.record_views(queries)
        self.known.view, self.known.commented = digest(sorted(queries.items())), ""

    def redirect(self, view: View) -> None:
        """Points the existing views at physical tables that have moved."""
        for (schema, name), query in self.queries(view).items():
            if (schema, name) in self.found and not self.is_foreign((schema, name)):
                self.db.at(schema).replace_view(name, query, view.relation.types, True)
        self.known.anchor = view.anchor

    def comment(self, view: View) -> None:
        db, known = self.db, self.known
        comments = {name: text for name, text in known.comments.items() if not name or name in known.columns}
        holders = known.views_made() if db.comments_on == "view" else [(db.schema, name) for name in view.held]
        if db.comments_on and comments and known.commented != digest(comments, holders):
            for schema, name in holders:
                db.at(schema).comment(name, comments)
            known.commented = digest(comments, holders)
