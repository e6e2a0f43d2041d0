"""In three places we do by ourselves what Airflow seems to offer.

Each has a test that our way still works on this Airflow, and the two that exist because Airflow's way falls short have
a test that it still does. If one of the latter fails, Airflow has improved and our code can go.
"""

import copy
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest
from airflow.cli import cli_parser
from airflow.cli.commands import standalone_command
from airflow.models.dag import DagModel
from airflow.models.dagbundle import DagBundleModel
from airflow.utils.db import DBLocks, create_global_lock
from airflow.utils.serve_logs.core import serve_logs
from sqlalchemy import create_engine, insert, select
from sqlalchemy.orm import Session

from airflow_jm_provider import load_airflow_dags
from airflow_jm_provider.cli.stack import COMPONENTS
from airflow_jm_provider.factory import tasks
from airflow_jm_provider.web.store.backfills import Backfills
from tests.support import files, pipeline, scratch_database

# --- factory/copying.py makes tasks without Airflow's constructor

ACTIVITIES = {
    "shell": [{"command": "first"}, {"command": "second", "env": {"A": "1"}, "description": "The second."}],
    "sql": [{"sql": "SELECT 1", "connection": "one"}, {"sql": "SELECT 2", "connection": "two"}],
    "python": [{"callable": "m.first"}, {"callable": "m.second", "args": {"a": [1]}}],
    "empty": [{"description": "The first."}, {}],
}
#: The constructor's record of its arguments. Airflow reads it only for settings that a copy shares with its original.
ARGUMENTS = "_BaseOperator__init_kwargs"


@pytest.mark.parametrize("kind", ACTIVITIES)
def test_a_copied_task_has_the_state_that_the_constructor_gives(folder, mocker, kind):
    activities = [{"name": name, "type": kind, **own} for name, own in zip("ab", ACTIVITIES[kind], strict=True)]
    settings = {"parameters": [{"name": "p", "default": "1"}], "retryPolicy": {"maxRetries": 2, "timeoutSeconds": 9}}
    add_copy = mocker.spy(tasks, "add_copy")

    def load(name, activities):
        path = folder(files(pipeline("p", activities=activities, **settings)), name)
        return load_airflow_dags({}, path, backfill_dag=False)["p"].tasks

    def state(task):
        values = {**vars(task), "params": dict(task.params), "retry_policy": repr(vars(task.retry_policy))}
        return {name: value for name, value in values.items() if name not in (ARGUMENTS, "_dag", "task_group")}

    def shared(one, other):
        return {
            name for name, value in vars(one).items() if value is vars(other)[name] and copy.copy(value) is not value
        }

    original, copied = load("copied", activities)
    assert add_copy.call_count == 1
    # Tasks with different retry policies are not copied from each other.
    first, constructed = load("constructed", [{**activities[0], "retryPolicy": {"maxRetries": 3}}, activities[1]])
    assert add_copy.call_count == 1
    assert state(copied) == state(constructed)
    assert state(copied.prepare_for_execution()) == state(constructed.prepare_for_execution())
    assert state(copy.deepcopy(copied)) == state(copy.deepcopy(constructed))
    assert shared(original, copied) <= shared(first, constructed)


# --- cli/stack.py starts the processes that `airflow standalone` would


@pytest.fixture
def standalone_commands(mocker):
    """The arguments of each process that `airflow standalone` starts. None is started here."""
    process, standalone = mocker.patch.object(standalone_command, "SubCommand"), standalone_command.StandaloneCommand()
    for step in ("calculate_env", "find_user_info", "initialize_database"):
        mocker.patch.object(standalone, step)
    mocker.patch.object(standalone, "update_output", side_effect=KeyboardInterrupt)
    mocker.patch.object(standalone_command, "logging")
    standalone.run()
    return {call.kwargs["name"]: call.kwargs["command"] for call in process.call_args_list}


def serves_logs(command):
    return getattr(cli_parser.get_parser().parse_args(command), "skip_serve_logs", True) is False


def test_the_demo_starts_the_same_components_as_standalone_without_their_log_servers(standalone_commands):
    assert COMPONENTS.keys() == standalone_commands.keys()
    assert not any(map(serves_logs, COMPONENTS.values()))


def test_standalone_still_serves_logs_on_every_interface(standalone_commands, mocker):
    assert [name for name, command in standalone_commands.items() if serves_logs(command)] == ["scheduler", "triggerer"]
    listen = mocker.patch("uvicorn.run")
    mocker.patch("setproctitle.setproctitle")
    serve_logs()
    assert listen.call_args.kwargs["host"] == ""


# --- Backfills.lock writes to a row of `dag_bundle`


@contextmanager
def bundle_table(kind, directory):
    """An engine on a new database that has Airflow's `dag_bundle`, with two rows."""
    url = {
        "sqlite": "sqlite:///{host}?timeout=60",
        "postgres": "postgresql+psycopg://{login}@{host}/{schema}",
        "mysql": "mysql://{login}@{host}/{schema}",
    }
    with scratch_database(kind, directory) as connection:
        engine = create_engine(url[kind].format(**connection))
        DagBundleModel.__table__.create(engine)
        with engine.begin() as database:
            database.execute(insert(DagBundleModel), [{"name": "dags-folder"}, {"name": "other"}])
        yield engine
        engine.dispose()


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mysql"])
def test_the_lock_holds_a_second_request_back_and_changes_nothing(kind, tmp_path, mocker):
    mocker.patch.object(Backfills, "__init__", lambda self, session: setattr(self, "session", session))
    with (
        bundle_table(kind, tmp_path) as engine,
        ThreadPoolExecutor() as pool,
        Session(engine) as second,
        Session(engine) as first,
    ):
        rows = select(DagBundleModel.__table__).order_by(DagBundleModel.name)
        before = first.execute(rows).all()
        Backfills(first).lock()
        waiting = pool.submit(Backfills(second).lock)
        assert not wait([waiting], timeout=0.5).done
        first.commit()
        waiting.result(timeout=60)
        assert second.execute(rows).all() == before


def test_there_is_a_row_to_lock_whenever_there_is_a_dag():
    bundle = DagModel.__table__.c.bundle_name
    assert not bundle.nullable and bundle.references(DagBundleModel.__table__.c.name)


def test_airflows_own_lock_still_does_nothing_on_sqlite(tmp_path):
    with (
        bundle_table("sqlite", tmp_path) as engine,
        Session(engine) as first,
        Session(engine) as second,
        create_global_lock(first, DBLocks.MIGRATIONS, lock_timeout=1),
        create_global_lock(second, DBLocks.MIGRATIONS, lock_timeout=1),
    ):
        assert not first.in_transaction() and not second.in_transaction()
