"""How far a plan has come, and from that, what each step is doing and which may start."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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
    #: Set when Airflow could not start a task: those to clear in place of the step's own, and how often that was done.
    tasks: Sequence[str] | None = None
    restarts: int = 0


@dataclass
class Progress:
    #: A letter for each step.
    states: list[str]
    claims: dict[int, Claim] = field(default_factory=dict)
    #: Why a step failed, and why one whose turn has come is held back.
    failures: dict[int, str] = field(default_factory=dict)
    holds: dict[int, str] = field(default_factory=dict)
    #: Since when a step has taken a pipeline's last free slot, and how many firings were made up for that.
    crowded: dict[str, str] = field(default_factory=dict)
    made_up: int = 0
    #: The steps that had failed at a resume. Someone may have mended those by hand.
    failed_before: list[int] = field(default_factory=list)
    #: How often steps were added at the end.
    extensions: int = 0
    outcome: Outcome | None = None
    ended_at: str | None = None

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(self.states)
        return {label: counts[state] for state, label in LABELS.items()}

    def start(self, index: int, claim: Claim) -> None:
        self.states[index], self.claims[index] = RUNNING, claim

    def release(self, index: int) -> None:
        self.states[index] = PENDING
        del self.claims[index]

    def finish(self, plan: Plan, index: int, failure: str | None) -> None:
        self.states[index] = FAILED if failure else SUCCESS
        self.claims.pop(index, None)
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
        self.failures, self.holds, self.outcome, self.ended_at = {}, {}, None, None

    def heads(self, plan: Plan, cursors: dict[tuple[str, int], int]) -> Iterator[int]:
        """The first unfinished step of each lane. `cursors` remembers how far each lane is known to be done."""
        for key, lane in plan.lanes.items():
            position = cursors.get(key, 0)
            while position < len(lane) and self.states[lane[position]] not in (PENDING, RUNNING):
                position += 1
            cursors[key] = position
            if position < len(lane):
                yield lane[position]

    def is_ready(self, plan: Plan, head: int) -> bool:
        return self.states[head] == PENDING and all(self.states[other] == SUCCESS for other in plan.steps[head].waits)

    def reasons(self, plan: Plan, indexes: Iterable[int], standstill: str | None = None) -> Iterator[str | None]:
        """Why each of these steps failed or does not run. `standstill` is why no controller would start one."""
        roots: dict[int, int] = {}
        for index, state in enumerate(self.states):
            if state == BLOCKED and (blocker := self._blocker(plan, index)) is not None:
                roots[index] = roots.get(blocker, blocker)
        for index in indexes:
            state, step = self.states[index], plan.steps[index]
            if state == FAILED:
                yield self.failures.get(index, "its run failed")
            elif index in roots:
                root = plan.steps[roots[index]]
                yield f"Blocked: `{root.dag_id}` failed on {_when(root)}"
            elif state == PENDING and self.outcome:
                yield "the backfill was stopped before its turn"
            elif state == PENDING and (standstill or index not in self.holds):
                unfinished = (plan.steps[other] for other in step.after if self.states[other] in (PENDING, RUNNING))
                yield next((f"waits for {named(other)}" for other in unfinished), standstill or "about to start")
            else:
                yield self.holds.get(index)

    def _blocker(self, plan: Plan, index: int) -> int | None:
        step = plan.steps[index]
        needed = (
            step.waits if plan.request.continue_on_failure or step.previous is None else (*step.waits, step.previous)
        )
        return next((other for other in needed if self.states[other] in (FAILED, BLOCKED)), None)


def named(step: Step) -> str:
    """For people."""
    return f"`{step.dag_id}` on {_when(step)}"


def _when(step: Step) -> str:
    """The business date, with the time if the pipeline fires more than daily."""
    return step.business_time[: 10 if step.end - step.start >= _SHORTEST_DAY else 16].replace("T", " ")


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {state}" for state, count in counts.items() if count) or "no steps"
