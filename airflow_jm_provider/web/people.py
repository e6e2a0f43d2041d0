"""The person behind a BackfillOperator's task, which itself logs in as `jm_default`, and what its log may say."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager
from airflow.models.dag import DagModel
from airflow.sdk import conf
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider import rerun
from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.core.errors import Refused, words
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.store.backfills import Backfill
from airflow_jm_provider.web.store.controller_tasks import last_clear, run_of

_WAY_OUT = "use the Pipelines page or `airflow-jm backfill`"


class Person(NamedTuple):
    #: As it is shown.
    name: str
    #: The user whose rights count. None for whoever can read `jm_default`: a DAG's author, or a shell on our machines.
    login: str | None


def person_behind(caller: Visitor, task: Task, cleared: bool) -> Person:
    """Whoever cleared the task last, or else triggered its run."""
    run = run_of(caller.session, task)
    by_author = task.dag_id != CONTROLLER_DAG_ID and not (run.conf or {}).keys() - {rerun.KEY}
    if cleared or run.clear_number:
        if not (clear := last_clear(caller.session, run)) or not clear.owner:
            return Person("a clear", None if by_author else "")
        return Person(clear.owner, None if by_author or clear.event.startswith("cli_") else clear.owner)
    name, source = run.triggering_user_name, run.triggered_by
    login = name and name.partition(" (for ")[0]  # as the command line signs its runs
    # A run that a task triggers bears the user of that task's run, who may be a shell's.
    from_shell = source in (DagRunTriggeredByType.CLI, DagRunTriggeredByType.TEST) or (
        source == DagRunTriggeredByType.OPERATOR and not find_visitor(caller, name)
    )
    return Person(name or "the scheduler", None if by_author or from_shell else login)


def visitor_of(caller: Visitor, person: Person) -> Visitor:
    if not (visitor := find_visitor(caller, person.login)):
        if not person.login:
            raise Refused(f"Airflow's audit log does not say who cleared this task; {_WAY_OUT}")
        raise Refused(f"the rights of {person.login} cannot be looked up; {_WAY_OUT}")
    return visitor


def find_visitor(caller: Visitor, login: str | None) -> Visitor | None:
    """Airflow's interface has no way to find a user by name. The simple and the FAB auth manager each have one."""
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
    return isinstance(get_auth_manager(), SimpleAuthManager) and not conf.getboolean("core", "multi_team")


def unnamed_in_log(session: Session, backfill: Backfill) -> set[str]:
    """A log's readers may lack the right to other DAGs, so it names only those that its run shows them anyway."""
    if everyone_reads_all():
        return set()
    task = backfill.task
    shown = [run_of(session, task).conf, task.dag_id, task.dag_id != CONTROLLER_DAG_ID and backfill.header["request"]]
    known = {*session.scalars(select(DagModel.dag_id)), *backfill.header["dags"]}
    return known - words(json.dumps(shown, ensure_ascii=False).replace("\\n", " "))
