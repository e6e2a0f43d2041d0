"""The application under /jm/. Every route, the static files included, needs Airflow's login."""

from __future__ import annotations

from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse

from airflow_jm_provider.core.errors import Conflict, JmError, NotFound, Refused
from airflow_jm_provider.web.access import LoginRequired
from airflow_jm_provider.web.routes import (
    audit,
    backfills,
    controller,
    deadlines,
    graph,
    grid,
    pipelines,
    retention,
    session,
    status,
    tables,
    waiting,
)

_FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
_STATUSES: dict[type[JmError], int] = {NotFound: 404, Conflict: 409, Refused: 403}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}

app = FastAPI(dependencies=[LoginRequired], openapi_url=None)
for module in (
    *(session, grid, graph, pipelines, tables, backfills, controller),
    *(waiting, status, deadlines, retention, audit),
):
    app.include_router(module.router, prefix="/api")


@app.exception_handler(JmError)
def _refusal(request: Request, error: JmError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, _STATUSES.get(type(error), 422))


@app.get("/")
def page() -> FileResponse:
    return static_file("index.html")


@app.get("/static/{name}")
def static_file(name: str) -> FileResponse:
    if name not in _FILES:
        raise NotFound("no such file")
    return FileResponse(_FILES[name], headers=_HEADERS)
