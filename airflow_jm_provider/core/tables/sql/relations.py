"""Puts physical tables back together as one relation: the view, or what a node reads of a logical table."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

from sqlglot import exp

from airflow_jm_provider.core.engines.base import DS, WRITE, Engine, ListedDates
from airflow_jm_provider.core.engines.declarations import split_type
from airflow_jm_provider.core.engines.types import parse_type


@dataclass(frozen=True)
class Layout:
    """The columns of a physical table beside `ds`, each with its type as the engine declares it."""

    keys: dict[str, str]
    values: dict[str, str]

    @property
    def columns(self) -> dict[str, str]:
        return self.keys | self.values


@dataclass(frozen=True)
class Branch:
    """The rows that one physical table adds to a relation."""

    physical: str
    layout: Layout
    #: The fields that it may hold the latest value of.
    fields: Collection[str]
    #: For a `FROM`, without an alias.
    source: str
    where: str | None = None
    #: For a field that another table holds on some of those dates, the condition under which this one does.
    only: Mapping[str, str] = field(default_factory=dict)

    def rows(self, alias: str) -> str:
        """What follows `FROM` in a query on these rows."""
        return f"{self.source} AS {alias}" + (f" WHERE {self.where}" if self.where else "")

    def narrowed(self, condition: str | None) -> Branch:
        """The same branch, with only the rows that also meet the condition."""
        return replace(self, where=" AND ".join(filter(None, [self.where, condition])) or None)


class Copied(NamedTuple):
    """Some fields of other tables that the anchor holds too. They count on all dates but the listed ones."""

    #: By field, the anchor's column.
    columns: Mapping[str, str]
    listed: ListedDates


@dataclass
class Relation:
    """Writes the query over some physical tables, in one of three forms.

    Its columns are the key, `ds` and the fields. A field that is added at the end thus leaves the others in place.
    """

    db: Engine
    keys: Sequence[str]
    #: The key and the fields, each with the type that it has while no table holds it.
    declared: Mapping[str, str]
    #: Today's tables first.
    branches: Sequence[Branch]

    def __post_init__(self) -> None:
        self.types = {name: self._type(name) for name in self.keys} | {DS: self.db.date_type}
        self.types |= {name: self._type(name) for name in self.declared if name not in self.keys}

    def stacked(self) -> str:
        """A plain union, which is right if on each date one table holds all the fields."""
        return union(select(self.db, self._values(branch), branch.rows("n")) for branch in self.branches)

    def grouped(self, writes: str = "") -> str:
        """A union in which the rows that share a key become one. It is always right, but reads every table.

        :param writes: If only some rows count, a query for their `ds`, `physical` and `token`.
        """
        # Dates that were written under an older key are told apart by that key, in columns of their own.
        same_key = all(branch.layout.keys.keys() == set(self.keys) for branch in self.branches)
        old_keys = [] if same_key else sorted({item for b in self.branches for item in b.layout.keys.items()})
        parts = []
        for branch in self.branches:
            values = self._values(branch)
            for n, (key, kind) in enumerate(old_keys):
                present = branch.layout.keys.get(key) == kind
                values[f"jm_key_{n}"] = self.db.quote(key) if present else self.db.cast("NULL", kind)
            values |= {WRITE: WRITE, "jm_physical": self.db.literal(branch.physical)} if writes else {}
            parts.append(select(self.db, values, branch.rows("n")))
        if writes:  # one join for all tables, which has no work if there are no such writes
            parts = [published(nested(union(parts)), writes, " AND p.jm_physical = w.physical")]
        by = self.keys if same_key else [f"jm_key_{n}" for n in range(len(old_keys))]
        return merge(self.db, parts, [*by, DS], self.types)

    def joined(self, anchor: Branch, null_keys: bool, copied: Copied | None = None) -> str:
        """A join of tables that agree on their keys. An engine can leave out those that a query does not name."""
        values, joins = self.lookups([branch for branch in self.branches if branch is not anchor], null_keys, copied)
        rest = "\n".join([f"{self._filtered(anchor)} AS n", *joins])
        return select(self.db, self._values(anchor, "n.") | values, rest)

    def lookups(
        self, branches: Sequence[Branch], null_keys: bool, copied: Copied | None = None
    ) -> tuple[dict[str, str], list[str]]:
        """The values of these tables' fields for a row `n` that has the key, and the joins that they need."""
        db, values, joins = self.db, dict[str, str](), list[str]()
        for n, branch in enumerate(branches, 1):
            found = f"n{n}.{DS} = n.{DS} AND {same_keys(db, self.keys, f'n{n}', 'n', null_keys)}"
            if copied and copied.columns.keys() >= set(branch.fields):
                branch = branch.narrowed(copied.listed.rows)
                found += f" AND {copied.listed.on}" if copied.listed.on else ""
            # A planner that saw `ds` in a field's value would expect that many times more groups of it.
            sign = "jm_row" if copied and branch.where else ""
            source, absent = f"{self._filtered(branch, sign)} AS n{n}", f"n{n}.{sign or DS} IS NULL"
            for name in (name for name in self.types if name in branch.fields and name not in self.keys):
                values[name] = f"n{n}.{db.quote(name)}"
                if db.lookup == "subquery":
                    values[name] = db.cast(f"(SELECT {values[name]} FROM {source} WHERE {found})", self.types[name])
                if copied and (column := copied.columns.get(name)):
                    values[name] = f"CASE WHEN {absent} THEN n.{db.quote(column)} ELSE {values[name]} END"
            joins += [] if db.lookup == "subquery" else [f"LEFT JOIN {source} ON {found}"]
        return values, joins

    def _filtered(self, branch: Branch, sign: str = "") -> str:
        """The branch's rows, for a `FROM`. `sign` names a further column that is never NULL."""
        columns = ", ".join(map(self.db.quote, [DS, *branch.layout.columns])) + (f", 1 AS {sign}" if sign else "")
        return f"(SELECT {columns} FROM {branch.rows('n')})" if branch.where else branch.source

    def _values(self, branch: Branch, prefix: str = "") -> dict[str, str]:
        values = {}
        for name, kind in self.types.items():
            value = prefix + self.db.quote(name)
            if name != DS and not self._shows(branch, name):
                value = self.db.cast("NULL", kind)
            elif name != DS and branch.layout.columns[name] != kind:
                value = self.db.cast(value, kind)
            values[name] = f"CASE WHEN {branch.only[name]} THEN {value} END" if name in branch.only else value
        return values

    def _shows(self, branch: Branch, name: str) -> bool:
        return name in branch.layout.columns and (name in branch.fields or name in (*branch.layout.keys, *self.keys))

    def _type(self, name: str) -> str:
        """A column's type. While dates of an older type remain, it is one that can hold both."""
        kinds = [branch.layout.columns[name] for branch in self.branches if self._shows(branch, name)]
        if len(plain := {split_type(kind)[0] for kind in kinds}) <= 1:
            return kinds[0] if kinds else self.declared[name]
        parsed = {parse_type(kind, self.db.dialect).this for kind in plain}
        widest = "BIGINT" if parsed <= exp.DataType.INTEGER_TYPES else "TEXT"
        if widest == "TEXT" and parsed <= exp.DataType.NUMERIC_TYPES:
            widest = "DOUBLE" if parsed & exp.DataType.FLOAT_TYPES else "DECIMAL"
        collation = split_type(kinds[0])[1] if widest == "TEXT" else None
        return self.db.column_type(widest) + (f" COLLATE {collation}" if collation else "")


