"""Our cluster policies, and wrappers that keep anyone's policy from breaking a whole loader."""

from __future__ import annotations

import logging
from collections.abc import Generator
from typing import Any

from pluggy import HookimplMarker

from airflow_jm_provider.entry_points.tagging import dag_policy as dag_policy
from airflow_jm_provider.parsing.faults import FAULTS, contain

_policy = HookimplMarker("airflow.policy")


@_policy(wrapper=True, specname="dag_policy")
def contain_dag_policies(dag: Any) -> Generator[None, Any, Any]:
    """Let a policy's rejection break only that document. In Airflow it would stop every DAG of the loader."""
    try:
        return (yield)
    except FAULTS as error:
        contain(error, dag, "a cluster policy rejects it")


@_policy(wrapper=True, specname="task_policy")
def contain_task_policies(task: Any) -> Generator[None, Any, Any]:
    """Like `contain_dag_policies`, for the policies on tasks."""
    try:
        return (yield)
    except FAULTS as error:
        contain(error, task.get_dag(), f"a cluster policy rejects `{task.task_id}`")


@_policy(trylast=True)  # after the deployment's own, which may change the task
def task_policy(task: Any) -> None:
    """Put a task's links to other DAGs into the serialised DAG, and let a running trigger reset its run."""
    from airflow.sdk import get_parsing_context  # noqa: PLC0415 (commands)

    from airflow_jm_provider.parsing.declarations import declare  # noqa: PLC0415 (loading)
    from airflow_jm_provider.runtime.retrigger import reset_if_asked  # noqa: PLC0415 (loading)

    try:
        if not get_parsing_context().task_id:
            declare(task)
        elif hasattr(task, "reset_dag_run"):
            task.on_execute_callback = [*task.on_execute_callback, reset_if_asked]
    except Exception:  # raising would break a DAG that may have nothing to do with us
        logging.getLogger(__name__).exception("Cannot read the links of the task %s", task.task_id)
