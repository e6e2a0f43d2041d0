"""The commands `status`, `repair` and `mark`."""

from __future__ import annotations

import shlex
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from airflow_jm_provider.cli import deployment
from airflow_jm_provider.cli.backfill import run_request, show_plan
from airflow_jm_provider.cli.output import Output, table
from airflow_jm_provider.core.backfill.request import Request, request_data
from airflow_jm_provider.core.errors import plural
from airflow_jm_provider.core.status.states import STATES, WRONG

_LETTERS: dict[str, str] = dict(zip(STATES, "FMBSwr.", strict=True))
_DATES_IN_WORDS = 10
_SHOWN_ROOTS = 30


def status(arguments: Namespace, output: Output) -> bool:
    """Print the state of each cycle and the root causes. Fails if a cycle is wrong."""
    dates = {"from": arguments.first, "to": arguments.last}
    data = deployment.get("status", dag=arguments.targets, fold=not output.as_json, **dates)
    output.result(data, lambda _: [*_grid(data), *_causes(data, arguments.targets)])
    return bool(data["ok"])


def repair(arguments: Namespace, output: Output) -> bool:
    """Run the backfill that makes the wrong cycles right, or with `--dry-run` only show it."""
    request = Request.to_repair(request_data(vars(arguments)))
    if arguments.dry_run:
        show_plan(request, output)
        return True
    return run_request(request, output, ask=not arguments.yes, wait=not arguments.no_wait)


def mark(arguments: Namespace, output: Output) -> None:
    """Declare cycles done, and print those that are still not right."""

    def lines(data: dict[str, Any]) -> Iterator[str]:
        yield f"Marked {plural(len(data['marked']), 'cycle')} of {arguments.name} done."
        yield from (f"{row['businessDate']}: {row['reason']}" for row in data["marked"] if row["state"] != "ok")

    dates = {"from": arguments.first, "to": arguments.last, "datesIn": arguments.dates_in}
    body = {**dates, "target": arguments.name, "reason": arguments.reason}
    output.result(deployment.post("mark", body=body), lines)


def unresolved_lines(data: dict[str, Any]) -> Iterator[str]:
    """A note for each link that cannot be followed."""
    yield from (f"note: {link['message']}" for link in data["unresolved"][:_SHOWN_ROOTS])
    if (more := len(data["unresolved"]) - _SHOWN_ROOTS) > 0:
        yield f"note: {more} more links cannot be followed; `-o json` lists them all"


def _grid(data: dict[str, Any]) -> Iterator[str]:
    """A table of pipelines by date. A pipeline that fires more than daily shows the worst state of each date."""
    rows: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for cycle in data["cycles"]:
        rows[cycle["dagId"]][cycle["businessDate"]][cycle["state"]] += 1
    if not (days := sorted({day for row in rows.values() for day in row})):
        yield f"No cycle is due or has run from {data['from']} to {data['to']}."
        return

    def cell(counts: Counter[str]) -> str:
        if not (state := next((state for state in STATES if counts[state]), "")):
            return "-"
        if len(days) > _DATES_IN_WORDS:
            return _LETTERS[state]
        return f"{state} {counts[state]}/{counts.total()}" if state != "ok" and counts.total() > 1 else state

    header = [day[5:] if len(days) <= _DATES_IN_WORDS else day[8:] for day in days]
    yield f"Business dates {days[0]} to {days[-1]}"
    yield from table(("pipeline", *header), ((name, *(cell(row[day]) for day in days)) for name, row in rows.items()))
    if len(days) > _DATES_IN_WORDS:
        yield "  ".join(f"{letter} {state}" for state, letter in _LETTERS.items())


def _root_row(root: dict[str, Any]) -> tuple[int | str, str]:
    """How many other cycles a root cause holds up, and what it is. It may span consecutive cycles."""
    last = root["to"][:16].replace("T", " ")
    more = f" Likewise {plural(root['cycles'] - 1, 'more cycle')}, up to {last}." if root["cycles"] > 1 else ""
    return root["holds"] or "-", root["reason"] + more


def _causes(data: dict[str, Any], names: list[str]) -> Iterator[str]:
    if roots := data["roots"]:
        yield ""
        yield from table(("holds up", "root cause"), map(_root_row, roots[:_SHOWN_ROOTS]))
        if len(roots) > _SHOWN_ROOTS:
            yield f"and {len(roots) - _SHOWN_ROOTS} more; `-o json` lists them all"
        wrong = sum(cycle["state"] in WRONG for cycle in data["cycles"])
        command = shlex.join(["airflow-jm", "repair", *names, "--from", data["from"], "--to", data["to"]])
        yield ""
        for dag_id in data["paused"][:_SHOWN_ROOTS]:
            yield f"`{dag_id}` is paused, so repair cannot run it. First run: airflow dags unpause {dag_id}"
        verb = "is" if wrong == 1 else "are"
        yield f"{wrong:,} of {plural(len(data['cycles']), 'cycle')} {verb} wrong. To mend: {command}"
    yield from unresolved_lines(data)
    yield from (f"error: {error}" for error in data["errors"])
