"""A backfill and its steps as JSON."""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from typing import Any

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.progress import FAILED, LABELS, RUNNING, SUCCESS, Progress
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.store.backfills import Backfill
from airflow_jm_provider.web.store.checkers import waiting_checkers
from airflow_jm_provider.web.store.runs import deciding_runs, telling_tasks

_LINKED_LOGS = 500


def summary(backfill: Backfill) -> dict[str, Any]:
    outcome, task = backfill.progress["outcome"], backfill.task
    unfinished = "interrupted" if backfill.task_ended else "stopping" if backfill.control.stop else "running"
    return {
        "id": task.backfill_id,
        **{key: backfill.header[key] for key in ("name", "request", "dags")},
        **{key: backfill.progress[key] for key in ("outcome", "counts", "endedAt")},
        "state": outcome or unfinished,
        "active": backfill.active,
        "events": backfill.control.events,
        "controller": {
            "dagId": task.dag_id,
            "runId": task.run_id,
            "taskId": task.task_id,
            "state": backfill.task_state,
        },
    }


def details(visitor: Visitor, backfill: Backfill, made: Plan, per_lane: int | None) -> dict[str, Any]:
    progress = record.read_progress(backfill.progress)
    # A lane that is cut short shows the steps around its first that has not succeeded.
    skip = {}
    for key, lane in made.lanes.items() if per_lane else ():
        done = next((n for n, index in enumerate(lane) if progress.states[index] != SUCCESS), len(lane))
        skip[key] = max(0, min(done - (per_lane or 0) // 3, len(lane) - (per_lane or 0)))
    described = made.describe(per_lane, skip)
    for lane_row, lane in zip(described["lanes"], made.lanes.values(), strict=True):
        lane_row["counts"] = Counter(LABELS[progress.states[index]] for index in lane)
    _add_states(visitor, made, progress, described["steps"])
    notes = [visitor.veiled(note) for note in made.notes]
    notes += [f"{progress.made_up} displaced firing(s) were made up."] if progress.made_up else []
    return {**described, **summary(backfill), "notes": notes}


def _add_states(visitor: Visitor, made: Plan, progress: Progress, rows: list[dict[str, Any]]) -> None:
    fires: dict[str, list[datetime]] = {}
    for row in rows:
        step, known = made.steps[row["index"]], visitor.catalog.pipelines.get(row["dagId"])
        if progress.states[row["index"]] in (SUCCESS, FAILED) and known and known.timing:
            fires.setdefault(step.dag_id, []).append(known.schedule.cycle_at(to_utc(step.fire)))
    runs = deciding_runs(visitor.session, ((visitor.catalog[d], min(f), max(f)) for d, f in fires.items()))
    checkers = {(c["dagId"], c["runId"]): c for c in waiting_checkers(visitor.session)} if progress.claims else {}
    for row in rows:
        index = row["index"]
        step, state, claim = made.steps[index], progress.states[index], progress.claims.get(index)
        run_id = claim.run_id if claim else None
        if state in (SUCCESS, FAILED) and step.dag_id in runs:
            run = runs[step.dag_id].get(visitor.catalog[step.dag_id].schedule.cycle_at(to_utc(step.fire)))
            run_id = run.run_id if run else None
        reason = progress.reason(made, index)
        if state == RUNNING and not reason and (checker := checkers.get((step.dag_id, run_id))):
            first = checker["awaits"][0]
            awaited = f"`{first['dagId']}` for {first['businessTime'][:16].replace('T', ' ')} ({first['status']})"
            reason = visitor.veiled(f"`{checker['checker']}` waits for {awaited}")
        row.update(state=LABELS[state], reason=reason, runId=run_id)
    troubled = [row for row in rows if row["runId"] and row["state"] != LABELS[SUCCESS]][:_LINKED_LOGS]
    tasks = telling_tasks(visitor.session, [(row["dagId"], row["runId"]) for row in troubled])
    for row in troubled:
        row["task"] = tasks.get((row["dagId"], row["runId"]))
