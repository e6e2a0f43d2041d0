"""Reads runs for the planner, the verdict and the page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import and_, case, func, null, or_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.run_index import by_cycle
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.judge import judge
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import ACTIVE_RUN
from airflow_jm_provider.core.cycles.times import SECOND, utcnow
from airflow_jm_provider.core.status.records import Stretch
from airflow_jm_provider.web.store.holds import IS_NOT_HELD
from airflow_jm_provider.web.store.instances import ITS_TASKS, instances_of, marks_where
from airflow_jm_provider.web.store.set_off_runs import BY_ASSETS, TRIGGERED, set_off_runs

_MAX_RANGES = 200  # SQLite refuses a deeper expression
_CHECKERS = ("CheckerSensor", "ExternalTaskSensor")

_SET_OFF = DagRun.run_type.in_((TRIGGERED, BY_ASSETS))
_FAILED_TASKS = select(TaskInstance.id).where(ITS_TASKS, TaskInstance.state == "failed").correlate(DagRun)
_COLUMNS = (
    DagRun.id,
    DagRun.dag_id,
    DagRun.run_id,
    DagRun.state,
    DagRun.run_type,
    func.coalesce(DagRun.logical_date, DagRun.run_after),
    # Parsing times is most of the cost, so the end of an empty interval is left out.
    case((DagRun.data_interval_end != DagRun.data_interval_start, DagRun.data_interval_end)),
    func.coalesce(DagRun.start_date, DagRun.end_date),
    DagRun.end_date,
    case((DagRun.run_type != "scheduled", DagRun.conf)),
    # Whether a task has failed, or null if the run was never cleared. Only a clear can leave a failure in a green run.
    case((DagRun.clear_number > 0, _FAILED_TASKS.exists())),
)


def run_of(row: DagRun) -> Run:
    """A row of Airflow's as a `Run`, in the state that Airflow gives it."""
    return Run.of(
        row.run_id,
        row.state,
        row.run_type,
        row.logical_date or row.run_after,
        (row.data_interval_start, row.data_interval_end),
        started=row.start_date or row.end_date,
        conf=row.conf,
        row_id=row.id,
        queued_at=row.queued_at,
        cleared=row.clear_number > 0,
    )


def read_runs(
    session: Session, condition: Any, pipelines: Mapping[str, Pipeline], timed: bool = False
) -> dict[str, list[Run]]:
    """The runs that meet an SQL condition, by DAG, each in the state that `judge` gives it.

    With `timed`, each also has the times of its first read and its last write.
    """
    query: Any = select(*_COLUMNS).where(condition)
    if timed:
        tried = TaskInstance.try_number > 0
        read = case((TaskInstance.operator.in_(_CHECKERS), TaskInstance.end_date), else_=TaskInstance.start_date)
        written = func.coalesce(TaskInstance.end_date, TaskInstance.start_date)
        worked = case((and_(tried, TaskInstance.state == "success"), 1), else_=0)
        query = query.add_columns(func.min(case((tried, read))), func.max(case((tried, written))), func.min(worked))
        query = query.outerjoin(TaskInstance, ITS_TASKS).group_by(DagRun.id)
    else:
        query = query.add_columns(*(null().label(name) for name in ("read", "written", "worked")))
    marked = marks_where(session, condition) if timed else {}
    found: defaultdict[str, list[Run]] = defaultdict(list)
    doubtful = []
    rows: Any = session.execute(query).all()
    for (
        row_id,
        dag_id,
        run_id,
        state,
        kind,
        logical,
        end,
        started,
        ended,
        conf,
        failure,
        read_at,
        written_at,
        whole,
    ) in rows:
        run = Run.of(
            run_id,
            state,
            kind,
            logical,
            (None, end),
            started=started,
            conf=conf,
            cleared=failure is not None,
            ended=ended,
            row_id=row_id,
            first_read=read_at,
            last_write=written_at,
            plain=bool(whole) and row_id not in marked,
        )
        if failure and state == "success":
            doubtful.append((dag_id, run))
        else:
            found[dag_id].append(run)
    for (dag_id, run), instances in zip(doubtful, instances_of(session, [run for _, run in doubtful]), strict=True):
        result = judge(run, instances.copy, graph=pipelines[dag_id].tasks)
        found[dag_id].append(replace(run, state=result.state))
    return found


