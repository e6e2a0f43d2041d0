"""The interface through which verdicts read what Airflow and the warehouse have recorded."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.times import EPOCH

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.records.entries import RecordsReader

#: A DAG id and a fire time.
Cycle = tuple[str, datetime]
#: A pipeline's cycles from one firing to another, both included.
Stretch = tuple[Pipeline, datetime, datetime]


@dataclass
class Records:
    """Reads runs and task instances. The API server's subclass reads them from Airflow's database.

    This base class is for when there is no deployment: every cycle has a run that succeeded at its firing.
    """

    now: datetime
    table_records: RecordsReader

    def run(self, pipeline: Pipeline, fire: datetime) -> Run | None:
        """Return the cycle's deciding run, in the state that `judge` gives it, or None if it has none."""
        return Run("", "success", fire, fire)

    def runs(self, stretches: Iterable[Stretch]) -> dict[str, dict[datetime, Run | None]]:
        """Return the deciding runs of many cycles at once, by DAG id and fire time, with the times of their tasks."""
        return {
            pipeline.dag_id: {fire: self.run(pipeline, fire) for fire in pipeline.schedule.firings(first, last)}
            for pipeline, first, last in stretches
        }

    def instances(self, runs: Collection[tuple[Pipeline, Run]]) -> list[list[Instance]]:
        """Return the task instances of each of these runs, in the same order."""
        return [[Instance(task, run.state, EPOCH, EPOCH) for task in pipeline.tasks] for pipeline, run in runs]

    def first_run(self, dag_id: str) -> datetime | None:
        """Return the earliest logical date at which the DAG has a run, or None."""
        return EPOCH

    def is_paused(self, dag_id: str) -> bool:
        """Return whether the DAG is paused in Airflow."""
        return False


def is_scheduled(pipeline: Pipeline, fire: datetime) -> bool:
    """Return whether the pipeline has a time schedule, and the firing lies between its start and end dates."""
    timing = pipeline.timing
    assert timing
    return not (timing.manual or timing.is_before_start(fire) or timing.is_after_end(fire))
