"""Bad nights from the database to the message: the real estimator, the watcher, and the `repair` that it offers."""

import sys
from datetime import timedelta

import pytest
from airflow.models import DagModel, DagRun
from airflow.models.backfill import Backfill
from airflow.models.serialized_dag import SerializedDagModel
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import select

from airflow_jm_provider.cli.local_reader import LocalReader
from airflow_jm_provider.core.cycles import times
from airflow_jm_provider.core.cycles.times import DAY, MINUTE
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.notifications.message import Envelope
from airflow_jm_provider.core.notifications.wording import word_message
from airflow_jm_provider.web.app import app
from airflow_jm_provider.web.store import world
from airflow_jm_provider.web.store.catalog import load_definitions
from airflow_jm_provider.web.store.cycle_runs import latest_dag
from airflow_jm_provider.web.store.marks import mark_cycle
from tests.estate import HEAD
from tests.in_airflow.stored import OWN_LOADER, airflow_database, change, check, deliver, message_runs
from tests.in_airflow.test_notify import MAIL
from tests.retail import field, table
from tests.support import files, pipeline, utc

WORK = 10 * MINUTE


def at(moment):
    """A clock time is on 10 March 2026."""
    return utc(moment if "T" in moment else f"2026-03-10T{moment}")


class Night:
    """Pipelines whose runs a test writes. A usual run works for ten minutes from its firing."""

    def __init__(self, store):
        self.store, self.now, self.told = store, None, 0

    def begin(self, now, *documents, history=4 * DAY, more=None):
        self.now = at(now)
        self.deploy(*documents, more=more)
        self.since = self.now - history
        self.run_as_usual(now)

    def deploy(self, *documents, more=None):
        self.store(
            {"load.py": OWN_LOADER, "project.yml": {"defaults": {"notify": MAIL}}, **files(*documents), **(more or {})}
        )
        change(DagModel, is_paused=False, next_dagrun=None)
        change(SerializedDagModel, SerializedDagModel.last_updated > self.now, last_updated=self.now)
        with create_session() as session:
            self.catalog = load_definitions(session)[0].catalog(session)

    def run_as_usual(self, until, but=()):
        """Gives each scheduled cycle that has fired since the last call a usual run."""
        for each in self.catalog.pipelines.values():
            is_scheduled = each.timing and not each.is_set_off and each.dag_id not in but
            for fire in each.schedule.firings(self.since, at(until)) if is_scheduled else ():
                self.run(each.dag_id, fire)
        self.since = self.now = at(until)

    def run(self, dag_id, fire, state="success", began=None, **tasks):
        """Writes or rewrites a cycle's run. A task that is not named has the state of the run, or of a passed wait."""
        fire = at(fire) if isinstance(fire, str) else fire
        began, logical = at(began) if began else fire, self.catalog[dag_id].timing.logical_date(fire)
        with create_session() as session:
            run = session.scalar(select(DagRun).filter_by(dag_id=dag_id, logical_date=logical))
            run = run or latest_dag(session, dag_id).create_dagrun(
                run_id=f"scheduled__{fire.isoformat()}",
                logical_date=logical,
                data_interval=(logical, fire),
                run_after=fire,
                run_type="scheduled",
                triggered_by=DagRunTriggeredByType.TIMETABLE,
                state="running",
                session=session,
            )
            run.clear_number, run.state = int(began > fire), state
            run.start_date, run.end_date = began, None if state == "running" else began + WORK
            for task in run.get_task_instances(session=session):
                is_wait = task.task_id.startswith("wait")
                task.state, task.try_number = tasks.get(task.task_id, "success" if is_wait else state), 1
                has_started = task.state not in (None, "upstream_failed")
                task.start_date = began if has_started else None
                task.end_date = began + WORK * (not is_wait) if task.state in ("success", "failed") else None

    def messages(self, now):
        """The messages that a check at this time sends, in words."""
        self.now = at(now)
        check()
        deliver()
        new, self.told = message_runs()[self.told :], len(message_runs())
        self.said = [word_message(Envelope.model_validate(run.conf).message, "") for run in new]
        return [each.subject for each in self.said]

    def repaired(self):
        """The cycles that the last message's command reruns."""
        *targets, _, first, _, last = self.said[-1].repair.split()[2:]
        body = {"targets": targets, "from": first, "to": last}
        plan = LocalReader().plugin("POST", "repair", params={"dryRun": True}, json=body)
        return sorted(f"{s['dagId']} {s['fireTime'][5:16]}" for s in plan["steps"])


