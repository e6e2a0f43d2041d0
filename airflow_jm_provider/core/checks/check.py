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
from airflow_jm_provider.core.checks.verdict import Observation, Outcome, Verdict, verdict
from airflow_jm_provider.core.cycles.offsets import MAX_AWAITED, TOO_MANY
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import JmError, Unavailable


@dataclass(frozen=True)
class Upstream:
    """What is known of an awaited DAG."""

    timing: Timing
    #: Where its own schedule cannot be had, it is the one that the dependency states, or else the downstream's.
    basis: Literal["own", "stated", "assumed"] = "own"
    is_document: bool = False
    tasks: Graph | None = None
    is_self: bool = False
    #: This check has read its definition, so that is neither broken nor deleted.
    in_sight: bool = False
    file: Path | None = None
    #: The names of the assets that trigger it.
    assets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Question:
    wait: Wait
    upstream: Upstream
    cycles: list[datetime]
    #: Whether the answer should say that the upstream is paused.
    pauses: bool
    now: datetime

    def answer(self, fire: datetime, outcome: Outcome, status: str, run_id: str | None = None) -> Observation:
        business_time = self.upstream.timing.schedule.business_time(fire)
        return Observation(self.wait, fire, business_time, outcome, status, run_id, file=self.upstream.file)


class Source(ABC):
    """Where the states of upstreams come from."""

    @abstractmethod
    def upstream(self, wait: Wait) -> Upstream | None:
        """None if the source knows no schedule of the DAG."""

    @abstractmethod
    def observe(self, question: Question) -> list[Observation]: ...

    def signal(self, dag_id: str) -> int | None:
        """How many runs the DAG has. None if the source has no such count."""
        return None

    def moved(self, dag_id: str, activity: str | None, ready: bool, run_ids: list[str]) -> Collection[str]:
        """Those runs in which the activity, or the run itself, is no longer ready or no longer waiting."""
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
    """With a `batch`, of everything that any of those cycles waits for."""
    fires = batch or [fire]
    observations: list[Observation] = []
    questions, now = [], now or utcnow()
    for wait in waits:
        try:
            if wait.broken:
                raise Unavailable(f"{wait.broken} is broken")
            upstream = source_of(wait).upstream(wait) or _unknown(wait, down)
            cycles = sorted({cycle for own in fires for cycle in wait.awaited(down, upstream.timing.schedule, own)})
        except Unavailable as error:
            observations.append(_unanswered(wait, down, fire, error))
            continue
        questions.append(Question(wait, upstream, cycles, pauses, now))
        if sum(len(question.cycles) for question in questions) > MAX_AWAITED * len(fires):
            raise JmError(TOO_MANY)
    for question in questions:
        try:
            observations += source_of(question.wait).observe(question) if question.cycles else []
        except Unavailable as error:
            up = question.upstream.timing.schedule
            observations += [_unanswered(question.wait, up, cycle, error) for cycle in question.cycles]
    return verdict(observations)


def _unanswered(wait: Wait, schedule: Schedule, fire: datetime, error: Unavailable) -> Observation:
    return Observation(wait, fire, schedule.business_time(fire), Outcome.WAITING, str(error), unwatched=True)


def _unknown(wait: Wait, down: Schedule) -> Upstream:
    stated = wait.stated_schedule(down)
    return Upstream(Timing(stated or wait.assumed_schedule(down)), "stated" if stated else "assumed")
