"""Statuses, and the one function that turns them into a verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.errors import some

SUCCESS_ALIASES = frozenset(
    ("succeeded", "force_succeed", "succeeded_downstream", "succeed_dual_run", "succeed_dual_run_downstream")
)
FAILURE_ALIASES = frozenset(("failed", "failed_retry", "canceled", "aborted", "deleted"))
PAUSED = ", the DAG is paused"
_ALIAS_OF_STATE = {"success": "succeeded", "upstream_failed": "failed", "removed": "deleted", None: "not started"}
_SHOWN_ROWS = 50


class Outcome(Enum):
    """Ordered by which one decides a check that has several."""

    FAILED = "failed"
    WAITING = "waiting"
    SKIPPED = "skipped"
    READY = "ready"


def alias_of(state: str | None) -> str:
    """Airflow's state of a run or a task, as a status alias."""
    return _ALIAS_OF_STATE.get(state, str(state))


def outcome_of(status: str) -> Outcome:
    return (
        Outcome.READY if status in SUCCESS_ALIASES else Outcome.FAILED if status in FAILURE_ALIASES else Outcome.WAITING
    )


@dataclass(frozen=True)
class Observation:
    """The state of one awaited cycle."""

    wait: Wait
    fire: datetime
    business_time: datetime
    outcome: Outcome
    status: str
    run_id: str | None = None
    url: str | None = None

    def __str__(self) -> str:
        return f"{self.wait.label} for {self.business_time:%Y-%m-%d %H:%M} ({self.status})"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    #: The deciding ones first.
    observations: Sequence[Observation]

    def having(self, outcome: Outcome) -> list[Observation]:
        return [observation for observation in self.observations if observation.outcome is outcome]

    @property
    def culprits(self) -> str:
        return some(self.having(self.outcome), limit=25)

    def table(self, check: int, times: int, next_check: datetime | None) -> list[str]:
        ready = len(self.having(Outcome.READY))
        head = f"Check {check} of {times}: {ready} of {len(self.observations)} ready"
        rows = [o for o in self.observations if o.outcome is not Outcome.READY] or self.observations
        width = max((len(row.wait.label) for row in rows), default=0)
        return [
            f"{head}, next check at {next_check:%H:%M}" if next_check else head,
            *(
                f"  {o.outcome.value:<8} {o.wait.label:<{width}}   {o.business_time:%Y-%m-%d %H:%M}   {o.status}"
                for o in rows[:_SHOWN_ROWS]
            ),
            *([f"  and {len(rows) - _SHOWN_ROWS} more"] if len(rows) > _SHOWN_ROWS else []),
        ]


def verdict(observations: Sequence[Observation]) -> Verdict:
    rank = {outcome: n for n, outcome in enumerate(Outcome)}
    ordered = sorted(observations, key=lambda observation: rank[observation.outcome])
    return Verdict(ordered[0].outcome if ordered else Outcome.READY, ordered)
