"""Answers a wait for many cycles by counting runs, where reading them would take one call each."""

from __future__ import annotations

from datetime import datetime

from airflow_jm_provider.core.checks.airflow_runs import AirflowRuns
from airflow_jm_provider.core.checks.check import Question
from airflow_jm_provider.core.checks.runs import BACKFILL_RUN_PREFIX, Run

#: Airflow reserves this prefix for the ids of scheduled runs.
SCHEDULED_PREFIX = "scheduled__"
_MIN_CYCLES = 20


def ready_by_count(source: AirflowRuns, question: Question) -> dict[datetime, Run]:
    """Return the cycles that counting alone shows to be ready, each with its run.

    The id of a scheduled or backfilled run follows from its time, so successful ones can be counted by id. A cycle is
    left out if any run near it is unfinished or has a failure; the caller then reads that cycle's runs.
    """
    dag_id, timing, cycles = question.wait.dag_id, question.upstream.timing, question.cycles
    if len(cycles) < _MIN_CYCLES or not source.counts_cheaply or question.upstream.basis == "assumed":
        return {}
    if question.wait.group:  # its tasks cannot be counted
        return {}
    green: dict[datetime, Run] = {}
    for prefix in (SCHEDULED_PREFIX, BACKFILL_RUN_PREFIX, "backfill__"):
        named = timing.logical_date if prefix == BACKFILL_RUN_PREFIX else lambda fire: fire
        ids = {prefix + named(fire).isoformat(): fire for fire in cycles if fire not in green}
        for run_id in ids.keys() - source.runs_not_in(dag_id, list(ids), ready=True):
            green[ids[run_id]] = Run(run_id, "success", timing.logical_date(ids[run_id]), ids[run_id], cleared=False)
    if not green:
        return {}
    # Under a data-interval timetable, a run's logical date can lie a cycle before or after its own.
    schedule = timing.schedule
    start, end = schedule.start(schedule.before(timing.logical_date(min(green)))), schedule.shift(max(green), 2)
    doubts = source.doubtful_dates(dag_id, start, end, question.wait.activity, green[max(green)].run_id)
    if doubts is None:
        return {}
    for logical_date in doubts:
        fire = schedule.cycle_at(logical_date)
        late = fire if timing.interval == "cycle" else schedule.cycle_at(logical_date + timing.interval)
        for near in (schedule.before(fire), fire, schedule.after(fire), late) if timing.interval else (fire,):
            green.pop(near, None)
    return green
