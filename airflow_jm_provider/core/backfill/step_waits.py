"""Works out which cycles of a scope wait for which, and leaves out those whose wait would never end."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.backfill.set_off import has_nothing_to_start_it
from airflow_jm_provider.core.catalog.feeds import Feed
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.graph import reachable, reverse
from airflow_jm_provider.core.status.mending import Tasks
from airflow_jm_provider.core.status.records import Cycle

MAX_EDGES = 5_000_000
_PHRASES = {"missing": "has no run", "running": "is still running", "failed": "failed"}


class StepWaits:
    """The waits within a scope. Making one removes from the scope each cycle that would wait for ever."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.world = scope, scope.world
        #: For each cycle, the cycles in scope that must succeed first.
        self.of: dict[Cycle, list[Cycle]] = {}
        self._stuck: set[Cycle] = set()
        edges = 0
        for cycle, tasks in scope.items():
            self.of[cycle] = list(dict.fromkeys(self._predecessors(cycle, tasks)))
            if (edges := edges + len(self.of[cycle])) > MAX_EDGES:
                raise JmError(f"the plan's steps have more than {MAX_EDGES:,} waits; backfill fewer dates at a time")
            if has_nothing_to_start_it(scope, cycle):
                scope.add_note(cycle, "has never run on {dates}, and starts only from the tasks that set it off.")
                self._stuck.add(cycle)
        if self._stuck:
            self._leave_out_stuck()

    def _predecessors(self, cycle: Cycle, tasks: Tasks) -> Iterator[Cycle]:
        for feed, awaited in self.scope.verdicts.history.feeds(cycle[0]).items():
            wait, planned = feed.wait, self.scope.cycles.get(feed.wait.dag_id, {})
            # The history gives no cycles for a wait that names too many. The catalogue raises the error for it.
            fires = awaited(cycle[1]) or self.scope.catalog.awaited(feed.down.pipeline, wait, cycle[1])
            checked = (tasks is None or wait.checker in tasks) if wait.checker else feed.up is feed.down
            for fire in fires:
                # A checker of a whole run fails while that run is failed, so it waits for the step that mends it.
                if fire in planned and (
                    feed.is_affected_by(planned[fire]) or (checked and self._is_failed(feed, fire))
                ):
                    yield wait.dag_id, fire
            if self.scope.unrunnable and (checked or feed.writers_for(tasks)):
                self._stuck.update(cycle for fire in fires if self._stays_wrong(feed, fire))
            if feed.up.pipeline.table and feed.up.pipeline.table.spec.retention and feed.writers_for(tasks):
                self._check_removed_inputs(cycle, feed, [fire for fire in fires if fire not in planned])
            if checked and not planned.keys() >= set(fires):
                self._check_unplanned_inputs(cycle, feed, fires)

    def _is_failed(self, feed: Feed, fire: datetime) -> bool:
        return not feed.awaited_tasks and self.world.state(feed.up.pipeline, fire) == "failed"

    def _stays_wrong(self, feed: Feed, fire: datetime) -> bool:
        up = feed.up.pipeline
        return (up.dag_id, fire) in self.scope.unrunnable and self.world.run(up, fire) is not None

    def _check_removed_inputs(self, cycle: Cycle, feed: Feed, fires: list[datetime]) -> None:
        """A cycle is stuck if it reads dates that retention has removed, even if its checker does not run."""
        up = feed.up.pipeline
        for fire in fires:
            if self.scope.verdicts.history.is_removed((up.dag_id, fire)):
                sentence = f"`{cycle[0]}` reads `{up.dag_id}` on {{dates}}, which is past its retention."
                self.scope.dates_by_note[sentence].add(up.schedule.business_date(fire))
                self._stuck.add(cycle)

    def _check_unplanned_inputs(self, cycle: Cycle, feed: Feed, fires: list[datetime]) -> None:
        """Note each awaited cycle that is neither planned nor successful. If it will never end, the cycle is stuck."""
        scope, up = self.scope, feed.up.pipeline

        def has_run(fire: datetime) -> bool:
            return (up.dag_id, fire) in scope or self.world.run(up, fire) is not None

        for fire in scope.verdicts.history.required(feed, fires, has_run):
            if (up.dag_id, fire) in scope or (state := self.world.state(up, fire)) == "success":
                continue
            if (
                state != "missing"
                and feed.awaited_tasks
                and self.world.state(up, fire, feed.awaited_tasks) == "success"
            ):
                continue
            sentence = f"`{cycle[0]}` waits for `{up.dag_id}` on {{dates}}, which {_PHRASES[state]} and is not planned."
            scope.dates_by_note[sentence].add(up.schedule.business_date(fire))
            if state == "missing":
                ends = self.world.will_run(up, fire)
            else:  # after a failure a checker fails too, but `depends_on_past` waits for ever
                ends = bool(feed.wait.checker) or not self._is_held_by_failed_past(cycle, fire)
            if not ends:
                self._stuck.add(cycle)

    def _is_held_by_failed_past(self, cycle: Cycle, past: datetime) -> bool:
        pipeline, own = self.scope.catalog[cycle[0]], self.scope.cycles[cycle[0]][cycle[1]]
        tasks = (pipeline.past_tasks or frozenset(pipeline.tasks)).intersection(own or pipeline.tasks)
        failed = bool(tasks) and self.world.state(pipeline, past, tasks) == "failed"
        return failed and not self.world.is_promised(pipeline, past)

    def _leave_out_stuck(self) -> None:
        scope, behind = self.scope, reachable(reverse(self.of), self._stuck) - self._stuck
        advice = "; `--upstream needed` runs that first" if scope.request.upstream == "none" else ""
        for cycle in sorted(self._stuck | behind):
            why = (
                "it waits for a step that is left out" if cycle in behind else f"what it waits for will not run{advice}"
            )
            scope.add_note(cycle, f"is left out on {{dates}}: {why}.")
            del self.of[cycle], scope.cycles[cycle[0]][cycle[1]]
