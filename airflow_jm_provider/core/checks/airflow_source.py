"""How an Airflow's runs answer a check, whether it is this one or another."""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice

from airflow_jm_provider.core.checks import assumed
from airflow_jm_provider.core.checks.check import Question, Source
from airflow_jm_provider.core.checks.runs import Run, counting, deciding
from airflow_jm_provider.core.checks.states import FAILED_TASK, FINISHED_TASK
from airflow_jm_provider.core.checks.verdict import PAUSED, Observation, Outcome, alias_of, outcome_of
from airflow_jm_provider.core.cycles.times import DAY, utcnow
from airflow_jm_provider.core.errors import JmError, suggest

_EVIDENCE = 3  # runs that are enough to tell a schedule's frequency
_ABSENT = "absent"


@dataclass(frozen=True)
class DagFacts:
    paused: bool
    next_run: datetime | None = None
    tags: tuple[str, ...] = ()


class AirflowSource(Source):
    @abstractmethod
    def facts(self, dag_id: str) -> DagFacts | None:
        """None if there is no such DAG."""

    @abstractmethod
    def runs_before(self, dag_id: str, moment: datetime) -> Iterator[Run]:
        """Runs of an earlier logical date, the latest first, fetched only as they are needed."""

    @abstractmethod
    def task_states(self, dag_id: str, run_ids: list[str], activity: str) -> dict[str, list[str | None]]:
        """The state of each instance of the activity, by run."""

    @abstractmethod
    def hidden_failure(self, dag_id: str, run: Run) -> str | None:
        """A failed task in a green run that was cleared: a partial rerun leaves the run's own state green."""

    @abstractmethod
    def url(self, dag_id: str, run_id: str | None) -> str: ...

    def observe(self, question: Question) -> list[Observation]:
        return _Inspection(self, question).observations()


