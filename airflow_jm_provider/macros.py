"""Business time for any task: `business_time(context)`, and `macros.jm` in templates."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

from jinja2 import pass_context

if TYPE_CHECKING:
    from airflow_jm_provider.core.catalog.pipeline import Timing
    from airflow_jm_provider.core.cycles.variables import Clock


def cycle_of(context: Mapping[str, Any]) -> tuple[Timing, datetime]:
    """The running DAG's timing, and the cycle of its run. With no time schedule it fires daily at midnight."""
    from airflow_jm_provider.core.catalog.pipeline import Timing
    from airflow_jm_provider.core.checks.runs import fire_time
    from airflow_jm_provider.core.cycles.schedule import MANUAL_CRON, cron_schedule
    from airflow_jm_provider.core.cycles.times import to_utc, zone_name
    from airflow_jm_provider.timing import timing_of_dag

    dag, run = context["dag"], context["dag_run"]
    timing = timing_of_dag(dag) or Timing(cron_schedule(MANUAL_CRON, zone_name(dag.timezone)), manual=True)
    if run.logical_date is None:
        moment = run.run_after
    elif timing.interval:
        moment = fire_time(run.logical_date, run.data_interval_start, run.data_interval_end)
    else:
        moment = run.logical_date
    return timing, timing.schedule.cycle_at(to_utc(moment))


def clock_of(context: Mapping[str, Any]) -> Clock:
    from airflow_jm_provider.core.cycles.variables import Clock

    timing, fire = cycle_of(context)
    return Clock.of(timing.schedule, fire)


@pass_context
def business_time(context: Mapping[str, Any]) -> datetime:
    """The run's business time, in the DAG's zone."""
    return clock_of(context).business_time


@pass_context
def date(context: Mapping[str, Any], variable: str = "DATE") -> str:
    """A date variable: `{{ macros.jm.date("DATE-1") }}` is `${DATE-1}`."""
    return clock_of(context).value(variable)
