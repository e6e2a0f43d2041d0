"""The reasons why a plan must not start. Each message says what to do about it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime

from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import date_spans
from airflow_jm_provider.core.errors import Conflict, short_list


def refusals(scope: Scope) -> Iterator[str]:
    """Yield a message for each reason to refuse the scope."""
    for dag_id, cycles in scope.cycles.items():
        pipeline, state, world = scope.catalog[dag_id], scope.world.dag(dag_id), scope.world
        assert pipeline.timing
        logical = {fire: pipeline.timing.logical_date(fire) for fire in cycles}
        if state.broken and cycles:
            yield f"`{dag_id}` is not loaded, since its file is broken; mend it first"
        if state.paused and cycles:
            other_way = "" if dag_id in scope.request.targets else ", or choose the downstream without it"
            yield f"`{dag_id}` is paused, so its runs would stay queued; run `airflow dags unpause {dag_id}`{other_way}"
        if fires := [fire for fire in cycles if not pipeline.has_tasks_on(fire)]:
            yield (
                f"{_dates(pipeline, fires)} lies outside the DAG's start_date and end_date; "
                "move that date in the DAG, or narrow the range"
            )
        if fires := [f for f in cycles if any(first <= logical[f] <= last for first, last in state.native_backfills)]:
            yield f"{_dates(pipeline, fires)} is part of a backfill of Airflow's own; let that one finish first"
        if fires := [f for f in cycles if (run := world.run(pipeline, f)) and world.is_stranded(pipeline, run)]:
            yield (
                f"{_dates(pipeline, fires)} belongs to a cancelled backfill of Airflow's own, so a rerun would stay "
                "queued; delete the run, or mark it failed and run `airflow backfill create --reprocess-behavior "
                "failed`"
            )
        if fires := _slot_holders(scope, pipeline):
            yield (
                f"the plan would deadlock: {_dates(pipeline, fires)} holds the last of its max_active_runs while it "
                "waits for a planned date; mark that run failed and include its date, or raise max_active_runs"
            )


def refuse_overlap(plan: Plan, other: Plan, other_name: str) -> None:
    """Raise `Conflict` if the plan shares a cycle with that of an active backfill."""
    taken = {step.cycle for step in other.steps}
    if shared := [step for step in plan.steps if step.cycle in taken]:
        days = sorted({step.business_date for step in shared if step.dag_id == shared[0].dag_id})
        raise Conflict(
            f"`{shared[0].dag_id}` on {short_list(date_spans(days))} overlaps the active backfill {other_name}; "
            "wait for it, stop it, or leave those dates out"
        )


def _slot_holders(scope: Scope, pipeline: Pipeline) -> list[datetime]:
    """The fire times of runs that would deadlock the plan.

    They wait for planned cycles of their own pipeline, and hold all the slots that those cycles would need.
    """
    planned, schedule = scope.cycles[pipeline.dag_id], pipeline.schedule
    own = [w for w in scope.catalog.dependencies[pipeline.dag_id] if w.dag_id == pipeline.dag_id]
    stuck: list[datetime] = []
    for fire in sorted(
        schedule.cycle_at(run.fire_time) for run in (scope.world.runs_in_flight(pipeline) if own else ())
    ):
        for wait in own:
            # depends_on_past passes over a missing run but waits on a failed one; a checker does the opposite.
            blocking = "missing" if wait.checker else "failed"
            cycles = scope.catalog.awaited(pipeline, wait, fire)
            if any(c in stuck or (c in planned and scope.world.state(pipeline, c) == blocking) for c in cycles):
                stuck.append(fire)
                break
    return stuck if len(stuck) >= scope.world.dag(pipeline.dag_id).max_active_runs else []


def _dates(pipeline: Pipeline, fires: Iterable[datetime]) -> str:
    days = sorted({pipeline.schedule.business_date(fire) for fire in fires})
    return f"`{pipeline.dag_id}` on {short_list(date_spans(days), 6)}"
