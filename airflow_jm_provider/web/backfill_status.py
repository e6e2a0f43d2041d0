"""A backfill and its steps as JSON."""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from typing import Any

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.estimate import Estimate
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.progress import FAILED, LABELS, RUNNING, SUCCESS, Progress
from airflow_jm_provider.core.backfill.steps import has_acted
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.core.errors import plural, short_list
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.backfill_estimate import estimate_time_left, seconds_spent
from airflow_jm_provider.web.step_runs import step_run
from airflow_jm_provider.web.store.backfills import Backfill, Backfills
from airflow_jm_provider.web.store.batch_runs import end_batches
from airflow_jm_provider.web.store.checkers import waiting_checkers
from airflow_jm_provider.web.store.controller_tasks import has_triggerer
from airflow_jm_provider.web.store.runs import deciding_runs, tasks_worth_reading

_RUNS_IN_A_QUERY = 500


def summary(visitor: Visitor, backfill: Backfill) -> dict[str, Any]:
    """A backfill without its steps, as the list shows it."""
    outcome, task, control = backfill.progress["outcome"], backfill.task, backfill.control
    unfinished = "interrupted" if backfill.task_ended else "stopping" if control.stop else "running"
    standstill = _standstill(visitor, backfill)
    counts = _current_progress(visitor, backfill).counts if standstill else backfill.progress["counts"]
    refusal = control.refusal and (control.refusal if backfill.refused else f"A clear was refused: {control.refusal}")
    estimate = None
    if backfill.active:
        estimate = Estimate(None, "nothing moves") if standstill else estimate_time_left(visitor, backfill)
    ids = {"dagId": task.dag_id, "runId": task.run_id, "taskId": task.task_id}
    return {
        "id": task.backfill_id,
        **{key: backfill.header[key] for key in ("name", "request", "dags")},
        **{key: backfill.progress[key] for key in ("outcome", "endedAt")},
        "counts": counts,
        "leftOut": backfill.header.get("leftOut", 0),
        "state": outcome or unfinished,
        "reason": visitor.redact_json(refusal or standstill),
        "active": backfill.active,
        "secondsSpent": seconds_spent(backfill),
        "estimate": estimate and estimate._asdict(),
        "events": control.events,
        "controller": {**(dict.fromkeys(ids) if visitor.hides(task.dag_id) else ids), "state": backfill.task_state},
    }


