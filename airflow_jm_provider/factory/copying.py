"""A task as a copy of another. Airflow's constructor takes seven times as long, and most of a folder's load."""

from __future__ import annotations

from copy import copy
from typing import Any

from airflow.sdk import BaseOperator, TaskGroup

_CONTAINERS = frozenset((list, dict, set))


def add_copy(prototype: BaseOperator, group: TaskGroup, **attributes: Any) -> None:
    """Add a task to the prototype's DAG that differs from it in these attributes. It must have no edges yet."""
    task = object.__new__(type(prototype))
    state = vars(task)
    state.update(vars(prototype))
    for name, value in state.items():
        if type(value) in _CONTAINERS:
            state[name] = value.copy()
    state.update(attributes, params=copy(prototype.params), task_group=None)
    group.add(task)
    prototype.dag.add_task(task)
