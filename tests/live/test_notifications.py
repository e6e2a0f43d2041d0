"""Messages and metrics about deadlines, from a real Airflow to a local mail server and a StatsD socket."""

import json
import re
import shlex
import socket
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from itertools import pairwise

import pytest
import yaml

from airflow_jm_provider.core.cycles.times import utcnow
from tests.live.harness import NOT_YET
from tests.mailbox import SMTP_NOTIFIER, mailbox
from tests.support import files, pipeline

CHECK_SECONDS = 2
CHAIN = ("told_feed", "told_clean", "told_model", "told_report")
#: Three past nights, on which the model took an hour and the rest ten seconds each.
HISTORY = """
import sys
from datetime import datetime, timedelta
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType
from airflow_jm_provider.web.store.cycle_runs import latest_dag

with create_session() as session:
    for days in (3, 2, 1):
        fire = ended = datetime.fromisoformat(sys.argv[1]) - timedelta(days)
        for dag_id in sys.argv[2:]:
            run = latest_dag(session, dag_id).create_dagrun(
                run_id=f"scheduled__{fire.isoformat()}", logical_date=fire, data_interval=(fire, fire), run_after=fire,
                run_type="scheduled", triggered_by=DagRunTriggeredByType.TIMETABLE, state="success", session=session,
            )
            began, ended = ended, ended + timedelta(seconds=3600 if dag_id == "told_model" else 10)
            run.start_date, run.end_date = fire, ended
            for task in run.get_task_instances(session=session):
                task.state, task.try_number = "success", 1
                task.start_date, task.end_date = (began, ended) if task.task_id == "work" else (fire, began)
"""
PYTHON_DAG = """
import os, pathlib, pendulum
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.providers.standard.operators.bash import BashOperator
from airflow_jm_provider import notify

def pager(context):
    work = pathlib.Path(os.environ["AIRFLOW_HOME"], "work")
    if not (work / "pager.tried").exists():
        (work / "pager.tried").touch()
        raise ConnectionError("the pager is down")
    with (work / "pager").open("a") as pages:
        print(context["jm"]["kind"], file=pages)

with DAG("told_python", schedule="{cron}", start_date=pendulum.parse("{fire}"), tags=["jm-deadline:2h"]) as dag:
    BashOperator(task_id="work", bash_command='test -e "$AIRFLOW_HOME/work/told_python.mended"', owner="pat")
notify(dag, SmtpNotifier(to="python@example.com", smtp_conn_id="told_mail"), pager)
"""
STUCK_DAGS = """
import os, pathlib, pendulum, time
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import BaseNotifier
from airflow_jm_provider import notify

class Stuck(BaseNotifier):
    def __init__(self, url):
        super().__init__()
        self.url = url

    def notify(self, context):
        self.log.info("Posting to %s", self.url)
        while not pathlib.Path(os.environ["AIRFLOW_HOME"], "work", "told_stuck.mended").exists():
            time.sleep(0.5)

stuck, start = Stuck("https://hooks.example.com/s3cret-path"), pendulum.parse("{fire}")
for n in range(4):
    paused = dict(schedule="{cron}", start_date=start, is_paused_upon_creation=True, tags=["jm-deadline:2h"])
    with DAG(f"told_paused_{{n}}", **paused) as dag:
        BashOperator(task_id="work", bash_command="true")
    notify(dag, stuck, SmtpNotifier(to="beside@example.com", smtp_conn_id="told_mail"))
"""


class Watched:
    """The shared Airflow, with an API server that checks the deadlines often and reports to a StatsD socket."""

    def __init__(self, airflow, mails, statsd):
        self.airflow, self.mails, self.statsd = airflow, mails, statsd
        self.fire = utcnow().replace(second=0, microsecond=0)
        self.cron = f"{self.fire.minute} {self.fire.hour} * * *"
        self.settings = {
            "AIRFLOW__JM__DEADLINE_CHECK_INTERVAL": str(CHECK_SECONDS),
            "AIRFLOW__METRICS__STATSD_ON": "True",
            "AIRFLOW__METRICS__STATSD_HOST": "127.0.0.1",
            "AIRFLOW__METRICS__STATSD_PORT": str(statsd.getsockname()[1]),
            "AIRFLOW__METRICS__METRICS_ALLOW_LIST": r"^jm\.",
        }

    def restart(self, *names):
        stack = self.airflow.stack
        for name in names:
            stack.stop(name, grace=0)
        for name in names:
            stack.launch(name, environment=self.settings if name == "api-server" else None)
        self.airflow.until(stack.is_healthy, "Airflow to restart")

    def mails_to(self, address, count):
        def arrived():
            own = [(subject, body) for to, subject, body in self.mails if to == address]
            return own if len(own) >= count else None

        return self.airflow.until(arrived, f"mail {count} to {address}")

    def gauges_after(self, checks):
        """Waits for so many further checks, and returns the gauges as the last one left them."""
        self.statsd.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                self.statsd.recv(4096)
        self.statsd.settimeout(120)
        gauges = {}
        while checks >= 0:
            for name, value in re.findall(r"^airflow\.jm\.(\S+):(-?\d+)\|g$", self.statsd.recv(4096).decode(), re.M):
                gauges[name] = int(value)
                checks -= name == "deadlines.on_time"
        return gauges

    def sender(self, folder):
        dags = self.airflow.hook.pages("dags", "dags", tags="jm-notify", order_by="dag_id")
        [dag_id] = [dag["dag_id"] for dag in dags if dag["relative_fileloc"] == f"{folder}/load.py"]
        return dag_id

    def queued_kinds(self, folder):
        return sorted(run["conf"]["message"]["kind"] for run in self.airflow.runs(self.sender(folder)) if run["conf"])

    def doctor(self):
        checks = json.loads(self.airflow.command("airflow-jm", "doctor", "-o", "json").stdout)["checks"]
        return {check["check"]: check["fix"] for check in checks}


