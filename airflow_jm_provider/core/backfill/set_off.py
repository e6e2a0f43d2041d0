"""Cycles that Airflow starts by itself when another's task runs: by a trigger, or by an asset."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.catalog.pipeline import Setter
from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.core.status.records import Cycle


def setting_off(scope: Scope, cycle: Cycle) -> Iterator[tuple[Setter, Cycle]]:
    """The cycles in scope that rerun a task which sets this one off."""
    pipeline = scope.catalog.pipelines[cycle[0]]
    for setter in pipeline.setters:
        planned = scope.cycles.get(setter.source.dag_id, {})
        for fire in scope.catalog.awaited(pipeline, setter.wait, cycle[1]) if planned else ():
            if fire in planned and ((tasks := planned[fire]) is None or setter.declared.task in tasks):
                yield setter, (setter.source.dag_id, fire)


def add_triggered(scope: Scope) -> None:
    """A trigger that finds its run there fails, unless that run is a step too. The others get a note."""
    triggers = [(p, s) for p in scope.catalog.pipelines.values() for s in p.setters]
    seen: set[Cycle] = set()
    while fresh := [
        (setter, (down.dag_id, later))
        for down, setter in triggers
        for fire, tasks in scope.cycles.get(setter.source.dag_id, {}).items()
        if tasks is None or setter.declared.task in tasks
        for later in scope.catalog.awaiting(down, setter.wait, fire)
        if (down.dag_id, later) not in scope and (down.dag_id, later) not in seen
    ]:
        for setter, cycle in fresh:
            seen.add(cycle)
            source, down = setter.source.dag_id, scope.catalog[cycle[0]]
            if not (setter.declared.once and scope.world.run(down, cycle[1])):
                scope.remark(cycle, f"is no step on {{dates}}, but `{source}` may set it off, as at any rerun.")
            elif scope.add_if_able(cycle, None):
                scope.remark(cycle, f"is rerun too on {{dates}}, since `{source}` triggers that very run.")


def lacks_start(scope: Scope, cycle: Cycle) -> bool:
    """Whether a cycle that only others start has never run, and neither they nor the plan give it what it needs."""
    pipeline, world = scope.catalog.pipelines[cycle[0]], scope.world
    if not pipeline.follows or world.run(pipeline, cycle[1]) or (pipeline.document and cycle in scope.asked):
        return False
    planned = [setter for setter, _ in setting_off(scope, cycle)]

    def gives(setter: Setter) -> bool:
        if any(setter is other for other in planned):
            return True
        fires, task = scope.catalog.awaited(pipeline, setter.wait, cycle[1]), frozenset([setter.declared.task])
        # Only the trigger itself knows the configuration.
        return not setter.declared.conf and any(world.state(setter.source, f, task) == "success" for f in fires)

    return not (any(map(gives, pipeline.setters)) and all(gives(each) for each in pipeline.setters if each.needed))


def lockstep(
    scope: Scope, waits: Mapping[Cycle, Sequence[Cycle]], previous: Mapping[Cycle, Cycle]
) -> dict[Cycle, set[Cycle]]:
    """A triggered run starts at once. So the step that triggers it goes behind all that the run should come after."""
    triggers = {
        cycle: source
        for cycle in waits
        for setter, source in setting_off(scope, cycle)
        if setter.wait.kind == "trigger"
    }
    below = cache(lambda dag_id: {dag_id} | reachable(scope.catalog.children, [dag_id]))
    behind: defaultdict[Cycle, set[Cycle]] = defaultdict(set)
    for cycle, source in triggers.items():
        chain = [source]
        while chain[-1] in triggers:
            chain.append(triggers[chain[-1]])
        root = chain[-1]
        behind[root].update(filter(None, [previous.get(cycle)]))
        for other in set(waits[cycle]).difference(chain):
            earlier = scope.catalog[other[0]].schedule.end(other[1]) <= root[1] and scope.request.order == "ascending"
            if earlier or other[0] not in below(root[0]):
                behind[root].add(other)
            else:
                late = f"is triggered on {{dates}} before `{other[0]}` is rerun; if it reads old data, it runs again."
                scope.remark(cycle, late)
    return behind
