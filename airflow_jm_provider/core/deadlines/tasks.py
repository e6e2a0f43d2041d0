"""What a forecast knows of one pipeline's tasks, and of their state in one cycle."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.states import FAILED_TASK, FINISHED_TASK
from airflow_jm_provider.core.deadlines.ancestry import Ancestry
from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.core.spec.depends import CHECK_INTERVAL
from airflow_jm_provider.core.status.mending import tasks_to_rerun
from airflow_jm_provider.core.status.records import Cycle


class Checks(NamedTuple):
    """How one checker or sensor waits, in seconds."""

    interval: float = CHECK_INTERVAL
    gives_up_after: float = math.inf
    #: It passes on a failed upstream too.
    accepts_failure: bool = False
    #: Its waits on what is outside the catalogue, such as another Airflow. Only history tells how long they take.
    outside: tuple[Wait, ...] = ()


def checks_of(catalog: Catalog, pipeline: Pipeline) -> dict[str, Checks]:
    """By the task id of each checker, and of each sensor that waits for another DAG."""
    declared, found = {each.task: each for each in pipeline.declared}, {}
    for task, waits in pipeline.waits_by_checker().items():
        checks = Checks(outside=tuple(wait for wait in waits if not catalog.upstream(wait)))
        if budget := pipeline.budgets.get(task):
            checks = Checks(budget.interval, budget.interval * budget.times, outside=checks.outside)
        elif own := declared.get(task):
            limit = math.inf if own.soft_fail or not own.timeout else own.timeout
            checks = Checks(own.interval or CHECK_INTERVAL, limit, "failed" in own.allowed, checks.outside)
        found[task] = checks
    found.pop("", None)  # the links that have no checker
    return found


def last_tasks(pipeline: Pipeline) -> list[str]:
    """The tasks that no other follows. Airflow judges a run by these."""
    return sorted(pipeline.tasks.keys() - {task for before in pipeline.tasks.values() for task in before})


class RunState:
    """How far one cycle's run has got."""

    def __init__(self, ancestry: Ancestry, cycle: Cycle, last: Sequence[str]) -> None:
        self.run, self.is_done = ancestry.runs[cycle], ancestry.is_done(cycle)
        self.instances = _folded(ancestry.history.instances(cycle)) if self.run else {}
        #: The tasks that have ended, but must run again before the cycle is right.
        self.to_redo: frozenset[str] = frozenset()
        if not self.run or self.is_done:
            return
        graph = ancestry.catalog[cycle[0]].tasks
        if self.run.finished or ancestry.stale_tasks(cycle):
            tasks = tasks_to_rerun(ancestry.verdicts, cycle)
            # Its checkers are included, so that a rerun follows that of its upstream.
            self.to_redo = frozenset(graph) if tasks is None else tasks | ancestry.catalog.work(cycle[0]).checkers
        # A failure that has not reached a last task may be one that a trigger rule tolerates.
        if not self.run.finished and (lost := self._failed(last)):
            self.to_redo |= {*lost, *self._failed(reachable(graph, lost))}

    def has_ended(self, task: str) -> bool:
        """Whether the task is over, and need not run again."""
        if task in self.to_redo or not self.run:
            return False
        instance = self.instances.get(task)  # a task that is newer than the run has none
        return self.run.finished or bool(instance and instance.state in FINISHED_TASK)

    def _failed(self, tasks: Iterable[str]) -> list[str]:
        return [task for task in tasks if task in self.instances and self.instances[task].state in FAILED_TASK]


def _folded(instances: Sequence[Instance]) -> dict[str, Instance]:
    """By task. The instances of a mapped task become one, from the first start to the last end."""
    by_task: defaultdict[str, list[Instance]] = defaultdict(list)
    for instance in instances:
        by_task[instance.task].append(instance)
    return {task: own[0] if len(own) == 1 else _as_one(own) for task, own in by_task.items()}


def _as_one(instances: list[Instance]) -> Instance:
    def urgency(instance: Instance) -> tuple[bool, ...]:
        return instance.state == "running", instance.state not in FINISHED_TASK, instance.state in FAILED_TASK

    starts: list[datetime] = [each.started for each in instances if each.started and each.state]
    ends: list[datetime] = [each.ended for each in instances if each.ended]
    return max(instances, key=urgency)._replace(started=min(starts, default=None), ended=max(ends, default=None))
