"""The states of cycles as the page shows them: in the grid, for a selection, and for each pipeline's last cycles."""

from __future__ import annotations

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.catalog.links import Links
from airflow_jm_provider.core.cycles.dates import day_of
from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.status.grid import count_states_by_date, folded_roots
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.report import Report, Row
from airflow_jm_provider.core.status.states import STATES, WRONG
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.listing import FilterDep, Limit, Listing, Offset, page_of
from airflow_jm_provider.web.status_service import StatusService

router = APIRouter()

_MAX_DATES = 92
_SHOWN_ROOTS = 20
_SHOWN_CYCLES = 50
_RECENT_CYCLES = 14

First = Annotated[str | None, Query(alias="from")]
Last = Annotated[str | None, Query(alias="to")]
Dags = Annotated[list[str], Query()]


@router.get("/grid")
def grid(
    visitor: VisitorDep,
    wanted: FilterDep,
    first: First = None,
    last: Last = None,
    around: str | None = None,
    wrong: bool = False,
    limit: Limit = 50,
    offset: Offset = 0,
) -> JSONResponse:
    """One page of the grid's rows. The counts and the root causes cover all pipelines that match, on every page."""
    listing, service = Listing(visitor), StatusService(visitor)
    visitor.must_read([around] if around else [])
    timed = {dag_id for dag_id, pipeline in listing.catalog.pipelines.items() if pipeline.timing}
    matching = [dag_id for dag_id in listing.matching(wanted) if dag_id in timed]
    relations = _relations(listing.catalog.links, around) if around else {}
    if around:
        matching = [dag_id for dag_id in relations if dag_id in matching]
    loaded = visitor.catalog.pipelines
    span, cycles = service.select([loaded[dag_id] for dag_id in matching if dag_id in loaded], first, last)
    dates = [str(day_of(span.first) + n * DAY) for n in range((day_of(span.last) - day_of(span.first)).days + 1)]
    if len(dates) > _MAX_DATES:
        raise JmError(f"the grid shows up to {_MAX_DATES} dates at a time; choose a shorter range")
    cycles = list(filter(service.verdicts.exists, cycles))
    cells, roots = count_states_by_date(service.verdicts, cycles), folded_roots(service.report, cycles)
    with_problems = {dag_id for dag_id, own in cells.items() if any(cell.keys() & WRONG for cell in own.values())}
    shown, place = page_of([d for d in matching if not wrong or d in with_problems or d not in loaded], offset, limit)
    return JSONResponse(
        {
            **place,
            **listing.choices(),
            "from": dates[0],
            "to": dates[-1],
            "dates": dates,
            "rows": [
                {**row, "cells": cells.get(dag_id, {}), "relation": relations.get(dag_id)}
                for dag_id, row in zip(shown, listing.rows(shown), strict=True)
            ],
            "counts": Counter(service.verdicts.of(cycle).state for cycle in cycles),
            "wrong": sorted(with_problems),
            "roots": visitor.redact_json(roots[:_SHOWN_ROOTS]),
            "rootCount": len(roots),
            "errors": visitor.redact_json(service.verdicts.stale.errors),
            "unresolved": service.unresolved([around] if around else None),
            "broken": list(filter(None, [listing.fault(around)])) if around else listing.broken_files(),
        }
    )


@router.get("/grid/cycles")
def selected(visitor: VisitorDep, dag: Dags, first: First = None, last: Last = None) -> JSONResponse:
    """The selected cycles, the gravest first. Broken pipelines in the selection are skipped, having no verdict."""
    listing, service = Listing(visitor), StatusService(visitor)
    loaded = [dag_id for dag_id in dag if listing.pipeline(dag_id).dag_id in visitor.dags]
    if not loaded:
        listing.must_not_be_broken(dag[0])
    verdicts, pipelines = service.verdicts, service.named(loaded)
    states = {c: verdicts.of(c).state for c in service.select(pipelines, first, last)[1] if verdicts.exists(c)}
    shown = sorted(states, key=lambda cycle: STATES.index(states[cycle]))[:_SHOWN_CYCLES]
    rows = [_describe_cycle(service.report, cycle) for cycle in shown]
    return JSONResponse({"total": len(states), "counts": Counter(states.values()), "cycles": rows, "loaded": loaded})


@router.get("/recent")
def recent(visitor: VisitorDep, dag: Dags) -> JSONResponse:
    """The last cycles of each pipeline. This may wait for a warehouse, so it is not part of the list or the graph."""
    visitor.must_read(dag)
    service, loaded = StatusService(visitor), visitor.catalog.pipelines
    timed = [loaded[dag_id] for dag_id in dag if dag_id in loaded and loaded[dag_id].timing]
    own = {p.dag_id: [(p.dag_id, fire) for fire in p.schedule.recent(service.world.now, _RECENT_CYCLES)] for p in timed}
    service.verdicts.load(cycle for last in own.values() for cycle in last)
    exists, describe = service.verdicts.exists, service.report.cause
    rows = {
        d: [describe(c) if exists(c) else {**describe(c), "state": "none"} for c in last] for d, last in own.items()
    }
    return JSONResponse({"recent": rows})


def _describe_cycle(report: Report, cycle: Cycle) -> Row:
    """A cycle as JSON, with the task that has the log of its root cause."""
    verdicts, row = report.verdicts, report.cycle(cycle)
    if row["cause"] and row["cause"]["dagId"]:
        row["cause"] = {**row["cause"], "task": verdicts.of(verdicts.roots(cycle)[0]).task}
    return {**row, "hourly": not verdicts.catalog[cycle[0]].schedule.by_day}


def _relations(links: Links, dag_id: str) -> dict[str, str | None]:
    """The DAG's parents, the DAG itself and its children, in that order, each with its relation to the DAG."""
    parents = {other: "upstream" for other in sorted(links.parents.get(dag_id, ())) if other != dag_id}
    children = {other: "downstream" for other in sorted(links.children.get(dag_id, ())) if other != dag_id}
    return {**parents, dag_id: None, **children}
