"""Drives a stored plan to its end, one poll at a time. It may die between any two calls and be started again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any, Protocol
from uuid import uuid4

from airflow_jm_provider.core.backfill import record, steps
from airflow_jm_provider.core.backfill.progress import RUNNING, SUCCESS, Claim, Outcome, Progress
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.times import SECOND, utcnow
from airflow_jm_provider.core.errors import JmError

#: Keeps the progress within one value of the store, whatever the plan's width.
MAX_IN_FLIGHT = 256
_KEPT_HOLDS = 100
_SLOW_POLL = 3 * SECOND


class Store(Protocol):
    def get(self, key: str) -> Any: ...
    def set(self, key: str, value: Any) -> None: ...


class Superseded(Exception):
    """Another process has taken the backfill over, as happens when a triggerer only seemed dead."""


class Controller:
    """After any exception the instance is spent: make a new one, which reads what was last stored."""

    def __init__(
        self, airflow: steps.Airflow, store: Store, log: Callable[[str], object], now: Callable[[], datetime] = utcnow
    ) -> None:
        self.airflow, self.store, self.log, self.now = airflow, store, log, now
        self.lease = uuid4().hex
        store.set(record.LEASE, self.lease)
        self.plan = record.read_plan(store.get)
        self.stored = store.get(record.PROGRESS)
        self.progress: Progress = record.read_progress(self.stored)
        self.last_change = now()
        self._cursors: dict[tuple[str, int], int] = {}
        self._acted: set[int] = set()
        self._behind: dict[int, str] = {}  # the run in flight that a step waits for
        self._stop: str | None = None
        self._limits: dict[str, steps.DagLimits] = {}
        self._looked_at: datetime | None = None

    def poll(self) -> Outcome | None:
        """With nothing to start or judge this makes one call, and a few more every few seconds."""
        progress, plan = self.progress, self.plan
        if progress.outcome:
            return progress.outcome
        heads = list(progress.heads(plan, self._cursors))
        active = self.airflow.active_runs({plan.steps[head].dag_id for head in heads}) if heads else {}
        left = [i for i, claim in progress.claims.items() if claim.run_id not in active.get(plan.steps[i].dag_id, ())]
        if left or not self._looked_at or self.now() - self._looked_at >= _SLOW_POLL:
            self._looked_at = self.now()
            self._advance(active, left)
        return progress.outcome

    def _advance(self, active: dict[str, set[str]], left: list[int]) -> None:
        progress, plan = self.progress, self.plan
        self._stop, self._limits, progress.holds = self.store.get(record.CONTROL)["stop"], {}, {}
        unacted = [index for index in left if self._collect(index)]
        self._make_up(active)
        if self._stop == "kill":
            for index, claim in progress.claims.items():
                if index not in left:
                    self.airflow.fail_run(plan.steps[index].dag_id, claim.run_id)
        heads = list(progress.heads(plan, self._cursors))
        in_flight = Counter(plan.steps[index].dag_id for index in progress.claims)
        for index in heads:
            if progress.states[index] == RUNNING or (not self._stop and progress.is_ready(plan, index)):
                unacted += self._consider(index, active, in_flight)
        if not progress.claims and not progress.crowded and (self._stop or not heads):
            done = all(state == SUCCESS for state in progress.states)
            progress.outcome = "success" if done else "stopped" if self._stop else "failed"
            progress.ended_at = self.now().isoformat()
        self._save(about_to_act=bool(unacted))
        for index in unacted:
            if index in progress.claims:
                self._act(index)

    def _collect(self, index: int) -> bool:
        """Settle a claim whose run is not active. True if it has yet to act."""
        step, claim = self.plan.steps[index], self.progress.claims[index]
        run = self.airflow.run(step.dag_id, claim.run_id)
        if run is None and (claim.shift is None or index in self._acted):
            self._finish(index, "its run was deleted")
        elif run and not run.finished:
            pass
        elif run and steps.has_acted(claim, run):
            self._finish(index, steps.failure_of(self.airflow, step, run))
        elif run and index in self._acted:
            expected = self.plan.request.only_failed_tasks  # with none failed, there is nothing to clear
            self._finish(index, steps.failure_of(self.airflow, step, run) if expected else "it has no task to clear")
        elif self._stop:
            self.progress.release(index)
        else:
            return True
        return False

    def _consider(self, index: int, active: dict[str, set[str]], in_flight: Counter[str]) -> list[int]:
        """Claim the step if nothing holds it back."""
        step, progress = self.plan.steps[index], self.progress
        runs = active.setdefault(step.dag_id, set())
        try:
            limits = self._limits_of(step.dag_id)
        except JmError as error:
            self._finish(index, str(error))
            return []
        hold: Claim | Run | str
        if limits.halted:
            hold = f"`{step.dag_id}` cannot run: {limits.halted}"
        elif progress.states[index] == RUNNING:
            return []
        elif self._behind.get(index) in runs:
            hold = f"the run {self._behind[index]} is in flight"
        else:
            hold = self._lack_of_room(step.dag_id, limits, len(runs), in_flight[step.dag_id]) or steps.claim_for(
                self.airflow, step, self.plan.parameters[step.dag_id]
            )
        if isinstance(hold, Claim):
            progress.start(index, hold)
            runs.add(hold.run_id)
            in_flight[step.dag_id] += 1
            if limits.next_firing and len(runs) >= limits.max_active_runs:
                progress.crowded.setdefault(step.dag_id, self.now().isoformat())
            return [index]
        if isinstance(hold, Run):
            self._behind[index], hold = hold.run_id, f"the run {hold.run_id} is in flight"
        if len(progress.holds) < _KEPT_HOLDS:
            progress.holds[index] = hold
        return []

    def _limits_of(self, dag_id: str) -> steps.DagLimits:
        if dag_id not in self._limits:
            self._limits[dag_id] = self.airflow.limits(dag_id)
        return self._limits[dag_id]

    def _lack_of_room(self, dag_id: str, limits: steps.DagLimits, active: int, ours: int) -> str | None:
        cap = min(self.plan.request.max_active_runs or MAX_IN_FLIGHT, MAX_IN_FLIGHT)
        if len(self.progress.claims) >= cap:
            return f"the backfill has its {cap} runs in flight"
        free = limits.max_active_runs - active
        # The last slot is the scheduler's, unless the backfill could not move at all without it.
        if free < 1 or (free == 1 and limits.next_firing and ours):
            return f"`{dag_id}` has no free slot of its max_active_runs ({limits.max_active_runs})"
        due = limits.next_firing and (dag_id in self.progress.crowded or limits.next_firing <= self.now() + SECOND)
        if free == 1 and due:
            return f"a scheduled run of `{dag_id}` is due and goes first"
        return None

    def _make_up(self, active: dict[str, set[str]]) -> None:
        """Create the firings that the scheduler passed over while a step held the last slot."""
        busy = {self.plan.steps[index].dag_id for index in self.progress.claims}
        for dag_id in self.progress.crowded.keys() - busy:
            missed = self.airflow.missed_firings(dag_id, self.progress.crowded[dag_id])
            if not missed:
                del self.progress.crowded[dag_id]
            # The scheduler's own next firing is left to it, unless a stop should not have to wait for that.
            left_to_it = self._limits_of(dag_id).next_firing if missed and not self._stop else None
            for logical_date, fire in missed:
                run_id = steps.run_id_for(logical_date)
                if fire != left_to_it and self.airflow.create_run(dag_id, run_id, logical_date, fire):
                    self.progress.made_up += 1
                    active.setdefault(dag_id, set()).add(run_id)
                    self.log(f"Made up the firing of {dag_id} at {fire.isoformat()}")

    def _act(self, index: int) -> None:
        step = self.plan.steps[index]
        try:
            if steps.act(self.airflow, step, self.progress.claims[index], self.plan.request.only_failed_tasks):
                self._acted.add(index)
                self.log(f"Started {step.id} (group {step.group}, business date {step.business_date})")
            else:
                self.progress.release(index)
        except JmError as error:
            self._finish(index, str(error))

    def _finish(self, index: int, failure: str | None) -> None:
        self.progress.finish(self.plan, index, failure)
        self._acted.discard(index)
        self.log(f"Failed {self.plan.ids[index]}: {failure}" if failure else f"Succeeded {self.plan.ids[index]}")

    def _save(self, about_to_act: bool) -> None:
        value = record.dump_progress(self.progress)
        if (value != self.stored or about_to_act) and self.store.get(record.LEASE) != self.lease:
            raise Superseded
        if value != self.stored:
            self.store.set(record.PROGRESS, value)
            self.stored, self.last_change = value, self.now()
