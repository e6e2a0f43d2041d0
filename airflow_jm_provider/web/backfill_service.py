"""Starting, stopping and resuming backfills. Each change is one transaction under one lock."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.progress import Progress
from airflow_jm_provider.core.backfill.record import Control, Task
from airflow_jm_provider.core.backfill.refusals import refuse_overlap
from airflow_jm_provider.core.backfill.request import EVERYTHING, Request
from airflow_jm_provider.core.backfill.steps import parameters_for
from airflow_jm_provider.core.checks.states import FINISHED_RUN
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import Conflict, JmError, NotFound, Refused
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID, CONTROLLER_TASK_ID
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.listing import Listing
from airflow_jm_provider.web.people import Person, everyone_reads_all, person_behind, visitor_of
from airflow_jm_provider.web.store import controller_tasks, cycle_runs
from airflow_jm_provider.web.store.backfills import Backfill, Backfills
from airflow_jm_provider.web.store.batch_runs import end_batches
from airflow_jm_provider.web.store.world import DatabaseWorld

_TASK_END_PATIENCE = 45


class BackfillService:
    """Plans, starts, stops and resumes backfills with one visitor's rights.

    :param on_behalf_of: The shell user that the command line names, for the audit log.
    :param person: Who is behind a BackfillOperator's task, if that is not the visitor.
    """

    def __init__(self, visitor: Visitor, on_behalf_of: str | None = None, person: Person | None = None) -> None:
        self.visitor, self.session, self.store = visitor, visitor.session, Backfills(visitor.session)
        login = visitor.user.get_name()
        self.person = person or Person(login + (f" (for {on_behalf_of})" if on_behalf_of else ""), login)

    def world(self, request: Request) -> DatabaseWorld:
        """The deployment as the planner sees it, if the visitor may read the request's targets."""
        self.visitor.must_read(request.targets)
        return DatabaseWorld(
            self.session, self.visitor.dags, self.visitor.readable.__contains__, self.store.pending_cycles
        )

    def visible(self) -> list[Backfill]:
        """The backfills that the visitor may see, the newest first."""
        return [backfill for backfill in self.store.all() if self._may_see(backfill)]

    def find(self, backfill_id: str) -> Backfill:
        """The backfill with this id. One that the visitor may not see is not found."""
        if not (backfill := self.store.get(backfill_id)) or not self._may_see(backfill):
            raise NotFound(f"no backfill has the id {backfill_id}; `airflow-jm backfill list` shows them")
        return backfill

    def preview(self, request: Request) -> Plan:
        """Plan a request without starting it. It is refused if it overlaps an active backfill."""
        plan = self._plan(request)
        self._refuse_overlap(plan)
        return replace(plan, notes=[self.visitor.redact(note) for note in plan.notes])

    def start(self, request: Request, token: str, fingerprint: str | None = None) -> Backfill:
        """Plan a request and start it. Requests with the same token start only one backfill.

        Given a fingerprint, it raises `Conflict` unless the plan still has that fingerprint.
        """
        task = Task(CONTROLLER_DAG_ID, f"jm__{token}", CONTROLLER_TASK_ID)
        if not (existing := self.store.get(task.backfill_id)):
            self._must_have_controller(task)
            plan = self._plan(request)
            self._must_run(plan)
            self.store.lock()
            if not (existing := self.store.get(task.backfill_id)):
                if fingerprint not in (None, plan.fingerprint):
                    raise Conflict(
                        "runs or definitions have changed since that plan was made, so nothing was started; plan again"
                    )
                # Whoever may read `jm_backfill` sees its runs' conf.
                conf = plan.request.dump() if everyone_reads_all() else {}
                controller_tasks.create_run(self.session, task, conf, self.person.name)
                return self._store(task, plan, attempt=None)
        self.visitor.must_run(existing.header["dags"])
        return existing

    def admit(self, task: Task, attempt: int, data: Any) -> Backfill:
        """Store the plan of a BackfillOperator that is starting, or return the backfill that it already has.

        Whoever triggered or cleared the task needs the same rights as on the page. A refusal is stored in the control.
        """
        self.visitor.must_run([task.dag_id])
        known = self.store.get(task.backfill_id)
        cleared = known is not None and known.control.attempt not in (None, attempt)
        if known and not known.refused and (not cleared or known.progress["outcome"] == "success"):
            return self._assign_attempt(task, attempt)
        if known and known.control.attempt == record.UNCHECKED:
            run = controller_tasks.find_task_run(self.session, task)
            cleared = bool(run.clear_number or controller_tasks.last_clear(self.session, run))
        person = person_behind(self.visitor, task, cleared)
        theirs = BackfillService(self.visitor, person=person)
        try:
            theirs = BackfillService(visitor_of(self.visitor, person), person=person)
            if known and not known.refused:
                theirs._take_over(known, self.visitor, cleared)
            else:
                plan = theirs._plan(Request.parse(data))
                theirs._must_run(plan)
                self._must_run(plan)
                self.store.lock()
                if not (known := self.store.get(task.backfill_id)) or known.refused:
                    theirs._store(task, plan, attempt)
        except JmError as error:
            return theirs._refuse(task, attempt, data, theirs.visitor.redact(str(error)))
        return self._assign_attempt(task, attempt)

    def stop(self, backfill_id: str, kill: bool) -> Backfill:
        """Ask the controller to start no more steps and, with `kill`, to fail those that are running."""
        self.store.lock()
        backfill = self.find(backfill_id)
        self.visitor.must_run(backfill.header["dags"])
        if not backfill.active:
            raise Conflict(f"the backfill {backfill.label} has already ended")
        if backfill.control.stop is None or (kill and backfill.control.stop != "kill"):
            backfill.control.stop = "kill" if kill else "soft"
            self._log_event(backfill, "killed" if kill else "stopped")
        return backfill

    def resume(self, backfill_id: str) -> Backfill:
        """Run a failed, stopped or interrupted backfill again from where it ended."""
        backfill, deadline = self.find(backfill_id), time.monotonic() + _TASK_END_PATIENCE
        task = backfill.task
        self.visitor.must_run([*backfill.header["dags"], *({task.dag_id} - {CONTROLLER_DAG_ID})])
        self._must_have_controller(task)
        # The outcome is known a few seconds before the task and its run end, and either would undo a clear.
        while self._is_ending(backfill) and time.monotonic() < deadline:
            self.session.rollback()
            time.sleep(0.5)
            backfill = self.find(backfill_id)
        self.store.lock()
        backfill = self.find(backfill_id)
        if backfill.refused:
            raise Conflict(f"the backfill {backfill.label} was refused, so it has no steps; start a new one")
        if backfill.progress["outcome"] == "success":
            raise Conflict(f"the backfill {backfill.label} succeeded; start a new one to run its dates again")
        if not backfill.task_ended:
            raise Conflict(f"the backfill {backfill.label} has not ended; stop it first, or wait")
        backfill.control.attempt, backfill.task_state, backfill.run_state = None, None, "queued"
        self._reopen(backfill)
        controller_tasks.clear_task(self.session, task, self.visitor.user.get_name())
        return backfill

    def _may_see(self, backfill: Backfill) -> bool:
        header = backfill.header
        if header.get("refusedTo") == self.visitor.user.get_name():  # they wrote the names in it themselves
            return True
        asked = {*header["request"]["targets"], *header["request"]["downstream"]} - {EVERYTHING, "all"}
        return not any(map(self.visitor.hides, {*header["dags"], *asked}))

    def _plan(self, request: Request) -> Plan:
        end_batches(self.session)  # a batch whose controller is gone would otherwise never end
        # A plan that judges cycles includes broken pipelines, as `status` does.
        catalog = Listing(self.visitor, broken=request.is_repair or request.upstream != "none").catalog
        plan = make_plan(catalog, request, self.world(request))
        self.visitor.must_read(plan.parameters)
        cycle_runs.check_backfills_allowed(self.session, {step.dag_id for step in plan.steps if not step.set_off_by})
        for dag_id in plan.parameters:
            if parameters := parameters_for(plan, dag_id):
                cycle_runs.check_parameters(cycle_runs.latest_dag(self.session, dag_id), parameters)
        return plan

    def _must_run(self, plan: Plan) -> None:
        self.visitor.must_run(plan.parameters or set(plan.request.targets) - {EVERYTHING})

    def _must_have_controller(self, task: Task) -> None:
        if not (row := self.visitor.dags.get(task.dag_id)):
            raise JmError(f"Airflow has no DAG {task.dag_id}; add a loader file that calls `load_airflow_dags`")
        if row.is_paused:
            raise JmError(f"{task.dag_id} is paused; run `airflow dags unpause {task.dag_id}`")

    def _refuse_overlap(self, plan: Plan, own: Task | None = None) -> None:
        for other in self.store.active():
            if other.task != own and plan.parameters.keys() & other.header["dags"]:
                refuse_overlap(plan, self.store.plan(other), _public_label(other))

    def _is_ending(self, backfill: Backfill) -> bool:
        """Whether Airflow has yet to end the task of a backfill that is over, or that task's run."""
        if not backfill.task_ended:
            return backfill.progress["outcome"] in ("failed", "stopped")
        run_is_over = backfill.run_state in FINISHED_RUN
        return not run_is_over and not controller_tasks.has_tasks_under_way(self.session, backfill.task)

    def _store(self, task: Task, plan: Plan, attempt: int | None) -> Backfill:
        self._refuse_overlap(plan)
        control = Control(attempt=attempt, login=self.person.login)
        self.store.write(task, record.first_record(plan, plan.request.name or self._default_name(plan), control))
        backfill = self._stored(task)
        self._log_event(backfill, "started")
        return backfill

    def _stored(self, task: Task) -> Backfill:
        if not (backfill := self.store.get(task.backfill_id)):
            raise NotFound(f"the run {task.run_id} has no task {task.task_id}")
        return backfill

    def _default_name(self, plan: Plan) -> str:
        target = self.visitor.catalog.pipelines.get(plan.request.targets[0])
        day = target.schedule.day_of(utcnow()) if target and target.timing else utcnow()
        kind = "repair" if plan.request.is_repair else "backfill"
        stem = f"{target.name if target else kind}_{day:%Y%m%d}_"
        return f"{stem}{1 + sum(other.header['name'].startswith(stem) for other in self.store.all())}"

    def _assign_attempt(self, task: Task, attempt: int) -> Backfill:
        self.store.lock()
        backfill = self._stored(task)
        backfill.control.attempt, backfill.control.refusal = attempt, None
        self.store.write_control(backfill)
        self.store.forget_trouble(task)
        controller_tasks.free_later_tasks(self.session, task)
        return backfill

    def _take_over(self, backfill: Backfill, caller: Visitor, resume: bool) -> None:
        if not self._may_see(backfill):
            raise Refused("it involves a DAG that you may not read; ask for access")
        for visitor in (self.visitor, caller):
            visitor.must_run(self.store.plan(backfill).parameters)
        if resume:
            self.store.lock()
            self._reopen(self._stored(backfill.task))

    def _refuse(self, task: Task, attempt: int, data: Any, reason: str) -> Backfill:
        """Record a refusal. A refused request becomes a backfill with no steps, and a refused clear changes no step."""
        self.store.lock()
        if not (known := self.store.get(task.backfill_id)) or known.refused:
            plan = Plan(_readable_request(data, task), [], {}, [], [])
            control = Control(attempt=known.control.attempt if known else attempt)
            values = record.first_record(plan, plan.request.name or self._default_name(plan), control)
            values[record.HEADER]["refusedTo"] = self.person.name
            ended = Progress([], outcome="refused", ended_at=utcnow().isoformat())
            self.store.write(task, {**values, record.PROGRESS: record.dump_progress(ended)})
        backfill = self._stored(task)
        backfill.control.refusal = reason
        self._log_event(backfill, "refused")
        return backfill

    def _reopen(self, backfill: Backfill) -> None:
        self._refuse_overlap(self.store.plan(backfill), own=backfill.task)
        progress, control = record.read_progress(backfill.progress), backfill.control
        idle = {"idleSince": progress.ended_at} if progress.ended_at else {}
        progress.resume()
        backfill.progress = record.dump_progress(progress)
        control.stop, control.refusal, control.login = None, None, self.person.login
        self.store.write(backfill.task, {record.LEASE: None, record.PROGRESS: backfill.progress})
        self.store.forget_trouble(backfill.task)
        self._log_event(backfill, "resumed", **idle)

    def _log_event(self, backfill: Backfill, action: str, **details: str) -> None:
        user, now = self.person.name, utcnow().isoformat(timespec="seconds")
        backfill.control.events.append({"action": action, "user": user, "time": now, **details})
        self.store.write_control(backfill)
        self.store.audit(action, user, _public_label(backfill), backfill.header["dags"])


def _public_label(backfill: Backfill) -> str:
    """The label that anyone may see. A backfill's name usually holds a DAG id, which may be hidden from the reader."""
    return backfill.label if everyone_reads_all() else backfill.task.backfill_id


def _readable_request(data: Any, task: Task) -> Request:
    """As much of a refused request as can be parsed, so that the list of backfills can show it."""
    for attempt in (data, {"targets": data.get("targets")} if isinstance(data, dict) else None):
        with suppress(JmError):
            return Request.parse(attempt)
    return Request.parse({"targets": task.dag_id})
