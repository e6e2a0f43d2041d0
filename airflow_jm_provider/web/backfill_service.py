"""Starting, stopping and resuming backfills. Each change is one transaction under one lock."""

from __future__ import annotations

import time
from dataclasses import replace

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.record import Control, Task
from airflow_jm_provider.core.backfill.refusals import refuse_overlap
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import Conflict, JmError, NotFound
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID, CONTROLLER_TASK_ID
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.store.backfills import Backfill, Backfills
from airflow_jm_provider.web.store.world import DatabaseWorld

_TASK_END_PATIENCE = 45


class BackfillService:
    def __init__(self, visitor: Visitor, on_behalf_of: str | None = None) -> None:
        self.visitor, self.store = visitor, Backfills(visitor.session)
        self.user = visitor.user.get_name() + (f" (for {on_behalf_of})" if on_behalf_of else "")

    def world(self, request: Request) -> DatabaseWorld:
        self.visitor.must_read(request.targets)
        return DatabaseWorld(self.visitor.session, self.visitor.dags)

    def visible(self) -> list[Backfill]:
        hidden = self.visitor.hidden
        return [b for b in self.store.all() if hidden.isdisjoint([*b.header["dags"], *b.header["request"]["targets"]])]

    def find(self, backfill_id: str) -> Backfill:
        for backfill in self.visible():
            if backfill.task.backfill_id == backfill_id:
                return self.store.detailed([backfill])[0]
        raise NotFound(f"no backfill has the id {backfill_id}; `airflow-jm backfill list` shows them")

    def preview(self, request: Request) -> Plan:
        plan = self._plan(request)
        self._refuse_overlap(plan)
        return replace(plan, notes=[self.visitor.veiled(note) for note in plan.notes])

    def start(self, request: Request, token: str) -> Backfill:
        """The same token always means the same backfill, so a request that is sent twice starts one."""
        task = Task(CONTROLLER_DAG_ID, f"jm__{token}", CONTROLLER_TASK_ID)
        if not (existing := self.store.of_task(task)):
            self._need_controller(task)
            plan = self._plan(request)
            self.visitor.must_run(plan.parameters or request.targets)
            self.store.lock()
            if not (existing := self.store.of_task(task)):
                self.store.create_run(task, plan.request.dump(), self.user)
                return self._store(task, plan, self.user, attempt=None)
        self.visitor.must_run(existing.header["dags"])
        return existing

    def admit(self, task: Task, attempt: int, request: Request) -> Backfill:
        """For a BackfillOperator that is starting: store its plan, or hand it the one that it has."""
        self.visitor.must_run([task.dag_id])
        plan = None if self.store.of_task(task) else self._plan(request)
        self.store.lock()
        backfill = self.store.of_task(task)
        if not backfill:
            assert plan
            self.visitor.must_run(plan.parameters)
            return self._store(task, plan, self.store.run_of(task).triggering_user_name or "the scheduler", attempt)
        if backfill.control.attempt not in (None, attempt) and backfill.progress["outcome"] != "success":
            self._reopen(backfill, self.store.who_cleared(task) or "a clear")
        backfill.control.attempt = attempt
        self.store.write_control(backfill)
        return backfill

    def stop(self, backfill_id: str, kill: bool) -> Backfill:
        self.store.lock()
        backfill = self.find(backfill_id)
        self.visitor.must_run(backfill.header["dags"])
        if not backfill.active:
            raise Conflict(f"the backfill {backfill.label} has already ended")
        if backfill.control.stop is None or (kill and backfill.control.stop != "kill"):
            backfill.control.stop = "kill" if kill else "soft"
            self._record(backfill, "killed" if kill else "stopped", self.user)
        return backfill

    def resume(self, backfill_id: str) -> Backfill:
        backfill, deadline = self.find(backfill_id), time.monotonic() + _TASK_END_PATIENCE
        task = backfill.task
        self.visitor.must_run([*backfill.header["dags"], *({task.dag_id} - {CONTROLLER_DAG_ID})])
        self._need_controller(task)
        # The outcome is known a few seconds before the task and its run end, and either would undo a clear.
        while self.store.is_ending(backfill) and time.monotonic() < deadline:
            self.visitor.session.rollback()
            time.sleep(0.5)
            backfill = self.find(backfill_id)
        self.store.lock()
        backfill = self.find(backfill_id)
        if backfill.progress["outcome"] == "success":
            raise Conflict(f"the backfill {backfill.label} succeeded; start a new one to run its dates again")
        if not backfill.task_ended:
            raise Conflict(f"the backfill {backfill.label} has not ended; stop it first, or wait")
        backfill.control.attempt, backfill.task_state, backfill.run_state = None, None, "queued"
        self._reopen(backfill, self.user)
        self.store.clear_task(task)
        return backfill

    def _plan(self, request: Request) -> Plan:
        plan = make_plan(self.visitor.catalog, request, self.world(request))
        self.visitor.must_read(plan.parameters)
        return plan

    def _need_controller(self, task: Task) -> None:
        if not (row := self.visitor.dags.get(task.dag_id)):
            raise JmError(f"Airflow has no DAG {task.dag_id}; add a loader file that calls `load_airflow_dags`")
        if row.is_paused:
            raise JmError(f"{task.dag_id} is paused; run `airflow dags unpause {task.dag_id}`")

    def _refuse_overlap(self, plan: Plan, own: Task | None = None) -> None:
        near = [
            b
            for b in self.store.all()
            if not b.task_ended and b.task != own and plan.parameters.keys() & b.header["dags"]
        ]
        for other in self.store.detailed(near):
            if other.active:
                refuse_overlap(plan, self.store.plan(other), other.label)

    def _store(self, task: Task, plan: Plan, user: str, attempt: int | None) -> Backfill:
        self._refuse_overlap(plan)
        self.store.write(
            task, record.first_record(plan, plan.request.name or self._name(plan), Control(attempt=attempt))
        )
        if not (backfill := self.store.of_task(task)):
            raise NotFound(f"the run {task.run_id} has no task {task.task_id}")
        self._record(backfill, "started", user)
        return backfill

    def _name(self, plan: Plan) -> str:
        target = self.visitor.catalog[plan.request.targets[0]]
        stem = f"{target.name}_{target.schedule.day_of(utcnow()):%Y%m%d}_"
        return f"{stem}{1 + sum(other.header['name'].startswith(stem) for other in self.store.all())}"

    def _reopen(self, backfill: Backfill, user: str) -> None:
        self._refuse_overlap(self.store.plan(backfill), own=backfill.task)
        progress = record.read_progress(backfill.progress)
        progress.resume()
        backfill.progress, backfill.control.stop = record.dump_progress(progress), None
        self.store.write(backfill.task, {record.PROGRESS: backfill.progress})
        self._record(backfill, "resumed", user)

    def _record(self, backfill: Backfill, action: str, user: str) -> None:
        backfill.control.events.append({"action": action, "user": user, "time": utcnow().isoformat(timespec="seconds")})
        self.store.write_control(backfill)
        self.store.audit(action, user, backfill.label, backfill.header["dags"])
