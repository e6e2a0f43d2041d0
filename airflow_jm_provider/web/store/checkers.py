"""Reads the tallies that waiting checkers keep in their state stores."""

from __future__ import annotations

import json
from typing import Any

from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.checks.states import ACTIVE_RUN
from airflow_jm_provider.core.checks.tally import TALLY_KEY, checks_made
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.web.store.state_rows import Stored

_WAITING = ("up_for_reschedule", "deferred", "scheduled", "queued", "running", "up_for_retry")

# The store has no index on `key`. In a subquery it is read task by task through its unique index, and never scanned.
_tally = select(Stored.value).where(
    Stored.dag_run_id == DagRun.id,
    Stored.task_id == TaskInstance.task_id,
    Stored.map_index == TaskInstance.map_index,
    Stored.key == TALLY_KEY,
)
WAITING_TASKS = (
    select(DagRun.dag_id, DagRun.run_id, TaskInstance.task_id, TaskInstance.max_tries, _tally.scalar_subquery())
    .join_from(TaskInstance, TaskInstance.dag_run)
    .where(TaskInstance.state.in_(_WAITING), DagRun.state.in_(ACTIVE_RUN))
)


def waiting_checkers(session: Session) -> list[dict[str, Any]]:
    """The tally of each checker that is waiting now, with its DAG, run, task and number of checks."""
    rows = sorted((row for row in session.execute(WAITING_TASKS) if row[-1]), key=lambda row: row[:3])
    return [
        {**tally, "dagId": dag_id, "runId": run_id, "checker": task_id, "checks": checks}
        for dag_id, run_id, task_id, attempt, value in rows
        if (checks := checks_made(tally := json.loads(value), attempt, utcnow()))
    ]
