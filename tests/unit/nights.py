"""A deployment in memory whose nights are played out in advance, and can then be looked at as of any moment.

It shares no arithmetic with the forecast, so the times that it plays are the truth against which estimates are held.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from graphlib import TopologicalSorter
from typing import NamedTuple

from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import FAILED_TASK, FINISHED_TASK
from airflow_jm_provider.core.cycles.times import DAY, UTC
from airflow_jm_provider.core.deadlines.outlook import Outlook
from airflow_jm_provider.core.deadlines.usual import MOST_RUNS, PastRun, PastTask, UsualTimes
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.core.status.world import DagState, World

NEVER = 1e8
RETRY_DELAY = 300


@dataclass
class Fate:
    """What happens to one task in one cycle, in seconds."""

    takes: float = 600
    queued: float = 0
    #: How long each try runs that fails and is retried.
    retried: tuple = ()
    #: It fails for good after so long, and someone repairs it so much later.
    fails_after: float | None = None
    repaired_after: float = NEVER
    #: It is a sensor, for something that comes so long after the firing.
    arrives: float | None = None


class Try(NamedTuple):
    start: float
    end: float
    state: str
    #: When the task is tried again or cleared.
    until: float = math.inf


@dataclass
class Played:
    start: float
    tries: dict = field(default_factory=dict)
    #: Of each failure: the task, when it failed, and when the repair of its root began.
    failures: list = field(default_factory=list)

    @property
    def end(self):
        return self.end_of(self.tries)

    def end_of(self, tasks):
        return max((self.tries[task][-1].end for task in tasks), default=self.start)


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC)


class Nights(World):
    """:param fate: Gives the `Fate` of a cycle's task."""

    def __init__(self, catalog, since, fate, check_latency=0):
        super().__init__(since, None)
        self.catalog, self.since, self.fate, self.check_latency = catalog, since, fate, check_latency
        #: By DAG: from when to when it is paused; its first firing, if later than `since`; its `max_active_runs`.
        self.pauses, self.born, self.limits = defaultdict(list), {}, {}
        #: Cycles for which the scheduler makes no run, and DAGs whose file is broken.
        self.lost, self.broken = set(), set()
        self.played, self._usual = cache(self._play), cache(self._usual_before)
        self._order = cache(lambda dag_id: list(TopologicalSorter(catalog[dag_id].tasks).static_order()))
        self._views, self._final = {}, {}

    def outlook(self, now, dues):
        self.now, self._views = now, {}
        return Outlook(Verdicts(self.catalog, self), self, self, dues)

    # What happens

    def _play(self, cycle):
        pipeline, fire = self.catalog[cycle[0]], cycle[1]
        if fire < self.born.get(cycle[0], self.since):
            return None
        start = fire.timestamp() + NEVER * (cycle in self.lost)
        previous = (cycle[0], pipeline.schedule.before(fire))
        for setter in pipeline.set_off_links:
            start = max([start, *(other.end_of([setter.wait.activity]) for other in self._awaited(cycle, setter.wait))])
        if self.limits.get(cycle[0]) == 1 and self.played(previous):
            start = max(start, self.played(previous).end)
        start = max([start, *(last for first, last in self.pauses[cycle[0]] if first <= start < last)])
        run, waits = Played(start), pipeline.waits_by_checker()
        for task in self._order(cycle[0]):
            turn = run.end_of(pipeline.tasks[task])
            if pipeline.depends_on_past and self.played(previous):
                turn = max(turn, self.played(previous).end_of([task]))
            run.tries[task] = list(
                self._check(cycle, run, task, waits[task], turn)
                if task in waits
                else self._work(cycle, run, task, turn)
            )
        return run

    def _awaited(self, cycle, wait):
        fires = self.catalog.awaited(self.catalog[cycle[0]], wait, cycle[1]) if self.catalog.upstream(wait) else ()
        return filter(None, (self.played((wait.dag_id, fire)) for fire in fires))

    def _work(self, cycle, run, task, turn):
        fate = self.fate(cycle, task)
        start = turn + fate.queued
        for length in fate.retried:
            yield Try(start, start + length, "up_for_retry", start := start + length + RETRY_DELAY)
        if fate.fails_after is not None:
            failed = start + fate.fails_after
            run.failures.append((task, failed, failed + fate.repaired_after))
            yield Try(start, failed, "failed", start := failed + fate.repaired_after)
        end = start + fate.takes if fate.arrives is None else max(start, cycle[1].timestamp() + fate.arrives)
        yield Try(start, end, "success")

    def _between_checks(self, cycle, task):
        pipeline = self.catalog[cycle[0]]
        stated = pipeline.budgets.get(task) or next(each for each in pipeline.declared if each.task == task)
        return stated.interval + self.check_latency

    def _check(self, cycle, run, task, waits, turn):
        budget = self.catalog[cycle[0]].budgets.get(task)
        step = self._between_checks(cycle, task)

        def check_after(at):
            return turn + max(0, math.ceil((at - turn) / step)) * step

        awaited = [
            (other, [wait.activity] if wait.activity else other.tries)
            for wait in waits
            for other in self._awaited(cycle, wait)
        ]
        ready = max((other.end_of(tasks) for other, tasks in awaited), default=turn)
        if not all(map(self.catalog.upstream, waits)):
            ready = max(ready, cycle[1].timestamp() + (self.fate(cycle, task).arrives or 0))
        seen = [
            (check_after(failed), repaired)
            for other, tasks in awaited
            for _, failed, repaired in other.failures
            if failed < other.end_of(tasks) and check_after(failed) < repaired
        ]
        if budget and turn + step * (budget.times - 1) < ready:
            seen.append((turn + step * (budget.times - 1), NEVER + ready))
        if seen:  # the repair clears it once its upstream is mended
            failed, repaired = min(seen)[0], max(repaired for _, repaired in seen)
            run.failures.append((task, failed, repaired))
            yield Try(turn, failed, "failed", turn := max(ready, repaired))
        yield Try(turn, check_after(ready), "success")

    # What the product sees

    def _view(self, cycle):
        """The run and its instances as of now."""
        if (view := self._final.get(cycle)) and view[0].ended <= self.now:
            return view
        if cycle not in self._views:
            played = cycle[1] <= self.now and self.played(cycle)
            is_there = played and played.start <= self.now.timestamp()
            self._views[cycle] = view = self._look_at(cycle, played) if is_there else (None, [])
            if view[0] and view[0].state == "success":
                self._final[cycle] = view
        return self._views[cycle]

    def _look_at(self, cycle, played):
        now, graph, instances, started = self.now.timestamp(), self.catalog[cycle[0]].tasks, {}, played.start
        checkers = self.catalog.work(cycle[0]).checkers
        for task in self._order(cycle[0]):
            begun = [each for each in played.tries[task] if each.start <= now]
            started = max([started, *(each.until for each in begun if each.state == "failed" and each.until <= now)])
            if not begun:
                is_lost = any(instances[other].state in FAILED_TASK for other in graph[task])
                instances[task] = Instance(task, "upstream_failed" if is_lost else None)
            elif begun[-1].end <= now:
                instances[task] = Instance(task, begun[-1].state, moment(begun[-1].start), moment(begun[-1].end))
            elif task in checkers:  # it has the times of its last check
                checked = moment(now - (now - begun[-1].start) % self._between_checks(cycle, task))
                instances[task] = Instance(task, "up_for_reschedule", checked, checked)
            else:
                instances[task] = Instance(task, "running", moment(begun[-1].start))
        states, own = {each.state for each in instances.values()}, list(instances.values())
        state = "success" if states == {"success"} else "failed" if states <= set(FINISHED_TASK) else "running"
        ends = [each.ended for each in own if each.ended]
        reads = [at for each in own if (at := each.ended if each.task in checkers else each.started)]
        run = Run(
            f"{cycle[0]} {cycle[1]}",
            state,
            cycle[1],
            cycle[1],
            started=moment(started),
            cleared=started > played.start,
            ended=None if state == "running" else max(ends),
            first_read=min(reads, default=None),
            last_write=max([*ends, *reads], default=None),
            plain=state == "success",
        )
        return run, own

    def run(self, pipeline, fire):
        return self._view((pipeline.dag_id, fire))[0]

    def instances(self, runs):
        return [self._view((pipeline.dag_id, run.fire_time))[1] for pipeline, run in runs]

    def first_run(self, dag_id):
        """Older runs than those of the last days have been cleaned away."""
        first = self.catalog[dag_id].schedule.at_or_after(max(self.born.get(dag_id, self.since), self.now - 3 * DAY))
        return first if first <= self.now else None

    def dag(self, dag_id):
        paused = any(first <= self.now.timestamp() < last for first, last in self.pauses.get(dag_id, ()))
        broken = dag_id in self.broken or dag_id not in self.catalog.pipelines
        return DagState(paused, self.limits.get(dag_id, 16), broken=broken)

    def will_run(self, pipeline, fire):
        is_owed = (pipeline.dag_id, fire) not in self.lost and fire >= self.born.get(pipeline.dag_id, self.since)
        return is_owed and not self.is_paused(pipeline.dag_id)

    def is_promised(self, pipeline, fire):
        played, now = fire <= self.now and self.played((pipeline.dag_id, fire)), self.now.timestamp()
        begun = [repaired <= now for _, failed, repaired in played.failures if failed <= now] if played else []
        return bool(begun) and all(begun) and now < played.end

    def usual_times(self, pipelines):
        found = {each.dag_id: self._usual(each.dag_id, self.now.date()) for each in pipelines}
        return {dag_id: usual for dag_id, usual in found.items() if usual}

    def _usual_before(self, dag_id, day):
        """From the runs that had ended when the day began."""
        pipeline, checkers, runs = self.catalog[dag_id], self.catalog.work(dag_id).checkers, []
        midnight = pipeline.schedule.midnight(day)
        for fire in reversed(pipeline.schedule.recent(midnight, 2 * MOST_RUNS)):
            if (played := self.played((dag_id, fire))) and played.end < midnight.timestamp() and not played.failures:
                tasks = {
                    task: PastTask(
                        *tries[-1][:2], task not in checkers and bool(self.fate((dag_id, fire), task).arrives)
                    )
                    for task, tries in played.tries.items()
                }
                runs.append(PastRun(played.start, played.end, tasks, fire=fire.timestamp()))
        return UsualTimes.of(pipeline, runs[:MOST_RUNS])

    def retry_times(self, runs):
        now = self.now.timestamp()
        return [
            {
                task: moment(each.until)
                for task, tries in self.played((run.run_id.partition(" ")[0], run.fire_time)).tries.items()
                for each in tries
                if each.state == "up_for_retry" and each.end <= now < each.until
            }
            for run in runs
        ]

    def earlier_ends(self, runs):
        return {}  # only failures are rerun here
