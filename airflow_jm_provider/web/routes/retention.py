"""The route that a table's task calls before it removes old dates. Only the API server knows who still reads them."""

from __future__ import annotations

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Body
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.backfill.needed_dates import needed_dates
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.backfill_service import BackfillService
from airflow_jm_provider.web.listing import Listing
from airflow_jm_provider.web.store.expired_runs import delete_runs

router = APIRouter()


@router.post("/tables/{name}/release")
def release(
    visitor: VisitorDep, name: str, dates: Annotated[list[date], Body(embed=True, min_length=1)]
) -> JSONResponse:
    """Say which of these dates may be removed, and which pipeline still needs each of the others.

    The runs of the released dates are deleted, so that no checker takes those dates for done.
    """
    table, service = visitor.pipeline(name), BackfillService(visitor)
    visitor.must_delete_runs(name)
    service.store.lock()
    # A reader whose file is broken will need its dates once it is mended.
    needed = needed_dates(Listing(visitor).catalog, service.world(Request.parse({"targets": name})), table, dates)
    released = sorted(set(dates) - needed.keys())
    delete_runs(visitor.session, table, released, service.person.name)
    kept = {str(day): "a hidden DAG" if visitor.hides(dag_id) else f"`{dag_id}`" for day, dag_id in needed.items()}
    return JSONResponse({"released": list(map(str, released)), "kept": kept})
