"""Selects the cycles that `status` and `repair` are asked about."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date, datetime
from functools import cache
from itertools import islice

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.dates import Bound, Span, day_of, latest_date
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.status.records import Cycle

RECENT_DATES = 7
MAX_CYCLES = 500_000


def pipelines_named(catalog: Catalog, names: Iterable[str], may_read: Callable[[str], bool]) -> list[Pipeline]:
    """Return the named pipelines or, with no names, all that have a schedule and that the user may read."""
    named = [catalog[name] for name in dict.fromkeys(names)]
    for pipeline in named:
        if not pipeline.timing:
            raise JmError(f"`{pipeline.dag_id}` has no time schedule, so it has no business dates; trigger it instead")
    return named or [
        pipeline for pipeline in catalog.pipelines.values() if pipeline.timing and may_read(pipeline.dag_id)
    ]


def recent_span(pipelines: Collection[Pipeline], first: Bound | None, last: Bound | None, now: datetime) -> Span:
    """Fill in a range's missing ends, so that it holds the latest due dates of every pipeline."""
    latest: list[date] = [latest_date(s, now) for s in {p.schedule for p in pipelines}] or [now.date() - DAY]
    end = min(latest) if last is None else day_of(last)
    first = first or end - DAY * (RECENT_DATES - 1)
    return Span.of(first, last or max(*latest, day_of(first)))


def due_cycles(pipelines: Iterable[Pipeline], spans: Sequence[Span], now: datetime) -> list[Cycle]:
    """List the pipelines' cycles in these spans that have fired by now. Raises `JmError` if there are too many."""

    @cache
    def fires(schedule: Schedule) -> list[datetime]:
        return sorted({fire for span in spans for fire in islice(span.cycles(schedule, now), MAX_CYCLES + 1)})

    cycles: list[Cycle] = []
    for pipeline in pipelines:
        cycles += [(pipeline.dag_id, fire) for fire in fires(pipeline.schedule)]
        if len(cycles) > MAX_CYCLES:
            raise JmError(f"that is more than {MAX_CYCLES:,} cycles; name fewer pipelines or dates")
    return cycles
