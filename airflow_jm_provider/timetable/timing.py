"""The timing of any DAG, be it one of the SDK or a serialised one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.notice_timing import timing_of_notice
from airflow_jm_provider.core.catalog.pipeline import Timing, timing_of
from airflow_jm_provider.timetable import PipelineTimetable
from airflow_jm_provider.timetable.notices import notice_of, parameter_defaults


def timing_of_dag(dag: Any, notice: Notice | None = None) -> Timing | None:
    """When a DAG fires, or None if we cannot list its firings. A timedelta schedule is taken as never run."""
    if isinstance(dag.timetable, PipelineTimetable) and dag.timetable.origin:
        return timing_of(dag.timetable.origin.documents[0].model.spec)
    timing = timing_of_notice(notice or notice_of(dag))
    return timing and replace(timing, parameters=parameter_defaults(dag) or None)
