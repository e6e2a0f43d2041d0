"""The one verdict on a deadline: on time, at risk or missed."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from airflow_jm_provider.core.cycles.times import UTC
from airflow_jm_provider.core.deadlines.causes import Cause, Kind
from airflow_jm_provider.core.deadlines.chains import Chains
from airflow_jm_provider.core.deadlines.forecast import Forecast, Milestone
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
    #: The gravest first. Empty if it is on time.
    causes: Sequence[Cause] = ()


class Outlook:
    """Assesses some deadlines as of `world.now`, in a fixed number of queries."""

    @gc_paused()
    def __init__(self, verdicts: Verdicts, world: World, timings: Timings, dues: Collection[Due]) -> None:
        self.chains = chains = Chains(verdicts, world)
        chains.load([due.cycle for due in dues])
        dues = [
            due for due in dues if chains.is_expected(due.cycle) and not (due.is_past and chains.is_done(due.cycle))
        ]
        self._met = self._met_before_a_rerun(timings, dues)
        dues = [due for due in dues if not (due.is_past and due.cycle in self._met)]
        self.forecast = Forecast(chains, timings, [due.cycle for due in dues])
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
        """When those ended that were right at their deadline, and have since been rerun or become stale."""
        chains, met, cleared = self.chains, {}, {}
        for due in dues:
            if due.deadline < chains.world.now and (run := chains.runs[due.cycle]):
                if run.state != "success" or not run.ended or run.ended > due.deadline:
                    cleared |= {due: run} if run.cleared else {}
                elif chains.is_stale(due.cycle):
                    met[due] = run.ended
        ends = timings.earlier_ends([(run, due.deadline) for due, run in cleared.items()])
        met |= {due: ended for due, ended in zip(cleared, ends, strict=True) if ended}
        return {due.cycle: ended for due, ended in met.items() if not self._was_stale(due, ended)}

    def _was_stale(self, due: Due, ended: datetime) -> bool:
        """Whether it was stale already when its deadline came."""
        chains = self.chains
        if chains.is_stale(due.cycle) and chains.verdicts.stale.of[due.cycle].since <= due.deadline:
            return True
        run = chains.runs[due.cycle]
        if not (run and run.cleared):
            return False
        # Its rerun has wiped the staleness out, but not the rerun of the ancestor that caused it.
        rewritten = {cycle for cycle, at in self._rewrites if ended < at <= due.deadline}
        ancestors = walk(
            lambda cycle: (other for _, other in chains.history.inputs(cycle) if other in chains.runs),
            [due.cycle] if rewritten else [],
        )
        return not rewritten.isdisjoint(ancestors)

    @cached_property
    def _rewrites(self) -> list[tuple[Cycle, datetime]]:
        runs = self.chains.runs.items()
        return [(cycle, run.last_write) for cycle, run in runs if run and run.cleared and run.last_write]
