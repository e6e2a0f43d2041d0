"""What Airflow's database knows of the times of runs and tries, as deadlines ask about it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import and_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.run_index import by_cycle
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.core.deadlines.selection import Due
from airflow_jm_provider.core.deadlines.usual import UsualTimes
from airflow_jm_provider.web.store.instances import ITS_TASKS, among_runs
from airflow_jm_provider.web.store.python_dags import without_timetable
from airflow_jm_provider.web.store.runs import read_runs
from airflow_jm_provider.web.store.usual_times import read_usual_times

_ITS_TRIES = and_(
    Log.dag_id == TaskInstance.dag_id,
    Log.task_id == TaskInstance.task_id,
    Log.run_id == TaskInstance.run_id,
    Log.map_index == TaskInstance.map_index,
    Log.event.in_(("running", "success", "skipped", "failed")),
)


class DatabaseTimings:
    """The `Timings` of Airflow's database."""

    def __init__(self, session: Session, catalog: Catalog) -> None:
        self._session, self._catalog = session, catalog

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
            # From Airflow 3.4 on, the waiting try is a new row that has no end, but has the time of the retry.
            if instance.task and (instance.end_date or getattr(instance, "retry_at", None)):
                found[row_id][instance.task_id] = to_utc(instance.next_retry_datetime())
        return [found[run.row_id] for run in runs]

    def earlier_ends(self, runs: Mapping[Due, Run]) -> dict[Due, datetime]:
        """Of a cleared run from its earlier tries, and of a run that was triggered later from the one before it."""
        cleared = {due: run for due, run in runs.items() if run.cleared}
        added = [due for due, run in runs.items() if not (run.regular or (run.started and run.started <= due.deadline))]
        return dict(
            [*(self._ends_before_clear(cleared) if cleared else ()), *(self._other_runs(added) if added else ())]
        )

    def _ends_before_clear(self, runs: Mapping[Due, Run]) -> Iterator[tuple[Due, datetime]]:
        """A clear overwrites the times of a run and its tasks, but the audit log keeps each try's start and end."""
        dues = {run.row_id: due for due, run in runs.items()}
        query = select(DagRun.id, TaskInstance.id, Log.event, Log.dttm).join(TaskInstance, ITS_TASKS)
        query = query.join(Log, _ITS_TRIES).where(among_runs(dues)).order_by(Log.dttm)
        ends: defaultdict[Due, dict[Any, datetime | None]] = defaultdict(dict)
        for row_id, task, event, at in self._session.execute(query):
            of_tasks = ends[dues[row_id]]
            of_tasks.setdefault(task, None)
            if at and at <= dues[row_id].deadline:
                of_tasks[task] = at if event in ("success", "skipped") else None
        return ((due, max(filter(None, own.values()))) for due, own in ends.items() if all(own.values()))

    def _other_runs(self, dues: Sequence[Due]) -> Iterator[tuple[Due, datetime]]:
        pipelines = {due.cycle[0]: self._catalog[due.cycle[0]] for due in dues}
        ended = DagRun.end_date.between(min(due.cycle[1] for due in dues), max(due.deadline for due in dues))
        runs = read_runs(self._session, and_(DagRun.dag_id.in_(pipelines), ended), pipelines)
        for due in dues:
            dag_id, fire = due.cycle
            in_time = (run for run in runs.get(dag_id, ()) if run.ended and run.ended <= due.deadline)
            if (run := by_cycle(pipelines[dag_id], in_time).get(fire)) and run.state == "success" and run.ended:
                yield due, run.ended
