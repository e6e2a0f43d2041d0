"""The request to declare cycles done."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated

from pydantic import Field

from airflow_jm_provider.core.backfill.request import DatedRequest
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.dates import Span
from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.spec.base import Code
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.selection import due_cycles

MAX_MARKED = 10_000


class Mark(DatedRequest):
    """A request to declare the cycles of one pipeline done, without running them."""

    target: Code
    reason: Annotated[Code, Field(max_length=500)]

    def cycles(self, pipeline: Pipeline, now: datetime) -> list[Cycle]:
        """The due cycles of its dates. `from` or `to` alone means that one date, and there is no default."""
        spans = self.spans or [Span(bound, bound) for bound in (self.first, self.last) if bound]
        if not spans:
            raise JmError("say which dates to mark, with `from` and `to`, or with `datesIn`")
        if not (cycles := due_cycles([pipeline], spans, now)):
            raise JmError(f"`{pipeline.dag_id}` ({pipeline.schedule}) has no cycle that is due in {short_list(spans)}")
        if len(cycles) > MAX_MARKED:
            raise JmError(f"that is more than {MAX_MARKED:,} cycles; mark fewer dates at a time")
        return cycles
