"""A listener that ends a run whose last failed task has been marked successful. Airflow leaves such a run red."""

from __future__ import annotations

from typing import Any

from pluggy import HookimplMarker


@HookimplMarker("airflow")
def on_task_instance_success(previous_state: Any, task_instance: Any) -> None:
    if previous_state is None:  # only the API server says so, for a state that was set by hand
        from airflow_jm_provider.web.store.marks import settle_run

        settle_run(task_instance)
