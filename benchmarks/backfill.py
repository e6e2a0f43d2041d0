"""Our backfill beside `airflow backfill create`, on one Airflow: seconds from the command to the last run's end."""

from datetime import date, timedelta
from statistics import median

from benchmarks import timed_backfills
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

        def native(dag_ids, dates):
            return timed_backfills.native(airflow, dag_ids, next(ranges), dates, AT_ONCE)

        def ours(dag_ids, dates):
            return timed_backfills.ours(airflow, dag_ids, next(ranges), dates, "--groups", AT_ONCE)

        ours(["single"], 4)  # the workers' first tasks are slow, whoever starts them
        pairs = [(ours(["single"], 24), native(["single"], 24)) for _ in range(3)]
        own, peer = (median(times) for times in zip(*pairs, strict=True))
        report("24 dates x 3 tasks, 4 at once", ours=own, native=peer, ratio=own / peer)
        own = ours([f"ours{n}" for n in range(3)], 12)
        for interval in (60, 10):
            peer = native([f"native{interval}_{n}" for n in range(3)], 12)
            report(f"a chain of 3 x 12 dates, sensors every {interval} s", ours=own, native=peer, faster=peer / own)
