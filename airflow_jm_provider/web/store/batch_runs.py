"""Ends a batch by copying what its first run did into the runs of its other cycles, in bulk."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote

from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance, TaskInstanceNote, uuid7
from airflow.models.xcom import XComModel
from airflow.utils.state import DagRunState
from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill.batching import batch_failure
from airflow_jm_provider.core.backfill.steps import run_id_for
from airflow_jm_provider.core.checks.states import FINISHED_RUN, PASSED_TASK
from airflow_jm_provider.core.cycles.times import SECOND, to_utc, utcnow
from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.hooks.settings import ui_prefix
from airflow_jm_provider.runtime.rerun import restore_conf
from airflow_jm_provider.web.store.asset_events import repeat_events
from airflow_jm_provider.web.store.cycle_runs import find_run, lock_dag
from airflow_jm_provider.web.store.holds import Batch, list_holds, release
from airflow_jm_provider.web.store.instances import instances_of, was_cleared_or_marked
from airflow_jm_provider.web.store.runs import run_of

_INSTANCES: Any = TaskInstance.__table__
_NOTE = "Try {number} ran in a batch of {dates}. [Its log]({url})"
_OUR_NOTE = re.compile(r"\n*^Try \d+ ran in a batch of .*$", re.MULTILINE)
_NOTE_LENGTH = 1000


def end_batches(session: Session) -> None:
    """End every batch whose first run has ended or is gone. Any request may call this; each batch ends only once."""
    for hold_id, batch in list_holds(session):
        first = find_run(session, batch.dag_id, batch.run_id)
        if (not first or first.state in FINISHED_RUN) and (runs := release(session, hold_id, batch)) is not None:
            _BatchEnding(session, batch, first).write(runs)
            session.flush()


class _BatchEnding:
    """Writes the outcome of one batch.

    Its first run is `trusted` if nobody has cleared or marked it, so that its tasks' states hold for every date.
    """

    def __init__(self, session: Session, batch: Batch, first: DagRun | None) -> None:
        self.session, self.batch, self.first = session, batch, first
        self.succeeded, self.trusted = False, False
        if first:
            run, self.trusted = run_of(first), not was_cleared_or_marked(session, first, batch.clear_number)
            self.succeeded = not batch_failure(run, instances_of(session, [run])[0], batch.tasks, not self.trusted)
            restore_conf(first)

    @cached_property
    def _sources(self) -> dict[str, dict[str, Any]]:
        """The rows of the tasks that did the work."""
        own = select(TaskInstance.id).filter_by(dag_id=self.batch.dag_id, run_id=self.batch.run_id)
        ids = self.session.scalars(own.where(TaskInstance.task_id.in_(self.batch.tasks))).all()
        rows = self.session.execute(select(_INSTANCES).where(_INSTANCES.c.id.in_(ids))).mappings()
        return {row["task_id"]: dict(row) for row in rows}

    def write(self, held: list[DagRun]) -> None:
        """Give the held runs, and the cycles that have no run yet, the first run's tries, results and events."""
        if not (states := self._new_states()):
            return
        runs = held + (self._create_missing() if self.succeeded else [])
        known = self._start_new_tries(held, states)
        for task, state in states.items():
            self._copy_instances(task, state, [run.run_id for run in runs], known[task])
        self._copy_results([run.run_id for run in runs], states)
        self._link_logs(runs, states)
        self._end_runs(runs, states)
        if self.first and self.succeeded:
            repeat_events(self.session, self.first, runs, states)

    def _new_states(self) -> dict[str, str]:
        """The state of each task that gets a new try. After a failure, a task that changed no date gets none."""
        batch = self.batch
        if not self.trusted:
            return {} if batch.atomic else dict.fromkeys(batch.tasks, "failed")
        states = {task: row["state"] for task, row in self._sources.items()}
        if self.succeeded:
            return states
        work = {task: state for task, state in states.items() if task not in batch.checkers}
        if batch.atomic or not {"success", "failed"} & set(work.values()):
            done = {task for task, state in work.items() if state == "success"}
            return {task: "success" for task in done | reachable(batch.tasks, done) if states.get(task) == "success"}
        return {task: state if state in ("success", "failed") else "upstream_failed" for task, state in states.items()}

    def _create_missing(self) -> list[DagRun]:
        first, cycles = self.first, {to_utc(m.logical_date) + m.shift * SECOND: m for m in self.batch.missing}
        if not (first and cycles):
            return []
        lock_dag(self.session, first.dag_id)
        near = select(DagRun.logical_date).filter_by(dag_id=first.dag_id)
        taken = set(self.session.scalars(near.where(DagRun.logical_date.between(min(cycles), max(cycles)))))
        runs = [
            DagRun(
                first.dag_id,
                run_id_for(moment),
                logical_date=moment,
                data_interval=(to_utc(cycle.logical_date), to_utc(cycle.fire)),
                run_after=to_utc(cycle.fire),
                run_type=first.run_type,
                state=DagRunState.SUCCESS,
                triggered_by=first.triggered_by,
                triggering_user_name=first.triggering_user_name,
            )
            for moment, cycle in cycles.items()
            if moment not in taken  # someone has started that cycle meanwhile
        ]
        for run in runs:
            run.log_template_id = first.log_template_id
            self._copy_times_of_first(run)
        self.session.add_all(runs)
        self.session.flush()
        return runs

    def _copy_times_of_first(self, run: DagRun) -> None:
        assert self.first
        for name in ("queued_at", "start_date", "end_date", "bundle_version", "created_dag_version_id"):
            setattr(run, name, getattr(self.first, name))

    def _start_new_tries(self, runs: Sequence[DagRun], states: Mapping[str, str]) -> dict[str, dict[str, Any]]:
        """Move each old try to the task's history. Returns the new try's id, by task and run."""
        query = select(TaskInstance).where(self._in_runs(runs), TaskInstance.task_id.in_(states))
        tries = []
        for instance in self.session.scalars(query.execution_options(populate_existing=True)).all():
            number = instance.try_number + 1
            # Airflow 3.4 gives each try a row of its own, and returns it.
            current: Any = instance.prepare_db_for_next_try(self.session) if number > 1 else None
            tries.append(current or instance)
            tries[-1].try_number = number
        self.session.flush()
        ids: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for instance in tries:
            ids[instance.task_id][instance.run_id] = instance.id
        return ids

    def _copy_instances(self, task: str, state: str, run_ids: Sequence[str], known: Mapping[str, Any]) -> None:
        source = self._sources.get(task) if self.trusted else None
        values: dict[str, Any] = {"state": state, "updated_at": utcnow(), "hostname": "", "pid": None}
        if source:
            retries = source["max_tries"] - source["try_number"]
            values = {name: value for name, value in source.items() if name not in ("id", "run_id")} | values
            if new := [run_id for run_id in run_ids if run_id not in known]:
                first_try = {**values, "try_number": 1, "max_tries": max(0, 1 + retries)}
                rows = [{**first_try, "id": uuid7(), "run_id": run_id} for run_id in new]
                self.session.execute(insert(_INSTANCES), rows)
            values |= {"try_number": _INSTANCES.c.try_number, "max_tries": _INSTANCES.c.try_number + retries}
        if known:
            self.session.execute(update(_INSTANCES).where(_INSTANCES.c.id.in_(known.values())).values(values))

    def _copy_results(self, run_ids: Sequence[str], states: Mapping[str, str]) -> None:
        """Copy the tasks' XComs, which a later task needs if it is cleared alone."""
        dag_id, session = self.batch.dag_id, self.session
        own = XComModel.dag_id == dag_id, XComModel.task_id.in_(states)
        old = select(XComModel.task_id, XComModel.run_id).where(*own, XComModel.run_id.in_(run_ids))
        for task, run_id in session.execute(old.distinct()).all():
            XComModel.clear(dag_id=dag_id, task_id=task, run_id=run_id, session=session)
        new = select(XComModel.task_id, XComModel.key, XComModel.value)
        results = new.where(*own, XComModel.run_id == self.batch.run_id, XComModel.task_id.not_in(self.batch.checkers))
        for task, key, value in session.execute(results).all() if self.trusted else ():
            for run_id in run_ids:
                XComModel.set(key, value, dag_id=dag_id, task_id=task, run_id=run_id, serialize=False, session=session)

    def _link_logs(self, runs: Sequence[DagRun], states: Mapping[str, str]) -> None:
        """Add a link to the batch's log to each task's note, after what people have written there."""
        batch, tasks = self.batch, states.keys() & self._sources.keys()
        page = f"{ui_prefix()}/dags/{quote(batch.dag_id)}/runs/{quote(batch.run_id)}/tasks"
        urls = {task: f"{page}/{quote(task)}?try_number={self._sources[task]['try_number']}" for task in tasks}
        query = select(TaskInstance.id, TaskInstance.task_id, TaskInstance.try_number, TaskInstanceNote.content)
        query = query.outerjoin(TaskInstanceNote, TaskInstanceNote.ti_id == TaskInstance.id)
        rows = self.session.execute(query.where(self._in_runs(runs), TaskInstance.task_id.in_(tasks))).all()
        notes = {}
        for instance_id, task, number, content in rows:
            ours = _NOTE.format(number=number, dates=batch.dates, url=urls[task])
            if len(text := f"{_OUR_NOTE.sub('', content or '')}\n\n{ours}".lstrip()) <= _NOTE_LENGTH:
                notes[instance_id] = text
        if noted := [row.id for row in rows if row.content is not None and row.id in notes]:
            self.session.execute(delete(TaskInstanceNote).where(TaskInstanceNote.ti_id.in_(noted)))
        if notes:
            self.session.execute(insert(TaskInstanceNote), [{"ti_id": i, "content": t} for i, t in notes.items()])

    def _end_runs(self, runs: Sequence[DagRun], states: Mapping[str, str]) -> None:
        red = select(TaskInstance.run_id).where(self._in_runs(runs), TaskInstance.state.not_in(PASSED_TASK))
        with_failures, harmless = set(self.session.scalars(red)), set(states.values()) <= PASSED_TASK
        for run in runs:
            green = run.run_id not in with_failures or (harmless and run.state == DagRunState.SUCCESS)
            run._state = DagRunState.SUCCESS if green else DagRunState.FAILED
            if run.run_id in self.batch.held:
                run.clear_number += 1
                if self.succeeded:  # otherwise the step would later take the run for one that someone has mended
                    self._copy_times_of_first(run)

    def _in_runs(self, runs: Sequence[DagRun]) -> Any:
        return (TaskInstance.dag_id == self.batch.dag_id) & TaskInstance.run_id.in_([run.run_id for run in runs])
