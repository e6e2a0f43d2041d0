"""Lets a backfill's rerun of a TriggerDagRunOperator reset the run that it started before.

Without `reset_dag_run` the task would fail or skip, since that run is already there. The API server asks for the
reset in the task's state store, and that request holds for one rerun only.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from airflow.sdk import timezone

KEY = "jm.reset"


def reset_if_asked(context: Mapping[str, Any]) -> None:
    """Make the operator reset its earlier run, if a backfill has asked for that. Runs as an `on_execute_callback`."""
    task, asked = context["ti"].task, context["task_state_store"].get(KEY, None)
    if not asked or asked["clearNumber"] != context["dag_run"].clear_number or asked["dagId"] != task.trigger_dag_id:
        return
    date = timezone.parse(task.logical_date) if isinstance(task.logical_date, str) else task.logical_date
    if task.trigger_run_id == asked["runId"] or date == timezone.parse(asked["logicalDate"]):
        task.trigger_run_id, task.reset_dag_run = asked["runId"], True
