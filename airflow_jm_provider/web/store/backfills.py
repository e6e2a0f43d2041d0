"""Backfill records, in the table of Airflow's task state store.

A record belongs to its controller's run, and is deleted with it. It is stored under a DAG id that no DAG can have.
So an index finds every record, and nobody can read or change one through Airflow's API for a task's state.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cache
from threading import Lock
from typing import Any

from airflow.models.dagbundle import DagBundleModel
from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from cachetools import LRUCache, cached
from sqlalchemy import and_, delete, func, select, update
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.progress import PENDING, RUNNING
from airflow_jm_provider.core.backfill.record import Control, Task
from airflow_jm_provider.core.checks.states import FINISHED_RUN, FINISHED_TASK
from airflow_jm_provider.web.store.controller_tasks import find_task_run, of_task
from airflow_jm_provider.web.store.state_rows import Stored

OF_ITS_TASK = and_(
    TaskInstance.dag_id == Stored.dag_id,
    TaskInstance.run_id == Stored.run_id,
    TaskInstance.task_id == Stored.task_id,
    TaskInstance.map_index == Stored.map_index,
)
_RECORDS_DAG_ID, _TASK_PREFIX = "jm/backfills", "jm/"

log = logging.getLogger(__name__)


@dataclass
class Backfill:
    """A stored backfill, with the states of its controller's task and run."""

    task: Task
    header: dict[str, Any]
    task_state: str | None
    run_state: str
    #: These two are empty until `Backfills.load_details` has filled them.
    progress: dict[str, Any] = field(default_factory=dict)
    control: Control = field(default_factory=Control)

    @property
    def task_ended(self) -> bool:
        """Whether the controller's task has ended, or will never start."""
        # If the task is cleared just as the scheduler ends its run, it has no state, and nothing will start it.
        return self.task_state in FINISHED_TASK if self.task_state else self.run_state in FINISHED_RUN

    @property
    def active(self) -> bool:
        """Whether the backfill has no outcome yet, and its task can still reach one."""
        return not self.progress["outcome"] and not self.task_ended

    @property
    def refused(self) -> bool:
        return bool(self.progress["outcome"] == "refused")

    @property
    def label(self) -> str:
        return f"{self.header['name']} ({self.task.backfill_id})"

    @property
    def started_at(self) -> datetime:
        return datetime.fromisoformat(self.control.events[0]["time"])


