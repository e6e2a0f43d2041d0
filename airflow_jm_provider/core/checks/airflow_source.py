"""What a check needs of an Airflow, whether it is this one or another."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.check import Question, Source, Upstream
from airflow_jm_provider.core.checks.counts import SCHEDULED_PREFIX
from airflow_jm_provider.core.checks.inspection import Inspection
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import FAILED_TASK, FINISHED_TASK
from airflow_jm_provider.core.checks.verdict import Observation, Outcome
from airflow_jm_provider.core.errors import JmError, Unavailable


@dataclass(frozen=True)
class DagFacts:
    paused: bool
    #: The logical date of the run that the scheduler makes next.
    next_run: datetime | None = None
    notice: Notice | None = None


class Trouble(NamedTuple):
    """Why a DAG cannot run."""

    status: str
    #: It never will again.
    final: bool = False


DELETED = Trouble("deleted: no file defines it any more", final=True)
MISSING = Trouble("its file is gone, or was just moved")


class AirflowSource(Source):
    #: Whether it has `doubtful`, and counts runs faster than it lists them.
    counts_cheaply = False

    @abstractmethod
    def facts(self, dag_id: str) -> DagFacts | None:
        """None if there is no such DAG."""

    @abstractmethod
    def runs_before(self, dag_id: str, moment: datetime) -> Iterator[Run]:
        """Runs of an earlier logical date, the latest first, fetched only as they are needed."""

    @abstractmethod
    def task_states(self, dag_id: str, run_ids: list[str], activity: str) -> dict[str, list[str | None]]:
        """The state of each instance of the activity, by run. `group.*` stands for the tasks of a task group."""

    @abstractmethod
    def instances(self, dag_id: str, run: Run) -> Sequence[Instance]:
        """Of a green run, with their end times. They may be left out if none has failed."""

    @abstractmethod
    def runs_not_in(self, dag_id: str, run_ids: list[str], ready: bool) -> Collection[str]:
        """Those that are no longer green if `ready`, and else those that are no longer active."""

    @abstractmethod
    def trouble(self, dag_id: str, overdue: bool) -> Trouble | None:
        """`overdue` allows a costly look."""

    @abstractmethod
    def in_backfill(self, dag_id: str) -> bool:
        """Whether a backfill of ours may yet make runs of the DAG."""

    @abstractmethod
    def url(self, dag_id: str, run_id: str | None) -> str: ...

    def doubtful(
        self, dag_id: str, start: datetime, end: datetime, activity: str | None, sample_run: str
    ) -> Collection[datetime] | None:
        """The logical dates in the range of runs that are not green or hold a failure. None if it cannot tell."""
        return None

    def asset_runs(self, dag_id: str, assets: Collection[str], since: datetime) -> Iterable[Run]:
        """The runs that these assets have started, each with the firing of a producer that set it off."""
        return ()

    def forget_runs(self) -> None:
        """For a source that remembers them."""

    def upstream(self, wait: Wait) -> Upstream | None:
        """The DAG's own schedule, whatever the dependency states."""
        if not (facts := self.facts(wait.dag_id)):
            return None
        if facts.notice and (timing := self.timing(wait.dag_id, facts.notice)):
            return Upstream(timing, is_document=bool(facts.notice.document))
        if wait.cron or (facts.notice and not facts.notice.has_schedule):
            return None
        if facts.notice:
            raise JmError(
                f"the schedule of `{wait.dag_id}` ({facts.notice.custom or facts.notice.cron or facts.notice.every}) "
                "cannot be read; state it in the dependency, with `cronExpression` and `timezone`"
            )
        if (trouble := self.trouble(wait.dag_id, overdue=True)) and trouble.final:
            raise JmError(f"`{wait.dag_id}` was {trouble.status}")
        raise Unavailable("Airflow has not parsed it since airflow-jm-provider was installed or upgraded")

    def timing(self, dag_id: str, notice: Notice) -> Timing | None:
        def history(moment: datetime) -> datetime | None:
            runs = (run for run in self.runs_before(dag_id, moment) if run.run_id.startswith(SCHEDULED_PREFIX))
            return next((run.fire_time for run in runs if run.fire_time < moment), None)

        facts = self.facts(dag_id) or DagFacts(paused=False)
        return notice.timing(history, facts.next_run, facts.paused)

    def observe(self, question: Question) -> list[Observation]:
        observations = Inspection(self, question).observations()
        if any(observation.outcome is Outcome.FAILED for observation in observations):
            # A failure is final, and the answers behind it were not of one moment: a run may have been cleared
            # between them, or made just before the scheduler or a backfill was asked whether it ever will.
            self.forget_runs()
            return Inspection(self, question).observations()
        return observations

    def moved(self, dag_id: str, activity: str | None, ready: bool, run_ids: list[str]) -> Collection[str]:
        if not activity:
            return self.runs_not_in(dag_id, run_ids, ready)
        moved = []
        for run_id, states in self.task_states(dag_id, run_ids, activity).items():
            failed, finished = any(s in FAILED_TASK for s in states), all(s in FINISHED_TASK for s in states)
            if failed or finished != ready:
                moved.append(run_id)
        return moved
