"""Finds the mistakes that only show when the documents of a folder are read together."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.offsets import Offsets, awaited_cycles, awaits_offset_zero
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.errors import JmError, nearest, suggest
from airflow_jm_provider.core.graph import find_loop
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.problems import Finding

_SAMPLED_CYCLES = 7
_MAX_LOOPS = 20
_MAX_SUGGESTIONS = 50  # each compares a name with every other
_WHOLE_RUN = ""


def lint(catalog: Catalog, now: datetime, problems: Loaded) -> None:
    """Add errors and warnings to `problems` for missing upstreams, loops, and checkers that give up too early."""

    @cache
    def lag(down: Schedule, up: Schedule, offsets: Offsets) -> timedelta:
        fires = [down.shift(down.after(now), n) for n in range(_SAMPLED_CYCLES)]
        return max(awaited_cycles(down, up, offsets, fire)[-1] - fire for fire in fires)

    @cache
    def guess(dag_id: str) -> str | None:
        return nearest(dag_id, catalog.pipelines, 0.75) if guess.cache_info().currsize < _MAX_SUGGESTIONS else None

    def check(pipeline: Pipeline, wait: Wait) -> Iterator[Finding]:
        if wait.broken:
            yield Finding(
                wait.location, f"whatever reads this source will wait until {wait.broken} is fixed", warning=True
            )
            return
        known = catalog.upstream(wait)
        if not known and not wait.cron and wait.project_id not in catalog.remote_projects and _by_name(pipeline, wait):
            advice = f"did you mean `{name}`? If" if (name := guess(wait.dag_id)) else "if"
            message = f"this folder has no pipeline `{wait.dag_id}`; {advice} it is a Python DAG, write `dagId`"
            yield Finding(wait.location, message, warning=True)
        if known and wait.activity and wait.activity not in known.tasks:
            is_group = wait.activity in known.groups
            advice = "; it is a task group, so write `group`" if is_group else suggest(wait.activity, known.tasks)
            yield Finding((*wait.location, "name"), f"`{wait.dag_id}` has no activity `{wait.activity}`{advice}")
        if known and wait.group and wait.group not in known.groups:
            message = f"`{wait.dag_id}` has no task group `{wait.group}`{suggest(wait.group, known.groups)}"
            yield Finding((*wait.location, "group"), message)
        down = pipeline.schedule
        if wait.days or not (up := known.schedule if known else wait.stated_schedule(down)):
            return
        if up.frequency < down.frequency and wait.offsets == Offsets(whole=False):
            message = f"offset 0 is only one firing of the {up.frequency.label} `{wait.dag_id}`"
            yield Finding(wait.location, f"{message}; write `offsetsType: ALL` to wait for the whole cycle", True)
        budget = pipeline.budgets[wait.checker]
        lasts = timedelta(seconds=budget.interval * (budget.times - 1))
        try:
            if (late := lag(down, up, wait.offsets)) > lasts:
                message = f"the last check comes {lasts} after the firing, but `{wait.dag_id}` is only due after {late}"
                yield Finding(wait.location, f"{message}; raise `maxCheckTimes` or move a cron", warning=True)
        except JmError as error:
            yield Finding(wait.location, str(error))

    findings = [(p, f) for p in catalog.pipelines.values() for wait in p.waits for f in check(p, wait)]
    for pipeline, finding in [*findings, *_loops(catalog, now)]:
        if document := pipeline.document:
            problems.report(document.source, document.index, [finding])
    if catalog.tables:
        from airflow_jm_provider.core.catalog.readers import reads_by_pipeline  # noqa: PLC0415 (commands)

        list(reads_by_pipeline(catalog.pipelines.values(), problems))  # reports what it cannot read


def _by_name(pipeline: Pipeline, wait: Wait) -> bool:
    """Return whether the wait names a document. One that is written with `dagId` may mean any DAG."""
    spec = pipeline.document and pipeline.document.model.spec
    lists = [holder.depends_on for holder in (spec, *getattr(spec, "activities", ())) if holder and holder.depends_on]
    return all(upstream.dag_id != wait.dag_id for depends_on in lists for upstream in depends_on.upstreams)


def _loops(catalog: Catalog, now: datetime) -> Iterator[tuple[Pipeline, Finding]]:
    """Yield the loops of waits. They are sought among tasks, since pipelines may wait for each other's activities."""
    graph: dict[tuple[str, str], set[tuple[str, str]]] = {}
    waits = {}
    for dag_id, pipeline in catalog.pipelines.items():
        graph[dag_id, _WHOLE_RUN] = {(dag_id, task) for task in pipeline.tasks}
        for group, tasks in pipeline.groups.items():
            graph[dag_id, f"{group}.*"] = {(dag_id, task) for task in tasks}
        for task, upstream in pipeline.tasks.items():
            graph[dag_id, task] = {(dag_id, other) for other in upstream}
        for wait in pipeline.waits:
            if (up := catalog.upstream(wait)) and awaits_offset_zero(pipeline.schedule, up.schedule, wait.offsets, now):
                edge = (dag_id, wait.checker), (wait.dag_id, wait.part or _WHOLE_RUN)
                graph[edge[0]].add(edge[1])
                waits[edge] = pipeline, wait
    for _ in range(_MAX_LOOPS):
        loop = find_loop(graph)
        if not (edges := [edge for edge in pairwise(loop) if edge in waits]):
            return
        path = " > ".join([edges[0][0][0], *(waits[edge][1].label for edge in edges)])
        pipeline, wait = waits[edges[0]]
        message = f"these wait for each other in a loop within one cycle: {path}; give one `offsets: [-1]` or remove it"
        yield pipeline, Finding(wait.location, message)
        graph[edges[0][0]].remove(edges[0][1])
