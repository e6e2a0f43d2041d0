"""The points in time that a forecast consists of. All times here are seconds since the epoch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from airflow_jm_provider.core.deadlines.causes import Cause
from airflow_jm_provider.core.status.records import Cycle


@dataclass(slots=True, eq=False)
class Milestone:
    """The start of a run, the end of one of its tasks, or the run's end."""

    cycle: Cycle
    task: str
    at: float
    #: The last of the milestones that it waited for. None is the cycle's firing.
    after: Milestone | None
    began: float = 0
    #: How long after that one it comes on a usual day.
    usual: float = 0
    is_reached: bool = False
    #: A pipeline with too little history lies before it, so `at` is only the earliest possible time.
    unknown: str | None = None
    #: What someone must put right before it can be reached.
    blockers: frozenset[Cause] = frozenset()
    #: A checker before it that will have run out of checks by the time that its upstream is ready.
    gives_up: Milestone | None = None
    #: The last of the milestones before it that has blockers.
    held_by: Milestone | None = None
    #: The seconds that it takes to get here once its blockers are mended.
    after_mending: float = 0

    @property
    def previous(self) -> Milestone | None:
        """On its critical path, which leads to a blocker if there is one."""
        return self.held_by or self.after

    @property
    def turn(self) -> float:
        """When nothing held it back any more."""
        return self.after.at if self.after else self.cycle[1].timestamp()

    @classmethod
    def following(cls, cycle: Cycle, task: str, before: Sequence[Milestone]) -> Milestone:
        """One at the time of the last of those before it, with all that is wrong with any of them."""
        after = latest(before)
        milestone = cls(cycle, task, after.at if after else cycle[1].timestamp(), after)
        for other in before:
            milestone.unknown = milestone.unknown or other.unknown
            milestone.gives_up = milestone.gives_up or other.gives_up
        if blocked := [other for other in before if other.blockers]:
            milestone.held_by, milestone.after_mending = latest(blocked), max(other.after_mending for other in blocked)
            milestone.blockers = frozenset().union(*(other.blockers for other in blocked))
        return milestone

    def as_slot_holder(self) -> Milestone:
        """A run's end as the next run sees it. A run that fails gives up its slot, so failures hold nothing up."""
        lasting = frozenset(cause for cause in self.blockers if cause.kind in ("paused", "broken", "missing"))
        return replace(self, blockers=lasting, gives_up=None, held_by=self.held_by if lasting else None)


def latest(milestones: Iterable[Milestone]) -> Milestone | None:
    """None if there is none."""
    return max(milestones, key=attrgetter("at"), default=None)
