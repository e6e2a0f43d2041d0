"""Works out the state of each awaited cycle from an Airflow's runs."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import islice

from airflow_jm_provider.core.catalog.notice import digests
from airflow_jm_provider.core.checks import assumed
from airflow_jm_provider.core.checks.airflow_runs import AirflowRuns, DagFacts, Trouble
from airflow_jm_provider.core.checks.check import Question
from airflow_jm_provider.core.checks.counts import ready_by_count
from airflow_jm_provider.core.checks.judge import Instance, judge
from airflow_jm_provider.core.checks.runs import Run, deciding_run, runs_that_count
from airflow_jm_provider.core.checks.verdict import PAUSED, Observation, Outcome
from airflow_jm_provider.core.cycles.times import MINUTE
from airflow_jm_provider.core.errors import JmError, suggest

_SAMPLED_RUNS = 4  # runs that are enough to tell how often a DAG is triggered
_OVERDUE = 10 * MINUTE
_ON_SKIPPED = {"fail": Outcome.FAILED, "succeed": Outcome.READY, "skip": Outcome.SKIPPED}


class Inspection:
    """One reading of an Airflow, which answers one question of a check."""

    def __init__(self, source: AirflowRuns, question: Question) -> None:
        self.source, self.question = source, question
        self.wait, self.upstream, self.timing = question.wait, question.upstream, question.upstream.timing
        self.schedule = schedule = self.timing.schedule
        self.windows = {
            fire: assumed.run_window(schedule, fire)
            if self.upstream.basis == "assumed"
            else (schedule.start(fire), schedule.end(fire))
            for fire in question.cycles
        }

    @cached_property
    def facts(self) -> DagFacts | None:
        """What Airflow reports about the awaited DAG, or None if it has no such DAG."""
        return self.source.facts(self.wait.dag_id)

    @cached_property
    def trouble(self) -> Trouble | None:
        """Why the awaited DAG cannot run, or None."""
        overdue = self.question.pauses and self.question.cycles[0] + _OVERDUE < self.question.now
        return None if self.upstream.definition_read else self.source.trouble(self.wait.dag_id, overdue)

    def observations(self) -> list[Observation]:
        """Return the state of each cycle of the question.

        A cycle with no run that lies before the upstream's start date is ready, unless all awaited cycles of another
        DAG do.
        """
        runs = self._runs_by_cycle()
        if self.upstream.basis == "assumed":
            self._test_assumption()
        counted = {fire: self._runs_that_count(fire, found) for fire, found in runs.items()}
        states: dict[str, list[str | None]] = {}
        if self.wait.part and (run_ids := [run.run_id for found in counted.values() for run in found]):
            states = self.source.task_states(self.wait.dag_id, run_ids, self.wait.part)
        exempt = {fire for fire, found in counted.items() if not found and self._is_before_start(fire)}
        if len(exempt) == len(counted) and not self.upstream.is_self:
            exempt.clear()
        return [
            self.question.answer(fire, Outcome.READY, "before its start date")
            if fire in exempt
            else self._add_details(
                self._observe_runs(fire, found, states) if found else self._observe_missing_run(fire, runs[fire])
            )
            for fire, found in counted.items()
        ]

    def _runs_by_cycle(self) -> dict[datetime, list[Run]]:
        green = ready_by_count(self.source, self.question)
        cycles = [fire for fire in self.question.cycles if fire not in green]
        starts = [self.windows[fire][0] for fire in cycles]
        found: dict[datetime, dict[str, Run]] = {fire: {} for fire in cycles}
        for start, end in self._stretches(cycles):
            earliest = min(start, self.timing.logical_date(cycles[bisect_right(starts, start) - 1]))
            for run in self.source.runs_before(self.wait.dag_id, end):
                # A manual run's data interval can lag behind its logical date, so it does not end the walk.
                if run.fire_time < start and (run.regular or run.fire_time == run.logical_date < earliest):
                    break
                index = bisect_right(starts, run.fire_time) - 1
                if index >= 0 and run.fire_time < self.windows[cycles[index]][1]:
                    found[cycles[index]][run.run_id] = run
        if self.upstream.assets and (unrun := [fire for fire in cycles if not found[fire]]):
            for run in self.source.asset_runs(self.wait.dag_id, self.upstream.assets, self.windows[unrun[0]][0]):
                if (fire := self.schedule.cycle_at(run.fire_time)) in unrun:
                    found[fire][run.run_id] = run
        return {fire: [green[fire]] if fire in green else list(found[fire].values()) for fire in self.question.cycles}

    def _stretches(self, cycles: list[datetime]) -> list[tuple[datetime, datetime]]:
        """Merge the cycles' windows into as few time ranges as possible, each of which is read in one walk."""
        stretches: list[tuple[datetime, datetime]] = []
        for start, end in map(self.windows.__getitem__, cycles):
            # Under a data-interval timetable, a manual run's logical date can lie in the next cycle.
            reach = end if self.upstream.is_document else end + (end - start)
            stretches.append((stretches.pop()[0] if stretches and stretches[-1][1] >= start else start, reach))
        return stretches

    def _runs_that_count(self, fire: datetime, runs: list[Run]) -> list[Run]:
        """Return those of the cycle's runs that count for it."""
        defaults = self.timing.parameters
        if defaults is None and any(run.conf and not run.regular for run in runs) and self.facts and self.facts.notice:
            defaults = self.facts.notice.defaults
            runs = [replace(run, conf=digests(run.parameters)) for run in runs]
        return runs_that_count(runs, self.windows[fire][0] if self.upstream.basis == "assumed" else fire, defaults)

    def _is_before_start(self, fire: datetime) -> bool:
        if self.timing.start:
            return self.timing.is_before_start(fire)
        return self.upstream.is_self and not self._ran_before(fire)

    def _ran_before(self, fire: datetime) -> bool:
        """Return whether an earlier cycle has a run. A pipeline with no start date starts at its first run."""
        earlier = self.source.runs_before(self.wait.dag_id, self.windows[fire][0])
        return any(
            run.regular or self._runs_that_count(self.schedule.cycle_at(run.fire_time), [run]) for run in earlier
        )

    def _test_assumption(self) -> None:
        """Raise `JmError` if an upstream with no schedule runs more often than was assumed."""
        fire = self.question.cycles[-1]
        recent = list(islice(self.source.runs_before(self.wait.dag_id, self.windows[fire][1]), _SAMPLED_RUNS))
        if assumed.runs_more_often(self.schedule, fire, recent):
            raise JmError(
                f"`{self.wait.dag_id}` has no schedule and was taken to run {self.schedule.frequency.label} like this "
                "pipeline, but it runs more often; state its schedule in the dependency, with `cronExpression` and "
                "`timezone`"
            )

    def _observe_runs(self, fire: datetime, runs: list[Run], states: dict[str, list[str | None]]) -> Observation:
        judged = {run.run_id: self._judge(run, states.get(run.run_id, [])) for run in runs}
        waiting = [run for run in runs if judged[run.run_id][0] is Outcome.WAITING]
        run = deciding_run(waiting) or max(runs, key=lambda run: run.started or run.logical_date)
        return self.question.answer(fire, *judged[run.run_id], run.run_id)

    def _judge(self, run: Run, states: list[str | None]) -> tuple[Outcome, str]:
        activity, tasks = self.wait.part, self.upstream.tasks
        if activity:
            result = judge(run, lambda: [Instance(activity, state) for state in states], [activity])
        else:
            result = judge(run, lambda: self.source.instances(self.wait.dag_id, run), graph=tasks)
        if result.state == "absent" and self.wait.days:
            # The node was added after this run. The node that reads it checks for itself that the fields were computed.
            return Outcome.READY, "ran before this node existed"
        if result.state == "absent" and self.wait.group:
            return Outcome.FAILED, "no such task group in the run"
        if result.state == "absent":
            return Outcome.FAILED, f"no such activity in the run{suggest(str(activity), tasks or ())}"
        if result.state == "skipped":
            return _ON_SKIPPED[self.wait.on_skipped], "skipped"
        if result.state == "failed":
            return Outcome.FAILED, "failed" if run.state == "failed" and not activity else result.why
        return (Outcome.READY, "succeeded") if result.state == "success" else (Outcome.WAITING, result.why)

    def _observe_missing_run(self, fire: datetime, ignored: list[Run]) -> Observation:
        """Judge a cycle for which no run counts. `ignored` are its runs that do not count."""
        tasks, activity, answer = self.upstream.tasks, self.wait.activity, self.question.answer
        if not self.upstream.is_document and not self.facts:
            return answer(fire, Outcome.FAILED, "no such DAG")
        if activity and tasks is not None and activity not in tasks:
            return answer(fire, Outcome.FAILED, f"no such activity{suggest(activity, tasks)}")
        if self.wait.group and tasks is not None and not any(task.startswith(f"{self.wait.group}.") for task in tasks):
            return answer(fire, Outcome.FAILED, "no such task group")
        status = "only a manual run that came early or set a parameter" if ignored else "no run yet"
        waiting = answer(fire, Outcome.WAITING, status)
        if self.upstream.basis != "own" or fire > self.question.now or self.trouble:
            return waiting
        if self.timing.manual or self.timing.is_before_start(fire) or self.timing.is_after_end(fire):
            # A run of a Python DAG outside its dates gets no tasks, so nothing can fill that one.
            return replace(waiting, unscheduled=self.upstream.is_document)
        if not self._scheduler_is_past(fire):
            return waiting
        if not self._is_passed_over(fire):
            return replace(waiting, unscheduled=True)
        if self._in_backfill:
            return replace(waiting, status=f"{status}; a backfill may make it", unwatched=True)
        return replace(waiting, outcome=Outcome.FAILED, status="the scheduler passed over it", unscheduled=True)

    def _scheduler_is_past(self, fire: datetime) -> bool:
        """Return whether the scheduler has moved on to later cycles and will not create this one.

        It always creates the run of the latest firing that is due, even a second time if that run was deleted.
        """
        following = self.schedule.after(fire)
        if following > self.question.now or not (self.facts and self.facts.notice):
            return False
        if self.facts.notice.cron not in ("", str(self.schedule)) and self.upstream.definition_read:
            return False  # Airflow has yet to parse an edit
        return not self.facts.next_run or self.facts.next_run >= self.timing.logical_date(following)

    def _is_passed_over(self, fire: datetime) -> bool:
        """Return whether the scheduler should have created the run and skipped it, which fails the check.

        Any other cycle that it will not create is one that people often run by hand, so the checker keeps waiting.
        """
        assert self.facts and self.facts.notice
        if self.facts.paused or not self.facts.next_run or self.facts.notice.catchup or self.timing.catchup:
            return False
        return bool(self.timing.start) or self._ran_before(fire)

    @cached_property
    def _in_backfill(self) -> bool:
        return self.source.in_backfill(self.wait.dag_id)

    def _add_details(self, seen: Observation) -> Observation:
        """Add the run's link and, if the cycle is waiting, the reason why its DAG cannot run."""
        seen = replace(seen, url=self.source.url(self.wait.dag_id, seen.run_id))
        if seen.outcome is not Outcome.WAITING:
            return seen
        if self.trouble:
            outcome = Outcome.FAILED if self.trouble.final else Outcome.WAITING
            return replace(seen, outcome=outcome, status=self.trouble.status, unwatched=True)
        if self.question.pauses and self.facts and self.facts.paused:
            return replace(seen, status=seen.status + PAUSED)
        return seen
