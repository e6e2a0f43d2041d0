"""A step's run as the database has it, for the controller and for the status alike."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

from airflow_jm_provider.core.backfill.plan import Step
from airflow_jm_provider.core.backfill.steps import failure_of
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.store.cycle_runs import find_run
from airflow_jm_provider.web.store.instances import instances_of


class StepRun(NamedTuple):
    run: Run
    instances: list[Instance]
    #: Only of use once the run has ended.
    failure: str | None

    def is_mended(self, since: datetime, by_any_run: bool) -> bool:
        """Whether someone has since marked the cycle successful, or with `by_any_run`, run it with success."""
        moments = [instance.marked for instance in self.instances] + [self.run.queued_at] * by_any_run
        return not self.failure and any(moment and moment >= since for moment in moments)


def step_run(visitor: Visitor, step: Step, run_id: str) -> StepRun | None:
    if not (row := find_run(visitor.session, step.dag_id, run_id)) or not row.logical_date:
        return None
    interval, times = (row.data_interval_start, row.data_interval_end), {"started": row.start_date or row.end_date}
    run = Run.of(
        run_id,
        row.state,
        row.run_type,
        row.logical_date,
        interval,
        **times,
        row_id=row.id,
        queued_at=row.queued_at,
        cleared=row.clear_number > 0,
    )
    instances = instances_of(visitor.session, [run])[0]
    # Only a failure needs the graph, and that needs the whole catalogue.
    pipeline = any(i.state == "failed" for i in instances) and visitor.catalog.pipelines.get(step.dag_id)
    return StepRun(run, instances, failure_of(step, run, instances, pipeline.tasks if pipeline else None))
