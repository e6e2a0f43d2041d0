"""Finds tasks that wait for each other, and DAGs that set each other off."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice, pairwise
from typing import NamedTuple

from airflow_jm_provider.core.audit.findings import Finding
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.joining import IN_A_LOOP
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.times import DAY, HOUR
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.graph import find_loop, loop_suspects, reachable

#: The search starts from this many cycles of each DAG. It goes only `_REACH` away from them, which is further for a
#: schedule that is daily or slower.
_STARTS = 8
_REACH = {True: 35 * DAY, False: 26 * HOUR}
_WHOLE_RUN = ""


class _Node(NamedTuple):
    dag_id: str
    logical: datetime
    task: str


def find_loops(catalog: Catalog, now: datetime) -> Iterator[Finding]:
    """Yield a finding for each task or DAG that is part of a loop."""
    for link in catalog.unresolved:
        if link.why == IN_A_LOOP and link.other != link.dag_id:  # a DAG that triggers itself does so on purpose
            message = f"`{link.dag_id}` and `{link.other}` set each other off: for ever, or not at all."
            yield Finding(link.dag_id, link.name if link.kind == "trigger" else None, "loop", message, False)
    graph = _WaitGraph(catalog, now).graph
    while loop := find_loop(graph):
        steps = [(node, other) for node, other in pairwise(loop) if node[:2] != other[:2] or not other.task]
        waiting = list(dict.fromkeys((node.dag_id, node.task) for node, _ in steps if node.task))
        waiting = waiting or [(loop[0].dag_id, loop[0].task)]
        path = " > ".join(f"`{dag_id}` / `{task}`" for dag_id, task in [*waiting, waiting[0]])
        message = f"Each of these waits for the next in the same cycle: {path}. Let one wait for an earlier cycle."
        yield from (Finding(dag_id, task, "loop", message, True) for dag_id, task in waiting)
        for node in [node for node in graph if (node.dag_id, node.task) == waiting[0]]:
            del graph[node]


class _WaitGraph:
    """The graph of which task waits for which, by date.

    Two DAGs may rightly wait for other tasks or dates of each other.
    """

    def __init__(self, catalog: Catalog, now: datetime) -> None:
        self.catalog, self.now = catalog, now
        parents: defaultdict[str, set[str]] = defaultdict(set)
        for pipeline in catalog.pipelines.values():
            parents[pipeline.dag_id].update(wait.dag_id for wait in pipeline.waits if wait.kind != "marker")
            for setter in (each for each in pipeline.set_off_links if each.declared.waits):
                parents[setter.source.dag_id].add(pipeline.dag_id)
        self.looping = {d for d in loop_suspects(parents) if d in parents[d] or d in reachable(parents, [d])}
        self.graph: dict[_Node, list[_Node]] = {}
        for dag_id in sorted(self.looping):
            self._walk(catalog[dag_id])

    def _walk(self, pipeline: Pipeline) -> None:
        dates = [self.now.replace(hour=0, minute=0, second=0, microsecond=0)]
        if timing := pipeline.timing:
            fires = islice(timing.schedule.firings(self.now, self.now + 400 * DAY), _STARTS)
            dates = [timing.logical_date(fire) for fire in list(fires) or timing.schedule.recent(self.now, _STARTS)]
        reach = _REACH[not timing or timing.schedule.by_day]
        todo = [_Node(pipeline.dag_id, date, _WHOLE_RUN) for date in dates]
        while todo:
            if (node := todo.pop()) not in self.graph and dates[0] - reach <= node.logical <= dates[-1] + reach:
                self.graph[node] = [other for other in self._prerequisites(node) if other.dag_id in self.looping]
                todo += self.graph[node]

    def _prerequisites(self, node: _Node) -> Iterator[_Node]:
        """Yield the tasks that must end before this one can."""
        pipeline = self.catalog[node.dag_id]
        before = pipeline.tasks.get(node.task, ()) if node.task else pipeline.tasks
        yield from (node._replace(task=task) for task in before)
        for wait in pipeline.waits if node.task else ():
            if wait.checker == node.task and wait.dag_id in self.looping:
                tasks = [wait.activity] if wait.activity else self.catalog[wait.dag_id].groups.get(wait.group or "")
                dates = self._dates(pipeline, wait, node.logical)
                yield from (_Node(wait.dag_id, date, task) for date in dates for task in tasks or [_WHOLE_RUN])
        for wait, source, declared, needed in (
            pipeline.set_off_links if node.task and not before and pipeline.is_set_off else ()
        ):
            # A trigger may itself wait for the run, which starts once the tasks before the trigger have ended.
            first = source.tasks.get(declared.task, ()) if wait.kind == "trigger" else [declared.task] * needed
            yield from (_Node(source.dag_id, d, t) for d in self._dates(pipeline, wait, node.logical) for t in first)
        for link in (each for each in pipeline.declared if each.task == node.task and each.waits):
            yield from self._triggered(pipeline, str(link.dag_id), node)

    def _dates(self, down: Pipeline, wait: Wait, logical: datetime) -> list[datetime]:
        up = self.catalog[wait.dag_id].timing
        if wait.kind == "sensor" and wait.pairing:
            return [date for date in wait.pairing.targets(logical) if not up or up.cycle_with(date)]
        with suppress(JmError):
            if down.timing and up and self.catalog.upstream(wait):
                return list(map(up.logical_date, self.catalog.awaited(down, wait, down.timing.cycle_holding(logical))))
        return []

    def _triggered(self, source: Pipeline, dag_id: str, node: _Node) -> Iterator[_Node]:
        other = self.catalog.pipelines.get(dag_id)
        for setter in other.set_off_links if other else ():
            if setter.source.dag_id == source.dag_id and setter.declared.task == node.task:
                assert other and other.timing and source.timing
                fires = self.catalog.awaiting(other, setter.wait, source.timing.cycle_holding(node.logical))
                yield from (_Node(dag_id, other.timing.logical_date(fire), _WHOLE_RUN) for fire in fires)
