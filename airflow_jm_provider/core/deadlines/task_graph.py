"""Which task of which cycle comes before which, across the waits between pipelines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from airflow_jm_provider.core.catalog.feeds import Feed
from airflow_jm_provider.core.deadlines.ancestry import Ancestry
from airflow_jm_provider.core.deadlines.causes import Cause, failure
from airflow_jm_provider.core.deadlines.tasks import RunState, checks_of, last_tasks
from airflow_jm_provider.core.status.records import Cycle

#: These stand for a run's start and end. No task can have such an id.
START, END = ":start", ":end"
#: A cycle, and one of its tasks, `START` or `END`.
TaskKey = tuple[Cycle, str]


class TaskGraph:
    """The tasks of many cycles as one graph."""

    def __init__(self, ancestry: Ancestry) -> None:
        self.ancestry, catalog = ancestry, ancestry.catalog
        self.checks = cache(lambda dag_id: checks_of(catalog, catalog[dag_id]))
        self._last = cache(lambda dag_id: last_tasks(catalog[dag_id]))
        self.run_state = cache(lambda cycle: RunState(ancestry, cycle, self._last(cycle[0])))
        self._awaited = cache(self._awaited_by_task)

    def before(self, key: TaskKey) -> list[TaskKey]:
        """All that must have happened first."""
        cycle, task = key
        if task == END:
            return [(cycle, last) for last in self._last(cycle[0]) or [START]]
        if task == START:
            holder = self.ancestry.slot_holder(cycle)
            own = [(holder, END)] if holder and holder in self.ancestry.runs else []
        else:
            own = [(cycle, other) for other in self.ancestry.catalog[cycle[0]].tasks[task] or [START]]
        for feed, other in self._awaited(cycle).get(task, ()):
            own += [(other, name) for name in self._awaited_tasks(feed, task)]
        return own

    def refusals(self, cycle: Cycle, task: str) -> set[Cause]:
        """A cause for each awaited cycle that has ended in a way on which this task will not pass."""
        found = set()
        for feed, other in self._awaited(cycle).get(task, ()):
            if not (feed.wait.checker and (result := self.ancestry.history.result(feed, other))):
                continue
            if self.is_promised(other):
                continue
            if result.state == "failed" and not self.ancestry.verdicts.of(other).via:
                found.add(failure(self.ancestry, other, feed.wait.activity))
            elif result.state in ("skipped", "absent") and (feed, other) in self.ancestry.verdicts.unready(
                cycle, [task]
            ):
                found.add(
                    Cause("failed", *other, feed.wait.activity, "did not do what is awaited on {date}", result.why)
                )
        return found

    def is_promised(self, cycle: Cycle) -> bool:
        """Whether an active repair or backfill has yet to run the cycle."""
        return self.ancestry.world.is_promised(self.ancestry.catalog[cycle[0]], cycle[1])

    def will_have_run(self, cycle: Cycle) -> bool:
        """Whether a cycle with no run can be expected to get one, once what it waits for has happened."""
        ancestry, pipeline = self.ancestry, self.ancestry.catalog[cycle[0]]
        assert pipeline.timing
        if pipeline.is_set_off:
            is_ahead = cycle[1] > ancestry.world.now or not ancestry.verdicts.exists(cycle)
            return ancestry.is_expected(cycle) if is_ahead else ancestry.verdicts.of(cycle).state != "missing"
        if pipeline.timing.manual:  # someone starts it, at some time in its day
            return ancestry.world.now < pipeline.schedule.end(cycle[1])
        return ancestry.will_start(cycle)

    def _awaited_by_task(self, cycle: Cycle) -> dict[str, list[tuple[Feed, Cycle]]]:
        found: defaultdict[str, list[tuple[Feed, Cycle]]] = defaultdict(list)
        for feed, other in self.ancestry.inputs(cycle):
            checks = self.checks(cycle[0]).get(feed.wait.checker)
            if checks and checks.accepts_failure and (run := self.ancestry.runs[other]) and run.finished:
                continue
            for task in _held_by(feed):
                found[task].append((feed, other))
        return found

    def _awaited_tasks(self, feed: Feed, task: str) -> Iterable[str]:
        wait, up = feed.wait, feed.up.pipeline
        if _is_own_past(feed):
            return [task]
        if wait.kind == "trigger":  # which may go on until the run that it started has ended
            return up.tasks.get(str(wait.activity)) or [START]
        if wait.checker or feed.awaited_tasks:
            return sorted(up.tasks.keys() & (feed.awaited_tasks or ())) or [END]
        return sorted(feed.writers_for([task]))


def _is_own_past(feed: Feed) -> bool:
    return feed.up is feed.down and feed.down.pipeline.depends_on_past and not feed.wait.checker


def _held_by(feed: Feed) -> Iterator[str]:
    """The tasks that cannot end before the awaited cycle is ready. One that reads too early would be stale."""
    if feed.wait.checker or feed.wait.sets_off:
        yield feed.wait.checker or START
    elif _is_own_past(feed):
        yield from feed.down.pipeline.past_tasks or feed.down.pipeline.tasks
    else:
        yield from feed.readers_of(None)
