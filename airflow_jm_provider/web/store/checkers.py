"""What waiting checkers have left in their state stores."""

from __future__ import annotations

import json
from typing import Any

from airflow.models.task_state_store import TaskStateStoreModel as Stored
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.checks.verdict import CHECKER_KEY
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.web.store.backfills import OF_ITS_TASK

_WAITING = ("up_for_reschedule", "deferred", "scheduled", "queued", "running", "up_for_retry")


def waiting_checkers(session: Session) -> list[dict[str, Any]]:
    columns = (Stored.dag_id, Stored.run_id, Stored.task_id, Stored.value, Stored.updated_at)
    query = select(*columns, TaskInstance.state, TaskInstance.max_tries).join(TaskInstance, OF_ITS_TASK)
    query = query.where(Stored.key == CHECKER_KEY, TaskInstance.state.in_(_WAITING)).order_by(*columns[:3])
    found = []
    for dag_id, run_id, task_id, value, updated_at, state, attempt in session.execute(query):
        stored = json.loads(value)
        if stored.pop("attempt") != attempt:  # from before a clear
            continue
        if state == "deferred":  # its trigger counts without writing
            since = int((utcnow() - updated_at).total_seconds() // stored["interval"])
            stored["checks"] = min(stored["checks"] + since, stored["times"] - 1)
        found.append(
            {"dagId": dag_id, "runId": run_id, "checker": task_id, "checkedAt": updated_at.isoformat(), **stored}
        )
    return found
