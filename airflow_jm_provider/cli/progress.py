"""Plans and progress as text."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from airflow_jm_provider.cli.output import Output, printable, table
from airflow_jm_provider.core.backfill.progress import counted
from airflow_jm_provider.core.errors import Unavailable

if TYPE_CHECKING:
    from airflow_jm_provider.hooks.api_client import ApiClient

_POLL = 1.0
_BAR = 20


def plan_lines(plan: dict[str, Any]) -> Iterator[str]:
    request = plan["request"]
    dates = ", ".join(request["datesIn"]) or f"{request['from']} to {request['to']}"
    yield f"{plan['stepCount']} step(s) for the business dates {dates}"
    tasks = {(step["dagId"], step["group"]): step["tasks"] or "all" for step in plan["steps"]}
    sizes: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for batch in plan["batches"]:
        sizes[_key(batch)].append(batch["stepCount"])
    rows = [
        (*key, _dates(lane), count, *([_batches(sizes[key], count)] if plan["batches"] else []), tasks[key])
        for lane in plan["lanes"]
        for key, count in [(_key(lane), lane["stepCount"])]
    ]
    if rows:
        batches = ["batches"] if plan["batches"] else []
        yield from table(("pipeline", "group", "dates", "steps", *batches, "tasks of the first"), rows)
    if plan["fields"]:
        yield ""
        fields = ((f["table"], f["field"], f["reason"], "locked" if f["locked"] else "") for f in plan["fields"])
        yield from table(("table", "field", "reason", ""), fields)
    yield from (f"note: {note}" for note in plan["notes"])


def status_lines(status: dict[str, Any]) -> Iterator[str]:
    yield f"{status['name']} ({status['id']}): {status['state']}, {counted(status['counts'])}"
    yield from filter(None, [status["reason"]])
    yield from (f"{event['action']} by {event['user']} at {event['time']}" for event in status["events"])
    rows = (
        (s["dagId"], s["group"], s["businessDate"], s["fireTime"], s["state"], s["reason"]) for s in status["steps"]
    )
    yield from table(("pipeline", "group", "date", "fires at", "state", "why"), rows)
    yield from (f"note: {note}" for note in status["notes"])


def follow(hook: ApiClient, backfill_id: str, output: Output) -> dict[str, Any]:
    """Show each group's progress until the end: redrawn on a terminal, and line by line elsewhere."""
    from rich.console import Console  # noqa: PLC0415 (commands)
    from rich.live import Live  # noqa: PLC0415 (commands)
    from rich.text import Text  # noqa: PLC0415 (commands)

    shown: dict[tuple[str, int], str] = {}
    stall = None
    with ExitStack() as stack:
        console = Console(file=output.text_stream)
        live = stack.enter_context(Live(console=console, auto_refresh=False)) if output.text_stream.isatty() else None
        try:
            for status in _statuses(hook, backfill_id, output):
                lanes = dict(_lanes(status))
                if live:
                    live.update(Text(printable("\n".join(lanes.values()))), refresh=True)
                elif changed := [line for key, line in lanes.items() if _news(line) != shown.get(key)]:
                    output.say(*changed)
                if status["active"] and stall != (stall := status["reason"]) and stall:
                    output.say(stall)
                shown = {key: _news(line) for key, line in lanes.items()}
        except KeyboardInterrupt:
            output.say(f"The backfill goes on. To end it: airflow-jm backfill stop {backfill_id}")
            raise
    output.say(f"{status['name']}: {status['state']} ({counted(status['counts'])})")
    if status["reason"]:
        output.say(status["reason"])
    if status["state"] not in ("success", "refused"):
        output.say(f"To go on: airflow-jm backfill resume {backfill_id}")
    return status


def _statuses(hook: ApiClient, backfill_id: str, output: Output) -> Iterator[dict[str, Any]]:
    trouble = None
    while True:
        try:
            yield (status := hook.plugin("GET", f"backfills/{backfill_id}", params={"perLane": 2}))
            if not status["active"]:
                return
        except Unavailable as error:  # the backfill outlives a restart of the API server
            if trouble != (trouble := str(error)):
                output.say(f"{trouble}; trying again")
        time.sleep(_POLL)


def _lanes(status: dict[str, Any]) -> Iterator[tuple[tuple[str, int], str]]:
    heads = {_key(step): step for step in reversed(status["steps"]) if step["state"] != "success"}
    width = max((len(lane["dagId"]) for lane in status["lanes"]), default=0)
    for lane in status["lanes"]:
        done, total = lane["counts"].get("success", 0), lane["stepCount"]
        bar = f"[{'#' * (_BAR * done // total):.<{_BAR}}] {done}/{total}"
        head = heads.get(_key(lane))
        now = (
            f"  {head['businessDate']} {head['state']}{': ' + head['reason'] if head['reason'] else ''}" if head else ""
        )
        yield _key(lane), f"{lane['dagId']:<{width}}  group {lane['group']:<2} {bar}{now}"


def _batches(sizes: list[int], steps: int) -> str:
    """Such as `3 of 92, 1 of 88, 1 alone`."""
    parts = [f"{count} of {size}" for size, count in Counter(sizes).items()]
    return ", ".join(parts + [f"{steps - sum(sizes)} alone"] * (steps > sum(sizes)))


def _news(line: str) -> str:
    """Without which step it waits for, which changes too often for a log."""
    return line.partition("pending: waits for")[0]


def _key(item: dict[str, Any]) -> tuple[str, int]:
    return item["dagId"], item["group"]


def _dates(lane: dict[str, Any]) -> str:
    return str(lane["from"]) if lane["from"] == lane["to"] else f"{lane['from']}..{lane['to']}"
