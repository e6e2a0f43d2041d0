"""Keeps the other runs of a batch queued while its first run does their work.

They are put in a paused backfill of Airflow's own, so the scheduler neither starts nor counts them. We call that
backfill a hold. Its row has all that is needed to end the batch, so a batch can end without its controller.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from airflow.models.backfill import Backfill, BackfillDagRun
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.utils.state import DagRunState
from pydantic import BaseModel
from sqlalchemy import and_, delete, insert, or_, select, true, update
from sqlalchemy.orm import Session

from airflow_jm_provider.core.cycles.times import utcnow

_KEY = "jm_batch"
IS_HOLD = and_(Backfill.is_paused == true(), Backfill.max_active_runs == 0)
IS_NOT_HELD = or_(DagRun.backfill_id.is_(None), DagRun.backfill_id.not_in(select(Backfill.id).where(IS_HOLD)))


class HeldRun(NamedTuple):
    """The state of a run before it was held, which it gets back when it is released."""

    state: str
    clear_number: int
    backfill_id: int | None
    #: The state of each of the batch's tasks that had not succeeded.
    tasks: dict[str, str | None]


class MissingCycle(NamedTuple):
    """A cycle of the batch that has no run yet."""

    logical_date: datetime
    fire: datetime
    shift: int


class Batch(BaseModel):
    """What a hold stores about its batch."""

    dag_id: str
    #: The run that does the work, and its clear number at the start. A higher one means that someone has cleared it.
    run_id: str
    clear_number: int
    #: The batch's dates as text, for notes.
    dates: str
    #: The tasks that run, each with its direct upstream tasks.
    tasks: dict[str, tuple[str, ...]]
    checkers: set[str]
    #: Whether a task that fails leaves every date as it was.
    atomic: bool
    held: dict[str, HeldRun]
    missing: list[MissingCycle]


def hold(session: Session, batch: Batch, runs: Sequence[DagRun], span: tuple[datetime, datetime], user: str) -> None:
    """Store the batch, and keep these runs queued until `release`."""
    row = Backfill(
        dag_id=batch.dag_id,
        from_date=span[0],
        to_date=span[1],
        dag_run_conf={_KEY: batch.model_dump(mode="json")},
        is_paused=True,
        max_active_runs=0,
        completed_at=utcnow(),
        triggering_user_name=user,
    )
    session.add(row)
    session.flush()
    if not runs:
        return
    links = [{"dag_run_id": run.id, "logical_date": run.logical_date, "sort_ordinal": n} for n, run in enumerate(runs)]
    session.execute(insert(BackfillDagRun), [{"backfill_id": row.id, **link} for link in links])
    held = update(DagRun).where(DagRun.id.in_([run.id for run in runs]))
    session.execute(held.values({DagRun._state: DagRunState.QUEUED, DagRun.backfill_id: row.id}))
    _set_states(session, batch, {(task, None): list(batch.held) for task in batch.tasks})


def list_holds(session: Session) -> Iterator[tuple[int, Batch]]:
    """The id and the batch of every hold."""
    for hold_id, conf in session.execute(select(Backfill.id, Backfill.dag_run_conf).where(IS_HOLD)).all():
        if _KEY in conf:
            yield hold_id, Batch.model_validate(conf[_KEY])


def release(session: Session, hold_id: int, batch: Batch) -> list[DagRun] | None:
    """Delete a hold, give its runs their old states back, and return them.

    A run that someone has cleared or marked meanwhile keeps its new state, and is not returned. The result is None if
    another request has just released the hold.
    """
    locked = update(Backfill).filter_by(id=hold_id).values(updated_at=utcnow())
    if not session.connection().execute(locked).rowcount:
        return None
    query = select(DagRun).filter_by(backfill_id=hold_id).with_for_update(of=DagRun)
    untouched, states = [], defaultdict[tuple[str, str | None], list[str]](list)
    for run in session.scalars(query.execution_options(populate_existing=True)):
        before = batch.held[run.run_id]
        run.backfill_id = before.backfill_id
        if run.state == DagRunState.QUEUED and run.clear_number == before.clear_number:
            untouched.append(run)
            run._state = before.state  # its setter would give the run a new end
            for task in batch.tasks:
                states[task, before.tasks.get(task, "success")].append(run.run_id)
    session.flush()
    _set_states(session, batch, states)
    session.execute(delete(BackfillDagRun).filter_by(backfill_id=hold_id))
    session.execute(delete(Backfill).filter_by(id=hold_id))
    return untouched


def _set_states(session: Session, batch: Batch, runs: Mapping[tuple[str, str | None], list[str]]) -> None:
    for (task, state), run_ids in runs.items():
        own = update(TaskInstance).filter_by(dag_id=batch.dag_id, task_id=task).where(TaskInstance.run_id.in_(run_ids))
        # `updated_at` must stay, or an old mark in the audit log would seem to be about this task.
        own = own.values(state=state, updated_at=TaskInstance.updated_at)
        session.execute(own.execution_options(synchronize_session=False))
