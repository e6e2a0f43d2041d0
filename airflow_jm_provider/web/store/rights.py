"""Stores the rights of whoever last triggered or cleared a run. They are kept in the task state store with that run."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from airflow.models.dagrun import DagRun
from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.web.store.state_rows import Stored

#: No DAG or task can have this id, so Airflow's API for a task's state can neither read nor write the rows.
_RIGHTS_ID = "jm/rights"
_ROW_KEY = {"dag_id": _RIGHTS_ID, "run_id": _RIGHTS_ID, "task_id": _RIGHTS_ID, "key": "rights"}


class Rights(NamedTuple):
    """The DAGs that one person could read and run when their rights were noted."""

    login: str
    readable: list[str]
    runnable: list[str]


def store_rights(session: Session, run: DagRun, rights: Rights | None) -> None:
    """Replace the rights that are stored with the run. None only deletes them."""
    session.execute(delete(Stored).filter_by(**_ROW_KEY, dag_run_id=run.id))
    if rights:
        session.add(Stored(**_ROW_KEY, dag_run_id=run.id, value=json.dumps(rights)))


def rights_on(session: Session, run: DagRun, login: str) -> Rights | None:
    """This person's rights, if they were the last to trigger or clear the run."""
    return _newest(session, login, DagRun.id == run.id)


def rights_behind(session: Session, run: DagRun, login: str) -> Rights | None:
    """For a run that a task triggered: this person's rights, from a run of theirs that was under way at the time."""
    under_way = DagRun.start_date <= run.queued_at, or_(DagRun.end_date.is_(None), DagRun.end_date >= run.queued_at)
    return _newest(session, login, DagRun.triggering_user_name == login, *under_way)


def _newest(session: Session, login: str, *conditions: Any) -> Rights | None:
    query = select(Stored.value).filter_by(**_ROW_KEY).join(DagRun, DagRun.id == Stored.dag_run_id).where(*conditions)
    found = (Rights(*json.loads(value)) for value in session.scalars(query.order_by(Stored.updated_at.desc())))
    return next((rights for rights in found if rights.login == login), None)