class Backfills:
    """Reads and writes the backfill records within one database session."""

    def __init__(self, session: Session) -> None:
        self.session = session
        _move_format_1_records()

    def all(self, backfill_id: str | None = None) -> list[Backfill]:
        """Every backfill, or the one with this id, the newest first. Only their headers are read."""
        its_task = and_(
            TaskInstance.dag_id == DagRun.dag_id,
            TaskInstance.run_id == DagRun.run_id,
            TaskInstance.task_id == func.substr(Stored.task_id, len(_TASK_PREFIX) + 1),
            TaskInstance.map_index == Stored.map_index,
        )
        ids = (getattr(TaskInstance, name) for name in Task._fields)
        query = select(Stored.value, TaskInstance.state, DagRun.state, *ids).select_from(Stored)
        query = query.join(DagRun, DagRun.id == Stored.dag_run_id).join(TaskInstance, its_task)
        query = query.where(
            _of_backfill(backfill_id) if backfill_id else Stored.dag_id == _RECORDS_DAG_ID, Stored.key == record.HEADER
        )
        # We sort here, since a database that is asked for this order may walk the whole table by its primary key.
        rows = sorted(self.session.execute(query.add_columns(Stored.id)), key=lambda row: -row[-1])
        return [Backfill(Task(*task), json.loads(value), state, of_run) for value, state, of_run, *task, _ in rows]

    def load_details(self, backfills: Sequence[Backfill]) -> Sequence[Backfill]:
        """Fill in the `progress` and `control` of these backfills, and return them."""
        by_id = {backfill.task.backfill_id: backfill for backfill in backfills}
        query = select(Stored.run_id, Stored.key, Stored.value).where(
            Stored.dag_id == _RECORDS_DAG_ID,
            Stored.run_id.in_(by_id),
            Stored.key.in_((record.PROGRESS, record.CONTROL)),
        )
        for backfill_id, key, value in self.session.execute(query):
            if key == record.PROGRESS:
                by_id[backfill_id].progress = json.loads(value)
            else:
                by_id[backfill_id].control = Control(**json.loads(value))
        return backfills

    def get(self, backfill_id: str) -> Backfill | None:
        """The backfill with this id, with its progress and control."""
        return next(iter(self.load_details(self.all(backfill_id))), None)

    def active(self) -> list[Backfill]:
        """The backfills that have not ended, with their progress and control."""
        return [
            backfill for backfill in self.load_details([b for b in self.all() if not b.task_ended]) if backfill.active
        ]

    def values(self, backfill: Backfill) -> dict[str, Any]:
        """Everything that is stored of a backfill, by key."""
        rows = self.session.execute(select(Stored.key, Stored.value).where(_of_backfill(backfill.task.backfill_id)))
        return {key: json.loads(value) for key, value in rows}

    # The key holds the header, which changes with the plan, and the start, since a deleted run's ids can be used again.
    @cached(LRUCache(64), key=lambda _, b: (b.task, str(b.header), b.started_at), lock=Lock())
    def plan(self, backfill: Backfill) -> Plan:
        """The backfill's stored plan, which is cached between requests."""
        return record.read_plan(self.values(backfill).__getitem__)

    def pending_cycles(self) -> set[tuple[str, float]]:
        """The `Step.cycle` of each step that an active backfill has still to run."""
        return {
            step.cycle
            for backfill in self.active()
            for step, state in zip(
                self.plan(backfill).steps, record.read_progress(backfill.progress).states, strict=False
            )
            if state in (PENDING, RUNNING)
        }

    def lock(self) -> None:
        """Until the commit, no other request changes a backfill. A write is the one lock that SQLite has too."""
        first = self.session.scalar(select(func.min(DagBundleModel.name)))
        self.session.execute(
            update(DagBundleModel).where(DagBundleModel.name == first).values(active=DagBundleModel.active)
        )

    def hold_lease(self, backfill_id: str, lease: str) -> bool:
        """Whether this is the present lease. If so, nobody can take it over before the commit."""
        own = update(Stored).where(
            _of_backfill(backfill_id), Stored.key == record.LEASE, Stored.value == json.dumps(lease)
        )
        return bool(self.session.connection().execute(own.values(value=Stored.value)).rowcount)

    def write(self, task: Task, values: dict[str, Any]) -> None:
        """Store these values in the record of the task's backfill, and keep its other keys."""
        for key, value in values.items():
            known = (
                update(Stored).where(_of_backfill(task.backfill_id), Stored.key == key).values(value=json.dumps(value))
            )
            if not self.session.connection().execute(known).rowcount:
                run = find_task_run(self.session, task)
                self.session.add(Stored(**_row_key(task), dag_run_id=run.id, key=key, value=json.dumps(value)))
        self.session.flush()

    def write_control(self, backfill: Backfill) -> None:
        """Store the backfill's `control` after it has been changed."""
        self.write(backfill.task, {record.CONTROL: asdict(backfill.control)})

    def trouble(self, task: Task) -> str | None:
        """The error that a controller left in its task's own store when it could not reach the API server."""
        value = self.session.scalar(select(Stored.value).where(of_task(task, Stored), Stored.key == record.TROUBLE))
        return str(json.loads(value)) if value else None

    def forget_trouble(self, task: Task) -> None:
        """Delete the error that `trouble` reads."""
        self.session.execute(delete(Stored).where(of_task(task, Stored), Stored.key == record.TROUBLE))

    def audit(self, action: str, user: str, label: str, dag_ids: Iterable[str]) -> None:
        """Write to each DAG's audit log who is behind the runs that `jm_default` makes."""
        extra = json.dumps({"backfill": label}, ensure_ascii=False)
        self.session.add_all(Log(f"jm_backfill_{action}", owner=user, extra=extra, dag_id=dag_id) for dag_id in dag_ids)


def _of_backfill(backfill_id: str) -> Any:
    return and_(Stored.dag_id == _RECORDS_DAG_ID, Stored.run_id == backfill_id)


def _row_key(task: Task) -> dict[str, Any]:
    task_id = _TASK_PREFIX + task.task_id
    return {"dag_id": _RECORDS_DAG_ID, "run_id": task.backfill_id, "task_id": task_id, "map_index": task.map_index}


@cache
def _move_format_1_records() -> None:
    """Format 1 kept a record in its task's own store. Each process looks for such records once, and moves them."""
    ids = (getattr(Stored, name) for name in Task._fields)
    query = select(TaskInstance.state, *ids).select_from(Stored).join(TaskInstance, OF_ITS_TASK)
    with create_session(scoped=False) as session:
        for state, *own in session.execute(query.where(Stored.key == record.HEADER)).all():
            task = Task(*own)
            rows = session.scalars(select(Stored).where(of_task(task, Stored), Stored.key.startswith("jm."))).all()
            if session.scalar(select(Stored.id).where(_of_backfill(task.backfill_id)).limit(1)) or not _is_readable(
                rows
            ):
                continue
            for row in rows:
                # Anyone who may edit the task could have changed this, so rights are checked at its next start.
                if row.key == record.CONTROL and state != "deferred":
                    row.value = json.dumps({**json.loads(row.value), "attempt": record.UNCHECKED})
                for name, value in _row_key(task).items():
                    setattr(row, name, value)


def _is_readable(rows: Sequence[Stored]) -> bool:
    """Whether a record can be read. A damaged one is left alone, so that it cannot break the list of backfills."""
    try:
        values = {row.key: json.loads(row.value) for row in rows}
        header, plan = values[record.HEADER], record.read_plan(values.__getitem__)
        record.read_progress(values[record.PROGRESS])
        return bool(Control(**values[record.CONTROL]).events) and header["dags"] == list(plan.parameters)
    except Exception:
        log.exception("Cannot read a backfill's record of format 1")
        return False
