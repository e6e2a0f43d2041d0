"""Finds the fewest tasks that must run again to make a cycle right."""

from __future__ import annotations

from collections.abc import Collection

from airflow_jm_provider.core.checks.states import FINISHED_TASK
from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.verdicts import Verdicts

#: The tasks of a cycle that run again. None means all of them.
Tasks = frozenset[str] | None


def tasks_to_rerun(
    verdicts: Verdicts, cycle: Cycle, only: Collection[str] | None = None, strict: bool = False
) -> Tasks:
    """Return the tasks to rerun: those that are stale or did not succeed, and all that come after them.

    `only` limits this to what those tasks need. With `strict`, a failed task in a green run counts too.
    """
    run, graph = verdicts.history.runs.get(cycle), verdicts.catalog[cycle[0]].tasks
    if not run:
        return None
    bad = set(stale.tasks) if (stale := verdicts.stale.of.get(cycle)) else set()
    if not run.finished:
        bad -= tasks_to_come(verdicts, cycle)
    elif run.state != "success" or strict:
        instances = [instance for instance in verdicts.history.instances(cycle) if instance.task in graph]
        broken = {instance.task for instance in instances if instance.state not in ("success", "skipped", "removed")}
        if run.state != "success":
            # Airflow skips what is left of a run that it gives up on.
            broken |= {i.task for i in instances if i.state == "skipped" and not (broken and i.started)}
            if not broken and only is None:
                return None
        bad |= broken
    if only is not None and not bad.issubset(only):
        wanted = bad.intersection(only)
        bad &= wanted | reachable(graph, wanted)
    tasks = verdicts.catalog.work(cycle[0]).with_downstream(bad)
    return None if tasks and tasks == graph.keys() else tasks


def tasks_to_come(verdicts: Verdicts, cycle: Cycle) -> frozenset[str]:
    """Return the tasks that an unfinished run has yet to start, and its checkers that have yet to pass."""
    if not (run := verdicts.history.runs.get(cycle)) or run.finished:
        return frozenset()
    checkers = verdicts.catalog.work(cycle[0]).checkers
    return frozenset(
        task
        for task, state, *_ in verdicts.history.instances(cycle)
        if state not in FINISHED_TASK and (task in checkers or state not in ("running", "deferred"))
    )
