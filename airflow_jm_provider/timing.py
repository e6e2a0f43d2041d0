"""The timing of any DAG, read from its timetable."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow_jm_provider.core.catalog.pipeline import Timing, timing_of
from airflow_jm_provider.core.cycles.rules import Period, parse_cron
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import EPOCH, to_utc, zone, zone_name
from airflow_jm_provider.timetable import PipelineTimetable


def timing_of_dag(dag: Any) -> Timing | None:
    """For a DAG of the SDK or a serialised one. None if it has no time schedule that we can step along."""
    timetable = _setting(dag.timetable, "timetable") or dag.timetable  # the time half of an AssetOrTimeSchedule
    if isinstance(timetable, PipelineTimetable) and timetable.origin:
        return timing_of(timetable.origin.documents[0].model.spec)
    kinds = " ".join(kind.__name__ for kind in type(timetable).__mro__)
    start = dag.start_date or dag.default_args.get("start_date")
    start, end = start and to_utc(start), dag.end_date and to_utc(dag.end_date)
    parts = _setting(timetable, "timetables") or [timetable]
    tz = _setting(parts[0], "timezone") or dag.timezone
    tz = zone(tz if isinstance(tz, str) else zone_name(tz))
    delta = _setting(timetable, "delta")
    try:
        if "Partition" in kinds:
            return None
        if all(_setting(part, "expression") for part in parts):
            schedule = Schedule(tuple(parse_cron(_setting(part, "expression")) for part in parts), tz)
        elif length := _length(delta):
            schedule = Schedule((Period(length, start or EPOCH),), tz)
        elif delta and start and delta.months and 12 % delta.months == 0:
            clock = start.astimezone(tz)
            months = ",".join(str(m) for m in range(1, 13) if (m - clock.month) % delta.months == 0)
            schedule = Schedule((parse_cron(f"{clock.minute} {clock.hour} {clock.day} {months} *"),), tz)
        else:
            return None
    except ValueError:
        return None
    interval = _length(_setting(parts[0], "interval")) or timedelta()
    return Timing(schedule, start, end, interval="cycle" if "DataInterval" in kinds else interval)


def _setting(timetable: Any, name: str) -> Any:
    """The SDK's timetables and the scheduler's hold the same settings, the latter behind an underscore."""
    return getattr(timetable, name, None) or getattr(timetable, f"_{name}", None)


def _length(delta: Any) -> timedelta | None:
    """A timedelta, or a relativedelta of fixed length."""
    if not delta or getattr(delta, "months", None) or getattr(delta, "years", None):
        return None
    return timedelta(seconds=((EPOCH + delta) - EPOCH).total_seconds())
