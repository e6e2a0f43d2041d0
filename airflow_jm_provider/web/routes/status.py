"""What is wrong, mending it, and declaring it done."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic_core import to_json

from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.status_service import StatusService

router = APIRouter()


@router.get("/status")
def status(
    visitor: VisitorDep,
    dag: Annotated[list[str] | None, Query()] = None,
    first: Annotated[str | None, Query(alias="from")] = None,
    last: Annotated[str | None, Query(alias="to")] = None,
) -> Response:
    service = StatusService(visitor)
    return Response(to_json(service.status(service.named(dag or ()), first, last)), media_type="application/json")