def deciding_runs(
    session: Session, stretches: Iterable[Stretch], timed: bool = False
) -> dict[str, dict[datetime, Run | None]]:
    """The run that decides each cycle in these stretches, by DAG and fire time."""
    pipelines, ranges, set_off = {}, defaultdict(list), []
    for pipeline, first, last in stretches:
        assert pipeline.timing
        pipelines[pipeline.dag_id], schedule = pipeline, pipeline.schedule
        slack = abs(first - pipeline.timing.logical_date(first)), abs(last - pipeline.timing.logical_date(last))
        ranges[schedule.start(first) - slack[0], schedule.end(last) + slack[1]].append(pipeline.dag_id)
        set_off += [(pipeline, first, last)] if pipeline.set_off_links else []
    conditions = [
        and_(DagRun.dag_id.in_(dag_ids), DagRun.logical_date >= start, DagRun.logical_date < end)
        for start, end, dag_ids in _join_ranges(ranges)
    ]
    if not conditions:
        return {}
    read, dated = partial(read_runs, session, pipelines=pipelines, timed=timed), or_(*conditions)
    # The date of a triggered run may be no more than the time at which it was triggered.
    if paced := [pipeline.dag_id for pipeline, _, _ in set_off if any(s.wait.paces for s in pipeline.set_off_links)]:
        dated = and_(dated, ~and_(DagRun.run_type == TRIGGERED, DagRun.dag_id.in_(paced)))
    runs = read(dated)
    others = set_off_runs(session, set_off, partial(deciding_runs, session), read) if set_off else {}
    return {d: by_cycle(pipeline, [*runs.get(d, ()), *others.get(d, ())]) for d, pipeline in pipelines.items()}


def _join_ranges(ranges: dict[tuple[datetime, datetime], list[str]]) -> Iterator[tuple[datetime, datetime, list[str]]]:
    """Join neighbouring ranges until one query can hold them all. One long range then lengthens only its neighbours."""
    ordered, size = sorted(ranges), len(ranges) // _MAX_RANGES + 1
    for start in range(0, len(ordered), size):
        part = ordered[start : start + size]
        yield part[0][0], max(end for _, end in part), [dag_id for key in part for dag_id in ranges[key]]


def first_runs(session: Session) -> dict[str, datetime]:
    """The date of each DAG's earliest run."""

    def earliest(column: Any, *conditions: Any) -> Any:
        return select(func.min(column)).where(DagRun.dag_id == DagModel.dag_id, *conditions).scalar_subquery()

    dates = earliest(DagRun.logical_date), earliest(DagRun.run_after, DagRun.logical_date.is_(None), _SET_OFF)
    rows = session.connection().execute(select(DagModel.dag_id, *dates))
    return {dag_id: min(filter(None, firsts)) for dag_id, *firsts in rows if any(firsts)}


def active_runs(session: Session, dag_ids: Collection[str]) -> list[tuple[str, str]]:
    """The queued and running runs of these DAGs, or of all if none is given.

    Runs that a batch holds take no slot, so they are left out.
    """
    query = select(DagRun.dag_id, DagRun.run_id).where(DagRun.state.in_(ACTIVE_RUN), IS_NOT_HELD)
    rows = session.connection().execute(query.where(DagRun.dag_id.in_(dag_ids)) if dag_ids else query)
    return [(dag_id, run_id) for dag_id, run_id in rows]


def tasks_worth_reading(session: Session, runs: Collection[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """For each run, the task whose log is most worth reading: one that failed, or else one that is under way."""
    query = select(TaskInstance.dag_id, TaskInstance.run_id, TaskInstance.task_id).where(
        TaskInstance.dag_id.in_({dag_id for dag_id, _ in runs}),
        TaskInstance.run_id.in_({run_id for _, run_id in runs}),
        TaskInstance.state.in_(("failed", "running", "deferred", "up_for_reschedule", "up_for_retry")),
    )
    rows = session.execute(query.order_by(case((TaskInstance.state == "failed", 1), else_=0)))
    return {(dag_id, run_id): task for dag_id, run_id, task in rows}


def missed_firings(session: Session, pipeline: Pipeline, since: datetime) -> list[tuple[datetime, datetime]]:
    """The logical date and fire time of each firing after `since` for which the scheduler has made no run."""
    timing, dag = pipeline.timing, session.get(DagModel, pipeline.dag_id)
    if not timing or timing.manual or not dag or dag.is_paused:
        return []
    last = min(utcnow(), timing.end or utcnow())
    if not (fires := list(timing.schedule.firings(max(since - SECOND, timing.start or since - SECOND), last))):
        return []
    runs = deciding_runs(session, [(pipeline, fires[0], fires[-1])])[pipeline.dag_id]
    return [(timing.logical_date(fire), fire) for fire in fires if fire not in runs]
