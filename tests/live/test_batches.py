"""Batches on a real Airflow: one run does the work, and every date ends with a true run of its own."""

import sqlite3
from contextlib import closing, suppress
from urllib.parse import unquote

import pytest

from airflow_jm_provider.core.errors import Conflict
from airflow_jm_provider.hooks.airflow_api import dag_path
from tests.live.harness import NOT_YET, OWED, fire_of, idle
from tests.retail import field, table
from tests.support import files

#: Holds on its first date's file, and fails on that of any of its dates.
RANGE = """\
at="$AIRFLOW_HOME/work/$AIRFLOW_CTX_DAG_ID.$AIRFLOW_CTX_TASK_ID"
bash "$AIRFLOW_HOME/work.sh" ${from.dd} || exit 1
for day in $(seq -w ${from.dd} ${to.dd}); do if [ -e "$at.$day.fail" ]; then exit 1; fi; done
echo "${from.dd}-${to.dd}" | tee -a "$at.ranges"
"""
FUNCTION = """
def count(business_dates, ti):
    return f"{len(business_dates)} after {ti.xcom_pull('work')}"
"""


def batched(name, **spec):
    count = {"name": "count", "type": "python", "callable": "batch_jobs.count", "dependsOn": {"activities": ["work"]}}
    return idle(name, activities=[{"name": "work", "type": "shell", "command": RANGE}, count], batch=8, **spec)


@pytest.fixture(scope="module", autouse=True)
def deployed(airflow):
    sources = [{"name": "s", "table": "bt_raw", "where": "s.day = '${DATE}'"}]
    joined = [*sources, {"name": "j", "table": "bt_more", "join": "j.id = s.id"}]
    fields = [field("id", "s.id"), field("a", "s.a"), field("b", "j.b")]
    fact = table("bt_fact", "fact", ["id"], fields, joined, trigger={"cronExpression": "0 2 * * *", **NOT_YET})
    reader = batched(
        "bt_reader", waits=[{"name": "bt_feed", "offsets": [-1, 0]}], trigger={**OWED, "startDate": "2026-03-03"}
    )
    documents = files(batched("bt_feed"), reader, batched("bt_flaky"), batched("bt_left"), fact)
    airflow.deploy("batches", {**documents, "batch_jobs.py": FUNCTION})


def ranges(airflow, dag_id):
    return (airflow.stack.home / f"work/{dag_id}.work.ranges").read_text().split()


def run_states(airflow, dag_id):
    return {
        int(run["logical_date"][8:10]) - 1: run["state"]
        for run in airflow.runs(dag_id)
        if "-03-" in run["logical_date"]
    }


def task(airflow, dag_id, day, name, part=""):
    run_id = next(
        run["dag_run_id"] for run in airflow.runs(dag_id) if run["logical_date"][:10] == str(fire_of(day).date())
    )
    return airflow.api("GET", f"{dag_path(dag_id, run_id)}/taskInstances/{name}{part}")


def verdicts(airflow, dag_id, first, last):
    span = {"dag": dag_id, "from": f"2026-03-{first:02}", "to": f"2026-03-{last:02}"}
    return [cycle["state"] for cycle in airflow.hook.plugin("GET", "status", params=span)["cycles"]]


def test_every_date_gets_a_run_that_is_not_green_while_it_is_replaced(airflow):
    assert airflow.outcome(airflow.backfill("bt_feed", 1, 8)) == "success"
    assert airflow.outcome(airflow.backfill("bt_reader", 2, 8)) == "success"
    assert (ranges(airflow, "bt_feed"), ranges(airflow, "bt_reader")) == (["01-08"], ["02-08"])
    assert verdicts(airflow, "bt_reader", 2, 8) == ["ok"] * 7
    # The eight runs count as one batch, which says little of a date that runs alone.
    plans = ({"targets": "bt_feed", "from": "2026-03-11", "to": last} for last in ("2026-03-18", "2026-03-11"))
    assert [airflow.hook.plugin("POST", "plan", json=plan)["estimate"]["rough"] for plan in plans] == [False, True]
    assert task(airflow, "bt_feed", 5, "count", "/xcomEntries/return_value")["value"] == "8 after 01-08"
    fifth = task(airflow, "bt_feed", 5, "work")
    assert (fifth["state"], fifth["try_number"]) == ("success", 1)
    link = f"/airflow/dags/bt_feed/runs/jm__{fire_of(1).isoformat()}/tasks/work?try_number=1"
    assert unquote(fifth["note"]) == f"Try 1 ran in a batch of 2026-03-01 to 2026-03-08. [Its log]({link})"

    airflow.mark("hold", "bt_feed", 3)
    again = airflow.backfill("bt_feed", 3, 6)
    airflow.started("bt_feed", 3)
    states = run_states(airflow, "bt_feed")
    assert [states[day] for day in range(2, 8)] == ["success", "running", "queued", "queued", "queued", "success"]
    assert task(airflow, "bt_feed", 5, "work")["state"] is None
    assert [step["state"] for step in airflow.status(again)["steps"]] == ["running"] * 4
    # A clear of one date meanwhile runs that date again, after the batch.
    airflow.hook.clear_run("bt_feed", f"jm__{fire_of(6).isoformat()}")
    airflow.mark("hold", "bt_feed", 3, on=False)
    assert airflow.outcome(again) == "success"
    assert airflow.ended("bt_feed", f"jm__{fire_of(6).isoformat()}") == "success"
    assert ranges(airflow, "bt_feed")[1:] == ["03-06", "06-06"]
    tries = task(airflow, "bt_feed", 5, "work", "/tries")["task_instances"]
    assert [(each["try_number"], each["state"]) for each in tries] == [(1, "success"), (2, "success")]
    assert verdicts(airflow, "bt_reader", 2, 8) == ["ok", *["stale"] * 5, "ok"]
    assert airflow.api("GET", "backfills", params={"dag_id": "bt_feed"})["total_entries"] == 0

    # Neither the run that did the work nor another remembers the batch.
    for day in (3, 4):
        airflow.hook.clear_run("bt_feed", f"jm__{fire_of(day).isoformat()}")
    airflow.until(lambda: set(run_states(airflow, "bt_feed").values()) == {"success"}, "the cleared dates")
    assert sorted(ranges(airflow, "bt_feed")[3:]) == ["03-03", "04-04"]
    assert airflow.outcome(airflow.backfill("bt_reader", 2, 8, dates="wrong", upstream="needed")) == "success"
    assert (ranges(airflow, "bt_reader")[1:], verdicts(airflow, "bt_reader", 2, 8)) == (["03-07"], ["ok"] * 7)


