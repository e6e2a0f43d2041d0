"""Which cycles of a scope wait for which. One whose wait nothing would end is taken out of the scope."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.backfill.set_off import lacks_start
from airflow_jm_provider.core.catalog.feeds import Feed
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.graph import reachable, reverse
from airflow_jm_provider.core.status.mending import Tasks
from airflow_jm_provider.core.status.records import Cycle

MAX_EDGES = 5_000_000
_PHRASES = {"missing": "has no run", "running": "is still running", "failed": "failed"}


class StepWaits:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.world = scope, scope.world
        self.of: dict[Cycle, list[Cycle]] = {}
        self._dead: set[Cycle] = set()
        edges = 0
        for cycle, tasks in scope.items():
            self.of[cycle] = list(dict.fromkeys(self._predecessors(cycle, tasks)))
            if (edges := edges + len(self.of[cycle])) > MAX_EDGES:
                raise JmError(f"the plan's steps have more than {MAX_EDGES:,} waits; backfill fewer dates at a time")
            if lacks_start(scope, cycle):
                scope.remark(cycle, "has never run on {dates}, and starts only from the tasks that set it off.")
                self._dead.add(cycle)
        if self._dead:
            self._leave_out()

    def _predecessors(self, cycle: Cycle, tasks: Tasks) -> Iterator[Cycle]:
        for feed, awaited in self.scope.verdicts.history.feeds(cycle[0]).items():
            wait, planned = feed.wait, self.scope.cycles.get(feed.wait.dag_id, {})
            # Asked again if there are none, since a wait past the limit refuses a plan.
            fires = awaited(cycle[1]) or self.scope.catalog.awaited(feed.down.pipeline, wait, cycle[1])
            checked = (tasks is None or wait.checker in tasks) if wait.checker else feed.up is feed.down
            for fire in fires:
                # A checker on a whole run would fail on one that is still red, whichever of its tasks mend it.
                if fire in planned and (feed.touched_by(planned[fire]) or (checked and self._is_red(feed, fire))):
                    yield wait.dag_id, fire
            if self.scope.unable and (checked or feed.read_by(tasks)):
                self._dead.update(cycle for fire in fires if self._stays_wrong(feed, fire))
            if feed.up.pipeline.table and feed.up.pipeline.table.spec.retention and feed.read_by(tasks):
                self._look_at_removed(cycle, feed, [fire for fire in fires if fire not in planned])
            if checked and not planned.keys() >= set(fires):
                self._look_at_unplanned(cycle, feed, fires)

    def _is_red(self, feed: Feed, fire: datetime) -> bool:
        return not feed.named and self.world.state(feed.up.pipeline, fire) == "failed"

    def _stays_wrong(self, feed: Feed, fire: datetime) -> bool:
        up = feed.up.pipeline
        return (up.dag_id, fire) in self.scope.unable and self.world.run(up, fire) is not None

    def _look_at_removed(self, cycle: Cycle, feed: Feed, fires: list[datetime]) -> None:
        """Even where no checker runs, which would notice."""
        up = feed.up.pipeline
        for fire in fires:
            if self.scope.verdicts.history.is_removed((up.dag_id, fire)):
                sentence = f"`{cycle[0]}` reads `{up.dag_id}` on {{dates}}, which is past its retention."
                self.scope.remarks[sentence].add(up.schedule.business_date(fire))
                self._dead.add(cycle)

    def _look_at_unplanned(self, cycle: Cycle, feed: Feed, fires: list[datetime]) -> None:
        scope, up = self.scope, feed.up.pipeline

        def has_run(fire: datetime) -> bool:
            return (up.dag_id, fire) in scope or self.world.run(up, fire) is not None

        for fire in scope.verdicts.history.required(feed, fires, has_run):
            if (up.dag_id, fire) in scope or (state := self.world.state(up, fire)) == "success":
                continue
            if state != "missing" and feed.named and self.world.state(up, fire, feed.named) == "success":
                continue
            sentence = f"`{cycle[0]}` waits for `{up.dag_id}` on {{dates}}, which {_PHRASES[state]} and is not planned."
            scope.remarks[sentence].add(up.schedule.business_date(fire))
            if state == "missing":
                ends = self.world.will_run(up, fire)
            else:  # a checker fails on a failure, but `depends_on_past` stands still for good
                ends = bool(feed.wait.checker) or not self._holds_back(cycle, fire)
            if not ends:
                self._dead.add(cycle)

    def _holds_back(self, cycle: Cycle, past: datetime) -> bool:
        pipeline, own = self.scope.catalog[cycle[0]], self.scope.cycles[cycle[0]][cycle[1]]
        tasks = (pipeline.past_tasks or frozenset(pipeline.tasks)).intersection(own or pipeline.tasks)
        failed = bool(tasks) and self.world.state(pipeline, past, tasks) == "failed"
        return failed and not self.world.is_promised(pipeline, past)

    def _leave_out(self) -> None:
        scope, behind = self.scope, reachable(reverse(self.of), self._dead) - self._dead
        advice = "; `--upstream needed` runs that first" if scope.request.upstream == "none" else ""
        for cycle in sorted(self._dead | behind):
            why = (
                "it waits for a step that is left out" if cycle in behind else f"what it waits for will not run{advice}"
            )
            scope.remark(cycle, f"is left out on {{dates}}: {why}.")
            del self.of[cycle], scope.cycles[cycle[0]][cycle[1]]
