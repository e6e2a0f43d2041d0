"""Our backfill beside `airflow backfill create`, on one Airflow: seconds from the command to the last run's end."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from statistics import median

from airflow_jm_provider.core.cycles.times import parse_time, utcnow
from benchmarks.common import real_airflow, report
from tests.live.harness import NOT_YET
from tests.support import chain, files, pipeline

AT_ONCE = 4
PEERS = """
    from datetime import datetime
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor

    for interval in (60, 10):
        for n in range(3):
            with DAG(f"native{interval}_{n}", schedule="0 2 * * *", start_date=datetime(2020, 1, 1), end_date=datetime(2026, 1, 1)):
                work = BashOperator(task_id="work", bash_command="sleep 2")
                if n:
                    ExternalTaskSensor(task_id="wait", external_dag_id=f"native{interval}_{n - 1}", poke_interval=interval) >> work
"""


def run(directory):
    with real_airflow(directory) as airflow:
        single = pipeline("single", activities=chain("a", "b", "c", type="shell", command="true"), trigger=NOT_YET)
        work = chain("work", type="shell", command="sleep 2")
        links = [
            pipeline(f"ours{n}", activities=work, waits=[f"ours{n - 1}"] if n else (), trigger=NOT_YET)
            for n in range(3)
        ]
        airflow.deploy("ours", files(single, *links), with_controller=True)
        airflow.deploy("peers", {"load.py": PEERS})
        ranges = (date(2021, 1, 1) + timedelta(days=40 * n) for n in range(30))

        def timed(dag_ids, dates, start_it):
            first, began = next(ranges), utcnow()
            start_it(first, first + timedelta(days=dates - 1))

            def ends():
                query = {"logical_date_gte": f"{first}T00:00:00Z", "state": "success"}
                runs = airflow.api("GET", f"dags/{dag_ids[-1]}/dagRuns", params=query)["dag_runs"]
                return len(runs) == dates and [parse_time(run["end_date"]) for run in runs]

            return (max(airflow.until(ends, "the backfill", 900, 2)) - began).total_seconds()

        def native(dag_ids, dates):
            def start(first, last):
                span = ("--from-date", first, "--to-date", last + timedelta(days=1), "--max-active-runs", AT_ONCE)
                with ThreadPoolExecutor() as pool:
                    list(
                        pool.map(
                            lambda d: airflow.command(
                                "airflow", "backfill", "create", "--dag-id", d, *span
                            ).check_returncode(),
                            dag_ids,
                        )
                    )

            earlier = {"dag_id": dag_ids[0]}
            airflow.until(
                lambda: all(b["completed_at"] for b in airflow.api("GET", "backfills", params=earlier)["backfills"]),
                "the last to close",
                120,
                2,
            )
            return timed(dag_ids, dates, start)

        def ours(dag_ids, dates):
            def start(first, last):
                span = ("--from", first, "--to", last, "--groups", AT_ONCE, "--downstream", "all", "--yes")
                airflow.command("airflow-jm", "backfill", "run", dag_ids[0], *span).check_returncode()

            return timed(dag_ids, dates, start)

        ours(["single"], 4)  # the workers' first tasks are slow, whoever starts them
        pairs = [(ours(["single"], 24), native(["single"], 24)) for _ in range(3)]
        own, peer = (median(times) for times in zip(*pairs, strict=True))
        report("24 dates x 3 tasks, 4 at once", ours=own, native=peer, ratio=own / peer)
        own = ours([f"ours{n}" for n in range(3)], 12)
        for interval in (60, 10):
            peer = native([f"native{interval}_{n}" for n in range(3)], 12)
            report(f"a chain of 3 x 12 dates, sensors every {interval} s", ours=own, native=peer, faster=peer / own)
