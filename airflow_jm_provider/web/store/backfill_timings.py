"""How long earlier backfill runs took, and how long those in flight have been running."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.utils.types import DagRunType
from sqlalchemy import and_, func, or_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.pace import BackfillRun

_RUNS_OF_EACH_DAG = 10


def read_backfill_runs(session: Session, dag_ids: Collection[str]) -> dict[str, list[BackfillRun]]:
    """Each DAG's latest successful backfill runs, the newest first.

    The runs of a batch all bear the times of the one that did the work, so equal times tell a batch and its size.
    """
    newest_first = func.row_number().over(partition_by=DagRun.dag_id, order_by=DagRun.end_date.desc())
    runs = (
        select(
            DagRun.dag_id,
            DagRun.start_date,
            func.min(DagRun.run_id).label("run_id"),
            func.count().label("cycles"),
            newest_first.label("place"),
        )
        .where(DagRun.dag_id.in_(dag_ids), DagRun.state == "success", DagRun.run_type == DagRunType.BACKFILL_JOB)
        .where(DagRun.start_date < DagRun.end_date)
        .group_by(DagRun.dag_id, DagRun.start_date, DagRun.end_date)
        .subquery()
    )
    ran_in_it = and_(
        TaskInstance.dag_id == runs.c.dag_id,
        TaskInstance.run_id == runs.c.run_id,
        TaskInstance.end_date >= runs.c.start_date,  # the others were not cleared
        or_(TaskInstance.try_number > 0, TaskInstance.state == "skipped"),  # the others were only marked
    )
    query = select(runs, TaskInstance.task_id, TaskInstance.end_date).join(TaskInstance, ran_in_it)
    # In this order, the last instance of a mapped task gives the task's end.
    query = query.where(runs.c.place <= _RUNS_OF_EACH_DAG).order_by(runs.c.place, TaskInstance.end_date)
    found: defaultdict[str, dict[str, BackfillRun]] = defaultdict(dict)
    for dag_id, started, run_id, cycles, _, task, ended in session.execute(query):
        found[dag_id].setdefault(run_id, BackfillRun(cycles, started, {})).task_ends[task] = ended
    return {dag_id: list(own.values()) for dag_id, own in found.items()}


def read_run_starts(session: Session, dag_ids: Collection[str]) -> dict[tuple[str, str], datetime]:
    """When each running run of these DAGs started, by DAG id and run id."""
    query = select(DagRun.dag_id, DagRun.run_id, DagRun.start_date)
    rows = session.execute(query.where(DagRun.dag_id.in_(dag_ids), DagRun.state == "running"))
    return {(dag_id, run_id): started for dag_id, run_id, started in rows if started}
