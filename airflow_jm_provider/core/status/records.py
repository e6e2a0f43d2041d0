"""What Airflow and the warehouse have recorded, as a verdict asks about it."""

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
    """With no deployment to ask: every cycle has a run that succeeded at its firing."""

    now: datetime
    table_records: RecordsReader

    def run(self, pipeline: Pipeline, fire: datetime) -> Run | None:
        """The cycle's deciding run, in the state that `judge` gives it."""
        return Run("", "success", fire, fire)

    def runs(self, stretches: Iterable[Stretch]) -> dict[str, dict[datetime, Run | None]]:
        """As `run`, for many at once, and with the times of their tasks."""
        return {
            pipeline.dag_id: {fire: self.run(pipeline, fire) for fire in pipeline.schedule.firings(first, last)}
            for pipeline, first, last in stretches
        }

    def instances(self, runs: Collection[tuple[Pipeline, Run]]) -> list[list[Instance]]:
        """Of each run in turn."""
        return [[Instance(task, run.state, EPOCH, EPOCH) for task in pipeline.tasks] for pipeline, run in runs]

    def first_run(self, dag_id: str) -> datetime | None:
        """The earliest logical date that has a run."""
        return EPOCH

    def is_paused(self, dag_id: str) -> bool:
        return False


def is_scheduled(pipeline: Pipeline, fire: datetime) -> bool:
    """Whether the firing lies within the dates that the pipeline states."""
    timing = pipeline.timing
    assert timing
    return not (timing.manual or timing.is_before_start(fire) or timing.is_after_end(fire))
