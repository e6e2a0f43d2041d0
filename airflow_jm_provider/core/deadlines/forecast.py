"""When each task of each cycle has ended or will end. All times here are seconds since the epoch.

Where someone must act first, the times are those that follow if they act now.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache

from airflow_jm_provider.core.checks.runs import BACKFILL_RUN_PREFIX, Run
from airflow_jm_provider.core.checks.states import FINISHED_TASK
from airflow_jm_provider.core.deadlines import causes
from airflow_jm_provider.core.deadlines.ancestry import Ancestry
from airflow_jm_provider.core.deadlines.causes import Cause
from airflow_jm_provider.core.deadlines.milestones import Milestone, latest
from airflow_jm_provider.core.deadlines.task_graph import END, START, TaskGraph, TaskKey
from airflow_jm_provider.core.deadlines.tasks import Checks
from airflow_jm_provider.core.deadlines.timings import Timings
from airflow_jm_provider.core.deadlines.usual import UsualTask
from airflow_jm_provider.core.status.records import Cycle

#: What is overdue is expected to go on for as long again, up to these seconds or this share of it, whichever is more.
#: Greater values warn earlier, and more often in vain: see the benchmark `deadlines`.
_OVERRUN_SECONDS, _OVERRUN_SHARE = 15 * 60, 1 / 8
#: A checker's checks drift, so only so many of the next ones can be placed.
_CHECKS_FORESEEN = 5


class Forecast:
    """The milestones of some cycles, and of all that they wait for."""

    def __init__(self, ancestry: Ancestry, timings: Timings, cycles: Collection[Cycle]) -> None:
        self.ancestry, self.now = ancestry, ancestry.world.now.timestamp()
        self.graph, involved = TaskGraph(ancestry), ancestry.behind(cycles)
        self.usual = timings.usual_times([ancestry.catalog[dag_id] for dag_id in {cycle[0] for cycle in involved}])
        retrying = {
            cycle: run
            for cycle in involved
            if (run := ancestry.runs[cycle]) and not run.finished
            if any(instance.state == "up_for_retry" for instance in ancestry.history.instances(cycle))
        }
        self._retries = dict(zip(retrying, timings.retry_times(list(retrying.values())), strict=True))
        self._milestones: dict[TaskKey, Milestone] = {}
        self._roots_of = cache(lambda cycle, kind: causes.roots_of(ancestry, cycle, kind))

    def end_of(self, cycle: Cycle) -> Milestone:
        """The cycle's last milestone, from which `previous` leads back along its critical path."""
        # Without recursion, since a chain can be thousands of tasks long.
        todo, known, entered = [(cycle, END)], self._milestones, {}
        while todo:
            if (key := todo[-1]) in known:
                todo.pop()
            elif key not in entered:
                entered[key] = self.graph.before(key)
                todo += [other for other in entered[key] if other not in known and other not in entered]
            else:  # waits that form a loop are cut where it closes
                known[key] = self._place(key, [known[other] for other in entered[key] if other in known])
        return known[cycle, END]

    def blocked_cycles(self) -> dict[tuple[str, str], set[Cycle]]:
        """By the identity of each cause that needs someone to act, the cycles that it holds up."""
        found: defaultdict[tuple[str, str], set[Cycle]] = defaultdict(set)
        for cycle, blockers in {(each.cycle, each.blockers) for each in self._milestones.values() if each.blockers}:
            for cause in blockers:
                found[cause.identity].add(cycle)
        return found

    def usual_task(self, cycle: Cycle, task: str) -> UsualTask | None:
        """None if the task has too little history."""
        return usual.tasks.get(task) if (usual := self.usual.get(cycle[0])) else None

    def _place(self, key: TaskKey, before: list[Milestone]) -> Milestone:
        cycle, task = key
        if task == START:
            return self._start(cycle, before)
        run_state = self.graph.run_state(cycle)
        if run_state.is_done or (task != END and run_state.has_ended(task)):
            return self._reached(cycle, task, before)
        milestone = Milestone.following(cycle, task, before)
        if task == END:
            milestone.at = milestone.began = max(milestone.at, self.now)
            if not milestone.blockers and run_state.run and run_state.run.state == "failed":
                self._block(milestone, [causes.failure(self.ancestry, cycle)])
            return milestone
        if checks := self.graph.checks(cycle[0]).get(task):
            self._check(milestone, checks, before)
        else:
            self._work(milestone)
        self._add_own_blockers(milestone, is_checker=bool(checks))
        if milestone.blockers:
            usual = self.usual.get(cycle[0])
            milestone.after_mending += checks.interval / 2 if checks else usual.seconds_of(task) if usual else 0
        return milestone

    def _reached(self, cycle: Cycle, task: str, before: list[Milestone]) -> Milestone:
        run_state, usual = self.graph.run_state(cycle), self.usual_task(cycle, task)
        instance = run_state.instances.get(task)
        ended = (
            run_state.run and run_state.run.ended if task == END else instance and (instance.marked or instance.ended)
        )
        at = ended.timestamp() if ended else math.inf
        after = latest(other for other in before if other.is_reached and other.at <= at)
        milestone = Milestone(cycle, task, at, after, is_reached=True)
        milestone.at = at if ended else milestone.turn
        milestone.began = instance.started.timestamp() if instance and instance.started else milestone.at
        checks = self.graph.checks(cycle[0]).get(task)
        if checks and not (checks.outside and after and after.cycle == cycle):
            milestone.usual = min(milestone.at - milestone.turn, checks.interval)
        elif usual and usual.is_sensor:
            milestone.began, milestone.usual = milestone.turn, self._usual_wait(milestone, milestone.turn, usual)
        elif usual:
            milestone.usual = usual.queued + usual.ran
        return milestone

    def _start(self, cycle: Cycle, before: list[Milestone]) -> Milestone:
        pipeline, run = self.ancestry.catalog[cycle[0]], self.ancestry.runs[cycle]
        holders = [other.as_slot_holder() for other in before if other.cycle[0] == cycle[0]]
        setters = [other for other in before if other.cycle[0] != cycle[0]]
        if not any(setter.needed for setter in pipeline.set_off_links):  # the first of them starts it
            setters = sorted(setters, key=lambda other: (bool(other.blockers), other.at))[:1]
        usual = self.usual.get(cycle[0])
        delay = 0 if pipeline.is_set_off else usual.starts_after if usual else None
        if run and (run.started or run.cleared):
            return _past_start(cycle, run, [*holders, *setters], delay or 0)
        milestone = self._coming_start(cycle, [*holders, *setters], delay)
        if stopped := causes.stopped_dag(self.ancestry, cycle):
            milestone.blockers |= {stopped}
        elif not (run or self.graph.will_have_run(cycle)):
            self._block(milestone, [causes.missing_run(cycle)])
        return milestone

    def _coming_start(self, cycle: Cycle, before: list[Milestone], usual_delay: float | None) -> Milestone:
        pipeline, milestone = self.ancestry.catalog[cycle[0]], Milestone.following(cycle, START, before)
        assert pipeline.timing
        delay = pipeline.timing.delay.total_seconds() if usual_delay is None else usual_delay
        if milestone.at <= (usual_start := cycle[1].timestamp() + delay):
            milestone.at, milestone.after, milestone.usual = usual_start, None, delay
        if pipeline.timing.manual and not (pipeline.is_set_off or self.ancestry.runs[cycle]):  # someone must trigger it
            if usual_delay is None:
                milestone.unknown = milestone.unknown or cycle[0]
            else:
                milestone.at = self._if_overdue(milestone.at)
        milestone.at = milestone.began = max(milestone.at, self.now)
        return milestone

    def _work(self, milestone: Milestone) -> None:
        cycle, task, turn = milestone.cycle, milestone.task, milestone.at
        instance = self.graph.run_state(cycle).instances.get(task)
        if not (usual := self.usual_task(cycle, task)):
            usual, milestone.unknown = UsualTask(), milestone.unknown or cycle[0]
        if usual.is_sensor:
            milestone.began, milestone.usual = turn, self._usual_wait(milestone, turn, usual)
            milestone.at = self._end_of_wait(milestone, turn + milestone.usual)
            return
        milestone.usual = usual.queued + usual.ran
        if instance and instance.started and instance.state in ("running", "deferred"):
            milestone.began = instance.started.timestamp()
            end = milestone.began + usual.ran
            milestone.at = self._if_overdue(end) if self.usual_task(cycle, task) else self.now
            return
        retry = self._retries.get(cycle, {}).get(task)
        milestone.began = max(max(turn, retry.timestamp() if retry else turn) + usual.queued, self.now)
        milestone.at = milestone.began + usual.ran

    def _check(self, milestone: Milestone, checks: Checks, before: list[Milestone]) -> None:
        cycle, task, ready = milestone.cycle, milestone.task, milestone.at
        run_state = self.graph.run_state(cycle)
        turn = max((other.at for other in before if other.cycle == cycle), default=ready)
        if run_state.run and run_state.run.started:  # a clear gives it all its checks again
            turn = max(turn, run_state.run.started.timestamp())
        milestone.began = turn
        if ready > turn and task not in run_state.to_redo:
            milestone.at = self._next_check(milestone, checks.interval, turn)
            if ready > max(turn + checks.gives_up_after, self.now):
                milestone.gives_up = milestone.gives_up or milestone
        milestone.usual = milestone.at - ready
        if checks.outside:
            milestone.blockers |= set(filter(None, (causes.absent_dag(self.ancestry, wait) for wait in checks.outside)))
            if usual := self.usual_task(cycle, task):
                expected = turn + self._usual_wait(milestone, turn, usual)
                milestone.usual = max(milestone.usual, expected - ready)
                milestone.at = self._end_of_wait(milestone, max(milestone.at, expected))
            else:
                milestone.unknown = milestone.unknown or cycle[0]
        milestone.at = max(milestone.at, self.now)

    def _next_check(self, milestone: Milestone, interval: float, first: float) -> float:
        """The first check that finds the upstream ready."""
        instance, ready = self.graph.run_state(milestone.cycle).instances.get(milestone.task), milestone.at
        if instance and instance.state == "deferred":  # the trigger checks on whole multiples of the interval
            first = self.now - self.now % interval
        elif instance and instance.state == "up_for_reschedule" and instance.ended:
            first = instance.ended.timestamp()
        checks = math.ceil((ready - first) / interval)
        return max(ready, first + checks * interval) if checks <= _CHECKS_FORESEEN else ready + interval / 2

    def _usual_wait(self, milestone: Milestone, turn: float, usual: UsualTask) -> float:
        """What a sensor waits for comes at its own time of day, however late the sensor starts."""
        if usual.ends_after is None:
            return usual.ran
        return max(0, milestone.cycle[1].timestamp() + usual.ends_after - turn)

    def _end_of_wait(self, milestone: Milestone, expected: float) -> float:
        run_state = self.graph.run_state(milestone.cycle)
        instance, started = run_state.instances.get(milestone.task), run_state.run and run_state.run.started
        if started and instance and instance.state and instance.state not in FINISHED_TASK:
            return self._if_overdue(max(expected, started.timestamp()))
        return max(expected, self.now)

    def _if_overdue(self, expected: float) -> float:
        if (overdue := self.now - expected) <= 0:
            return expected
        return self.now + min(overdue, max(_OVERRUN_SECONDS, _OVERRUN_SHARE * overdue))

    def _add_own_blockers(self, milestone: Milestone, is_checker: bool) -> None:
        ancestry, cycle, task = self.ancestry, milestone.cycle, milestone.task
        run_state = self.graph.run_state(cycle)
        state = instance.state if (instance := run_state.instances.get(task)) else None
        if run_state.run and not run_state.run.finished and state not in ("running", "failed", "upstream_failed"):
            milestone.blockers |= set(filter(None, [causes.stopped_dag(ancestry, cycle)]))
        if is_checker and not milestone.blockers:
            milestone.blockers |= self.graph.refusals(cycle, task)
        if task not in run_state.to_redo:
            return
        if state == "failed" and not is_checker:
            self._block(milestone, [causes.failure(ancestry, cycle, task)])
        elif state == "failed" and not milestone.blockers:
            self._block(milestone, self._roots_of(cycle, "gaveUp") or [causes.failure(ancestry, cycle, task)])
        elif state != "failed" and task in ancestry.stale_tasks(cycle):
            self._block(milestone, self._roots_of(cycle, "stale"))

    def _block(self, milestone: Milestone, found: Iterable[Cause]) -> None:
        """Nobody need act on a cycle that a repair or a backfill is about to run."""
        if not self.graph.is_promised(milestone.cycle):
            milestone.blockers = milestone.blockers.union(found)


def _past_start(cycle: Cycle, run: Run, before: list[Milestone], usual_delay: float) -> Milestone:
    """A rerun's own start says nothing of who is at fault, so it counts as having started when it first could."""
    is_rerun = run.cleared or run.run_id.startswith(BACKFILL_RUN_PREFIX)
    at = run.started.timestamp() if run.started and not is_rerun else math.inf
    after = latest(other for other in before if other.is_reached and cycle[1].timestamp() < other.at <= at)
    milestone = Milestone(cycle, START, at, after, usual=usual_delay, is_reached=True)
    milestone.at = milestone.began = milestone.turn if is_rerun else at
    return milestone
