"""The timetable of every DAG that a document makes, and the timing of any other DAG."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from airflow_jm_provider.core.cycles.times import UTC, to_utc, utcnow, zone, zone_name

if TYPE_CHECKING:
    from airflow_jm_provider.core.catalog.pipeline import Timing
    from airflow_jm_provider.core.cycles.schedule import Schedule
    from airflow_jm_provider.core.spec.documents import Document

#: Every such DAG's start_date. Airflow gives no tasks to a run before it, so the real one is kept in the timetable.
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
#: On every such DAG, so that a checker knows to look for its document.
TAG = "jm"


@dataclass(frozen=True)
class Origin:
    """Where a DAG came from: its own document first, then the Metrics documents that it uses."""

    root: Path
    documents: list[Document[Any]]

    @property
    def directory(self) -> Path:
        return (self.root / self.documents[0].source.name).parent


class PipelineTimetable(Timetable):
    """It also carries the documents into the serialised DAG, for an API server that has no DAG folder."""

    def __init__(self, data: dict[str, Any], origin: Origin | None = None) -> None:
        self.data = data
        self.origin = origin
        self.periodic = self.can_be_scheduled = bool(data.get("cron"))

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Timetable:
        # Only the server shows the description, and making it costs more than the rest of a task's start.
        from airflow.timetables.trigger import CronTriggerTimetable

        timetable = cls(data)
        timetable.description = "Never, external triggers only"
        if cron := data.get("cron"):
            timetable.description = f"{CronTriggerTimetable(cron, timezone='UTC').description} ({data['timezone']})"
        return timetable

    def serialize(self) -> dict[str, Any]:
        if not self.origin:
            return self.data
        # As one string: Airflow sorts lists when it looks for a change, and their order matters here.
        return {**self.data, "documents": json.dumps([document.dump() for document in self.origin.documents])}

    @property
    def summary(self) -> str:
        return str(self.data.get("cron"))

    @cached_property
    def _schedule(self) -> Schedule:
        from airflow_jm_provider.core.cycles.schedule import cron_schedule

        return cron_schedule(self.data["cron"], self.data["timezone"], self.data["frequency"])

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return DataInterval.exact(run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        if not self.periodic:
            return None
        schedule = self._schedule
        first, last = (moment and to_utc(moment) for moment in (restriction.earliest, restriction.latest))
        if first is None or first <= EPOCH:  # the scheduler asks; a backfill of Airflow's brings its own range
            first, last = (self.data[key] and datetime.fromisoformat(self.data[key]) for key in ("start", "end"))
        candidates = [schedule.at_or_after(first)] if first else []
        if last_automated_data_interval:
            candidates.append(schedule.after(schedule.cycle_at(to_utc(last_automated_data_interval.end))))
        if not restriction.catchup or not candidates:
            candidates.append(schedule.at_or_before(utcnow()))
        fire = max(candidates)
        return None if last and fire > last else DagRunInfo.exact(pendulum.instance(fire).in_timezone("UTC"))


def timing_of_dag(dag: Any) -> Timing | None:
    """For a DAG of the SDK or a serialised one. None if it has no time schedule that we can step along."""
    from airflow_jm_provider.core.catalog.pipeline import Timing, timing_of
    from airflow_jm_provider.core.cycles.rules import Period, parse_cron
    from airflow_jm_provider.core.cycles.schedule import Schedule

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
