"""The source of a check whose upstream is a DAG, in this Airflow or another."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime

from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.notice_timing import timing_of_notice
from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.airflow_runs import AirflowRuns, DagFacts
from airflow_jm_provider.core.checks.check import Question, Source, Upstream
from airflow_jm_provider.core.checks.counts import SCHEDULED_PREFIX
from airflow_jm_provider.core.checks.inspection import Inspection
from airflow_jm_provider.core.checks.states import FAILED_TASK, FINISHED_TASK
from airflow_jm_provider.core.checks.verdict import Observation, Outcome
from airflow_jm_provider.core.errors import JmError, Unavailable


class AirflowSource(AirflowRuns, Source):
    """Answers a check from the runs of an Airflow."""

    def forget_runs(self) -> None:
        """Drop any runs that the source has cached, so that they are read again."""

    def upstream(self, wait: Wait) -> Upstream | None:
        """Read the awaited DAG's own schedule from its tags. It takes precedence over one that the wait states."""
        if not (facts := self.facts(wait.dag_id)):
            return None
        if facts.notice and (timing := self.timing(wait.dag_id, facts.notice)):
            return Upstream(timing, is_document=bool(facts.notice.document))
        if wait.cron or (facts.notice and not facts.notice.has_schedule):
            return None
        if facts.notice:
            raise JmError(
                f"the schedule of `{wait.dag_id}` ({facts.notice.custom or facts.notice.cron or facts.notice.every}) "
                "cannot be read; state it in the dependency, with `cronExpression` and `timezone`"
            )
        if (trouble := self.trouble(wait.dag_id, overdue=True)) and trouble.final:
            raise JmError(f"`{wait.dag_id}` was {trouble.status}")
        raise Unavailable("Airflow has not parsed it since airflow-jm-provider was installed or upgraded")

    def timing(self, dag_id: str, notice: Notice) -> Timing | None:
        """Build the DAG's timing from its tags. Its scheduled runs tell when a timedelta schedule fires."""

        def history(moment: datetime) -> datetime | None:
            runs = (run for run in self.runs_before(dag_id, moment) if run.run_id.startswith(SCHEDULED_PREFIX))
            return next((run.fire_time for run in runs if run.fire_time < moment), None)

        facts = self.facts(dag_id) or DagFacts(paused=False)
        return timing_of_notice(notice, history, facts.next_run, facts.paused)

    def observe(self, question: Question) -> list[Observation]:
        """Return the state of each awaited cycle. A failure is reported only after a second reading."""
        observations = Inspection(self, question).observations()
        if any(observation.outcome is Outcome.FAILED for observation in observations):
            # A failure ends the wait for good, but it was concluded from several calls. Between them a run may have
            # been cleared or created, so everything is read once more.
            self.forget_runs()
            return Inspection(self, question).observations()
        return observations

    def changed_runs(self, dag_id: str, activity: str | None, ready: bool, run_ids: list[str]) -> Collection[str]:
        """Return the runs in which the activity, or the run itself, is no longer ready or no longer waiting."""
        if not activity:
            return self.runs_not_in(dag_id, run_ids, ready)
        moved = []
        for run_id, states in self.task_states(dag_id, run_ids, activity).items():
            failed, finished = any(s in FAILED_TASK for s in states), all(s in FINISHED_TASK for s in states)
            if failed or finished != ready:
                moved.append(run_id)
        return moved
