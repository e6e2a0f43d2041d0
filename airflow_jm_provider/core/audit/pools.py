"""Finds sensors that hold a slot while they wait, and that together can hold every slot of a pool."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from airflow_jm_provider.core.audit.findings import Finding
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.declared import Declared, Traits
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.errors import plural
from airflow_jm_provider.core.graph import reachable


def find_full_pools(catalog: Catalog, paused: Collection[str], slots: Mapping[str, int]) -> Iterator[Finding]:
    """Yield a finding for each such sensor, assuming one run of each DAG that is not paused.

    `slots` has the size of each pool, which is negative if it has no limit.
    """
    pokers: defaultdict[str, list[tuple[Pipeline, Declared]]] = defaultdict(list)
    for pipeline in (p for p in catalog.pipelines.values() if p.dag_id not in paused):
        for sensor in (each for each in pipeline.declared if each.pokes):
            pokers[_traits(pipeline, sensor.task).pool].append((pipeline, sensor))
    for pool, own in pokers.items():
        names = {(pipeline.dag_id, sensor.task) for pipeline, sensor in own}
        # A sensor behind another starts only when that one has given its slot back.
        first = [(p, s) for p, s in own if not any((p.dag_id, t) in names for t in reachable(p.tasks, [s.task]))]
        held = sum(_traits(pipeline, sensor.task).slots for pipeline, sensor in first)
        if 0 <= slots.get(pool, -1) <= held:
            hangs = any(_upstream_needs_pool(catalog, pipeline, sensor, pool) for pipeline, sensor in first)
            message = (
                f"Poking sensors can hold {plural(held, 'slot')} of the pool `{pool}`, which has {slots[pool]}, "
                f"so that {'what they wait for cannot' if hangs else 'nothing else in it can'} run. "
                'Write `mode="reschedule"` or `deferrable=True`.'
            )
            yield from (Finding(pipeline.dag_id, sensor.task, "pool-full", message, hangs) for pipeline, sensor in own)


def _traits(pipeline: Pipeline, task: str) -> Traits:
    return pipeline.traits.get(task, Traits())


def _upstream_needs_pool(catalog: Catalog, pipeline: Pipeline, sensor: Declared, pool: str) -> bool:
    """Return whether a DAG that the sensor waits for has a task in the pool."""
    awaited = {sensor.dag_id, *(wait.dag_id for wait in pipeline.waits if wait.checker == sensor.task)}
    upstreams = [catalog.pipelines[dag_id] for dag_id in awaited if dag_id and dag_id in catalog.pipelines]
    return any(_traits(up, task).pool == pool for up in upstreams for task in up.tasks)
