"""The route that says whether deadlines will be met."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic_core import to_json

from airflow_jm_provider.core.cycles.times import parse_date
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.deadline_service import DeadlineService

router = APIRouter()


@router.get("/deadlines")
def deadlines(
    visitor: VisitorDep,
    dag: Annotated[list[str] | None, Query()] = None,
    date: str | None = None,
    paths: bool = False,
) -> Response:
    """Today's deadlines or those of one date, each with its estimate, its cause and, if asked, its critical path."""
    answer = DeadlineService(visitor).deadlines(dag or (), parse_date(date) if date else None, paths)
    return Response(to_json(answer), media_type="application/json")
