"""Answers the planner's and the verdict's questions about the deployment from Airflow's database."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from functools import cache, cached_property
from typing import Any

from airflow.models.backfill import Backfill
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import and_, select, true
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.run_index import RunIndex
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import ACTIVE_RUN
from airflow_jm_provider.core.cycles.times import to_utc, utcnow
from airflow_jm_provider.core.status.records import Stretch
from airflow_jm_provider.core.status.world import DagState, World
from airflow_jm_provider.web.store.holds import IS_HOLD
from airflow_jm_provider.web.store.instances import instances_of
from airflow_jm_provider.web.store.runs import deciding_runs, first_runs, read_runs
from airflow_jm_provider.web.store.table_records import read_table_records

_DATED = DagRun.logical_date.is_not(None)


class DatabaseWorld(World):
    """The `World` of one request. It caches what it reads.

    :param readable: Whether the user may read a DAG.
    :param promised: The `Step.cycle` of each step that an active backfill of ours has yet to end.
    """

    def __init__(
        self,
        session: Session,
        dags: Mapping[str, Any],
        readable: Callable[[str], bool] = lambda dag_id: True,
        promised: Callable[[], set[tuple[str, float]]] = set,
    ) -> None:
        super().__init__(utcnow(), read_table_records)
        self._session, self._dags, self._readable, self._promised = session, dags, readable, cache(promised)
        self._index = RunIndex(lambda *stretch: deciding_runs(session, [stretch])[stretch[0].dag_id])
        self._loaded: dict[str, dict[datetime, Run | None]] = defaultdict(dict)
        self._tasks: dict[tuple[str, frozenset[str]], dict[str, list[Instance]]] = {}

    def dag(self, dag_id: str) -> DagState:
        if not (row := self._dags.get(dag_id)):
            return DagState(broken=True)
        native = tuple(self._native_backfills.get(dag_id, ()))
        return DagState(row.is_paused, row.max_active_runs or 10**6, native, self._next_runs.get(dag_id))

    def is_paused(self, dag_id: str) -> bool:
        return dag_id in self._dags and bool(self._dags[dag_id].is_paused)

    def may_read(self, dag_id: str) -> bool:
        return self._readable(dag_id)

    def run(self, pipeline: Pipeline, fire: datetime) -> Run | None:
        return self._loaded[pipeline.dag_id].get(fire) or self._index.deciding(pipeline, fire)

    def has_run(self, pipeline: Pipeline, fire: datetime) -> bool:
        return self.run(pipeline, fire) is not None

    def runs(self, stretches: Iterable[Stretch]) -> dict[str, dict[datetime, Run | None]]:
        found = deciding_runs(self._session, stretches, timed=True)
        for dag_id, runs in found.items():
            self._loaded[dag_id].update(runs)
        return found

    def instances(self, runs: Collection[tuple[Pipeline, Run]]) -> list[list[Instance]]:
        return instances_of(self._session, [run for _, run in runs])

    def first_run(self, dag_id: str) -> datetime | None:
        return self._first_runs.get(dag_id)

    def runs_in_flight(self, pipeline: Pipeline) -> list[Run]:
        active = and_(DagRun.dag_id == pipeline.dag_id, DagRun.state.in_(ACTIVE_RUN), _DATED)
        return read_runs(self._session, active, {pipeline.dag_id: pipeline})[pipeline.dag_id]

    def is_stranded(self, pipeline: Pipeline, run: Run) -> bool:
        return (pipeline.dag_id, run.run_id) in self._stranded

    def is_promised(self, pipeline: Pipeline, fire: datetime) -> bool:
        ours = (pipeline.dag_id, pipeline.schedule.start(fire).timestamp()) in self._promised()
        return ours or super().is_promised(pipeline, fire)

    def instances_of_tasks(self, pipeline: Pipeline, run: Run, tasks: frozenset[str]) -> list[Instance]:
        if (key := (pipeline.dag_id, tasks)) not in self._tasks:
            query = select(TaskInstance.run_id, TaskInstance.task_id, TaskInstance.state)
            query = query.where(TaskInstance.dag_id == pipeline.dag_id, TaskInstance.task_id.in_(tasks))
            self._tasks[key] = defaultdict(list)
            for run_id, task, state in self._session.execute(query):
                self._tasks[key][run_id].append(Instance(task, state))
        return self._tasks[key][run.run_id]

    @cached_property
    def _next_runs(self) -> dict[str, datetime | None]:
        return {row[0]: row[1] for row in self._session.execute(select(DagModel.dag_id, DagModel.next_dagrun))}

    @cached_property
    def _first_runs(self) -> dict[str, datetime]:
        return first_runs(self._session)

    @cached_property
    def _native_backfills(self) -> dict[str, list[tuple[datetime, datetime]]]:
        found = defaultdict(list)
        for backfill in self._session.scalars(select(Backfill).where(Backfill.completed_at.is_(None))):
            found[backfill.dag_id].append((to_utc(backfill.from_date), to_utc(backfill.to_date)))
        return found

    @cached_property
    def _stranded(self) -> set[tuple[str, str]]:
        query = select(DagRun.dag_id, DagRun.run_id).join(Backfill, Backfill.id == DagRun.backfill_id)
        cancelled = query.where(Backfill.is_paused == true(), Backfill.completed_at.is_not(None), ~IS_HOLD)
        return {(dag_id, run_id) for dag_id, run_id in self._session.execute(cancelled)}
