"""CheckerSensor beside ExternalTaskSensor, on one Airflow."""

import re
import time

from benchmarks.common import cpu, real_airflow, report
from tests.live.harness import NO_MORE, fire_of, idle
from tests.support import chain, checker, files

UPSTREAMS = [f"up{n}" for n in range(10)]
WINDOW = 60
PEERS = """
    from datetime import datetime
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor

    span = {"schedule": None, "start_date": datetime(2026, 1, 1), "max_active_runs": 40, "max_active_tasks": 200}
    with DAG("peer_round", **span):
        for n in range(10):
            ExternalTaskSensor(task_id=f"w{n}", external_dag_id=f"up{n}", failed_states=["failed"], mode="reschedule", poke_interval=10)
    with DAG("peer_deferred", **span):
        for n in range(5):
            ExternalTaskSensor(task_id=f"w{n}", external_dag_id=f"up{n}", failed_states=["failed"], deferrable=True)
"""


def run(directory):
    with real_airflow(directory, core__parallelism="8") as airflow:
        stack = airflow.stack
        deferred = [
            checker(f"w{n}", name, deferrable=True, checkIntervalInSeconds=60) for n, name in enumerate(UPSTREAMS[:5])
        ]
        documents = [
            *(idle(name, activities=chain("work"), trigger=NO_MORE) for name in UPSTREAMS),
            idle("our_round", activities=[checker("w", *UPSTREAMS, checkIntervalInSeconds=10)]),
            idle("our_deferred", activities=deferred, airflow={"max_active_runs": 40, "max_active_tasks": 200}),
        ]
        airflow.deploy("ours", files(*documents))
        airflow.deploy("peers", {"load.py": PEERS})

        def watch(components, pattern, seconds=WINDOW):
            """CPU seconds of the components, and the API server's requests that match, over some seconds."""
            log = stack.home / "api-server.log"
            position, before = log.stat().st_size, cpu(stack, *components)
            time.sleep(seconds)
            spent = cpu(stack, *components) - before
            return spent, len(re.findall(pattern, log.read_bytes()[position:]))

        def remove(dag_id, run_ids):
            for run_id in run_ids:
                airflow.hook.fail_run(dag_id, run_id)
            time.sleep(10)

        everything, rounds = ("scheduler", "api-server"), {}
        time.sleep(10)
        resting = watch(everything, b"^$", 20)[0] / 20
        for dag_id, tasks in (("our_round", 1), ("peer_round", 10)):
            run_id = airflow.trigger(dag_id, fire_of(1))
            time.sleep(15)
            spent, starts = watch(everything, rb"/execution/task-instances/[^/]+/run\b")
            rounds[dag_id] = (spent - resting * WINDOW) / (starts / tasks)
            remove(dag_id, [run_id])
        ours, peer = rounds.values()
        report("a round on 10 upstreams, CPU seconds above idle", ours=ours, peer=peer, ratio=peer / ours)

        resting, found = watch(["triggerer"], b"^$", 20)[0] * 3, {}
        for dag_id in ("our_deferred", "peer_deferred"):
            run_ids = [airflow.trigger(dag_id, fire_of(1) + (fire_of(2) - fire_of(1)) * n) for n in range(40)]
            path, waiting = f"dags/{dag_id}/dagRuns/~/taskInstances", {"state": "deferred", "limit": 1}
            airflow.until(
                lambda p=path, w=waiting: airflow.api("GET", p, params=w)["total_entries"] == 200, "200 waits", 600, 3
            )
            time.sleep(30)  # until every checker has had a tick
            spent, queries = watch(["triggerer"], rb"/execution/(?:dag-runs|task-instances)/(?:count|states)")
            found[dag_id] = spent * 60 / WINDOW, queries * 60 / WINDOW
            remove(dag_id, run_ids)
        (our_cpu, our_queries), (peer_cpu, peer_queries) = found.values()
        report(
            "200 deferred waits, queries in 60 s", ours=our_queries, peer=peer_queries, ratio=peer_queries / our_queries
        )
        report("the same, triggerer CPU seconds", ours=our_cpu, peer=peer_cpu, ratio=peer_cpu / our_cpu, idle=resting)
        ours, peer = our_cpu - resting, peer_cpu - resting
        report("the same, above an idle triggerer", ours=ours, peer=peer, ratio=peer / ours)
