"""The ids, tags and keys by which this provider finds its own things in Airflow."""

from __future__ import annotations

CONTROLLER_DAG_ID = "jm_backfill"
CONTROLLER_TASK_ID = "backfill"
DEFAULT_CONN_ID = "jm_default"
#: Tags a renamed DAG that is to take over the runs of its old id. The API server finds it with one small query.
RENAMED_TAG = "jm-renamed"
#: Airflow's OpenLineage provider adds this key to the conf of a run that a task triggers. It is not a parameter.
LINEAGE_CONF_KEY = "openlineage"
#: How the id starts of each DAG that sends messages about deadlines.
SENDER_PREFIX = "jm_notify."
#: The attribute of such a DAG's task that says which DAGs each destination hears about.
ROUTES_FIELD = "jm_routes"
