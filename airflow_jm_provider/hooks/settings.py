"""Airflow's configuration, as this provider reads it. Every task loads this module, so it must import little."""

from __future__ import annotations

import os
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from airflow.sdk import conf, timezone

from airflow_jm_provider.core.cycles.times import UTC, zone_name
from airflow_jm_provider.core.errors import JmError

if TYPE_CHECKING:
    from airflow_jm_provider.core.spec.folder import Folder

DEFAULT_CHECK_INTERVAL = timedelta(seconds=30)


def default_timezone() -> str:
    """The name of Airflow's default zone."""
    return zone_name(timezone.datetime(2000, 1, 1).tzinfo or UTC)


def open_folder(root: Path) -> Folder:
    """Open a folder of documents with Airflow's default zone and its rules for `.airflowignore`."""
    from airflow_jm_provider.core.spec.folder import Folder  # noqa: PLC0415 (loading)

    home = Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser()
    syntax, dags = (
        conf.get("core", "dag_ignore_file_syntax", fallback="glob"),
        conf.get("core", "dags_folder", fallback=""),
    )
    return Folder(root, default_timezone(), home / "jm_hints", syntax, Path(dags) if dags else None)


def project_connections() -> dict[int, str]:
    """The connection of each project that runs in another deployment, from `[jm] project_connections`."""
    from airflow_jm_provider.core.catalog.remote_projects import parse_project_connections  # noqa: PLC0415 (loading)

    return parse_project_connections(conf.get("jm", "project_connections", fallback=""))


def ui_prefix() -> str:
    """The path under which a browser finds Airflow, with no slash at its end."""
    return urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")


def run_url(base: str, dag_id: str, run_id: str | None) -> str:
    """The address of a run, or else of its DAG, in the UI of the Airflow at `base`."""
    return f"{base}/dags/{quote(dag_id)}" + (f"/runs/{quote(run_id, safe='')}" if run_id else "")


def deadlines_url() -> str:
    """The whole address of the page's Deadlines view, for a message."""
    base = conf.get("api", "base_url", fallback="") or ""
    if "://" not in base:  # Airflow's own links fall back to this too
        base = f"http://localhost:{conf.get('api', 'port', fallback='8080')}{base}"
    return f"{base.rstrip('/')}/plugin/jm#/deadlines"


def deadline_check_interval() -> timedelta:
    """How often the API server checks the deadlines."""
    text = conf.get("jm", "deadline_check_interval", fallback="")
    if not text:
        return DEFAULT_CHECK_INTERVAL
    if not (text.isdecimal() and 1 <= int(text) <= 3600):
        raise JmError(f"`[jm] deadline_check_interval` is `{text}`; write a whole number of seconds from 1 to 3600")
    return timedelta(seconds=int(text))


def shortest_pause() -> float:
    """The seconds that a task must stay away after it reschedules or defers itself.

    Airflow often fails a task that comes back within its heartbeat interval.
    """
    return conf.getfloat("workers", "min_heartbeat_interval", fallback=5) + 1


def unread_state_backends() -> list[str]:
    """List the settings that move the task state store out of Airflow's table, where the API server reads it."""
    usual = {
        ("state_store", "backend"): "airflow.state.metastore.MetastoreBackend",
        ("workers", "state_store_backend"): "",
    }
    given = {place: conf.get(*place, fallback=default) or default for place, default in usual.items()}
    return [f"`[{section}] {key} = {value}`" for (section, key), value in given.items() if value != usual[section, key]]
