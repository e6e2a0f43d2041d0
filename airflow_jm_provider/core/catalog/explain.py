"""What one cycle of a pipeline waits for."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import Any

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.catalog.wording import describe_wait
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import in_zone
from airflow_jm_provider.core.errors import JmError


def explain(
    catalog: Catalog, dag_id: str, at: datetime, elsewhere: Callable[[Wait], Schedule | None] = lambda _: None
) -> dict[str, Any]:
    """List the upstream cycles that the pipeline's cycle at the time `at` waits for, as JSON.

    `elsewhere` gives the schedule of an upstream in another deployment.
    """
    pipeline = catalog[dag_id]
    if not pipeline.timing:
        raise JmError(f"`{dag_id}` has no time schedule, so it has no cycles")
    down = pipeline.schedule
    fire = down.cycle_at(in_zone(at, down.tz))
    awaits, waits = [], []
    for wait in pipeline.waits:
        remote = elsewhere(wait) if wait.project_id in catalog.remote_projects else None
        if known := catalog.upstream(wait):
            up, cycles = known.schedule, catalog.awaited(pipeline, wait, fire)
        else:
            up = remote or wait.stated_schedule(down) or wait.assumed_schedule(down)
            cycles = wait.awaited(down, up, fire) if wait.kind == "checker" else []
        names = {"checker": wait.checker or f"({wait.kind})", "dagId": wait.dag_id, "activity": wait.activity}
        waits.append({**names, "cycles": describe_cycles(catalog, dag_id, wait, fire.year, remote)})
        awaits += [
            {
                **names,
                "fireTime": up.local(cycle).isoformat(),
                "businessTime": up.business_time(cycle).isoformat(),
                "scheduleAssumed": not (known or remote or wait.cron),
            }
            for cycle in cycles
        ]
    return {
        "dagId": dag_id,
        "frequency": down.frequency.label,
        "fireTime": down.local(fire).isoformat(),
        "businessTime": down.business_time(fire).isoformat(),
        "waits": waits,
        "awaits": awaits,
        "unresolved": [str(link) for link in catalog.unresolved if link.ends[1] == dag_id],
    }


def describe_cycles(catalog: Catalog, dag_id: str, wait: Wait, year: int, remote: Schedule | None = None) -> str:
    """In plain words, the upstream cycles that one wait of a pipeline is for, such as "the last 7 days".

    `remote` is the schedule of an upstream in another deployment, if it is known.
    """
    down = catalog[dag_id].timing if dag_id in catalog.pipelines else None
    if known := catalog.upstream(wait):
        return describe_wait(wait, down, known.timing, year)
    stated = remote or (down and wait.stated_schedule(down.schedule))
    return describe_wait(wait, down, Timing(stated) if stated else None, year)