@pytest.fixture(scope="module")
def watched(airflow):
    with mailbox() as (connection, mails), socket.socket(type=socket.SOCK_DGRAM) as statsd:
        statsd.bind(("127.0.0.1", 0))
        airflow.connect("told_mail", connection)
        airflow.connect("told_files", {"conn_type": "fs"})
        watched = Watched(airflow, mails, statsd)
        watched.restart("api-server")
        # Its task fails while the first test runs, which saves the second from waiting for that.
        python = PYTHON_DAG.format(cron=watched.cron, fire=watched.fire.isoformat())
        airflow.deploy("told_python", {"load.py": python})
        yield watched
        watched.settings = None
        watched.restart("api-server")


def chain(watched, arrival, trigger, **report):
    sensor = "airflow.providers.standard.sensors.filesystem.FileSensor"
    args = {"filepath": str(arrival), "fs_conn_id": "told_files", "deferrable": True, "poke_interval": 1}
    shared = {"cron": watched.cron, "trigger": {**trigger, "timezone": "UTC"}}
    feed = pipeline(
        CHAIN[0],
        activities=[{"name": "work", "type": "operator", "class": sensor, "args": args}],
        owner="fay",
        **shared,
    )
    waiting = {**shared, "checkIntervalInSeconds": 6, "maxCheckTimes": 5000, "deferrable": True}
    rest = [pipeline(name, waits=[before], **waiting) for before, name in pairwise(CHAIN)]
    rest[-1]["spec"].update(report)
    return files(feed, *rest)


def test_a_slow_feed_three_levels_up_sends_one_warning_and_one_all_clear_across_restarts(watched):
    airflow, arrival = watched.airflow, watched.airflow.stack.home / "work" / "told_feed.csv"
    airflow.deploy("told", chain(watched, arrival, NOT_YET))
    command = [sys.executable, "-c", HISTORY, watched.fire.isoformat(), *CHAIN]
    subprocess.run(command, env=airflow.stack.environment, check=True, timeout=180)
    # It has half a minute to spare. Tonight's model takes no time, so it is in time however slow this machine is.
    deadline = utcnow().replace(microsecond=0) + timedelta(hours=1, seconds=70)
    report = {
        "deadline": f"{(deadline - watched.fire).total_seconds():.0f}s",
        "notify": {"class": SMTP_NOTIFIER, "args": {"to": "oncall@example.com", "smtp_conn_id": "told_mail"}},
    }
    airflow.deploy("told", chain(watched, arrival, {"startDate": "2020-01-01"}, **report))

    [(subject, body)] = watched.mails_to("oncall@example.com", 1)
    assert utcnow() < deadline
    assert subject == "Deadline at risk: told_report, because of told_feed"
    assert "Owner of `told_feed`: fay" in body and f"due {deadline:%Y-%m-%d %H:%M} UTC" in body
    assert f"{airflow.stack.url}/plugin/jm#/deadlines?select=told_report" in body and "repair" not in body
    gauges = watched.gauges_after(1)
    assert gauges["deadlines.at_risk"] >= 1 and gauges["deadline_slack.told_report"] < 0

    def is_at_rest():
        """A task that is running would be killed with the scheduler."""
        path, states = "dags/~/dagRuns/~/taskInstances", ["scheduled", "queued", "running"]
        busy = airflow.hook.pages(path, "task_instances", state=states, order_by="id")
        return not any(each["dag_id"].startswith(("told_", "jm_notify.")) for each in busy)

    airflow.until(is_at_rest, "every task to be deferred")
    watched.restart("triggerer", "api-server", "scheduler")
    watched.gauges_after(3)
    assert watched.queued_kinds("told") == ["warning"]

    arrival.touch()
    assert watched.mails_to("oncall@example.com", 2)[1][0] == "All clear: told_report"
    assert airflow.ended("told_report", f"scheduled__{watched.fire.isoformat()}") == "success"
    assert watched.gauges_after(3)["deadline_slack.told_report"] > 0
    assert watched.queued_kinds("told") == ["clear", "warning"]
    assert len(watched.mails_to("oncall@example.com", 2)) == 2


