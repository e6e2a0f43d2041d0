"""Plans for the runs that Airflow starts by itself when another DAG's task runs, by a trigger or by an asset.

We say that such a task "sets off" the run, and call it a setter.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from airflow_jm_provider.core.backfill.scope import Scope
from airflow_jm_provider.core.catalog.pipeline import SetOffLink
from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.core.status.records import Cycle


def planned_setters(scope: Scope, cycle: Cycle) -> Iterator[tuple[SetOffLink, Cycle]]:
    """Yield each setter of this cycle that the plan reruns, with the setter's own cycle."""
    pipeline = scope.catalog.pipelines[cycle[0]]
    for setter in pipeline.set_off_links:
        planned = scope.cycles.get(setter.source.dag_id, {})
        for fire in scope.catalog.awaited(pipeline, setter.wait, cycle[1]) if planned else ():
            if fire in planned and ((tasks := planned[fire]) is None or setter.declared.task in tasks):
                yield setter, (setter.source.dag_id, fire)


def add_triggered(scope: Scope) -> None:
    """Add the cycles whose existing run a planned task triggers again, since that task would otherwise fail.

    Any other cycle that a planned task may set off only gets a note.
    """
    triggers = [(p, s) for p in scope.catalog.pipelines.values() for s in p.set_off_links]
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
                scope.add_note(cycle, f"is not planned on {{dates}}, but rerunning `{source}` may start it.")
            elif scope.add_if_runnable(cycle, None):
                scope.add_note(cycle, f"is rerun too on {{dates}}, since `{source}` triggers that very run.")


def has_nothing_to_start_it(scope: Scope, cycle: Cycle) -> bool:
    """Whether the cycle never ran, starts only from its setters, and these have neither succeeded nor been planned."""
    pipeline, world = scope.catalog.pipelines[cycle[0]], scope.world
    if not pipeline.is_set_off or world.run(pipeline, cycle[1]) or (pipeline.document and cycle in scope.asked):
        return False
    planned = [setter for setter, _ in planned_setters(scope, cycle)]

    def is_satisfied(setter: SetOffLink) -> bool:
        if any(setter is other for other in planned):
            return True
        fires, task = scope.catalog.awaited(pipeline, setter.wait, cycle[1]), frozenset([setter.declared.task])
        # Only the trigger task knows the conf that it passes, so one with a conf has to run again.
        return not setter.declared.conf and any(world.state(setter.source, f, task) == "success" for f in fires)

    return not (
        any(map(is_satisfied, pipeline.set_off_links))
        and all(is_satisfied(each) for each in pipeline.set_off_links if each.needed)
    )


def cycles_to_end_first(
    scope: Scope, waits: Mapping[Cycle, Sequence[Cycle]], previous: Mapping[Cycle, Cycle]
) -> dict[Cycle, set[Cycle]]:
    """For each cycle that triggers others, the cycles that must end before it starts.

    A triggered run starts at once, so its trigger has to wait for everything that the run should come after.
    """
    triggers = {
        cycle: source
        for cycle in waits
        for setter, source in planned_setters(scope, cycle)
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
                scope.add_note(cycle, late)
    return behind
