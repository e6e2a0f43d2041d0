"""The SELECTs that put a period's totals together from single dates, for several business dates at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.tables.sql.relations import group_by, nested, on_dates, select, union
from airflow_jm_provider.core.tables.sql.totals import Total, Totals

#: What a fact table's rows are called in the SQL of its totals.
FACT = "jm_fact"
#: Each business date, ascending, with the dates of the fact table that are in its period.
Windows = Mapping[date, Sequence[date]]


class Start(NamedTuple):
    """The stored totals of an earlier date."""

    #: For a `FROM`.
    rows: str
    #: The dates of the fact table that they hold.
    window: Sequence[date]


def readers(windows: Windows) -> dict[date, tuple[date, date]]:
    """Each date of the fact table, with the first and the last business date that read it."""
    found: dict[date, tuple[date, date]] = {}
    for day, window in windows.items():
        found |= {each: (found.get(each, (day,))[0], day) for each in window}
    return found


def pairs(db: Engine, read_by: Mapping[date, tuple[date, date]], days: Collection[date]) -> str:
    """For a `FROM`: each `jm_date` of the fact table beside each business date `jm_day` that reads it."""
    rows = [(each, *span) for each, span in read_by.items()] or [(min(days),) * 3]  # then it has no rows anyway
    spans = db.listed(["jm_date", "jm_first", "jm_last"], rows)
    dates = db.listed(["jm_day"], [(day,) for day in days])
    return f"(SELECT jm_date, jm_day FROM {spans} AS s JOIN {dates} AS d ON jm_day BETWEEN jm_first AND jm_last)"


@dataclass(frozen=True)
class Rollup:
    """Writes the queries that compute a summary from totals. They give `ds`, the key, the metrics and the totals."""

    db: Engine
    totals: Totals
    #: The SQL for each field of the key, from a row of the fact table.
    grain: Mapping[str, str]
    #: A query for some dates of the fact table.
    stored: Callable[[Sequence[date]], str]

    def added_up(self, windows: Windows) -> str:
        """Each business date adds up the dates of its period."""
        if len(windows) == 1:
            ((day, window),) = windows.items()
            return self._finished(self._of_dates(window, {DS: self.db.literal(day)}, by=()), settle=False)
        read_by = readers(windows)
        daily, left = self._daily(read_by)
        rows = f"{daily} JOIN {pairs(self.db, {each: read_by[each] for each in left}, windows)} AS w ON jm_date = jm_of"
        by = {DS: "jm_day", **self._keys}
        return self._finished(select(self.db, by | self._combined(), rows + group_by(by.values())), settle=False)

    def running(self, windows: Windows, start: Start | None) -> str:
        """Each business date takes the totals before it, adds the dates that enter, and subtracts those that leave."""
        db, keys = self.db, self._keys
        if len(windows) == 1:
            ((day, window),) = windows.items()
            values = {DS: db.literal(day), **keys, **self._combined()}
            changes = self._with_start(self._change(window, start), start)
            return self._finished(select(db, values, changes + group_by(keys.values())), settle=True)
        changes = self._with_start([self._changes(windows, start)], start)
        over = f" OVER ({'PARTITION BY ' * bool(keys)}{', '.join(keys.values())} ORDER BY jm_step)"
        lasts = f"COALESCE(LEAD(jm_step){over}, {len(windows)}) - jm_step"
        running = select(db, {**keys, "jm_step": "jm_step", "jm_lasts": lasts, **self._combined(over)}, changes)
        # A key's totals hold until its next change. These joins repeat them, and each is by equality.
        steps = db.listed(["jm_n", "jm_day"], list(enumerate(windows)))
        offsets = f"SELECT a.jm_n + 1 AS jm_length, b.jm_n AS jm_later FROM {steps} AS a JOIN {steps} AS b"
        rows = (
            f"{nested(running)} AS r JOIN ({offsets} ON b.jm_n <= a.jm_n) AS o ON jm_length = jm_lasts\n"
            f"JOIN {steps} AS d ON jm_n = jm_step + jm_later"
        )
        return self._finished(select(db, {DS: "jm_day", **keys, **{n: n for n in self.totals.columns}}, rows), True)

    @property
    def _keys(self) -> dict[str, str]:
        return {name: self.db.quote(name) for name in self.grain}

    def _with_start(self, selects: Sequence[str], start: Start | None) -> str:
        """For a `FROM`: what a key's totals change by, and at which `jm_step` among the business dates."""
        stored = {"jm_step": "0", **self._keys, **{name: name for name in self.totals.columns}}
        first = [select(self.db, stored, f"{start.rows} AND {self.totals.rows} > 0")] if start else []
        return f"{nested(union([*selects, *first]))} AS changes"

    def _change(self, window: Sequence[date], start: Start | None) -> list[str]:
        """The changes for one business date. The dates that enter and those that leave are cheaper to group apart."""
        before = set(start.window if start else ())
        selects = [self._of_dates(sorted(set(window) - before), {"jm_step": "0"}, by=())]
        if gone := sorted(before - set(window)):
            negated = {name: f"-{name}" if total.leaves else "0" for name, total in self.totals.columns.items()}
            rows = f"{nested(self._of_dates(gone, {}, by=()))} AS gone"
            selects.append(select(self.db, {"jm_step": "0", **self._keys, **negated}, rows))
        return selects

    def _changes(self, windows: Windows, start: Start | None) -> str:
        """The changes for several business dates, with each date of the fact table read once."""
        db, before = self.db, set(start.window if start else ())
        moves: defaultdict[date, tuple[tuple[int, int], ...]] = defaultdict(tuple)
        for step, window in enumerate(map(set, windows.values())):
            for each in window ^ before:
                moves[each] += ((step, 1 if each in window else -1),)
            before = window
        daily, left = self._daily(moves)
        listed = [(each, *move) for each in left for move in moves[each]] or [(min(windows), 0, 1)]
        signed = {name: name for name in self.totals.columns}
        for name, total in self.totals.columns.items() if self.totals.sliding else ():
            signed[name] = f"CASE WHEN jm_sign > 0 THEN {name}{f' ELSE -{name}' * total.leaves} END"
        rows = f"{daily} JOIN {db.listed(['jm_date', 'jm_step', 'jm_sign'], listed)} AS m ON jm_date = jm_of"
        return select(db, {"jm_step": "jm_step", **self._keys, **signed}, rows)

    def _daily(self, uses: Mapping[date, Hashable]) -> tuple[str, list[date]]:
        """For a `FROM`: the totals of each key and date `jm_of`; and those dates.

        The longest run of dates that are used alike is added up under its first.
        """
        alike: defaultdict[Hashable, list[date]] = defaultdict(list)
        for each in sorted(uses):
            alike[uses[each]].append(each)
        run, day = max(alike.values(), key=len, default=[]), f"{FACT}.{DS}"
        if len(run) > 1:
            day = f"CASE WHEN {FACT}.{on_dates(self.db, run)} THEN {self.db.literal(run[0])} ELSE {day} END"
        query = self._of_dates(sorted(uses), {"jm_of": day}, by=[day])
        return f"{nested(query)} AS daily", sorted(uses.keys() - set(run[1:]))

    def _of_dates(self, dates: Sequence[date], more: Mapping[str, str], by: Sequence[str]) -> str:
        values = {name: f"{total.function}({total.value})" for name, total in self.totals.columns.items()}
        rows = f"{nested(self.stored(dates))} AS {FACT}{group_by([*self.grain.values(), *by])}"
        return select(self.db, {**more, **self.grain, **values}, rows)

    def _combined(self, over: str = "") -> dict[str, str]:
        def combined(name: str, total: Total) -> str:
            if total.function in ("MIN", "MAX"):
                return f"{total.function}({name}){over}"
            # A sum of sums may have a wider type, and would then divide otherwise.
            value = self.db.converted(f"SUM({name}){over}", total.kind)
            return f"COALESCE({value}, 0)" if total.function == "COUNT" else value

        return {name: combined(name, total) for name, total in self.totals.columns.items()}

    def _finished(self, query: str, settle: bool) -> str:
        db, totals = self.db, self.totals
        plain = {DS: DS, **self._keys, **{name: name for name in totals.columns}}
        if totals.sliding:
            where = f" WHERE {totals.rows} > 0" if settle and self.grain else ""
            query = select(db, plain | totals.settled, f"{nested(query)} AS unsettled{where}")
        return select(db, plain | totals.metrics, f"{nested(query)} AS totals")
