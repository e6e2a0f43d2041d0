"""Upstreams in this Airflow, through the channel that every task has: no connection is needed.

This is the one module that uses the Task SDK's internal messages.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any

from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import comms, task_runner

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.airflow_source import AirflowSource, DagFacts
from airflow_jm_provider.core.checks.check import Upstream
from airflow_jm_provider.core.checks.documents import Documents
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.states import FAILED_TASK, FINISHED_RUN, FINISHED_TASK
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.core.errors import Unavailable
from airflow_jm_provider.settings import run_url, ui_prefix
from airflow_jm_provider.timetable import TAG

_IDS_PER_CALL = 50  # they travel in the URL


class LocalSource(AirflowSource):
    def __init__(self, documents: Documents | None) -> None:
        self.documents = documents
        self._facts = cache(self._read_facts)
        self._previous = cache(self._read_previous)

    def upstream(self, wait: Wait) -> Upstream | None:
        assert self.documents
        if found := self.documents.upstream(wait.dag_id, search=False):
            return found
        # A search reads every file, so it is only made for a DAG that is, or may soon be, one of ours.
        facts = self.facts(wait.dag_id)
        if facts and TAG not in facts.tags:
            return None
        if (found := self.documents.upstream(wait.dag_id, search=True)) or not facts:
            return found
        for folder in self.documents.folders:
            for error in folder.errors_near(wait.dag_id):
                raise Unavailable(f"its document is broken, at {error.file}:{error.line}")
        return None

    def facts(self, dag_id: str) -> DagFacts | None:
        return self._facts(dag_id)

    def runs_before(self, dag_id: str, moment: datetime) -> Iterator[Run]:
        while run := self._previous(dag_id, moment):
            yield run
            moment = run.logical_date

    def task_states(self, dag_id: str, run_ids: list[str], activity: str) -> dict[str, list[str | None]]:
        found: dict[str, list[str | None]] = {}
        for start in range(0, len(run_ids), _IDS_PER_CALL):
            message = comms.GetTaskStates(dag_id=dag_id, task_ids=[activity], run_ids=run_ids[start:][:_IDS_PER_CALL])
            found |= {run_id: list(states.values()) for run_id, states in _ask(message).task_states.items()}
        return found

    def hidden_failure(self, dag_id: str, run: Run) -> str | None:
        if not run.cleared:
            return None
        states = _ask(comms.GetTaskStates(dag_id=dag_id, run_ids=[run.run_id])).task_states.get(run.run_id, {})
        return next((task for task, state in states.items() if state in FAILED_TASK), None)

    def signal(self, dag_id: str, activity: str | None) -> int:
        if activity:
            return int(_ask(comms.GetTICount(dag_id=dag_id, task_ids=[activity], states=FINISHED_TASK)).count)
        return int(_ask(comms.GetDRCount(dag_id=dag_id, states=FINISHED_RUN)).count)

    def url(self, dag_id: str, run_id: str | None) -> str:
        return run_url(ui_prefix(), dag_id, run_id)

    def _read_facts(self, dag_id: str) -> DagFacts | None:
        dag = _ask(comms.GetDag(dag_id=dag_id), optional=True)
        return dag and DagFacts(dag.is_paused, dag.next_dagrun and to_utc(dag.next_dagrun), tuple(dag.tags))

    def _read_previous(self, dag_id: str, moment: datetime) -> Run | None:
        if not (run := _ask(comms.GetPreviousDagRun(dag_id=dag_id, logical_date=moment)).dag_run):
            return None
        start, end, started = (
            t and to_utc(t) for t in (run.data_interval_start, run.data_interval_end, run.start_date)
        )
        return Run.of(
            run.run_id,
            run.state.value,
            run.run_type.value,
            to_utc(run.logical_date),
            (start, end),
            started=started or (run.end_date and to_utc(run.end_date)),
            conf=run.conf,
            cleared=bool(run.clear_number),
        )


def _ask(message: Any, optional: bool = False) -> Any:
    try:
        return task_runner.SUPERVISOR_COMMS.send(message)
    except AirflowRuntimeError as error:
        if optional and (error.error.detail or {}).get("status_code") == 404:
            return None
        raise Unavailable(f"Airflow's API server did not answer: {error}") from error
