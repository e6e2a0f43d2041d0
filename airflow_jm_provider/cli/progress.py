"""Plans and the progress of backfills, as text for the terminal."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from airflow_jm_provider.cli.output import Output, printable, table
from airflow_jm_provider.core.backfill.progress import describe_counts
from airflow_jm_provider.core.cycles.times import format_duration
from airflow_jm_provider.core.errors import Unavailable, plural

if TYPE_CHECKING:
    from airflow_jm_provider.hooks.api_client import ApiClient

_POLL = 1.0
_BAR = 20


def plan_lines(plan: dict[str, Any]) -> Iterator[str]:
    """A plan's groups, its fields, its notes and its estimated duration."""
    request = plan["request"]
    dates = ", ".join(request["datesIn"]) or f"{request['from']} to {request['to']}"
    yield f"{plural(plan['stepCount'], 'step')} for the business dates {dates}"
    tasks = {(step["dagId"], step["group"]): step["tasks"] or "all" for step in plan["steps"]}
    sizes: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for batch in plan["batches"]:
        sizes[_key(batch)].append(batch["stepCount"])
    rows = [
        (*key, _dates(group), count, *([_batches(sizes[key], count)] if plan["batches"] else []), tasks[key])
        for group in plan["lanes"]
        for key, count in [(_key(group), group["stepCount"])]
    ]
    if rows:
        batches = ["batches"] if plan["batches"] else []
        yield from table(("pipeline", "group", "dates", "steps", *batches, "first step's tasks"), rows)
    if plan["fields"]:
        yield ""
        fields = ((f["table"], f["field"], f["reason"], "locked" if f["locked"] else "") for f in plan["fields"])
        yield from table(("table", "field", "reason", ""), fields)
    yield from (f"note: {note}" for note in plan["notes"])
    if plan["stepCount"] and (estimate := plan.get("estimate")):  # a plan made from a folder has none
        seconds, about = estimate["seconds"], "Roughly" if estimate["rough"] else "About"
        yield f"{'No estimate' if seconds is None else f'{about} {format_duration(seconds)}'}: {estimate['basis']}."


def time_spent_and_left(backfill: dict[str, Any]) -> str:
    """Such as `4 min spent, about 12 min left`, or for a backfill that has ended, `took 16 min`."""
    spent, estimate = backfill["secondsSpent"], backfill["estimate"]
    if not estimate:
        return "" if spent is None else f"took {format_duration(spent)}"
    seconds, about = estimate["seconds"], "roughly" if estimate["rough"] else "about"
    left = "no estimate of the rest" if seconds is None else f"{about} {format_duration(seconds)} left"
    return f"{format_duration(spent)} spent, {left}"


def status_lines(status: dict[str, Any]) -> Iterator[str]:
    """A backfill's state and time, who started or stopped it, and each step."""
    yield f"{status['name']} ({status['id']}): {status['state']}, {describe_counts(status['counts'])}"
    yield from filter(None, [time_spent_and_left(status), status["reason"]])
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
                lines, times = dict(_group_lines(status)), time_spent_and_left(status)
                if live:
                    live.update(Text(printable("\n".join([*lines.values(), times]))), refresh=True)
                elif changed := [line for key, line in lines.items() if _log_text(line) != shown.get(key)]:
                    output.say(*changed, *([times] if status["active"] else []))
                if status["active"] and stall != (stall := status["reason"]) and stall:
                    output.say(stall)
                shown = {key: _log_text(line) for key, line in lines.items()}
        except KeyboardInterrupt:
            output.say(f"The backfill goes on. To end it: airflow-jm backfill stop {backfill_id}")
            raise
    if times and not live:
        output.say(times)
    output.say(f"{status['name']}: {status['state']} ({describe_counts(status['counts'])})")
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


def _group_lines(status: dict[str, Any]) -> Iterator[tuple[tuple[str, int], str]]:
    heads = {_key(step): step for step in reversed(status["steps"]) if step["state"] != "success"}
    width = max((len(group["dagId"]) for group in status["lanes"]), default=0)
    for group in status["lanes"]:
        done, total = group["counts"].get("success", 0), group["stepCount"]
        bar = f"[{'#' * (_BAR * done // total):.<{_BAR}}] {done}/{total}"
        head = heads.get(_key(group))
        now = (
            f"  {head['businessDate']} {head['state']}{': ' + head['reason'] if head['reason'] else ''}" if head else ""
        )
        yield _key(group), f"{group['dagId']:<{width}}  group {group['group']:<2} {bar}{now}"


def _batches(sizes: list[int], steps: int) -> str:
    """Such as `3 of 92, 1 of 88, 1 alone`."""
    parts = [f"{count} of {size}" for size, count in Counter(sizes).items()]
    return ", ".join(parts + [f"{steps - sum(sizes)} alone"] * (steps > sum(sizes)))


def _log_text(line: str) -> str:
    """A group's line without the step that it waits for, which changes too often for a log."""
    return line.partition("pending: waits for")[0]


def _key(item: dict[str, Any]) -> tuple[str, int]:
    return item["dagId"], item["group"]


def _dates(group: dict[str, Any]) -> str:
    return str(group["from"]) if group["from"] == group["to"] else f"{group['from']}..{group['to']}"
