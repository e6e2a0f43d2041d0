"""200 deferred waits on 5 upstreams, beside ExternalTaskSensor: one 60 s interval of the triggerer."""

import time
from datetime import timedelta

from airflow_jm_provider.hooks.airflow_api import dag_path
from benchmarks.checker import UPSTREAMS, WINDOW, deploy, watch
from benchmarks.common import real_airflow, report
from tests.live.harness import fire_of, idle
from tests.support import checker, files, write

# The triggerer answers its triggers from the database itself, so their queries are counted there.
COUNTER = """
import os
from sqlalchemy import Engine, event

if os.environ["JM_STACK"].endswith("triggerer"):
    @event.listens_for(Engine, "before_cursor_execute")
    def count(connection, cursor, statement, *rest):
        if "dag_run.dag_id = %" in statement or "task_instance.dag_id = %" in statement:
            with open(os.environ["AIRFLOW_HOME"] + "/queries", "a") as file:
                file.write(".")
"""


def run(directory):
    write(directory / "airflow", {"config/airflow_local_settings.py": COUNTER, "queries": ""})
    with real_airflow(directory, core__parallelism="8") as airflow:
        checkers = [checker(f"w{n}", UPSTREAMS[n], deferrable=True, checkIntervalInSeconds=WINDOW) for n in range(5)]
        deploy(airflow, checkers, 5, "deferrable=True")
        # A triggerer's first query builds its API application, which takes seconds and belongs to neither side.
        warm_up = checker("w", UPSTREAMS[9], deferrable=True, checkIntervalInSeconds=1, maxCheckTimes=4)
        airflow.deploy("first", files(idle("first", activities=[warm_up])))
        airflow.run("first", fire_of(1))
        probe = airflow.stack, ["triggerer"], airflow.stack.home / "queries", b"."
        resting, found = watch(*probe)[0], []
        for dag_id in ("ours", "peer"):
            run_ids = [airflow.trigger(dag_id, fire_of(1) + timedelta(days=n)) for n in range(40)]
            path, waiting = f"dags/{dag_id}/dagRuns/~/taskInstances", {"state": "deferred", "limit": 1}
            airflow.until(
                lambda p=path, w=waiting: airflow.api("GET", p, params=w)["total_entries"] == 200, "200 waits", 600, 3
            )
            time.sleep(8)
            found.append(watch(*probe))
            for run_id in run_ids:
                airflow.api("PATCH", dag_path(dag_id, run_id), json={"state": "failed"})
        (our_cpu, our_queries), (peer_cpu, peer_queries) = found
        report("queries", ours=our_queries, peer=peer_queries, ratio=peer_queries / our_queries)
        report("triggerer CPU seconds", ours=our_cpu, peer=peer_cpu, ratio=peer_cpu / our_cpu, idle=resting)
        ours, peer = our_cpu - resting, peer_cpu - resting
        report("the same, above an idle triggerer", ours=ours, peer=peer, ratio=peer / ours)
