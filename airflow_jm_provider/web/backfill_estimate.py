"""The estimated duration of a plan, and the time that a backfill has spent and has left."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime
from threading import Lock

from airflow.configuration import conf
from cachetools import TLRUCache, cached

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.controller import MAX_IN_FLIGHT
from airflow_jm_provider.core.backfill.estimate import Capacity, Estimate, estimate_duration
from airflow_jm_provider.core.backfill.pace import Pace
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.progress import BLOCKED, PENDING
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.store.backfill_timings import read_backfill_runs, read_run_starts
from airflow_jm_provider.web.store.backfills import Backfill, Backfills
from airflow_jm_provider.web.store.usual_times import read_usual_times

#: A running backfill's estimate is kept this many times as long as it took to make, so that polls stay cheap.
_KEEP_FACTOR = 100
_LONGEST_KEEP_SECONDS = 60


def estimate_plan(visitor: Visitor, plan: Plan) -> Estimate:
    """How long the plan would take if it were started now."""
    return estimate_duration(plan, _paces(visitor, plan.parameters), _capacity(visitor, plan))


def estimate_time_left(visitor: Visitor, backfill: Backfill) -> Estimate:
    """How much longer an active backfill will take."""
    estimate, made_at, _ = _recent_estimate(visitor, backfill)
    if not estimate.seconds:
        return estimate
    return estimate._replace(seconds=max(1, estimate.seconds - round((utcnow() - made_at).total_seconds())))


def seconds_spent(backfill: Backfill) -> int | None:
    """The time since it started, without the pauses between an end and a resume. None if its end is not known."""
    ended_at = backfill.progress["endedAt"]
    if backfill.refused or not (ended_at or backfill.active):
        return None
    spent = (datetime.fromisoformat(ended_at) if ended_at else utcnow()) - backfill.started_at
    for event in backfill.control.events:
        if idle_since := event.get("idleSince"):
            spent -= datetime.fromisoformat(event["time"]) - datetime.fromisoformat(idle_since)
    return max(0, round(spent.total_seconds()))


@cached(
    TLRUCache(64, ttu=lambda _, value, now: now + min(_KEEP_FACTOR * value[2], _LONGEST_KEEP_SECONDS)),
    # A stop, a resume or a failure changes what is left at once.
    key=lambda _, backfill: (backfill.task, str(backfill.control.events), backfill.progress["counts"]["failed"]),
    lock=Lock(),
)
def _recent_estimate(visitor: Visitor, backfill: Backfill) -> tuple[Estimate, datetime, float]:
    """The estimate, when it was made, and how many seconds that took."""
    now = utcnow()
    return _estimate_rest(visitor, backfill, now), now, (utcnow() - now).total_seconds()


def _estimate_rest(visitor: Visitor, backfill: Backfill, now: datetime) -> Estimate:
    plan, progress = Backfills(visitor.session).plan(backfill), record.read_progress(backfill.progress)
    if backfill.control.stop:  # no further step starts
        progress.states = [BLOCKED if state == PENDING else state for state in progress.states]
    starts = read_run_starts(visitor.session, plan.parameters)
    running_for = {
        index: (now - starts.get((plan.steps[index].dag_id, claim.run_id), now)).total_seconds()
        for index, claim in progress.claims.items()
    }
    return estimate_duration(plan, _paces(visitor, plan.parameters), _capacity(visitor, plan), progress, running_for)


def _paces(visitor: Visitor, dag_ids: Collection[str]) -> dict[str, Pace]:
    pipelines = [visitor.catalog[dag_id] for dag_id in dag_ids if dag_id in visitor.catalog.pipelines]
    past_runs, usual = read_backfill_runs(visitor.session, dag_ids), read_usual_times(visitor.session, pipelines)
    return {each.dag_id: Pace(each, past_runs.get(each.dag_id, ()), usual.get(each.dag_id)) for each in pipelines}


def _capacity(visitor: Visitor, plan: Plan) -> Capacity:
    """A paused or broken DAG has no slots. The controller leaves a scheduled DAG's last slot to the scheduler."""
    rows = [row for dag_id in plan.parameters if (row := visitor.dags.get(dag_id)) and not row.is_paused]
    slots = {row.dag_id: max(1, (row.max_active_runs or MAX_IN_FLIGHT) - bool(row.next_dagrun)) for row in rows}
    limits = plan.request.max_active_runs, conf.getint("core", "parallelism"), MAX_IN_FLIGHT
    return Capacity(min(filter(None, limits)), slots)
