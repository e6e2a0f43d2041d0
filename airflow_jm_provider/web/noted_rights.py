"""Stores a person's rights with a run when they trigger or clear it.

Under single sign-on, only a request says what its user may do. When the run's task starts later, there is no user
to look up, so the task goes by these noted rights.
"""

from __future__ import annotations

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager
from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from fastapi import HTTPException, Request
from sqlalchemy import event
from sqlalchemy.orm import Session, object_session

from airflow_jm_provider.core.names import CONTROLLER_DAG_ID
from airflow_jm_provider.operators.backfill import BackfillOperator
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.store.cycle_runs import latest_dag
from airflow_jm_provider.web.store.rights import Rights, store_rights

#: An auth manager may ask its server about each DAG.
_QUESTIONS_AT_ONCE = 8
_TOUCHED = "jm_touched_runs"

_user: ContextVar[Any] = ContextVar("jm_user", default=None)
log = logging.getLogger(__name__)


class Named(NamedTuple):
    """Stands in for a user who is not logged in, and of whom only the name is known."""

    name: str

    def get_name(self) -> str:
        """The user's name, as Airflow's own user objects give it."""
        return self.name


class NotedVisitor(Visitor):
    """A visitor with the rights that were noted, and so with none on a DAG that was added since."""

    def __init__(self, rights: Rights, session: Session) -> None:
        super().__init__(Named(rights.login), session)
        self._rights, self._runnable = rights, set(rights.runnable)

    @cached_property
    def readable(self) -> set[str]:
        return set(self._rights.readable)

    def may_read(self, dag_id: str) -> bool:
        return dag_id in self.readable

    def may_read_code(self, dag_id: str) -> bool:
        """Never: a backfill needs no code, so that right is not noted."""
        return False

    def may_run(self, dag_id: str) -> bool:
        return dag_id in self._runnable


def finds_users() -> bool:
    """Whether the auth manager can find a user by name. Only the simple one and FAB's can."""
    manager = get_auth_manager()
    return isinstance(manager, SimpleAuthManager) or hasattr(getattr(manager, "security_manager", None), "user_model")


def noting_rights(application: Any) -> Any:
    """Wrap the whole API server, so that the database's events know which user's request caused them."""
    event.listen(DagRun, "after_insert", lambda _, __, run: _remember_run(run))
    event.listen(DagRun.clear_number, "set", lambda run, *_: _remember_run(run))
    event.listen(Session, "before_commit", _store_rights)

    async def middleware(scope: Any, receive: Any, send: Any) -> None:
        user = None
        if scope.get("method") in ("POST", "PATCH") and "/api/v2/" in scope["path"] and not finds_users():
            with suppress(HTTPException):  # the route itself refuses it
                request = Request(scope)
                user = await get_user(request, bearer_credentials=await bearer_scheme(request))
        earlier = _user.set(user)
        try:
            await application(scope, receive, send)
        finally:
            _user.reset(earlier)

    return middleware


def _remember_run(run: DagRun) -> None:
    if (user := _user.get()) and (session := object_session(run)):
        session.info.setdefault(_TOUCHED, (user, set()))[1].add(run)


def _store_rights(session: Session) -> None:
    """Store the rights in the transaction that makes or clears the runs, so they are there when a task starts."""
    if _user.get():
        session.flush()  # a new run may not have been inserted yet
    user, runs = session.info.pop(_TOUCHED, (None, ()))
    if not runs:
        return
    starters = {run.dag_id for run in runs}
    try:
        starters = {dag_id for dag_id in starters if _may_start_backfills(session, dag_id)}
        rights = _rights_of(user, session) if starters else None
    except Exception:  # Airflow's own request must not fail for it
        log.exception("Cannot store the rights of %s, so their backfill will be refused", user.get_name())
        rights = None
    for run in runs:
        if run.dag_id in starters and run in session:
            store_rights(session, run, rights)


def _may_start_backfills(session: Session, dag_id: str) -> bool:
    """Whether the DAG has a BackfillOperator or triggers one. Template fields identify a serialised subclass."""
    return any(
        set(BackfillOperator.template_fields) <= set(task.template_fields)
        or getattr(task, "trigger_dag_id", None) == CONTROLLER_DAG_ID
        for task in latest_dag(session, dag_id).tasks
    )


def _rights_of(user: Any, session: Session) -> Rights:
    readable = sorted(Visitor(user, session).readable)
    dags = [DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id, session=session)) for dag_id in readable]

    def may_run(dag: DagDetails) -> bool:
        question: dict[str, Any] = {"access_entity": DagAccessEntity.RUN, "details": dag, "user": user}
        allowed = get_auth_manager().is_authorized_dag
        return allowed(method="POST", **question) and allowed(method="PUT", **question)

    with ThreadPoolExecutor(_QUESTIONS_AT_ONCE) as pool:
        runnable = [dag_id for dag_id, allowed in zip(readable, pool.map(may_run, dags), strict=True) if allowed]
    return Rights(user.get_name(), readable, runnable)
