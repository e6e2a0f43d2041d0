"""Finds the cycles that a backfill has made stale in a way that its plan could not foresee.

There are two such ways. A cycle may fall due while the backfill runs, and read data that is replaced afterwards. Or a
table's node may find that the keys of a date have changed, and rewrite the other nodes too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime

from airflow_jm_provider.core.backfill.ordering import StepBuilder
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.request import EVERYTHING
from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.backfill.step_waits import StepWaits
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.cycles.times import SECOND, to_utc
from airflow_jm_provider.core.graph import between, reachable, reverse, walk
from airflow_jm_provider.core.status.mending import tasks_to_rerun
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.selection import due_cycles, pipelines_named
from airflow_jm_provider.core.status.world import World

#: How often steps are added. A pipeline that waits for its own past may fire faster than it is rerun, without end.
MAX_EXTENSIONS = 10
#: A plan is made a little before its backfill starts, so the search goes back this much further.
_PLANNING_MARGIN = 300 * SECOND


def with_latecomers(
    catalog: Catalog, plan: Plan, world: World, started: datetime, may_run: Callable[[str], bool]
) -> Plan:
    """Given a plan whose steps have all succeeded, return it with one more step for each cycle that it made stale."""
    scope = Scope(catalog, plan.request.model_copy(update={"groups": 1, "order": "ascending"}), world, [])
    for cycle in _outdated_cycles(scope, plan, started):
        tasks = tasks_to_rerun(scope.verdicts, cycle)
        if tasks is not None and not tasks:  # its run is in flight, and has yet to start the tasks that read
            continue
        if may_run(cycle[0]):
            scope.add_if_runnable(cycle, tasks)
        else:
            scope.unrunnable.add(cycle)
            scope.add_note(cycle, "is left out on {dates}: whoever started the backfill may not run it.")
    waits, first = StepWaits(scope), len(plan.steps)
    steps = [step.with_indexes_shifted(first) for step in StepBuilder(scope, waits.of).steps()]
    for step in steps:
        scope.add_note((step.dag_id, step.fire), "was added on {dates}, since it has read replaced data.")
    timings = {step.dag_id: catalog[step.dag_id].timing for step in steps}
    parameters = {**plan.parameters, **{dag_id: timing.parameters for dag_id, timing in timings.items() if timing}}
    notes = list(dict.fromkeys([*plan.notes, *scope.notes]))
    return replace(plan, steps=[*plan.steps, *steps], parameters=parameters, notes=notes)


def _outdated_cycles(scope: Scope, plan: Plan, started: datetime) -> list[Cycle]:
    """The cycles that are stale or blocked because a planned step was rerun, and those behind them."""
    verdicts, planned = scope.verdicts, {(step.dag_id, to_utc(step.fire)) for step in plan.steps}
    candidates = _candidates(scope, plan, started)
    verdicts.load(candidates)
    # A cycle that is stale only because its input is would stay stale after a rerun. So it counts only if that input
    # is found here too.
    direct, causes = set(), {}
    for cycle in candidates:
        stale, verdict = verdicts.stale.of.get(cycle), verdicts.of(cycle)
        via = dict(stale.via) if stale and stale.since >= started else {}
        if verdict.state == "blocked":
            via |= dict.fromkeys(verdict.via, True)
        causes[cycle] = via
        if any(rerun and other in planned for other, rerun in via.items()):
            direct.add(cycle)
    return sorted(direct | reachable(reverse(causes), direct))


def _candidates(scope: Scope, plan: Plan, started: datetime) -> set[Cycle]:
    """The cycles that the backfill may have made stale, and whose verdicts are therefore worth reading."""
    catalog, request, now = scope.catalog, plan.request, scope.world.now
    followed = reachable(catalog.children, plan.parameters) if request.downstream else set()
    if request.downstream != ("all",):
        followed &= between(catalog.children, plan.parameters, request.downstream)
    timed = (catalog[dag_id] for dag_id in followed if catalog[dag_id].timing)
    found = {(p.dag_id, fire) for p in timed for fire in p.schedule.firings(started - _PLANNING_MARGIN, now)}
    partial = [(s.dag_id, to_utc(s.fire)) for s in plan.steps if s.tasks and s.dag_id in catalog.tables]

    def readers(cycle: Cycle) -> Iterator[Cycle]:
        for down in followed.intersection(catalog.children.get(cycle[0], ())):
            for feed in catalog.feeds(down):
                fires = catalog.awaiting(catalog[down], feed.wait, cycle[1]) if feed.wait.dag_id == cycle[0] else ()
                yield from ((down, fire) for fire in fires if fire <= now)

    found |= walk(readers, partial)
    if partial and request.is_repair:
        names = [name for name in request.targets if name != EVERYTHING]
        asked = due_cycles(pipelines_named(catalog, names, scope.world.may_read), request.spans, now)
        scope.verdicts.load(asked)
        found.update(asked if request.upstream == "none" else scope.verdicts.history.runs)
    return found
