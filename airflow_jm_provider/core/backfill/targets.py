"""Adds the targets' own cycles to a scope: the dates, activities and fields that the request chooses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from itertools import islice

from airflow_jm_provider.core.backfill.plan import MAX_STEPS
from airflow_jm_provider.core.backfill.request import EVERYTHING
from airflow_jm_provider.core.backfill.scope import TOO_MANY_STEPS, Scope, node_tasks, with_guards
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.errors import JmError, short_list, suggest
from airflow_jm_provider.core.graph import between
from airflow_jm_provider.core.status.mending import tasks_to_rerun
from airflow_jm_provider.core.status.selection import due_cycles
from airflow_jm_provider.core.status.states import WRONG
from airflow_jm_provider.core.tables.records.choice import choose_fields

#: The states that each value of the request's `dates` stands for.
_STATES_OF_DATES = {
    "missing": ("missing",),
    "failed": ("failed",),
    "incomplete": ("missing", "failed"),
    "stale": ("stale",),
    "wrong": WRONG,
}


def add_targets(scope: Scope) -> None:
    """Raise `JmError` if the request names a date, an activity or a field that cannot be run."""
    request, targets = scope.request, scope.targets
    activities = _assign_to_targets("activity", request.activities, {p.dag_id: p.tasks for p in targets})
    fields = _assign_to_targets("field", request.fields, {p.dag_id: p.table.fields if p.table else () for p in targets})
    judged = _cycles_by_verdict(scope) if request.is_repair else None
    for pipeline in targets:
        dag_id, names = pipeline.dag_id, activities.get(pipeline.dag_id)
        fires = _due_cycles_of(scope, pipeline) if judged is None else judged[dag_id]
        tasks = with_guards(pipeline, between(pipeline.tasks, names, names)) if names else None
        if judged is None and (wanted := _STATES_OF_DATES.get(request.dates)):
            fires = [fire for fire in fires if scope.world.state(pipeline, fire, tasks) in wanted]
        if request.stale and not pipeline.table:
            raise JmError(f"`{dag_id}` is no logical table, so it has no stale fields; write `dates: stale` instead")
        if request.is_repair and not (names or request.fields or request.stale):
            for fire in fires:
                scope.add((dag_id, fire), tasks_to_rerun(scope.verdicts, (dag_id, fire)))
        elif pipeline.table and fires and not names:
            _add_table(scope, pipeline, fires, fields.get(dag_id))
        else:
            for fire in fires:
                scope.add((dag_id, fire), tasks)
    scope.asked = {cycle for cycle, _ in scope.items()}
    scope.widen_locked_tables()


def _cycles_by_verdict(scope: Scope) -> dict[str, list[datetime]]:
    """The fire times of each target whose verdict is one that the request asks for."""
    verdicts, found = scope.verdicts, defaultdict(list)
    verdicts.load(cycles := due_cycles(scope.targets, scope.request.spans, scope.world.now))
    for cycle in filter(verdicts.exists, cycles):
        state = verdicts.of(cycle).state
        if state in ("running", "waiting") and scope.request.dates == "wrong":
            scope.under_way.append(cycle)
        elif state in _STATES_OF_DATES[scope.request.dates]:
            # A pipeline that was asked for by name is refused if it is paused, as in any backfill.
            is_named_and_paused = scope.world.is_paused(cycle[0]) and EVERYTHING not in scope.request.targets
            if is_named_and_paused or scope.check_runnable(cycle):
                found[cycle[0]].append(cycle[1])
    return found


def _due_cycles_of(scope: Scope, pipeline: Pipeline) -> list[datetime]:
    """The fire times of the requested dates. A date that is not due yet is refused, unless the target is `*`."""
    schedule, now, spans = pipeline.schedule, scope.world.now, scope.request.spans
    fires = sorted(set(islice((fire for span in spans for fire in span.cycles(schedule)), MAX_STEPS + 1)))
    if EVERYTHING in scope.request.targets:
        return [
            f
            for f in fires
            if f <= now and scope.is_scheduled_or_has_run(pipeline, f) and scope.check_runnable((pipeline.dag_id, f))
        ]
    if not fires:
        raise JmError(f"`{pipeline.dag_id}` ({schedule}) has no cycle with a business date in {short_list(spans)}")
    if fires[-1] > now:
        early = next(fire for fire in fires if fire > now)
        when = f"{schedule.business_time(early):{'%Y-%m-%d' if schedule.by_day else '%Y-%m-%dT%H:%M'}}"
        raise JmError(
            f"{when} of `{pipeline.dag_id}` is not due until "
            f"{schedule.local(early).isoformat()}; end the range before that date"
        )
    if len(fires) > MAX_STEPS:
        raise JmError(TOO_MANY_STEPS)
    return fires


def _add_table(scope: Scope, pipeline: Pipeline, fires: list[datetime], selected: set[str] | None) -> None:
    """Add the nodes of a logical table that hold the selected fields, or the stale ones."""
    table = pipeline.table
    assert table
    days = {fire: pipeline.schedule.business_date(fire) for fire in fires}
    staleness = scope.staleness_of(pipeline, days.values())
    chosen = choose_fields(table, days.values(), selected or table.fields, staleness)
    for fire, day in days.items():
        if scope.request.stale:
            stale = {name: cause for name, cause in staleness.on(table, day).items() if name in (selected or [name])}
            if not stale:
                continue
            if "inputStale" in stale.values() and scope.request.upstream == "none":
                advice = "`--upstream needed` computes those first"
                scope.add_note((table.dag_id, fire), f"reads fields that are stale themselves on {{dates}}; {advice}.")
            chosen = choose_fields(table, [day], stale, staleness)
        whole = "wholeTable" in chosen.values() or not (selected or scope.request.stale)
        scope.record_fields(pipeline, chosen)
        scope.add((table.dag_id, fire), None if whole else node_tasks(pipeline, chosen))


def _assign_to_targets(kind: str, names: Collection[str], known: dict[str, Collection[str]]) -> dict[str, set[str]]:
    """Give each name to the targets that have it. `dag_id.name` means that of one target."""
    found: dict[str, set[str]] = {dag_id: set() for dag_id in known} if names else {}
    for name in names:
        owners = [(d, own) for d in known for own in (name, name.removeprefix(f"{d}.")) if own in known[d]]
        if not owners:
            choices = {own for owned in known.values() for own in owned}
            advice = suggest(name, choices) or "; only logical tables have fields"
            raise JmError(f"{short_list(f'`{dag_id}`' for dag_id in known)} has no {kind} `{name}`{advice}")
        for dag_id, own in owners:
            found[dag_id].add(own)
    if idle := [dag_id for dag_id, own in found.items() if not own]:
        raise JmError(f"no chosen {kind} belongs to `{idle[0]}`; choose one of its own, or leave that target out")
    return found
