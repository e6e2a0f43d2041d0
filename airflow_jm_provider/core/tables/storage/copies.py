"""A table's wide copy: the rows of its nodes, already joined, so that no query has to join them.

The nodes stay the truth. A date's copy is marked with a checksum of the date's records, and is shown only
while that still matches. So no write has to keep the copy right, and no crash can make it wrong.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from airflow_jm_provider.core.engines.base import DS, WRITE, Engine
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.table import MAX_NAME_BYTES, Table
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.records.registration import Registration
from airflow_jm_provider.core.tables.sql.relations import Branch, Layout, Relation, nested, on_dates, published, union
from airflow_jm_provider.core.tables.sql.target import TOKEN_LENGTH, Rows, Target, as_date, new_stem

#: A row of `Marks._dates` has the copy's token and then the mark of what was copied, in one text `made`.
_COPY_TOKEN, _COPIED_MARK = f"SUBSTR(made, 1, {TOKEN_LENGTH})", f"SUBSTR(made, {TOKEN_LENGTH + 1})"
#: Conditions on such a row: the date's copy is up to date, or it is not.
_MATCHES, _DIFFERS = f"{_COPIED_MARK} = mark", f"{_COPIED_MARK} <> mark"


@dataclass
class Marks:
    """Writes the SQL that tells on which dates a table's wide copy is up to date."""

    db: Engine
    table: Table
    known: Registration

    def behind(self) -> str:
        """A query for each date to copy: its mark, how many fields it has, and when the last was written."""
        return f"SELECT {DS}, mark, fields, written FROM {self._dates()} WHERE {_DIFFERS}"

    def copied(self) -> str:
        """A query for each date that is up to date, and the `token` of its copy."""
        return f"SELECT {DS}, {_COPY_TOKEN} AS token FROM {self._dates(details=False)} WHERE {_MATCHES}"

    def entries_behind(self) -> str:
        """The `FROM` and `WHERE` for the entries of the other dates."""
        marked = f"(SELECT *, {self._marks(f' OVER (PARTITION BY {DS})')} {self._records()})"
        return f"FROM {store.latest_entries(self.db, marked)} AS records WHERE {_DIFFERS}"

    def _dates(self, details: bool = True) -> str:
        """A subquery with each date's `mark` and `made`.

        :param details: Adds how many `fields` the date has, and when the last was `written`.
        """
        own = f"table_name = {self.db.literal(self.table.name)}"
        more = f", COUNT(DISTINCT CASE WHEN {own} THEN field_name END) AS fields, MAX(written_at) AS written"
        return f"(SELECT {DS}, {self._marks()}{more * details} {self._records()} GROUP BY {DS}) AS dates"

    def _records(self) -> str:
        db = self.db
        names, fields = db.literals([self.table.name, self.known.copy]), db.literals(["", *sorted(self.known.owned)])
        return f"FROM {db.ours(store.fields_of(db))} WHERE table_name IN ({names}) AND field_name IN ({fields})"

    def _marks(self, over: str = "") -> str:
        """Entries that were replaced count too, which saves finding the latest. A later copy has a greater token."""
        own, entry = f"table_name = {self.db.literal(self.table.name)}", self.db.hash("field_name || physical || token")
        return (
            f"CAST(SUM(CASE WHEN {own} THEN {entry} ELSE 0 END){over} AS VARCHAR) AS mark, "
            f"MAX(CASE WHEN {own} THEN '' ELSE token || inputs END){over} AS made"
        )


