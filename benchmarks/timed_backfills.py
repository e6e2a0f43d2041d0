"""Backfills on a real Airflow, timed from the command to the end of the last green run."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import NotFound
from benchmarks.common import execute
from benchmarks.marts import FIRST, MARTS, days_of
from tests.engines import scratch_warehouse
from tests.warehouse.conftest import Warehouse


def timed(airflow, dag_id, dates, start):
    """Until `dates` runs of the DAG have succeeded anew. A batch's runs count when they are written."""
    began = utcnow()
    start()
    green = f"FROM dag_run WHERE dag_id = '{dag_id}' AND state = 'success' AND end_date > '{began}'"

    def ended():
        ((count, last),) = execute(airflow, f"SELECT count(*), max(greatest(end_date, updated_at)) {green}", False)
        return count == dates and last

    return (airflow.until(ended, "the backfill", 3600, 2) - began).total_seconds()


def ours(airflow, dag_ids, first, dates, *options):
    """Of the first DAG with its downstream, of which the last DAG ends last."""
    span = ("--from", first, "--to", first + timedelta(days=dates - 1), "--downstream", "all", "--yes")

    def start():
        result = airflow.command("airflow-jm", "backfill", "run", dag_ids[0], *span, *options, seconds=3600)
        assert not result.returncode, result.stdout[-3000:] + result.stderr

    return timed(airflow, dag_ids[-1], dates, start)


def native(airflow, dag_ids, first, dates, at_once):
    """`airflow backfill create` for all the DAGs together."""
    span = ("--from-date", first, "--to-date", first + timedelta(days=dates), "--max-active-runs", at_once)

    def create(dag_id):
        airflow.command("airflow", "backfill", "create", "--dag-id", dag_id, *span).check_returncode()

    def closed():
        return all(
            b["completed_at"] for b in airflow.api("GET", "backfills", params={"dag_id": dag_ids[0]})["backfills"]
        )

    airflow.until(closed, "the last backfill to close", 120, 2)
    with ThreadPoolExecutor() as pool:
        return timed(airflow, dag_ids[-1], dates, lambda: list(pool.map(create, dag_ids)))


def deploy_marts(airflow):
    no_more = str(FIRST + timedelta(days=367))
    documents = {f"{n}/{file}": text for n, mart in MARTS.items() for file, text in mart.files(endDate=no_more).items()}
    airflow.deploy("marts", documents, with_controller=True)


@contextmanager
def loaded(airflow, directory, mart, engine, dates):
    """A new warehouse that holds the mart's raw tables, and an Airflow that has no run of the mart."""
    with scratch_warehouse(engine, directory, quick=False) as connection:
        warehouse = Warehouse(directory, connection, raw="")
        mart.load(warehouse, dates)
        with suppress(NotFound):
            airflow.api("DELETE", "connections/warehouse")
        airflow.connect("warehouse", connection)
        execute(airflow, f"DELETE FROM dag_run WHERE dag_id IN ('{mart.fact}', '{mart.summary}')")
        yield warehouse


def of_mart(airflow, mart, dates, *options):
    return ours(airflow, [mart.fact, mart.summary], days_of(dates)[0], dates, *options)
