"""The command `demo`: runs the examples on an embedded Airflow."""

from __future__ import annotations

import fcntl
import os
import re
import shlex
import shutil
import signal
import sqlite3
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

from airflow_jm_provider.cli import deployment, folder
from airflow_jm_provider.cli.backfill import run_request
from airflow_jm_provider.cli.output import Output, table
from airflow_jm_provider.cli.progress import follow
from airflow_jm_provider.cli.stack import Stack, free_port
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.cycles.times import DAY, utcnow
from airflow_jm_provider.core.errors import JmError, Unavailable

_PACKAGE = Path(__file__).parents[1]
#: Inside the package in a wheel, and beside it in a checkout.
EXAMPLES = next(path for path in (_PACKAGE / "example_dags", _PACKAGE.parent / "example_dags") if path.is_dir())
_LOADER = "load_pipelines.py"
_TARGETS = ["1001.order_feed", "1001.user_snapshot"]
_DATES, _SHOWN_DATES = 90, 7
_REPORT = "SELECT * FROM rpt_daily_sales WHERE ds > ? AND ds <= ? ORDER BY ds, region"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def demo(arguments: Namespace, output: Output) -> bool:
    """Start Airflow, backfill the examples unless `--empty` is given, and serve until Ctrl-C."""
    port = free_port(arguments.port or 8080)
    if arguments.port and port != arguments.port:
        raise JmError(f"port {arguments.port} is not free; give another with --port")
    stack = Stack(Path(arguments.home).expanduser(), port)
    with _sole_use_of_home(stack):
        if arguments.empty:
            _start_empty(stack, output)
        succeeded = arguments.empty or _run_examples(stack, output)
        output.say(f"\nURL:      {stack.url}/plugin/jm", "Login:    admin", f"Password: {stack.passwords['admin']}")
        if not arguments.exit:
            output.say(f"For the command line: export AIRFLOW_HOME={shlex.quote(str(stack.home))}", "Ctrl-C stops it.")
            with suppress(KeyboardInterrupt):
                stack.wait_until(lambda: False, "Ctrl-C", seconds=float("inf"))
    return succeeded


def _start(stack: Stack, output: Output) -> None:
    """Starts Airflow with an SQLite warehouse, and points this process at it."""
    output.say(f"Starting Airflow in {stack.home} ...")
    stack.prepare({"warehouse": {"conn_type": "sqlite", "host": str(stack.home / "warehouse.db")}})
    stack.start()
    environment = stack.environment
    os.environ.clear()
    os.environ.update(environment)


def _start_empty(stack: Stack, output: Output) -> None:
    """Adds only the loader file, and returns once a backfill can start."""
    stack.dags.mkdir(exist_ok=True)
    if not (stack.dags / _LOADER).exists():
        shutil.copy(EXAMPLES / _LOADER, stack.dags)
    _start(stack, output)
    stack.wait_until(lambda: deployment.get("session")["controller"], "the loader file to be read")


def _run_examples(stack: Stack, output: Output) -> bool:
    """Backfills the examples and prints their report. Returns whether the backfill succeeded."""
    first, last = _copy_examples(stack)
    _start(stack, output)
    _unpause_examples(stack, output)
    request = Request.parse({"targets": _TARGETS, "from": first, "to": last, "groups": 3, "downstream": "all"})
    if succeeded := run_request(request, output, ask=False):
        with closing(sqlite3.connect(stack.home / "warehouse.db")) as warehouse:
            rows = warehouse.execute(_REPORT, (str(last - _SHOWN_DATES * DAY), str(last)))
            lines = table([column[0] for column in rows.description], rows)
            output.say(f"\nrpt_daily_sales, the last {_SHOWN_DATES} of {_DATES} dates", *lines)
    return succeeded


@contextmanager
def _sole_use_of_home(stack: Stack) -> Iterator[None]:
    """Make sure that the folder is the demo's own and that no other demo uses it. At the end, stop every process."""
    marker = stack.home / ".jm-demo"
    if stack.home.exists() and not marker.exists() and (not stack.home.is_dir() or any(stack.home.iterdir())):
        raise JmError(f"{stack.home} is in use for something else; give an empty folder with --home")
    stack.home.mkdir(parents=True, exist_ok=True)
    with marker.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise JmError(f"a demo is already running in {stack.home}; stop it, or give another --home") from None
        _on_stop_signals(signal.default_int_handler)
        try:
            yield
        finally:
            _on_stop_signals(signal.SIG_IGN)
            stack.stop()


def _on_stop_signals(handler: Any) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, handler)


def _copy_examples(stack: Stack) -> tuple[date, date]:
    """Copy the examples, unless they are there already. Returns the first and the last date to backfill.

    Their `startDate` is moved, so that no earlier cycle counts as missing.
    """
    if not stack.dags.exists():
        shutil.copytree(EXAMPLES, stack.dags, ignore=shutil.ignore_patterns("__pycache__"))
    pipelines = folder.catalog(str(stack.dags), strict=True).pipelines
    if not pipelines.keys() >= set(_TARGETS):
        raise JmError(
            f"the examples are not in {stack.dags}; add --empty to start without them, or give another --home"
        )
    schedules = [pipeline.schedule for pipeline in pipelines.values()]
    last = min(schedule.business_date(schedule.after(utcnow())) for schedule in schedules) - DAY
    first, project = last - (_DATES - 1) * DAY, stack.dags / "project.yml"
    project.write_text(re.sub(r"startDate: [0-9-]+", f"startDate: {first + DAY}", project.read_text("utf-8")), "utf-8")
    return first, last


def _unpause_examples(stack: Stack, output: Output) -> None:
    started, hook = utcnow().isoformat(), deployment.hook()

    def parsed() -> bool:
        dags = hook.api("GET", "dags", params={"tags": "jm"})["dags"]
        return any(dag["last_parsed_time"][:19] >= started[:19] for dag in dags)

    def unpaused() -> bool:
        with suppress(Unavailable):
            query = {"tags": "jm", "dag_id_pattern": "~", "update_mask": "is_paused"}
            return bool(hook.api("PATCH", "dags", params=query, json={"is_paused": False}))
        return False

    stack.wait_until(parsed, "the examples to load")
    stack.wait_until(unpaused, "the examples to be switched on")
    for backfill in deployment.get("backfills")["backfills"]:
        if backfill["active"]:
            output.say(f"Letting {backfill['name']} from the last start finish first.")
            follow(hook, backfill["id"], output)