def test_a_checker_waits_for_every_date_of_its_batch(airflow):
    airflow.mark("fail", "bt_feed", 9)
    airflow.run("bt_feed", fire_of(9))
    backfill = airflow.backfill("bt_reader", 8, 9)
    assert airflow.outcome(backfill) == "failed"
    assert [step["state"] for step in airflow.status(backfill)["steps"]] == ["success", "failed"]


def test_the_failing_date_is_named_and_those_before_it_land(airflow):
    assert airflow.outcome(airflow.backfill("bt_flaky", 3, 4)) == "success"
    airflow.mark("fail", "bt_flaky", 3)
    backfill = airflow.backfill("bt_flaky", 1, 5)
    assert airflow.outcome(backfill) == "failed"
    assert airflow.reasons(backfill) == [None, None, "`work` failed", *["Blocked: `bt_flaky` failed on 2026-03-03"] * 2]
    # A shell may have changed any date of its range before it failed.
    assert run_states(airflow, "bt_flaky") == {1: "success", 2: "success", 3: "failed", 4: "failed"}
    airflow.mark("fail", "bt_flaky", 3, on=False)
    airflow.hook.plugin("POST", f"backfills/{backfill}/resume")
    assert airflow.outcome(backfill) == "success"
    assert (ranges(airflow, "bt_flaky"), verdicts(airflow, "bt_flaky", 1, 5)) == (
        ["03-04", "01-02", "03-05"],
        ["ok"] * 5,
    )


def test_a_table_keeps_the_dates_after_a_failure_green(airflow):
    def execute(script):
        with closing(sqlite3.connect(airflow.stack.home / "warehouse.db", timeout=60)) as warehouse:
            warehouse.executescript(script)
            return warehouse.execute("SELECT a, b FROM bt_fact ORDER BY ds").fetchall() if "--" in script else None

    rows = ", ".join(f"({day}, '2026-03-0{day}', 1)" for day in (1, 2, 3))
    execute(
        f"CREATE TABLE bt_raw (id, day, a); INSERT INTO bt_raw VALUES {rows}; CREATE TABLE bt_more AS SELECT id, 1 AS b FROM bt_raw"
    )
    assert airflow.outcome(airflow.backfill("bt_fact", 1, 3)) == "success"
    execute("UPDATE bt_more SET b = 2; INSERT INTO bt_more VALUES (2, 2)")
    backfill = airflow.backfill("bt_fact", 1, 3)
    assert airflow.outcome(backfill) == "failed"
    assert run_states(airflow, "bt_fact") == {1: "success", 2: "failed", 3: "success"}
    assert task(airflow, "bt_fact", 3, "node-s-j")["try_number"] == 1
    assert execute("-- read") == [(1, 2), (1, 1), (1, 1)]


def test_a_batch_ends_without_its_controller_and_a_mark_speaks_for_one_date(airflow):
    airflow.mark("hold", "bt_left", 1)
    backfill = airflow.backfill("bt_left", 1, 3)
    airflow.started("bt_left", 1)
    controller = airflow.status(backfill)["controller"]
    airflow.api("PATCH", dag_path(controller["dagId"], controller["runId"]), json={"state": "failed"})
    airflow.hook.plugin("POST", f"controllers/{backfill}/lease")  # its trigger outlives the task for a moment
    airflow.mark("hold", "bt_left", 1, on=False)
    airflow.until(lambda: verdicts(airflow, "bt_left", 1, 3) == ["ok"] * 3, "the batch to end")
    with suppress(Conflict):  # a trigger that started as the run was marked may have seen the batch end
        airflow.hook.plugin("POST", f"backfills/{backfill}/resume")
    assert (airflow.outcome(backfill), ranges(airflow, "bt_left")) == ("success", ["01-03"])

    airflow.mark("hold", "bt_left", 5)
    backfill = airflow.backfill("bt_left", 5, 6)
    airflow.started("bt_left", 5)
    airflow.api("PATCH", dag_path("bt_left", f"jm__{fire_of(5).isoformat()}"), json={"state": "success"})
    assert airflow.outcome(backfill) == "success"
    airflow.mark("hold", "bt_left", 5, on=False)
    assert ranges(airflow, "bt_left")[1] == "06-06"
