"""Our cluster policies, and a wrapper around everyone's."""

from __future__ import annotations

from collections.abc import Generator
from datetime import timedelta
from typing import Any

from pluggy import HookimplMarker

from airflow_jm_provider.factory.faults import FAULTS, contain
from airflow_jm_provider.tagging import dag_policy as dag_policy

DELTA_FIELD = "jm_delta"

_policy = HookimplMarker("airflow.policy")


@_policy(wrapper=True, specname="dag_policy")
def contain_dag_policies(dag: Any) -> Generator[None, Any, Any]:
    """A rejection that reached Airflow would stop every DAG of the loader."""
    try:
        return (yield)
    except FAULTS as error:
        contain(error, dag, "a cluster policy rejects it")


@_policy(wrapper=True, specname="task_policy")
def contain_task_policies(task: Any) -> Generator[None, Any, Any]:
    try:
        return (yield)
    except FAULTS as error:
        contain(error, task.get_dag(), f"a cluster policy rejects `{task.task_id}`")


@_policy
def task_policy(task: Any) -> None:
    """Puts an ExternalTaskSensor's delta into the serialised DAG, which lacks it, so that backfills can follow it."""
    settings = vars(task) if hasattr(task, "execution_delta") else {}
    delta = settings.get("execution_date_fn") or settings.get("execution_delta") or timedelta()
    if "external_dag_id" in settings and DELTA_FIELD not in settings and isinstance(delta, timedelta):
        setattr(task, DELTA_FIELD, f"{delta.total_seconds() or 0}")
        task.template_fields = (*task.template_fields, DELTA_FIELD)
