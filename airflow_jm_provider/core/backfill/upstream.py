"""Adds to a scope the awaited cycles that are wrong, and of each only the tasks that need to run again."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_jm_provider.core.backfill.request import EVERYTHING
from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.catalog.feeds import Feed
from airflow_jm_provider.core.status.mending import Tasks, tasks_to_come, tasks_to_rerun
from airflow_jm_provider.core.status.records import Cycle


class Upstream:
    """Adds ancestors to a scope, and then whatever their reruns would leave stale on the way back to the targets."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.verdicts, self.history = scope, scope.verdicts, scope.verdicts.history
        self._visited: set[tuple[Cycle, Tasks]] = set()

    def add(self) -> None:
        """Go up and down in turn, until the scope stops growing."""
        self._add_ancestors([(cycle, tasks_to_come(self.verdicts, cycle)) for cycle in self.scope.under_way])
        while True:
            self._add_ancestors(list(self.scope.items()))
            if not self._add_readers():
                return

    def _add_ancestors(self, todo: list[tuple[Cycle, Tasks]]) -> None:
        """Add what these tasks of these cycles need, level by level."""
        scope, history = self.scope, self.history
        while todo := [item for item in dict.fromkeys(todo) if item not in self._visited]:
            self._visited.update(todo)
            self.verdicts.load(cycle for cycle, _ in todo)
            self.verdicts.load(other for cycle, _ in todo for _, other in history.inputs(cycle))
            needs, todo = [need for item in todo for need in self._needed_by(*item)], []
            for cycle, tasks in needs:
                if (tasks is None or tasks) and scope.add_if_runnable(cycle, tasks):
                    todo.append((cycle, scope.cycles[cycle[0]][cycle[1]]))
                if coming := tasks_to_come(self.verdicts, cycle):
                    todo.append((cycle, coming))

    def _needed_by(self, cycle: Cycle, tasks: Tasks) -> Iterator[tuple[Cycle, Tasks]]:
        for feed in self.scope.catalog.feeds(cycle[0]):
            checker, read = feed.wait.checker, feed.writers_for(tasks)
            checked = tasks is None or checker in tasks
            for other in self.history.awaited(cycle, feed) if checked or read else ():
                if other[1] <= self.scope.world.now and self._may_run(feed, other, checked):
                    yield other, self._tasks_to_rerun(feed, other, read, checked)
                if checker and not checked and tasks_to_come(self.verdicts, other) and cycle in self.scope:
                    yield cycle, feed.down.with_downstream([checker])

    def _may_run(self, feed: Feed, other: Cycle, checked: bool) -> bool:
        """Whether an awaited cycle may be added.

        One that is neither scheduled nor has a run is added only if a checker waits for it. In a loop of waits, the
        search also stops at the pipeline's first cycle, or it would go back without end.
        """
        if self.verdicts.exists(other) or self.history.is_removed(other):
            return True
        timing, first = feed.up.pipeline.timing, self.history.first(other[0])
        if not checked or (timing and timing.manual and EVERYTHING in self.scope.request.targets):
            return False
        return not self._is_in_loop(feed) or bool(first and other[1] >= first)

    def _tasks_to_rerun(self, feed: Feed, other: Cycle, read: frozenset[str], checked: bool) -> Tasks:
        if self.scope.request.upstream == "all" and not self._is_in_loop(feed):
            return None
        if feed.wait.kind in ("marker", "trigger"):
            return tasks_to_rerun(self.verdicts, other, read, strict=True)
        if feed.awaited_tasks:
            return tasks_to_rerun(self.verdicts, other, feed.awaited_tasks, strict=True)
        # A checker needs the whole run to succeed, but only the tasks that are read have to be up to date.
        red = checked and (run := self.history.runs.get(other)) and run.state == "failed"
        return tasks_to_rerun(self.verdicts, other, None if red else read)

    def _is_in_loop(self, feed: Feed) -> bool:
        return feed.up.pipeline.dag_id in self.scope.catalog.loop_of(feed.down.pipeline.dag_id)

    def _add_readers(self) -> bool:
        """Add the tasks that read what the scope rewrites. Returns whether there were any."""
        scope, history = self.scope, self.history
        consumers, todo, grown = history.consumers(), dict(scope.items()), False
        while reached := [(source, *pair) for source in todo for pair in consumers.get(source, ())]:
            self.verdicts.stale.prepare(cycle for _, _, cycle in reached)
            rerun, todo = todo, {}
            for source, feed, cycle in reached:
                readers, coming = feed.readers_of(rerun[source]), tasks_to_come(self.verdicts, cycle)
                tasks = self.verdicts.stale.tasks_with_results(cycle, readers) - coming
                # If the source is successful now, a run in flight reads its old data. Otherwise its checker waits.
                if coming and (result := history.result(feed, source)) and result.state == "success":
                    tasks |= readers & coming
                if tasks and scope.add_if_runnable(cycle, feed.down.with_downstream(tasks)):
                    todo[cycle], grown = scope.cycles[cycle[0]][cycle[1]], True
        return grown
