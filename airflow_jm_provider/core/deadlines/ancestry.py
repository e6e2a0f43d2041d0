"""The cycles that bear on some deadlines, and which of them holds up which."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache

from airflow_jm_provider.core.catalog.feeds import Feed
from airflow_jm_provider.core.cycles.times import EPOCH, MINUTE
from airflow_jm_provider.core.graph import walk
from airflow_jm_provider.core.status.mending import tasks_to_come
from airflow_jm_provider.core.status.records import Cycle, is_scheduled
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.core.status.world import World

#: How long after a firing its run may still be absent without being missing.
_TO_BE_MADE = 2 * MINUTE


class Ancestry:
    """The waits that `status` follows, extended to cycles that are still to come."""

    def __init__(self, verdicts: Verdicts, world: World) -> None:
        self.verdicts, self.world = verdicts, world
        self.catalog, self.history, self.runs = verdicts.catalog, verdicts.history, verdicts.history.runs
        self.inputs = cache(lambda cycle: list(self._inputs(cycle)))

    def load(self, cycles: Collection[Cycle]) -> None:
        """Read the runs of these cycles and of all that can hold them up."""
        self.verdicts.load(cycles)
        # `status` stops at a pipeline that has never run, and knows nothing of `max_active_runs`.
        more = walk(self._unloaded_inputs, (cycle for cycle in self.runs if not self.history.first(cycle[0])))
        self.verdicts.load([*more, *filter(None, map(self.slot_holder, self.runs))])

    def behind(self, cycles: Collection[Cycle]) -> set[Cycle]:
        """These cycles and all that their ends depend on, with their tasks read."""

        def before(cycle: Cycle) -> Iterator[Cycle]:
            yield from (other for _, other in self.inputs(cycle))
            if (holder := self.slot_holder(cycle)) and holder in self.runs:
                yield holder

        found = {*cycles, *walk(before, cycles)}
        self.history.load_instances(found)
        return found

    def slot_holder(self, cycle: Cycle) -> Cycle | None:
        """The cycle before this one, if its DAG allows one run at a time and this one may have to wait, or had to."""
        dag_id, fire, run = *cycle, self.runs[cycle]
        if self.world.dag(dag_id).max_active_runs != 1 or (run and run.started and run.started < fire + MINUTE):
            return None
        previous = dag_id, self.catalog[dag_id].schedule.before(fire)
        if previous not in self.runs:
            return previous
        if not (holder := self.runs[previous]):
            return previous if not run and self.will_start(previous) else None
        return previous if not holder.finished or (holder.ended and holder.ended > fire) else None

    def is_expected(self, cycle: Cycle) -> bool:
        """Whether the cycle has a run, or should get one."""
        pipeline, fire, first = self.catalog[cycle[0]], cycle[1], self.history.first(cycle[0])
        assert pipeline.timing
        if self.verdicts.exists(cycle):
            return True
        if pipeline.is_set_off:
            setters = (pair for pair in self.history.inputs(cycle) if pair[0].wait.sets_off and pair[1] in self.runs)
            return (fire > self.world.now or not first) and any(self._may_set_off(*pair) for pair in setters)
        is_current = self.world.now < pipeline.schedule.end(fire)
        if pipeline.timing.manual:
            return is_current or bool(first and first <= fire)
        state = self.world.dag(cycle[0])
        is_stopped = is_current and (state.paused or state.broken) and is_scheduled(pipeline, fire)
        return is_stopped or self.will_start(cycle)

    def will_start(self, cycle: Cycle) -> bool:
        """Whether the scheduler or a backfill is going to make the run that this cycle lacks."""
        pipeline, fire = self.catalog[cycle[0]], cycle[1]
        assert pipeline.timing
        is_early = self.world.now < fire + pipeline.timing.delay + _TO_BE_MADE and is_scheduled(pipeline, fire)
        return is_early or self.world.will_run(pipeline, fire)

    def stale_tasks(self, cycle: Cycle) -> set[str]:
        """Those that have read data which was then replaced. An edit of a table's fields does not undo a delivery."""
        stale = self.verdicts.stale.of.get(cycle)
        return stale.tasks - tasks_to_come(self.verdicts, cycle) if stale and stale.since > EPOCH else set()

    def is_done(self, cycle: Cycle) -> bool:
        """Whether it has succeeded, on data that still holds."""
        return bool((run := self.runs[cycle]) and run.state == "success" and not self.stale_tasks(cycle))

    def _may_set_off(self, feed: Feed, source: Cycle) -> bool:
        result = self.history.result(feed, source)
        return result.state not in ("skipped", "absent") if result else self.is_expected(source)

    def _unloaded_inputs(self, cycle: Cycle) -> Iterator[Cycle]:
        if self.world.now < self.catalog[cycle[0]].schedule.end(cycle[1]):
            yield from (other for _, other in self.history.inputs(cycle) if other not in self.runs)

    def _inputs(self, cycle: Cycle) -> Iterator[tuple[Feed, Cycle]]:
        """What it waits for, or did wait for. A cycle that was done before this one fired is left out."""
        is_done, follows = self.is_done(cycle), self.catalog[cycle[0]].is_set_off
        for feed, fires in self.history.feeds(cycle[0]).items():
            if feed.wait.sets_off and not follows:  # it runs on its own schedule as well
                continue
            required = set(self.history.awaited(cycle, feed))
            for other in ((feed.wait.dag_id, fire) for fire in fires(cycle[1])):
                if other not in self.runs:
                    continue
                if not (run := self.runs[other]):
                    matters = not is_done and (other in required or self._is_coming(feed, other))
                elif is_done or (run.state == "success" and not self._passes_on_staleness(feed, other)):
                    # A task that a wait names may have been skipped in a green run.
                    matters = (
                        not run.ended or run.ended > cycle[1] or bool(feed.awaited_tasks and not (is_done or run.plain))
                    )
                else:
                    matters = True
                if matters:
                    yield feed, other

    def _is_coming(self, feed: Feed, other: Cycle) -> bool:
        """Whether a link with no checker, which passes over a cycle that has no run, will find one here."""
        if feed.wait.checker:
            return False
        if feed.wait.sets_off or feed.up.pipeline.is_set_off:
            return self.is_expected(other)
        return self.will_start(other)

    def _passes_on_staleness(self, feed: Feed, other: Cycle) -> bool:
        return bool((tasks := self.stale_tasks(other)) and feed.readers_of(tasks))
