"""Who is logged in, and whether the deployment is ready."""

from __future__ import annotations

from collections.abc import Iterator

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from airflow_jm_provider import __version__
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID
from airflow_jm_provider.hooks.settings import project_connections, ui_prefix, unread_state_backends
from airflow_jm_provider.web.access import Visitor, VisitorDep
from airflow_jm_provider.web.noted_rights import finds_users
from airflow_jm_provider.web.watch_health import describe_watch

router = APIRouter()


@router.get("/session")
def session(visitor: VisitorDep) -> JSONResponse:
    """What the page and `doctor` need to know about the user and the deployment."""
    controller = visitor.dags.get(CONTROLLER_DAG_ID)
    return JSONResponse(
        {
            "version": __version__,
            "user": visitor.user.get_name(),
            "mayRun": visitor.may_run_anything,
            "airflow": ui_prefix(),
            "controller": None if not controller else "paused" if controller.is_paused else "ready",
            "rights": "looked up by name" if finds_users() else "noted as they trigger it",
            "unreadBackends": unread_state_backends(),
            "connections": sorted({*project_connections().values(), *_connections(visitor)}),
        }
    )


@router.get("/session/watch")
def watch(visitor: VisitorDep) -> JSONResponse:
    return JSONResponse(describe_watch(visitor))


def _connections(visitor: Visitor) -> Iterator[str]:
    for dag_id, card in visitor.definitions.cards.items():
        if dag_id in visitor.readable:
            yield from card.connections
