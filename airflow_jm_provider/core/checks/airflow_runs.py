"""What a check needs of an Airflow, whether it is this one or another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run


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


class AirflowRuns(ABC):
    """Reads the DAGs, runs and tasks of one Airflow."""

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
