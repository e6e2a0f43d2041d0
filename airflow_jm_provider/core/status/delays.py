"""Traces each waiting checker back to the cycles that really hold it up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from itertools import count

from airflow_jm_provider.core.cycles.dates import Span
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.graph import walk
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.report import Report, Row
from airflow_jm_provider.core.status.states import STATES, WRONG

_MAX_ROOTS = 50


class Delays:
    """Explains waiting checkers. Each is given as its tally, with `dagId` and `checker` added.

    Upstreams outside the catalogue are known only from these tallies.
    """

    def __init__(self, report: Report, checkers: Iterable[Row]) -> None:
        self.report, self.verdicts, self.catalog = report, report.verdicts, report.verdicts.catalog
        self._fire_of = cache(_fire_of)
        self._outside: defaultdict[Cycle | None, list[Row]] = defaultdict(list)
        for checker in checkers:
            if outside := [awaited for awaited in checker["awaits"] if not self._cycle(awaited)]:
                self._outside[self._cycle(checker)] += outside

    def describe(self, checkers: list[Row]) -> list[Row]:
        """Return each checker with the roots of its delay, and the repair that would end it if there is one."""
        cycles = [self._cycle(checker) for checker in checkers]
        self.verdicts.load(filter(None, cycles))
        return [{**checker, **self._delay(checker, cycle)} for checker, cycle in zip(checkers, cycles, strict=True)]

    def _cycle(self, row: Row) -> Cycle | None:
        pipeline = None if row.get("remote") else self.catalog.pipelines.get(row["dagId"])
        if not (pipeline and pipeline.timing):
            return None
        fire = self._fire_of(pipeline.schedule, row["businessTime"])
        return (pipeline.dag_id, fire) if fire else None

    def _delay(self, checker: Row, cycle: Cycle | None) -> Row:
        """Explain one checker from the present verdicts, since its tally is as old as its last check."""
        verdicts, is_paused = self.verdicts, self.verdicts.history.records.is_paused
        if not cycle:
            return {"roots": list(map(_as_root, checker["awaits"])), "repair": None}
        unready = {other for _, other in verdicts.unready(cycle, [checker["checker"]])}
        behind = unready | walk(lambda other: verdicts.of(other).via, unready)
        # A paused DAG is a root too, since it will not go on even when its own upstream is ready.
        roots = [other for other in behind if not verdicts.of(other).via or is_paused(other[0])]
        roots.sort(key=lambda root: (STATES.index(verdicts.of(root).state), root[1], root[0]))
        awaits = [row for row in checker["awaits"] if (other := self._cycle(row)) is None or other in unready]
        outside = [row for row in awaits if not self._cycle(row)]
        outside += [row for other in sorted(behind) for row in self._outside.get(other, ())]
        shown = [root for root in roots if root not in self._outside or is_paused(root[0])]
        rows = [*map(self._root, _interleave(shown)[:_MAX_ROOTS]), *map(_as_root, outside[:_MAX_ROOTS])]
        if is_paused(cycle[0]):
            rows.insert(0, {**self.report.cause(cycle), "state": "paused", "reason": "It checks again once unpaused."})
        day = checker["businessTime"][:10] if self.catalog[cycle[0]].schedule.by_day else checker["businessTime"]
        mendable = any(self._is_due(other) and verdicts.of(other).state in WRONG for other in behind)
        return {
            "awaits": awaits,
            "ready": checker["ready"] + len(checker["awaits"]) - len(awaits),
            "roots": rows,
            "repair": {"targets": [cycle[0]], "from": day, "to": day} if mendable else None,
        }

    def _is_due(self, cycle: Cycle) -> bool:
        return cycle[1] <= self.verdicts.history.records.now

    def _root(self, root: Cycle) -> Row:
        row, verdict = self.report.cause(root), self.verdicts.of(root)
        if not self._is_due(root):
            return {**row, "state": "not due yet"}
        return {**row, "task": row["dagId"] and verdict.task, "reason": row["dagId"] and verdict.note}


def _fire_of(schedule: Schedule, business_time: str) -> datetime | None:
    return next(Span.parse(business_time).cycles(schedule), None)


def _interleave(roots: list[Cycle]) -> list[Cycle]:
    """Interleave the roots by pipeline, so that many of one pipeline do not push another's off the list."""
    turns: defaultdict[str, Iterator[int]] = defaultdict(count)
    return sorted(roots, key=lambda root: next(turns[root[0]]))


def _as_root(awaited: Row) -> Row:
    return {**awaited, "state": awaited["status"]}
