"""Checkers that are waiting now."""

from __future__ import annotations

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.status.delays import Delays
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.status_service import StatusService
from airflow_jm_provider.web.store.checkers import waiting_checkers

router = APIRouter()

_MAX_SHOWN = 500
_HIDDEN = {"dagId": None, "activity": None, "runId": None, "remedy": None, "status": "waiting", "state": "waiting"}


@router.get("/waiting")
def waiting(visitor: VisitorDep, dag: str | None = None) -> JSONResponse:
    """Each waiting checker with what it awaits and the root causes of its delay. Hidden DAGs are not named."""
    checkers = [checker for checker in waiting_checkers(visitor.session) if checker["dagId"] in visitor.readable]
    matching = [checker for checker in checkers if dag in (None, checker["dagId"])]
    rows = Delays(StatusService(visitor).report, checkers).describe(matching[:_MAX_SHOWN])
    for row in rows:
        for key in ("awaits", "roots"):
            row[key] = [{**each, **_HIDDEN} if each["dagId"] in visitor.hidden else each for each in row[key]]
    return JSONResponse({"total": len(matching), "checkers": visitor.redact_json(rows)})
