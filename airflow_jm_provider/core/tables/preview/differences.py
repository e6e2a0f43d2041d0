"""Compares two views of one logical table, field by field. The warehouse counts, and only samples reach Python."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.tables.preview.misfits import type_family
from airflow_jm_provider.core.tables.sql.relations import group_by, nested, on_dates, select, union

_SAMPLES = 3
#: How many fields one query compares. Each takes two columns, and PostgreSQL allows 1,664.
_AT_ONCE = 300
#: Floats count as equal within this ratio, since the last digits of a sum depend on the order of the rows.
_ROUNDING = "1e-12"
_NUMBERS = {"integer", "decimal", "float"}


@dataclass(frozen=True)
class Side:
    """One of the two views. `columns` maps each field's present name to its column and type in the view."""

    view: str
    keys: Sequence[str]
    columns: Mapping[str, tuple[str, str]]


@dataclass
class Differences:
    """Counts of the rows that were kept, added, removed and changed. Rows are matched by date and key."""

    kept: int = 0
    added: int = 0
    removed: int = 0
    #: For each field that both sides have: in how many kept rows it differs, and samples of those rows.
    changed: dict[str, int] = field(default_factory=dict)
    samples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    #: Some keys of the rows that only one side has, under "added" and "removed".
    lone: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


def compare(db: Engine, old: Side | None, new: Side, days: Collection[date]) -> Differences:
    """Compare the views on these dates. If the key has changed, every row counts as removed and added."""

    def count(side: Side) -> int:
        return int(db.run(f"SELECT COUNT(*) FROM {side.view} WHERE {on_dates(db, days)}")[0][0])

    if not old or set(old.keys) != set(new.keys) or not old.columns.keys() >= set(new.keys):
        return Differences(added=count(new), removed=count(old) if old else 0)
    found, names = Differences(), [name for name in new.columns if name in old.columns and name not in new.keys]
    for start in range(0, len(names) or 1, _AT_ONCE):
        _Pairs(db, old, new, days, names[start : start + _AT_ONCE]).add_to(found)
    return found


class _Pairs:
    """A query with a row for each date and key, which holds the old and the new value of some fields.

    It groups where it might join, because grouping matches NULL keys and needs no index.
    """

    def __init__(self, db: Engine, old: Side, new: Side, days: Collection[date], names: Sequence[str]) -> None:
        self.db, self.sides, self.names, self.keys = db, (old, new), names, new.keys
        self.by = [DS, *(f"k{n}" for n in range(len(new.keys)))]
        parts = []
        for number, side in enumerate(self.sides):
            values = {DS: DS, "side": str(number)}
            values |= {f"k{n}": self._value(side, key, is_key=True) for n, key in enumerate(new.keys)}
            values |= {f"v{n}": self._value(side, name) for n, name in enumerate(names)}
            parts.append(select(db, values, f"{side.view} WHERE {on_dates(db, days)}"))
        values = {name: name for name in self.by} | {"lowest": "MIN(side)", "highest": "MAX(side)"}
        for n in range(len(names)):
            values |= {f"{c}{n}": f"MAX(CASE WHEN side = {s} THEN v{n} END)" for s, c in enumerate(("old", "new"))}
        self.rows = f"{nested(select(db, values, f'{nested(union(parts))} AS sides{group_by(self.by)}'))} AS pairs"

    def add_to(self, found: Differences) -> None:
        lone = {"added": "lowest = 1", "removed": "highest = 0"}
        conditions = ["lowest < highest", *lone.values(), *map(self._differs, range(len(self.names)))]
        counted = self.db.run(
            f"SELECT {', '.join(f'COUNT(CASE WHEN {c} THEN 1 END)' for c in conditions)} FROM {self.rows}"
        )
        found.kept, found.added, found.removed, *counts = map(int, counted[0])
        found.changed |= dict(zip(self.names, counts, strict=True))
        for kind, condition in lone.items():
            if getattr(found, kind) and kind not in found.lone:
                found.lone[kind] = [self._place(row) for row in self._sample(condition, [])]
        # Fields tend to differ in the same rows, so one query gives samples for several.
        wanted = [n for n, count in enumerate(counts) if count]
        while wanted:
            columns = [c for n in wanted for c in (f"CASE WHEN {self._differs(n)} THEN 1 END", f"old{n}", f"new{n}")]
            for row in self._sample(self._differs(wanted[0]), columns):
                for n, at in zip(wanted, range(len(self.by), len(row), 3), strict=True):
                    if row[at]:
                        sample = {**self._place(row), "before": _plain(row[at + 1]), "after": _plain(row[at + 2])}
                        found.samples.setdefault(self.names[n], []).append(sample)
            wanted = [n for n in wanted[1:] if self.names[n] not in found.samples]

    def _sample(self, condition: str, columns: Sequence[str]) -> list[tuple[Any, ...]]:
        listed, order = ", ".join([*self.by, *columns]), ", ".join(self.by)
        return self.db.run(f"SELECT {listed} FROM {self.rows} WHERE {condition} ORDER BY {order} LIMIT {_SAMPLES}")

    def _place(self, row: Sequence[Any]) -> dict[str, Any]:
        return {"date": str(row[0]), "key": dict(zip(self.keys, map(_plain, row[1:]), strict=False))}

    def _families(self, name: str) -> set[str]:
        return {type_family(side.columns[name][1], self.db.dialect) for side in self.sides}

    def _value(self, side: Side, name: str, is_key: bool = False) -> str:
        """Return SQL for a field in a type that both sides share. All but numbers are compared as exact text."""
        db, value = self.db, self.db.quote(side.columns[name][0])
        if self._families(name) <= _NUMBERS:
            return value
        if len({each.columns[name][1] for each in self.sides}) > 1:
            return db.as_text(db.cast(value, db.column_type("TEXT")))
        return value if is_key else db.as_text(value)

    def _differs(self, n: int) -> str:
        old, new, families = f"old{n}", f"new{n}", self._families(self.names[n])
        unequal = f"{old} <> {new}"
        if "float" in families and families <= _NUMBERS:
            unequal += f" AND NOT (ABS({old} - {new}) < {_ROUNDING} * ABS({old}))"
        return f"lowest < highest AND (({old} IS NULL) <> ({new} IS NULL) OR ({unequal}))"


def _plain(value: Any) -> Any:
    """Convert a value to one that JSON can hold without loss."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Decimal) and value.is_finite():
        number = int(value) if value == value.to_integral_value() else float(value)
        return number if Decimal(repr(number)) == value else str(value)
    exact = value is None or isinstance(value, str | int) or (isinstance(value, float) and value - value == 0)
    return value if exact else str(value)
