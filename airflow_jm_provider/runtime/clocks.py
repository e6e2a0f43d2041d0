"""Which cycles a running task works on, and their clocks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from airflow_jm_provider.core.catalog.notice_timing import timing_of_notice
from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.checks.runs import fire_time
from airflow_jm_provider.core.cycles.deltas import DeltaRule
from airflow_jm_provider.core.cycles.schedule import MANUAL_CRON, cron_schedule
from airflow_jm_provider.core.cycles.times import to_utc, zone_name
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.runtime.rerun import batch_of
from airflow_jm_provider.timetable.notices import notice_of
from airflow_jm_provider.timetable.timing import timing_of_dag


def cycle_of(context: Mapping[str, Any]) -> tuple[Timing, datetime]:
    """The running DAG's timing, and its run's cycle. A DAG with no time schedule counts as daily at midnight."""
    dag, run = context["dag"], context["dag_run"]
    timing = timing_of_dag(dag) or Timing(cron_schedule(MANUAL_CRON, zone_name(dag.timezone)), manual=True)
    if isinstance(timing.schedule.rules[0], DeltaRule):
        timing = _placed(timing, dag, run)
    if run.logical_date is None:
        moment = _set_off_at(run)
    elif timing.interval:
        moment = fire_time(run.logical_date, run.data_interval_start, run.data_interval_end)
    else:
        moment = run.logical_date
    return timing, timing.schedule.cycle_at(to_utc(moment))


def _set_off_at(run: Any) -> datetime:
    """A run that assets started belongs to its latest producer's cycle, even if that was rerun much later."""
    from airflow_jm_provider.hooks.local import firing_behind, is_in_task  # noqa: PLC0415 (loading)

    events = getattr(run, "consumed_asset_events", ()) if is_in_task() else ()
    by_source = {(event.source_dag_id, event.source_run_id): event for event in events}
    moment: datetime = max(map(firing_behind, by_source.values()), default=run.run_after)
    return moment


def _placed(timing: Timing, dag: Any, run: Any) -> Timing:
    """Fix the firings of a timedelta schedule from the DAG's runs. Outside a task, only this run is known."""
    from airflow_jm_provider.hooks.local import LocalSource, is_in_task  # noqa: PLC0415 (loading)

    if is_in_task():
        placed = LocalSource().timing(dag.dag_id, notice_of(dag))
    elif run.logical_date:
        fire = to_utc(fire_time(run.logical_date, run.data_interval_start, run.data_interval_end))
        placed = timing_of_notice(notice_of(dag), lambda moment: fire if fire < moment else None)
    else:
        placed = None
    return replace(timing, schedule=placed.schedule) if placed else timing


def cycles_of(context: Mapping[str, Any]) -> tuple[Timing, list[datetime]]:
    """The cycles whose work the task does: those of its batch in order, or else its run's own."""
    timing, fire = cycle_of(context)
    if not (ends := batch_of(context)):
        return timing, [fire]
    return timing, list(timing.schedule.firings(*map(timing.schedule.cycle_at, ends)))


def clocks_of(context: Mapping[str, Any]) -> list[Clock]:
    """One clock for each cycle whose work the task does, in order."""
    timing, fires = cycles_of(context)
    return [Clock.of(timing.schedule, fire) for fire in fires]


def clock_of(context: Mapping[str, Any]) -> Clock:
    """The clock of the run's own cycle. In a batch, it also has the first and the last cycle's."""
    timing, fire = cycle_of(context)
    own = Clock.of(timing.schedule, fire)
    if not batch_of(context):
        return own
    clocks = clocks_of(context)
    return replace(own, batch=(clocks[0], clocks[-1]))
