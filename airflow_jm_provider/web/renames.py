"""Watches for renamed DAGs in the API server, and gives each one the runs and the paused state of its old DAG."""

from __future__ import annotations

import json
import logging
import time
from datetime import datetime
from threading import Thread

from airflow.configuration import conf
from airflow.models.dag import DagModel, DagTag
from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.utils.session import create_session
from airflow.utils.types import DagRunType
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.names import RENAMED_TAG
from airflow_jm_provider.timetable import TAG
from airflow_jm_provider.web.renamed_tables import follow_renames
from airflow_jm_provider.web.store.cycle_runs import latest_dag, lock_dag
from airflow_jm_provider.web.store.moves import move_runs, move_tasks

_EVERY_SECONDS = 2
#: In the audit log of the new DAG and of the old one.
_RENAMED, _RETIRED = "jm_renamed_from", "jm_renamed_to"

log = logging.getLogger(__name__)


def watch() -> None:
    """Start the thread that looks for renamed DAGs. It runs until the process ends."""
    Thread(target=_watch, name="jm-renames", daemon=True).start()


def _watch() -> None:
    settled: dict[str, datetime | None] = {}
    warehouses_are_due = False
    tagged = select(DagModel.dag_id, DagModel.last_parsed_time).join(DagTag).where(DagTag.name == RENAMED_TAG)
    while True:
        time.sleep(_EVERY_SECONDS)
        try:
            with create_session(scoped=False) as session:
                parsed = list(session.execute(tagged.where(~DagModel.is_stale)))
            fresh = {dag_id: moment for dag_id, moment in parsed if settled.get(dag_id) != moment}
            done = {dag_id: moment for dag_id, moment in fresh.items() if _has_taken_over(dag_id)}
            settled |= done
            warehouses_are_due |= bool(done)
            if warehouses_are_due and done == fresh:
                warehouses_are_due = not follow_renames()
        except Exception:  # the database may be down for a while
            log.exception("Cannot look for renamed DAGs")


def _has_taken_over(dag_id: str) -> bool:
    try:
        with create_session(scoped=False) as session:
            return take_over(session, dag_id)
    except Exception:  # nothing was moved, and one DAG must not hold up the others
        log.exception("Cannot move the runs of its old DAG to %s; trying again shortly", dag_id)
        return False


def take_over(session: Session, dag_id: str) -> bool:
    """Move the old DAGs' runs to this one. Returns False while an old DAG is still defined or has a task at work."""
    model, dag = lock_dag(session, dag_id), latest_dag(session, dag_id)
    if not model or not (renames := getattr(dag.timetable, "data", {}).get("renames")):
        return False  # Airflow has stored its tags, but not yet its new version
    found = (lock_dag(session, old) for old in renames["dags"])
    # A DAG of another bundle may belong to another team, so it is left alone.
    olds = [old for old in found if old and old.bundle_name == model.bundle_name]
    if not all(_is_gone(old, model) for old in olds):
        return False
    for old in olds:
        old.is_stale = True  # Airflow takes minutes to notice, and would go on scheduling it
    moved = [move_runs(session, old.dag_id, dag_id) for old in olds]
    if not all([*moved, move_tasks(session, dag_id, renames["tasks"])]):
        return False
    if renames["dags"] and _is_paused_for_rename(session, model, olds):
        _take_over_pause(session, model, olds, renames["paused"])
    automated = DagRun.run_type.in_((DagRunType.SCHEDULED, DagRunType.BACKFILL_JOB))
    latest = select(DagRun).where(DagRun.dag_id == dag_id, automated).order_by(DagRun.logical_date.desc())
    if olds:
        model.calculate_dagrun_date_fields(dag, reference_run=session.scalar(latest.limit(1)))
    return True


def _is_gone(old: DagModel, new: DagModel) -> bool:
    """Whether the old DAG is no longer defined. A loader never makes both, so an older parse time shows that too."""
    ours = any(tag.name == TAG for tag in old.tags) and old.relative_fileloc == new.relative_fileloc
    times = old.last_parsed_time, new.last_parsed_time
    return old.is_stale or bool(ours and times[0] and times[1] and times[0] < times[1])


def _is_paused_for_rename(session: Session, model: DagModel, olds: list[DagModel]) -> bool:
    """Whether the DAG is still paused because of its rename, and not by someone's choice."""
    events = select(Log.event).where(Log.dag_id == model.dag_id, Log.event.in_((_RENAMED, _RETIRED)))
    if session.scalar(events.order_by(Log.id.desc()).limit(1)) == _RENAMED:
        return False
    # The audit log may have been cleaned. An old DAG stays paused, so copying its state again unpauses nothing.
    # With no old DAG, a new one that has a run has been unpaused before.
    return bool(olds) or not session.scalar(select(DagRun.id).filter_by(dag_id=model.dag_id).limit(1))


def _take_over_pause(session: Session, model: DagModel, olds: list[DagModel], paused: bool | None) -> None:
    """Unpause the DAG if its old DAG was not paused. With no old DAG, it starts like any new one."""
    default = conf.getboolean("core", "dags_are_paused_at_creation") if paused is None else paused
    model.is_paused &= olds[0].is_paused if olds else default
    session.add(Log(_RENAMED, owner="jm", dag_id=model.dag_id, extra=json.dumps([old.dag_id for old in olds])))
    for old in olds:
        old.is_paused = True  # if the rename is undone, this DAG too waits for its runs
        session.add(Log(_RETIRED, owner="jm", dag_id=old.dag_id, extra=json.dumps([model.dag_id])))