def details(visitor: Visitor, backfill: Backfill, made: Plan, per_group: int | None) -> dict[str, Any]:
    """A backfill with its plan and the state of each step. `per_group` limits the steps listed of each group."""
    standstill = _standstill(visitor, backfill)
    progress = _current_progress(visitor, backfill) if standstill else record.read_progress(backfill.progress)
    # A long group lists the steps around its first unfinished one, and every step that is running or has failed.
    skip = {}
    for key, group in made.groups.items() if per_group else ():
        done = next((n for n, index in enumerate(group) if progress.states[index] != SUCCESS), len(group))
        skip[key] = max(0, min(done - (per_group or 0) // 3, len(group) - (per_group or 0)))
    described = made.describe(per_group, skip)
    rows = {row["index"]: row for row in described["steps"]}
    notable = {*progress.claims, *(index for index, state in enumerate(progress.states) if state == FAILED)}
    steps = [rows.get(index) or made.describe_step(index) for index in sorted(notable.union(rows))]
    for group_row, group in zip(described["lanes"], made.groups.values(), strict=True):
        group_row["counts"] = Counter(LABELS[progress.states[index]] for index in group)
    _add_states(visitor, made, progress, steps, standstill)
    notes = [*made.notes, *_notes(progress)]
    return {**described, **summary(visitor, backfill), "steps": steps, "notes": visitor.redact_json(notes)}


def _standstill(visitor: Visitor, backfill: Backfill) -> str | None:
    """Why no controller drives a backfill that has not ended."""
    task = backfill.task
    if backfill.progress["outcome"]:
        return None
    if backfill.task_ended:
        cause = Backfills(visitor.session).trouble(task) or "its controller task was ended before its steps were"
        return f"Nothing moves: {cause}. To go on: `airflow-jm backfill resume {task.backfill_id}`"
    if backfill.task_state == "deferred":
        return None if has_triggerer(visitor.session) else "Nothing moves: no triggerer is running. Start one."
    if (row := visitor.dags.get(task.dag_id)) and row.is_paused:
        return f"Nothing moves: `{task.dag_id}` is paused. To go on: `airflow dags unpause {task.dag_id}`"
    return None


def _current_progress(visitor: Visitor, backfill: Backfill) -> Progress:
    """The stored progress, updated with the steps that have ended since the controller last looked."""
    end_batches(visitor.session)
    progress = record.read_progress(backfill.progress)
    for index, claim in list(progress.claims.items()):
        plan = Backfills(visitor.session).plan(backfill)
        found = step_run(visitor, plan.steps[index], claim)
        if not found or not has_acted(claim, found.run):
            progress.release(index)
        elif found.run.finished and found.failure and claim.others:
            progress.split(index)
        elif found.run.finished:
            progress.finish(plan, index, found.failure)
    return progress


def _notes(progress: Progress) -> list[str]:
    notes = [f"It made up {plural(progress.made_up, 'firing')} that it had held up."] if progress.made_up else []
    if progress.last_slot_taken_at and not progress.claims and not progress.outcome:
        names = short_list(f"`{dag_id}`" for dag_id in progress.last_slot_taken_at)
        notes.append(f"It waits until the firings of {names} that it has delayed have started.")
    return notes


def _add_states(
    visitor: Visitor, made: Plan, progress: Progress, rows: list[dict[str, Any]], standstill: str | None
) -> None:
    """Give each step's row its state, its reason, its run and the task whose log says most."""
    fires: dict[str, list[datetime]] = {}
    for row in rows:
        step, known = made.steps[row["index"]], visitor.catalog.pipelines.get(row["dagId"])
        if progress.states[row["index"]] in (SUCCESS, FAILED) and known and known.timing:
            fires.setdefault(step.dag_id, []).append(known.schedule.cycle_at(to_utc(step.fire)))
    runs = deciding_runs(visitor.session, ((visitor.catalog[d], min(f), max(f)) for d, f in fires.items()))
    checkers = {(c["dagId"], c["runId"]): c for c in waiting_checkers(visitor.session)} if progress.claims else {}
    reasons = progress.reasons(made, [row["index"] for row in rows], standstill)
    claims = {each: claim for index, claim in progress.claims.items() for each in (index, *claim.others)}
    for row, reason in zip(rows, reasons, strict=True):
        index = row["index"]
        step, state, claim = made.steps[index], progress.states[index], claims.get(index)
        run_id = claim.run_id if claim else None
        if state in (SUCCESS, FAILED) and step.dag_id in runs:
            run = runs[step.dag_id].get(visitor.catalog[step.dag_id].schedule.cycle_at(to_utc(step.fire)))
            run_id = run.run_id if run else None
        checker = checkers.get((step.dag_id, run_id)) if state == RUNNING else None
        shown = reason or (checker and _awaited(checker))
        row.update(state=LABELS[state], reason=visitor.redact_json(shown), runId=run_id)
    troubled = [row for row in rows if row["runId"] and row["state"] != LABELS[SUCCESS]]
    for start in range(0, len(troubled), _RUNS_IN_A_QUERY):
        batch = troubled[start : start + _RUNS_IN_A_QUERY]
        tasks = tasks_worth_reading(visitor.session, [(row["dagId"], row["runId"]) for row in batch])
        for row in batch:
            row["task"] = tasks.get((row["dagId"], row["runId"]))


def _awaited(checker: dict[str, Any]) -> str:
    first = checker["awaits"][0]
    when = first["businessTime"][:16].replace("T", " ")
    return f"`{checker['checker']}` waits for `{first['dagId']}` for {when} ({first['status']})"
