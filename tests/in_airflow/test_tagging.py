"""The tag in which a DAG tells checkers its timing, and what a checker can tell from a bundle's files."""

from dataclasses import replace
from datetime import timedelta

import pytest
from airflow.dag_processing.dagbag import DagBag

from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.notice_timing import timing_of_notice
from airflow_jm_provider.core.checks.documents import Bundle
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.entry_points.tagging import dag_policy
from airflow_jm_provider.timetable.timing import timing_of_dag
from tests.support import LOADER, files, pipeline, write

PYTHON = """
    import pendulum
    from airflow.sdk import DAG, Asset, CronDataIntervalTimetable, EventsTimetable, Param

    start = pendulum.datetime(2026, 1, 1, tz="Asia/Tokyo")
    params = {"key": "s3cret", "optional": Param(type=["string", "null"])}
    cron = DAG("cron", schedule=CronDataIntervalTimetable("0 2 * * *", "Asia/Tokyo"), start_date=start, tags=["own"])
    manual = DAG("manual", schedule=None, params=params)
    asset = DAG("asset", schedule=[Asset("a")])
    events = DAG("events", schedule=EventsTimetable([start]), start_date=start)
"""


@pytest.fixture
def dags(tmp_path):
    trigger = {"timezone": "+08:00", "startDate": "2026-01-01", "endDate": "2026-02-01", "frequency": "weekly"}
    write(tmp_path / "outside", files(pipeline("far")))
    other = "from airflow_jm_provider import load_airflow_dags\nload_airflow_dags(globals(), '../outside', backfill_dag=False)"
    content = {**files(pipeline("near", trigger=trigger)), "load.py": LOADER, "other.py": other, "python.py": PYTHON}
    root = write(tmp_path / "dags", content)
    bag = DagBag(root, bundle_path=root)
    assert not bag.import_errors
    return bag.dags


def test_the_tag_gives_the_timing_that_the_planner_reads(dags):
    for dag_id in ("near", "far", "cron"):
        told, read = timing_of_notice(Notice.of_tags(dags[dag_id].tags)), timing_of_dag(dags[dag_id])
        assert replace(told, schedule=None) == replace(read, schedule=None, parameters=None)
        assert told.schedule.recent(utcnow(), 3) == read.schedule.recent(utcnow(), 3)
        assert told.schedule.frequency == read.schedule.frequency


def test_the_tag_tells_the_kinds_apart_and_shows_no_default(dags):
    notices = {dag_id: Notice.of_tags(dag.tags) for dag_id, dag in dags.items()}
    assert [notices[dag_id].document for dag_id in ("near", "far", "cron")] == ["inside", "outside", ""]
    assert [notices[dag_id].has_schedule for dag_id in ("manual", "asset", "events")] == [False, False, True]
    assert timing_of_notice(notices["manual"]) is notices["jm_backfill"] is None
    assert timing_of_notice(notices["events"]).schedule.recent(utcnow(), 3) == [dags["events"].start_date]
    assert len(notices["manual"].defaults) == 2 and "s3cret" not in str(dags["manual"].tags)
    before = set(dags["cron"].tags)
    dag_policy(dags["cron"])
    assert dags["cron"].tags == before and "own" in before and len(before) == 2


@pytest.mark.parametrize(
    ("text", "age", "moved"),
    [
        ('with DAG(\n    "feed", schedule=None): pass', 0, True),
        ("DAG_ID = 'feed'", 0, True),
        ("@dag\ndef feed(): pass", 0, True),
        ('CheckerSensor(pipelines=[{"dagId": "feed"}])\nExternalTaskSensor(external_dag_id="feed")', 0, False),
        ("DAG(NAMES[0])", 60, True),
    ],
)
def test_whether_a_python_dag_may_have_moved(tmp_path, text, age, moved):
    bundle = Bundle("dags", None, write(tmp_path, {"new/place.py": text, "packed.zip": b""}))
    assert bundle.may_define("feed", "old/feed.py", utcnow() - timedelta(seconds=age - 1)) is moved
    assert [bundle.has(file) for file in ("old/feed.py", "new/place.py", "packed.zip/dag.py")] == [False, True, True]
