"""`table clean`: finds and drops the physical tables and views that this provider made and nothing uses."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Literal

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from airflow_jm_provider.core.cleaning.in_use import InUse
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.errors import short_list
from airflow_jm_provider.core.tables.records import places, store
from airflow_jm_provider.core.tables.records.entries import FORMAT
from airflow_jm_provider.core.tables.records.registration import Registration
from airflow_jm_provider.core.tables.storage.publishing import Name, is_ours, look_up


@dataclass(frozen=True)
class Leftover:
    """A physical table or a view that no document needs. With `kept`, it is not safe to drop all the same."""

    connection: str
    #: The schema that holds its logical table's records, and that table's name.
    storage: str
    table: str
    kind: Literal["view", "table"]
    schema: str
    name: str
    #: Why it can go, or why it stays although no document needs it.
    reason: str
    kept: bool = False


@dataclass
class Cleaner:
    """Finds and drops the leftovers of one connection."""

    db: Engine
    connection: str
    use: InUse
    #: If not empty, only these logical tables are looked at. By naming one, the user confirms that its document is gone
    #: for good.
    named: Collection[str] = ()

    def survey(self) -> list[Leftover]:
        """List the leftovers, without changing anything."""
        return [
            leftover
            for schema, found in self._stored.items()
            for name in sorted(found)
            for leftover in self._leftovers_of(self.db.at(schema), name, found)
        ]

    def drop(self, confirmed: Collection[Leftover]) -> Iterator[Leftover]:
        """Drop each confirmed leftover that is still unused, and yield it once it is gone.

        Call this on a new `Cleaner`, so that it does not rely on what the survey read.
        """
        self.db.prepare_to_write()
        for (storage, table), own in groupby(confirmed, lambda each: (each.storage, each.table)):
            yield from self.db.patiently(partial(self._drop, self.db.at(storage), table, list(own)))

    def _drop(self, db: Engine, name: str, confirmed: list[Leftover]) -> list[Leftover]:
        """Drop one logical table's leftovers. Its records are changed last, so that a second try finds what is left."""
        with db.transaction(store.structure_lock(name), store.records_lock(name)):
            found = store.registrations(db)
            unused = self._leftovers_of(db, name, found) if name in found else []
            if not (going := [each for each in unused if each in confirmed]):
                return []
            gone = not self.use.tables_named(name)
            if gone and going != unused:
                return []  # it has run since it was listed
            for each in going:
                db.at(each.schema).drop(each.name, view=each.kind == "view")
            known, tables = found[name], [each.name for each in going if each.kind == "table"]
            store.erase(db, *tables, *([name] if gone else []))
            if not gone:
                for physical in tables:
                    store.forget_physical(db, name, physical)
                    del known.layouts[physical]
                store.write_registration(db, name, known)
            return going

    def _leftovers_of(self, db: Engine, name: str, found: Mapping[str, Registration]) -> list[Leftover]:
        """List the leftovers of one logical table."""
        known = found[name]
        ours = known.home_schema == db.home and known.owner[1:] in ([], [self.connection])
        asked = not self.named or any(each in self.named for each in (name, *known.owner[:1]))
        if not (ours and asked) or known.moving_to or known.renaming:
            return []
        others = {physical for other, each in found.items() if other != name for physical in each.layouts}
        leftover = partial(Leftover, self.connection, db.schema, name)
        if self.use.tables_named(name):
            reasons = {n: why for n, why in self._unneeded_tables(db, name, known).items() if n not in others}
            tables = [leftover("table", db.schema, n, reasons[n]) for n in _our_tables(db, known, reasons)]
            return [_keep_if(each, self._who_reads(each, ())) for each in tables]
        reason = f"no document defines `{name}`"
        views = [view for view, query in look_up(db, known.views_made()).items() if is_ours(view, query, known)]
        parts = [leftover("view", *view, reason) for view in sorted(views)]
        parts += [
            leftover("table", db.schema, n, reason) for n in _our_tables(db, known, known.layouts.keys() - others)
        ]
        doubt = self._why_document_may_exist(name, known) or next(
            filter(None, (self._who_reads(each, views) for each in parts)), ""
        )
        return [_keep_if(each, doubt) for each in parts]

    def _unneeded_tables(self, db: Engine, name: str, known: Registration) -> dict[str, str]:
        """Return the physical tables that neither the last run nor the documents need, each with the reason."""
        if known.format < FORMAT:  # its records do not say which fields the view shows
            return {}
        defined, held = self.use.tables_named(name), store.fields_by_physical(db, name)
        fields = {*known.columns, *(field for table in defined for field in table["fields"])}
        written = {known.copy, *known.current.values(), *(each for table in defined for each in table["physical"])}
        return {
            physical: f"it holds only removed fields: {short_list(sorted(names))}" if names else "it shows no date"
            for physical in known.layouts.keys() - written
            if fields.isdisjoint(names := held.get(physical, ()))
        }

    def _why_document_may_exist(self, name: str, known: Registration) -> str:
        """Say why the table's document may still exist somewhere. Empty if it is surely gone."""
        if self.use.broken_files:
            return "a broken file may define it; fix that file first"
        if self.use.folder and not self.named and not known.file.startswith(self._folders):
            return f"its document was not in this folder; if it is gone for good, add the name {name} to the command"
        return ""

    @cached_property
    def _stored(self) -> dict[str, dict[str, Registration]]:
        return {schema: store.registrations(self.db.at(schema)) for schema in places.with_records(self.db)}

    @cached_property
    def _folders(self) -> tuple[str, ...]:
        """The paths of the documents' folder: here, and on workers, as the records of tables still in it show."""
        stored = (item for found in self._stored.values() for item in found.items())
        files = ((known.file, table["file"]) for name, known in stored for table in self.use.tables_named(name))
        theirs = (path.removesuffix(file) for path, file in files if path.endswith(f"/{file}"))
        return f"{self.use.folder}/", *theirs

    def _who_reads(self, leftover: Leftover, own: Collection[Name]) -> str:
        """Say which view or document may still read the leftover. Empty if none does."""
        name = leftover.name.lower()
        for schema, view, query in self._views:
            if name in query.lower() and (schema, view) not in own and self._reads(query, leftover.schema, name):
                return f"the view `{schema}.{view}` reads `{leftover.name}`"
        if name in self.use.read and not self.named:
            return f"`{self.use.read[name]}` may read `{leftover.name}`; if not, add the name {leftover.table}"
        return ""

    @cached_property
    def _views(self) -> list[tuple[str, str, str]]:
        return [(schema, name, query or "") for schema, name, query in self.db.run(self.db.views_query)]

    def _reads(self, query: str, schema: str, name: str) -> bool:
        try:
            tables = parse_one(query, self.db.dialect).find_all(exp.Table, exp.Command)
        except SqlglotError:
            return True
        return any(
            not isinstance(table, exp.Table)
            or (table.name.lower() == name and table.db.lower() in ("", schema.lower()))
            for table in tables
        )


def _our_tables(db: Engine, known: Registration, names: Collection[str]) -> list[str]:
    """Return those of the tables that exist with the recorded columns. Someone may have reused a name."""

    def has_our_columns(name: str) -> bool:
        columns = db.describe(f"SELECT * FROM {db.ours(name)} WHERE 1 = 0")
        return {column.lower() for column in known.layouts[name].columns} <= set(map(str.lower, columns))

    found = db.relations(names) if names else {}
    return [name for name in sorted(found) if found[name] is None and has_our_columns(name)]


def _keep_if(leftover: Leftover, reason: str) -> Leftover:
    return replace(leftover, reason=reason, kept=True) if reason else leftover
