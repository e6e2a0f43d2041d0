"""Business time for any task: `business_time(context)`, and `macros.jm` in templates."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

from jinja2 import pass_context

if TYPE_CHECKING:
    from airflow_jm_provider.core.cycles.variables import Clock


@pass_context
def business_time(context: Mapping[str, Any]) -> datetime:
    """The run's business time, in the DAG's zone."""
    return _clock_of(context).business_time


@pass_context
def date(context: Mapping[str, Any], variable: str = "DATE") -> str:
    """A date variable: `{{ macros.jm.date("DATE-1") }}` is `${DATE-1}`."""
    return _clock_of(context).value(variable)


def _clock_of(context: Mapping[str, Any]) -> Clock:
    from airflow_jm_provider.runtime.clocks import clock_of  # noqa: PLC0415 (loading)

    return clock_of(context)
