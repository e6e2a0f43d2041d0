"""The timetable of every DAG that a document makes.

Airflow stores the path of its class in each serialised DAG, so the class must stay in this module.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pendulum
from airflow.sdk import Asset, AssetAll, AssetAny
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from airflow_jm_provider.core.cycles.times import EPOCH, to_utc, utcnow

if TYPE_CHECKING:
    from airflow_jm_provider.core.catalog.pipeline import Pipeline
    from airflow_jm_provider.core.cycles.schedule import Schedule
    from airflow_jm_provider.core.spec.documents import Document

#: The tag of every DAG that a document makes.
TAG = "jm"


@dataclass(frozen=True)
class Origin:
    """Where a DAG came from: its own document first, then the Metrics documents that it uses."""

    root: Path
    documents: list[Document[Any]]
    pipeline: Pipeline | None = None

    @property
    def directory(self) -> Path:
        return (self.root / self.documents[0].source.name).parent


class PipelineTimetable(Timetable):
    """Fires as a document says. It also carries the document to the API server, which has no DAG folder."""

    def __init__(self, data: dict[str, Any], origin: Origin | None = None) -> None:
        self.data = data
        self.origin = origin
        self.periodic = self.can_be_scheduled = bool(data.get("cron"))
        if assets := data.get("assets"):
            self.asset_condition = _condition(assets)

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Timetable:
        # Only the server shows the description, and making it costs more than the rest of a task's start.
        from airflow.timetables.trigger import CronTriggerTimetable  # noqa: PLC0415 (loading)

        timetable = _asset_timetable_class()(data) if data.get("assets") else cls(data)
        timetable.description = "Never, external triggers only"
        if cron := data.get("cron"):
            timetable.description = f"{CronTriggerTimetable(cron, timezone='UTC').description} ({data['timezone']})"
        if data.get("assets"):
            timetable.description = "Triggered by assets" + (f", or: {timetable.description}" if cron else "")
        return timetable

    def serialize(self) -> dict[str, Any]:
        if not self.origin:
            return self.data
        from airflow_jm_provider.core.catalog.card import Card  # noqa: PLC0415 (loading)

        # As strings: Airflow sorts lists when it looks for a change, and their order matters here.
        card = {"jm_card": json.dumps(Card.of(self.origin.pipeline))} if self.origin.pipeline else {}
        return {**self.data, **card, "documents": json.dumps([document.dump() for document in self.origin.documents])}

    @property
    def summary(self) -> str:
        if self.data.get("assets"):
            return f"Asset or {self.data['cron']}" if self.data["cron"] else "Asset"
        return str(self.data.get("cron"))

    @cached_property
    def _schedule(self) -> Schedule:
        from airflow_jm_provider.core.cycles.schedule import cron_schedule  # noqa: PLC0415 (loading)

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


@cache
def _asset_timetable_class() -> type[PipelineTimetable]:
    from airflow.timetables.simple import AssetTriggeredTimetable  # noqa: PLC0415 (loading)

    class AssetPipelineTimetable(PipelineTimetable, AssetTriggeredTimetable):
        """The scheduler makes runs from asset events only for a timetable of Airflow's own class."""

        def generate_run_id(self, **arguments: Any) -> str:
            return Timetable.generate_run_id(self, **arguments)

    return AssetPipelineTimetable


def _condition(assets: dict[str, list[dict[str, str]]]) -> Any:
    from airflow.serialization.encoders import ensure_serialized_asset  # noqa: PLC0415 (loading)

    ((needed, listed),) = assets.items()
    return ensure_serialized_asset(
        (AssetAll if needed == "all" else AssetAny)(*(Asset(a["name"], a["uri"]) for a in listed))
    )
