"""Following what people do to runs in Airflow's own UI and API.

Only the API server listens. If the DAG processor had any listener, Airflow would refuse every task that uses
`end_from_trigger`.
"""

from __future__ import annotations

import sys
from typing import Any

from airflow.listeners import hookimpl
from airflow.listeners.listener import get_listener_manager
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.utils.state import DagRunState
from sqlalchemy import event
from sqlalchemy.orm import object_session

from airflow_jm_provider.core.checks.states import PASSED_TASK
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.runtime.rerun import restore_conf
from airflow_jm_provider.web.asset_queue import leave_steps_unqueued


def listen() -> None:
    """Register this module's hooks with Airflow. Only the API server may call it."""
    get_listener_manager().add_listener(sys.modules[__name__])
    event.listen(DagRun.clear_number, "set", _on_clear)
    leave_steps_unqueued()


@hookimpl
def on_task_instance_success(task_instance: TaskInstance) -> None:
    """Turn a failed run green once its last failed task is marked successful. Airflow would leave it red."""
    run, session = task_instance.dag_run, object_session(task_instance)
    if session and run.state == DagRunState.FAILED:
        others = run.get_task_instances(session=session)
        if all(other.state in PASSED_TASK for other in others):
            run.set_state(DagRunState.SUCCESS)
            run.end_date = utcnow()


def _on_clear(run: DagRun, number: int, *_: Any) -> None:
    """Take a backfill's parameters out of a run that is cleared again, in case its controller has not."""
    if number:
        restore_conf(run)
