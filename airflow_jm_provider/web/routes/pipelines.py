"""Pipelines: the list, one in detail, and the graph around one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any
from urllib.parse import quote

from airflow.sdk import conf
from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.catalog.explain import explain
from airflow_jm_provider.core.catalog.overview import Overview, activities, overview_of
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import DAY, parse_time, utcnow
from airflow_jm_provider.core.tables import describe
from airflow_jm_provider.web.access import Visitor, VisitorDep
from airflow_jm_provider.web.store.runs import deciding_runs

router = APIRouter()

_RECENT_CYCLES = 14
_MAX_NODES = 300

Levels = Annotated[int, Query(ge=0, le=50)]


@router.get("/pipelines")
def list_pipelines(
    visitor: VisitorDep,
    q: str = "",
    kind: Annotated[str, Query(alias="type")] = "",
    project: str = "",
    owner: str = "",
    only: Annotated[list[str] | None, Query()] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> JSONResponse:
    words = q.casefold().split()
    visible = [_overview(visitor, p) for dag_id, p in visitor.catalog.pipelines.items() if dag_id in visitor.readable]
    matching = [
        overview
        for overview in visible
        if all(word in overview.words for word in words)
        and kind in ("", overview.row["type"])
        and project in ("", str(overview.row["projectId"]))
        and (not owner or owner in overview.row["owners"])
        and (only is None or overview.row["dagId"] in only)
    ]
    broken = visitor.definitions.broken
    return JSONResponse(
        {
            "total": len(matching),
            "pipelines": _rows(visitor, (overview.row["dagId"] for overview in matching[offset:][:limit])),
            "projects": sorted({overview.row["projectId"] for overview in visible} - {None}),
            "owners": sorted({owner for overview in visible for owner in overview.row["owners"]}),
            "broken": [
                _broken(visitor, dag_id, errors) for dag_id, errors in broken.items() if dag_id in visitor.readable
            ],
        }
    )


@router.get("/pipelines/{dag_id}")
def show(visitor: VisitorDep, dag_id: str) -> JSONResponse:
    pipeline = visitor.pipeline(dag_id)
    document = pipeline.document
    return JSONResponse(
        {
            **_rows(visitor, [dag_id])[0],
            "definition": document.text if document and document.text and visitor.may_read_code(dag_id) else None,
            "yesterday": pipeline.timing and str(pipeline.schedule.day_of(utcnow()) - DAY),
            "activities": [{**row, "waits": visitor.veiled_json(row["waits"])} for row in activities(pipeline)],
            "table": pipeline.table and describe.details(pipeline.table),
        }
    )


@router.get("/explain")
def explain_cycle(visitor: VisitorDep, dag: str, at: str | None = None) -> JSONResponse:
    explained = explain(visitor.catalog, visitor.pipeline(dag).dag_id, parse_time(at) if at else utcnow())
    return JSONResponse(visitor.veiled_json(explained))


@router.get("/graph")
def graph(visitor: VisitorDep, dag: str, up: Levels = 1, down: Levels = 1) -> JSONResponse:
    """The pipelines within so many levels, and every edge at one of them, so that answers can be laid together."""
    links, hidden = visitor.catalog.links, visitor.hidden
    found = {visitor.pipeline(dag).dag_id: None}
    for levels, neighbours in ((up, links.parents), (down, links.children)):
        frontier = [dag]
        for _ in range(levels):
            reached = {other: None for node in frontier for other in neighbours.get(node, ()) if other not in hidden}
            frontier = [other for other in reached if other not in found]
            found |= reached
    shown = list(found)[:_MAX_NODES]
    pairs = {(other, node) for node in shown for other in links.parents.get(node, ())}
    pairs |= {(node, other) for node in shown for other in links.children.get(node, ())}
    known = [node for node in shown if node in visitor.catalog.pipelines]
    outside = [{"dagId": node, "name": node, "type": "external"} for node in shown if node not in known]
    return JSONResponse(
        {
            "nodes": [*_rows(visitor, known, cycles=1), *outside],
            "edges": [links.describe(*pair) for pair in sorted(pairs) if hidden.isdisjoint(pair)],
            "truncated": len(found) > len(shown),
        }
    )


def _broken(visitor: Visitor, dag_id: str, errors: list[dict[str, Any]]) -> dict[str, Any]:
    """An error's `source` is a line of the file."""
    file, code = errors[0]["file"], visitor.may_read_code(dag_id)
    shown = [{**e, "message": visitor.veiled(e["message"]), "source": e["source"] if code else ""} for e in errors]
    return {"dagId": dag_id, "file": file, "errors": shown, "editUrl": _edit_url(file)}


def _overview(visitor: Visitor, pipeline: Pipeline) -> Overview:
    cache = visitor.definitions.overviews
    if pipeline.dag_id not in cache:
        row = visitor.dags[pipeline.dag_id]
        cache[pipeline.dag_id] = overview_of(pipeline, row.owners or "", row.relative_fileloc)
    return cache[pipeline.dag_id]


def _rows(visitor: Visitor, dag_ids: Iterable[str], cycles: int = _RECENT_CYCLES) -> list[dict[str, Any]]:
    now, pipelines = utcnow(), [visitor.catalog.pipelines[dag_id] for dag_id in dag_ids]
    fires = {pipeline.dag_id: pipeline.schedule.recent(now, cycles) for pipeline in pipelines if pipeline.timing}
    runs = deciding_runs(visitor.session, ((p, fires[p.dag_id][0], fires[p.dag_id][-1]) for p in pipelines if p.timing))
    rows = []
    for pipeline in pipelines:
        dag_id, row = pipeline.dag_id, _overview(visitor, pipeline).row
        recent = [
            {
                "businessTime": pipeline.schedule.business_time(fire).isoformat(),
                "state": run.state if (run := runs[dag_id].get(fire)) else "none",
                "runId": run and run.run_id,
            }
            for fire in fires.get(dag_id, ())
        ]
        rows.append(
            {**row, "paused": visitor.dags[dag_id].is_paused, "recent": recent, "editUrl": _edit_url(row["file"])}
        )
    return rows


def _edit_url(file: str | None) -> str | None:
    template = conf.get("jm", "edit_url", fallback="") or ""
    return template.replace("{path}", quote(file)) if file and template.startswith(("https://", "http://")) else None
