"""What a backfill's operator and trigger ask."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.backfill_service import BackfillService
from airflow_jm_provider.web.backfill_status import summary
from airflow_jm_provider.web.store.runs import active_runs, missed_firings

router = APIRouter()


class _Admission(BaseModel):
    task: Task
    attempt: int
    request: Any


@router.post("/backfills/admit")
def admit(visitor: VisitorDep, body: _Admission) -> JSONResponse:
    service = BackfillService(visitor)
    backfill = service.admit(body.task, body.attempt, Request.parse(body.request))
    return JSONResponse({**summary(backfill), "notes": service.store.plan(backfill).notes})


@router.get("/active")
def active(visitor: VisitorDep, dag: Annotated[list[str] | None, Query()] = None) -> JSONResponse:
    """What a controller asks several times a second. Airflow's own list of runs loads every task of each."""
    runs = active_runs(visitor.session, dag or ())
    readable = set(filter(visitor.may_read, {dag_id for dag_id, _ in runs}))
    return JSONResponse([run for run in runs if run[0] in readable])


@router.get("/missed")
def missed(visitor: VisitorDep, dag: str, since: datetime) -> JSONResponse:
    firings = missed_firings(visitor.session, visitor.pipeline(dag), to_utc(since)) if dag in visitor.dags else []
    return JSONResponse([[moment.isoformat() for moment in pair] for pair in firings])
