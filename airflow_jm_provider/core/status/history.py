"""Loads some cycles and all their ancestors: their runs, their tasks, and which waits for which."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from typing import Any

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.feeds import Feed
from airflow_jm_provider.core.checks.judge import Instance, Result, judge
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.status.expiry import is_expired
from airflow_jm_provider.core.status.records import Cycle, Records, is_scheduled

#: The most cycles of one pipeline that are loaded beyond those asked for. A wait for its own past would never end.
MAX_ANCESTORS = 10_000


class History:
    """The runs of the cycles loaded so far. Each `load` takes a fixed number of queries, however far it reaches."""

    def __init__(self, catalog: Catalog, records: Records) -> None:
        self.catalog, self.records = catalog, records
        self.runs: dict[Cycle, Run | None] = {}
        self._instances: dict[Cycle, list[Instance]] = {}
        self._rules: dict[Any, Callable[[datetime], list[datetime]]] = {}
        self.feeds = cache(self._feeds)
        self.first = cache(self._first)

    def load(self, cycles: Iterable[Cycle]) -> list[Cycle]:
        """Read the runs of these cycles and of their ancestors. Returns the cycles that were not loaded before."""
        new = self._with_ancestors(cycles)
        stretches = ((self.catalog[dag_id], min(fires), max(fires)) for dag_id, fires in new.items())
        runs = self.records.runs(stretches) if new else {}
        found = {(dag_id, fire): runs[dag_id].get(fire) for dag_id, fires in new.items() for fire in fires}
        self.runs.update(found)
        return list(found)

    def load_instances(self, cycles: Iterable[Cycle]) -> None:
        """Read the task instances of these loaded cycles at once, so that `instances` needs no query."""
        runs = {cycle: run for cycle in cycles if cycle not in self._instances and (run := self.runs.get(cycle))}
        if runs:
            found = self.records.instances([(self.catalog[dag_id], run) for (dag_id, _), run in runs.items()])
            self._instances.update(zip(runs, found, strict=True))

    def instances(self, cycle: Cycle) -> list[Instance]:
        """Return the task instances of a loaded cycle's deciding run. Empty if it has no run."""
        if cycle not in self._instances:
            self.load_instances([cycle])
        return self._instances.get(cycle, [])

    def inputs(self, cycle: Cycle) -> Iterator[tuple[Feed, Cycle]]:
        """Yield each upstream cycle that this one depends on, with the feed that links them."""
        for feed, awaited in self.feeds(cycle[0]).items():
            for fire in awaited(cycle[1]):
                yield feed, (feed.wait.dag_id, fire)

    def consumers(self) -> dict[Cycle, list[tuple[Feed, Cycle]]]:
        """Map each cycle to the loaded cycles that depend on it and have a run."""
        found: defaultdict[Cycle, list[tuple[Feed, Cycle]]] = defaultdict(list)
        for cycle, run in self.runs.items():
            for feed, awaited in self.inputs(cycle) if run else ():
                found[awaited].append((feed, cycle))
        return dict(found)

    def is_owed(self, cycle: Cycle) -> bool:
        """Return whether the cycle should have a run by now.

        A pipeline owes its scheduled cycles from its start date on or, if it has none, from its first run on.
        """
        pipeline, fire = self.catalog[cycle[0]], cycle[1]
        assert pipeline.timing
        if pipeline.is_set_off:
            return self._should_have_started(cycle)
        begun = pipeline.timing.start or ((first := self.first(cycle[0])) and fire >= first)
        due = bool(begun) and fire + pipeline.timing.delay <= self.records.now and is_scheduled(pipeline, fire)
        return due and not is_expired(pipeline, fire, self.records.now)

    def _should_have_started(self, cycle: Cycle) -> bool:
        """Return whether other DAGs should have set off this cycle.

        They should from its first run on, unless they do not run themselves or skip the task that sets it off.
        """
        if not (first := self.first(cycle[0])) or not first <= cycle[1] <= self.records.now:
            return False
        setters = self.catalog[cycle[0]].set_off_links
        calls = {(each.wait.dag_id, each.wait.activity): False for each in setters if not each.declared.optional}
        for feed, other in self.inputs(cycle):
            if feed.wait.sets_off and (key := (other[0], feed.wait.activity)) in calls:
                result = self.result(feed, other)
                calls[key] |= result.state not in ("skipped", "absent") if result else self.is_owed(other)
        needed = (each.wait for each in setters if each.needed)
        return any(calls.values()) and all(calls.get((wait.dag_id, wait.activity)) for wait in needed)

    def is_removed(self, cycle: Cycle) -> bool:
        """Return whether the cycle is past its table's retention and has no run, so that there is nothing to read."""
        pipeline, fire = self.catalog[cycle[0]], cycle[1]
        assert pipeline.timing
        expired = is_expired(pipeline, fire, self.records.now) and not pipeline.timing.is_before_start(fire)
        return expired and not self.records.run(pipeline, fire)

    def required(self, feed: Feed, fires: list[datetime], has_run: Callable[[datetime], object]) -> list[datetime]:
        """Return those of a wait's upstream cycles that must succeed.

        It leaves out cycles with no run that nothing waits for, such as those before the upstream's start date.
        """
        up, own_past = feed.up.pipeline, feed.up is feed.down
        assert up.timing
        if feed.wait.sets_off and feed.down.pipeline.is_set_off:
            return [fire for fire in fires if has_run(fire) or self.is_owed((up.dag_id, fire))]
        if not feed.wait.checker:  # nothing waits for a run that is not there
            return [fire for fire in fires if has_run(fire) or self.is_removed((up.dag_id, fire))]

        def early(fire: datetime) -> bool:
            assert up.timing
            if up.timing.start or not own_past:
                return up.timing.is_before_start(fire)
            return not (first := self.first(up.dag_id)) or fire < first

        kept = [fire for fire in fires if feed.wait.kind == "sensor" or not early(fire) or has_run(fire)]
        return kept if kept or own_past else fires

    def awaited(self, cycle: Cycle, feed: Feed) -> list[Cycle]:
        """Return the upstream cycles that must succeed for this cycle, through one feed."""
        fires, dag_id = self.feeds(cycle[0])[feed](cycle[1]), feed.wait.dag_id
        return [(dag_id, fire) for fire in self.required(feed, fires, lambda f: self.runs.get((dag_id, f)))]

    def result(self, feed: Feed, awaited: Cycle) -> Result | None:
        """Judge what the feed waits for in an upstream cycle: some tasks, or the whole run. None if it has no run."""
        if not (run := self.runs.get(awaited)):
            return None
        if feed.awaited_tasks:
            return judge(run, lambda: self.instances(awaited), feed.awaited_tasks)
        return judge(run, list)  # its state is already the judged one

    def _feeds(self, dag_id: str) -> dict[Feed, Callable[[datetime], list[datetime]]]:
        """Map each feed to a function that gives its awaited cycles. Pipelines that wait alike share its cache."""
        found = {}
        for feed in self.catalog.feeds(dag_id):
            down, up = feed.down.pipeline, feed.up.pipeline
            assert down.timing and up.timing
            offsets = replace(feed.wait, checker="", dag_id="", activity=None, group=None, reads=None, location=())
            key = offsets, *((timing.schedule, timing.interval, timing.dates) for timing in (down.timing, up.timing))
            if key not in self._rules:
                self._rules[key] = cache(partial(self._awaited_fires, feed))
            found[feed] = self._rules[key]
        return found

    def _awaited_fires(self, feed: Feed, fire: datetime) -> list[datetime]:
        try:
            return self.catalog.awaited(feed.down.pipeline, feed.wait, fire)
        except JmError:  # its own checker fails and says why; the other pipelines are judged all the same
            return []

    def _first(self, dag_id: str) -> datetime | None:
        """Return the fire time of the cycle of the DAG's first run."""
        timing, logical = self.catalog[dag_id].timing, self.records.first_run(dag_id)
        return timing.cycle_holding(logical) if timing and logical else None

    def _with_ancestors(self, cycles: Iterable[Cycle]) -> dict[str, set[datetime]]:
        new: defaultdict[str, set[datetime]] = defaultdict(set)
        for dag_id, fire in cycles:
            if (dag_id, fire) not in self.runs:
                new[dag_id].add(fire)
        room = {dag_id: len(fires) + MAX_ANCESTORS for dag_id, fires in new.items()}
        todo = {dag_id: set(fires) for dag_id, fires in new.items()}
        while todo:
            dag_id = next(iter(todo))
            fires, first = todo.pop(dag_id), self.first(dag_id)
            follows = self.catalog[dag_id].is_set_off  # its runs may have been made long after their cycles
            if not (first or follows) or len(new[dag_id]) > room.get(dag_id, MAX_ANCESTORS) + len(fires):
                continue
            # A cycle from before the first run has read nothing.
            earliest = self.catalog[dag_id].schedule.before(first) if first and not follows else min(fires)
            ran = [fire for fire in fires if fire >= earliest]
            for feed, awaited in self.feeds(dag_id).items():
                up = feed.wait.dag_id
                unseen = set().union(*map(awaited, ran)) - new.get(up, set())
                if more := {fire for fire in unseen if (up, fire) not in self.runs}:
                    new[up] |= more
                    todo.setdefault(up, set()).update(more)
        return dict(new)
