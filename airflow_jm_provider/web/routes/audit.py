"""The audit: mistakes in the links between DAGs."""

from __future__ import annotations

from typing import Annotated

from airflow.models.pool import Pool
from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse
from sqlalchemy import select

from airflow_jm_provider.core.audit.audit import audit
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.listing import Listing

router = APIRouter()


@router.get("/audit")
def audit_links(visitor: VisitorDep, dag: Annotated[list[str] | None, Query()] = None) -> JSONResponse:
    """The findings for the named DAGs or, with none named, for all that the user may read."""
    named = {Listing(visitor, broken=False).pipeline(dag_id).dag_id for dag_id in dag or ()}
    paused = {dag_id for dag_id, row in visitor.dags.items() if row.is_paused}
    slots = {str(row.pool): row.slots for row in visitor.session.execute(select(Pool.pool, Pool.slots))}
    return JSONResponse(visitor.redact_json(audit(visitor.catalog, named or visitor.readable, paused, slots, utcnow())))
