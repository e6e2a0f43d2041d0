"""The query of a logical table's view, from what the warehouse has on record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.sql.relations import Branch, Relation, nested, published
from airflow_jm_provider.core.tables.storage.copies import WideCopy


class View:
    """Decides which physical tables the view reads, and how it puts them together."""

    def __init__(self, db: Engine, table: Table, known: store.Registration, placed: store.Placements) -> None:
        self.db, self.table, self.known, self.placed = db, table, known, placed
        self.owned = known.owned
        current = {p: set(known.layouts[p].values or known.layouts[p].keys) for p in sorted(known.current.values())}
        held = {p: {*current.get(p, ()), *placed.get(p, ())} & self.owned for p in (*current, *sorted(placed))}
        self.held = {physical: names for physical, names in held.items() if names}
        counts = Counter(name for names in self.held.values() for name in names)
        self.shared = {name for name, count in counts.items() if count > 1}
        #: Whether each field is in one table, and every row of those tables counts.
        self.settled = not self.shared and self.held.keys() <= current.keys()
        self.relation = Relation(db, known.keys, known.columns, [self._branch(physical) for physical in self.held])
        self.anchor = self._choose_anchor()
        self.copy: WideCopy | None = None

    @property
    def anchor_branch(self) -> Branch:
        return next(branch for branch in self.relation.branches if branch.physical == self.anchor)

    def is_final(self, targets: Collection[str]) -> bool:
        """Whether another date in these tables leaves the view as it is."""
        if not (choices := self._anchors()):
            return self.settled
        return self.anchor == choices[0] and all(physical in self.placed for physical in targets)

    def query(self) -> str:
        """The view's query, which reads the wide copy where there is one."""
        return self.copy.query(self.of_nodes) if self.copy else self.of_nodes()

    def of_nodes(self, entries: str = "") -> str:
        """The query on the nodes alone.

        :param entries: Where rows are only ever added, the `FROM` and `WHERE` for the entries to show, if not all.
        """
        if self.anchor:
            return self.relation.joined(self.anchor_branch, self.known.null_keys)
        if len(self.held) <= 1:
            return self.relation.stacked()
        if self.db.atomic:
            return self.relation.grouped()
        entries = entries or store.from_records(self.db, self.table, in_view=True)
        fields = self.db.literals(sorted(self.owned))
        return self.relation.grouped(f"SELECT DISTINCT {DS}, physical, token {entries} AND field_name IN ({fields})")

    def latest(self, query: str) -> str:
        """The query of `_latest`. It repeats the main query, since some engines cannot change a view under another."""
        last = store.last_whole_date(self.db, self.table, self.owned, self.known.latest or "", in_view=True)
        return f"SELECT * FROM {nested(query)} AS every_date WHERE {DS} = ({last})"

    def _anchors(self) -> list[str]:
        """The tables that the others could be joined to, with the main source's node first."""
        keys = [self.known.layouts[physical].keys for physical in self.held]
        one_key = all(each == keys[0] and each.keys() == set(self.known.keys) for each in keys)
        joins = self.db.lookup and self.db.atomic
        if not (joins and self.table.spec.sources and self.settled and one_key and len(self.held) > 1):
            return []
        nodes = sorted(self.table.nodes, key=lambda node: len(node.sources))
        return [physical for node in nodes if (physical := self.known.current.get(node.name, "")) in self.held]

    def _choose_anchor(self) -> str:
        """The table that the others are joined to. It must have every date; if none has, the result is empty."""
        choices = self._anchors()
        asked = choices and choices[0] != self.known.anchor
        dates = store.count_dates(self.db, self.table, self.owned) if asked else 0
        for physical in choices:
            # One that already is the anchor is given the keys of every date that another node writes.
            if physical == self.known.anchor or max(self.placed.get(physical, {}).values(), default=0) >= dates:
                return physical
        return ""

    def _branch(self, physical: str) -> Branch:
        names, source, layout = self.held[physical], self.db.in_view(physical), self.known.layouts[physical]
        only = {name: f"{DS} IN (SELECT {DS} {self._entries(physical, [name])})" for name in names & self.shared}
        entries = self._entries(physical, names)
        if not self.db.atomic:
            if len(self.held) == 1:  # several are joined to the records together
                source = nested(published(source, f"SELECT DISTINCT {DS}, token {entries}"))
            return Branch(physical, layout, names, source, None, only)
        return Branch(
            physical, layout, names, source, None if self.settled else f"{DS} IN (SELECT {DS} {entries})", only
        )

    def _entries(self, physical: str, names: Collection[str]) -> str:
        records, db = store.from_records(self.db, self.table, in_view=True), self.db
        return f"{records} AND physical = {db.literal(physical)} AND field_name IN ({db.literals(sorted(names))})"
