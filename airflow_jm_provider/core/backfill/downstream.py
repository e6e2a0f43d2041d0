"""Adds to a scope the cycles that wait for those in it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from airflow_jm_provider.core.backfill.scope import Scope, node_tasks
from airflow_jm_provider.core.catalog.feeds import Feed
from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.graph import between, reachable
from airflow_jm_provider.core.status.mending import Tasks
from airflow_jm_provider.core.tables.records.choice import Reason, with_node_mates


def add_downstream(scope: Scope, chosen: Collection[str] | None) -> None:
    """Add every cycle that waits for one in scope. `chosen` limits this to those DAGs and the ones on the way."""
    targets, children = [pipeline.dag_id for pipeline in scope.targets], scope.catalog.children
    allowed = reachable(children, targets)
    if chosen is not None:
        for dag_id in chosen:
            if scope.catalog[dag_id].dag_id not in allowed:
                raise JmError(f"`{dag_id}` does not wait for {short_list(targets)}; add it as a target instead")
        allowed &= between(children, targets, chosen)
    feeds: defaultdict[str, list[Feed]] = defaultdict(list)
    for feed in (feed for dag_id in sorted(allowed) for feed in scope.catalog.feeds(dag_id)):
        feeds[feed.wait.dag_id].append(feed)
    while scope.unfollowed:
        dag_id, fire = scope.unfollowed.popitem()[0]
        for feed in feeds[dag_id]:
            if feed.is_affected_by(scope.cycles[dag_id][fire]):
                _follow(scope, feed, fire)
        if not scope.unfollowed:
            scope.widen_locked_tables()


def _follow(scope: Scope, feed: Feed, fire: datetime) -> None:
    """Add the cycles that wait, through this feed, for the upstream cycle that fires at `fire`."""
    down, wait = feed.down.pipeline, feed.wait
    chosen: dict[str, Reason] = {}
    tasks: Tasks = None
    if table := down.table:
        node = next((node for node in table.nodes if node.checker == wait.checker), None)
        readers = {name for names in wait.reads.values() for name in names} if wait.reads else None
        names = readers or [field.name for field in (node.fields if node else table.fields.values())]
        chosen = with_node_mates(table, dict.fromkeys(names, "downstream"))
        tasks = node_tasks(down, chosen) if node else None
    is_paused = scope.world.is_paused(down.dag_id) and down.dag_id not in scope.request.downstream
    for later in scope.catalog.awaiting(down, wait, fire):
        if later > scope.world.now:
            break
        cycle = down.dag_id, later
        if not down.has_tasks_on(later) or not (scope.is_scheduled_or_has_run(down, later) or down.is_set_off):
            why = (
                "it is manual and never ran there"
                if down.timing and down.timing.manual
                else "that is outside its own dates"
            )
            scope.add_note(cycle, f"is left out on {{dates}}: {why}.")
        elif is_paused and not scope.world.run(down, later):  # it has no old data, so it is no reason to refuse
            scope.add_note(cycle, "is left out on {dates}: it is paused and never ran there.")
        else:
            scope.record_fields(down, chosen)
            scope.add(cycle, tasks)
