"""The times of recent runs, from which deadlines and backfills are estimated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import and_, case, func, or_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import BACKFILL_RUN_PREFIX
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, EPOCH, utcnow
from airflow_jm_provider.core.deadlines.usual import MOST_RUNS, PastRun, PastTask, UsualTimes
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.web.store.instances import ITS_TASKS, among_runs

#: Runs that ended before so many firings ago are not recent.
_RECENT_FIRINGS = 30
_IS_RERUN = or_(
    DagRun.clear_number > 0,
    DagRun.run_type == "backfill",
    DagRun.run_id.startswith(BACKFILL_RUN_PREFIX, autoescape=True),
)


def read_usual_times(session: Session, pipelines: Collection[Pipeline]) -> dict[str, UsualTimes]:
    """By DAG id, in two queries. A pipeline with too few recent runs that succeeded is left out."""
    by_id = {pipeline.dag_id: pipeline for pipeline in pipelines}
    if not by_id or not (rows := session.connection().execute(_recent_runs(pipelines)).all()):
        return {}
    tasks = _tasks_of(session, [row.id for row in rows])
    runs: defaultdict[str, list[PastRun]] = defaultdict(list)
    for row_id, dag_id, kind, run_after, started, ended, is_rerun in rows:
        pipeline, fire = by_id[dag_id], None
        if pipeline.timing and not is_rerun and (kind == "scheduled" or pipeline.timing.manual):
            fire = _timely_firing(pipeline.schedule, started, run_after if kind == "scheduled" else started)
        if row_id in tasks:  # a run that was only marked has none
            runs[dag_id].append(PastRun(started.timestamp(), ended.timestamp(), tasks[row_id], not is_rerun, fire))
    return {dag_id: usual for dag_id, own in runs.items() if (usual := UsualTimes.of(by_id[dag_id], own))}


def _timely_firing(schedule: Schedule, started: datetime, due: datetime) -> float | None:
    """The firing of a run, unless the next one had come by the time that it started."""
    with suppress(JmError):  # the run is older than the firings that a custom timetable has listed
        return fire.timestamp() if (fire := schedule.at_or_before(started)) <= due else None
    return None


def _recent_runs(pipelines: Collection[Pipeline]) -> Any:
    """Of each pipeline, the latest ordinary runs and then the latest reruns. A batch's runs share their start."""
    dag_ids, since = defaultdict(list), cache(_recent_since)
    for pipeline in pipelines:
        dag_ids[since(pipeline.schedule) if pipeline.timing else EPOCH].append(pipeline.dag_id)
    recent = or_(*(and_(DagRun.dag_id.in_(own), DagRun.end_date >= first) for first, own in dag_ids.items()))
    columns = DagRun.id, DagRun.dag_id, DagRun.run_type, DagRun.run_after, DagRun.start_date, DagRun.end_date
    alike = func.count().over(partition_by=(DagRun.dag_id, DagRun.start_date))
    runs = (
        select(*columns, case((_IS_RERUN, 1), else_=0).label("rerun"), alike.label("alike"))
        .where(recent, DagRun.state == "success", DagRun.start_date.is_not(None))
        .subquery()
    )
    place = func.row_number().over(partition_by=runs.c.dag_id, order_by=(runs.c.rerun, runs.c.end_date.desc()))
    ranked = (
        select(*list(runs.c)[:-1], place.label("place")).where(or_(runs.c.rerun == 0, runs.c.alike == 1)).subquery()
    )
    return select(*list(ranked.c)[:-1]).where(ranked.c.place <= MOST_RUNS)


def _recent_since(schedule: Schedule) -> datetime:
    """Rounded back to a power of two in days, so that a query has few different ones."""
    now = utcnow()
    with suppress(JmError):  # it has not had so many firings
        return now - DAY * (1 << (now - min(schedule.recent(now, _RECENT_FIRINGS), default=now)).days.bit_length())
    return EPOCH


def _tasks_of(session: Session, row_ids: Collection[int]) -> dict[int, dict[str, PastTask]]:
    """The instances of a mapped task count as one, from the first start to the last end."""
    is_sensor = case((TaskInstance.operator.contains("Sensor"), 1), else_=0)
    query = select(
        DagRun.id,
        TaskInstance.task_id,
        TaskInstance.start_date,
        TaskInstance.end_date,
        TaskInstance.try_number,
        is_sensor,
    )
    query = query.join(TaskInstance, ITS_TASKS).where(among_runs(row_ids), TaskInstance.end_date.is_not(None))
    found: defaultdict[int, dict[str, PastTask]] = defaultdict(dict)
    worked = set()
    rows: Any = session.execute(query).all()
    for row_id, task, started, ended, tries, sensor in rows:
        past = PastTask((started or ended).timestamp(), ended.timestamp(), bool(sensor))
        if other := found[row_id].get(task):
            past = PastTask(min(past.started, other.started), max(past.ended, other.ended), past.is_sensor)
        found[row_id][task] = past
        if tries:
            worked.add(row_id)
    return {row_id: found[row_id] for row_id in worked}
