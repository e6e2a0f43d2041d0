"""A real Airflow, driven from outside, and pipelines whose tasks write down what they did."""

import json
import re
import subprocess
import sys
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from airflow.sdk import Connection

from airflow_jm_provider.cli.stack import Stack
from airflow_jm_provider.core.errors import NotFound, Unavailable
from airflow_jm_provider.hooks.airflow_api import dag_path
from airflow_jm_provider.hooks.runs import RunsHook
from tests.support import pipeline, utc, write

LOADER = "from airflow_jm_provider import load_airflow_dags\nload_airflow_dags(globals(), backfill_dag={})\n"
#: Writes a row when it starts and ends. Files named after it make it hold or fail.
WORK = """\
key="$AIRFLOW_CTX_DAG_ID.$AIRFLOW_CTX_TASK_ID.$1"; at="$AIRFLOW_HOME/work"
echo "$key start" >> "$at/rows"
while [ -e "$at/$key.hold" ]; do sleep 0.1; done
if [ -e "$at/$key.fail" ]; then echo "$key failed" >> "$at/rows"; exit 1; fi
echo "$key done" >> "$at/rows"
"""
SETTINGS = {
    "core.parallelism": "12",
    "core.dags_are_paused_at_creation": "False",
    "scheduler.scheduler_idle_sleep_time": "0.3",
    "dag_processor.refresh_interval": "1",
    "dag_processor.min_file_process_interval": "3600",
    "dag_processor.stale_dag_threshold": "3",
    "scheduler.parsing_cleanup_interval": "2",
    "triggerer.triggerer_health_check_threshold": "12",
    "triggerer.job_heartbeat_sec": "2",
    "api.maximum_page_limit": "20",  # so that paging is always put to work
}
#: The scheduler makes no run of these, so a test sees only its own.
NOT_YET = {"startDate": "2999-01-01"}
NO_MORE = {"startDate": "2020-01-01", "endDate": "2020-01-01"}
#: Its schedule owes March 2026, so a backfill follows it as a downstream even where it never ran.
OWED = {"startDate": "2026-03-01", "endDate": "2026-04-02"}


def work(name="work", after=None, **activity):
    depends_on = {"dependsOn": {"activities": [after]}} if after else {}
    return {"name": name, "type": "shell", "command": 'bash "$AIRFLOW_HOME/work.sh" ${dd}', **depends_on, **activity}


def idle(name, cron="0 2 * * *", activities=None, waits=(), trigger=NOT_YET, **spec):
    return pipeline(name, cron, activities or [work()], waits, trigger, **{"checkIntervalInSeconds": 6, **spec})


def fire_of(day, clock="02:00"):
    """Of a daily pipeline's business date in March 2026."""
    return utc(f"2026-03-{day:02}T{clock}") + timedelta(days=1)


class Client(RunsHook):
    def send(self, *arguments, **options):
        """On SQLite, Airflow turns away one of two writes that meet, before it has done anything."""
        responses = (RunsHook.send(self, *arguments, **options) for _ in range(3))
        return next(response for response in responses if response.status_code != 500)

    def clear_run(self, dag_id, run_id, tasks=None, only_failed=False):
        """As someone does in the grid."""
        body = {"dry_run": False, "run_on_latest_version": True, "dag_run_id": run_id, "only_failed": only_failed}
        self.api("POST", f"{dag_path(dag_id)}/clearTaskInstances", json={**body, "task_ids": tasks and list(tasks)})


