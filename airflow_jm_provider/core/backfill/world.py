"""What the planner needs to know beyond the catalogue: the time, the runs and the warehouse's ledger."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import FAILED_TASK

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.ledger import LedgerReader

CycleState = Literal["missing", "running", "success", "failed"]


@dataclass(frozen=True)
class DagState:
    paused: bool = False
    max_active_runs: int = 16
    #: The logical dates from and to of each of Airflow's own backfills that is under way.
    native_backfills: tuple[tuple[datetime, datetime], ...] = ()


@dataclass
class World:
    """With no deployment to ask: every cycle has a run that succeeded, and nothing is paused."""

    now: datetime
    ledger: LedgerReader

    def dag(self, dag_id: str) -> DagState:
        return DagState()

    def run(self, pipeline: Pipeline, fire: datetime) -> Run | None:
        """The cycle's deciding run."""
        return Run("", "success", fire, fire)

    def runs_in_flight(self, pipeline: Pipeline) -> list[Run]:
        return []

    def is_stranded(self, pipeline: Pipeline, run: Run) -> bool:
        """Whether the run belongs to a cancelled backfill of Airflow's, which would keep it queued for good."""
        return False

    def task_states(self, pipeline: Pipeline, run: Run, tasks: frozenset[str]) -> list[tuple[str, str | None]]:
        return [(task, "success") for task in tasks]

    def state(self, pipeline: Pipeline, fire: datetime, tasks: frozenset[str] | None = None) -> CycleState:
        """Of the whole cycle, or of just these tasks in it."""
        if not (run := self.run(pipeline, fire)):
            return "missing"
        if not run.finished:
            return "running"
        if tasks is None:
            return "success" if run.state == "success" else "failed"
        instances = self.task_states(pipeline, run, tasks)
        if any(state in FAILED_TASK for _, state in instances):
            return "failed"
        return "missing" if tasks - {task for task, _ in instances} else "success"
