"""`status`, `repair` and `mark` on a chain of documents, logical tables and Python DAGs."""

import getpass
import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import Conflict, Refused
from airflow_jm_provider.hooks.airflow_api import dag_path
from tests.live.harness import fire_of, idle, work
from tests.retail import field, table
from tests.support import files, pipeline

#: The schedule owes March 1 and 2, and with no catchup the scheduler runs neither.
TWO_DAYS = {"startDate": "2026-03-02", "endDate": "2026-03-03"}
MARCH = {"from": "2026-03-01", "to": "2026-03-02"}
CHAIN = ("st_feed", "st_fact", "st_report", "st_export", "st_mail", "st_aside")
LOAD = "DELETE FROM st_raw WHERE day = '${DATE}'; INSERT INTO st_raw SELECT * FROM st_source WHERE day = '${DATE}'"
SUM = "DELETE FROM st_total WHERE day = '${DATE}'; INSERT INTO st_total SELECT ds, sum(amount) FROM st_fact WHERE ds = '${DATE}' GROUP BY ds"
PYTHON = """
import pendulum
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow_jm_provider import BackfillOperator

with DAG("st_export", schedule="0 2 * * *", start_date=pendulum.datetime(2026, 3, 2), end_date=pendulum.datetime(2026, 3, 3, 12)):
    wait = ExternalTaskSensor(task_id="wait", external_dag_id="st_report", failed_states=["failed"], poke_interval=1)
    opened = EmptyOperator(task_id="open").as_setup()
    [wait, opened] >> SQLExecuteQueryOperator(task_id="copy", conn_id="warehouse", sql="REPLACE INTO st_exported SELECT * FROM st_total WHERE day = '{{ macros.jm.date() }}'")

with DAG("st_mender", schedule=None):
    BackfillOperator(task_id="repair", targets="st_mail", dates_in="2026-03-01..2026-03-02", dates="wrong", upstream="needed")
"""


def sql(name, text, **rest):
    return {"name": name, "type": "sql", "connection": "warehouse", "sql": text, **rest}


def query(airflow, script):
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db", timeout=30)) as database, database:
        return [database.execute(statement).fetchall() for statement in script.split(";")][-1]


def wrong(airflow, *names, **dates):
    def short(row):
        return row and f"{row['dagId']} {row['businessDate'][-1]} {row['state']}"

    cycles = airflow.hook.plugin("GET", "status", params={"dag": names or CHAIN, **MARCH, **dates})["cycles"]
    return {short(row): short(row["cause"]) for row in cycles if row["state"] != "ok"}


def planned(airflow, *names):
    made = airflow.hook.plugin("POST", "repair", params={"dryRun": True}, json={"targets": names or CHAIN, **MARCH})
    return {f"{step['dagId']} {step['businessDate'][-1]}": step["tasks"] for step in made["steps"]}


def run_of(airflow, dag_id, day):
    return airflow.runs(dag_id)[day - 1]["dag_run_id"]


def clear(airflow, dag_id, day, *tasks):
    """As the grid's Clear does."""
    body = {"dry_run": False, "only_failed": False, "dag_run_id": run_of(airflow, dag_id, day)}
    airflow.api("POST", f"{dag_path(dag_id)}/clearTaskInstances", json={**body, "task_ids": tasks or None})
    return airflow.ended(dag_id, body["dag_run_id"])


def tries(airflow):
    instances = (ti for dag_id in CHAIN for ti in airflow.hook.task_instances(dag_id, "~"))
    return {(ti["dag_id"], ti["logical_date"][9], ti["task_id"]): ti["try_number"] for ti in instances}


