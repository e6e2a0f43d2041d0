"""DAGs and runs in Airflow's own database, with no scheduler, and the watcher's messages about them."""

import sys
from contextlib import contextmanager
from datetime import timedelta

import pytest
from airflow import settings
from airflow.dag_processing.dagbag import BundleDagBag, sync_bag_to_db
from airflow.models import DagModel, DagRun, TaskInstance, import_all_models
from airflow.models.base import Base
from airflow.models.dagbundle import DagBundleModel
from airflow.models.tasklog import LogTemplate
from airflow.utils.session import create_session
from sqlalchemy import select, update

from airflow_jm_provider.core.notifications.decision import Delays
from airflow_jm_provider.web.deadline_watcher import DeadlineWatcher
from tests.support import LOADER, write

OWN_LOADER = LOADER.replace("globals()", "globals(), backfill_dag=False")
IS_MESSAGE = DagRun.dag_id.startswith("jm_notify.")


@contextmanager
def airflow_database(directory):
    """Yields what writes files and stores their DAGs, as the DAG processor does."""

    def store(files):
        root = write(directory / "dags", files)
        bag = BundleDagBag(dag_folder=root, bundle_path=root, bundle_name="main")
        with create_session() as session:
            sync_bag_to_db(bag, "main", None, session=session)
            session.execute(update(DagModel).where(DagModel.dag_id.not_in(bag.dags)).values(is_stale=True))
        return bag

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        patch.setattr(settings, "SQL_ALCHEMY_CONN", f"sqlite:///{directory}/airflow.db")
        patch.setenv("AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL", "0")
        settings.reconfigure_orm()
        import_all_models()
        Base.metadata.create_all(settings.engine)
        with create_session() as session:
            session.add_all([DagBundleModel(name="main"), LogTemplate(filename="log", elasticsearch_id="log")])
        yield store
    settings.reconfigure_orm()


def change(model, *conditions, **values):
    with create_session() as session:
        session.execute(update(model).where(*conditions).values(**values))


def message_runs():
    with create_session() as session:
        return session.scalars(select(DagRun).where(IS_MESSAGE).order_by(DagRun.id)).all()


def deliver():
    """Ends each message's run as its task would."""
    change(DagRun, IS_MESSAGE, _state="success")
    change(TaskInstance, TaskInstance.dag_id.startswith("jm_notify."), TaskInstance.state.is_(None), state="success")


def check():
    """Returns every stored message as its kind, the kind of its cause, and its DAGs."""
    (watcher := DeadlineWatcher()).check(Delays.for_interval(timedelta()))
    assert not watcher.error
    messages = [run.conf["message"] for run in message_runs()]
    return [
        " ".join([m["kind"], m["causes"][0]["kind"], *sorted({d["dagId"] for d in m["deadlines"]})]) for m in messages
    ]
