"""Pipelines: the list, one in detail, and the graph around one."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.catalog.explain import explain
from airflow_jm_provider.core.catalog.overview import activities
from airflow_jm_provider.core.cycles.times import parse_time, utcnow
from airflow_jm_provider.core.tables.preview import describe
from airflow_jm_provider.hooks.sources import remote_schedule
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.listing import FilterDep, Limit, Listing, Offset, page_of

router = APIRouter()

_MAX_NODES = 300

Levels = Annotated[int, Query(ge=0, le=50)]


@router.get("/pipelines")
def list_pipelines(
    visitor: VisitorDep,
    wanted: FilterDep,
    only: Annotated[list[str] | None, Query()] = None,
    broken: bool = False,
    limit: Limit = 50,
    offset: Offset = 0,
) -> JSONResponse:
    listing = Listing(visitor, broken)
    shown, place = page_of([each for each in listing.matching(wanted) if only is None or each in only], offset, limit)
    rows = listing.rows(shown)
    return JSONResponse({**place, **listing.choices(), "pipelines": rows, "broken": listing.broken_files()})


@router.get("/pipelines/{dag_id}")
def show(visitor: VisitorDep, dag_id: str, broken: bool = False) -> JSONResponse:
    listing = Listing(visitor, broken and dag_id not in visitor.dags)
    pipeline, code = listing.pipeline(dag_id), visitor.may_read_code(dag_id)
    document, timing = pipeline.document, pipeline.timing
    return JSONResponse(
        {
            **listing.rows([dag_id])[0],
            "definition": document.text if document and document.text and code else None,
            "parameters": timing and timing.parameters,
            "yesterday": timing and str(timing.schedule.yesterday(utcnow())),
            "activities": [{**row, "waits": visitor.redact_json(row["waits"])} for row in activities(pipeline)],
            "unresolved": visitor.redact_json(
                [str(each) for each in listing.catalog.unresolved if each.dag_id == dag_id]
            ),
            "table": pipeline.table and describe.details(pipeline.table, code),
        }
    )


@router.get("/explain")
def explain_cycle(visitor: VisitorDep, dag: str, at: str | None = None) -> JSONResponse:
    Listing(visitor, broken=False).pipeline(dag)
    explained = explain(visitor.catalog, dag, parse_time(at) if at else utcnow(), remote_schedule)
    return JSONResponse(visitor.redact_json(explained))


@router.get("/graph")
def graph(visitor: VisitorDep, dag: str, up: Levels = 1, down: Levels = 1) -> JSONResponse:
    """The pipelines within so many levels, and every edge at one of them, so that answers can be laid together."""
    listing = Listing(visitor)
    links, hidden = listing.catalog.links, visitor.hidden
    found = links.around(listing.pipeline(dag).dag_id, up, down, hidden)
    shown = found[:_MAX_NODES]
    pairs = {(other, node) for node in shown for other in links.parents.get(node, ())}
    pairs |= {(node, other) for node in shown for other in links.children.get(node, ())}
    known = [node for node in shown if node in listing.catalog.pipelines]
    outside = [
        {"dagId": node, "name": node, "type": "external", "broken": listing.fault(node)}
        for node in shown
        if node not in known
    ]
    return JSONResponse(
        {
            "nodes": [*listing.rows(known), *outside],
            "edges": [links.describe(*pair) for pair in sorted(pairs) if hidden.isdisjoint(pair)],
            "truncated": len(found) > len(shown),
        }
    )
