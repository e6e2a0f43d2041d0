"""The states of the awaited cycles, and the verdict of a check that follows from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from pathlib import Path

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.errors import short_list

SUCCESS_ALIASES = frozenset(
    ("succeeded", "force_succeed", "succeeded_downstream", "succeed_dual_run", "succeed_dual_run_downstream")
)
FAILURE_ALIASES = frozenset(("failed", "failed_retry", "canceled", "aborted", "deleted"))
PAUSED = ", the DAG is paused"
_SHOWN_ROWS = 50


class Outcome(Enum):
    """What an awaited cycle means for a check. If several occur, the one listed first here decides."""

    FAILED = "failed"
    WAITING = "waiting"
    SKIPPED = "skipped"
    READY = "ready"


def outcome_of(status: str) -> Outcome:
    """Translate a status service's word for a state. Any word that is not known means waiting."""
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
    #: The file that defines the upstream, where the task can see it.
    file: Path | None = None
    #: The scheduler will not create a run for this cycle. `remedy` is then the command that does.
    unscheduled: bool = False
    remedy: str | None = None
    #: The outcome can change although the upstream's runs do not, so watching those runs is not enough.
    unwatched: bool = False

    def __str__(self) -> str:
        return f"{self.wait.label} for {self.business_time:%Y-%m-%d %H:%M} ({self.status})"


@dataclass(frozen=True)
class Verdict:
    """The result of one check: its outcome, and the state of every awaited cycle."""

    outcome: Outcome
    #: Those that decide the outcome come first.
    observations: Sequence[Observation]

    def with_outcome(self, outcome: Outcome) -> list[Observation]:
        """Return the observations that have this outcome."""
        return [observation for observation in self.observations if observation.outcome is outcome]

    @property
    def explanation(self) -> str:
        """The cycles that decide the outcome, and the commands that create missing runs, as text for an error."""
        rows = self.with_outcome(self.outcome)
        remedies = list(dict.fromkeys(row.remedy for row in rows if row.remedy))
        return short_list(rows, limit=25) + "".join(f"\nTo fill it: {remedy}" for remedy in remedies[:_SHOWN_ROWS])

    def table(self, check: int, times: int, next_check: datetime | None) -> list[str]:
        """Return the lines that the checker logs for check number `check` of `times`."""
        ready = len(self.with_outcome(Outcome.READY))
        head = f"Check {check} of {times}: {ready} of {len(self.observations)} ready"
        rows = [o for o in self.observations if o.outcome is not Outcome.READY] or self.observations
        width = max((len(row.wait.label) for row in rows), default=0)
        return [
            f"{head}, next check at {next_check:%H:%M}" if next_check else head,
            *(
                f"  {o.outcome.value:<8} {o.wait.label:<{width}}   {o.business_time:%Y-%m-%d %H:%M}   {o.status}"
                + (f". To fill it: {o.remedy}" if o.remedy else "")
                for o in rows[:_SHOWN_ROWS]
            ),
            *([f"  and {len(rows) - _SHOWN_ROWS} more"] if len(rows) > _SHOWN_ROWS else []),
        ]


def verdict_of(observations: Sequence[Observation]) -> Verdict:
    """Combine observations into a verdict. With no observations, the check is ready."""
    rank = {outcome: n for n, outcome in enumerate(Outcome)}
    ordered = sorted(observations, key=lambda observation: rank[observation.outcome])
    return Verdict(ordered[0].outcome if ordered else Outcome.READY, ordered)
