"""Any process may die in mid-backfill: no date is lost and none runs twice."""

import json
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.live.harness import fire_of, idle, work
from tests.support import DATA, files

# A real controller process, which is killed after it has recorded a step and before it acts on it.
DIES_BEFORE_ACTING = """
import json, os, signal, sys, time
from airflow_jm_provider.cli import deployment
from airflow_jm_provider.hooks.controller import ControllerHook
from airflow_jm_provider.triggers.backfill import BackfillTrigger
deployment.enter_airflow()
ControllerHook.act = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)
controller = BackfillTrigger("jm_default", ["jm_backfill", sys.argv[1], "backfill"]).controller(print)
while not controller.poll():
    time.sleep(0.3)
"""


def test_each_component_dies_in_turn(airflow):
    stack, days = airflow.stack, range(1, 11)
    airflow.deploy("crashes", files(idle("sturdy")))
    airflow.run("sturdy", *map(fire_of, range(6, 11)))  # so that one group creates its runs and the other clears them
    airflow.mark("hold", "sturdy", 1, 6, 2, 7, 3, 8, 4, 9)
    written = len(airflow.rows("sturdy"))
    backfill = airflow.backfill("sturdy", 1, 10, groups=2)
    controller = airflow.status(backfill)["controller"]["runId"]

    def reach(*reached):
        rows = {f"sturdy.work.{day:02} start" for day in reached}
        airflow.until(lambda: rows <= set(airflow.rows("sturdy")[written:]), f"{reached} to start", 120)

    def release(*held):
        airflow.mark("hold", "sturdy", *held, on=False)

    reach(1, 6)
    airflow.until(lambda: airflow.states("jm_backfill", controller) == {"backfill": "deferred"}, "the deferral")
    stack.stop("triggerer", grace=0)
    release(1, 6)
    airflow.until(lambda: not airflow.hook.active_runs(["sturdy"]), "both to end")
    killed = subprocess.run([sys.executable, "-c", DIES_BEFORE_ACTING, controller], env=stack.environment, timeout=120)
    assert killed.returncode == -signal.SIGKILL
    assert airflow.status(backfill)["counts"]["running"] == 2 and not airflow.hook.active_runs(["sturdy"])
    stack.launch("triggerer")

    reach(2, 7)
    stack.stop("triggerer", grace=0)  # now with steps that have acted, which the next one must adopt
    stack.stop("api-server", grace=0)
    stack.launch(
        "api-server", environment={"AIRFLOW__API_AUTH__JWT_EXPIRATION_TIME": "2", "AIRFLOW__API_AUTH__JWT_LEEWAY": "0"}
    )
    stack.launch("triggerer")
    airflow.until(stack.is_healthy, "the API server")
    release(2, 7)

    reach(3, 8)
    stack.processes["scheduler"].kill()  # its workers finish what they have
    release(3, 8)
    while not {3, 8} <= set(airflow.days("sturdy")[5:]):
        time.sleep(0.2)
    time.sleep(4)
    stack.stop("scheduler", grace=0)
    stack.launch("scheduler")

    reach(4, 9)
    assert " 401 " in (stack.home / "api-server.log").read_text().replace(
        "status_code=401", " 401 "
    )  # tokens did expire
    stack.stop("api-server", grace=0)  # and this time under a trigger that is polling it
    stack.launch("api-server")
    airflow.until(stack.is_healthy, "the API server")
    release(4, 9)

    assert airflow.outcome(backfill) == "success"
    assert sorted(airflow.rows("sturdy")[written:]) == [
        f"sturdy.work.{day:02} {event}" for day in days for event in ("done", "start")
    ]


def failed_backfill(airflow, name):
    """Its id and its controller's run, which has ended. The cause of the failure is gone."""
    airflow.deploy(name, files(idle(name)))
    airflow.mark("fail", name, 1)
    backfill = airflow.backfill(name, 1)
    controller = airflow.status(backfill)["controller"]["runId"]
    assert airflow.ended("jm_backfill", controller) == "failed"
    airflow.mark("fail", name, 1, on=False)
    return backfill, controller


def sql(airflow, statement, *values):
    with closing(sqlite3.connect(airflow.stack.home / "airflow.db", timeout=60)) as database, database:
        return database.execute(statement, values).fetchall()


def change(airflow, table, run_id, state):
    """Airflow passes through these states within a moment, and its API cannot set them."""
    sql(airflow, f"UPDATE {table} SET state = ? WHERE run_id = ?", state, run_id)


def test_a_resume_waits_for_the_scheduler_to_end_the_controllers_run(airflow):
    backfill, controller = failed_backfill(airflow, "hasty")
    airflow.stack.stop("scheduler")
    change(airflow, "dag_run", controller, "running")
    with ThreadPoolExecutor() as pool:
        resumed = pool.submit(airflow.hook.plugin, "POST", f"backfills/{backfill}/resume")
        time.sleep(3)
        meanwhile = airflow.states("jm_backfill", controller)
        airflow.stack.launch("scheduler")
    assert meanwhile == {"backfill": "failed"} and resumed.result()["state"] == "running"
    assert airflow.outcome(backfill) == "success"


def test_a_controller_whose_clear_the_scheduler_undid_can_be_resumed(airflow):
    backfill, controller = failed_backfill(airflow, "undone")
    change(airflow, "task_instance", controller, None)
    assert airflow.hook.plugin("POST", f"backfills/{backfill}/resume")["state"] == "running"
    assert airflow.outcome(backfill) == "success"


