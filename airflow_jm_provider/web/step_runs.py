"""Reads and judges a step's run, for both the controller and the status of a backfill."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from airflow.models.dagrun import DagRun

from airflow_jm_provider.core.backfill.batching import batch_failure
from airflow_jm_provider.core.backfill.plan import Step
from airflow_jm_provider.core.backfill.progress import Claim
from airflow_jm_provider.core.backfill.steps import failure_of
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.store.cycle_runs import find_run
from airflow_jm_provider.web.store.instances import instances_of, was_cleared_or_marked
from airflow_jm_provider.web.store.runs import run_of


class StepRun(NamedTuple):
    """A step's run, its task instances, and why it failed."""

    run: Run
    instances: list[Instance]
    #: None if it succeeded. It means nothing until the run has ended.
    failure: str | None

    def is_mended(self, since: datetime, by_any_run: bool) -> bool:
        """Whether someone has since marked the cycle successful, or with `by_any_run`, run it with success."""
        moments = [instance.marked for instance in self.instances] + [self.run.queued_at] * by_any_run
        return not self.failure and any(moment and moment >= since for moment in moments)


def step_run(visitor: Visitor, step: Step, claim: Claim) -> StepRun | None:
    """The run that a step has claimed, or None if it is not there. A batch is judged as a whole."""
    if not (row := find_run(visitor.session, step.dag_id, claim.run_id)):
        return None
    (found,) = step_runs(visitor, [(step, row)])
    if not claim.others:
        return found
    meddled = was_cleared_or_marked(visitor.session, row, claim.clear_number)
    return found._replace(failure=batch_failure(found.run, found.instances, claim.tasks or (), meddled))


def step_runs(visitor: Visitor, rows: Sequence[tuple[Step, DagRun]]) -> list[StepRun]:
    """Judge each run by the tasks of its step, reading all their task instances together."""
    runs, found = [run_of(row) for _, row in rows], []
    for (step, _), run, instances in zip(rows, runs, instances_of(visitor.session, runs), strict=True):
        # Only a failure needs the graph, and that needs the whole catalogue.
        pipeline = any(i.state == "failed" for i in instances) and visitor.catalog.pipelines.get(step.dag_id)
        found.append(StepRun(run, instances, failure_of(step, run, instances, pipeline.tasks if pipeline else None)))
    return found
