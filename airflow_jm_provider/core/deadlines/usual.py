"""How long a pipeline's tasks usually take, learned from its recent runs. All times here are seconds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.graph import longest_chain

#: With fewer successful runs than this, a pipeline has no usual times.
FEWEST_RUNS = 3
#: Only so many of its latest runs count.
MOST_RUNS = 10


class PastTask(NamedTuple):
    """A task of a past run, with its times since the epoch. One that was skipped ends when it starts."""

    started: float
    ended: float
    is_sensor: bool = False


class PastRun(NamedTuple):
    """A run that succeeded, with its times since the epoch."""

    started: float
    ended: float
    tasks: dict[str, PastTask]
    #: It was not cleared, and no backfill made it. Only then are the gaps between its tasks of any use.
    is_ordinary: bool = True
    #: None if it did not run at its usual time of day, as when it was catching up.
    fire: float | None = None


class UsualTask(NamedTuple):
    """The medians of one task."""

    #: From the end of the tasks before it to its start.
    queued: float = 0
    ran: float = 0
    #: From the firing to its end. None if too few recent runs were at its usual time of day.
    ends_after: float | None = None
    #: It waits for something to happen, so `ran` is no work.
    is_sensor: bool = False


@dataclass(frozen=True)
class UsualTimes:
    """A usual day of one pipeline."""

    tasks: dict[str, UsualTask]
    #: From the firing to the run's start, and to its end.
    starts_after: float | None = None
    ends_after: float | None = None

    @classmethod
    def of(cls, pipeline: Pipeline, runs: Sequence[PastRun]) -> UsualTimes | None:
        """None with too few runs. Reruns and backfills count only while the ordinary runs are too few."""
        ordinary = [run for run in runs if run.is_ordinary]
        if len(runs := ordinary if len(ordinary) >= FEWEST_RUNS else runs) < FEWEST_RUNS:
            return None
        timely = [(run, run.fire) for run in runs if run.fire is not None]
        return cls(
            _usual_tasks(pipeline, runs),
            _median([run.started - fire for run, fire in timely]),
            _median([run.ended - fire for run, fire in timely]),
        )

    def seconds_of(self, task: str) -> float:
        """What one task adds to a run, queueing included. Checkers, sensors and unknown tasks add nothing."""
        usual = self.tasks.get(task)
        return usual.queued + usual.ran if usual and not usual.is_sensor else 0

    def work_seconds(self, pipeline: Pipeline, tasks: Collection[str] | None = None) -> float:
        """How long these tasks of one cycle take together, or all of its tasks."""
        return longest_chain(pipeline.tasks, lambda task: self.seconds_of(task) * (tasks is None or task in tasks))


def _usual_tasks(pipeline: Pipeline, runs: Sequence[PastRun]) -> dict[str, UsualTask]:
    queued: defaultdict[str, list[float]] = defaultdict(list)
    ran: defaultdict[str, list[float]] = defaultdict(list)
    ends: defaultdict[str, list[float]] = defaultdict(list)
    sensors = {wait.checker for wait in pipeline.waits}
    for run in runs:
        for name, past in run.tasks.items():
            before = [run.tasks[other].ended for other in pipeline.tasks.get(name, ()) if other in run.tasks]
            turn = max(before) if before else run.started
            gap = max(0, past.started - turn) if run.is_ordinary else 0
            if past.is_sensor:  # Airflow gives a rescheduled sensor the start of its last check
                sensors.add(name)
            queued[name].append(0 if past.is_sensor else gap)
            ran[name].append(past.ended - past.started + (gap if past.is_sensor else 0))
            if run.fire is not None:
                ends[name].append(past.ended - run.fire)
    return {
        name: UsualTask(median(queued[name]), median(ran[name]), _median(ends[name]), name in sensors) for name in ran
    }


def _median(values: Sequence[float]) -> float | None:
    """Of times of day. A new pipeline's first run starts whenever it is switched on, so one alone is no habit."""
    return median(values) if len(values) >= FEWEST_RUNS else None
