"""Upstreams in this Airflow, read through the channel that every task has to it. That needs no connection.

This is the one module that uses the Task SDK's internal messages.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import conf
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import comms, task_runner

from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.waits import Wait, group_in
from airflow_jm_provider.core.checks.airflow_runs import DELETED, MISSING, DagFacts, Trouble
from airflow_jm_provider.core.checks.airflow_source import AirflowSource
from airflow_jm_provider.core.checks.check import Upstream
from airflow_jm_provider.core.checks.documents import Bundle, Documents
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run, fire_time
from airflow_jm_provider.core.checks.states import ACTIVE_RUN, FAILED_TASK
from airflow_jm_provider.core.cycles.times import SECOND, to_utc, utcnow
from airflow_jm_provider.core.errors import JmError, Unavailable
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID, DEFAULT_CONN_ID
from airflow_jm_provider.hooks.settings import run_url, ui_prefix

if TYPE_CHECKING:
    from airflow_jm_provider.hooks.remote import RemoteSource

_IDS_PER_CALL = 100  # run ids are sent in the URL, whose length is limited
_PARSE_TIME = 30 * SECOND


class LocalSource(AirflowSource):
    """Answers a check about DAGs in the Airflow that runs the checker. It caches answers for as long as it lives."""

    counts_cheaply = True

    def __init__(self, documents: Documents | None = None) -> None:
        self.documents = documents
        self._dag = cache(self._read_dag)
        self._previous = cache(self._read_previous)
        self._in_backfill = cache(self._read_in_backfill)

    def upstream(self, wait: Wait) -> Upstream | None:
        """Find the awaited DAG's timing: in its document if that is at hand, and otherwise in its tags."""
        assert self.documents
        if found := self.documents.upstream(wait.dag_id, search=False):
            return found
        facts = self.facts(wait.dag_id)
        # A search reads every file, so it is skipped for a DAG that is known to be written in Python.
        if not (facts and facts.notice and not facts.notice.document):
            if found := self.documents.upstream(wait.dag_id, search=True):
                return found
            if not (facts and facts.notice) and (broken := self.documents.broken(wait.dag_id)):
                raise Unavailable(broken)
        found, bundle = super().upstream(wait), self._bundle_of(wait.dag_id)
        return replace(found, file=bundle.path / self._dag(wait.dag_id).relative_fileloc) if found and bundle else found

    def facts(self, dag_id: str) -> DagFacts | None:
        """Read whether the DAG is paused, its next run and its timing. None if Airflow has no such DAG."""
        dag = self._dag(dag_id)
        return dag and DagFacts(dag.is_paused, dag.next_dagrun and to_utc(dag.next_dagrun), Notice.of_tags(dag.tags))

    def runs_before(self, dag_id: str, moment: datetime) -> Iterator[Run]:
        """Yield the DAG's runs whose logical date is before this moment, the latest first."""
        while run := self._previous(dag_id, moment):
            yield run
            moment = run.logical_date

    def asset_runs(self, dag_id: str, assets: Collection[str], since: datetime) -> Iterator[Run]:
        """Yield the DAG's runs that events of these assets have started since that time."""
        for name in assets:
            for event in _ask(comms.GetAssetEventByAsset(name=name, uri=None, after=since)).asset_events:
                for run in event.created_dagruns:
                    if run.dag_id == dag_id and run.logical_date is None:
                        started, fire = to_utc(run.start_date), firing_behind(event)
                        yield Run(run.run_id, run.state, fire, fire, started=started, cleared=False)

    def forget_runs(self) -> None:
        """Drop the cached runs, so that they are read again."""
        self._previous.cache_clear()

    def task_states(self, dag_id: str, run_ids: list[str], activity: str) -> dict[str, list[str | None]]:
        """For each of these runs, read the states of the activity's task instances."""
        found: dict[str, list[str | None]] = {}
        group = group_in(activity)
        which: dict[str, Any] = {"task_group_id": group} if group else {"task_ids": [activity]}
        for batch in _batches(run_ids):
            answer = _ask(comms.GetTaskStates(dag_id=dag_id, run_ids=batch, **which), optional=bool(group))
            states = answer.task_states if answer else {}
            found |= {run_id: list(of_run.values()) for run_id, of_run in states.items()}
        return found

    def instances(self, dag_id: str, run: Run) -> list[Instance]:
        """Read the run's task instances with their end times. The list is empty if none of them has failed."""
        states = _ask(comms.GetTaskStates(dag_id=dag_id, run_ids=[run.run_id])).task_states.get(run.run_id, {})
        if "failed" not in states.values():
            return []
        return [_instance(dag_id, run, name, state) for name, state in states.items()]

    def runs_not_in(self, dag_id: str, run_ids: list[str], ready: bool) -> list[str]:
        """Pick the runs that are no longer successful (if `ready`), or no longer active (if not)."""

        def find_changed(batch: list[str]) -> list[str]:
            count = _count(dag_id, run_ids=batch, states=["success"] if ready else ACTIVE_RUN)
            half = len(batch) // 2
            return (
                []
                if count == len(batch)
                else find_changed(batch[:half]) + find_changed(batch[half:])
                if count
                else batch
            )

        return [run_id for batch in _batches(run_ids) for run_id in find_changed(batch)]

    def doubtful_dates(
        self, dag_id: str, start: datetime, end: datetime, activity: str | None, sample_run: str
    ) -> list[datetime] | None:
        """Find the logical dates in the range whose runs may not have succeeded. None if that cannot be asked."""
        asks: list[Callable[..., Any]] = [
            partial(comms.GetPreviousDagRun, state=state) for state in (*ACTIVE_RUN, "failed")
        ]
        states = [*FAILED_TASK, "skipped"] if activity else ["failed"]
        own: dict[str, Any] = {"dag_id": dag_id, "task_ids": [activity] if activity else None}
        if _ask(comms.GetTICount(**own, states=states)).count:
            tasks = _ask(comms.GetTaskStates(**own, run_ids=[sample_run])).task_states.get(sample_run, {})
            # Failures can only be looked for task by task, and a mapped task's index by index.
            if not tasks or any(f"{task.rpartition('_')[0]}_0" in tasks for task in tasks):
                return None
            asks += [partial(comms.GetPreviousTI, task_id=task, state=state) for task in tasks for state in states]
        return [logical_date for ask in asks for logical_date in _dates_of(partial(ask, dag_id=dag_id), start, end)]

    def run_count(self, dag_id: str) -> int:
        """Count the DAG's runs, so that a deferred checker notices a new one."""
        return _count(dag_id)

    def trouble(self, dag_id: str, overdue: bool) -> Trouble | None:
        """Say why the DAG cannot run, if its file is broken or gone.

        A task cannot ask Airflow whether a DAG still exists. So this looks at the files, and asks the REST API too if
        `jm_default` is defined.
        """
        if not (facts := self.facts(dag_id)):
            return None
        in_files = self._trouble_in_files(dag_id, facts.notice)
        # The files can mislead: a new one may not have reached this worker, and a dropped DAG's may still be here.
        is_late = overdue and not facts.paused and facts.next_run and facts.next_run < utcnow()
        if (in_files == DELETED or (not in_files and is_late)) and self._rest:
            with suppress(JmError, Unavailable):
                by_rest = self._rest.trouble(dag_id, overdue)
                return by_rest if not in_files else DELETED if by_rest else MISSING
        return in_files

    def in_backfill(self, dag_id: str) -> bool:
        """Whether a backfill that may rerun this DAG is active."""
        return self._in_backfill(dag_id)

    def url(self, dag_id: str, run_id: str | None) -> str:
        """The address of the run, or else of the DAG, in Airflow's UI."""
        return run_url(self._prefix, dag_id, run_id)

    @cached_property
    def _prefix(self) -> str:
        return ui_prefix()

    @cached_property
    def _rest(self) -> RemoteSource | None:
        """This Airflow's REST API, if the connection `jm_default` is defined."""
        from airflow_jm_provider.hooks.remote import RemoteSource  # noqa: PLC0415 (checker)

        with suppress(JmError):
            return RemoteSource.of(DEFAULT_CONN_ID)
        return None

    def _read_in_backfill(self, dag_id: str) -> bool:
        try:
            with suppress(JmError):  # if this login fails, so does a backfill's
                if self._rest:
                    return self._rest.in_backfill(dag_id)
        except Unavailable:
            return True
        return bool(_count(CONTROLLER_DAG_ID, states=ACTIVE_RUN))

    def _bundle_of(self, dag_id: str) -> Bundle | None:
        """The task's own bundle, if Airflow last found the DAG in the same version of it."""
        dag, bundle = self._dag(dag_id), self.documents and self.documents.bundle
        return bundle if dag and bundle and bundle[:2] == (dag.bundle_name, dag.bundle_version) else None

    def _trouble_in_files(self, dag_id: str, notice: Notice | None) -> Trouble | None:
        assert self.documents
        bundle, file = self._bundle_of(dag_id), self._dag(dag_id).relative_fileloc
        is_document = bool(notice and notice.document)
        if not is_document and (not bundle or bundle.has(file)):
            return None
        if broken := self.documents.broken(dag_id):
            return Trouble(broken)
        if notice and is_document:  # it was a document, and no search has found it
            return DELETED if bundle and notice.document == "inside" else None
        assert bundle
        unparsed_since = (
            utcnow() - conf.getint("dag_processor", "refresh_interval", fallback=300) * SECOND - _PARSE_TIME
        )
        if bundle.may_define(dag_id, file, unparsed_since) or self.documents.upstream(dag_id, search=True):
            return MISSING
        return DELETED

    def _read_dag(self, dag_id: str) -> Any:
        return _ask(comms.GetDag(dag_id=dag_id), optional=True)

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


