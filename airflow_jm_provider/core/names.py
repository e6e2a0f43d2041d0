"""The names of what this provider keeps in an Airflow."""

from __future__ import annotations

CONTROLLER_DAG_ID = "jm_backfill"
CONTROLLER_TASK_ID = "backfill"
DEFAULT_CONN_ID = "jm_default"
