"""The graph around one pipeline, and the states of its boxes on a business date."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.catalog.explain import describe_cycles
from airflow_jm_provider.core.cycles.dates import latest_date
from airflow_jm_provider.core.cycles.times import DAY, parse_date, utcnow
from airflow_jm_provider.core.status.grid import count_states_by_date
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.listing import Listing
from airflow_jm_provider.web.status_service import StatusService

router = APIRouter()

_MAX_BOXES = 300

Levels = Annotated[int, Query(ge=0, le=50)]


@router.get("/graph")
def graph(visitor: VisitorDep, dag: str, up: Levels = 1, down: Levels = 1) -> JSONResponse:
    """The pipelines within so many levels of one.

    It has every edge that touches one of them, so that the page can merge the answers for several pipelines.
    """
    listing, now = Listing(visitor), utcnow()
    centre, links, hidden = listing.pipeline(dag), listing.catalog.links, visitor.hidden
    found = links.around(centre.dag_id, up, down, hidden)
    shown = found[:_MAX_BOXES]
    pairs = {(other, dag_id) for dag_id in shown for other in links.parents.get(dag_id, ())}
    pairs |= {(dag_id, other) for dag_id in shown for other in links.children.get(dag_id, ())}
    known = [dag_id for dag_id in shown if dag_id in listing.catalog.pipelines]
    outside = [
        {"dagId": dag_id, "name": dag_id, "type": "external", "broken": listing.fault(dag_id)}
        for dag_id in shown
        if dag_id not in known
    ]
    words = partial(describe_cycles, listing.catalog, year=now.year)
    return JSONResponse(
        {
            "nodes": [*listing.rows(known), *outside],
            "edges": [links.describe(*pair, words) for pair in sorted(pairs) if hidden.isdisjoint(pair)],
            "truncated": len(found) > len(shown),
            "latestDate": str(latest_date(centre.schedule, now) if centre.timing else now.date() - DAY),
        }
    )


@router.get("/graph/states")
def states(visitor: VisitorDep, dag: Annotated[list[str], Query()], date: str) -> JSONResponse:
    """How many of each pipeline's cycles are in each state on one business date, as in a cell of the grid.

    This is a route of its own because it may wait for a warehouse, and the graph should not.
    """
    visitor.must_read(dag)
    service, loaded, day = StatusService(visitor), visitor.catalog.pipelines, str(parse_date(date))
    _, cycles = service.select([loaded[dag_id] for dag_id in dict.fromkeys(dag) if dag_id in loaded], day, day)
    cells = count_states_by_date(service.verdicts, filter(service.verdicts.exists, cycles))
    errors = visitor.redact_json(service.verdicts.stale.errors)
    return JSONResponse({"cells": {dag_id: own[day] for dag_id, own in cells.items()}, "errors": errors})
