"""The commands under `backfill`."""

from __future__ import annotations

import re
from argparse import Namespace
from typing import Any

from airflow_jm_provider.cli import deployment, folder
from airflow_jm_provider.cli.output import Output, table
from airflow_jm_provider.cli.progress import follow, plan_lines, status_lines, time_spent_and_left
from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.progress import describe_counts
from airflow_jm_provider.core.backfill.request import Request, request_data
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import Conflict, JmError
from airflow_jm_provider.core.status.world import World


def plan(arguments: Namespace, output: Output) -> None:
    """Print a plan, from the deployment or with `--dir` from a folder."""
    request = _request(arguments)
    if arguments.dir:
        about = [*request.targets, *(name for name in request.downstream or () if name != "all")]
        catalog = folder.catalog(arguments.dir, strict=bool(request.downstream), about=about)
        made = make_plan(catalog, request, World(utcnow(), folder.baseline(arguments, catalog)))
        output.result(made.describe(None if output.as_json else 1), plan_lines)
    else:
        folder.refuse_lone_baseline(arguments)
        show_plan(request, output)


def show_plan(request: Request, output: Output) -> None:
    """Print the deployment's plan for a request, and change nothing."""
    output.result(deployment.plan(request.dump(), perLane=None if output.as_json else 1), plan_lines)


def run(arguments: Namespace, output: Output) -> bool:
    """Plan, start and follow the backfill that the options describe."""
    return run_request(_request(arguments), output, ask=not arguments.yes, wait=not arguments.no_wait)


def run_request(request: Request, output: Output, ask: bool, wait: bool = True) -> bool:
    """Show the plan, ask if it should run, start it and follow it. Returns whether it succeeded."""
    preview = deployment.post("plan", body=request.dump(), perLane=1)
    while True:
        output.say(*plan_lines(preview))
        if not preview["stepCount"]:
            state = "failed" if preview["leftOut"] else "success"
            output.result({**preview, "state": state}, lambda _: ["There is nothing to run."])
            return state == "success"
        if ask and not output.confirm("Run it?"):
            output.result({**preview, "state": "declined"}, lambda _: ["Nothing has changed."])
            return False
        # The preview's request has its dates filled in, so they stay the same after midnight. With the fingerprint, the
        # server starts only the plan that the user has confirmed.
        confirmed = preview["fingerprint"] if ask else None
        try:
            started = deployment.post("backfills", body=preview["request"], plan=confirmed)
        except Conflict:
            preview = deployment.post("plan", body=preview["request"], perLane=1)
            if confirmed in (None, preview["fingerprint"]):
                raise
            output.say("", "The runs or the documents have changed since that plan was made. The new plan:")
        else:
            output.say(f"Started {started['name']} ({started['id']}).")
            return _follow_and_report(started, output, wait)


def list_all(arguments: Namespace, output: Output) -> None:
    """Print a table of backfills, the newest first."""

    def row(backfill: dict[str, Any]) -> tuple[Any, ...]:
        request, started = backfill["request"], backfill["events"][0]
        dates = f"{request['from']}..{request['to']}"
        facts = (
            backfill["state"],
            backfill["reason"] or describe_counts(backfill["counts"]),
            time_spent_and_left(backfill),
            request["targets"],
            dates,
            started["time"],
            started["user"],
        )
        return backfill["id"], backfill["name"], *facts

    header = ("id", "name", "state", "steps", "time", "targets", "dates", "started", "by")
    data = deployment.get("backfills", dag=arguments.dag, limit=arguments.limit)
    output.result(data, lambda _: table(header, map(row, data["backfills"])))


def status(arguments: Namespace, output: Output) -> None:
    """Print the state of each step of a backfill, and why it waits."""
    output.result(deployment.get("backfills", _id_of(arguments)), status_lines)


def stop(arguments: Namespace, output: Output) -> None:
    """Ask a backfill to start nothing more."""
    ending = "Its running steps will be failed." if arguments.kill else "Its running steps may end."
    data = deployment.post("backfills", _id_of(arguments), "stop", kill=arguments.kill)
    output.result(data, lambda _: [f"Stopping {data['name']}. {ending}"])


def resume(arguments: Namespace, output: Output) -> bool:
    """Rerun a backfill's failed steps, and follow it to its end."""
    resumed = deployment.post("backfills", _id_of(arguments), "resume")
    output.say(f"Resumed {resumed['name']}.")
    return _follow_and_report(resumed, output, not arguments.no_wait)


def _id_of(arguments: Namespace) -> str:
    """The id of the backfill that the user named. Of several with one name, the newest is meant."""
    if named := deployment.get("backfills", name=arguments.backfill, limit=1)["backfills"]:
        return str(named[0]["id"])
    if not re.fullmatch(r"[0-9a-f]+", arguments.backfill):
        raise JmError(f"no backfill has the id or name {arguments.backfill}; `airflow-jm backfill list` shows them")
    return str(arguments.backfill)


def _follow_and_report(backfill: dict[str, Any], output: Output, wait: bool) -> bool:
    if wait:
        backfill = follow(deployment.hook(), backfill["id"], output)
    if output.as_json:
        output.document(deployment.get("backfills", backfill["id"]))
    return not wait or (backfill["state"] == "success" and not backfill["leftOut"])


def _request(arguments: Namespace) -> Request:
    return Request.parse(request_data(vars(arguments)))
