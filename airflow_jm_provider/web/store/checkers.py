"""What waiting checkers have left in their state stores."""

from __future__ import annotations

import json
from typing import Any

from airflow.models.task_state_store import TaskStateStoreModel as Stored
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.checks.tally import TALLY_KEY, checks_made
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.web.store.backfills import OF_ITS_TASK

_WAITING = ("up_for_reschedule", "deferred", "scheduled", "queued", "running", "up_for_retry")


def waiting_checkers(session: Session) -> list[dict[str, Any]]:
    task = (Stored.dag_id, Stored.run_id, Stored.task_id)
    query = select(*task, Stored.value, TaskInstance.max_tries).join(TaskInstance, OF_ITS_TASK)
    query = query.where(Stored.key == TALLY_KEY, TaskInstance.state.in_(_WAITING)).order_by(*task)
    return [
        {**tally, "dagId": dag_id, "runId": run_id, "checker": task_id, "checks": checks}
        for dag_id, run_id, task_id, value, attempt in session.execute(query)
        if (checks := checks_made(tally := json.loads(value), attempt, utcnow()))
    ]
