"""A task instance's state store, through the REST API."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.hooks.airflow_api import JmHook, dag_path


class TaskStore:
    def __init__(self, hook: JmHook, task: Task) -> None:
        self._hook, self._params = hook, {"map_index": task.map_index}
        self._path = f"{dag_path(task.dag_id, task.run_id)}/taskInstances/{quote(task.task_id)}/state-store"

    def get(self, key: str) -> Any:
        return self._hook.api("GET", f"{self._path}/{key}", params=self._params)["value"]

    def set(self, key: str, value: Any) -> None:
        self._hook.api("PUT", f"{self._path}/{key}", params=self._params, json={"value": value, "expires_at": None})
