"""Planning, starting, listing, stopping and resuming backfills."""

from __future__ import annotations

from typing import Annotated, Any
from uuid import uuid4

from fastapi import APIRouter, Body, Header, Query
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.backfill.planner import downstream_choices
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.backfill_estimate import estimate_plan
from airflow_jm_provider.web.backfill_service import BackfillService
from airflow_jm_provider.web.backfill_status import details, summary

router = APIRouter()


Json = Annotated[Any, Body()]
PerGroup = Annotated[int | None, Query(alias="perLane", ge=0)]
#: The command line logs in as `jm_default`, so it names the person at the keyboard here.
Person = Annotated[str | None, Query(alias="by", max_length=100)]
#: The fingerprint of the plan that the user has confirmed.
Fingerprint = Annotated[str | None, Query(alias="plan")]
Token = Annotated[str | None, Header(alias="Idempotency-Key", pattern=r"^[A-Za-z0-9-]{8,64}$")]


@router.post("/plan")
def plan(visitor: VisitorDep, body: Json, per_group: PerGroup = None) -> JSONResponse:
    """The plan of a request. Nothing is started."""
    made = BackfillService(visitor).preview(Request.parse(body))
    return JSONResponse({**made.describe(per_group), "estimate": estimate_plan(visitor, made)._asdict()})


@router.post("/downstream")
def downstream(visitor: VisitorDep, body: Json) -> JSONResponse:
    """The downstream pipelines that a request could include, each with its number of steps."""
    request = Request.parse(body)
    counts = downstream_choices(visitor.catalog, request, BackfillService(visitor).world(request))
    shown = [dag_id for dag_id in counts if dag_id in visitor.readable]
    rows = [{"dagId": dag_id, "steps": counts[dag_id], "paused": visitor.dags[dag_id].is_paused} for dag_id in shown]
    return JSONResponse({"downstream": rows})


@router.get("/backfills")
def list_backfills(
    visitor: VisitorDep,
    dag: str | None = None,
    name: str | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> JSONResponse:
    """One page of the backfills that the user may see, the newest first."""
    service = BackfillService(visitor)
    matching = [
        b
        for b in service.visible()
        if dag in (None, b.task.dag_id, *b.header["dags"], *b.header["request"]["targets"])
        and name in (None, b.header["name"])
    ]
    page = service.store.load_details(matching[offset:][:limit])
    return JSONResponse({"total": len(matching), "backfills": [summary(visitor, backfill) for backfill in page]})


@router.post("/backfills")
def start(
    visitor: VisitorDep,
    body: Json,
    person: Person = None,
    fingerprint: Fingerprint = None,
    token: Token = None,
) -> JSONResponse:
    """Start a backfill. Requests with the same token start only one."""
    backfill = BackfillService(visitor, person).start(Request.parse(body), token or uuid4().hex, fingerprint)
    return JSONResponse(summary(visitor, backfill), 201)


@router.post("/backfills/{backfill_id}/stop")
def stop(visitor: VisitorDep, backfill_id: str, kill: bool = False, person: Person = None) -> JSONResponse:
    """Ask a backfill to stop after its running steps or, with `kill`, to fail them too."""
    return JSONResponse(summary(visitor, BackfillService(visitor, person).stop(backfill_id, kill)))


@router.post("/backfills/{backfill_id}/resume")
def resume(visitor: VisitorDep, backfill_id: str, person: Person = None) -> JSONResponse:
    """Continue a backfill that was stopped or has failed."""
    return JSONResponse(summary(visitor, BackfillService(visitor, person).resume(backfill_id)))


@router.get("/backfills/{backfill_id}")
def status(visitor: VisitorDep, backfill_id: str, per_group: PerGroup = None) -> JSONResponse:
    """A backfill's plan, with the state of each step."""
    service = BackfillService(visitor)
    backfill = service.find(backfill_id)
    return JSONResponse(details(visitor, backfill, service.store.plan(backfill), per_group))