@pytest.fixture(scope="module")
def stuck(watched):
    """Four messages to a notifier that hangs. Its minute passes while the tests before its own run."""
    dags = STUCK_DAGS.format(cron=watched.cron, fire=watched.fire.isoformat())
    watched.airflow.deploy("told_stuck", {"load.py": dags})
    yield watched.sender("told_stuck")
    watched.airflow.deploy("told_stuck", {"load.py": 'dag = DAG("told_stuck")'})


@pytest.mark.usefixtures("stuck")
def test_a_project_that_breaks_is_told_through_its_own_notify(watched):
    airflow, args = watched.airflow, {"to": "project@example.com", "smtp_conn_id": "told_mail"}
    settings = {"defaults": {"notify": {"class": SMTP_NOTIFIER, "args": args}}}
    start = utcnow() + timedelta(hours=2)
    shared = {"cron": f"0 {start.hour} * * *", "trigger": {"startDate": f"{start:%Y-%m-%dT%H}:00"}, "deadline": "1h"}
    documents = files(pipeline("told_a", **shared), pipeline("told_b", **shared))
    airflow.deploy("told_project", {**documents, "project.yml": settings})

    def is_dropped():
        """Airflow drops a DAG at a parse some seconds after its last one, and this Airflow parses only on a change."""
        airflow.deploy("told_project", {"project.yml": yaml.safe_dump(settings) + "timezone: ["})
        return airflow.api("GET", "dags/told_b")["is_stale"]

    airflow.until(is_dropped, "Airflow to drop the pipelines")
    [(subject, _)] = watched.mails_to("project@example.com", 1)
    assert subject == "Deadline at risk: told_a, told_b, because of project.yml"
    # The other tests of this Airflow must find no broken file and no deadline.
    documents = files(*(pipeline(name, trigger=NOT_YET) for name in ("told_a", "told_b")))
    airflow.deploy("told_project", {**documents, "project.yml": ""})


def test_a_python_dag_s_failure_is_mended_by_the_command_in_its_mail_and_a_failing_destination_repeats_no_other(
    watched,
):
    airflow, work = watched.airflow, watched.airflow.stack.home / "work"
    [(subject, body)] = watched.mails_to("python@example.com", 1)
    assert subject == "Deadline at risk: told_python" and "pat" in body
    (work / "told_python.mended").touch()
    repair = airflow.command(*shlex.split(re.search("<code>(.*)</code>", body)[1]), "--yes")
    assert repair.returncode == 0, repair.stdout + repair.stderr
    assert watched.mails_to("python@example.com", 2)[1][0] == "All clear: told_python"
    airflow.until(lambda: (work / "pager").exists() and "clear" in (work / "pager").read_text(), "the pager")

    sender = watched.sender("told_python")
    assert airflow.ended(sender, airflow.trigger(sender, None)) == "success"
    assert (work / "pager").read_text().split() == ["warning", "clear", "test"]
    assert [subject for subject, _ in watched.mails_to("python@example.com", 3)][2:] == [
        "Test of deadline messages: told_python"
    ]

    airflow.pause(sender)
    checks = watched.doctor()
    airflow.pause(sender, False)
    assert checks["the API server checks the deadlines"] is None
    assert checks["messages about deadlines go out"] == f"run `airflow dags unpause {sender}`"


def test_a_notifier_that_hangs_is_stopped_and_holds_up_no_other(watched, stuck):
    airflow = watched.airflow

    def tasks(name):
        found = airflow.hook.pages(f"dags/{stuck}/dagRuns/~/taskInstances", "task_instances", order_by="id")
        return [each for each in found if each["task_display_name"] == name and each["state"] != "skipped"]

    def logs():
        return "".join(airflow.log(stuck, each["dag_run_id"], each["task_id"]) for each in tasks("Stuck"))

    watched.mails_to("beside@example.com", 4)
    airflow.until(lambda: "Timeout, PID" in logs(), "the time limit", 150)
    assert len(tasks("Stuck")) == 4 and sum(each["state"] == "running" for each in tasks("Stuck")) <= 2
    assert "Posting to https://hooks.example.com***" in logs() and "s3cret" not in logs()
    (airflow.stack.home / "work" / "told_stuck.mended").touch()
    airflow.until(lambda: {each["state"] for each in tasks("Stuck")} == {"success"}, "the next tries", 150)