def is_in_task() -> bool:
    """Whether this process has a channel to Airflow, as a task or a trigger has."""
    return hasattr(task_runner, "SUPERVISOR_COMMS")


def firing_behind(event: Any) -> datetime:
    """The fire time of the run that made an asset's event, or the event's own time if no run made it."""
    source = {"dag_id": event.source_dag_id, "run_id": event.source_run_id}
    if not all(source.values()) or not (run := _ask(comms.GetDagRun(**source), optional=True)):
        return to_utc(event.timestamp)
    return to_utc(fire_time(run.logical_date or run.run_after, run.data_interval_start, run.data_interval_end))


def _instance(dag_id: str, run: Run, name: str, state: str | None) -> Instance:
    """Look up the end time of a task instance. The name `task_0` can mean a mapped instance or a plain task."""
    base, _, index = name.rpartition("_")
    readings = [(name, -1), *([(base, int(index))] if index.isdecimal() else [])]
    limit = run.logical_date + timedelta.resolution
    for task, map_index in readings if state in ("success", "failed") else ():
        message = comms.GetPreviousTI(dag_id=dag_id, task_id=task, logical_date=limit, map_index=map_index)
        if (found := _ask(message).task_instance) and found.run_id == run.run_id:
            return Instance(task, state, ended=found.end_date and to_utc(found.end_date))
    return Instance(name, state)


def _dates_of(previous: Callable[..., Any], start: datetime, end: datetime) -> Iterator[datetime]:
    """Yield the logical dates in the range that a `GetPrevious...` message finds, the latest first."""
    while True:
        answer = _ask(previous(logical_date=end))
        found: Any = answer.dag_run if isinstance(answer, comms.PreviousDagRunResult) else answer.task_instance
        if not found or (end := to_utc(found.logical_date)) < start:
            return
        yield end


def _batches(run_ids: list[str]) -> Iterator[list[str]]:
    return (run_ids[start : start + _IDS_PER_CALL] for start in range(0, len(run_ids), _IDS_PER_CALL))


def _count(dag_id: str, **filters: Any) -> int:
    return int(_ask(comms.GetDRCount(dag_id=dag_id, **filters)).count)


def _ask(message: Any, optional: bool = False) -> Any:
    try:
        return task_runner.SUPERVISOR_COMMS.send(message)
    except AirflowRuntimeError as error:
        if optional and (error.error.detail or {}).get("status_code") == 404:
            return None
        raise Unavailable(f"Airflow's API server did not answer: {error}") from error
