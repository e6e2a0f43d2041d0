"""Any process may die in mid-backfill: no date is lost and none runs twice."""

import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.live.harness import fire_of, idle
from tests.support import files

# A real controller process, which is killed after it has recorded a step and before it acts on it.
DIES_BEFORE_ACTING = """
import json, os, signal, sys, time
from airflow_jm_provider.cli import deployment
from airflow_jm_provider.core.backfill import steps
from airflow_jm_provider.triggers.backfill import BackfillTrigger
deployment.enter_airflow()
steps.act = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)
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
    airflow.until(stack.healthy, "the API server")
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
    airflow.until(stack.healthy, "the API server")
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


def change(airflow, table, run_id, state):
    """Airflow passes through these states within a moment, and its API cannot set them."""
    with closing(sqlite3.connect(airflow.stack.home / "airflow.db", timeout=60)) as database, database:
        database.execute(f"UPDATE {table} SET state = ? WHERE run_id = ?", (state, run_id))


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
