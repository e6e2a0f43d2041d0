"""Pipelines: the list, one in detail, and what one of its cycles waits for."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.catalog.explain import describe_cycles, explain
from airflow_jm_provider.core.catalog.overview import describe_activities
from airflow_jm_provider.core.cycles.times import parse_time, utcnow
from airflow_jm_provider.core.tables.preview import describe
from airflow_jm_provider.hooks.sources import remote_schedule
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.listing import FilterDep, Limit, Listing, Offset, page_of

router = APIRouter()


@router.get("/pipelines")
def list_pipelines(
    visitor: VisitorDep,
    wanted: FilterDep,
    only: Annotated[list[str] | None, Query()] = None,
    broken: bool = False,
    limit: Limit = 50,
    offset: Offset = 0,
) -> JSONResponse:
    """One page of the pipelines that match. With `broken`, those whose file is broken are included."""
    listing = Listing(visitor, broken)
    shown, place = page_of([each for each in listing.matching(wanted) if only is None or each in only], offset, limit)
    rows = listing.rows(shown)
    return JSONResponse({**place, **listing.choices(), "pipelines": rows, "broken": listing.broken_files()})


@router.get("/pipelines/{dag_id}")
def show(visitor: VisitorDep, dag_id: str, broken: bool = False) -> JSONResponse:
    """One pipeline with its activities. Its definition and code are null unless the user may read code."""
    listing = Listing(visitor, broken and dag_id not in visitor.dags)
    pipeline, code = listing.pipeline(dag_id), visitor.may_read_code(dag_id)
    document, timing = pipeline.document, pipeline.timing
    words = partial(describe_cycles, listing.catalog, dag_id, year=utcnow().year)
    return JSONResponse(
        {
            **listing.rows([dag_id])[0],
            "mayReadCode": code,
            "definition": document.text if document and document.text and code else None,
            "parameters": timing and timing.parameters,
            "yesterday": timing and str(timing.schedule.yesterday(utcnow())),
            "activities": [
                {**row, "waits": visitor.redact_json(row["waits"])}
                for row in describe_activities(pipeline, words, code)
            ],
            "unresolved": visitor.redact_json(
                [str(each) for each in listing.catalog.unresolved if each.dag_id == dag_id]
            ),
            "table": pipeline.table and describe.table_details(pipeline.table, code),
        }
    )


@router.get("/explain")
def explain_cycle(visitor: VisitorDep, dag: str, at: str | None = None) -> JSONResponse:
    """What the cycle that holds the time `at` waits for."""
    Listing(visitor, broken=False).pipeline(dag)
    explained = explain(visitor.catalog, dag, parse_time(at) if at else utcnow(), remote_schedule)
    return JSONResponse(visitor.redact_json(explained))
