"""A critical path cycle by cycle, and the cycle that has added most to its delay."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from airflow_jm_provider.core.cycles.times import format_duration
from airflow_jm_provider.core.deadlines.causes import Cause
from airflow_jm_provider.core.deadlines.forecast import Forecast
from airflow_jm_provider.core.deadlines.milestones import Milestone
from airflow_jm_provider.core.deadlines.task_graph import END, START
from airflow_jm_provider.core.status.records import Cycle


@dataclass(slots=True, eq=False)
class Leg:
    """The part of a critical path that lies in one cycle."""

    #: In the order in which they happen.
    milestones: list[Milestone]
    previous: Leg | None
    #: The seconds that it added, against a usual day.
    delay: float
    #: Of this leg and those before it: the sum of their delays, and the leg with the greatest.
    total_delay: float
    worst: Leg | None = None

    @property
    def cycle(self) -> Cycle:
        """The cycle in which it lies."""
        return self.milestones[0].cycle

    def path(self) -> list[Leg]:
        """From the first ancestor to this leg."""
        legs = [self]
        while previous := legs[-1].previous:
            legs.append(previous)
        return legs[::-1]


class Paths:
    """Critical paths. Those that start alike share their legs."""

    def __init__(self, forecast: Forecast) -> None:
        self.forecast = forecast
        self._legs: dict[Milestone | None, Leg] = {}

    def last_leg(self, end: Milestone) -> Leg:
        """Of the path that leads to this milestone."""
        parts: list[list[Milestone]] = []
        top: Milestone | None = end
        while top and top not in self._legs:
            parts.append(list(_within_cycle(top))[::-1])
            top = parts[-1][0].previous
        for milestones in reversed(parts):
            previous, delay = self._legs.get(milestones[0].previous), sum(map(_delay, milestones))
            leg = Leg(milestones, previous, delay, max(0, delay) + (previous.total_delay if previous else 0))
            leg.worst = previous.worst if previous and previous.worst and previous.worst.delay >= delay else leg
            self._legs[milestones[-1]] = leg
        return self._legs[end]

    def cause_of_delay(self, end: Milestone, deadline: float) -> Cause:
        """Why the cycle ends after the deadline although nothing blocks it."""
        leg = self.last_leg(end)
        if (usual_excess := end.at - leg.total_delay - deadline) > 0 or not leg.worst:
            says = f"ends about {format_duration(usual_excess)} after its deadline even when nothing is delayed"
            return Cause("tight", *end.cycle, says=says)
        return self.delay_in(leg.worst)

    def delay_in(self, leg: Leg) -> Cause:
        """What has taken longer than usual in this leg."""
        slowest = max(leg.milestones, key=_delay)
        task, detail = None if slowest.task in (START, END) else slowest.task, self._describe(slowest)
        if leg.milestones[-1].is_reached:
            lost = f"lost {format_duration(leg.delay)}" if leg.cycle[0] in self.forecast.usual else "was slow"
            return Cause("late", *leg.cycle, task, f"{lost} on {{date}}", detail)
        return Cause("slow", *leg.cycle, task, "is running late on {date}", detail)

    def _describe(self, milestone: Milestone) -> str:
        now, name, usual = (
            self.forecast.now,
            f"`{milestone.task}`",
            self.forecast.usual_task(milestone.cycle, milestone.task),
        )
        run_state = self.forecast.graph.run_state(milestone.cycle)
        state = instance.state if (instance := run_state.instances.get(milestone.task)) else None
        if milestone.task == START:
            return "its run started late" if milestone.is_reached else "its run has not started"
        if run_state.run and run_state.run.cleared:
            return "it had to be run again"
        if milestone.task == END:
            return "its run ended long after its last task"
        if state == "up_for_retry":
            return f"{name} failed and waits for its next try"
        if not milestone.is_reached and state in (None, "scheduled", "queued") and not (usual and usual.is_sensor):
            return f"{name} has not started"
        if usual and usual.is_sensor:
            return f"{name} {'waited' if milestone.is_reached else 'is waiting'} longer than usual"
        ran, late = min(milestone.at, now) - milestone.began, milestone.began - milestone.turn
        if usual and late - usual.queued > ran - usual.ran:
            return f"the last try of {name} started {format_duration(late - usual.queued)} late"
        usually = f", and usually takes {format_duration(usual.ran)}" if usual else ""
        return f"{name} {'took' if milestone.is_reached else 'has run for'} {format_duration(ran)}{usually}"


def _within_cycle(last: Milestone) -> Iterator[Milestone]:
    milestone: Milestone | None = last
    while milestone and milestone.cycle == last.cycle:
        yield milestone
        milestone = milestone.previous


def _delay(milestone: Milestone) -> float:
    return milestone.at - milestone.turn - milestone.usual
