"""Verdicts for one request."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.dates import parse_bound
from airflow_jm_provider.core.status.report import Report
from airflow_jm_provider.core.status.selection import due_cycles, pipelines_named, recent_span
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.store.world import DatabaseWorld


class StatusService:
    def __init__(self, visitor: Visitor) -> None:
        self.visitor, self.world = visitor, DatabaseWorld(visitor.session, visitor.dags)
        self.verdicts = Verdicts(visitor.catalog, self.world)
        self.report = Report(self.verdicts, visitor.hides)

    def named(self, names: Collection[str]) -> list[Pipeline]:
        """With no names, all that the user may read."""
        self.visitor.must_read(names)
        return pipelines_named(self.visitor.catalog, names, self.visitor.readable.__contains__)

    def status(self, pipelines: Iterable[Pipeline], first: str | None, last: str | None) -> dict[str, Any]:
        timed = [pipeline for pipeline in pipelines if pipeline.timing]
        span = recent_span(
            timed, parse_bound(first) if first else None, parse_bound(last) if last else None, self.world.now
        )
        self.verdicts.load(cycles := due_cycles(timed, [span], self.world.now))
        return {"from": span.first.isoformat(), "to": span.last.isoformat(), **self.report.describe(cycles)}
