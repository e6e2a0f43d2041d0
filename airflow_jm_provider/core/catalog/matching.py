"""Matches the cycles of two DAGs through any kind of link: a checker, sensor, marker, trigger or asset."""

from __future__ import annotations

from datetime import datetime

from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.times import SECOND


def awaited(down: Timing, up: Timing, wait: Wait, fire: datetime) -> list[datetime]:
    """Return the upstream cycles that the downstream cycle `fire` depends on, in order."""
    if wait.kind == "checker":
        return wait.awaited(down.schedule, up.schedule, fire)
    own, pairing = down.schedule, wait.pairing
    if not pairing:
        first, end = (own.before(fire) + SECOND, fire + SECOND) if wait.paces else (own.start(fire), own.end(fire))
        return list(up.schedule.firings(first, end - SECOND))
    if wait.kind == "sensor":
        return _exactly(up, pairing.targets(down.logical_date(fire)))
    if not pairing.shifts:
        return []
    first = up.cycle_holding(down.logical_date(own.before(fire)) - pairing.shifts[-1])
    last = up.cycle_holding(down.logical_date(own.after(fire)) - pairing.shifts[0])
    return [other for other in up.schedule.firings(first, last) if fire in awaiting(down, up, wait, other)]


def awaiting(down: Timing, up: Timing, wait: Wait, fire: datetime) -> list[datetime]:
    """Return the downstream cycles that depend on the upstream cycle `fire`, in order."""
    if wait.kind == "checker":
        return wait.awaiting(down.schedule, up.schedule, fire)
    if not wait.pairing:
        return [down.schedule.at_or_after(fire) if wait.paces else down.schedule.cycle_at(fire)]
    if wait.kind == "sensor":
        return _exactly(down, wait.pairing.sources(up.logical_date(fire)))
    return [down.cycle_holding(logical) for logical in wait.pairing.targets(up.logical_date(fire))]


def _exactly(timing: Timing, logical_dates: list[datetime]) -> list[datetime]:
    return [fire for logical in logical_dates if (fire := timing.cycle_with(logical))]
