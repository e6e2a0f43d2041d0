"""One check: find the awaited cycles, ask their sources, give the verdict."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.judge import Graph
from airflow_jm_provider.core.checks.verdict import Observation, Outcome, Verdict, verdict_of
from airflow_jm_provider.core.cycles.offsets import MAX_AWAITED, TOO_MANY_AWAITED
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import JmError, Unavailable


@dataclass(frozen=True)
class Upstream:
    """What a check knows about an awaited DAG, apart from its runs."""

    timing: Timing
    #: Where the schedule comes from: the DAG itself, the dependency's `cronExpression`, or the downstream.
    basis: Literal["own", "stated", "assumed"] = "own"
    is_document: bool = False
    tasks: Graph | None = None
    is_self: bool = False
    #: This check has read the DAG's definition, which is therefore neither broken nor deleted.
    definition_read: bool = False
    file: Path | None = None
    #: The names of the assets that trigger it.
    assets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Question:
    """What a check asks a source: the state of some cycles of one upstream."""

    wait: Wait
    upstream: Upstream
    cycles: list[datetime]
    #: Whether the answer should say that the upstream is paused.
    pauses: bool
    now: datetime

    def answer(self, fire: datetime, outcome: Outcome, status: str, run_id: str | None = None) -> Observation:
        """Make the observation for one of the cycles."""
        business_time = self.upstream.timing.schedule.business_time(fire)
        return Observation(self.wait, fire, business_time, outcome, status, run_id, file=self.upstream.file)


class Source(ABC):
    """Tells a check the state of its upstreams. It is an Airflow or a status service."""

    @abstractmethod
    def upstream(self, wait: Wait) -> Upstream | None:
        """Look up the awaited DAG. Returns None if the source does not know its schedule."""

    @abstractmethod
    def observe(self, question: Question) -> list[Observation]:
        """Return one observation for each cycle of the question. Raises `Unavailable` if it cannot answer now."""

    def run_count(self, dag_id: str) -> int | None:
        """Count the DAG's runs, so that a deferred checker notices a new one. None if the source cannot count."""
        return None

    def changed_runs(self, dag_id: str, activity: str | None, ready: bool, run_ids: list[str]) -> Collection[str]:
        """Return the runs in which the activity, or the run itself, is no longer ready or no longer waiting.

        `ready` says which of the two these runs were at the last check.
        """
        return ()


def check(
    down: Schedule,
    fire: datetime,
    waits: Iterable[Wait],
    source_of: Callable[[Wait], Source],
    pauses: bool = True,
    now: datetime | None = None,
    batch: Sequence[datetime] = (),
) -> Verdict:
    """Check once whether everything that a cycle waits for is ready.

    `down` and `fire` give the waiting cycle. With a `batch` of fire times, the check covers what any of them waits for.
    `pauses` says whether to find out which upstreams are paused. An upstream whose source cannot answer is waiting.
    """
    fires = batch or [fire]
    observations: list[Observation] = []
    questions, now = [], now or utcnow()
    for wait in waits:
        try:
            if wait.broken:
                raise Unavailable(f"{wait.broken} is broken")
            upstream = source_of(wait).upstream(wait) or _guess_upstream(wait, down)
            cycles = sorted({cycle for own in fires for cycle in wait.awaited(down, upstream.timing.schedule, own)})
        except Unavailable as error:
            observations.append(_waiting_for_source(wait, down, fire, error))
            continue
        questions.append(Question(wait, upstream, cycles, pauses, now))
        if sum(len(question.cycles) for question in questions) > MAX_AWAITED * len(fires):
            raise JmError(TOO_MANY_AWAITED)
    for question in questions:
        try:
            observations += source_of(question.wait).observe(question) if question.cycles else []
        except Unavailable as error:
            up = question.upstream.timing.schedule
            observations += [_waiting_for_source(question.wait, up, cycle, error) for cycle in question.cycles]
    return verdict_of(observations)


def _waiting_for_source(wait: Wait, schedule: Schedule, fire: datetime, error: Unavailable) -> Observation:
    return Observation(wait, fire, schedule.business_time(fire), Outcome.WAITING, str(error), unwatched=True)


def _guess_upstream(wait: Wait, down: Schedule) -> Upstream:
    stated = wait.stated_schedule(down)
    return Upstream(Timing(stated or wait.assumed_schedule(down)), "stated" if stated else "assumed")