@pytest.fixture
def night(tmp_path, monkeypatch):
    with airflow_database(tmp_path) as store:
        night = Night(store)
        monkeypatch.setattr(app, "dependency_overrides", {})
        monkeypatch.setattr("logging.disable", lambda level: None)
        for name, module in list(sys.modules.items()):
            if name.startswith("airflow_jm_provider.web.") and vars(module).get("utcnow") is times.utcnow:
                monkeypatch.setattr(module, "utcnow", lambda: night.now)
        yield night


FEED = pipeline("feed", "0 1 * * *")
REPORT = pipeline("report", "0 6 * * *", waits=["feed"], deadline="08:00")
USERS = table("users", "dimension", ["id"], [field("id", "u.id")], [{"name": "u", "table": "ods"}], cron="0 1 * * *")
MAILING = pipeline("mailing", "0 6 * * *", waits=["users"], deadline="08:00")


def test_an_hour_that_fails_warns_of_tomorrow_s_report(night):
    night.begin("09:30", pipeline("feed", "0 * * * *"), REPORT)
    assert night.messages("09:30") == []
    night.run("feed", "09:00", "failed")
    assert night.messages("09:31") == ["Deadline at risk: report, because of feed"]
    assert night.repaired() == ["feed 03-10T09:00"]
    night.run("feed", "09:00", began="09:35")
    assert night.messages("09:50") == ["All clear: report"]


def test_a_day_that_failed_weeks_ago_warns_of_the_monthly_close(night):
    night.begin(
        "2026-03-31T12:00", FEED, pipeline("close", "0 6 1 * *", waits=["feed"], deadline="08:00"), history=32 * DAY
    )
    night.run("feed", "01:00", "failed")
    assert night.messages("2026-03-31T12:01") == ["Deadline at risk: close, because of feed"]
    assert night.repaired() == ["feed 03-10T01:00"]


def test_zones_and_a_clock_change(night):
    feed = pipeline("feed", "0 9 * * *", trigger={"timezone": "Asia/Shanghai"})
    report = pipeline(
        "report", "30 2 * * *", waits=["feed"], trigger={"timezone": "America/New_York"}, deadline="04:00"
    )
    night.begin("2026-03-08T02:00", feed, report)
    night.run("feed", "2026-03-08T01:00", "failed")
    assert night.messages("2026-03-08T02:01") == ["Deadline at risk: report, because of feed"]
    assert "due 2026-03-08 04:00 UTC-04:00" in night.said[0].text
    assert night.repaired() == ["feed 03-08T09:00"]


