"""CheckerSensor beside ExternalTaskSensor in reschedule mode, on one Airflow."""

import time

from airflow_jm_provider.hooks.airflow_api import dag_path
from benchmarks.common import add_runs, cpu, real_airflow, report
from tests.live.harness import NO_MORE, fire_of, idle
from tests.support import chain, checker, files

UPSTREAMS = [f"up{n}" for n in range(10)]
WINDOW = 60
PEER = """
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor

    with DAG("peer", schedule=None, max_active_runs=40, max_active_tasks=200):
        for n in range({count}):
            ExternalTaskSensor(task_id=f"w{{n}}", external_dag_id=f"up{{n}}", failed_states=["failed"], {settings})
"""


def deploy(airflow, checkers, count, settings):
    upstreams = (idle(name, activities=chain("work"), trigger=NO_MORE) for name in UPSTREAMS)
    ours = idle("ours", activities=checkers, airflow={"max_active_runs": 40, "max_active_tasks": 200})
    airflow.deploy("ours", files(*upstreams, ours))
    airflow.deploy("peer", {"load.py": PEER.format(count=count, settings=settings)})
    time.sleep(5)


def watch(stack, components, log, marker, seconds=WINDOW):
    """The components' CPU seconds over some seconds, and how often the marker was logged."""
    position, before = log.stat().st_size, cpu(stack, *components)
    time.sleep(seconds)
    return cpu(stack, *components) - before, log.read_bytes()[position:].count(marker)


def run(directory):
    with real_airflow(directory, core__parallelism="8") as airflow:
        deploy(
            airflow, [checker("w", *UPSTREAMS, checkIntervalInSeconds=10)], 10, 'mode="reschedule", poke_interval=10'
        )
        probe = airflow.stack, ("scheduler", "api-server"), airflow.stack.home / "api-server.log", b"/run "
        # A worker's first task is slow, and one task at a time would meet a new worker in each round.
        warm_up = airflow.trigger("peer", fire_of(2))
        time.sleep(25)
        airflow.api("PATCH", dag_path("peer", warm_up), json={"state": "failed"})
        time.sleep(5)
        resting, rounds = watch(*probe)[0] * 2, []
        for dag_id, tasks in (("ours", 1), ("peer", 10)):
            run_id = airflow.trigger(dag_id, fire_of(1))
            time.sleep(15)
            spent, starts = watch(*probe, 2 * WINDOW)
            rounds.append((spent - resting) / (starts / tasks))
            airflow.api("PATCH", dag_path(dag_id, run_id), json={"state": "failed"})
        report(
            "a round on 10 upstreams, CPU seconds above idle",
            ours=rounds[0],
            peer=rounds[1],
            ratio=rounds[1] / rounds[0],
        )
        wide(airflow)


def wide(airflow):
    """A daily checker on a whole day of an hourly upstream, and of a minutely one."""
    for minutes, cron in ((60, "0 * * * *"), (1, "* * * * *")):
        up, down = f"every{minutes}", f"after{minutes}"
        documents = idle(up, cron, chain("work"), trigger=NO_MORE), idle(down, activities=[checker("w", up)])
        airflow.deploy(up, files(*documents))
        ticks = f"generate_series(timestamptz '2026-02-28Z', '2026-03-03T12:00Z', '{minutes} min') AS at"
        as_in_run_ids = """to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS+00:00')"""
        times = f"SELECT {as_in_run_ids} AS n, at FROM {ticks}"
        add_runs(airflow, up, times)
        (task,) = airflow.hook.task_instances(down, *airflow.run(down, fire_of(1)))
        assert task["state"] == "success"
        report(f"one check that passes on {1440 // minutes:,} runs, the task's seconds", ours=task["duration"])
