"""Runs, as the planner and the page need them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import and_, case, exists, or_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.run_index import by_cycle
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import ACTIVE_RUN, FAILED_TASK
from airflow_jm_provider.core.cycles.times import SECOND, utcnow

_MAX_RANGES = 200  # SQLite refuses a deeper expression

_failed_in_rerun = and_(
    DagRun.state == "success",
    DagRun.clear_number > 0,
    exists().where(
        TaskInstance.dag_id == DagRun.dag_id, TaskInstance.run_id == DagRun.run_id, TaskInstance.state.in_(FAILED_TASK)
    ),
)
_RUNS = select(
    DagRun.dag_id,
    DagRun.run_id,
    case((_failed_in_rerun, "failed"), else_=DagRun.state),
    DagRun.run_type,
    DagRun.logical_date,
    DagRun.data_interval_start,
    DagRun.data_interval_end,
    DagRun.start_date,
    DagRun.end_date,
    DagRun.conf,
)


def read_runs(session: Session, condition: Any) -> dict[str, list[Run]]:
    found: defaultdict[str, list[Run]] = defaultdict(list)
    rows: Any = session.connection().execute(_RUNS.where(condition, DagRun.logical_date.is_not(None)))
    for dag_id, run_id, state, kind, logical_date, start, end, started, ended, conf in rows:
        found[dag_id].append(
            Run.of(run_id, state, kind, logical_date, (start, end), started=started or ended, conf=conf)
        )
    return found


def deciding_runs(
    session: Session, spans: Iterable[tuple[Pipeline, datetime, datetime]]
) -> dict[str, dict[datetime, Run | None]]:
    """For each pipeline's cycles from one firing to another, in one query."""
    pipelines, ranges = {}, defaultdict(list)
    for pipeline, first, last in spans:
        assert pipeline.timing
        pipelines[pipeline.dag_id], schedule = pipeline, pipeline.schedule
        slack = first - pipeline.timing.logical_date(first), last - pipeline.timing.logical_date(last)
        ranges[schedule.start(first) - slack[0], schedule.end(last) + slack[1]].append(pipeline.dag_id)
    if len(ranges) > _MAX_RANGES:
        ranges = defaultdict(list, {(min(ranges)[0], max(end for _, end in ranges)): list(pipelines)})
    conditions = [
        and_(DagRun.dag_id.in_(dag_ids), DagRun.logical_date >= start, DagRun.logical_date < end)
        for (start, end), dag_ids in ranges.items()
    ]
    runs = read_runs(session, or_(*conditions)) if conditions else {}
    return {dag_id: by_cycle(pipeline, runs.get(dag_id, ())) for dag_id, pipeline in pipelines.items()}


def active_runs(session: Session, dag_ids: Collection[str]) -> list[tuple[str, str]]:
    """Of these DAGs, or with none given, of all."""
    query = select(DagRun.dag_id, DagRun.run_id).where(DagRun.state.in_(ACTIVE_RUN))
    rows = session.connection().execute(query.where(DagRun.dag_id.in_(dag_ids)) if dag_ids else query)
    return [(dag_id, run_id) for dag_id, run_id in rows]


def telling_tasks(session: Session, runs: Collection[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """For each run, the task whose log says most: one that failed, or else one that is under way."""
    query = select(TaskInstance.dag_id, TaskInstance.run_id, TaskInstance.task_id).where(
        TaskInstance.dag_id.in_({dag_id for dag_id, _ in runs}),
        TaskInstance.run_id.in_({run_id for _, run_id in runs}),
        TaskInstance.state.in_(("failed", "running", "deferred", "up_for_reschedule", "up_for_retry")),
    )
    rows = session.execute(query.order_by(case((TaskInstance.state == "failed", 1), else_=0)))
    return {(dag_id, run_id): task for dag_id, run_id, task in rows}


def missed_firings(session: Session, pipeline: Pipeline, since: datetime) -> list[tuple[datetime, datetime]]:
    """The logical date and fire time of each firing from then to now that the scheduler owes and has not made."""
    timing, dag = pipeline.timing, session.get(DagModel, pipeline.dag_id)
    if not timing or timing.manual or not dag or dag.is_paused:
        return []
    last = min(utcnow(), timing.end or utcnow())
    if not (fires := list(timing.schedule.firings(max(since - SECOND, timing.start or since - SECOND), last))):
        return []
    runs = deciding_runs(session, [(pipeline, fires[0], fires[-1])])[pipeline.dag_id]
    return [(timing.logical_date(fire), fire) for fire in fires if fire not in runs]
