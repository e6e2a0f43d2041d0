"""The watcher on Airflow's own database, with no scheduler. A paused pipeline is the cause."""

from datetime import timedelta

import pytest
import yaml
from airflow.models import DagModel, DagRun, TaskInstance
from airflow.utils.session import create_session
from sqlalchemy import select

from airflow_jm_provider.cli.doctor import _examine_deadline_watch
from airflow_jm_provider.core.cycles.times import DAY, utcnow
from airflow_jm_provider.core.spec.settings import Notifier
from airflow_jm_provider.factory.notifiers import build_destination
from airflow_jm_provider.web import deadline_metrics, deadline_watcher
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.listing import Listing
from airflow_jm_provider.web.watch_health import describe_watch
from tests.in_airflow.stored import OWN_LOADER, airflow_database, change, check, deliver, message_runs
from tests.in_airflow.test_notify import MAIL
from tests.support import pipeline

RUNNING = {"is_paused_upon_creation": False}
PYTHON_DAG = """
import pendulum
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG
from airflow_jm_provider import notify

start = pendulum.now("UTC").add(hours=1).start_of("hour")
with DAG("p", schedule=f"0 {start.hour} * * *", start_date=start, tags=["jm-deadline:2h"]) as dag:
    dag.is_paused_upon_creation = False
notify(dag, SmtpNotifier(to="oncall@example.com"))
"""


@pytest.fixture
def deploy(tmp_path):
    with airflow_database(tmp_path) as store:
        yield store


def project(folder, **spec):
    """Its one pipeline is paused, as Airflow creates it, and is due in a few hours."""
    start = utcnow() + timedelta(hours=1)
    document = pipeline(
        folder, f"0 {start.hour} * * *", trigger={"startDate": f"{start:%Y-%m-%dT%H}:00"}, deadline="2h", **spec
    )
    return {
        f"{folder}/load.py": OWN_LOADER,
        f"{folder}/project.yml": {"defaults": {"notify": MAIL}},
        f"{folder}/{folder}.pipeline.yml": document,
    }


def mail_to(address):
    return {**MAIL, "args": {"to": address}}


def told(*addresses):
    """For each of these mail addresses, the DAGs of each of its messages."""
    check()
    envelopes = [run.conf for run in message_runs()]
    keys = [build_destination(Notifier.model_validate(mail_to(address))).key for address in addresses]
    assert {each["destination"] for each in envelopes} <= set(keys)
    dag_ids = [(each["destination"], {row["dagId"] for row in each["message"]["deadlines"]}) for each in envelopes]
    return [[" ".join(sorted(own)) for destination, own in dag_ids if destination == key] for key in keys]


def doctor_s_fix():
    with create_session() as session:
        visitor = Visitor(None, session)
        visitor.readable = set(session.scalars(select(DagModel.dag_id)))
        return dict(_examine_deadline_watch(describe_watch(visitor)))["messages about deadlines go out"]


def test_without_notify_and_metrics_no_deadline_is_worked_out(deploy, mocker):
    deploy(project("a", notify=[]))
    estimate = mocker.spy(deadline_watcher, "all_deadlines")
    assert check() == [] and not estimate.called


def test_two_loaders_with_one_destination_send_one_message(deploy):
    deploy(project("a") | project("b", waits=["a"], airflow=RUNNING))
    assert check() == check() == ["warning paused a b"]


def test_two_servers_that_check_at_once_queue_one_message(deploy, monkeypatch):
    deploy(project("a"))
    queue = deadline_watcher.queue_message

    def be_overtaken(*arguments):
        monkeypatch.setattr(deadline_watcher, "queue_message", queue)
        assert check() == ["warning paused a"]
        queue(*arguments)

    monkeypatch.setattr(deadline_watcher, "queue_message", be_overtaken)
    assert check() == ["warning paused a"]


def test_a_paused_sender_is_mute(deploy):
    deploy(project("a"))
    change(DagModel, is_paused=True)
    assert check() == []


def test_a_message_whose_loader_has_moved_goes_out_through_the_new_one(deploy):
    deploy(project("a"))
    check()
    [stranded] = message_runs()
    deploy({"a/load.py": "", "a/moved.py": OWN_LOADER})
    assert check() == ["warning paused a"] and message_runs()[0].dag_id != stranded.dag_id


def test_a_document_that_breaks_warns_its_project(deploy):
    deploy(project("a", airflow=RUNNING))
    assert check() == []
    deploy({"a/a.pipeline.yml": "spec: ["})
    assert check() == ["warning broken a"]


