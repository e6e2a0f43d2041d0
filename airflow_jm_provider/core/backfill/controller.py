"""Drives a stored plan to its end, one poll at a time.

The process may die between any two calls. So each step is first claimed, then the claim is saved, and only then does
the step act. The next controller compares the claims with the runs, and so repeats nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Protocol

from airflow_jm_provider.core.backfill import record, steps
from airflow_jm_provider.core.backfill.progress import RUNNING, SUCCESS, Claim, Outcome, Progress, describe_steps
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.times import SECOND, utcnow
from airflow_jm_provider.core.errors import JmError, plural

#: This limit keeps a poll short, however many groups the plan has.
MAX_IN_FLIGHT = 256
#: How often a step is tried again when Airflow could not start one of its tasks.
MAX_RESTARTS = 3
_MAX_STORED_HOLDS = 100
_FULL_POLL_INTERVAL = 3 * SECOND


class Store(Protocol):
    """The stored record of one backfill.

    Only the controller that holds its lease may change it. For any other, saving and acting raise `Superseded`.
    """

    def take(self) -> Mapping[str, Any]:
        """Take the lease, and read the record."""

    def stop_request(self) -> str | None:
        """Whether someone has asked to stop the backfill: "soft", "kill" or None."""

    def save(self, progress: dict[str, Any]) -> None:
        """Store the progress, as `record.dump_progress` gives it."""

    def extend(self) -> None:
        """Add a step for each cycle that has read old data in a way that the plan could not foresee."""


class Superseded(Exception):
    """Another controller holds the lease now. Airflow may start a second trigger while the first is still alive."""


class Interrupted(Exception):
    """The controller cannot go on until someone mends the cause. No step is to blame."""


class Controller:
    """Starts each step in its turn, and records how it ended.

    After any exception, make a new instance: it goes on from what was last stored.
    """

    def __init__(
        self, airflow: steps.Airflow, store: Store, log: Callable[[str], object], now: Callable[[], datetime] = utcnow
    ) -> None:
        self.airflow, self.store, self.log, self.now = airflow, store, log, now
        self._acted: set[int] = set()
        self._awaited_runs: dict[int, str] = {}  # by step, the id of a run in flight that must end first
        self._stop: str | None = None
        self._limits: dict[str, steps.DagLimits] = {}
        self._load_record()

    def _load_record(self) -> None:
        values = self.store.take()
        self.plan, self.stored = record.read_plan(values.__getitem__), values[record.PROGRESS]
        self.progress: Progress = record.read_progress(self.stored)
        self.last_change = self.now()
        self._cursors: dict[tuple[str, int], int] = {}
        self._last_full_poll: datetime | None = None

    def poll(self) -> Outcome | None:
        """Move the backfill on as far as it can go now. Returns the outcome once it has ended.

        While nothing changes, a poll makes one call to Airflow, and a few more every few seconds.
        """
        progress, plan = self.progress, self.plan
        if progress.outcome:
            return progress.outcome
        heads = list(progress.first_unfinished_steps(plan, self._cursors))
        active = self.airflow.active_runs({plan.steps[head].dag_id for head in heads}) if heads else {}
        inactive = [
            i for i, claim in progress.claims.items() if claim.run_id not in active.get(plan.steps[i].dag_id, ())
        ]
        if inactive or not self._last_full_poll or self.now() - self._last_full_poll >= _FULL_POLL_INTERVAL:
            self._last_full_poll = self.now()
            self._advance(active, inactive)
        return self.progress.outcome

    def _advance(self, active: dict[str, set[str]], inactive: list[int]) -> None:
        """Settle the claims whose runs are inactive, claim the steps that may start, save, and then act."""
        progress, plan = self.progress, self.plan
        self._stop, self._limits, progress.holds = self.store.stop_request(), {}, {}
        to_act = [index for index in inactive if self._settle_claim(index)]
        self._make_up_firings(active)
        if self._stop == "kill":
            for index, claim in progress.claims.items():
                if index not in inactive:
                    self.airflow.kill(index, claim.run_id)
        heads = list(progress.first_unfinished_steps(plan, self._cursors))
        in_flight = Counter(plan.steps[index].dag_id for index in progress.claims)
        for index in heads:
            if progress.states[index] == RUNNING or (not self._stop and progress.is_ready(plan, index)):
                to_act += self._try_to_start(index, active, in_flight)
        if not progress.claims and not progress.last_slot_taken_at and (self._stop or not heads):
            self._end()
            return
        self._save()
        for index in to_act:
            if index in progress.claims:
                self._act(index)

    def _end(self) -> None:
        """Store the outcome, unless more steps turn out to be needed."""
        done, count = all(state == SUCCESS for state in self.progress.states), len(self.plan.steps)
        if done and (self.plan.request.downstream or self.plan.request.is_repair) and not self._stop:
            self._save()
            self.store.extend()
            self._load_record()
            if added := len(self.plan.steps) - count:
                self.log(f"Added {plural(added, 'step')} for cycles that read old data")
                return
        self.progress.outcome = "success" if done else "stopped" if self._stop else "failed"
        self.progress.ended_at = self.now().isoformat()
        self._save()

    def _settle_claim(self, index: int) -> bool:
        """Settle a claim whose run is not active. Returns True if the step has yet to act."""
        step, claim = self.plan.steps[index], self.progress.claims[index]
        run = self.airflow.run(step.dag_id, claim.run_id)
        if run is None and (claim.shift is None or index in self._acted):
            self._finish(index, self.airflow.ending(index, claim).failure)
        elif run and not run.finished:
            pass
        elif run and steps.has_acted(claim, run):
            return self._settle_ended_run(index, claim, run)
        elif run and index in self._acted:
            expected = self.plan.request.only_failed_tasks  # if no task had failed, there was rightly nothing to clear
            self._finish(index, self.airflow.ending(index, claim).failure if expected else "it has no task to clear")
        elif self._stop:
            self.progress.release(index)
        else:
            return True
        return False

    def _settle_ended_run(self, index: int, claim: Claim, run: Run) -> bool:
        """Record how a step's run ended. Returns True if the step is to act again."""
        failure, unstarted, alone = self.airflow.ending(index, claim)
        if alone:
            self.progress.leave_batch(index)
        elif failure and claim.others and self._stop != "kill":
            self.log(f"Failed {self._describe(index)}: {failure}. It runs again in halves, to find the date at fault")
            self.progress.split(index)
            self._acted.discard(index)
            return False
        if not (failure and unstarted and claim.restarts < MAX_RESTARTS and not self._stop):
            self._finish(index, failure)
            return False
        self.progress.start(
            index, Claim(run.run_id, steps.queued_at_text(run.queued_at), None, unstarted, claim.restarts + 1)
        )
        self._acted.discard(index)
        self.log(f"Airflow could not start a task of {describe_steps(self.plan.steps[index])}; trying again")
        return True

    def _try_to_start(self, index: int, active: dict[str, set[str]], in_flight: Counter[str]) -> list[int]:
        """Claim the step and return `[index]`. If something holds it back, record what, and return nothing."""
        step, progress = self.plan.steps[index], self.progress
        runs = active.setdefault(step.dag_id, set())
        try:
            limits = self._limits_of(step.dag_id)
        except JmError as error:
            self._finish(index, str(error))
            return []
        hold: Claim | Run | str | None
        if limits.halted:
            hold = f"`{step.dag_id}` cannot run: {limits.halted}"
        elif progress.states[index] == RUNNING:
            return []
        elif self._awaited_runs.get(index) in runs:
            hold = None
        else:
            hold = self._why_no_room(index, limits, len(runs), in_flight[step.dag_id]) or self._claim(index, limits)
        if isinstance(hold, Claim):
            progress.start(index, hold)
            runs.add(hold.run_id)
            in_flight[step.dag_id] += 1
            if len(runs) >= limits.max_active_runs:
                progress.last_slot_taken_at.setdefault(step.dag_id, self.now().isoformat())
            return [index]
        if isinstance(hold, Run):
            self._awaited_runs[index] = hold.run_id
        if len(progress.holds) < _MAX_STORED_HOLDS:
            progress.holds[index] = hold if isinstance(hold, str) else "a run of this date is in flight and ends first"
        return []

    def _claim(self, index: int, limits: steps.DagLimits) -> Claim | Run | str | None:
        """The step's claim; or else the run in flight that it waits for, or the reason why it failed."""
        step, firing = self.plan.steps[index], limits.next_firing
        if step.linked:
            return self._claim_linked(index)
        batch = [self.plan.steps[each] for each in self.progress.batch_at(self.plan, index)]
        size = sum(not firing or each.fire <= firing for each in batch)  # as in `_why_no_room`
        claim = self.airflow.batch(index, size) if size > 1 else None
        return claim or steps.claim_for(self.airflow.runs, step, self.plan.parameters[step.dag_id])

    def _claim_linked(self, index: int) -> Claim | Run | str | None:
        try:
            found = self.airflow.claim(index)
        except JmError as error:
            self._finish(index, str(error))
            return str(error)
        return self.airflow.run(self.plan.steps[index].dag_id, found) if isinstance(found, str) else found

    def _limits_of(self, dag_id: str) -> steps.DagLimits:
        if dag_id not in self._limits:
            self._limits[dag_id] = self.airflow.limits(dag_id)
        return self._limits[dag_id]

    def _why_no_room(self, index: int, limits: steps.DagLimits, active: int, ours: int) -> str | None:
        """Why the step may not take a run slot now. `active` counts its DAG's runs, and `ours` those of this plan."""
        step, firing = self.plan.steps[index], limits.next_firing
        cap = min(self.plan.request.max_active_runs or MAX_IN_FLIGHT, MAX_IN_FLIGHT)
        if len(self.progress.claims) >= cap:
            return f"the backfill has its {cap} runs in flight"
        free = limits.max_active_runs - active
        if free < 1 and not ours and self.airflow.is_awaited(index):
            return None
        # The last slot is the scheduler's, unless the backfill could not move at all without it.
        if free < 1 or (free == 1 and firing and ours):
            return f"`{step.dag_id}` has no free slot of its max_active_runs ({limits.max_active_runs})"
        # The scheduler goes on from a DAG's latest backfill run. A step ahead of it would make it skip some cycles.
        if firing and firing < step.fire:
            return f"the scheduler has earlier runs of `{step.dag_id}` to make first"
        if free == 1 and firing and (step.dag_id in self.progress.last_slot_taken_at or firing <= self.now() + SECOND):
            return f"a scheduled run of `{step.dag_id}` is due and goes first"
        return None

    def _make_up_firings(self, active: dict[str, set[str]]) -> None:
        """Queue the scheduled runs that the scheduler cannot make while a step holds a pipeline's last slot."""
        busy = {self.plan.steps[index].dag_id for index in self.progress.claims}
        for dag_id, since in list(self.progress.last_slot_taken_at.items()):
            made, backlog = self.airflow.make_up(dag_id, since)
            if made:
                self.progress.made_up += len(made)
                active.setdefault(dag_id, set()).update(made)
                self.log(f"Made up {plural(len(made), 'firing')} of `{dag_id}`")
            if not backlog and dag_id not in busy:
                del self.progress.last_slot_taken_at[dag_id]

    def _act(self, index: int) -> None:
        step, progress = self.plan.steps[index], self.progress
        try:
            act = self.airflow.act(index, progress.claims[index])
        except JmError as error:
            self._finish(index, str(error))
            return
        if act == "started":
            self._acted.add(index)
            self.log(f"Started {self._describe(index)} (group {step.group})")
        elif act == "mended":
            self._finish(index, None)
            self._last_full_poll = None
        else:
            progress.release(index)

    def _finish(self, index: int, failure: str | None) -> None:
        name = self._describe(index)
        self.progress.finish(self.plan, index, failure)
        self._acted.discard(index)
        self.log(f"Failed {name}: {failure}" if failure else f"Succeeded {name}")

    def _describe(self, index: int) -> str:
        others = claim.others if (claim := self.progress.claims.get(index)) else ()
        return describe_steps(*(self.plan.steps[each] for each in (index, *others)))

    def _save(self) -> None:
        if (value := record.dump_progress(self.progress)) != self.stored:
            self.store.save(value)
            self.stored, self.last_change = value, self.now()
