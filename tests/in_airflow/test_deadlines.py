"""Deadlines of Python DAGs, across every kind of link, and the usual times that Airflow's database gives."""

from datetime import timedelta
from uuid import uuid4

import pytest
from airflow.models import import_all_models
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import create_engine, insert
from sqlalchemy.orm import Session

from airflow_jm_provider.core.cycles.times import DAY, utcnow
from airflow_jm_provider.core.deadlines.selection import unusable_deadlines
from airflow_jm_provider.web.store.usual_times import read_usual_times
from tests.estate import HEAD
from tests.in_airflow.links import catalog_from
from tests.support import catalog_of, files, pipeline
from tests.unit.nights import Fate
from tests.unit.test_deadlines import HOURS, answer, at, nights_of

DAGS = """
from airflow_jm_provider import CheckerSensor

ROWS, SINCE = Asset("rows"), {"start_date": pendulum.datetime(2026, 3, 1)}
DUE = {"tags": ["jm-deadline:04:00"], **SINCE}
with DAG("feed", schedule="0 2 * * *", **SINCE):
    EmptyOperator(task_id="load", outlets=[ROWS]) >> TriggerDagRunOperator(task_id="go", trigger_dag_id="triggered")
with DAG("triggered", schedule=None, **DUE):
    EmptyOperator(task_id="work")
with DAG("by_asset", schedule=[ROWS], **DUE):
    EmptyOperator(task_id="work")
with DAG("sensing", schedule="0 2 * * *", **DUE):
    ExternalTaskSensor(task_id="wait", external_dag_id="feed", external_task_id="load") >> EmptyOperator(task_id="work")
with DAG("checking", schedule="0 2 * * *", tags=["jm-deadline:2h"], **SINCE):
    CheckerSensor(task_id="wait", pipelines=["feed"], check_interval_in_seconds=120) >> EmptyOperator(task_id="work")

typo = DAG("typo", schedule="0 2 * * *", tags=["jm-deadline:8am"], **SINCE)
early = DAG("early", schedule="0 9 * * *", tags=["jm-deadline:08:00"], **SINCE)
twice = DAG("twice", schedule="0 2 * * *", tags=["jm-deadline:1h", "jm-deadline:2h"], **SINCE)
unscheduled = DAG("unscheduled", schedule=None, tags=["jm-deadline:1h"], **SINCE)
"""
UNUSED = {"hostname": "", "unixname": "", "queue": "", "priority_weight": 1, "executor_config": {}}


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    return catalog_from(tmp_path_factory.mktemp("dags"), {"dags.py": HEAD + DAGS})


def outcomes(world, now):
    rows = answer(world, now)["deadlines"]
    return {
        row["dagId"]: (row["state"], row["cause"] and f"{row['cause']['dagId']} {row['cause']['kind']}") for row in rows
    }


def every(state, cause=None):
    return dict.fromkeys(("triggered", "by_asset", "sensing", "checking"), (state, cause))


def test_every_kind_of_link_carries_the_estimate(catalog):
    world = nights_of(catalog, usually={"feed__go": Fate(0)})
    for now in (at("22:00", -1), "02:05", "02:15", "03:00"):
        rows = answer(world, now)["deadlines"]
        assert [(row["estimate"][11:16], [leg["dagId"] for leg in row["path"]]) for row in rows] == [
            ("02:20", ["feed", name]) for name in ("by_asset", "checking", "sensing", "triggered")
        ]


def test_every_kind_of_link_carries_a_risk(catalog):
    assert outcomes(nights_of(catalog, feed__load=Fate(fails_after=60)), "02:30") == every("atRisk", "feed failed")
    slow = nights_of(catalog, feed__load=Fate(3 * HOURS))
    assert outcomes(slow, "02:20") == every("onTime")
    assert outcomes(slow, "03:45") == every("atRisk", "feed slow")
    assert outcomes(slow, "07:00") == every("missed", "feed late")
    paused = nights_of(catalog)
    paused.pauses["feed"].append((at("00:00").timestamp(), at("12:00").timestamp()))
    assert outcomes(paused, "01:00") == outcomes(paused, "03:00") == every("atRisk", "feed paused")


def test_a_tag_that_cannot_be_used_is_reported(catalog):
    early, twice, typo, unscheduled = sorted(unusable_deadlines(catalog.pipelines.values()))
    assert "`early` is not watched: the deadline `08:00` is not after the firing at 09:00" in early
    assert "keep one" in twice and "`8am` is not a deadline" in typo and "give it a time schedule" in unscheduled


@pytest.fixture
def history(folder):
    """Adds past runs of the daily pipeline `a` to a database, and gives its usual times."""
    own = catalog_of(folder(files(pipeline("a"))))["a"]
    engine = create_engine("sqlite://")
    import_all_models()
    DagRun.metadata.create_all(engine, [DagRun.__table__, TaskInstance.__table__])

    def add(days_ago, takes, tries=1, started=None, **run):
        for days in days_ago:
            fire = own.schedule.at_or_before(utcnow() - DAY * days)
            start = started or fire + timedelta(seconds=2)
            shared = {"dag_id": "a", "run_id": str(days), "start_date": start, "end_date": start + timedelta(0, takes)}
            values = {"logical_date": fire, "run_after": fire, "run_type": "scheduled", "state": "success", **run}
            session.execute(insert(DagRun.__table__).values(**shared, **values, log_template_id=1))
            task = {"task_id": "work", "state": "success", "try_number": tries, "operator": "Shell", "pool": ""}
            session.execute(insert(TaskInstance.__table__).values(**shared, **task, id=uuid4(), **UNUSED))
        return read_usual_times(session, [own]).get("a")

    with Session(engine) as session:
        yield add


def test_only_ordinary_recent_runs_make_the_usual_times(history):
    assert history(range(100, 110), 1) is None  # too old
    assert history(range(1, 4), 2, state="failed") is None
    assert history(range(4, 7), 3, tries=0) is None  # marked
    assert history(range(7, 12), 4, run_type="backfill", started=utcnow() - DAY) is None  # one batch
    usual = history(range(12, 15), 5, clear_number=1)
    assert (usual.seconds_of("work"), usual.ends_after) == (5, None)
    usual = history(range(15, 18), 60)
    assert (usual.seconds_of("work"), usual.starts_after, usual.ends_after) == (60, 2, 62)
