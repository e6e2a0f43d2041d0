"""The command `airflow dags backfill`. It turns the flags of Airflow 2 into a request of ours."""

from __future__ import annotations

import re
from argparse import Namespace
from datetime import date

from airflow_jm_provider.cli import deployment
from airflow_jm_provider.cli.backfill import run_request
from airflow_jm_provider.cli.mount import REFUSED
from airflow_jm_provider.cli.output import Output
from airflow_jm_provider.cli.progress import plan_lines
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.cycles.times import date_spans
from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.graph import reachable


def run(arguments: Namespace, output: Output) -> bool:
    """Run the backfill and wait for its end. A flag that cannot be honoured is refused by name."""
    for n, (flags, (_, advice)) in enumerate(REFUSED.items()):
        if getattr(arguments, f"refused {n}") not in (None, False):
            raise JmError(f"{' / '.join(flags)} is not supported; {advice}")
    if not (arguments.start_date or arguments.end_date):
        raise JmError("give -s, -e or both")
    reset = arguments.reset_dagruns
    request = Request.parse(
        {
            "targets": [arguments.dag_id],
            "from": arguments.start_date or arguments.end_date,
            "to": arguments.end_date or arguments.start_date,
            "groups": arguments.groups,
            "activities": _matching_tasks(arguments),
            "order": "descending" if arguments.run_backwards else "ascending",
            "dates": "all" if reset else "incomplete" if arguments.rerun_failed_tasks else "missing",
            "onlyFailedTasks": not reset,
            "continueOnFailure": arguments.continue_on_failures,
        }
    )
    if arguments.dry_run or arguments.verbose:
        plan = deployment.post("plan", body=request.dump())
        output.say(
            *(step["id"] for step in plan["steps"] if arguments.verbose),
            *(plan_lines(plan) if arguments.dry_run else ()),
        )
        if arguments.dry_run:
            return True
    # As in Airflow 2, a failure that was already there is left alone and fails the command.
    left = (
        deployment.post("plan", body={**request.dump(), "dates": "failed"})["steps"]
        if request.dates == "missing"
        else []
    )
    succeeded = run_request(request, output, ask=reset and not arguments.yes)
    if days := sorted({date.fromisoformat(step["businessDate"]) for step in left}):
        raise JmError(f"{short_list(date_spans(days))} had already failed; add --rerun-failed-tasks or --reset-dagruns")
    return succeeded


def _matching_tasks(arguments: Namespace) -> list[str]:
    if not arguments.task_regex:
        return []
    graph = {task["name"]: task["after"] for task in deployment.get("pipelines", arguments.dag_id)["activities"]}
    try:
        matching = set(filter(re.compile(arguments.task_regex).search, graph))
    except re.error as error:
        raise JmError(f"-t is not a regular expression: {error}") from None
    if not matching:
        raise JmError(f"no task matches `{arguments.task_regex}`; `{arguments.dag_id}` has {short_list(graph)}")
    return sorted(matching if arguments.ignore_dependencies else matching | reachable(graph, matching))
