"""The deployment, as the planner asks about it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

from airflow.models.backfill import Backfill
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import and_, select, true
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.run_index import RunIndex
from airflow_jm_provider.core.backfill.world import DagState, World
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import ACTIVE_RUN
from airflow_jm_provider.core.cycles.times import to_utc, utcnow
from airflow_jm_provider.web.store.ledger import read_ledger
from airflow_jm_provider.web.store.runs import deciding_runs, read_runs


class DatabaseWorld(World):
    def __init__(self, session: Session, dags: Mapping[str, Any]) -> None:
        super().__init__(utcnow(), read_ledger)
        self._session, self._dags = session, dags
        self._index = RunIndex(lambda pipeline, *span: deciding_runs(session, [(pipeline, *span)])[pipeline.dag_id])
        self._tasks: dict[tuple[str, frozenset[str]], dict[str, list[tuple[str, str | None]]]] = {}

    def dag(self, dag_id: str) -> DagState:
        row = self._dags[dag_id]
        return DagState(row.is_paused, row.max_active_runs or 10**6, tuple(self._native_backfills.get(dag_id, ())))

    def run(self, pipeline: Pipeline, fire: datetime) -> Run | None:
        return self._index.deciding(pipeline, fire)

    def runs_in_flight(self, pipeline: Pipeline) -> list[Run]:
        active = and_(DagRun.dag_id == pipeline.dag_id, DagRun.state.in_(ACTIVE_RUN))
        return read_runs(self._session, active)[pipeline.dag_id]

    def is_stranded(self, pipeline: Pipeline, run: Run) -> bool:
        return (pipeline.dag_id, run.run_id) in self._stranded

    def task_states(self, pipeline: Pipeline, run: Run, tasks: frozenset[str]) -> list[tuple[str, str | None]]:
        if (key := (pipeline.dag_id, tasks)) not in self._tasks:
            query = select(TaskInstance.run_id, TaskInstance.task_id, TaskInstance.state)
            query = query.where(TaskInstance.dag_id == pipeline.dag_id, TaskInstance.task_id.in_(tasks))
            self._tasks[key] = defaultdict(list)
            for run_id, task, state in self._session.execute(query):
                self._tasks[key][run_id].append((task, state))
        return self._tasks[key][run.run_id]

    @cached_property
    def _native_backfills(self) -> dict[str, list[tuple[datetime, datetime]]]:
        found = defaultdict(list)
        for backfill in self._session.scalars(select(Backfill).where(Backfill.completed_at.is_(None))):
            found[backfill.dag_id].append((to_utc(backfill.from_date), to_utc(backfill.to_date)))
        return found

    @cached_property
    def _stranded(self) -> set[tuple[str, str]]:
        query = select(DagRun.dag_id, DagRun.run_id).join(Backfill, Backfill.id == DagRun.backfill_id)
        cancelled = query.where(Backfill.is_paused == true(), Backfill.completed_at.is_not(None))
        return {(dag_id, run_id) for dag_id, run_id in self._session.execute(cancelled)}
