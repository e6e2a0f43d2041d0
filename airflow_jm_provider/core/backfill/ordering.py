"""The cycles in scope as steps: in groups, and after what they wait for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timezone
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise

from airflow_jm_provider.core.backfill.plan import Step
from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.errors import JmError, some
from airflow_jm_provider.core.graph import find_loop, loop_suspects, reachable

MAX_EDGES = 5_000_000
Cycle = tuple[str, datetime]


def split_into_groups(days: Sequence[date], groups: int) -> list[Sequence[date]]:
    """Contiguous groups, with the extra dates in the first ones."""
    size, extra = divmod(len(days), groups)
    edges = [n * size + min(n, extra) for n in range(groups + 1)]
    return [days[start:end] for start, end in pairwise(edges) if start < end]


class StepBuilder:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.catalog = scope, scope.catalog
        self.looping = loop_suspects({dag_id: below - {dag_id} for dag_id, below in self.catalog.children.items()})
        self.notes: list[str] = []
        self.group: dict[Cycle, int] = {}
        self.previous: dict[Cycle, Cycle] = {}
        self.waits: dict[Cycle, list[Cycle]] = {}

    def steps(self) -> list[Step]:
        edges = 0
        for dag_id, cycles in self.scope.cycles.items():
            pipeline = self.catalog[dag_id]
            self._form_groups(pipeline, sorted(cycles))
            for fire in cycles:
                self.waits[dag_id, fire] = list(dict.fromkeys(self._predecessors(pipeline, fire)))
                if (edges := edges + len(self.waits[dag_id, fire])) > MAX_EDGES:
                    raise JmError(
                        f"the plan's steps have more than {MAX_EDGES:,} waits; backfill fewer dates at a time"
                    )
        index = {cycle: n for n, cycle in enumerate(self._in_order())}
        return [self._step(cycle, index) for cycle in index]

    def _form_groups(self, pipeline: Pipeline, fires: list[datetime]) -> None:
        dag_id, request = pipeline.dag_id, self.scope.request
        groups, descending = request.groups, request.order == "descending"
        if (groups > 1 or descending) and len(fires) > 1 and (why := self._own_past(pipeline)):
            self.notes.append(f"`{dag_id}` depends on its own past ({why}), so it runs in one ascending group.")
            groups, descending = 1, False
        by_date: dict[date, list[datetime]] = {}
        for fire in reversed(fires) if descending else fires:
            by_date.setdefault(pipeline.schedule.business_date(fire), []).append(fire)
        lanes = split_into_groups(list(by_date), groups)
        for number, days in enumerate(lanes, start=1):
            lane = [(dag_id, fire) for day in days for fire in by_date[day]]
            self.group.update(dict.fromkeys(lane, number))
            self.previous.update((later, earlier) for earlier, later in pairwise(lane))
        limit = self.scope.world.dag(dag_id).max_active_runs
        if len(lanes) > (slots := limit if pipeline.timing and pipeline.timing.manual else max(1, limit - 1)):
            self.notes.append(f"`{dag_id}` has max_active_runs {limit}, so at most {slots} of its groups run at once.")

    def _own_past(self, pipeline: Pipeline) -> str | None:
        dag_id, children = pipeline.dag_id, self.catalog.children
        if pipeline.depends_on_past:
            return "depends_on_past"
        if dag_id in children.get(dag_id, ()):
            return "it waits for itself"
        below = reachable(children, [dag_id]) if dag_id in self.looping else ()
        loop = [wait.dag_id for wait in self.catalog.dependencies[dag_id] if wait.dag_id in below]
        return f"through `{loop[0]}`" if loop else None

    def _predecessors(self, pipeline: Pipeline, fire: datetime) -> Iterator[Cycle]:
        own_tasks = self.scope.cycles[pipeline.dag_id][fire]
        for wait in self.catalog.dependencies[pipeline.dag_id]:
            planned = self.scope.cycles.get(wait.dag_id, {})
            checked = wait.checker and (own_tasks is None or wait.checker in own_tasks)
            cycles = self.catalog.awaited(pipeline, wait, fire)
            yield from ((wait.dag_id, c) for c in cycles if c in planned and self.scope.touches(wait, planned[c]))
            if checked or (not wait.checker and wait.dag_id == pipeline.dag_id):
                self._remark_on_unready(pipeline, wait, cycles)

    def _remark_on_unready(self, pipeline: Pipeline, wait: Wait, cycles: list[datetime]) -> None:
        """Name the awaited cycles that are neither successful nor planned."""
        up, planned = self.catalog.pipelines[wait.dag_id], self.scope.cycles.get(wait.dag_id, {})
        assert up.timing
        early = up.timing.is_before_start
        for cycle in cycles:
            if cycle in planned or (state := self.scope.world.state(up, cycle)) == "success":
                continue
            # As a checker does, pass over missing cycles from before the start; depends_on_past passes over any.
            before_start = early(cycle) and (up is pipeline or not early(cycles[-1]))
            if state != "missing" or not (before_start or not wait.checker):
                phrase = {"missing": "has no run", "running": "is still running", "failed": "failed"}[state]
                remark = f"`{pipeline.dag_id}` waits for `{up.dag_id}` on {{dates}}, which {phrase} and is not planned."
                self.scope.remarks[remark].add(up.schedule.business_date(cycle))

    def _in_order(self) -> Iterator[Cycle]:
        """Each cycle after its predecessors; otherwise by pipeline, group and time."""
        before = {cycle: {*waits, *filter(None, [self.previous.get(cycle)])} for cycle, waits in self.waits.items()}
        sorter, rank = TopologicalSorter(before), {dag_id: n for n, dag_id in enumerate(self.scope.cycles)}
        try:
            sorter.prepare()
        except CycleError:
            loop = (f"{dag} {self.catalog[dag].schedule.business_date(fire)}" for dag, fire in find_loop(before))
            raise JmError(
                f"the plan would deadlock, since each of these waits for the next: {some(loop, 6)}. "
                "Backfill these pipelines one at a time, or choose their activities"
            ) from None
        ready: list[tuple[int, int, Cycle]] = []
        while sorter.is_active():
            for cycle in sorter.get_ready():
                heappush(ready, (rank[cycle[0]], self.group[cycle], cycle))
            yield (cycle := heappop(ready)[2])
            sorter.done(cycle)

    def _step(self, cycle: Cycle, index: dict[Cycle, int]) -> Step:
        dag_id, fire = cycle
        timing, tasks = self.catalog.pipelines[dag_id].timing, self.scope.cycles[dag_id][fire]
        assert timing
        schedule = timing.schedule
        edges = (schedule.start(fire), schedule.end(fire), timing.logical_date(fire))
        start, end, logical = (int((moment - fire).total_seconds()) for moment in edges)
        return Step(
            dag_id,
            fire.astimezone(timezone(schedule.local(fire).utcoffset() or DAY * 0)),
            schedule.business_time(fire).isoformat(),
            self.group[cycle],
            None if tasks is None else tuple(sorted(tasks)),
            tuple(sorted(index[other] for other in self.waits[cycle])),
            index[self.previous[cycle]] if cycle in self.previous else None,
            start,
            end,
            logical,
        )
