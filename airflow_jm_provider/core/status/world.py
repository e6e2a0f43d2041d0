"""What the planner needs to know beyond the catalogue and the records: what is paused, running or about to run."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.judge import Instance, judge
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.status.records import Records, is_scheduled

CycleState = Literal["missing", "running", "success", "failed"]


@dataclass(frozen=True)
class DagState:
    """What Airflow says about a DAG's scheduling."""

    paused: bool = False
    max_active_runs: int = 16
    #: The first and last logical date of each of Airflow's own backfills that is under way.
    native_backfills: tuple[tuple[datetime, datetime], ...] = ()
    #: The logical date of the scheduler's next run.
    next_run: datetime | None = None
    #: Its file no longer loads, and the catalogue has it as it last was.
    broken: bool = False


class World(Records):
    """The records, together with the present state of the deployment.

    This base class is for when there is no deployment: nothing is paused or under way.
    """

    def dag(self, dag_id: str) -> DagState:
        """Return the DAG's scheduling state."""
        return DagState()

    def is_paused(self, dag_id: str) -> bool:
        """Return whether the DAG is paused in Airflow."""
        return self.dag(dag_id).paused

    def may_read(self, dag_id: str) -> bool:
        """Return whether the user who is asking may see the DAG."""
        return True

    def has_run(self, pipeline: Pipeline, fire: datetime) -> bool:
        """Return whether the cycle has a run. With no deployment, every scheduled cycle is taken to have one."""
        return is_scheduled(pipeline, fire)

    def runs_in_flight(self, pipeline: Pipeline) -> list[Run]:
        """Return the pipeline's runs that are queued or running."""
        return []

    def is_stranded(self, pipeline: Pipeline, run: Run) -> bool:
        """Return whether the run belongs to a cancelled backfill of Airflow's, which would keep it queued for good."""
        return False

    def is_promised(self, pipeline: Pipeline, fire: datetime) -> bool:
        """Return whether an active backfill has yet to run the cycle."""
        assert pipeline.timing
        logical = pipeline.timing.logical_date(fire)
        return any(first <= logical <= last for first, last in self.dag(pipeline.dag_id).native_backfills)

    def will_run(self, pipeline: Pipeline, fire: datetime) -> bool:
        """Return whether a cycle with no run is going to get one without anybody's help."""
        assert pipeline.timing
        dag = self.dag(pipeline.dag_id)
        ahead = fire > self.now or bool(dag.next_run and pipeline.timing.logical_date(fire) >= dag.next_run)
        return not dag.paused and ((ahead and is_scheduled(pipeline, fire)) or self.is_promised(pipeline, fire))

    def instances_of_tasks(self, pipeline: Pipeline, run: Run, tasks: frozenset[str]) -> list[Instance]:
        """Return the run's instances of these tasks. Those of other tasks may be included."""
        return self.instances([(pipeline, run)])[0]

    def state(self, pipeline: Pipeline, fire: datetime, tasks: frozenset[str] | None = None) -> CycleState:
        """Return the state of the whole cycle, or of just these tasks in it. Skipped tasks count as successful."""
        if not (run := self.run(pipeline, fire)):
            return "missing"
        if not run.finished:
            return "running"
        state = judge(run, lambda: self.instances_of_tasks(pipeline, run, tasks) if tasks else [], tasks).state
        return "missing" if state == "absent" else "success" if state == "skipped" else state
