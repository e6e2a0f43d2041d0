"""How far a plan has come, and from that, what each step is doing and which may start."""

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
    """Written before a step acts. Comparing it with the run tells whether the act took place."""

    run_id: str
    #: The run's `queued_at` before it is cleared, which any clear changes.
    queued_at: str | None = None
    #: Set if the run is to be created: how many seconds off the firing, since a logical date holds only one run.
    shift: int | None = None
    #: The tasks to clear in place of the step's own: those of its batch, or those that Airflow could not start.
    tasks: Sequence[str] | None = None
    #: How often Airflow could not start one.
    restarts: int = 0
    #: The other steps of its batch, and the clear number that the run has while it works for them.
    others: Sequence[int] = ()
    clear_number: int = 0
    #: Another step has set the run off, so this one only sees it to its end.
    adopted: bool = False


@dataclass
class Progress:
    #: A letter for each step.
    states: list[str]
    claims: dict[int, Claim] = field(default_factory=dict)
    #: Why a step failed, and why one whose turn has come is held back.
    failures: dict[int, str] = field(default_factory=dict)
    holds: dict[int, str] = field(default_factory=dict)
    #: Since when a step has taken a pipeline's last free slot, and how many firings were made up for that.
    last_slot_taken_at: dict[str, str] = field(default_factory=dict)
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
        counts = Counter(self.states)
        return {label: counts[state] for state, label in LABELS.items()}

    def start(self, index: int, claim: Claim) -> None:
        self.claims[index] = claim
        self._set(RUNNING, [index, *claim.others])

    def release(self, index: int) -> None:
        self._set(PENDING, [index, *self.claims.pop(index).others])

    def split(self, index: int) -> None:
        """A batch that failed runs again in halves, until the date at fault runs alone."""
        others = self.claims[index].others
        self.splits.append(others[len(others) // 2])
        self.release(index)

    def leave_batch(self, index: int) -> None:
        """The others of its batch are as if it had not started."""
        self._set(PENDING, self.claims[index].others)
        self.claims[index] = self.claims[index]._replace(others=())

    def finish(self, plan: Plan, index: int, failure: str | None) -> None:
        """A failure is only this step's. The others of its batch are then as if it had not started."""
        others = self.claims.pop(index).others if index in self.claims else ()
        self._set(PENDING if failure else SUCCESS, others)
        self.states[index] = FAILED if failure else SUCCESS
        if not failure:
            return
        self.failures[index] = failure[:_REASON_LENGTH]
        for later in range(index + 1, len(self.states)):
            if self.states[later] == PENDING and self._blocker(plan, later) is not None:
                self.states[later] = BLOCKED

    def resume(self) -> None:
        """The failed steps run again and the rest follows. A success stays."""
        failed = (index for index, state in enumerate(self.states) if state == FAILED)
        self.failed_before = sorted({*self.failed_before, *failed})
        self.states = [PENDING if state in (FAILED, BLOCKED) else state for state in self.states]
        self.failures, self.holds, self.splits, self.outcome, self.ended_at = {}, {}, [], None, None

    def heads(self, plan: Plan, cursors: dict[tuple[str, int], int]) -> Iterator[int]:
        """The first unfinished step of each group. `cursors` remembers how far each group is known to be done."""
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
        waits = (other for index in self.batch_at(plan, head) for other in plan.steps[index].waits)
        in_turn = all(self.states[other] not in (PENDING, RUNNING) for other in plan.steps[head].behind)
        return self.states[head] == PENDING and in_turn and all(self.states[other] == SUCCESS for other in waits)

    def reasons(self, plan: Plan, indexes: Iterable[int], standstill: str | None = None) -> Iterator[str | None]:
        """Why each of these steps failed or does not run. `standstill` is why no controller would start one."""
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
                yield f"Blocked: `{root.dag_id}` failed on {_when(root)}"
            elif state == PENDING and self.outcome:
                yield "the backfill was stopped before its turn"
            elif state == PENDING and (standstill or index not in self.holds):
                other = next((i for i in self._before(plan, index) if self.states[i] in (PENDING, RUNNING)), None)
                yield (standstill or "about to start") if other is None else f"waits for {named(plan.steps[other])}"
            else:
                yield self.holds.get(index)

    def _set(self, state: str, indexes: Iterable[int]) -> None:
        for index in indexes:
            self.states[index] = state

    def _before(self, plan: Plan, index: int) -> Iterator[int]:
        yield from plan.steps[index].after
        for joined in self.batch_at(plan, index)[1:]:
            yield from plan.steps[joined].waits

    def _blocker(self, plan: Plan, index: int) -> int | None:
        step = plan.steps[index]
        in_order = step.behind if step.previous is None else (step.previous, *step.behind)
        needed = step.waits if plan.request.continue_on_failure else (*step.waits, *in_order)
        return next((other for other in needed if self.states[other] in (FAILED, BLOCKED)), None)


def named(*steps: Step) -> str:
    """A step or a batch, for people."""
    return f"`{steps[0].dag_id}` on {period_of(steps)}"


def period_of(steps: Sequence[Step]) -> str:
    return " to ".join(sorted({_when(steps[0]), _when(steps[-1])}))


def _when(step: Step) -> str:
    """The business date, with the time if the pipeline fires more than daily."""
    return step.business_time[: 10 if step.end - step.start >= _SHORTEST_DAY else 16].replace("T", " ")


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {state}" for state, count in counts.items() if count) or "no steps"