@dataclass
class WideCopy:
    """Creates and fills a table's wide copy, and writes the view that uses it."""

    db: Engine
    table: Table
    known: Registration
    nodes: Relation

    @property
    def name(self) -> str:
        """The name of its physical table, or an empty text if there is none yet."""
        return self.known.copy

    @property
    def holder(self) -> str:
        """The name under which its dates are locked."""
        return self.name

    @property
    def fields(self) -> set[str]:
        """Those that it holds."""
        return {name for branch in self.nodes.branches for name in branch.fields}

    def attach(self, existing: Collection[str], may_start: bool) -> bool:
        """Says whether the view can read the copy, and makes it fit today's fields.

        :param existing: The physical tables that the warehouse has.
        """
        if wanted := bool(self.name or may_start):
            self.prepare(existing)
        return wanted

    def prepare(self, existing: Collection[str]) -> None:
        """Creates its physical table, or adds the new columns."""
        db, before = self.db, dict(self.known.layouts)
        self._place()
        columns = self.known.layouts[self.name].columns
        if has := self.columns_made(existing, before):
            db.add_columns(self.name, {name: kind for name, kind in columns.items() if name not in has})
            return
        if self.name in before:  # it was dropped by hand
            store.erase(db, self.name)
        db.create_table(self.name, columns)

    def columns_made(self, existing: Collection[str], recorded: Mapping[str, Layout]) -> Collection[str]:
        """The columns that its physical table has, or none if there is no such table yet."""
        return recorded[self.name].columns if self.name in existing else ()

    def query(self, of_nodes: Callable[..., str]) -> str:
        """The view: the copy on the dates where it matches, and the query on the nodes for the others."""
        db, source, marks = self.db, self.db.in_view(self.name), Marks(self.db, self.table, self.known)
        if not db.atomic:
            return union([self.rows(nested(published(source, marks.copied()))), of_nodes(marks.entries_behind())])
        # The view changes with each write, so it can name the dates, and mostly needs no second part.
        if not (days := [as_date(day) for day, *_ in db.run(marks.behind())]):
            return self.rows(source)
        where = on_dates(db, days)
        others = f"SELECT * FROM {nested(of_nodes())} AS p WHERE {where}"
        return union([self.rows(source, f"NOT ({where})"), others])

    def rows(self, source: str, where: str | None = None) -> str:
        """A query for the view's columns from the copy."""
        branch = Branch(self.name, self.known.layouts[self.name], self.fields, source, where)
        declared = {name: kind for name, kind in self.nodes.types.items() if name != DS}
        return Relation(self.db, self.nodes.keys, declared, [branch]).stacked()

    def fill(self, of_nodes: str, marks: Mapping[date, str]) -> None:
        """Copies these dates from the query on the nodes, and records the marks that they had before it was made."""
        db, target = self.db, self.target(list(marks))
        self.write(of_nodes, target)
        store.write_copied(db, self.name, {day: (target.token(day), mark) for day, mark in marks.items()})
        if not db.atomic:
            older = f"{on_dates(db, marks)} AND {WRITE} < {int(target.token(min(marks)))}"
            db.run(f"DELETE FROM {db.ours(self.name)} WHERE {older}")

    def target(self, days: Sequence[date]) -> Target:
        """Where a new write puts these dates."""
        return Target(self.db, self.name, self.known.layouts[self.name], days, new_stem())

    def write(self, of_nodes: str, target: Target) -> None:
        """Writes the target's rows."""
        db, days = self.db, target.days
        query = f"SELECT * FROM {nested(of_nodes)} AS joined WHERE {on_dates(db, days)}"
        # With neither partitions nor indexes, a reader can pass over other dates only if each lies in one piece.
        query += f" ORDER BY {DS}" if db.atomic and not db.has_indexes and len(days) > 1 else ""
        if db.atomic:
            db.run(target.delete(), logged=True)
        columns = [name for name in target.layout.columns if name in self.known.columns]
        for statement in target.inserts([Rows(days, query, dated=True)], columns):
            db.run(statement, logged=True)

    def _place(self) -> None:
        """Chooses its name and columns in the registration. A new key or type needs a new table."""
        table, known, types = self.table, self.known, self.nodes.types
        keys, held = {name: types[name] for name in known.keys}, self.fields - set(known.keys)
        values = {name: kind for name, kind in types.items() if name in held}

        def fits(old: Layout) -> bool:
            kinds = {name.lower(): (name, kind) for name, kind in old.values.items()}
            return old.keys == keys and all(kinds.get(own[0].lower(), own) == own for own in values.items())

        if known.copy not in known.layouts or not fits(known.layouts[known.copy]):
            stem = table.name.encode()[: MAX_NAME_BYTES - 15].decode(errors="ignore").lower().replace("-", "_")
            names = (f"{stem}__copy_{digest(table.name, keys, values, n)[:8]}" for n in range(len(known.layouts) + 1))
            known.copy = next(name for name in names if name not in known.layouts or fits(known.layouts[name]))
        known.layouts[known.copy] = Layout(keys, known.layouts.get(known.copy, Layout({}, {})).values | values)
