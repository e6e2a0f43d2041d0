"""Turns the cycles in scope into steps: splits them into groups, and puts each after what it waits for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timezone
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise

from airflow_jm_provider.core.backfill.batching import batch_limit, cycles_that_join
from airflow_jm_provider.core.backfill.plan import Step
from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.backfill.set_off import cycles_to_end_first, planned_setters
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.graph import find_loop
from airflow_jm_provider.core.status.records import Cycle


def split_into_groups(days: Sequence[date], groups: int) -> list[Sequence[date]]:
    """Split the dates into contiguous groups. If they do not divide evenly, the first groups get one more."""
    size, extra = divmod(len(days), groups)
    edges = [n * size + min(n, extra) for n in range(groups + 1)]
    return [days[start:end] for start, end in pairwise(edges) if start < end]


class StepBuilder:
    """Makes the steps of a scope. `waits` gives, for each cycle, the cycles in scope that it waits for."""

    def __init__(self, scope: Scope, waits: dict[Cycle, list[Cycle]]) -> None:
        self.scope, self.catalog, self.waits = scope, scope.catalog, waits
        self.notes: list[str] = []
        self.group: dict[Cycle, int] = {}
        self.previous: dict[Cycle, Cycle] = {}
        self.joins: set[Cycle] = set()
        self.behind: dict[Cycle, set[Cycle]] = {}

    def steps(self) -> list[Step]:
        """The steps, each after its predecessors. Raise `JmError` if they wait for each other in a circle."""
        for dag_id, cycles in self.scope.cycles.items():
            self._form_groups(self.catalog[dag_id], sorted(cycles))
        self.behind = cycles_to_end_first(self.scope, self.waits, self.previous)
        index = {cycle: n for n, cycle in enumerate(self._in_order())}
        return [self._step(cycle, index) for cycle in index]

    def _form_groups(self, pipeline: Pipeline, fires: list[datetime]) -> None:
        dag_id, request = pipeline.dag_id, self.scope.request
        groups, descending = request.groups, request.order == "descending"
        # A run that another DAG starts, or that triggers another, must stand for exactly one cycle.
        alone = pipeline.set_off_links or any(each.kind == "trigger" for each in pipeline.declared)
        batch = 1 if alone else batch_limit(pipeline, request)
        if (groups > 1 or descending or batch > 1) and len(fires) > 1 and (why := self._tie_to_own_past(pipeline)):
            how = "in one ascending group" + ", cycle by cycle" * (batch > 1)
            self.notes.append(f"`{dag_id}` depends on its own past ({why}), so it runs {how}.")
            groups, descending, batch = 1, False, 1
        by_date: dict[date, list[datetime]] = {}
        for fire in reversed(fires) if descending else fires:
            by_date.setdefault(pipeline.schedule.business_date(fire), []).append(fire)
        dates_by_group = split_into_groups(list(by_date), groups)
        for number, days in enumerate(dates_by_group, start=1):
            cycles = [(dag_id, fire) for day in days for fire in by_date[day]]
            self.group.update(dict.fromkeys(cycles, number))
            self.previous.update((later, earlier) for earlier, later in pairwise(cycles))
            if batch > 1:
                work = [(fire, self.scope.cycles[dag_id][fire]) for _, fire in cycles]
                self.joins.update((dag_id, fire) for fire in cycles_that_join(pipeline, work, batch))
        limit = self.scope.world.dag(dag_id).max_active_runs
        if len(dates_by_group) > (slots := limit if pipeline.timing and pipeline.timing.manual else max(1, limit - 1)):
            self.notes.append(f"`{dag_id}` has max_active_runs {limit}, so at most {slots} of its groups run at once.")

    def _tie_to_own_past(self, pipeline: Pipeline) -> str | None:
        """How the pipeline depends on its own past, in words. None if it does not."""
        if pipeline.depends_on_past:
            return "depends_on_past"
        if pipeline.dag_id in (loop := self.catalog.loop_of(pipeline.dag_id)):
            return "it waits for itself"
        return f"through `{min(loop)}`" if loop else None

    def _in_order(self) -> Iterator[Cycle]:
        """Yield each cycle after its predecessors. Ties go by pipeline, then group, then time."""
        before = {cycle: {*waits, *filter(None, [self.previous.get(cycle)])} for cycle, waits in self.waits.items()}
        for cycle, others in self.behind.items():
            before[cycle] |= others
        sorter, rank = TopologicalSorter(before), {dag_id: n for n, dag_id in enumerate(self.scope.cycles)}
        try:
            sorter.prepare()
        except CycleError:
            loop = (f"{dag} {self.catalog[dag].schedule.business_date(fire)}" for dag, fire in find_loop(before))
            raise JmError(
                f"the plan would deadlock, since each of these waits for the next: {short_list(loop, 6)}. "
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
            cycle in self.joins,
            bool(self.catalog.pipelines[dag_id].set_off_links),
            tuple(sorted({index[other] for _, other in planned_setters(self.scope, cycle)})),
            tuple(sorted(index[other] for other in self.behind.get(cycle, ()))),
        )
