"""Verdicts for one request."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from airflow_jm_provider.core.backfill.marking import Mark
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.dates import Span, parse_bound
from airflow_jm_provider.core.status.grid import folded_roots
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.report import Report
from airflow_jm_provider.core.status.selection import due_cycles, pipelines_named, recent_span
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.listing import Listing
from airflow_jm_provider.web.store.backfills import Backfills
from airflow_jm_provider.web.store.batch_runs import end_batches
from airflow_jm_provider.web.store.marks import mark_cycle
from airflow_jm_provider.web.store.world import DatabaseWorld


class StatusService:
    """Judges and marks cycles on behalf of one visitor."""

    def __init__(self, visitor: Visitor) -> None:
        self.visitor, self.world = visitor, DatabaseWorld(visitor.session, visitor.dags)
        # Broken pipelines are included, or their stale downstream would look ok.
        self.listing = Listing(visitor)
        self.verdicts = Verdicts(self.listing.catalog, self.world)
        self.report = Report(self.verdicts, visitor.hides)

    def named(self, names: Collection[str]) -> list[Pipeline]:
        """The pipelines with these names or, with no names, all that the user may read."""
        self.visitor.must_read(names)
        for name in set(names) - self.visitor.catalog.pipelines.keys():
            self.listing.must_not_be_broken(name)
        return pipelines_named(self.visitor.catalog, names, self.visitor.readable.__contains__)

    def select(self, pipelines: Iterable[Pipeline], first: str | None, last: str | None) -> tuple[Span, list[Cycle]]:
        """The range of dates, and these pipelines' cycles that are due in it. Their runs are loaded for judging."""
        timed, now = [pipeline for pipeline in pipelines if pipeline.timing], self.world.now
        span = recent_span(timed, parse_bound(first) if first else None, parse_bound(last) if last else None, now)
        self.verdicts.load(cycles := due_cycles(timed, [span], now))
        return span, cycles

    def status(self, names: Collection[str], first: str | None, last: str | None, fold: bool = False) -> dict[str, Any]:
        """The answer of `GET status`. With `fold`, a pipeline's consecutive roots in one state are joined."""
        end_batches(self.visitor.session)  # a batch whose controller is gone would otherwise never end
        span, cycles = self.select(self.named(names), first, last)
        report = self.report.describe(cycles, folded_roots if fold else None)
        # A broken file's pipelines have no cycles to judge. They do not run either, so the file counts as an error.
        broken = [] if names else self.listing.broken_files()
        errors = [f"{file['file']} is not loaded: {file['errors'][0]['message']}" for file in broken]
        errors = self.visitor.redact_json([*report["errors"], *errors])
        dates = {"from": span.first.isoformat(), "to": span.last.isoformat()}
        unresolved = self.unresolved({dag_id for dag_id, _ in self.verdicts.history.runs} if names else None)
        return {**dates, **report, "ok": report["ok"] and not errors, "errors": errors, "unresolved": unresolved}

    def unresolved(self, dag_ids: Collection[str] | None) -> list[dict[str, Any]]:
        """The links that cannot be followed, to these DAGs or to any, as far as the visitor may see them."""
        links = [link for link in self.listing.catalog.unresolved if dag_ids is None or link.ends[1] in dag_ids]
        return list(
            self.visitor.redact_json([link.describe() for link in links if link.dag_id in self.visitor.readable])
        )

    def mark(self, request: Mark, user: str) -> list[dict[str, Any]]:
        """Mark the requested cycles that are not ok as done, and describe them as they are afterwards."""
        [pipeline], session = self.named([request.target]), self.visitor.session
        self.visitor.must_run([pipeline.dag_id])
        Backfills(session).lock()
        self.verdicts.load(cycles := request.cycles(pipeline, self.world.now))
        for cycle in (marked := [cycle for cycle in cycles if self.verdicts.of(cycle).state != "ok"]):
            mark_cycle(session, pipeline, cycle[1], self.verdicts.history.runs[cycle], user, request.reason)
        session.flush()
        after = StatusService(self.visitor)
        after.verdicts.load(marked)
        return list(map(after.report.cycle, marked))
