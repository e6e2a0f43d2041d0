"""Checkers that are waiting now."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.web.access import Visitor, VisitorDep
from airflow_jm_provider.web.store.checkers import waiting_checkers

router = APIRouter()

_SHOWN = 500
_HIDDEN = {"dagId": None, "activity": None, "runId": None, "status": "waiting"}

Row = dict[str, Any]


@router.get("/waiting")
def waiting(visitor: VisitorDep, dag: str | None = None) -> JSONResponse:
    checkers = [checker for checker in waiting_checkers(visitor.session) if checker["dagId"] in visitor.readable]
    by_run: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for checker in checkers:
        by_run[checker["dagId"], checker["runId"]].append(checker)
        for awaited in checker["awaits"]:
            if awaited["dagId"] in visitor.hidden:
                awaited.update(_HIDDEN)
    matching = [checker for checker in checkers if dag in (None, checker["dagId"])]
    rows = [{**checker, "root": _root(visitor, checker, by_run)} for checker in matching[:_SHOWN]]
    return JSONResponse({"total": len(matching), "checkers": rows})


def _root(visitor: Visitor, checker: Row, by_run: dict[tuple[str, str], list[Row]]) -> Row:
    """Follow the first awaited cycle for as long as it is itself held up by a checker."""
    seen = [checker]
    while True:
        awaited: Row = seen[-1]["awaits"][0]
        behind = [] if awaited["remote"] else by_run.get((awaited["dagId"], awaited["runId"]), [])
        if awaited["activity"] and (pipeline := visitor.catalog.pipelines.get(awaited["dagId"])):
            before = reachable(pipeline.tasks, [awaited["activity"]]) | {awaited["activity"]}
            behind = [other for other in behind if other["checker"] in before]
        if not behind or behind[0] in seen:
            return {**awaited, "depth": len(seen)}
        seen.append(behind[0])
