"""The names of what this provider keeps in an Airflow."""

from __future__ import annotations

CONTROLLER_DAG_ID = "jm_backfill"
CONTROLLER_TASK_ID = "backfill"
DEFAULT_CONN_ID = "jm_default"
#: On a DAG that has history to take over, so that the API server finds it with one small query.
RENAMED_TAG = "jm-renamed"
#: Airflow's OpenLineage provider adds this key to the conf of a run that a task triggers. It is no parameter.
LINEAGE_CONF_KEY = "openlineage"
