"""Pipelines as JSON, for lists and graphs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import zone_name
from airflow_jm_provider.core.spec.pipeline import PipelineSpec


@dataclass(frozen=True)
class Overview:
    row: dict[str, Any]
    #: What a search looks through.
    words: str


def overview_of(pipeline: Pipeline, airflow_owners: str, python_file: str | None) -> Overview:
    document, timing = pipeline.document, pipeline.timing
    spec = document.model.spec if document else None
    priority = spec and spec.airflow and spec.airflow.priority_weight
    row: dict[str, Any] = {
        "dagId": pipeline.dag_id,
        "name": pipeline.name,
        "displayName": spec and spec.display_name,
        "description": spec and spec.description,
        "type": "pipeline" if document else "python",
        "projectId": document and document.model.metadata.project_id,
        "owners": sorted({owner.strip() for owner in airflow_owners.split(",")} - {"", "airflow"}),
        "priorities": [] if priority is None else [priority],
        "schedule": timing and ("manual" if timing.manual else str(timing.schedule)),
        "frequency": timing and timing.schedule.frequency.label,
        "timezone": timing and zone_name(timing.schedule.tz),
        "startDate": timing and timing.start and timing.start.isoformat(),
        "file": document.source.name if document else python_file,
        "activityCount": len(pipeline.tasks),
    }
    words = [row[key] for key in ("dagId", "displayName", "description")] + (spec.tags if spec else [])
    if table := pipeline.table:
        from airflow_jm_provider.core.tables.describe import summary

        row |= {**summary(table), "type": table.spec.table_type}
        words += [row["businessUnit"], *table.fields]
    return Overview(row, " ".join(filter(None, words + row["owners"])).casefold())


def activities(pipeline: Pipeline) -> list[dict[str, Any]]:
    spec = pipeline.document.model.spec if pipeline.document else None
    written = {activity.name: activity for activity in spec.activities} if isinstance(spec, PipelineSpec) else {}
    waits = {name: [f"{w.label} {w.span}" for w in own] for name, own in pipeline.waits_by_checker().items()}
    rows = []
    for name, upstream in pipeline.tasks.items():
        activity = written.get(name)
        kind = activity.type if activity else "checker" if name in waits else "node" if pipeline.table else "task"
        position = activity and activity.position and activity.position.model_dump()
        rows.append({"name": name, "type": kind, "after": upstream, "position": position, "waits": waits.get(name, [])})
    return rows