class _Inspection:
    def __init__(self, source: AirflowSource, question: Question) -> None:
        self.source, self.question = source, question
        self.wait, self.upstream = question.wait, question.upstream
        self.schedule = schedule = self.upstream.timing.schedule
        self.windows = {
            fire: assumed.window(schedule, fire)
            if self.upstream.assumed
            else (schedule.start(fire), schedule.end(fire))
            for fire in question.cycles
        }

    @cached_property
    def facts(self) -> DagFacts | None:
        return self.source.facts(self.wait.dag_id)

    def observations(self) -> list[Observation]:
        runs = self._runs_by_cycle()
        if self.upstream.assumed:
            self._test_assumption(runs)
        counted = {fire: self._counting(fire, found) for fire, found in runs.items()}
        states: dict[str, list[str | None]] = {}
        if self.wait.activity and (run_ids := [run.run_id for found in counted.values() for run in found]):
            states = self.source.task_states(self.wait.dag_id, run_ids, self.wait.activity)
        exempt = {fire for fire, found in counted.items() if not found and self._before_start(fire)}
        if len(exempt) == len(counted) and not self.upstream.is_self:
            exempt.clear()
        return [
            self.question.answer(fire, Outcome.READY, "before its start date")
            if fire in exempt
            else self._observe(fire, found, states, ignored=len(runs[fire]))
            for fire, found in counted.items()
        ]

    def _runs_by_cycle(self) -> dict[datetime, list[Run]]:
        cycles = self.question.cycles
        starts = [self.windows[fire][0] for fire in cycles]
        found: dict[datetime, dict[str, Run]] = {fire: {} for fire in cycles}
        for start, end in self._stretches():
            for run in self.source.runs_before(self.wait.dag_id, end):
                # A manual run's data interval can lag behind its logical date, so it does not end the walk.
                if run.fire_time < start and (run.regular or run.fire_time == run.logical_date):
                    break
                index = bisect_right(starts, run.fire_time) - 1
                if index >= 0 and run.fire_time < self.windows[cycles[index]][1]:
                    found[cycles[index]][run.run_id] = run
        return {fire: list(runs.values()) for fire, runs in found.items()}

    def _stretches(self) -> list[tuple[datetime, datetime]]:
        stretches: list[tuple[datetime, datetime]] = []
        for start, end in self.windows.values():
            # Under a data-interval timetable, a manual run's logical date can lie in the next cycle.
            reach = end if self.upstream.is_document else end + (end - start)
            stretches.append((stretches.pop()[0] if stretches and stretches[-1][1] >= start else start, reach))
        return stretches

    def _counting(self, fire: datetime, runs: list[Run]) -> list[Run]:
        if self.upstream.assumed and not all(run.regular for run in runs):
            fire = assumed.firing(self.schedule, fire, self.facts.next_run if self.facts else None)
        return counting(runs, fire, self.upstream.timing.parameters)

    def _before_start(self, fire: datetime) -> bool:
        if self.upstream.timing.start:
            return self.upstream.timing.is_before_start(fire)
        # With no start date, a pipeline's own history starts at its first run.
        earlier = self.source.runs_before(self.wait.dag_id, self.windows[fire][0])
        defaults = self.upstream.timing.parameters
        return self.upstream.is_self and not any(
            run.counts(self.schedule.cycle_at(run.fire_time), defaults) for run in earlier
        )

    def _test_assumption(self, runs: dict[datetime, list[Run]]) -> None:
        fire = self.question.cycles[-1]
        recent = list(islice(self.source.runs_before(self.wait.dag_id, self.windows[fire][1]), _EVIDENCE + 1))
        if assumed.fires_faster(self.schedule, fire, recent):
            pace = "more"
        elif not runs[fire] and assumed.fires_slower(self.schedule, fire, recent, self._next_run_after(recent)):
            pace = "less"
        else:
            return
        raise JmError(
            f"`{self.wait.dag_id}` was taken to run {self.schedule.frequency.label} like this pipeline, but it runs "
            f"{pace} often; state its schedule in the dependency, with `cronExpression` and `timezone`"
        )

    def _next_run_after(self, recent: list[Run]) -> datetime | None:
        """The upstream's next logical date, if none of its runs lies between `recent` and that."""
        if not (recent and self.facts and self.facts.next_run) or self.facts.paused:
            return None
        latest = next(self.source.runs_before(self.wait.dag_id, utcnow() + DAY), None)
        return self.facts.next_run if latest == recent[0] else None

    def _observe(
        self, fire: datetime, runs: list[Run], states: dict[str, list[str | None]], ignored: int
    ) -> Observation:
        judged = {run.run_id: self._judge(run, states.get(run.run_id, [])) for run in runs}
        waiting = [run for run in runs if judged[run.run_id][0] is Outcome.WAITING]
        if run := deciding(waiting) or max(runs, key=lambda r: r.started or r.logical_date, default=None):
            outcome, status = judged[run.run_id]
        else:
            outcome, status = self._without_run(ignored)
        if outcome is Outcome.WAITING and self.question.pauses and self.facts and self.facts.paused:
            status += PAUSED
        run_id = run.run_id if run else None
        return self.question.answer(fire, outcome, status, run_id, self.source.url(self.wait.dag_id, run_id))

    def _without_run(self, ignored: int) -> tuple[Outcome, str]:
        activities, activity = self.upstream.activities, self.wait.activity
        if not self.upstream.is_document and not self.facts:
            return Outcome.FAILED, "no such DAG"
        if activity and activities is not None and activity not in activities:
            return Outcome.FAILED, f"no such activity{suggest(activity, activities)}"
        return Outcome.WAITING, "only a manual run that came early or set a parameter" if ignored else "no run yet"

    def _judge(self, run: Run, instances: list[str | None]) -> tuple[Outcome, str]:
        activity = self.wait.activity
        if not activity:
            if run.state == "success" and (task := self.source.hidden_failure(self.wait.dag_id, run)):
                return Outcome.FAILED, f"failed: `{task}` failed in a rerun"
            return outcome_of(alias_of(run.state)), alias_of(run.state)
        status = _combined(instances)
        if self.wait.days and status in (_ABSENT, "deleted") and run.finished:
            # The node is younger than this run. The reading node checks for itself that its fields were computed.
            return Outcome.READY, "ran before this node existed"
        if status == _ABSENT and run.finished:
            return Outcome.FAILED, f"no such activity in the run{suggest(activity, self.upstream.activities or ())}"
        if status == "skipped":
            return {"fail": Outcome.FAILED, "succeed": Outcome.READY}.get(self.wait.on_skipped, Outcome.SKIPPED), status
        return outcome_of(status), "not started" if status == _ABSENT else status


def _combined(instances: list[str | None]) -> str:
    """The status of a task from those of its instances. Removed ones are left over from a longer mapping."""
    live = [state for state in instances if state != "removed"] or instances
    if failed := [state for state in live if state in FAILED_TASK]:
        return alias_of(failed[0])
    if unfinished := [state for state in live if state not in FINISHED_TASK]:
        return alias_of(unfinished[0])
    return "skipped" if "skipped" in live else alias_of(live[0]) if live else _ABSENT
