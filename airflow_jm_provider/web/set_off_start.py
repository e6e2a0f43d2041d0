"""Starting the step of a DAG that a trigger or an asset sets off, so that its cycle runs once."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property, partial

from airflow.models.asset import AssetEvent
from airflow.models.dagrun import DagRun
from sqlalchemy import delete

from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.progress import Claim
from airflow_jm_provider.core.backfill.steps import claim_new_run, queued_at_text
from airflow_jm_provider.core.catalog.pipeline import SetOffLink
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.runtime import retrigger
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.store import asset_events
from airflow_jm_provider.web.store.cycle_runs import find_run, is_taken
from airflow_jm_provider.web.store.instances import instances_of
from airflow_jm_provider.web.store.runs import deciding_runs
from airflow_jm_provider.web.store.state_rows import Stored
from airflow_jm_provider.web.store.world import DatabaseWorld


class SetOffStart:
    """Decides how one such step starts, and prepares its run.

    :param since: When the backfill started.
    :param again: Whether the step has failed before, so that the run which was set off for it is used up.
    """

    def __init__(self, visitor: Visitor, plan: Plan, index: int, since: datetime, again: bool = False) -> None:
        self.visitor, self.session, self.plan, self.since, self.again = visitor, visitor.session, plan, since, again
        self.index, self.step = index, plan.steps[index]
        self.pipeline = visitor.catalog[self.step.dag_id]
        self.fire = to_utc(self.step.fire)
        if not self.pipeline.timing:
            raise JmError(f"nothing sets `{self.step.dag_id}` off any more, so it has no cycles")

    @cached_property
    def row(self) -> DagRun | None:
        """The cycle's deciding run."""
        run = deciding_runs(self.session, [(self.pipeline, self.fire, self.fire)])[self.step.dag_id].get(self.fire)
        return find_run(self.session, self.step.dag_id, run.run_id) if run else None

    @cached_property
    def events(self) -> list[AssetEvent]:
        """The newest asset event of each task and cycle that sets this cycle off."""
        found = {
            event.id: event
            for setter, runs in self._sources
            if setter.wait.kind == "asset"
            for event in asset_events.latest_events(
                self.session, setter.source.dag_id, setter.declared.task, [run.run_id for run in runs.values()]
            )
            if asset_events.is_for_asset(event, setter.declared.asset)
        }
        return [found[number] for number in sorted(found)]

    @property
    def is_idle(self) -> bool:
        """Whether the step is not to run, because every task that sets it off was skipped or updated nothing."""
        return bool(self.step.set_off_by) and all(
            task.state == "skipped" or (setter.declared.optional and not self.events)
            for setter, task in self._planned_tasks
        )

    def claim(self) -> Claim | str:
        """What the step will do, or the id of the run in flight that it has to wait for."""
        row, step = self.row, self.step
        if row and not self.is_idle:
            in_flight = row.state in ("queued", "running")
            has_other_waits = len(step.waits) != len(step.set_off_by)
            if self._was_set_off() and not (has_other_waits and (in_flight or self._ran_too_early)):
                return Claim(row.run_id, adopted=True)
            if in_flight:
                return row.run_id
            # A run that Airflow made for asset events has no logical date, and may belong to other cycles too.
            if row.logical_date or not self._has_new_events:
                return Claim(row.run_id, queued_at_text(row.queued_at))
        return claim_new_run(step, partial(is_taken, self.session, step.dag_id))

    def must_be_found(self) -> None:
        """Refuse to create a run if a trigger has just started one, which would then run twice."""
        if self._was_triggered:
            raise JmError("the run that its trigger started is gone, or the trigger's XCom `trigger_run_id` is")

    def give_events(self, run: DagRun) -> None:
        """Attach the cycle's asset events to its run, as Airflow does for a run that they start."""
        expected = self.step.set_off_by or self.pipeline.is_set_off
        if expected and self.events and (run.logical_date or self._has_new_events):
            asset_events.give_events(self.session, run, self.events, self.pipeline.is_set_off)

    def allow_resets(self, run: DagRun, clears: int = 0) -> None:
        """Let each trigger in this run reset the run of the step that it sets off, and so on down the chain."""
        for index in self.plan.sets_off.get(self.index, ()):
            later = SetOffStart(self.visitor, self.plan, index, self.since)
            own = [s.declared for s in later.pipeline.set_off_links if s.source.dag_id == run.dag_id]
            if (triggers := [d.task for d in own if d.kind == "trigger"]) and (row := later.row):
                date = (row.logical_date or row.run_after).isoformat()
                reset = {"dagId": row.dag_id, "runId": row.run_id, "logicalDate": date}
                for task in triggers:
                    self._store_reset(run, task, {**reset, "clearNumber": run.clear_number + clears})
                later.allow_resets(row, clears=1)

    def _store_reset(self, run: DagRun, task: str, reset: dict[str, object]) -> None:
        place = {"dag_run_id": run.id, "task_id": task, "map_index": -1, "key": retrigger.KEY}
        self.session.execute(delete(Stored).filter_by(**place))
        self.session.add(Stored(**place, dag_id=run.dag_id, run_id=run.run_id, value=json.dumps(reset)))

    @cached_property
    def _sources(self) -> list[tuple[SetOffLink, dict[datetime, Run]]]:
        return list(self._read_sources())

    def _read_sources(self) -> Iterator[tuple[SetOffLink, dict[datetime, Run]]]:
        for setter in self.pipeline.set_off_links:
            if fires := self.visitor.catalog.awaited(self.pipeline, setter.wait, self.fire):
                runs = deciding_runs(self.session, [(setter.source, fires[0], fires[-1])])[setter.source.dag_id]
                yield setter, {fire: run for fire in fires if (run := runs.get(fire))}

    @cached_property
    def _planned_tasks(self) -> list[tuple[SetOffLink, Instance]]:
        """The tasks in this backfill's steps that set it off."""
        steps = {(self.plan.steps[i].dag_id, to_utc(self.plan.steps[i].fire)) for i in self.step.set_off_by}
        runs = [(s, run) for s, own in self._sources for fire, run in own.items() if (s.source.dag_id, fire) in steps]
        instances = instances_of(self.session, [run for _, run in runs])
        return [(s, i) for (s, _), own in zip(runs, instances, strict=True) for i in own if i.task == s.declared.task]

    @property
    def _was_triggered(self) -> bool:
        tasks = (task for setter, task in self._planned_tasks if setter.wait.kind == "trigger")
        return any(task.state == "success" and task.started and task.started >= self.since for task in tasks)

    @property
    def _has_new_events(self) -> bool:
        had = {event.id for event in self.row.consumed_asset_events} if self.row else set()
        return any(event.id not in had for event in self.events)

    def _was_set_off(self) -> bool:
        """Whether this backfill has set the run off. Asset events do so only when they are queued, as after a stop."""
        if self.again or (self._has_new_events and not self._was_triggered):
            return False
        return self._was_triggered or bool(self.step.set_off_by and any(e.timestamp >= self.since for e in self.events))

    @property
    def _ran_too_early(self) -> bool:
        """Whether the run that was set off read an upstream which has been rerun since."""
        verdicts = Verdicts(self.visitor.catalog, DatabaseWorld(self.session, self.visitor.dags))
        verdicts.load([cycle := (self.step.dag_id, self.fire)])
        verdict = verdicts.of(cycle)
        return verdict.state == "blocked" or (verdict.state == "stale" and any(verdicts.stale.of[cycle].via.values()))
