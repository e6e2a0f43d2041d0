"""`table try` on three dates, as a whole process, beside the time of the statements that compute its rows."""

import json
import os
import subprocess
import sys
from copy import deepcopy
from statistics import median
from time import perf_counter

from benchmarks.common import report
from benchmarks.marts import ORDERS, days_of
from tests.engines import scratch_warehouse
from tests.support import write
from tests.warehouse.conftest import Warehouse

#: The command, which adds up the time of its statements: of all, and of those that insert or compare rows.
MEASURED = """
import os, sys, time
from airflow_jm_provider.cli.main import main
from airflow_jm_provider.core.engines import base, duckdb
spent = [0, 0]
def timed(run):
    def timed_run(db, sql, logged=False):
        start = time.perf_counter()
        try:
            return run(db, sql, logged)
        finally:
            took = time.perf_counter() - start
            spent[0] += took
            spent[1] += took * (" AS pairs" in sql or (logged and sql.startswith("INSERT")))
    return timed_run
for engine in (base.Engine, duckdb.Duckdb):
    engine.run = timed(engine.run)
main()
print("\\n", *spent, file=sys.stderr)
"""


def run(directory, dates=5, rows=20_000):
    days, edited = days_of(dates), deepcopy(ORDERS.files())
    edited["fct_orders.table.yml"]["spec"]["fields"][3]["expression"] = "o.amount + 1"
    folder = write(directory / "edited", edited)
    for engine in os.environ.get("JM_ENGINES", "postgres,duckdb,trino").split(","):
        with scratch_warehouse(engine, directory, quick=False) as connection:
            warehouse = Warehouse(directory, connection, raw="")
            ORDERS.load(warehouse, dates, rows)
            warehouse.define(ORDERS.files())
            warehouse.batch(ORDERS.fact, ORDERS.summary, days=days)
            for name in (ORDERS.fact, ORDERS.summary):
                tries = [measure(name, folder, days[-3:]) for _ in range(1 if engine == "trino" else 3)]
                whole, sql, rows_sql = map(median, zip(*tries, strict=True))
                figures = {"command": whole, "all SQL": sql, "SQL on rows": rows_sql, "beyond that": whole - rows_sql}
                report(f"{engine}: try {name}, 3 dates of {rows:,} rows, s", **figures)


def measure(name, folder, days):
    options = ("--dir", folder, "--from", days[0], "--to", days[-1], "-o", "json")
    start, call = perf_counter(), [sys.executable, "-c", MEASURED, "table", "try", name, *map(str, options)]
    result = subprocess.run(call, capture_output=True, text=True, check=True)
    whole = perf_counter() - start
    assert any(field["different"] for field in json.loads(result.stdout)["fields"])
    return whole, *map(float, result.stderr.split()[-2:])
