"""Adds `airflow jm` and `airflow dags backfill` to Airflow's parser. A fault here must never break another command."""

from __future__ import annotations

import sys
from argparse import SUPPRESS
from contextlib import suppress
from functools import partial
from typing import Any

from airflow.cli.cli_config import ActionCommand, Arg, GroupCommand

from airflow_jm_provider.cli.main import run
from airflow_jm_provider.cli.options import REQUEST_OPTIONS, flag, option
from airflow_jm_provider.cli.tree import COMMANDS, YES, Command

#: Airflow 2's flags that cannot be honoured: whether each takes a value, and what to do instead.
REFUSED = {
    ("-m", "--mark-success"): (False, "mark the runs in Airflow's UI"),
    ("-l", "--local"): (False, "runs go through the scheduler"),
    ("-x", "--donot-pickle"): (False, "nothing is pickled"),
    ("-I", "--ignore-first-depends-on-past"): (False, "backfill from the date that failed"),
    ("--disable-retry",): (False, "set `retries` in the DAG"),
    ("--treat-dag-id-as-regex", "--treat-dag-as-regex"): (False, "name several DAGs to `airflow jm backfill run`"),
    ("-c", "--conf"): (True, "Airflow cannot change the configuration of an existing run"),
    ("-S", "--subdir"): (True, "DAGs are read from the deployment"),
    ("--pool",): (True, "set `pool` in the DAG"),
    ("--delay-on-limit",): (True, "a step starts as soon as a slot is free"),
}
DAGS_BACKFILL = Command(
    "backfill",
    "Run a DAG for a range of business dates, and wait for the end",
    "dags_backfill.run",
    (
        option("dag_id"),
        option("-s", "--start-date", help="the first business date (default: the last)"),
        option("-e", "--end-date", help="the last business date (default: the first)"),
        option("-t", "--task-regex", help="only the tasks that match, and their upstream tasks"),
        flag("-i", "--ignore-dependencies", help="with -t: leave out the upstream tasks"),
        flag("-B", "--run-backwards", help="the latest date first"),
        flag("-n", "--dry-run", help="show the plan and change nothing"),
        flag("--reset-dagruns", help="also rerun what has already run"),
        flag("--rerun-failed-tasks", help="also rerun the tasks that failed"),
        flag("--continue-on-failures", help="go on after a date fails"),
        flag("-v", "--verbose", help="list every step of the plan"),
        YES,
        REQUEST_OPTIONS["groups"],
        *(
            option(*flags, dest=f"refused {n}", help=SUPPRESS, **({} if takes_value else {"action": "store_true"}))
            for n, (flags, (takes_value, _)) in enumerate(REFUSED.items())
        ),
    ),
)


def airflow_commands() -> list[Any]:
    """Airflow calls this for our commands. It also adds `backfill` to Airflow's own `dags` group."""
    # Airflow has no hook for adding to one of its groups, so this rests on the parser module's list.
    with suppress(Exception):
        commands = sys.modules["airflow.cli.cli_parser"].airflow_commands
        index, dags = next((n, command) for n, command in enumerate(commands) if command.name == "dags")
        if all(command.name != DAGS_BACKFILL.name for command in dags.subcommands):
            commands[index] = dags._replace(subcommands=(*dags.subcommands, _as_airflow_command(DAGS_BACKFILL)))
    return [_as_airflow_command(Command("jm", "Run a warehouse by business date", COMMANDS))]


def _as_airflow_command(command: Command) -> Any:
    if not isinstance(command.target, str):
        return GroupCommand(command.name, command.help, [_as_airflow_command(child) for child in command.target])
    arguments = [Arg(flags, **settings) for flags, settings in command.options]
    return ActionCommand(command.name, command.help, partial(run, command.target), arguments)
