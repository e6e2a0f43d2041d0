"""Backfill records in their controller tasks' state stores."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from threading import Lock
from typing import Any

from airflow.models.dagbundle import DagBundleModel
from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.task_state_store import TaskStateStoreModel as Stored
from airflow.models.taskinstance import TaskInstance, clear_task_instances
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from cachetools import LRUCache, cached
from sqlalchemy import and_, delete, func, select, update
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.record import Control, Task
from airflow_jm_provider.core.checks.states import FINISHED_RUN, FINISHED_TASK
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import NotFound

OF_ITS_TASK = and_(
    TaskInstance.dag_id == Stored.dag_id,
    TaskInstance.run_id == Stored.run_id,
    TaskInstance.task_id == Stored.task_id,
    TaskInstance.map_index == Stored.map_index,
)


@dataclass
class Backfill:
    task: Task
    header: dict[str, Any]
    task_state: str | None
    run_state: str
    #: Both are there after `Backfills.detailed`.
    progress: dict[str, Any] = field(default_factory=dict)
    control: Control = field(default_factory=Control)

    @property
    def task_ended(self) -> bool:
        # A clear that crosses the scheduler's ending of the run leaves a task that nothing will start.
        return self.task_state in FINISHED_TASK if self.task_state else self.run_state in FINISHED_RUN

    @property
    def active(self) -> bool:
        return not self.progress["outcome"] and not self.task_ended

    @property
    def label(self) -> str:
        return f"{self.header['name']} ({self.task.backfill_id})"


class Backfills:
    def __init__(self, session: Session) -> None:
        self.session = session

    def all(self, task: Task | None = None) -> list[Backfill]:
        """The newest first, with their headers only."""
        ids = (getattr(Stored, name) for name in Task._fields)
        query = select(Stored.value, TaskInstance.state, DagRun.state, *ids).select_from(Stored)
        query = query.join(TaskInstance, OF_ITS_TASK).join(DagRun, DagRun.id == Stored.dag_run_id)
        query = query.where(Stored.key == record.HEADER).order_by(Stored.id.desc())
        rows = self.session.execute(query.where(_of(task, Stored)) if task else query)
        return [Backfill(Task(*rest), json.loads(value), state, of_run) for value, state, of_run, *rest in rows]

    def detailed(self, backfills: Sequence[Backfill]) -> Sequence[Backfill]:
        by_task = {backfill.task: backfill for backfill in backfills}
        query = select(Stored.key, Stored.value, *(getattr(Stored, name) for name in Task._fields)).where(
            Stored.dag_id.in_({task.dag_id for task in by_task}),
            Stored.run_id.in_({task.run_id for task in by_task}),
            Stored.key.in_((record.PROGRESS, record.CONTROL)),
        )
        for key, value, *task in self.session.execute(query):
            if backfill := by_task.get(Task(*task)):
                if key == record.PROGRESS:
                    backfill.progress = json.loads(value)
                else:
                    backfill.control = Control(**json.loads(value))
        return backfills

    def of_task(self, task: Task) -> Backfill | None:
        return next(iter(self.detailed(self.all(task))), None)

    # A deleted run can come back under the same ids, but not with the same start.
    @cached(LRUCache(8), key=lambda _, backfill: (backfill.task, str(backfill.control.events[0])), lock=Lock())
    def plan(self, backfill: Backfill) -> Plan:
        rows = self.session.execute(select(Stored.key, Stored.value).where(_of(backfill.task, Stored)))
        return record.read_plan({name: json.loads(value) for name, value in rows}.__getitem__)

    def lock(self) -> None:
        """Until the commit, no other request changes a backfill. A write is the one lock that SQLite has too."""
        first = self.session.scalar(select(func.min(DagBundleModel.name)))
        self.session.execute(
            update(DagBundleModel).where(DagBundleModel.name == first).values(active=DagBundleModel.active)
        )

    def write(self, task: Task, values: dict[str, Any]) -> None:
        run_id = self.run_of(task).id
        self.session.execute(delete(Stored).where(_of(task, Stored), Stored.key.in_(values)))
        self.session.add_all(
            Stored(**task._asdict(), dag_run_id=run_id, key=key, value=json.dumps(value))
            for key, value in values.items()
        )
        self.session.flush()

    def write_control(self, backfill: Backfill) -> None:
        self.write(backfill.task, {record.CONTROL: asdict(backfill.control)})

    def run_of(self, task: Task) -> DagRun:
        run: DagRun | None = self.session.scalar(select(DagRun).filter_by(dag_id=task.dag_id, run_id=task.run_id))
        if not run:
            raise NotFound(f"`{task.dag_id}` has no run {task.run_id}")
        return run

    def create_run(self, task: Task, conf: dict[str, Any], user: str) -> None:
        dag = SerializedDagModel.get_dag(task.dag_id, session=self.session)
        assert dag
        dag.create_dagrun(
            run_id=task.run_id,
            run_after=utcnow(),
            conf=conf,
            run_type=DagRunType.MANUAL,
            triggered_by=DagRunTriggeredByType.REST_API,
            triggering_user_name=user,
            state=DagRunState.QUEUED,
            session=self.session,
        )

    def is_ending(self, backfill: Backfill) -> bool:
        """Whether Airflow has yet to end the task of a backfill that is over, or that task's run."""
        if not backfill.task_ended:
            return backfill.progress["outcome"] in ("failed", "stopped")
        tasks = select(TaskInstance.id).filter_by(dag_id=backfill.task.dag_id, run_id=backfill.task.run_id)
        under_way = tasks.where(TaskInstance.state.not_in(FINISHED_TASK))
        return backfill.run_state not in FINISHED_RUN and not self.session.scalar(under_way.limit(1))

    def clear_task(self, task: Task) -> None:
        instances = self.session.scalars(select(TaskInstance).where(_of(task, TaskInstance)))
        clear_task_instances(list(instances), self.session)

    def who_cleared(self, task: Task) -> str | None:
        """From Airflow's audit log."""
        query = select(Log.owner).where(
            Log.dag_id == task.dag_id, Log.run_id == task.run_id, Log.event.contains("clear")
        )
        return self.session.scalar(query.order_by(Log.id.desc()).limit(1))

    def audit(self, action: str, user: str, label: str, dag_ids: Iterable[str]) -> None:
        """So that each DAG's audit log shows who is behind the runs that `jm_default` makes."""
        extra = json.dumps({"backfill": label}, ensure_ascii=False)
        self.session.add_all(Log(f"jm_backfill_{action}", owner=user, extra=extra, dag_id=dag_id) for dag_id in dag_ids)


def _of(task: Task, table: Any) -> Any:
    return and_(*(getattr(table, name) == value for name, value in task._asdict().items()))
