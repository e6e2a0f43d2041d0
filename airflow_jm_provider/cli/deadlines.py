"""The command `deadlines`."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from airflow_jm_provider.cli import deployment
from airflow_jm_provider.cli.output import Output, table
from airflow_jm_provider.core.cycles.times import format_duration

Row = dict[str, Any]

_STATES = {"onTime": "on time", "atRisk": "at risk", "missed": "missed"}
_SHOWN_CAUSES = 30
_FEW = 3


def deadlines(arguments: Namespace, output: Output) -> bool:
    """Lists the deadlines, and fails if one is at risk or missed. Named pipelines get their critical paths too."""
    names = arguments.targets
    data = deployment.get("deadlines", dag=names, date=arguments.date, paths=bool(names) or None)
    output.result(data, lambda _: [*_list(data, arguments.date), *_paths(data), *_causes(data)])
    return bool(data["ok"])


def _list(data: Row, day: str | None) -> Iterator[str]:
    if not data["deadlines"]:
        yield f"No deadline falls {f'on {day}' if day else 'today'}."
        return
    shown = list(_without_routine(data["deadlines"]))
    rows = (
        (
            row["dagId"],
            _with_day(row["deadline"]),
            _STATES[row["state"]],
            _estimate(row),
            _slack(row["slackSeconds"]),
            row["cause"] and f"{row['cause']['dagId'] or 'a hidden DAG'} ({_kind(row['cause'])})",
        )
        for row in shown
    )
    yield from table(("pipeline", "deadline", "state", "estimate", "slack", "at fault"), rows)
    if more := len(data["deadlines"]) - len(shown):
        yield f"and {more} more that are on time; `-o json` lists them all"
    unknown = (row["reason"] for row in data["deadlines"] if row["reason"] and not row["cause"])
    yield from (f"note: {reason}" for reason in list(dict.fromkeys(unknown))[:_SHOWN_CAUSES])


def _without_routine(rows: list[Row]) -> Iterator[Row]:
    """Of a pipeline with many deadlines, only those in danger and the next one, or else the last."""
    counts = Counter(row["dagId"] for row in rows)
    current = {row["dagId"]: row for row in [*rows, *(row for row in reversed(rows) if not row["done"])]}
    for row in rows:
        if row["state"] != "onTime" or counts[row["dagId"]] <= _FEW or row is current[row["dagId"]]:
            yield row


def _estimate(row: Row) -> str:
    if row["estimate"]:
        return f"{'ended ' * row['done']}{_clock(row['estimate'], row['deadline'])}"
    if row["mendBy"]:
        return f"in time if mended by {_clock(row['mendBy'], row['deadline'])}"
    if row["estimateIfMended"]:
        return f"{_clock(row['estimateIfMended'], row['deadline'])} if mended now"
    return "no estimate"


def _slack(seconds: int | None) -> str | None:
    return None if seconds is None else f"{'-' * (seconds < 0)}{format_duration(abs(seconds))}"


def _kind(cause: Row) -> str:
    return str({"gaveUp": "a checker gave up", "tight": "too tight"}.get(cause["kind"], cause["kind"]))


def _paths(data: Row) -> Iterator[str]:
    """For each pipeline, of its first deadline that is in danger, or else of its next or last one."""
    shown: dict[str, Row] = {}
    rows = [row for row in data["deadlines"] if "path" in row]
    for row in [*(r for r in rows if r["cause"] and not r["done"]), *(r for r in rows if not r["done"]), *rows[::-1]]:
        shown.setdefault(row["dagId"], row)
    for name, row in shown.items():
        condition = ", if it is mended now" if row["estimateIfMended"] else ""
        yield f"\nThe critical path of {name} for {_with_day(row['deadline'])} (~ is an estimate{condition})"
        legs = (_leg(leg, row["deadline"], datetime.fromisoformat(data["now"])) for leg in row["path"])
        yield from table(("pipeline", "state", "fires", "works", "usually", "delay"), legs)


def _leg(leg: Row, deadline: str, now: datetime) -> tuple[str | None, ...]:
    def clock(key: str) -> str:
        return f"{'~' * (datetime.fromisoformat(leg[key]) > now)}{_clock(leg[key], deadline)}"

    usual = leg["usualEnd"] and f"{_clock(leg['usualStart'], deadline)} to {_clock(leg['usualEnd'], deadline)}"
    return (
        leg["dagId"] or "a hidden DAG",
        "not due" if leg["state"] == "notDue" else leg["state"],
        _clock(leg["fireTime"], deadline),
        f"{clock('start')} to {clock('end')}" if leg["known"] else "no estimate",
        usual,
        f"+{format_duration(leg['delaySeconds'])}" if leg["reason"] else None,
    )


def _causes(data: Row) -> Iterator[str]:
    causes = sorted(data["causes"], key=lambda cause: -len(cause["threatens"]))
    for cause in causes[:_SHOWN_CAUSES]:
        yield f"\n{cause['reason']}"
        if cause["owners"]:
            yield f"  Owner: {', '.join(cause['owners'])}"
        if cause["repair"]:
            yield f"  To mend: {cause['repair']['command']}"
    if len(causes) > _SHOWN_CAUSES:
        yield f"\nand {len(causes) - _SHOWN_CAUSES} more causes; `-o json` lists them all"
    yield from (f"error: {error}" for error in data["errors"])


def _with_day(moment: str) -> str:
    return f"{datetime.fromisoformat(moment):%m-%d %H:%M %Z}"


def _clock(moment: str, deadline: str) -> str:
    """In the deadline's zone, and with its day if that is another."""
    due = datetime.fromisoformat(deadline)
    local = datetime.fromisoformat(moment).astimezone(due.tzinfo)
    return f"{local:%H:%M}" if local.date() == due.date() else f"{local:%m-%d %H:%M}"
