"""The routes that a backfill's operator and its controller call. `ControllerService` does the work."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Query
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.backfill.progress import Claim
from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.core.errors import redact_names
from airflow_jm_provider.web.access import VisitorDep
from airflow_jm_provider.web.backfill_service import BackfillService
from airflow_jm_provider.web.controller_service import ControllerService
from airflow_jm_provider.web.people import unnamed_in_log
from airflow_jm_provider.web.store.runs import active_runs

router = APIRouter()

_OWN = "/controllers/{backfill_id}"
Lease = Annotated[str, Header(alias="X-JM-Lease", min_length=1)]


@router.post("/backfills/admit")
def admit(
    visitor: VisitorDep, task: Annotated[Task, Body()], attempt: Annotated[int, Body()], request: Annotated[Any, Body()]
) -> JSONResponse:
    """Plan and store the backfill of an operator's task.

    The answer goes into the task's log, so it leaves out the DAGs that a reader of that log may not see.
    """
    service = BackfillService(visitor)
    backfill = service.admit(task, attempt, request)
    unnamed, refusal = unnamed_in_log(visitor.session, backfill) | visitor.hidden, backfill.control.refusal
    return JSONResponse(
        {
            "id": task.backfill_id,
            **{key: backfill.progress[key] for key in ("outcome", "counts")},
            "leftOut": backfill.header.get("leftOut", 0),
            "refusal": refusal and redact_names(refusal, unnamed),
            "notes": [] if refusal else [redact_names(note, unnamed) for note in service.store.plan(backfill).notes],
        }
    )


@router.get("/active")
def active(visitor: VisitorDep, dag: Annotated[list[str] | None, Query()] = None) -> JSONResponse:
    """The queued and running runs of these DAGs.

    A controller asks this several times a second. Airflow's own list of runs is too slow, since it loads every task.
    """
    runs = active_runs(visitor.session, dag or ())
    readable = set(filter(visitor.may_read, {dag_id for dag_id, _ in runs}))
    return JSONResponse([run for run in runs if run[0] in readable])


@router.post(f"{_OWN}/lease")
def take(visitor: VisitorDep, backfill_id: str) -> JSONResponse:
    """Take the backfill's lease from any other controller."""
    return JSONResponse(ControllerService(visitor, backfill_id).take())


@router.get(f"{_OWN}/stop")
def stop_request(visitor: VisitorDep, backfill_id: str) -> JSONResponse:
    """Whether someone has asked the backfill to stop, and how."""
    return JSONResponse(ControllerService(visitor, backfill_id).stop_request())


@router.put(f"{_OWN}/progress", status_code=204)
def save(visitor: VisitorDep, backfill_id: str, lease: Lease, progress: Annotated[dict[str, Any], Body()]) -> None:
    """Store the controller's progress."""
    ControllerService(visitor, backfill_id, lease).save(progress)


@router.post(f"{_OWN}/latecomers", status_code=204)
def extend(visitor: VisitorDep, backfill_id: str, lease: Lease) -> None:
    """Add a step for each cycle that read old data while the backfill ran."""
    ControllerService(visitor, backfill_id, lease).extend()


@router.post(f"{_OWN}/firings")
def make_up(visitor: VisitorDep, backfill_id: str, lease: Lease, dag: str, since: datetime) -> JSONResponse:
    """Create the runs of the firings that the backfill displaced."""
    return JSONResponse(ControllerService(visitor, backfill_id, lease).make_up(dag, to_utc(since)))


@router.post(f"{_OWN}/steps/{{index}}/ending")
def ending(
    visitor: VisitorDep, backfill_id: str, lease: Lease, index: int, claim: Annotated[Claim, Body()]
) -> JSONResponse:
    """Judge a step's run that has ended."""
    return JSONResponse(ControllerService(visitor, backfill_id, lease).ending(index, claim))


@router.get(f"{_OWN}/steps/{{index}}/batch")
def batch(visitor: VisitorDep, backfill_id: str, index: int, size: Annotated[int, Query(ge=1)]) -> JSONResponse:
    """The claim of the batch that starts with this step."""
    return JSONResponse(ControllerService(visitor, backfill_id).batch(index, size).claim())


@router.get(f"{_OWN}/steps/{{index}}/claim")
def linked_claim(visitor: VisitorDep, backfill_id: str, index: int) -> JSONResponse:
    """The claim of a step whose DAG is set off by a trigger or an asset."""
    return JSONResponse(ControllerService(visitor, backfill_id).set_off(index).claim())


@router.get(f"{_OWN}/steps/{{index}}/awaited")
def is_awaited(visitor: VisitorDep, backfill_id: str, index: int) -> JSONResponse:
    """Whether the runs that fill the DAG's slots are all waiting for this step's cycle."""
    return JSONResponse(ControllerService(visitor, backfill_id).is_awaited(index))


@router.post(f"{_OWN}/steps/{{index}}/act")
def act(
    visitor: VisitorDep, backfill_id: str, lease: Lease, index: int, claim: Annotated[Claim, Body()]
) -> JSONResponse:
    """Create or clear the step's run."""
    return JSONResponse(ControllerService(visitor, backfill_id, lease).act(index, claim))


@router.post(f"{_OWN}/steps/{{index}}/kill", status_code=204)
def kill(visitor: VisitorDep, backfill_id: str, lease: Lease, index: int, run: str) -> None:
    """Fail the step's run."""
    ControllerService(visitor, backfill_id, lease).kill(index, run)