@pytest.mark.parametrize("fault", ["timezone: Mars/Base\n", "  owner: [\n", "<<<<<<< HEAD\n", "\towner: tab\n"])
def test_a_project_that_breaks_sends_one_message_to_each_who_asked(deploy, fault):
    documents = {"b": {}, "own": {"notify": mail_to("own")}, "mute": {"notify": []}}
    files = {
        f"a/in/{name}.pipeline.yml": project(name, airflow=RUNNING, **spec)[f"{name}/{name}.pipeline.yml"]
        for name, spec in documents.items()
    }
    settings = yaml.safe_dump({"defaults": {"notify": mail_to("all")}})
    deploy(project("a", airflow=RUNNING) | files | {"a/project.yml": settings})
    assert check() == []
    deploy({"a/project.yml": settings + fault})
    assert told("all", "own") == [["a b"], ["own"]]
    assert message_runs()[0].conf["message"]["causes"][0]["file"] == "project.yml" and doctor_s_fix() is None


def test_a_project_above_the_loader_that_breaks_warns_too(deploy):
    settings = yaml.safe_dump({"defaults": {"notify": MAIL}})
    deploy(project("a", airflow=RUNNING) | {"a/project.yml": "", "project.yml": settings})
    deploy({"project.yml": settings + "timezone: ["})
    assert check() == ["warning broken a"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("type: empty", "type: emty", [[], ["a"]]),
        ("type: empty", "type: [", [[], ["a"]]),
        ("to: own", "too: own", [["a"], []]),
    ],
)
def test_a_document_that_breaks_warns_its_own_destination_or_else_its_project_s(deploy, old, new, expected):
    deploy(files := project("a", airflow=RUNNING, notify=mail_to("own")))
    deploy({"a/a.pipeline.yml": yaml.safe_dump(files["a/a.pipeline.yml"]).replace(old, new)})
    assert told("oncall@example.com", "own") == expected


@pytest.mark.parametrize("file", ["p.py", "b/load.py"])
def test_a_python_file_that_stops_importing_warns_through_another_file_s_sender(deploy, file):
    deploy(project("a", airflow=RUNNING) | project("b", airflow=RUNNING) | {"p.py": PYTHON_DAG})
    deploy({file: "import airflow, dag_helpers_that_are_gone"})
    assert check() == [f"warning broken {file[0]}"] and doctor_s_fix() is None


def test_a_destination_that_was_removed_before_the_file_broke_is_not_told(deploy):
    deploy(project("a", airflow=RUNNING) | {"p.py": PYTHON_DAG})
    change(DagModel, last_parsed_time=utcnow() - DAY)
    deploy({"p.py": PYTHON_DAG.partition("notify(dag")[0]})
    deploy({"p.py": "import airflow, dag_helpers_that_are_gone"})
    assert check() == [] and doctor_s_fix() is None


def test_doctor_and_a_metric_say_when_nobody_can_be_told(deploy, mocker):
    deploy(project("a", airflow=RUNNING) | {"p.py": PYTHON_DAG})
    deploy({"p.py": "import airflow, dag_helpers_that_are_gone", "a/project.yml": "defaults: {notify: ["})
    mocker.patch.object(deadline_watcher, "are_metrics_on", return_value=True)
    gauge = mocker.spy(deadline_metrics.stats, "gauge")
    assert check() == []
    gauge.assert_any_call("jm.notify.unreachable", 2)
    assert doctor_s_fix() == "nobody can be told about a, p; mend the file that holds the `notify`"


@pytest.mark.parametrize("may_read_code", [True, False])
def test_an_address_written_in_place_of_a_notifier_is_shown_only_with_the_file(deploy, mocker, may_read_code):
    bag = deploy(project("a", notify="https://hooks.example.com/s3cret"))
    mocker.patch.object(Visitor, "may_read_code", return_value=may_read_code)
    with create_session() as session:
        visitor = Visitor(None, session)
        visitor.readable = set(bag.dags)
        [broken] = Listing(visitor).broken_files()
    assert "must be an import path" in str(broken) and ("s3cret" in str(broken)) == may_read_code


def test_only_its_destination_s_task_runs_and_a_message_whose_task_was_removed_is_made_anew(deploy):
    deploy(project("a", notify=[MAIL, mail_to("own")]))
    assert told("oncall@example.com", "own") == [["a"], ["a"]]
    with create_session() as session:
        to_run = session.execute(select(TaskInstance.run_id, TaskInstance.task_id).where(TaskInstance.state.is_(None)))
        assert set(to_run) == {(run.run_id, f"send_{run.conf['destination']}") for run in message_runs()}
    change(TaskInstance, TaskInstance.state.is_(None), state="removed")
    deliver()
    assert told("oncall@example.com", "own") == [["a", "a"], ["a", "a"]]


def test_messages_are_removed_after_a_week(deploy):
    deploy(project("a"))
    check()
    change(DagModel, is_paused=False)
    deliver()
    change(DagRun, run_after=utcnow() - timedelta(days=6))
    assert check() == ["warning paused a"]
    change(DagRun, run_after=utcnow() - timedelta(days=8))
    assert check() == []