@dataclass
class Airflow:
    stack: Stack

    def __post_init__(self):
        write(self.stack.home, {"work.sh": WORK, "work/rows": ""})
        self.hook = self.login("admin")
        self.api, self.until = self.hook.api, self.stack.wait_until

    def login(self, user, password=None):
        password = password or self.stack.passwords[user]
        return Client(
            connection=Connection(conn_id="test", conn_type="jm", host=self.stack.url, login=user, password=password)
        )

    def deploy(self, name, files, with_controller=False):
        """Writes or changes a folder with a loader of its own, and waits until Airflow has read it."""

        def parsed():
            dags = self.hook.pages("dags", "dags", order_by="dag_id")
            return {dag["last_parsed_time"] for dag in dags if dag["relative_fileloc"] == f"{name}/load.py"}

        before = parsed()
        loader = (
            LOADER.format(with_controller) + "from airflow.sdk import DAG\n" + textwrap.dedent(files.get("load.py", ""))
        )
        write(self.stack.dags / name, {file: text for file, text in files.items() if file != "load.py"})
        write(self.stack.dags / name, {"load.py": loader})

        def read():
            assert not self.api("GET", "importErrors")["import_errors"], self.api("GET", "importErrors")
            return parsed() - before

        self.until(read, f"{name} to be parsed", 90)

    def connect(self, name, connection):
        body = {**connection, "extra": json.dumps(connection.get("extra", {}))}
        self.api("POST", "connections", json={**body, "connection_id": name})

    # Runs

    def trigger(self, dag_id, logical_date, **body):
        body["logical_date"] = logical_date and logical_date.isoformat()
        return self.api("POST", f"{dag_path(dag_id)}/dagRuns", json=body)["dag_run_id"]

    def ended(self, dag_id, run_id):
        def state():
            return {self.api("GET", dag_path(dag_id, run_id))["state"]} & {"success", "failed"}

        return self.until(state, f"{dag_id} {run_id} to end", 150, 0.4).pop()

    def run(self, dag_id, *logical_dates, **body):
        """Runs them side by side, and returns their ids."""
        run_ids = [self.trigger(dag_id, logical_date, **body) for logical_date in logical_dates]
        for run_id in run_ids:
            self.ended(dag_id, run_id)
        return run_ids

    def runs(self, dag_id):
        return list(self.hook.pages(f"{dag_path(dag_id)}/dagRuns", "dag_runs", order_by="logical_date"))

    def states(self, dag_id, run_id):
        return dict(self.hook.run_tasks(dag_id, run_id))

    def pause(self, dag_id, paused=True):
        self.api("PATCH", dag_path(dag_id), json={"is_paused": paused})

    def log(self, dag_id, run_id, task):
        folder = self.stack.home / "logs" / f"dag_id={dag_id}" / f"run_id={run_id}" / f"task_id={task}"
        lines = [line for path in sorted(folder.glob("attempt=?.log")) for line in path.read_text().splitlines()]
        records = [json.loads(line) for line in lines if line.endswith("}")]
        errors = (error["exc_value"] for record in records for error in record.get("error_detail") or ())
        return "\n".join([*(str(record["event"]) for record in records), *errors])

    def checks(self, dag_id, run_id, task):
        return [int(number) for number in re.findall(r"^Check (\d+) of", self.log(dag_id, run_id, task), re.M)]

    # What the tasks wrote

    def mark(self, what, dag_id, *days, task="work", on=True):
        for day in days:
            path = self.stack.home / "work" / f"{dag_id}.{task}.{day:02}.{what}"
            path.touch() if on else path.unlink()

    def rows(self, *dag_ids):
        """In the order in which they were written, as `dag.task.day event`."""
        return [row for row in (self.stack.home / "work/rows").read_text().splitlines() if row.split(".")[0] in dag_ids]

    def days(self, dag_id, event="done", task="work"):
        return [int(row.split(".")[2][:2]) for row in self.rows(dag_id) if re.search(rf"\.{task}\.\d+ {event}$", row)]

    def started(self, dag_id, *days):
        self.until(lambda: set(days) <= set(self.days(dag_id, "start")), f"{dag_id} to start {days}", 120, 0.2)

    # Backfills

    def backfill(self, targets, first, last=None, **request):
        span = {"from": f"2026-03-{first:02}", "to": f"2026-03-{last or first:02}"}
        return self.hook.plugin("POST", "backfills", json={"targets": targets, **span, **request})["id"]

    def status(self, backfill):
        return self.hook.plugin("GET", f"backfills/{backfill}")

    def outcome(self, backfill):
        def ended():
            with suppress(Unavailable, NotFound):
                return not self.status(backfill)["active"]

        self.until(ended, f"the backfill {backfill} to end", 240)
        return self.status(backfill)["state"]

    def reasons(self, backfill):
        return [step["reason"] for step in self.status(backfill)["steps"]]

    def command(self, *arguments, stdin="", seconds=240):
        """`airflow ...` or `airflow-jm ...` in a process of its own."""
        program = (
            [sys.executable, "-m", "airflow"]
            if arguments[0] == "airflow"
            else [sys.executable, "-m", "airflow_jm_provider"]
        )
        return subprocess.run(
            [*program, *map(str, arguments[1:])],
            env=self.stack.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=seconds,
        )
