"""The routes behind `status`, `repair` and `mark`."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, Response
from pydantic_core import to_json

from airflow_jm_provider.core.backfill.marking import Mark
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.backfill_service import BackfillService
from airflow_jm_provider.web.routes.backfills import Fingerprint, Json, PerGroup, Person, Token, plan, start
from airflow_jm_provider.web.status_service import StatusService

router = APIRouter()


@router.get("/status")
def status(
    visitor: VisitorDep,
    dag: Annotated[list[str] | None, Query()] = None,
    first: Annotated[str | None, Query(alias="from")] = None,
    last: Annotated[str | None, Query(alias="to")] = None,
    fold: bool = False,
) -> Response:
    """The state of each cycle in the range, and the root causes."""
    return Response(to_json(StatusService(visitor).status(dag or (), first, last, fold)), media_type="application/json")


@router.post("/repair")
def repair(
    visitor: VisitorDep,
    body: Json,
    dry_run: Annotated[bool, Query(alias="dryRun")] = False,
    per_group: PerGroup = None,
    person: Person = None,
    fingerprint: Fingerprint = None,
    token: Token = None,
) -> Response:
    """Start the backfill that mends these cycles or, with `dryRun`, give its plan."""
    request = Request.to_repair(body).dump()
    return plan(visitor, request, per_group) if dry_run else start(visitor, request, person, fingerprint, token)


@router.post("/mark")
def mark(visitor: VisitorDep, body: Json, person: Person = None) -> Response:
    """Declare cycles done without running them."""
    user = BackfillService(visitor, person).person.name
    return JSONResponse({"marked": StatusService(visitor).mark(Mark.parse(body), user)})
