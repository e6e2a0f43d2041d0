"""JmHook: an Airflow's public REST API, and this provider's API inside it."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from airflow.sdk import Connection
from airflow.sdk.log import mask_secret

from airflow_jm_provider.core.errors import JmError, Unavailable
from airflow_jm_provider.core.names import DEFAULT_CONN_ID
from airflow_jm_provider.hooks.api_client import ApiClient
from airflow_jm_provider.hooks.rest import RestHook


class JmHook(RestHook, ApiClient):
    """A client for an Airflow's REST API, built from an Airflow connection.

    It logs in with a password or client credentials, or uses a fixed token or one that a callable returns.
    """

    conn_name_attr = "conn_id"
    default_conn_name = DEFAULT_CONN_ID
    conn_type = "jm"
    hook_name = "Airflow REST API (jm)"

    def __init__(
        self, conn_id: str = default_conn_name, timeout: float = 60, connection: Connection | None = None
    ) -> None:
        super().__init__(conn_id, timeout, connection)

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return {
            "hidden_fields": ["schema", "port"],
            "relabeling": {"host": "Airflow URL"},
            "placeholders": {
                "host": "https://airflow.internal",
                "extra": '{"verify": "/path/to/ca.pem", "timeout": 60}',
            },
        }

    def test_connection(self) -> tuple[bool, str]:
        try:
            self.api("GET", "dags", params={"limit": 1})
        except (JmError, Unavailable) as error:
            return False, str(error)
        return True, "Logged in."

    def _log_in(self) -> str:
        mask_secret(token := super()._log_in())
        return token


def dag_path(dag_id: str, run_id: str | None = None) -> str:
    """The path of a DAG, or of one of its runs, below `/api/v2/`."""
    return f"dags/{quote(dag_id, safe='')}" + (f"/dagRuns/{quote(run_id, safe='')}" if run_id else "")
