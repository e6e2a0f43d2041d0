"""A table's wide copy: the rows of its nodes, already joined, so that no query has to join them.

The nodes stay the truth. A date's copy is marked with a checksum of the date's records, and is shown only
while that still matches. So no write has to keep the copy right, and no crash can make it wrong.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.table import MAX_NAME_BYTES, Table
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.records.registration import Registration
from airflow_jm_provider.core.tables.sql.relations import Branch, Layout, Relation, nested, on_dates, published, union
from airflow_jm_provider.core.tables.sql.target import TOKEN_LENGTH, as_date

#: A row of `WideCopy.dates` has the copy's token and then the mark of what was copied, in one text `made`.
_COPY_TOKEN, _COPIED_MARK = f"SUBSTR(made, 1, {TOKEN_LENGTH})", f"SUBSTR(made, {TOKEN_LENGTH + 1})"
#: Conditions on such a row: the date's copy is up to date, or it is not.
MATCHES, DIFFERS = f"{_COPIED_MARK} = mark", f"{_COPIED_MARK} <> mark"


def place_copy(table: Table, known: Registration, relation: Relation) -> None:
    """Chooses the copy's name and columns in the registration. A new key or type needs a new table."""
    held = {name for branch in relation.branches for name in branch.fields} - set(known.keys)
    keys = {name: relation.types[name] for name in known.keys}
    values = {name: kind for name, kind in relation.types.items() if name in held}

    def fits(old: Layout) -> bool:
        kinds = {name.lower(): (name, kind) for name, kind in old.values.items()}
        return old.keys == keys and all(kinds.get(own[0].lower(), own) == own for own in values.items())

    if known.copy not in known.layouts or not fits(known.layouts[known.copy]):
        stem = table.name.encode()[: MAX_NAME_BYTES - 15].decode(errors="ignore").lower().replace("-", "_")
        names = (f"{stem}__copy_{digest(table.name, keys, values, n)[:8]}" for n in range(len(known.layouts) + 1))
        known.copy = next(name for name in names if name not in known.layouts or fits(known.layouts[name]))
    known.layouts[known.copy] = Layout(keys, known.layouts.get(known.copy, Layout({}, {})).values | values)


@dataclass
class WideCopy:
    """Writes the SQL that tells on which dates a table's wide copy is up to date, and the view that uses it."""

    db: Engine
    table: Table
    known: Registration

    @property
    def name(self) -> str:
        """The name of its physical table, or an empty text if there is none yet."""
        return self.known.copy

    def dates(self, details: bool = True) -> str:
        """A subquery with each date's `mark` and `made`.

        :param details: Adds how many `fields` the date has, and when the last was `written`.
        """
        own = f"table_name = {self.db.literal(self.table.name)}"
        more = f", COUNT(DISTINCT CASE WHEN {own} THEN field_name END) AS fields, MAX(written_at) AS written"
        return f"(SELECT {DS}, {self._marks()}{more * details} {self._records()} GROUP BY {DS}) AS dates"

    def query(self, nodes: Relation, of_nodes: Callable[..., str]) -> str:
        """The view: the copy on the dates where it matches, and the query on the nodes for the others."""
        db, source = self.db, self.db.in_view(self.name)
        if not db.atomic:
            good = f"SELECT {DS}, {_COPY_TOKEN} AS token FROM {self.dates(details=False)} WHERE {MATCHES}"
            marked = f"(SELECT *, {self._marks(f' OVER (PARTITION BY {DS})')} {self._records()})"
            bad = f"FROM {store.latest_entries(db, marked)} AS records WHERE {DIFFERS}"
            return union([self._rows(nodes, nested(published(source, good))), of_nodes(bad)])
        # The view changes with each write, so it can name the dates, and mostly needs no second part.
        if not (days := [as_date(day) for (day,) in db.run(f"SELECT {DS} FROM {self.dates()} WHERE {DIFFERS}")]):
            return self._rows(nodes, source)
        where = on_dates(db, days)
        others = f"SELECT * FROM {nested(of_nodes())} AS p WHERE {where}"
        return union([self._rows(nodes, source, f"NOT ({where})"), others])

    def _records(self) -> str:
        db = self.db
        names, fields = db.literals([self.table.name, self.name]), db.literals(["", *sorted(self.known.owned)])
        return f"FROM {db.ours(store.fields_of(db))} WHERE table_name IN ({names}) AND field_name IN ({fields})"

    def _marks(self, over: str = "") -> str:
        """Entries that were replaced count too, which saves finding the latest. A later copy has a greater token."""
        own, entry = f"table_name = {self.db.literal(self.table.name)}", self.db.hash("field_name || physical || token")
        return (
            f"CAST(SUM(CASE WHEN {own} THEN {entry} ELSE 0 END){over} AS VARCHAR) AS mark, "
            f"MAX(CASE WHEN {own} THEN '' ELSE token || inputs END){over} AS made"
        )

    def _rows(self, nodes: Relation, source: str, where: str | None = None) -> str:
        held = {name for branch in nodes.branches for name in branch.fields}
        branch = Branch(self.name, self.known.layouts[self.name], held, source, where)
        declared = {name: kind for name, kind in nodes.types.items() if name != DS}
        return Relation(self.db, nodes.keys, declared, [branch]).stacked()
