"""The plugin. Every task process loads it, so the web application is only imported by its first request."""

from __future__ import annotations

from typing import Any

from airflow.sdk.plugins_manager import AirflowPlugin

from airflow_jm_provider.hooks.settings import ui_prefix
from airflow_jm_provider.runtime.macros import business_time, date
from airflow_jm_provider.timetable import PipelineTimetable

_BASE = f"{ui_prefix()}/jm"
_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' fill='none' stroke='%237f8ea9' "
    "stroke-width='2' stroke-linecap='round'%3E%3Crect x='3' y='4' width='18' height='17' rx='2'/%3E"
    "%3Cpath d='M3 9h18M8 2v4M16 2v4M7 13h6M11 17h6'/%3E%3C/svg%3E"
)


async def _application(scope: Any, receive: Any, send: Any) -> None:
    from airflow_jm_provider.web.app import app  # noqa: PLC0415 (loading)

    await app(scope, receive, send)


def _on_server_start(application: Any) -> Any:
    """Start the API server's background work. It is a middleware because only the API server builds those."""
    from airflow_jm_provider.web.deadline_watcher import watcher  # noqa: PLC0415 (loading)
    from airflow_jm_provider.web.listeners import listen  # noqa: PLC0415 (loading)
    from airflow_jm_provider.web.noted_rights import noting_rights  # noqa: PLC0415 (loading)
    from airflow_jm_provider.web.read_ahead import read_ahead  # noqa: PLC0415 (loading)
    from airflow_jm_provider.web.renames import watch  # noqa: PLC0415 (loading)

    listen()
    watch()
    read_ahead()
    watcher.start()
    return noting_rights(application)


class JmPlugin(AirflowPlugin):
    """Gives Airflow our timetable, macros, API and page."""

    name = "jm"
    timetables = [PipelineTimetable]
    macros = [business_time, date]
    fastapi_apps = [{"name": "jm", "app": _application, "url_prefix": "/jm"}]
    fastapi_root_middlewares = [{"name": "jm", "middleware": _on_server_start}]
    external_views = [
        {
            "name": "Pipelines",
            "href": f"{_BASE}/",
            "destination": "nav",
            "url_route": "jm",
            "nav_top_level": True,
            "icon": _ICON,
        },
        {"name": "Business dates", "href": f"{_BASE}/?dag={{DAG_ID}}", "destination": "dag", "url_route": "jm-dag"},
    ]
