"""The model of Airflow's task state store, with the same column names in every version of Airflow."""

from __future__ import annotations

from airflow.models.task_state_store import TaskStateStoreModel as Stored
from sqlalchemy.orm import synonym

__all__ = ["Stored"]

if not hasattr(Stored, "map_index"):  # Airflow 3.4 renamed it, and kept this name only for task instances
    Stored.map_index = synonym("region_index")
