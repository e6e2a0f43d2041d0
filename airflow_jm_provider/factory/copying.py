"""Makes a task by copying a similar one, because Airflow's constructor is slow.

With the constructor, a folder takes more than twice as long to load (benchmark `loading`).
tests/in_airflow/test_stand_ins.py checks that a copy has the state that the constructor would give it.
"""

from __future__ import annotations

from copy import copy
from typing import Any

from airflow.sdk import BaseOperator, TaskGroup

_CONTAINERS = frozenset((list, dict, set))


def add_copy(prototype: BaseOperator, group: TaskGroup, **attributes: Any) -> None:
    """Add a copy of the prototype to its DAG, with these attributes changed. The prototype must have no edges yet."""
    task = object.__new__(type(prototype))
    state = vars(task)
    state.update(vars(prototype))
    for name, value in state.items():
        if type(value) in _CONTAINERS:
            state[name] = value.copy()
    state.update(attributes, params=copy(prototype.params), task_group=None)
    group.add(task)
    prototype.dag.add_task(task)