def repair(airflow, *arguments):
    done = airflow.command("airflow-jm", "repair", *arguments, "--yes", "-o", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def equals_a_clean_rebuild(airflow):
    clean = query(airflow, "SELECT day, sum(amount * 2) FROM st_source GROUP BY day ORDER BY day")
    return query(airflow, "SELECT * FROM st_exported ORDER BY day") == clean


@pytest.fixture(scope="module")
def chain(airflow):
    """Built from nothing by one repair, from a DAG of the user's own."""
    query(
        airflow,
        "CREATE TABLE st_source (id, day, amount); CREATE TABLE st_raw (id, day, amount); CREATE TABLE st_total (day, total);"
        "CREATE TABLE st_exported (day PRIMARY KEY, total); INSERT INTO st_source VALUES (1, '2026-03-01', 10), (2, '2026-03-02', 20)",
    )
    source = [{"name": "r", "table": "st_raw", "where": "r.day = '${DATE}'"}]
    fields = [field("id", "r.id"), field("amount", "r.amount * 2")]
    feed = [
        work("fetch"),
        sql("load", LOAD, dataOutputs=["st_raw"], dependsOn={"activities": ["fetch"]}),
        {"name": "notify", "type": "empty"},
    ]
    documents = [
        idle("st_feed", activities=feed, trigger=TWO_DAYS),
        table("st_fact", "fact", ["id"], fields, source, trigger={"cronExpression": "0 2 * * *", **TWO_DAYS}),
        idle(
            "st_report",
            activities=[sql("sum", SUM), {"name": "apart", "type": "empty"}],
            waits=["st_fact"],
            trigger=TWO_DAYS,
        ),
        pipeline("st_mail", waits=["st_export"], trigger=TWO_DAYS),
        pipeline("st_aside", waits=[{"pipelineName": "st_feed", "name": "notify"}], trigger=TWO_DAYS),
    ]
    airflow.deploy("status", {**files(*documents), "load.py": PYTHON})
    assert wrong(airflow) == {f"{name} {day} missing": None for name in CHAIN for day in (1, 2)}
    aside = airflow.backfill("st_aside", 1, 2, groups=2)
    assert airflow.status(aside)["leftOut"] == 2 and not airflow.runs("st_aside")
    assert airflow.ended("st_mender", airflow.trigger("st_mender", None)) == "success"
    assert wrong(airflow).keys() == {"st_aside 1 missing", "st_aside 2 missing"} and equals_a_clean_rebuild(airflow)
    assert airflow.outcome(airflow.backfill("st_aside", 1, 2, groups=2)) == "success"
    return airflow


def test_a_plain_clear_turns_exactly_its_descendants_stale_and_repair_runs_only_them(chain):
    airflow, dates = chain, ("--from", "2026-03-01", "--to", "2026-03-02")
    query(airflow, "UPDATE st_source SET amount = 25 WHERE id = 2; INSERT INTO st_source VALUES (3, '2026-03-02', 1)")
    assert clear(airflow, "st_feed", 2, "load") == "success"
    assert wrong(airflow) == {f"{name} 2 stale": "st_feed 2 ok" for name in CHAIN[1:5]}
    shown = airflow.command("airflow-jm", "status", *CHAIN, *dates)
    assert shown.returncode == 1 and "4         `st_feed` was rerun on 2026-03-02." in shown.stdout
    assert ["st_export", "ok", "stale"] in [line.split() for line in shown.stdout.splitlines()]

    before = tries(airflow)
    assert repair(airflow, *shown.stdout.partition("To mend: airflow-jm repair")[2].split())["state"] == "success"
    ran = {key for key, number in tries(airflow).items() if number != before[key]}
    expected = {"st_fact": "node-r", "st_report": "sum", "st_export": "copy", "st_mail": "work"}
    assert ran == {(dag_id, "3", task) for dag_id, task in (*expected.items(), ("st_export", "open"))}
    assert equals_a_clean_rebuild(airflow) and not planned(airflow)
    assert airflow.command("airflow-jm", "status", *CHAIN, *dates).returncode == 0


def test_a_failed_feed_is_the_root_and_a_changed_plan_is_not_started(chain):
    airflow = chain
    query(airflow, "UPDATE st_source SET amount = 11 WHERE id = 1")
    airflow.mark("fail", "st_feed", 1, task="fetch")
    assert clear(airflow, "st_feed", 1, "fetch", "load") == "failed"
    shown = airflow.hook.plugin("POST", "repair", params={"dryRun": True}, json={"targets": CHAIN, **MARCH})
    assert [clear(airflow, name, 1) for name in ("st_fact", "st_report", "st_export")] == ["failed"] * 3
    blocked = {f"{name} 1 blocked": "st_feed 1 failed" for name in CHAIN[1:4]}
    assert wrong(airflow) == {"st_feed 1 failed": None, **blocked, "st_mail 1 stale": "st_feed 1 failed"}
    with pytest.raises(Conflict, match="changed"):
        airflow.hook.plugin("POST", "repair", params={"plan": shown["fingerprint"]}, json={"targets": CHAIN, **MARCH})
    airflow.mark("fail", "st_feed", 1, task="fetch", on=False)
    assert planned(airflow)["st_feed 1"] == ["fetch", "load"]
    assert repair(airflow, "st_mail", "st_export", "--dates-in", "2026-03-01")["counts"]["success"] == 5
    assert not wrong(airflow) and equals_a_clean_rebuild(airflow)


def test_an_outage_fails_the_checker_at_once_and_its_command_fills_the_gap(airflow):
    now = utcnow()
    cron, start = f"{(now.minute - 1) % 60} * * * *", (now - timedelta(hours=3, minutes=30)).isoformat()
    hours = {"name": "st_hourly", "offsetsType": "INTERVAL", "offsets": [-3, 0]}
    late = {"startDate": (now - timedelta(minutes=30)).isoformat()}
    documents = (
        pipeline("st_hourly", cron, trigger={"startDate": start}),
        idle("st_after", cron, waits=[hours], trigger=late),
    )
    airflow.deploy("passed_over", files(*documents))
    [run] = airflow.until(lambda: airflow.runs("st_after"), "the scheduler's run")
    assert airflow.ended("st_after", run["dag_run_id"]) == "failed"
    report = airflow.hook.plugin("GET", "status", params={"dag": "st_after"})
    assert [(row["state"], row["cause"]["state"]) for row in report["cycles"]] == [("blocked", "missing")]
    assert [root["holds"] for root in report["roots"]] == [1, 1, 1]
    command = airflow.log("st_after", run["dag_run_id"], "wait").rpartition("airflow-jm repair")[2].partition("`")[0]
    assert repair(airflow, *command.splitlines()[0].split())["counts"]["success"] == 4
    assert airflow.hook.plugin("GET", "status", params={"dag": ["st_after", "st_hourly"]})["ok"]
    for name in ("st_after", "st_hourly"):
        airflow.pause(name)


def test_depends_on_past_sees_our_runs_also_with_catchup(airflow):
    trigger = {"startDate": "2999-01-01", "catchup": True}
    airflow.deploy("heirs", files(idle("st_heir", trigger=trigger, airflow={"depends_on_past": True})))
    airflow.mark("fail", "st_heir", 1)
    assert airflow.outcome(airflow.backfill("st_heir", 1)) == "failed"
    held = airflow.trigger("st_heir", fire_of(2))
    airflow.until(lambda: "st_heir 2 waiting" in wrong(airflow, "st_heir"), "the run to start")
    airflow.mark("fail", "st_heir", 1, on=False)
    assert repair(airflow, "st_heir", "--dates-in", "2026-03-02")["counts"]["success"] == 1
    assert airflow.ended("st_heir", held) == "success"
    assert [row[13:] for row in airflow.rows("st_heir")[1:]] == [
        "01 failed",
        "01 start",
        "01 done",
        "02 start",
        "02 done",
    ]


def test_marks_are_respected_and_are_no_rerun(airflow):
    names = ("st_never", "st_reader")
    airflow.deploy(
        "marks", files(idle("st_never", trigger=TWO_DAYS), idle("st_reader", waits=["st_never"], trigger=TWO_DAYS))
    )
    with pytest.raises(Refused, match="may not"):
        airflow.login("viewer").plugin("POST", "mark", json={"target": "st_never", **MARCH, "reason": "no"})
    marked = airflow.command(
        "airflow-jm", "mark", "st_never", "--from", "2026-03-01", "--reason", "it will <never> come"
    )
    assert marked.stdout == "Marked 1 cycle of st_never done.\n", marked.stderr
    [event] = airflow.api("GET", "eventLogs", params={"event": "jm_mark", "dag_id": "st_never"})["event_logs"]
    assert event["owner"].endswith(f"(for {getpass.getuser()})") and json.loads(event["extra"]) == {
        "reason": "it will <never> come"
    }

    airflow.mark("fail", "st_never", 2)
    [failed] = airflow.run("st_never", fire_of(2))
    task = f"{dag_path('st_never', failed)}/taskInstances/work"
    airflow.api("PATCH", task, json={"new_state": "success"})
    assert planned(airflow, *names) == {"st_reader 1": None, "st_reader 2": None}
    assert repair(airflow, *names, "--from", "2026-03-01", "--to", "2026-03-02", "--groups", 2)["state"] == "success"
    for state in ("failed", "success"):
        airflow.api("PATCH", task, json={"new_state": state})
    assert not wrong(airflow, *names) and airflow.days("st_never", "start") == [2]

    assert clear(airflow, "st_never", 1) == "success"  # the feed came after all
    assert wrong(airflow, *names) == {"st_reader 1 stale": "st_never 1 ok"}
    accepted = airflow.hook.plugin("POST", "mark", json={"target": "st_reader", **MARCH, "reason": "close enough"})
    assert [(row["businessDate"], row["state"]) for row in accepted["marked"]] == [("2026-03-01", "ok")]
    assert not planned(airflow, *names)