@pytest.mark.parametrize("name", ["by_asset", "sensing", "triggered"])
def test_a_new_python_dag_behind_an_asset_a_sensor_or_a_trigger(night, name):
    dags = """
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow_jm_provider import notify

ROWS, SINCE = Asset("rows"), {"start_date": pendulum.datetime(2026, 3, 10)}
with DAG("feed", schedule="0 22 * * *", **SINCE):
    EmptyOperator(task_id="load", outlets=[ROWS]) >> TriggerDagRunOperator(task_id="go", trigger_dag_id="triggered")
schedule = {"triggered": None, "by_asset": [ROWS], "sensing": "0 22 * * *"}[NAME]
with DAG(NAME, schedule=schedule, tags=["jm-deadline:" + ("6h" if NAME == "sensing" else "04:00")], **SINCE) as dag:
    work = EmptyOperator(task_id="work")
    if NAME == "sensing":
        ExternalTaskSensor(task_id="wait", external_dag_id="feed", external_task_id="load") >> work
notify(dag, SmtpNotifier(to="oncall@example.com"))
"""
    night.begin("21:00", more={"dags.py": HEAD + dags.replace("NAME", repr(name))}, history=timedelta())
    assert night.messages("21:00") == []
    night.run("feed", "22:00", "failed", go="upstream_failed")
    if name == "sensing":
        night.run("sensing", "22:00", "running", wait="running", work=None)
    assert night.messages("22:20") == [f"Deadline at risk: {name}, because of feed"]
    assert "due 2026-03-11 04:00 UTC" in night.said[0].text
    assert "feed 03-10T22:00" in night.repaired()


def test_a_backfill_that_is_about_to_rerun_the_cause_needs_no_warning(night):
    night.begin("02:00", FEED, REPORT)
    night.run("feed", "01:00", "failed")
    with create_session() as session:
        session.add(Backfill(dag_id="feed", from_date=at("00:00"), to_date=at("02:00"), reprocess_behavior="failed"))
    assert night.messages("02:00") == []
    change(Backfill, completed_at=night.now)
    assert night.messages("02:10") == ["Deadline at risk: report, because of feed"]


def test_a_pause_of_an_hourly_pipeline_is_one_warning_and_its_gap_one_update(night):
    night.begin("02:20", pipeline("hourly", "0 * * * *", deadline="30m"), history=DAY)
    change(DagModel, DagModel.dag_id == "hourly", is_paused=True)
    assert night.messages("02:40") == ["Deadline at risk: hourly"]
    assert [each for hour in range(3, 6) for each in night.messages(f"0{hour}:45")] == []
    change(DagModel, is_paused=False)
    night.run("hourly", "06:00")
    assert night.messages("06:15") == ["Deadline missed (update): hourly"]
    assert night.repaired() == [f"hourly 03-10T0{hour}:00" for hour in (3, 4, 5)]


def test_a_marked_cycle_clears_its_warning(night):
    night.begin("02:00", FEED, REPORT)
    night.run("feed", "01:00", "failed")
    assert night.messages("02:00") == ["Deadline at risk: report, because of feed"]
    with create_session() as session:
        feed, now = night.catalog["feed"], world.DatabaseWorld(session, load_definitions(session)[1])
        mark_cycle(session, feed, at("01:00"), now.run(feed, at("01:00")), "ann", "the file was empty")
    assert night.messages("02:10") == ["All clear: report"]


def test_a_rerun_in_flight_clears_and_its_failure_warns_again(night):
    night.begin("02:00", FEED, REPORT)
    night.run("feed", "01:00", "failed")
    night.messages("02:00")
    night.run("feed", "01:00", "running", began="02:30")
    assert night.messages("02:35") == ["All clear: report"]
    night.run("feed", "01:00", "failed", began="02:30")
    assert night.messages("02:45") == ["Deadline at risk: report, because of feed"]


def test_an_upstream_that_is_rerun_after_the_all_clear_warns_again(night):
    night.begin("02:00", FEED, REPORT)
    night.run("feed", "01:00", "failed")
    night.messages("02:00")
    night.run("feed", "01:00", began="05:00")
    night.run_as_usual("06:30")
    assert night.messages("06:30") == ["All clear: report"]
    night.run("feed", "01:00", began="07:00")
    assert night.messages("07:15") == ["Deadline at risk: report, because of feed"]
    assert night.repaired() == ["report 03-10T06:00"]


