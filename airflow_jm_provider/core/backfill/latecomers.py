"""Downstream cycles that fell due while a backfill ran, and read what it had yet to replace."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from airflow_jm_provider.core.backfill.ordering import StepBuilder
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.backfill.step_waits import StepWaits
from airflow_jm_provider.core.backfill.world import World
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.cycles.times import SECOND, to_utc
from airflow_jm_provider.core.graph import between, reachable, reverse
from airflow_jm_provider.core.status.mending import mending
from airflow_jm_provider.core.status.records import Cycle

#: A pipeline that waits for its own past may fire faster than it is rerun, and then there would be no end.
MAX_EXTENSIONS = 10
#: A plan is stored a little after it is made.
_PLANNING = 300 * SECOND


def with_latecomers(
    catalog: Catalog, plan: Plan, world: World, started: datetime, may_run: Callable[[str], bool]
) -> Plan:
    """The plan, all of whose steps have succeeded, with a step more for each such cycle."""
    scope = Scope(catalog, plan.request.model_copy(update={"groups": 1, "order": "ascending"}), world, [])
    for cycle in _outdated(scope, plan, started - _PLANNING):
        run = scope.verdicts.history.runs[cycle]
        if may_run(cycle[0]):
            scope.add_if_able(cycle, mending(scope.verdicts, cycle) if run and run.finished else None)
        else:
            scope.unable.add(cycle)
            scope.remark(cycle, "is left out on {dates}: whoever started the backfill may not run it.")
    waits, first = StepWaits(scope), len(plan.steps)
    steps = [
        step._replace(
            waits=tuple(first + other for other in step.waits),
            previous=None if step.previous is None else first + step.previous,
        )
        for step in StepBuilder(scope, waits.of).steps()
    ]
    for step in steps:
        scope.remark((step.dag_id, step.fire), "fell due on {dates} while the backfill ran, and is run again.")
    timings = {step.dag_id: catalog[step.dag_id].timing for step in steps}
    parameters = {**plan.parameters, **{dag_id: timing.parameters for dag_id, timing in timings.items() if timing}}
    notes = list(dict.fromkeys([*plan.notes, *scope.notes]))
    return replace(plan, steps=[*plan.steps, *steps], parameters=parameters, notes=notes)


def _outdated(scope: Scope, plan: Plan, since: datetime) -> list[Cycle]:
    catalog, verdicts, chosen = scope.catalog, scope.verdicts, plan.request.downstream
    followed = reachable(catalog.children, plan.parameters)
    if chosen != ("all",):
        followed &= between(catalog.children, plan.parameters, chosen)
    planned = {(step.dag_id, to_utc(step.fire)) for step in plan.steps}
    timed = (catalog[dag_id] for dag_id in sorted(followed) if catalog[dag_id].timing)
    late = {(p.dag_id, fire) for p in timed for fire in p.schedule.firings(since, scope.world.now)} - planned
    verdicts.load(late)
    causes: dict[Cycle, list[Cycle]] = {}
    for cycle in late:
        # A run in flight is not stale yet, but what it has read may be.
        causes[cycle] = list(stale.via) if (stale := verdicts.stale.of.get(cycle)) else []
        if (verdict := verdicts.of(cycle)).state == "blocked":
            causes[cycle] += verdict.via
    return sorted(reachable(reverse(causes), planned))
