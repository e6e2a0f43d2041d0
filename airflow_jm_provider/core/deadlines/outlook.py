"""The one verdict on a deadline: on time, at risk or missed."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from airflow_jm_provider.core.cycles.times import UTC
from airflow_jm_provider.core.deadlines.ancestry import Ancestry
from airflow_jm_provider.core.deadlines.causes import Cause, Kind
from airflow_jm_provider.core.deadlines.forecast import Forecast
from airflow_jm_provider.core.deadlines.milestones import Milestone
from airflow_jm_provider.core.deadlines.paths import Paths
from airflow_jm_provider.core.deadlines.selection import Due
from airflow_jm_provider.core.deadlines.timings import Timings
from airflow_jm_provider.core.graph import walk
from airflow_jm_provider.core.memory import gc_paused
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.core.status.world import World

DeadlineState = Literal["onTime", "atRisk", "missed"]
DEADLINE_STATES: tuple[DeadlineState, ...] = get_args(DeadlineState)

_KINDS = get_args(Kind)


class Assessment(NamedTuple):
    """How one cycle stands against its deadline."""

    due: Due
    state: DeadlineState
    #: When it ended or will end. None with too little history, and if it cannot end until someone acts.
    estimate: datetime | None
    is_done: bool
    end: Milestone
    #: The worst first. Empty if it is on time.
    causes: Sequence[Cause] = ()


class Outlook:
    """Assesses some deadlines as of `world.now`, in a fixed number of queries."""

    @gc_paused()
    def __init__(self, verdicts: Verdicts, world: World, timings: Timings, dues: Collection[Due]) -> None:
        self.ancestry = ancestry = Ancestry(verdicts, world)
        ancestry.load([due.cycle for due in dues])
        dues = [
            due for due in dues if ancestry.is_expected(due.cycle) and not (due.is_past and ancestry.is_done(due.cycle))
        ]
        self._met = self._met_before_a_rerun(timings, dues)
        dues = [due for due in dues if not (due.is_past and due.cycle in self._met)]
        self.forecast = Forecast(ancestry, timings, [due.cycle for due in dues])
        self.paths = Paths(self.forecast)
        self.assessments = list(map(self._assess, dues))

    def _assess(self, due: Due) -> Assessment:
        end, deadline = self.forecast.end_of(due.cycle), due.deadline.timestamp()
        if ended := self._met.get(due.cycle):
            return Assessment(due, "onTime", ended, True, end)
        needs_someone = bool(end.blockers or end.gives_up)
        estimate = None if needs_someone or end.unknown else datetime.fromtimestamp(end.at, UTC)
        if end.at <= deadline and not needs_someone:
            return Assessment(due, "onTime", estimate, end.is_reached, end)
        state: DeadlineState = "missed" if end.is_reached or self.forecast.now > deadline else "atRisk"
        return Assessment(due, state, estimate, end.is_reached, end, self._causes(end, deadline))

    def _causes(self, end: Milestone, deadline: float) -> list[Cause]:
        if end.blockers:
            ranked = sorted(end.blockers, key=lambda cause: (_KINDS.index(cause.kind), cause.identity, str(cause)))
            first_of_each = {cause.identity: cause for cause in reversed(ranked)}
            return [cause for cause in ranked if first_of_each[cause.identity] is cause]
        if end.gives_up and end.at <= deadline:
            leg = self.paths.last_leg(end.gives_up)
            return [self.paths.delay_in(leg.worst or leg)]
        return [self.paths.cause_of_delay(end, deadline)]

    def _met_before_a_rerun(self, timings: Timings, dues: Collection[Due]) -> dict[Cycle, datetime]:
        """When those cycles ended that were right at their deadline, and have since been rerun or become stale."""
        ancestry, met, rerun = self.ancestry, {}, {}
        for due in dues:
            if due.deadline >= ancestry.world.now or not (run := ancestry.runs[due.cycle]):
                continue
            if not (run.state == "success" and run.ended and run.ended <= due.deadline):
                rerun[due] = run
            elif ancestry.stale_tasks(due.cycle) and ancestry.verdicts.stale.of[due.cycle].since > due.deadline:
                met[due.cycle] = run.ended
        earlier = timings.earlier_ends(rerun)
        return met | {due.cycle: ended for due, ended in earlier.items() if not self._had_become_stale(due, ended)}

    def _had_become_stale(self, due: Due, ended: datetime) -> bool:
        """Whether an ancestor was rerun between that end and the deadline. The cycle's own rerun has hidden that."""
        history = self.ancestry.history

        def awaited(cycle: Cycle) -> Iterator[Cycle]:
            return (other for _, other in history.inputs(cycle) if other in history.runs)

        rewritten = {cycle for cycle, at in self._rewrites if ended < at <= due.deadline}
        return bool(rewritten) and not rewritten.isdisjoint(walk(awaited, [due.cycle]))

    @cached_property
    def _rewrites(self) -> list[tuple[Cycle, datetime]]:
        runs = self.ancestry.runs.items()
        return [(cycle, run.last_write) for cycle, run in runs if run and run.cleared and run.last_write]
