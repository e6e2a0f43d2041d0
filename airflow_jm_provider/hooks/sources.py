"""Chooses the source for each upstream: this Airflow, another Airflow or a status service."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.check import Source
from airflow_jm_provider.core.checks.documents import Bundle, Documents
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.errors import JmError, Unavailable
from airflow_jm_provider.hooks.local import LocalSource
from airflow_jm_provider.hooks.settings import open_folder, project_connections

if TYPE_CHECKING:
    from airflow.sdk import Context


def open_source(conn_id: str | None, documents: Documents | None = None) -> Source:
    """Make the source behind a connection. None stands for this Airflow."""
    if conn_id is None:
        return LocalSource(documents)
    from airflow_jm_provider.hooks.remote import RemoteSource  # noqa: PLC0415 (checker)
    from airflow_jm_provider.hooks.rest import find_connection  # noqa: PLC0415 (checker)
    from airflow_jm_provider.hooks.status import StatusHook  # noqa: PLC0415 (checker)

    connection = find_connection(conn_id)
    if connection.conn_type == StatusHook.conn_type or "url_template" in connection.extra_dejson:
        return StatusHook(conn_id, documents)
    return RemoteSource.of(conn_id)


def remote_schedule(wait: Wait) -> Schedule | None:
    """Read an upstream's schedule from another deployment, as a checker would. None if it does not answer."""
    with suppress(JmError, Unavailable):
        upstream = open_source(project_connections()[wait.project_id or 0]).upstream(wait)
        return upstream.timing.schedule if upstream else None
    return None


class Sources:
    """The sources of one running checker."""

    def __init__(self, context: Context, own: Timing) -> None:
        dag = context["dag"]
        origin = getattr(dag.timetable, "origin", None)
        bundle = getattr(context["ti"], "bundle_instance", None)
        self._roots = dict.fromkeys(filter(None, (origin and origin.root, Path(bundle.path if bundle else dag.folder))))
        self._documents = Documents([], dag.dag_id, own, bundle and Bundle(bundle.name, bundle.version, bundle.path))
        self._connections = project_connections()
        self._open: dict[str | None, Source] = {}

    def connection_of(self, wait: Wait) -> str | None:
        """The connection through which the upstream is reached. None if it is in this Airflow."""
        is_self = wait.dag_id == self._documents.own_dag_id
        return None if is_self or wait.project_id is None else self._connections.get(wait.project_id)

    def of_connection(self, conn_id: str | None) -> Source:
        """The source behind a connection, which is opened once for each check."""
        if conn_id not in self._open:
            self._open[conn_id] = open_source(conn_id, self._documents)
        return self._open[conn_id]

    def following_rename(self, wait: Wait) -> Wait:
        """Point the wait at the upstream's present id, if its document has been renamed."""
        elsewhere = wait.broken or self.connection_of(wait)
        return wait if elsewhere else replace(wait, dag_id=self._documents.present_id(wait.dag_id))

    def fresh(self) -> Callable[[Wait], Source]:
        """Start a check: drop the sources, which cache their answers, and return what finds each wait's source."""
        self._open.clear()
        self._documents = replace(self._documents, folders=[open_folder(root) for root in self._roots])
        return lambda wait: self.of_connection(self.connection_of(wait))
