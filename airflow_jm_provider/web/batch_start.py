"""Starts a batch: finds the steps that can join its first step, and holds their runs back."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from datetime import datetime

from airflow.models.dagrun import DagRun
from sqlalchemy import select

from airflow_jm_provider.core.backfill.batching import batch_limit, tasks_to_run
from airflow_jm_provider.core.backfill.plan import Plan, Step
from airflow_jm_provider.core.backfill.progress import Claim, period_of
from airflow_jm_provider.core.backfill.steps import claim_for
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.step_runs import StepRun, step_runs
from airflow_jm_provider.web.store import cycle_runs
from airflow_jm_provider.web.store.holds import Batch, HeldRun, MissingCycle, hold
from airflow_jm_provider.web.store.runs import run_of


class BatchStart:
    """Works out which steps can run as one batch now.

    :param is_mended: Says whether a step has nothing left to do.
    :param lock: Whether to lock the steps' runs until the transaction ends.
    """

    def __init__(
        self,
        visitor: Visitor,
        plan: Plan,
        indexes: Sequence[int],
        is_mended: Callable[[int, StepRun], bool],
        lock: bool = False,
    ) -> None:
        self.session, self.plan, first = visitor.session, plan, plan.steps[indexes[0]]
        self.pipeline = pipeline = visitor.catalog.pipelines.get(first.dag_id)
        # The document may have been edited since the plan was made.
        indexes = indexes[: batch_limit(pipeline, plan.request) if pipeline else 1]
        self.rows = self._read([plan.steps[index] for index in indexes], lock)
        self.claims = self._claims(indexes)
        pairs = [(i, self.rows[claim.run_id]) for i, claim in self.claims.items() if claim.shift is None]
        found = step_runs(visitor, [(plan.steps[index], row) for index, row in pairs])
        self.runs = {index: run for (index, _), run in zip(pairs, found, strict=True)}
        self.indexes: list[int] = []
        self.tasks: list[str] = []
        for index in self.claims if pipeline else ():
            assert pipeline
            run = self.runs.get(index)
            tasks = tasks_to_run(pipeline, plan.steps[index].tasks, run.instances if run else ())
            if not tasks or (self.indexes and tasks != self.tasks) or (run and is_mended(index, run)):
                break
            self.indexes, self.tasks = [*self.indexes, index], tasks

    def claim(self) -> Claim | None:
        """The claim of the batch's first step, or None if that step must run alone."""
        if len(self.indexes) < 2:
            return None
        own = self.claims[self.indexes[0]]
        number = self.rows[own.run_id].clear_number + 1 if own.shift is None else 0
        return own._replace(tasks=self.tasks, others=self.indexes[1:], clear_number=number)

    @property
    def fires(self) -> tuple[datetime, datetime]:
        """The batch's first and last fire time."""
        fires = [to_utc(self.plan.steps[index].fire) for index in self.indexes]
        return min(fires), max(fires)

    def hold_others(self, claim: Claim, user: str) -> None:
        """Keep the runs of the other steps queued until the first step's run has done their work."""
        pipeline, steps = self.pipeline, self.plan.steps
        assert pipeline
        held, missing = {}, []
        for index in claim.others:
            step, own = steps[index], self.claims[index]
            if own.shift is not None:
                missing.append(MissingCycle(step.moment(step.logical), step.fire, own.shift))
                continue
            row, states = self.rows[own.run_id], {i.task: i.state for i in self.runs[index].instances}
            unsuccessful = {task: states.get(task) for task in self.tasks if states.get(task) != "success"}
            held[row.run_id] = HeldRun(row.state, row.clear_number, row.backfill_id, unsuccessful)
            cycle_runs.make_backfill_run(row, (step.moment(step.logical), step.fire))
        batch = Batch(
            dag_id=pipeline.dag_id,
            run_id=claim.run_id,
            clear_number=claim.clear_number,
            dates=period_of([steps[index] for index in self.indexes]),
            tasks={task: pipeline.tasks[task] for task in self.tasks},
            checkers=set(pipeline.budgets),
            atomic=pipeline.table is not None,
            held=held,
            missing=missing,
        )
        hold(self.session, batch, [self.rows[run_id] for run_id in held], self.fires, user)

    def _read(self, steps: Sequence[Step], lock: bool) -> dict[str, DagRun]:
        """Read the steps' runs. Only documents are batched, and their logical dates lie within their cycles."""
        start, end = min(step.moment(step.start) for step in steps), max(step.moment(step.end) for step in steps)
        query = select(DagRun).filter_by(dag_id=steps[0].dag_id).order_by(DagRun.logical_date)
        query = query.where(DagRun.logical_date >= start, DagRun.logical_date < end)
        return {row.run_id: row for row in self.session.scalars(query.with_for_update(of=DagRun) if lock else query)}

    def _claims(self, indexes: Sequence[int]) -> dict[int, Claim]:
        """The claim of each step, up to the first step that has a run in flight."""
        runs = list(map(run_of, self.rows.values()))
        dates, claims = [run.logical_date for run in runs], {}

        def between(_: str, first: datetime, end: datetime) -> list[Run]:
            return runs[bisect_left(dates, first) : bisect_left(dates, end)]

        for index in indexes:
            step = self.plan.steps[index]
            if not isinstance(claim := claim_for(between, step, self.plan.parameters[step.dag_id]), Claim):
                break
            claims[index] = claim
        return claims
