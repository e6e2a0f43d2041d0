"""`jm_backfill`: the ready-made DAG whose runs are backfills."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow.sdk import DAG, Param

from airflow_jm_provider.core.backfill.request_keys import KEYS, Key, Kind
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID, CONTROLLER_TASK_ID
from airflow_jm_provider.operators.backfill import BackfillOperator

#: The JSON Schema for each kind of key. Airflow's form chooses its input from it.
_SCHEMAS: dict[Kind, dict[str, Any]] = {
    "flag": {"type": ["boolean"]},
    "number": {"type": ["integer"]},
    "text": {"type": ["string"]},
    "choice": {},
    "date": {"type": ["string"]},
    "list": {"type": ["array", "string"], "items": {"type": "string"}},
    "mapping": {"type": ["object"]},
}


def _form_field(key: Key) -> Param:
    schema, about = dict(_SCHEMAS[key.kind]), key.about
    default, description = key.default, key.description
    if key.kind == "list":
        default, description = None, f"{description} Write one on each line."
    if key.kind == "choice":
        schema["enum"] = list(key.choices)
    elif default is None or key.kind == "mapping":  # the form insists on a value unless the type allows null
        schema["type"] = [*schema["type"], "null"]
    else:
        (schema["type"],) = schema["type"]
    if key.kind == "number":
        limits = {"minimum": about.least, "maximum": about.most}
        schema |= {name: limit for name, limit in limits.items() if limit is not None}
    if not about.is_common:
        schema["section"] = "More"
    return Param(default, title=about.title, description=description, **schema)


def controller_dag() -> DAG:
    """Build `jm_backfill`. Its trigger form has a field for each key of a request."""
    keys = sorted(KEYS.values(), key=lambda key: not key.about.is_common)
    dag = DAG(
        CONTROLLER_DAG_ID,
        description="Backfills business dates in concurrency groups. Each run is one backfill.",
        schedule=None,
        params={key.json_name: _form_field(key) for key in keys},
        is_paused_upon_creation=False,
        max_active_runs=256,
        auto_register=False,
    )
    # The retries are for a worker that dies: the next try goes on with the stored plan.
    BackfillOperator(task_id=CONTROLLER_TASK_ID, dag=dag, retries=5, retry_delay=timedelta(seconds=15))
    return dag
