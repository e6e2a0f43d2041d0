"""Describes pipelines as JSON for lists and graphs, and filters those lists."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.times import zone_name
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.pipeline import BaseActivity, PipelineSpec, Shell, Sql

#: Finds the names of tables in SQL. It is accurate enough for a search, and far quicker than parsing every query.
_TABLE_IN_SQL = re.compile(
    r"\b(?:from|join|into|update|table(?:\s+if\s+(?:not\s+)?exists)?)\s+([\w.\"`]+)", re.IGNORECASE
)


class Labels(NamedTuple):
    """The names, owners and tags that Airflow has recorded for a DAG."""

    display_name: str | None
    description: str | None
    #: The owners, separated by commas.
    owners: str
    file: str | None
    tags: list[str]


@dataclass(frozen=True)
class Overview:
    """A pipeline's row in a list."""

    row: dict[str, Any]
    #: The lower-case text that a search looks through.
    words: str


class Filter(NamedTuple):
    """The filters of a list of pipelines. One that is empty matches everything."""

    search: str = ""
    kind: str = ""
    project: str = ""
    owner: str = ""

    def matches(self, overview: Overview) -> bool:
        """Return whether the pipeline passes every filter, and its text has every word of the search."""
        return (
            all(word in overview.words for word in self.search.casefold().split())
            and self.kind in ("", overview.row["type"])
            and self.project in ("", str(overview.row["projectId"]))
            and self.owner in ("", *overview.row["owners"])
        )


def overview_of(pipeline: Pipeline, labels: Labels) -> Overview:
    """Make a pipeline's overview. `labels` supply what a Python DAG has no document for."""
    document, timing = pipeline.document, pipeline.timing
    spec = document.model.spec if document else None
    priority = spec and spec.airflow and spec.airflow.priority_weight
    row: dict[str, Any] = {
        "dagId": pipeline.dag_id,
        "name": pipeline.name,
        "displayName": spec.display_name if spec else labels.display_name,
        "description": spec.description if spec else labels.description,
        "type": "pipeline" if document else "python",
        "projectId": document and document.model.metadata.project_id,
        "owners": owners_of(labels.owners),
        "priorities": [] if priority is None else [priority],
        "schedule": _schedule_of(pipeline),
        "frequency": timing and timing.schedule.frequency.label,
        "timezone": timing and zone_name(timing.schedule.tz),
        "startDate": timing and timing.start and timing.start.isoformat(),
        "file": document.source.name if document else labels.file,
        "activityCount": len(pipeline.tasks),
        "deadline": pipeline.deadline and pipeline.deadline.text,
    }
    words = [row[key] for key in ("dagId", "displayName", "description")] + (spec.tags if spec else labels.tags)
    words += _tables_named(pipeline)
    if table := pipeline.table:
        from airflow_jm_provider.core.tables.preview.describe import table_overview  # noqa: PLC0415 (loading)

        row |= {**table_overview(table), "type": table.spec.table_type}
        words += [row["businessUnit"], *table.fields]
    return Overview(row, " ".join(filter(None, words + row["owners"])).casefold())


def _schedule_of(pipeline: Pipeline) -> str | None:
    if not (timing := pipeline.timing):
        return None
    if pipeline.is_set_off:
        return f"set off by {'assets' if pipeline.set_off_links[0].declared.asset else 'a trigger'} ({timing.schedule})"
    return "manual" if timing.manual else str(timing.schedule)


def owners_of(recorded: str) -> list[str]:
    """Split Airflow's comma-separated owners, and leave out its default owner, "airflow"."""
    return sorted({owner.strip() for owner in recorded.split(",")} - {"", "airflow"})


def _tables_named(pipeline: Pipeline) -> Iterator[str]:
    """Yield the tables that the pipeline reads or writes."""
    document = pipeline.document
    if pipeline.table:
        yield from (*pipeline.table.raw_names, *(upstream.name for upstream in pipeline.table.upstreams.values()))
    elif document:
        spec: PipelineSpec = document.model.spec
        for part in (spec, *spec.activities):
            yield from (dataset.name for dataset in (*part.data_inputs, *part.data_outputs))
            if isinstance(part, Sql):
                yield from _TABLE_IN_SQL.findall(document.sql_of(part))


def describe_activities(pipeline: Pipeline, words: Callable[[Wait], str], with_code: bool) -> list[dict[str, Any]]:
    """Describe each task of the pipeline as JSON: its type, the tasks before it, and what it waits for."""
    spec = pipeline.document.model.spec if pipeline.document else None
    written = {activity.name: activity for activity in spec.activities} if isinstance(spec, PipelineSpec) else {}
    waits = {name: [f"{w.label}: {words(w)}" for w in own] for name, own in pipeline.waits_by_checker().items()}
    rows = []
    for name, upstream in pipeline.tasks.items():
        activity = written.get(name)
        kind = activity.type if activity else "checker" if name in waits else "node" if pipeline.table else "task"
        position = activity and activity.position and activity.position.model_dump()
        code = _code_of(activity, pipeline.document) if with_code and pipeline.document else None
        rows.append(
            {
                "name": name,
                "type": kind,
                "after": upstream,
                "position": position,
                "waits": waits.get(name, []),
                "code": code,
            }
        )
    return rows


def _code_of(activity: BaseActivity | None, document: Document[Any]) -> str | None:
    if isinstance(activity, Sql):
        return document.sql_of(activity)
    return activity.command if isinstance(activity, Shell) else None
