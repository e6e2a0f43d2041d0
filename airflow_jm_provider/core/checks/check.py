"""One check: find the awaited cycles, ask their sources, give the verdict."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.verdict import Observation, Outcome, Verdict, verdict
from airflow_jm_provider.core.cycles.offsets import MAX_AWAITED, TOO_MANY
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.errors import JmError, Unavailable


@dataclass(frozen=True)
class Upstream:
    """What is known of an awaited DAG."""

    timing: Timing
    #: The schedule is the downstream's own, for want of a better one.
    assumed: bool = False
    is_document: bool = False
    activities: Collection[str] | None = None
    is_self: bool = False


@dataclass(frozen=True)
class Question:
    wait: Wait
    upstream: Upstream
    cycles: list[datetime]
    #: Whether the answer should say that the upstream is paused.
    pauses: bool = True

    def answer(
        self, fire: datetime, outcome: Outcome, status: str, run_id: str | None = None, url: str | None = None
    ) -> Observation:
        business_time = self.upstream.timing.schedule.business_time(fire)
        return Observation(self.wait, fire, business_time, outcome, status, run_id, url)


class Source(ABC):
    """Where the states of upstreams come from."""

    def upstream(self, wait: Wait) -> Upstream | None:
        """None if the source does not know the DAG's schedule."""
        return None

    @abstractmethod
    def observe(self, question: Question) -> list[Observation]: ...

    @abstractmethod
    def signal(self, dag_id: str, activity: str | None) -> int | None:
        """A cheap count that changes when the upstream may have finished; None if there is no such count."""


def check(
    down: Schedule, fire: datetime, waits: Iterable[Wait], source_of: Callable[[Wait], Source], pauses: bool = True
) -> Verdict:
    observations: list[Observation] = []
    questions = []
    for wait in waits:
        try:
            if wait.broken:
                raise Unavailable(f"{wait.broken} is broken")
            upstream = source_of(wait).upstream(wait) or _unknown(wait, down)
        except Unavailable as error:
            observations.append(Observation(wait, fire, down.business_time(fire), Outcome.WAITING, str(error)))
            continue
        questions.append(Question(wait, upstream, wait.awaited(down, upstream.timing.schedule, fire), pauses))
        if sum(len(question.cycles) for question in questions) > MAX_AWAITED:
            raise JmError(TOO_MANY)
    for question in questions:
        try:
            observations += source_of(question.wait).observe(question) if question.cycles else []
        except Unavailable as error:
            observations += [question.answer(cycle, Outcome.WAITING, str(error)) for cycle in question.cycles]
    return verdict(observations)


def _unknown(wait: Wait, down: Schedule) -> Upstream:
    stated = wait.stated_schedule(down)
    return Upstream(Timing(stated or wait.assumed_schedule(down)), assumed=not stated)
