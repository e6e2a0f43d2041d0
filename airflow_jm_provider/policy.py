"""Puts an ExternalTaskSensor's delta into the serialised DAG, which lacks it, so that backfills can follow it."""

from __future__ import annotations

from typing import Any

from pluggy import HookimplMarker

from airflow_jm_provider.tagging import dag_policy as dag_policy

DELTA_FIELD = "jm_delta"


@HookimplMarker("airflow.policy")
def task_policy(task: Any) -> None:
    settings = vars(task) if hasattr(task, "execution_delta") else {}
    if "external_dag_id" in settings and DELTA_FIELD not in settings and not settings.get("execution_date_fn"):
        setattr(task, DELTA_FIELD, f"{task.execution_delta.total_seconds() if task.execution_delta else 0}")
        task.template_fields = (*task.template_fields, DELTA_FIELD)
