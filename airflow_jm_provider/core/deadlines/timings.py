"""What an estimate needs to know of a deployment, beyond what `status` reads."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.deadlines.selection import Due
from airflow_jm_provider.core.deadlines.usual import UsualTimes


class Timings(Protocol):
    """Each method answers for many at once, in a fixed number of queries."""

    def usual_times(self, pipelines: Collection[Pipeline]) -> dict[str, UsualTimes]:
        """By DAG id, for those that have enough history."""

    def retry_times(self, runs: Sequence[Run]) -> list[dict[str, datetime]]:
        """For each run in turn, when each task that is up for a retry will be tried again."""

    def earlier_ends(self, runs: Mapping[Due, Run]) -> dict[Due, datetime]:
        """When those cycles had ended that stood successful at their deadline, before these runs began again."""
