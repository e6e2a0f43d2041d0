"""Plans and backfills."""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from typing import Annotated, Any
from uuid import uuid4

from fastapi import APIRouter, Body, Header, Query
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.planner import downstream_choices
from airflow_jm_provider.core.backfill.progress import FAILED, LABELS, RUNNING, SUCCESS, Progress
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.web.access import Visitor, VisitorDep
from airflow_jm_provider.web.backfill_service import BackfillService
from airflow_jm_provider.web.store.backfills import Backfill, Task
from airflow_jm_provider.web.store.checkers import waiting_checkers
from airflow_jm_provider.web.store.runs import active_runs, deciding_runs, missed_firings, telling_tasks

router = APIRouter()

_LINKED_LOGS = 500

Json = Annotated[Any, Body()]
PerLane = Annotated[int | None, Query(alias="perLane", ge=0)]
#: The command line logs in as `jm_default`, and says here whose shell it runs in.
Person = Annotated[str | None, Query(alias="by", max_length=100)]


class _Task(BaseModel):
    dag_id: str = Field(alias="dagId")
    run_id: str = Field(alias="runId")
    task_id: str = Field(alias="taskId")
    map_index: int = Field(alias="mapIndex")


class _Admission(BaseModel):
    task: _Task
    attempt: int
    request: Any


@router.post("/plan")
def plan(visitor: VisitorDep, body: Json, per_lane: PerLane = None) -> JSONResponse:
    made = BackfillService(visitor).preview(Request.parse(body))
    return JSONResponse(made.describe(per_lane))


@router.post("/downstream")
def downstream(visitor: VisitorDep, body: Json) -> JSONResponse:
    request = Request.parse(body)
    counts = downstream_choices(visitor.catalog, request, BackfillService(visitor).world(request))
    shown = [dag_id for dag_id in counts if dag_id in visitor.readable]
    rows = [{"dagId": dag_id, "steps": counts[dag_id], "paused": visitor.dags[dag_id].is_paused} for dag_id in shown]
    return JSONResponse({"downstream": rows})


@router.get("/backfills")
def list_backfills(
    visitor: VisitorDep,
    dag: str | None = None,
    name: str | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> JSONResponse:
    service = BackfillService(visitor)
    matching = [b for b in service.visible() if dag in (None, *b.header["dags"]) and name in (None, b.header["name"])]
    page = service.store.detailed(matching[offset:][:limit])
    return JSONResponse({"total": len(matching), "backfills": [_summary(backfill) for backfill in page]})


@router.post("/backfills")
def start(
    visitor: VisitorDep,
    body: Json,
    person: Person = None,
    token: Annotated[str | None, Header(alias="Idempotency-Key", pattern=r"^[A-Za-z0-9-]{8,64}$")] = None,
) -> JSONResponse:
    return JSONResponse(
        _summary(BackfillService(visitor, person).start(Request.parse(body), token or uuid4().hex)), 201
    )


@router.post("/backfills/admit")
def admit(visitor: VisitorDep, body: _Admission) -> JSONResponse:
    service = BackfillService(visitor)
    backfill = service.admit(Task(**body.task.model_dump()), body.attempt, Request.parse(body.request))
    return JSONResponse({**_summary(backfill), "notes": service.store.plan(backfill).notes})


@router.post("/backfills/{backfill_id}/stop")
def stop(visitor: VisitorDep, backfill_id: str, kill: bool = False, person: Person = None) -> JSONResponse:
    return JSONResponse(_summary(BackfillService(visitor, person).stop(backfill_id, kill)))


@router.post("/backfills/{backfill_id}/resume")
def resume(visitor: VisitorDep, backfill_id: str, person: Person = None) -> JSONResponse:
    return JSONResponse(_summary(BackfillService(visitor, person).resume(backfill_id)))


@router.get("/backfills/{backfill_id}")
def status(visitor: VisitorDep, backfill_id: str, per_lane: PerLane = None) -> JSONResponse:
    service = BackfillService(visitor)
    backfill = service.find(backfill_id)
    made, progress = service.store.plan(backfill), record.read_progress(backfill.progress)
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
    return JSONResponse({**described, **_summary(backfill), "notes": notes})


@router.get("/active")
def active(visitor: VisitorDep, dag: Annotated[list[str] | None, Query()] = None) -> JSONResponse:
    """What a controller asks several times a second. Airflow's own list of runs loads every task of each."""
    return JSONResponse([run for run in active_runs(visitor.session, dag or ()) if run[0] in visitor.readable])


@router.get("/missed")
def missed(visitor: VisitorDep, dag: str, since: datetime) -> JSONResponse:
    firings = missed_firings(visitor.session, visitor.pipeline(dag), to_utc(since)) if dag in visitor.dags else []
    return JSONResponse([[moment.isoformat() for moment in pair] for pair in firings])


def _summary(backfill: Backfill) -> dict[str, Any]:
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
