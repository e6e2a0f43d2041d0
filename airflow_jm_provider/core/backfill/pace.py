"""How long one run of a backfill takes, from what the pipeline's tasks have taken before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from math import log, sqrt
from statistics import linear_regression, median
from typing import NamedTuple

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.deadlines.usual import UsualTimes
from airflow_jm_provider.core.graph import longest_chain

#: From the end of one step to the start of the next run: a poll of the controller, and a loop of the scheduler.
HANDOVER_SECONDS = 1.0
#: Airflow's part of a task's time: queueing it and starting its process. More dates do not add to it.
TASK_START_SECONDS = 2.0
#: The most that a checker or sensor is taken to need. In a backfill, what it waits for is there when its step starts.
_READY_CHECK_SECONDS = 6.0
#: Only the latest timings of a task and batch size count, so a running backfill soon goes by its own steps.
_LATEST = 5

_BACKFILLS, _USUAL = "earlier backfill runs", "usual durations"


class BackfillRun(NamedTuple):
    """A backfill run that succeeded, or the one run that did the work of a batch."""

    cycles: int
    started: datetime
    #: When each task that ran in it ended.
    task_ends: dict[str, datetime]


class Cost(NamedTuple):
    """The time that a task or a run is expected to take."""

    seconds: float
    #: The kind of evidence, in words.
    source: str
    #: Whether its batch is far from every size that has run.
    is_rough: bool = False


class Pace:
    """What is known of one pipeline's speed.

    :param past_runs: Its latest backfill runs, the newest first. They are the best evidence.
    :param usual: Its usual times, if it has any. Tasks that no backfill has run go by these.
    """

    def __init__(self, pipeline: Pipeline, past_runs: Sequence[BackfillRun], usual: UsualTimes | None) -> None:
        self._graph, self._usual = pipeline.tasks, usual
        sensors = (task for task, times in usual.tasks.items() if times.is_sensor) if usual else ()
        self._checkers = {*pipeline.waits_by_checker(), *sensors}
        self._timings: defaultdict[str, defaultdict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for run in past_runs:
            for task, end in run.task_ends.items():
                upstream_ends = (run.task_ends.get(other, run.started) for other in self._graph.get(task, ()))
                turn = max(upstream_ends, default=run.started)
                self._timings[task][run.cycles].append(max(0.0, (end - turn).total_seconds()))

    def cost(self, tasks: Collection[str] | None, cycles: int) -> Cost | None:
        """The cost of a run that does these tasks (None is all) for so many cycles. None if one has no history."""
        chosen = set(self._graph if tasks is None else tasks)
        costs = {task: cost for task in chosen - self._checkers if (cost := self._task_cost(task, cycles))}
        if chosen - self._checkers - costs.keys():
            return None
        seconds = {task: costs[task].seconds if task in costs else self._check_seconds(task, cycles) for task in chosen}
        return Cost(
            HANDOVER_SECONDS + longest_chain(self._graph, lambda task: seconds.get(task, 0)),
            _BACKFILLS if costs and all(cost.source == _BACKFILLS for cost in costs.values()) else _USUAL,
            any(cost.is_rough for cost in costs.values()),
        )

    def _check_seconds(self, checker: str, cycles: int) -> float:
        cost = self._task_cost(checker, cycles) if checker in self._timings else None
        return min(cost.seconds, _READY_CHECK_SECONDS) if cost else TASK_START_SECONDS

    def _task_cost(self, task: str, cycles: int) -> Cost | None:
        if task in self._timings:
            by_size = {size: median(seconds[:_LATEST]) for size, seconds in self._timings[task].items()}
            source = _BACKFILLS
        elif self._usual and task in self._usual.tasks:
            by_size, source = {1: self._usual.seconds_of(task)}, _USUAL
        else:
            return None
        return Cost(_seconds_for(cycles, by_size), source, not min(by_size) / 2 <= cycles <= max(by_size) * 2)


def _seconds_for(cycles: int, by_size: Mapping[int, float]) -> float:
    """A task's time for a batch of so many cycles, given its time for batches of other sizes.

    It lies between two extremes: more dates cost nothing, or each costs as much as the others.
    """
    nearest = min(by_size, key=lambda size: abs(log(size / cycles)))
    known = by_size[nearest]
    fixed = min(TASK_START_SECONDS, known / 2)
    least, most = sorted((known, fixed + (known - fixed) * cycles / nearest))
    if len(by_size) == 1:
        return sqrt(least * most)  # off by the same factor at either extreme
    per_cycle = linear_regression(list(by_size), list(by_size.values())).slope
    return min(most, max(least, known + per_cycle * (cycles - nearest)))
