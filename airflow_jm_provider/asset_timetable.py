"""The timetable of a document that assets trigger, as the scheduler sees it."""

from __future__ import annotations

from typing import Any

from airflow.timetables.base import Timetable
from airflow.timetables.simple import AssetTriggeredTimetable

from airflow_jm_provider.timetable import PipelineTimetable


class AssetPipelineTimetable(PipelineTimetable, AssetTriggeredTimetable):
    """The scheduler makes runs from asset events only for a timetable of Airflow's own class."""

    def generate_run_id(self, **arguments: Any) -> str:
        return Timetable.generate_run_id(self, **arguments)
