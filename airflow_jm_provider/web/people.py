"""Finds the person behind a BackfillOperator's task, which logs in as `jm_default`, and what its log may name."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from airflow.api_fastapi.app import get_auth_manager, get_auth_manager_cls
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager
from airflow.models.dag import DagModel
from airflow.sdk import conf
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.core.errors import Refused, possible_dag_ids
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID
from airflow_jm_provider.runtime import rerun
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.noted_rights import NotedVisitor, finds_users
from airflow_jm_provider.web.store.backfills import Backfill
from airflow_jm_provider.web.store.controller_tasks import find_task_run, last_clear, sources_of_runs
from airflow_jm_provider.web.store.rights import Rights, rights_behind, rights_on

_WAY_OUT = "use the Pipelines page or `airflow-jm backfill`"
_SHELLS = {DagRunTriggeredByType.CLI, DagRunTriggeredByType.TEST}


class Person(NamedTuple):
    """Whoever started or resumed a backfill."""

    #: The name that the page and the audit log show.
    name: str
    #: The user whose rights count. None for a DAG's author or a shell, who could read `jm_default` anyway.
    login: str | None
    #: Under single sign-on: their rights at the time when they acted.
    noted: Rights | None = None


def person_behind(caller: Visitor, task: Task, cleared: bool) -> Person:
    """Find who cleared the task last, or else who triggered its run."""
    run = find_task_run(caller.session, task)
    by_author = task.dag_id != CONTROLLER_DAG_ID and not (run.conf or {}).keys() - {rerun.KEY}
    if cleared or run.clear_number:
        if not (clear := last_clear(caller.session, run)) or not clear.owner:
            return Person("a clear", None if by_author else "")
        if by_author or clear.event.startswith("cli_"):
            return Person(clear.owner, None)
        return Person(clear.owner, clear.owner, rights_on(caller.session, run, clear.owner))
    name, by_task = run.triggering_user_name, run.triggered_by == DagRunTriggeredByType.OPERATOR
    # A run that a task triggered has the user name of that task's run, which may be the login of a shell.
    if not name or by_author or run.triggered_by in _SHELLS or (by_task and _is_shell_user(caller, name)):
        return Person(name or "the scheduler", None)
    login = name.partition(" (for ")[0]  # the command line writes "LOGIN (for SHELL_USER)"
    return Person(name, login, (rights_behind if by_task else rights_on)(caller.session, run, login))


def _is_shell_user(caller: Visitor, name: str) -> bool:
    if finds_users():
        return not find_visitor(caller, name.partition(" (for ")[0])
    sources = sources_of_runs(caller.session, name) - {DagRunTriggeredByType.OPERATOR}
    return bool(sources) and sources <= _SHELLS


def visitor_of(caller: Visitor, person: Person) -> Visitor:
    """A visitor with this person's rights. Raises `Refused` if they cannot be found out."""
    if person.noted:
        return NotedVisitor(person.noted, caller.session)
    if not (visitor := find_visitor(caller, person.login)):
        if not person.login:
            raise Refused(f"Airflow's audit log does not say who cleared this task; {_WAY_OUT}")
        raise Refused(f"the rights of {person.login} cannot be looked up; {_WAY_OUT}")
    return visitor


def find_visitor(caller: Visitor, login: str | None) -> Visitor | None:
    """A visitor with this user's rights. None if there is no such user, or the auth manager cannot find users."""
    if login in (None, caller.user.get_name()):
        return caller
    manager, users = get_auth_manager(), []
    if isinstance(manager, SimpleAuthManager):
        users = [user for user in manager.get_users() if user.username == login]
    elif model := getattr(getattr(manager, "security_manager", None), "user_model", None):
        found: Any = caller.session.scalars(select(model).filter_by(username=login))
        users = [user for user in found if user.is_active]
    return Visitor(users[0], caller.session) if users else None


def everyone_reads_all() -> bool:
    """Whether the auth manager gives every user the right to read every DAG."""
    return issubclass(get_auth_manager_cls(), SimpleAuthManager) and not conf.getboolean("core", "multi_team")


def unnamed_in_log(session: Session, backfill: Backfill) -> set[str]:
    """The DAG ids that the controller's log must not name, since its readers may have no right to those DAGs.

    The log may name the DAGs that the controller's own run already shows.
    """
    if everyone_reads_all():
        return set()
    task = backfill.task
    shown = [
        find_task_run(session, task).conf,
        task.dag_id,
        task.dag_id != CONTROLLER_DAG_ID and backfill.header["request"],
    ]
    known = {*session.scalars(select(DagModel.dag_id)), *backfill.header["dags"]}
    return known - possible_dag_ids(json.dumps(shown, ensure_ascii=False).replace("\\n", " "))