OWN_DAG = """
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow_jm_provider import BackfillOperator

    with DAG("{0}_owner"):
        dates = {{"from_date": "2026-03-01", "to_date": "2026-03-02"}}
        BackfillOperator(task_id="refill", targets="{0}", jm_conn_id="{1}", **dates) >> EmptyOperator(task_id="after")
"""
STATE_OF_B = "SELECT state FROM task_instance WHERE dag_id = 'lost' AND task_id = 'b'"
STORE = """
    INSERT INTO task_state_store (dag_run_id, dag_id, run_id, task_id, map_index, key, value, updated_at)
    SELECT id, dag_id, run_id, ?, -1, ?, ?, run_after FROM dag_run WHERE run_id = ?
"""


def listed(airflow, dag_id):
    return airflow.hook.plugin("GET", "backfills", params={"dag": dag_id})["backfills"]


def test_a_dead_triggerer_and_then_a_rejected_password_are_named_and_can_be_resumed(airflow):
    def set_password(password):
        airflow.api("PATCH", "connections/rotating", json={**login, "password": password})

    login = {"connection_id": "rotating", "conn_type": "jm", "host": airflow.stack.url, "login": "user"}
    airflow.api("POST", "connections", json={**login, "password": airflow.stack.passwords["user"]})
    airflow.deploy("rotated", {**files(idle("rotated")), "load.py": OWN_DAG.format("rotated", "rotating")})
    airflow.mark("hold", "rotated", 1)
    owner = airflow.trigger("rotated_owner", None)
    airflow.started("rotated", 1)
    airflow.until(lambda: airflow.states("rotated_owner", owner)["refill"] == "deferred", "the deferral")
    backfill = listed(airflow, "rotated_owner")[0]["id"]
    airflow.stack.stop("triggerer", grace=0)
    try:
        set_password("outdated")
        airflow.mark("hold", "rotated", 1, on=False)
        airflow.until(lambda: airflow.status(backfill)["counts"]["success"] == 1, "the step's true state", 60)
        assert airflow.reasons(backfill) == [None, "Nothing moves: no triggerer is running. Start one."]
    finally:
        airflow.stack.launch("triggerer")

    assert airflow.ended("rotated_owner", owner) == "failed"
    status = airflow.status(backfill)
    assert (status["state"], [step["state"] for step in status["steps"]]) == ("interrupted", ["success", "pending"])
    assert "`rotating`" in status["reason"] and f"backfill resume {backfill}" in status["reason"]
    set_password(airflow.stack.passwords["user"])
    airflow.hook.plugin("POST", f"backfills/{backfill}/resume")
    assert airflow.ended("rotated_owner", owner) == "success"
    assert (airflow.states("rotated_owner", owner)["after"], airflow.days("rotated")) == ("success", [1, 2])


def test_after_the_api_server_was_down_a_lost_task_runs_and_records_of_format_1_resume(airflow):
    airflow.api("POST", "pools", json={"name": "shut", "slots": 0})
    lost = idle("lost", activities=[work("a"), work("b", "a", airflow={"pool": "shut"}), work("c", "b")])
    content = {**files(lost, idle("veteran")), "load.py": OWN_DAG.format("veteran", "undefined")}
    airflow.deploy("outage", content)
    owner = airflow.trigger("veteran_owner", None)  # it fails before it has a record
    form = airflow.trigger("jm_backfill", None, conf={"targets": "nothing"})
    backfill = airflow.backfill("lost", 1, 2)
    assert [airflow.ended("veteran_owner", owner), airflow.ended("jm_backfill", form)] == ["failed"] * 2
    airflow.until(lambda: sql(airflow, f"{STATE_OF_B} AND state = 'scheduled'"), "the task to wait for its pool")

    airflow.stack.stop("api-server", grace=0)
    try:
        sql(airflow, "UPDATE slot_pool SET slots = 1 WHERE pool = 'shut'")
        released = json.loads((DATA / "backfill-format-1-failed.json").read_text())
        for run_id, task in [(owner, "refill"), (form, "backfill")]:
            sql(
                airflow,
                "DELETE FROM task_state_store WHERE dag_run_id IN (SELECT id FROM dag_run WHERE run_id = ?)",
                run_id,
            )
            for key, value in released.items():
                sql(airflow, STORE, task, key, json.dumps(value), run_id)
        airflow.until(lambda: sql(airflow, f"{STATE_OF_B} AND state = 'failed'"), "Airflow to give the task up")
    finally:
        airflow.stack.launch("api-server")
    airflow.until(airflow.stack.is_healthy, "the API server")

    old = {row["controller"]["dagId"]: row["id"] for row in listed(airflow, "veteran")}
    assert old.keys() == {"veteran_owner", "jm_backfill"}
    assert airflow.reasons(old["veteran_owner"]) == [None, "work failed", "Blocked: `veteran` failed on 2026-03-02"]
    # As if the upgrade had come just before the task's end: that is no clear, and it starts nothing.
    change(airflow, "task_instance", form, None)
    change(airflow, "dag_run", form, "queued")
    assert airflow.ended("jm_backfill", form) == "failed"
    assert (airflow.status(old["jm_backfill"])["reason"], airflow.days("veteran")) == (None, [])
    airflow.hook.plugin("POST", f"backfills/{old['jm_backfill']}/resume")
    assert (airflow.outcome(old["jm_backfill"]), airflow.days("veteran")) == ("success", [2, 3])
    assert airflow.outcome(backfill) == "success"
    assert [airflow.days("lost", "start", task) for task in "abc"] == [[1, 2]] * 3
