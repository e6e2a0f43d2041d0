"""Marts of 90 dates of 20,000 rows, backfilled in batches beside SQLMesh and beside SQL by hand.

JM_ENGINES=postgres,duckdb picks engines, and JM_MARTS=orders picks marts.
"""

import os

from benchmarks import marts, sqlmesh
from benchmarks.common import real_airflow, report, seconds
from benchmarks.timed_backfills import deploy_marts, loaded, of_mart

DATES = 90
MODELS = {
    "orders": {"plain": (marts.orders_plain, 0), "rolled up by hand": (marts.orders_rolled_up, 29)},
    "visits": {"plain": (marts.visits_plain, 0)},
}


def run(directory):
    with real_airflow(directory) as airflow:
        deploy_marts(airflow)
        with loaded(airflow, directory, marts.ORDERS, "postgres", 2):
            of_mart(airflow, marts.ORDERS, 2)  # a new Airflow's first tasks are slow
        for engine in os.environ.get("JM_ENGINES", "postgres,duckdb,trino").split(","):
            for name in os.environ.get("JM_MARTS", ",".join(marts.MARTS)).split(","):
                with loaded(airflow, directory, marts.MARTS[name], engine, DATES) as warehouse:
                    measure(airflow, warehouse, name)


def measure(airflow, warehouse, name):
    mart, what = marts.MARTS[name], f"{warehouse.dialect}: {name}"
    # First, so that it is never the peer that meets a cold cache.
    own, rows = of_mart(airflow, mart, DATES), mart.checksum(warehouse)
    if warehouse.dialect == "postgres":
        for model, (summary_sql, back) in MODELS[name].items():
            peer, theirs = sqlmesh.backfill(warehouse, mart, DATES, summary_sql, back)
            assert rows == theirs, "SQLMesh gives other rows"
            report(f"{what}, SQLMesh {model}", ours=own, SQLMesh=peer, faster=peer / own)
    else:
        sql = seconds(lambda: [warehouse.raw(each) for each in mart.by_hand(warehouse.dialect, DATES)], repeats=1)
        assert rows == mart.checksum(warehouse, f"{mart.fact}_by_hand", f"{mart.summary}_by_hand"), "other rows"
        report(f"{what}, SQL by hand", ours=own, sql=sql, ratio=own / sql)
