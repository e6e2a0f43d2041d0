"""The statements that replace and measure one date of a physical table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from airflow_jm_provider.core.engines.base import DS, WRITE, Engine
from airflow_jm_provider.core.tables.relations import Layout, group_by, nested, on_dates, select


@dataclass(frozen=True)
class Target:
    """Where a write puts its rows."""

    db: Engine
    physical: str
    layout: Layout
    day: date
    token: str

    @property
    def rows(self) -> str:
        return f"{self.db.ours(self.physical)} WHERE {on_dates(self.db, [self.day], [self.token])}"

    def delete(self) -> str:
        return f"DELETE FROM {self.rows}"

    def insert(self, query: str, names: Iterable[str]) -> str:
        db = self.db
        values = {DS: db.literal(self.day)} | ({} if db.atomic else {WRITE: db.literal(self.token)})
        values |= {name: db.stored(db.quote(name), self.layout.columns[name]) for name in names}
        columns = ", ".join(map(db.quote, values))
        return f"INSERT INTO {db.ours(self.physical)} ({columns})\n{select(db, values, f'{nested(query)} AS node')}"

    def measure(self, check_repeats: bool) -> str:
        """The rows, those with NULL in their key, the keys' checksum, and with one key column how many repeat it."""
        keys = [self.db.quote(key) for key in self.layout.keys]
        if not keys:
            return f"SELECT COUNT(*), 0, 0, 0 FROM {self.rows}"
        nulls = f"COUNT(CASE WHEN {' OR '.join(f'{key} IS NULL' for key in keys)} THEN 1 END)"
        # A quarter of the cost of grouping.
        repeats = f"COUNT({keys[0]}) - COUNT(DISTINCT {keys[0]})" if check_repeats and len(keys) == 1 else "0"
        return f"SELECT COUNT(*), {nulls}, {self.db.checksum(keys)}, {repeats} FROM {self.rows}"

    def repeated_key(self) -> str:
        return first_repeat([self.db.quote(key) for key in self.layout.keys], self.rows)


def first_repeat(keys: Sequence[str], rows: str) -> str:
    positions = group_by(str(n + 1) for n in range(len(keys)))
    return f"SELECT {', '.join(keys)} FROM {rows}{positions} HAVING COUNT(*) > 1 LIMIT 1"


def measure_date(db: Engine, physical: str, layout: Layout, day: date) -> tuple[int, int, object]:
    """Its rows, those with NULL in their key, and the keys' checksum, on an engine with transactions."""
    rows, nulls, checksum, _ = db.run(Target(db, physical, layout, day, "").measure(check_repeats=False))[0]
    return rows, nulls, checksum
