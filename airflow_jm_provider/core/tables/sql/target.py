"""The statements that replace and measure some dates of a physical table."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from secrets import randbits
from typing import NamedTuple

from airflow_jm_provider.core.engines.base import DS, WRITE, Engine
from airflow_jm_provider.core.tables.sql.relations import Layout, group_by, nested, on_dates, select, union

#: With the 32 bits of its second, a token fits a BIGINT. A text would cost each row far more to write and compare.
_RANDOM_BITS = 31
#: In the records, a token is a text of this many digits.
TOKEN_LENGTH = 19


class Rows(NamedTuple):
    """A query for the rows of some dates. Unless it is `dated` by a column `ds`, each date gets them all."""

    days: Sequence[date]
    query: str
    dated: bool = False
    #: The columns that it does not give.
    lacking: Collection[str] = ()


class Measure(NamedTuple):
    """What a write has counted in the new rows of one date."""

    rows: int = 0
    #: Rows with NULL in their key.
    nulls: int = 0
    checksum: object = None
    #: How often `Target.key_value` repeats, if there is one.
    repeats: int = 0
    #: Of the SQL values that were asked for, those that are not NULL in some row.
    filled: frozenset[str] = frozenset()
    #: Whether the checksum is the quick one.
    quick: bool = False


def new_stem() -> int:
    """Makes the number from which a new write's tokens are counted. A write in a later second gets a greater one."""
    return first_stem_at(time.time()) + randbits(_RANDOM_BITS)


def first_stem_at(moment: float) -> int:
    """The least stem that a write can get at this Unix time."""
    return int(moment) << _RANDOM_BITS


@dataclass(frozen=True)
class Target:
    """Where a write puts its rows."""

    db: Engine
    physical: str
    layout: Layout
    days: Sequence[date]
    #: From `new_stem`. It only matters to a write.
    stem: int = 0
    #: Whether it sums up the keys with the engine's quick checksum, if there is one for them.
    quick: bool = False

    @property
    def quick_checksum(self) -> str | None:
        return self.db.quick_checksum(self._quoted_keys) if self.quick else None

    @property
    def key_value(self) -> str | None:
        """One value that repeats wherever the key does: its only column, or a hash if the engine has one for it."""
        keys = self._quoted_keys
        return self.db.hash_key(keys) if len(keys) > 1 else next(iter(keys), None)

    @property
    def _quoted_keys(self) -> dict[str, str]:
        return {self.db.quote(name): kind for name, kind in self.layout.keys.items()}

    def token(self, day: date) -> str:
        """The write's token on a date. Each date has its own, so one list can pick rows on several dates."""
        return f"{self.stem + day.toordinal():0{TOKEN_LENGTH}d}"

    def on(self, *days: date) -> Target:
        """The same target, on just these dates."""
        return replace(self, days=days)

    @property
    def rows(self) -> str:
        """What follows `FROM` in a query on the target's rows."""
        return f"{self.db.ours(self.physical)} WHERE {on_dates(self.db, self.days, list(map(self.token, self.days)))}"

    def as_rows(self) -> Rows:
        """The target's rows, as the input of another insert."""
        return Rows(self.days, f"SELECT * FROM {self.rows}", dated=True)

    def delete(self) -> str:
        """A statement that deletes the target's rows."""
        return f"DELETE FROM {self.rows}"

    def insert(self, query: str, names: Iterable[str]) -> str:
        """A statement that adds the query's rows to each date."""
        return self.inserts([Rows(self.days, query)], names)[0]

    def inserts(self, parts: Iterable[Rows], names: Iterable[str]) -> list[str]:
        """The statements that add these columns of these rows, converted to the table's types."""
        db, names = self.db, list(names)
        columns = ", ".join(map(db.quote, [DS, *([] if db.atomic else [WRITE]), *names]))
        packs = db.pack([self._typed(part, names) for part in parts])
        return [f"INSERT INTO {db.ours(self.physical)} ({columns})\n{union(pack)}" for pack in packs]

    def _typed(self, part: Rows, names: Iterable[str]) -> str:
        db, rows, day = self.db, f"{nested(part.query)} AS node", DS
        if not part.dated and len(part.days) == 1:
            day = db.literal(part.days[0])
        elif not part.dated:
            rows += f" CROSS JOIN {db.listed([DS], [(each,) for each in part.days])} AS dates"
        values = {DS: day} | ({} if db.atomic else {WRITE: self._token_of_row(part.days)})
        given = {name: "NULL" if name in part.lacking else db.quote(name) for name in names}
        return select(db, values | {n: db.stored(value, self.layout.columns[n]) for n, value in given.items()}, rows)

    def _token_of_row(self, days: Sequence[date]) -> str:
        first = str(int(self.token(days[0])))
        return first if len(days) == 1 else f"{first} + {self.db.days_between(self.db.literal(days[0]), DS)}"

    def measure(self, keys: bool, repeats: bool = False, filled: Sequence[str] = ()) -> str:
        """A query for the `Measure` of each date that has rows. It always counts them, and does the rest on request."""
        quoted = [self.db.quote(key) for key in self.layout.keys] if keys else []
        found = ["COUNT(*)", "0", "0", "0"]
        if quoted:
            found[1] = f"COUNT(CASE WHEN {' OR '.join(f'{key} IS NULL' for key in quoted)} THEN 1 END)"
            found[2] = self.quick_checksum or self.db.checksum(quoted)
        if repeats and keys and (key := self.key_value):  # far cheaper than grouping
            found[3] = f"COUNT({key}) - COUNT(DISTINCT {key})"
        found += [f"COUNT({value})" for value in filled]
        if len(self.days) == 1:
            return f"SELECT {self.db.literal(self.days[0])}, {', '.join(found)} FROM {self.rows}"
        return f"SELECT {DS}, {', '.join(found)} FROM {self.rows} GROUP BY {DS}"

    def measured(self, keys: bool, repeats: bool = False, filled: Sequence[str] = ()) -> dict[date, Measure]:
        """Runs `measure`, and gives a result for the dates without rows too."""
        quick = bool(self.quick_checksum)
        found = dict.fromkeys(self.days, Measure(quick=quick))
        for day, rows, nulls, checksum, repeated, *counts in self.db.run(self.measure(keys, repeats, filled)):
            names = frozenset(name for name, count in zip(filled, counts, strict=True) if count)
            found[as_date(day)] = Measure(rows, nulls, checksum, repeated, names, quick)
        return found

    def repeated_key(self) -> tuple[date, Sequence[object]] | None:
        """Finds a date on which a key repeats, and that key."""
        keys = [self.db.quote(key) for key in self.layout.keys]
        if len(self.days) == 1:
            return next(((self.days[0], key) for key in self.db.run(first_repeat(keys, self.rows))), None)
        return next(((as_date(day), key) for day, *key in self.db.run(first_repeat([DS, *keys], self.rows))), None)


def as_date(value: object) -> date:
    """Converts a `ds` from whatever type the driver gave it."""
    return date.fromisoformat(str(value))


def first_repeat(keys: Sequence[str], rows: str) -> str:
    """A query for one key that repeats among the rows."""
    positions = group_by(str(n + 1) for n in range(len(keys)))
    return f"SELECT {', '.join(keys)} FROM {rows}{positions} HAVING COUNT(*) > 1 LIMIT 1"


def measure_date(db: Engine, physical: str, layout: Layout, day: date) -> tuple[int, int, object]:
    """Gives a date's rows, those with NULL in their key, and the keys' checksum. The engine must have transactions."""
    return Target(db, physical, layout, [day]).measured(keys=True)[day][:3]