def test_a_new_pipeline_is_cleared_only_by_its_end(night):
    new = {"trigger": {"startDate": "2026-03-10"}}
    report = pipeline("report", "0 6 * * *", waits=["feed"], deadline="08:00", **new)
    night.begin("00:30", pipeline("feed", "0 1 * * *", **new), report, history=timedelta())
    assert night.messages("00:30") == []
    night.run("feed", "01:00", "failed")
    assert night.messages("02:00") == ["Deadline at risk: report, because of feed"]
    night.run("feed", "01:00", began="02:30")
    assert night.messages("03:00") == []
    night.run("report", "06:00")
    assert night.messages("06:15") == ["All clear: report"]


@pytest.mark.parametrize("is_deployed_meanwhile", [False, True])
def test_a_miss_while_the_api_server_was_down_is_told_afterwards(night, is_deployed_meanwhile):
    night.begin("02:00", FEED, REPORT)
    assert night.messages("02:00") == []
    night.run("report", "06:00", began="08:30")
    night.now = at("09:00")
    if is_deployed_meanwhile:
        night.deploy(pipeline("other", "0 23 * * *", trigger={"startDate": "2026-03-10"}, deadline="1h"))
    assert night.messages("09:30") + night.messages("09:31") == ["Finished late: report"]


def test_a_deadline_that_is_added_does_not_report_the_day_before(night):
    night.begin("02:00", pipeline("feed", "0 1 * * *", deadline="2h"), pipeline("report", "0 6 * * *"))
    night.run("report", "06:00", began="08:30")
    night.now = at("09:00")
    night.deploy(REPORT)
    assert night.messages("09:30") == []


def test_a_scheduler_that_was_down_across_a_firing(night):
    night.begin("00:30", FEED, REPORT)
    change(DagModel, DagModel.dag_id == "feed", next_dagrun=at("01:00"))
    change(DagModel, DagModel.dag_id == "report", next_dagrun=at("06:00"))
    assert night.messages("03:00") == []
    assert night.messages("07:45") == ["Deadline at risk: report, because of feed"]


def test_a_renamed_pipeline_is_warned_of_under_its_new_name(night):
    night.begin("02:00", FEED, REPORT)
    night.run("feed", "01:00", "failed")
    night.messages("02:00")
    night.deploy(
        more={
            "report.pipeline.yml": pipeline(
                "daily", "0 6 * * *", waits=["feed"], deadline="08:00", renamedFrom="report"
            )
        }
    )
    assert night.messages("02:30") == ["Deadline at risk (update): daily, because of feed"]


def test_a_warehouse_that_cannot_be_read_holds_back_only_the_all_clears_behind_it(night, monkeypatch):
    def refuse(*arguments):
        raise JmError("the warehouse is away")

    monkeypatch.setattr(world, "read_table_records", refuse)
    night.begin("02:00", FEED, REPORT, USERS, MAILING)
    for name in ("feed", "users"):
        night.run(name, "01:00", "failed")
    assert len(night.messages("02:00")) == 2
    for name in ("feed", "users"):
        night.run(name, "01:00", began="02:30")
    night.run_as_usual("06:30")
    assert night.messages("06:30") == ["All clear: report"]
    monkeypatch.setattr(world, "read_table_records", lambda *arguments: lambda table, day: {})
    assert night.messages("06:31") == ["All clear: mailing"]


def test_stale_fields_of_a_table_undo_no_delivery_behind_it(night, monkeypatch):
    monkeypatch.setattr(world, "read_table_records", lambda *arguments: lambda table, day: {})
    night.begin("07:00", USERS, MAILING)
    assert not LocalReader().plugin("GET", "status", params={"dag": "mailing"})["ok"]
    assert night.messages("07:00") == []


def test_a_sender_is_no_pipeline(night):
    night.begin("02:00", FEED, REPORT)
    night.run("feed", "01:00", "failed")
    night.messages("02:00")
    for route in ("status", "pipelines", "grid", "graph", "audit", "deadlines"):
        answer = str(LocalReader().plugin("GET", route, params={"dag": "report"} if route == "graph" else {}))
        assert "jm_notify" not in answer, route
    assert LocalReader().plugin("GET", "pipelines")["total"] == 2
