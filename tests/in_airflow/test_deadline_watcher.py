"""The watcher on Airflow's own database, with no scheduler. A paused pipeline is the cause."""

import sys
from datetime import timedelta

import pytest
from airflow import settings
from airflow.dag_processing.dagbag import BundleDagBag, sync_bag_to_db
from airflow.models import DagModel, DagRun, import_all_models
from airflow.models.base import Base
from airflow.models.dagbundle import DagBundleModel
from airflow.models.tasklog import LogTemplate
from airflow.utils.session import create_session
from sqlalchemy import select, update

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.notifications.decision import Delays
from airflow_jm_provider.web import deadline_watcher
from airflow_jm_provider.web.deadline_watcher import DeadlineWatcher
from tests.in_airflow.test_notify import MAIL
from tests.support import LOADER, pipeline, write

AT_ONCE = Delays.for_interval(timedelta())
OWN_LOADER = LOADER.replace("globals()", "globals(), backfill_dag=False")


@pytest.fixture
def deploy(tmp_path, monkeypatch):
    """Yields what writes files and stores their DAGs, as the DAG processor does."""

    def store(files):
        root = write(tmp_path / "dags", files)
        bag = BundleDagBag(dag_folder=root, bundle_path=root, bundle_name="main")
        with create_session() as session:
            sync_bag_to_db(bag, "main", None, session=session)
            session.execute(update(DagModel).where(DagModel.dag_id.not_in(bag.dags)).values(is_stale=True))

    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        patch.setattr(settings, "SQL_ALCHEMY_CONN", f"sqlite:///{tmp_path}/airflow.db")
        settings.reconfigure_orm()
        import_all_models()
        Base.metadata.create_all(settings.engine)
        with create_session() as session:
            session.add_all([DagBundleModel(name="main"), LogTemplate(filename="log", elasticsearch_id="log")])
        yield store
    settings.reconfigure_orm()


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


def runs():
    with create_session() as session:
        return session.scalars(select(DagRun).order_by(DagRun.id)).all()


def check(watcher=None):
    """Returns every stored message as its kind, the kind of its cause, and its DAGs."""
    (watcher := watcher or DeadlineWatcher()).check(AT_ONCE)
    assert not watcher.error
    messages = [run.conf["message"] for run in runs()]
    return [
        " ".join([m["kind"], m["causes"][0]["kind"], *sorted({d["dagId"] for d in m["deadlines"]})]) for m in messages
    ]


def change(model, *conditions, **values):
    with create_session() as session:
        session.execute(update(model).where(*conditions).values(**values))


def test_without_notify_and_metrics_no_deadline_is_worked_out(deploy, mocker):
    deploy(project("a", notify=[]))
    estimate = mocker.spy(deadline_watcher, "all_deadlines")
    assert check() == [] and not estimate.called


def test_two_loaders_with_one_destination_send_one_message(deploy):
    deploy(project("a") | project("b", waits=["a"], airflow={"is_paused_upon_creation": False}))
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
    [stranded] = runs()
    deploy({"a/load.py": "", "a/moved.py": OWN_LOADER})
    assert check() == ["warning paused a"] and runs()[0].dag_id != stranded.dag_id


def test_a_document_that_breaks_warns_its_project(deploy):
    deploy(project("a", airflow={"is_paused_upon_creation": False}))
    assert check() == []
    deploy({"a/a.pipeline.yml": "spec: ["})
    assert check() == ["warning broken a"]


def test_messages_are_removed_after_a_week(deploy):
    deploy(project("a"))
    check()
    change(DagModel, is_paused=False)
    change(DagRun, _state="success", run_after=utcnow() - timedelta(days=6))
    assert check() == ["warning paused a"]
    change(DagRun, run_after=utcnow() - timedelta(days=8))
    assert check() == []
