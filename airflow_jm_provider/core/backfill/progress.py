"""Tracks how far a plan has come: what each step is doing, why, and which steps may start."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal, NamedTuple

from airflow_jm_provider.core.backfill.plan import Plan, Step

Outcome = Literal["success", "failed", "stopped", "refused"]

PENDING, RUNNING, SUCCESS, FAILED, BLOCKED = "prsfb"
LABELS = {PENDING: "pending", RUNNING: "running", SUCCESS: "success", FAILED: "failed", BLOCKED: "blocked"}
_REASON_LENGTH = 300
_SHORTEST_DAY = 22 * 3600


class Claim(NamedTuple):
    """What a step is about to do. It is stored before the step acts, by position, so add new attributes at the end.

    After a crash, comparing it with the run tells whether the act took place.
    """

    run_id: str
    #: Set if the run is to be cleared: its `queued_at` beforehand. Any clear changes that.
    queued_at: str | None = None
    #: Set if the run is to be created: the seconds to add to its logical date, to reach one that has no run yet.
    shift: int | None = None
    #: The tasks to clear in place of the step's own: those of its batch, or those that Airflow could not start.
    tasks: Sequence[str] | None = None
    #: How often the step was tried again because Airflow could not start a task.
    restarts: int = 0
    #: The other steps of its batch.
    others: Sequence[int] = ()
    #: The run's clear number while it works for the batch. Any other number means that someone has cleared it.
    clear_number: int = 0
    #: Whether another step's trigger or asset has started the run, so that this step only waits for its end.
    adopted: bool = False


@dataclass
class Progress:
    """The state of each step of a plan. Steps are named by their index, and the attributes' names are stored keys."""

    #: A letter for each step; see `LABELS`.
    states: list[str]
    claims: dict[int, Claim] = field(default_factory=dict)
    #: Why each failed step failed.
    failures: dict[int, str] = field(default_factory=dict)
    #: Why a step whose turn has come is held back.
    holds: dict[int, str] = field(default_factory=dict)
    #: By DAG id, when a step took the last of its `max_active_runs`. From then on we queue its scheduled runs.
    last_slot_taken_at: dict[str, str] = field(default_factory=dict)
    #: How many scheduled runs were queued in that way.
    made_up: int = 0
    #: The steps that had failed at a resume. Someone may have mended those by hand.
    failed_before: list[int] = field(default_factory=list)
    #: The steps at which a batch that failed was cut in two.
    splits: list[int] = field(default_factory=list)
    #: How often steps were added at the end.
    extensions: int = 0
    outcome: Outcome | None = None
    ended_at: str | None = None

    @property
    def counts(self) -> dict[str, int]:
        """How many steps are in each state, by the state's label."""
        counts = Counter(self.states)
        return {label: counts[state] for state, label in LABELS.items()}

    def start(self, index: int, claim: Claim) -> None:
        """Record the claim, and set its step and the others of its batch running."""
        self.claims[index] = claim
        self._set_state(RUNNING, [index, *claim.others])

    def release(self, index: int) -> None:
        """Drop the step's claim, so that it and the others of its batch are pending again."""
        self._set_state(PENDING, [index, *self.claims.pop(index).others])

    def split(self, index: int) -> None:
        """Cut a failed batch in two halves that run again. Repeated, this finds the date at fault."""
        others = self.claims[index].others
        self.splits.append(others[len(others) // 2])
        self.release(index)

    def leave_batch(self, index: int) -> None:
        """Let the step go on alone, and make the others of its batch pending again."""
        self._set_state(PENDING, self.claims[index].others)
        self.claims[index] = self.claims[index]._replace(others=())

    def finish(self, plan: Plan, index: int, failure: str | None) -> None:
        """End a step and its batch. A failure blocks the steps behind it, and makes the rest of its batch pending."""
        others = self.claims.pop(index).others if index in self.claims else ()
        self._set_state(PENDING if failure else SUCCESS, others)
        self.states[index] = FAILED if failure else SUCCESS
        if not failure:
            return
        self.failures[index] = failure[:_REASON_LENGTH]
        for later in range(index + 1, len(self.states)):
            if self.states[later] == PENDING and self._blocker(plan, later) is not None:
                self.states[later] = BLOCKED

    def resume(self) -> None:
        """Make the failed and the blocked steps pending again. Steps that succeeded stay so."""
        failed = (index for index, state in enumerate(self.states) if state == FAILED)
        self.failed_before = sorted({*self.failed_before, *failed})
        self.states = [PENDING if state in (FAILED, BLOCKED) else state for state in self.states]
        self.failures, self.holds, self.splits, self.outcome, self.ended_at = {}, {}, [], None, None

    def first_unfinished_steps(self, plan: Plan, cursors: dict[tuple[str, int], int]) -> Iterator[int]:
        """Yield the first unfinished step of each group. `cursors` remembers how far each group is known to be done."""
        for key, group in plan.groups.items():
            position = cursors.get(key, 0)
            while position < len(group) and self.states[group[position]] not in (PENDING, RUNNING):
                position += 1
            cursors[key] = position
            if position < len(group):
                yield group[position]

    def batch_at(self, plan: Plan, head: int) -> list[int]:
        """The steps that would start with this one, itself first."""
        planned, splits = plan.batches.get(head, [head]), set(self.splits)
        later = planned[planned.index(head) + 1 :]
        return [head, *takewhile(lambda index: self.states[index] == PENDING and index not in splits, later)]

    def is_ready(self, plan: Plan, head: int) -> bool:
        """Whether a group's first unfinished step may start, as far as the other steps are concerned."""
        waits = (other for index in self.batch_at(plan, head) for other in plan.steps[index].waits)
        in_turn = all(self.states[other] not in (PENDING, RUNNING) for other in plan.steps[head].behind)
        return self.states[head] == PENDING and in_turn and all(self.states[other] == SUCCESS for other in waits)

    def reasons(self, plan: Plan, indexes: Iterable[int], standstill: str | None = None) -> Iterator[str | None]:
        """Yield why each of these steps failed or is not running.

        :param standstill: Why no controller is at work, if none is. It is given for steps that could otherwise start.
        """
        roots: dict[int, int] = {}
        for index, state in enumerate(self.states):
            if state == BLOCKED and (blocker := self._blocker(plan, index)) is not None:
                roots[index] = roots.get(blocker, blocker)
        for index in indexes:
            state = self.states[index]
            if state == FAILED:
                yield self.failures.get(index, "its run failed")
            elif index in roots:
                root = plan.steps[roots[index]]
                yield f"Blocked: `{root.dag_id}` failed on {_business_date_text(root)}"
            elif state == PENDING and self.outcome:
                yield "the backfill was stopped before its turn"
            elif state == PENDING and (standstill or index not in self.holds):
                other = next((i for i in self._predecessors(plan, index) if self.states[i] in (PENDING, RUNNING)), None)
                yield (
                    (standstill or "about to start")
                    if other is None
                    else f"waits for {describe_steps(plan.steps[other])}"
                )
            else:
                yield self.holds.get(index)

    def _set_state(self, state: str, indexes: Iterable[int]) -> None:
        for index in indexes:
            self.states[index] = state

    def _predecessors(self, plan: Plan, index: int) -> Iterator[int]:
        yield from plan.steps[index].after
        for joined in self.batch_at(plan, index)[1:]:
            yield from plan.steps[joined].waits

    def _blocker(self, plan: Plan, index: int) -> int | None:
        """A failed or blocked step that keeps this one from running, if there is one."""
        step = plan.steps[index]
        in_order = step.behind if step.previous is None else (step.previous, *step.behind)
        needed = step.waits if plan.request.continue_on_failure else (*step.waits, *in_order)
        return next((other for other in needed if self.states[other] in (FAILED, BLOCKED)), None)


def describe_steps(*steps: Step) -> str:
    """A step or a batch in words, such as "`orders` on 2026-03-01 to 2026-03-05"."""
    return f"`{steps[0].dag_id}` on {period_of(steps)}"


def period_of(steps: Sequence[Step]) -> str:
    """The business dates of consecutive steps in words, such as "2026-03-01 to 2026-03-05"."""
    return " to ".join(sorted({_business_date_text(steps[0]), _business_date_text(steps[-1])}))


def _business_date_text(step: Step) -> str:
    """The business date, with the time if the pipeline fires more than daily."""
    return step.business_time[: 10 if step.end - step.start >= _SHORTEST_DAY else 16].replace("T", " ")


def describe_counts(counts: Mapping[str, int]) -> str:
    """The counts of steps in words, such as "3 success, 1 failed"."""
    return ", ".join(f"{count} {state}" for state, count in counts.items() if count) or "no steps"
