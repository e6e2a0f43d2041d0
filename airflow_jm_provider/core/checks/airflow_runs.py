"""The interface through which a check reads an Airflow, whether this one or another."""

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
    """What Airflow reports about a DAG itself, apart from its runs."""

    paused: bool
    #: The logical date of the run that the scheduler makes next.
    next_run: datetime | None = None
    notice: Notice | None = None


class Trouble(NamedTuple):
    """The reason why a DAG cannot run, such as a broken or deleted file."""

    status: str
    #: The DAG will never run again, so waiting for it is pointless.
    final: bool = False


DELETED = Trouble("deleted: no file defines it any more", final=True)
MISSING = Trouble("its file is gone, or was just moved")


class AirflowRuns(ABC):
    """Reads the DAGs, runs and tasks of one Airflow."""

    #: Whether it counts runs faster than it lists them. If so, it implements `doubtful_dates`.
    counts_cheaply = False

    @abstractmethod
    def facts(self, dag_id: str) -> DagFacts | None:
        """Look the DAG up. Returns None if Airflow has no such DAG."""

    @abstractmethod
    def runs_before(self, dag_id: str, moment: datetime) -> Iterator[Run]:
        """Yield the runs whose logical date is before the moment, the latest first, fetching them as needed."""

    @abstractmethod
    def task_states(self, dag_id: str, run_ids: list[str], activity: str) -> dict[str, list[str | None]]:
        """Return the states of the activity's task instances, by run id. `group.*` means a task group's tasks."""

    @abstractmethod
    def instances(self, dag_id: str, run: Run) -> Sequence[Instance]:
        """Return the task instances of a successful run, with end times. May be empty if none has failed."""

    @abstractmethod
    def runs_not_in(self, dag_id: str, run_ids: list[str], ready: bool) -> Collection[str]:
        """Return the ids of those runs that are not successful or, without `ready`, are not queued or running."""

    @abstractmethod
    def trouble(self, dag_id: str, overdue: bool) -> Trouble | None:
        """Return why the DAG cannot run, or None. `overdue` says that a run is late, which justifies slow calls."""

    @abstractmethod
    def in_backfill(self, dag_id: str) -> bool:
        """Return whether one of this provider's backfills may still create runs of the DAG."""

    @abstractmethod
    def url(self, dag_id: str, run_id: str | None) -> str:
        """Return the address of the run in Airflow's UI, or of the DAG if there is no run."""

    def doubtful_dates(
        self, dag_id: str, start: datetime, end: datetime, activity: str | None, sample_run: str
    ) -> Collection[datetime] | None:
        """Return the logical dates in the range whose runs are not successful or have a failed task.

        `sample_run` is the id of a run from which the DAG's tasks can be learnt. None means that the source cannot
        tell.
        """
        return None

    def asset_runs(self, dag_id: str, assets: Collection[str], since: datetime) -> Iterable[Run]:
        """Return the runs that these assets started. Each has the fire time of the run that updated the asset."""
        return ()
