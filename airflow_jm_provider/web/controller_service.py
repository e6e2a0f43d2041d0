"""What the API server does for a backfill's controller. Each write holds the lease until its transaction ends."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property
from typing import Any
from uuid import uuid4

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.batching import CLEARED_OR_MARKED
from airflow_jm_provider.core.backfill.latecomers import MAX_EXTENSIONS, with_latecomers
from airflow_jm_provider.core.backfill.plan import Step
from airflow_jm_provider.core.backfill.progress import PENDING, Claim, Progress
from airflow_jm_provider.core.backfill.steps import Act, Ending, parameters_for, queued_at_text
from airflow_jm_provider.core.checks.states import FINISHED_RUN
from airflow_jm_provider.core.errors import Conflict, NotFound, Refused
from airflow_jm_provider.core.graph import reachable, reverse
from airflow_jm_provider.runtime import rerun
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.backfill_service import BackfillService
from airflow_jm_provider.web.batch_start import BatchStart
from airflow_jm_provider.web.people import find_visitor, unnamed_in_log
from airflow_jm_provider.web.set_off_start import SetOffStart
from airflow_jm_provider.web.step_runs import StepRun, step_run, step_runs
from airflow_jm_provider.web.store import cycle_runs, firings
from airflow_jm_provider.web.store.backfills import Backfills
from airflow_jm_provider.web.store.batch_runs import end_batches


class ControllerService:
    """The server's side of the controller's `Store` and `Airflow` protocols, for one backfill."""

    def __init__(self, visitor: Visitor, backfill_id: str, lease: str | None = None) -> None:
        """Check the lease before anything is read, so that all is read as its last holder left it."""
        self.visitor, self.session, self.store = visitor, visitor.session, Backfills(visitor.session)
        if lease is not None and not self.store.hold_lease(backfill_id, lease):
            raise Conflict("another controller has taken this backfill over")
        if not (backfill := self.store.get(backfill_id)):
            raise NotFound(f"no backfill has the id {backfill_id}")
        self.backfill = backfill
        self.user = backfill.control.login or visitor.user.get_name()

    def take(self) -> dict[str, Any]:
        """Take the lease from any other controller, and return it with the backfill's record."""
        backfill, lease = self.backfill, uuid4().hex
        if not all(map(self.visitor.may_run, [backfill.task.dag_id, *backfill.header["dags"]])):
            user = self.visitor.user.get_name()
            raise Refused(f"its connection's user, {user}, may not run all of its DAGs; give that user the right")
        self.store.write(backfill.task, {record.LEASE: lease})
        unnamed = unnamed_in_log(self.session, backfill)
        return {"lease": lease, "record": self.store.values(backfill), "unnamed": sorted(unnamed - self.visitor.hidden)}

    def stop_request(self) -> str | None:
        """ "soft" or "kill" if someone has asked the backfill to stop."""
        self._must_read(self.backfill.task.dag_id)
        end_batches(self.session)  # a step may wait for a run held by a batch whose controller is gone
        return self.backfill.control.stop

    def save(self, progress: dict[str, Any]) -> None:
        """Store the controller's progress."""
        self.store.write(self.backfill.task, {record.PROGRESS: record.dump_progress(record.read_progress(progress))})

    def extend(self) -> None:
        """Add a step for each cycle that read old data while the backfill ran."""
        backfill, plan = self.backfill, self.store.plan(self.backfill)
        progress = record.read_progress(backfill.progress)
        # Where the user cannot be looked up, their rights are known only for the plan's own DAGs.
        theirs = find_visitor(self.visitor, backfill.control.login)

        def may_run(dag_id: str) -> bool:
            return self.visitor.may_run(dag_id) and (theirs.may_run(dag_id) if theirs else dag_id in plan.parameters)

        world = BackfillService(theirs or self.visitor).world(plan.request)
        longer = with_latecomers(self.visitor.catalog, plan, world, backfill.started_at, cache(may_run))
        if (added := len(longer.steps) - len(plan.steps)) and progress.extensions >= MAX_EXTENSIONS:
            note = "Cycles fall due faster than they are run again; `airflow-jm repair` mends the last ones."
            longer, added = replace(plan, notes=[*plan.notes, note], left_out=plan.left_out + added), 0
        if longer != plan:
            progress.states += PENDING * added
            progress.extensions += 1
            values = record.dump_plan(longer, backfill.header["name"])
            self.store.write(backfill.task, {**values, record.PROGRESS: record.dump_progress(progress)})

    def ending(self, index: int, claim: Claim) -> Ending:
        """Judge a step's run that has ended, restore the run's own conf, and end its batch."""
        step = self._step(index)
        end_batches(self.session)
        run, found = cycle_runs.find_run(self.session, step.dag_id, claim.run_id), step_run(self.visitor, step, claim)
        if found and found.failure == CLEARED_OR_MARKED:
            return self.ending(index, claim._replace(others=()))._replace(alone=True)
        if not (run and found):
            return Ending("its run was deleted")
        if found.run.finished:
            rerun.restore_conf(run)
        return Ending(found.failure, self._unstarted(step, found) if found.failure else ())

    def batch(self, index: int, size: int, lock: bool = False) -> BatchStart:
        """Work out the batch that starts with this step and has at most `size` steps."""
        self._step(index)
        plan = self.store.plan(self.backfill)
        planned = plan.batches.get(index, [index])
        return BatchStart(self.visitor, plan, planned[planned.index(index) :][:size], self._is_mended, lock)

    def set_off(self, index: int) -> SetOffStart:
        """Work out how this step starts, given that a trigger or an asset sets its DAG off."""
        self._step(index)
        plan, again = self.store.plan(self.backfill), index in self._progress.failed_before
        return SetOffStart(self.visitor, plan, index, self.backfill.started_at, again)

    def act(self, index: int, claim: Claim) -> Act:
        """Create or clear the step's run, unless the cycle's runs have changed since the claim."""
        step, plan = self._step(index), self.store.plan(self.backfill)
        self.visitor.must_run([step.dag_id])
        if claim.adopted:
            return "started"
        linked = self.set_off(index) if step.linked or index in plan.sets_off else None
        if linked and linked.is_idle:
            return "mended"
        batch = self.batch(index, 1 + len(claim.others), lock=True) if claim.others else None
        if batch and batch.claim() != claim:
            return "moved"
        given = parameters_for(plan, step.dag_id), plan.request.allow_loss, batch.fires if batch else ()
        logical_date = step.moment(step.logical)
        if claim.shift is not None:
            cycle_runs.lock_dag(self.session, step.dag_id)
            if cycle_runs.is_taken(self.session, step.dag_id, step.moment(step.logical + claim.shift)):
                return "moved"
            if linked:
                linked.must_be_found()
            conf = rerun.rerun_conf({}, 0, *given)
            run = cycle_runs.create_run(
                self.session, step.dag_id, logical_date, step.fire, self.user, conf, claim.shift
            )
            cycle_runs.audit_run(self.session, "run", self.user, step.dag_id, claim.run_id)
        else:
            found = cycle_runs.find_run(self.session, step.dag_id, claim.run_id)
            if not found or found.state not in FINISHED_RUN or queued_at_text(found.queued_at) != claim.queued_at:
                return "moved"
            run = found
            if self._is_mended(index, step_runs(self.visitor, [(step, run)])[0]):
                return "mended"
            tasks, only_failed = claim.tasks or step.tasks, plan.request.only_failed_tasks
            # A run with no date of its own is found through what set it off, so it keeps its run type.
            undated = not run.logical_date or (linked and linked.pipeline.undated)
            interval = None if undated else (logical_date, step.fire)
            if not cycle_runs.clear_run(self.session, run, interval, tasks, only_failed):
                return "started"
            run.conf = rerun.rerun_conf(run.conf, run.clear_number, *given)
            cycle_runs.audit_run(self.session, "clear", self.user, step.dag_id, claim.run_id)
        if linked:
            linked.give_events(run)
            linked.allow_resets(run)
        if batch:
            batch.hold_others(claim, self.user)
        return "started"

    def kill(self, index: int, run_id: str) -> None:
        """Fail a step's run, unless it has ended."""
        step = self._step(index)
        self.visitor.must_run([step.dag_id])
        if (run := cycle_runs.find_run(self.session, step.dag_id, run_id)) and run.state not in FINISHED_RUN:
            cycle_runs.fail_run(self.session, run)

    def is_awaited(self, index: int) -> bool:
        """Whether the runs that fill the DAG's slots are all waiting for this step's cycle."""
        step, catalog = self._step(index), self.visitor.catalog
        pipeline = catalog.pipelines.get(step.dag_id)
        return pipeline is not None and firings.is_awaited(self.session, catalog, pipeline, step.fire)

    def make_up(self, dag_id: str, since: datetime) -> tuple[list[str], bool]:
        """Create the runs of firings that the backfill displaced. Returns their ids, and whether more remain."""
        self.visitor.must_run([dag_id])
        pipeline = self.visitor.catalog.pipelines.get(dag_id)
        return firings.make_up(self.session, self.visitor.catalog, pipeline, since) if pipeline else ([], False)

    @cached_property
    def _progress(self) -> Progress:
        return record.read_progress(self.backfill.progress)

    def _is_mended(self, index: int, found: StepRun) -> bool:
        plan = self.store.plan(self.backfill)
        step = plan.steps[index]
        # The scheduler may have made a run that was missing, and then a step that only fills a gap has nothing to do.
        fills_gap = plan.request.dates != "all" and not (step.waits or found.run.cleared or self._progress.extensions)
        fills_gap = fills_gap and not parameters_for(plan, step.dag_id)
        return found.is_mended(self.backfill.started_at, fills_gap or index in self._progress.failed_before)

    def _step(self, index: int) -> Step:
        steps = self.store.plan(self.backfill).steps
        if not 0 <= index < len(steps):
            raise NotFound(f"the backfill has no step {index}")
        self._must_read(steps[index].dag_id)
        return steps[index]

    def _must_read(self, dag_id: str) -> None:
        if not self.visitor.may_read(dag_id):
            raise NotFound(f"no backfill that you may read has the id {self.backfill.task.backfill_id}")

    def _unstarted(self, step: Step, found: StepRun) -> list[str]:
        """The tasks that Airflow could not start, and those after them. Empty if a task also failed by its own work."""
        run = cycle_runs.find_run(self.session, step.dag_id, found.run.run_id)
        if not run or not (pipeline := self.visitor.catalog.pipelines.get(step.dag_id)):
            return []
        own = set(step.tasks or pipeline.tasks)
        failed = {instance.task for instance in found.instances if instance.state == "failed"} & own
        if failed - cycle_runs.unstarted_tasks(self.session, run, pipeline.waits_by_checker()):
            return []
        return sorted((failed | reachable(reverse(pipeline.tasks), failed)) & own)
