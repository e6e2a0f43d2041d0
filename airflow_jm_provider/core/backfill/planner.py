"""Makes the plan for a request. The preview, the command line and the operator all come through here."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from airflow_jm_provider.core.backfill.downstream import add_downstream
from airflow_jm_provider.core.backfill.ordering import StepBuilder
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.refusals import refusals
from airflow_jm_provider.core.backfill.request import EVERYTHING, Request
from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.backfill.set_off import add_triggered
from airflow_jm_provider.core.backfill.step_waits import StepWaits
from airflow_jm_provider.core.backfill.targets import add_targets
from airflow_jm_provider.core.backfill.upstream import Upstream
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.declared import Unresolved
from airflow_jm_provider.core.cycles.dates import Span, day_of
from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.errors import JmError, plural
from airflow_jm_provider.core.memory import gc_paused
from airflow_jm_provider.core.status.selection import pipelines_named, recent_span
from airflow_jm_provider.core.status.world import World


@gc_paused()
def make_plan(catalog: Catalog, request: Request, world: World) -> Plan:
    """Work out the steps of a request, and change nothing. Raise `JmError` with the reasons if it must not run."""
    scope = _scope_of_targets(catalog, request, world)
    request = scope.request
    if request.downstream:
        add_downstream(scope, None if request.downstream == ("all",) else request.downstream)
    if request.upstream != "none":
        Upstream(scope).add()
    add_triggered(scope)
    if scope.verdicts.stale.errors:
        raise JmError("\n".join(scope.verdicts.stale.errors))
    waits = StepWaits(scope)
    if reasons := list(refusals(scope)):
        raise JmError("\n".join(reasons))
    builder = StepBuilder(scope, waits.of)
    steps = builder.steps()
    involved = [catalog[dag_id] for dag_id in dict.fromkeys(step.dag_id for step in steps)]
    parameters = {p.dag_id: p.timing.parameters for p in involved if p.timing}
    notes = [*builder.notes, *scope.notes, *dict.fromkeys(_notes_on_unfollowed_waits(scope))]
    return Plan(request, steps, parameters, scope.fields, notes, sum(cycle not in scope for cycle in scope.asked))


def downstream_choices(catalog: Catalog, request: Request, world: World) -> dict[str, int]:
    """The pipelines that the request's cycles reach, each with the number of its cycles."""
    scope = _scope_of_targets(catalog, request, world)
    own = {dag_id: len(cycles) for dag_id, cycles in scope.cycles.items()}
    add_downstream(scope, None)
    return {dag_id: len(cycles) for dag_id, cycles in sorted(scope.cycles.items()) if len(cycles) > own.get(dag_id, 0)}


def _scope_of_targets(catalog: Catalog, request: Request, world: World) -> Scope:
    """A scope that holds the targets' cycles, and whose request has its default dates filled in."""
    targets = pipelines_named(catalog, [name for name in request.targets if name != EVERYTHING], world.may_read)
    if listed := request.spans if request.dates_in else None:
        span = Span(min(day_of(span.first) for span in listed), max(day_of(span.last) for span in listed))
    elif request.is_repair:
        span = recent_span(targets, request.first, request.last, world.now)
    else:
        yesterday = targets[0].schedule.yesterday(world.now) if targets else world.now.date() - DAY
        last = request.last or yesterday
        span = Span.of(request.first or min(day_of(last), yesterday), last)
    scope = Scope(catalog, request.model_copy(update=span._asdict()), world, targets)
    add_targets(scope)
    return scope


def _notes_on_unfollowed_waits(scope: Scope) -> Iterator[str]:
    """A note for each wait on a planned pipeline that the downstream search cannot follow."""
    if not scope.request.downstream:
        return
    if broken := scope.catalog.broken_files:
        yield f"Any downstream in {plural(broken, 'broken file')} is not included; see `airflow-jm validate`."
    for link in scope.catalog.unresolved:
        if (up := link.ends[0]) is None or scope.cycles.get(up):
            yield str(link)
    for up, planned in list(scope.cycles.items()):
        for dag_id in scope.catalog.children.get(up, ()) if planned else ():
            yield from _notes_on_unmatched_sensors(scope, dag_id, up, min(planned))


def _notes_on_unmatched_sensors(scope: Scope, dag_id: str, up: str, fire: datetime) -> Iterator[str]:
    """A note for each sensor of the DAG that asks `up` for a logical date which none of its runs ever has."""
    down = scope.catalog[dag_id]
    for wait in down.waits if down.timing and not scope.cycles.get(dag_id) else ():
        own = wait.kind == "sensor" and wait.dag_id == up
        if own and not scope.catalog.awaited(down, wait, down.schedule.cycle_at(fire)):
            why = "no run has the logical date that it asks for; see `airflow-jm audit`"
            yield str(Unresolved(dag_id, "sensor", wait.checker, up, why))