def published(source: str, writes: str, also: str = "") -> str:
    """A query for the rows that some writes added. `writes` is a query for their `ds` and `token`."""
    # The writes are named first, so that they are never newer than the rows, and joined last, so that they are hashed.
    on = f"p.{DS} = w.{DS} AND p.{WRITE} = CAST(w.token AS BIGINT){also}"
    return f"WITH jm_writes AS ({writes})\nSELECT p.* FROM {source} AS p JOIN jm_writes AS w ON {on}"


def select(db: Engine, values: Mapping[str, str], rest: str) -> str:
    """A SELECT of these values under their names. `rest` is what follows `FROM`."""
    columns = (value if value == db.quote(name) else f"{value} AS {db.quote(name)}" for name, value in values.items())
    return "SELECT " + ",\n  ".join(columns) + f"\nFROM {rest}"


def union(selects: Iterable[str]) -> str:
    """The queries joined by `UNION ALL`."""
    return "\nUNION ALL\n".join(selects)


def merge(db: Engine, selects: Iterable[str], by: Sequence[str], types: Mapping[str, str]) -> str:
    """Merges the queries' rows into one for each key. NULL is a key too, and a filter on `ds` reaches each table."""
    values = {n: db.quote(n) if n in by else db.any_value(db.quote(n), kind) for n, kind in types.items()}
    return select(db, values, f"{nested(union(selects))} AS nodes{group_by(map(db.quote, by))}")


def nested(query: str) -> str:
    """The query in brackets on lines of their own, so that a comment at its end cannot hide one."""
    return f"(\n{query}\n)"


def group_by(columns: Iterable[str]) -> str:
    """A `GROUP BY` clause, or nothing if there are no columns."""
    listed = ", ".join(columns)
    return f"\nGROUP BY {listed}" if listed else ""


def same_keys(db: Engine, keys: Iterable[str], left: str, right: str, null_keys: bool = True) -> str:
    """A condition that two aliases have the same key. With `null_keys`, NULL equals NULL."""
    pairs = [(f"{left}.{db.quote(key)}", f"{right}.{db.quote(key)}") for key in keys]
    return " AND ".join(db.same(a, b) if null_keys else f"{a} = {b}" for a, b in pairs) or "1 = 1"


def on_dates(db: Engine, days: Collection[date], tokens: Collection[str] = ()) -> str:
    """A condition for the rows of these dates. Where rows are only ever added, only these writes' rows meet it."""
    if not days:
        return "1 = 0"
    first, last = min(days), max(days)
    if first == last:
        condition = f"{DS} = {db.literal(first)}"
    elif (last - first).days + 1 == len(days):
        condition = f"{DS} BETWEEN {db.literal(first)} AND {db.literal(last)}"
    else:
        condition = f"{DS} IN ({db.literals(sorted(days))})"
    return condition if db.atomic or not tokens else f"{condition} AND {of_writes(tokens)}"


def of_writes(tokens: Collection[str]) -> str:
    """Where rows are only ever added, a condition for the rows that have one of these tokens."""
    return f"{WRITE} IN ({', '.join(str(int(token)) for token in sorted(tokens))})" if tokens else "1 = 0"
