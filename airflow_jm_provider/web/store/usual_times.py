"""The times of recent runs and tries, from which deadlines and backfills are estimated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import and_, case, func, or_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import BACKFILL_RUN_PREFIX, Run
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, EPOCH, to_utc, utcnow
from airflow_jm_provider.core.deadlines.usual import MOST_RUNS, PastRun, PastTask, UsualTimes
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.web.store.instances import ITS_TASKS, among_runs
from airflow_jm_provider.web.store.python_dags import without_timetable

#: Runs that ended before so many firings ago are not recent.
_RECENT_FIRINGS = 30
_IS_RERUN = or_(
    DagRun.clear_number > 0,
    DagRun.run_type == "backfill",
    DagRun.run_id.startswith(BACKFILL_RUN_PREFIX, autoescape=True),
)


class DatabaseTimings:
    """The `Timings` of Airflow's database."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def usual_times(self, pipelines: Collection[Pipeline]) -> dict[str, UsualTimes]:
        """As `read_usual_times`."""
        return read_usual_times(self._session, pipelines)

    def retry_times(self, runs: Sequence[Run]) -> list[dict[str, datetime]]:
        """Airflow works each out, since it depends on the task's settings, its try and any retry policy."""
        if not runs:
            return []
        query = select(DagRun.id, TaskInstance).join(TaskInstance, ITS_TASKS)
        chosen = among_runs(run.row_id for run in runs)
        rows = self._session.execute(query.where(chosen, TaskInstance.state == "up_for_retry")).unique().all()
        dag_ids = list({instance.dag_id for _, instance in rows})
        models = SerializedDagModel.get_latest_serialized_dags(dag_ids=dag_ids, session=self._session)
        dags = {model.dag_id: without_timetable(model.data or {}) for model in models}
        found: defaultdict[int | None, dict[str, datetime]] = defaultdict(dict)
        for row_id, instance in rows:
            instance.task = dags[instance.dag_id].task_dict.get(instance.task_id)
            if instance.task and instance.end_date:
                found[row_id][instance.task_id] = to_utc(instance.next_retry_datetime())
        return [found[run.row_id] for run in runs]

    def earlier_ends(self, runs: Sequence[tuple[Run, datetime]]) -> list[datetime | None]:
        """A clear overwrites the times of a run and its tasks, but the audit log keeps each try's start and end."""
        if not runs:
            return []
        moments = {run.row_id: moment for run, moment in runs}
        its_events = and_(
            Log.dag_id == TaskInstance.dag_id,
            Log.task_id == TaskInstance.task_id,
            Log.run_id == TaskInstance.run_id,
            Log.map_index == TaskInstance.map_index,
            Log.event.in_(("running", "success", "skipped", "failed")),
        )
        query = (
            select(DagRun.id, TaskInstance.id, Log.event, Log.dttm).join(TaskInstance, ITS_TASKS).join(Log, its_events)
        )
        last_events: defaultdict[int | None, dict[Any, datetime | None]] = defaultdict(dict)
        for row_id, task, event, at in self._session.execute(query.where(among_runs(moments)).order_by(Log.dttm)):
            last_events[row_id].setdefault(task, None)
            if at <= moments[row_id]:
                last_events[row_id][task] = at if event in ("success", "skipped") else None
        ends = (list(last_events[run.row_id].values()) for run, _ in runs)
        return [max(filter(None, own)) if own and all(own) else None for own in ends]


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
        return now - DAY * 2 ** (now - schedule.recent(now, _RECENT_FIRINGS)[0]).days.bit_length()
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
    for row_id, task, started, ended, tries, sensor in session.execute(query).all():
        past = PastTask((started or ended).timestamp(), ended.timestamp(), bool(sensor))
        if other := found[row_id].get(task):
            past = PastTask(min(past.started, other.started), max(past.ended, other.ended), past.is_sensor)
        found[row_id][task] = past
        if tries:
            worked.add(row_id)
    return {row_id: found[row_id] for row_id in worked}
