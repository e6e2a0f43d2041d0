"""An HTTP client whose address and login come from an Airflow connection."""

from __future__ import annotations

from functools import cached_property

from airflow.sdk import BaseHook, Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.names import DEFAULT_CONN_ID
from airflow_jm_provider.hooks.rest_client import LoginRefused as LoginRefused
from airflow_jm_provider.hooks.rest_client import RestClient


def find_connection(conn_id: str) -> Connection:
    """Look up an Airflow connection. Raises `JmError`, with the way to add it, if it is not defined."""
    try:
        return BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        advice = "run `airflow-jm connect`" if conn_id == DEFAULT_CONN_ID else "add it under Admin > Connections"
        raise JmError(f"the connection `{conn_id}` is not defined; {advice}") from None


class RestHook(RestClient, BaseHook):
    """A `RestClient` as an Airflow hook."""

    def __init__(self, conn_id: str, timeout: float, connection: Connection | None = None) -> None:
        super().__init__()
        self.conn_id, self.timeout, self._connection = conn_id, timeout, connection

    @cached_property
    def connection(self) -> Connection:
        """The connection that was given, or else the one that Airflow has under `conn_id`."""
        return self._connection or find_connection(self.conn_id)
