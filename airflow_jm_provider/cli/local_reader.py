"""Lets a command read with no connection, by running the plugin's routes in its own process.

No login is needed, because whoever can open Airflow's database can read all of it anyway.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from functools import cached_property
from typing import Any, get_args

from airflow.models.dag import DagModel
from airflow.utils.session import create_session
from fastapi.testclient import TestClient
from sqlalchemy import select

from airflow_jm_provider.hooks.api_client import ApiClient
from airflow_jm_provider.web.access import LoginRequired, Visitor, VisitorDep
from airflow_jm_provider.web.app import app
from airflow_jm_provider.web.noted_rights import Named


class _Reader(Visitor):
    @cached_property
    def readable(self) -> set[str]:
        return set(self.session.scalars(select(DagModel.dag_id)))

    @property
    def may_run_anything(self) -> bool:
        return False

    def _may(self, method: Any, dag_id: str, entity: Any = None) -> bool:
        return bool(method == "GET")


def _reader() -> Iterator[Visitor]:
    with create_session(scoped=False) as session:
        yield _Reader(Named("this shell"), session)


class LocalReader(ApiClient):
    """A client that answers from Airflow's database. It may read every DAG and change nothing."""

    conn_id = "Airflow's database"

    def __init__(self) -> None:
        app.dependency_overrides |= {
            LoginRequired.dependency: lambda: None,
            get_args(VisitorDep)[1].dependency: _reader,
        }
        logging.disable(logging.INFO)  # or each request would be shown
        self._client = TestClient(app)

    def plugin(self, method: str, path: str, **options: Any) -> Any:
        """Call one of our routes, without HTTP."""
        params = {name: value for name, value in options.get("params", {}).items() if value is not None}
        return self._answer(self._client.request(method, f"/api/{path}", params=params, json=options.get("json")))
