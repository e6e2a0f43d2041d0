"""A new date of a `365d` sum beside one of a `1d` sum, with as many keys. JM_ENGINES=duckdb,trino picks engines."""

import os
from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks.common import report, seconds
from benchmarks.marts import MONEY, ORDERS, days_of
from tests.engines import scratch_warehouse
from tests.retail import field, metrics, table
from tests.warehouse.conftest import Warehouse

TURNS = 7
KINDS = {"decimal": ("sum(amount)", MONEY), "double": ("sum(weight)", "DOUBLE")}


def mart():
    fact, measures = ORDERS.documents[0], metrics(ORDERS.fact, {})
    fields = [*fact["spec"]["fields"], field("weight", "o.amount", "DOUBLE")]
    measures["spec"]["atomicMetrics"] = [field(name, *each) for name, each in KINDS.items()]
    summaries = [
        table(f"{kind}_{period}", "summary", ["user_id"], [{"name": "total", "atomicMetric": kind, "period": period}])
        for kind in KINDS
        for period in ("1d", "365d")
    ]
    return replace(ORDERS, documents=[fact | {"spec": fact["spec"] | {"fields": fields}}, measures, *summaries])


def run(directory, rows=20_000):
    for engine in os.environ.get("JM_ENGINES", "postgres,duckdb,trino").split(","):
        with scratch_warehouse(engine, directory, quick=False) as connection:
            warehouse, days = Warehouse(directory, connection, raw=""), days_of(366 + TURNS)
            mart().load(warehouse, len(days), rows)
            warehouse.define(mart().files())
            warehouse.batch(ORDERS.fact, days=days)
            for kind in KINDS:
                measure(warehouse, kind, days[365:])


def measure(warehouse, kind, days):
    """The first date has none before it, so it adds up its whole period."""
    times = {"365d": [], "1d": []}
    for day in days:
        for period, found in times.items():
            found.append(seconds(partial(warehouse.build, f"{kind}_{period}", days=[day]), repeats=1))
    year, single = (median(found[1:]) for found in times.values())
    figures = {"365d": year, "1d": single, "365d/1d": year / single, "first 365d": times["365d"][0]}
    report(f"{warehouse.dialect}: a new date of a {kind} sum", **figures)
    within = f"order_date BETWEEN DATE '{days[-1]}' - INTERVAL '364' DAY AND DATE '{days[-1]}'"
    ((right,),) = warehouse.rows(f"SELECT SUM(amount) FROM raw_orders WHERE {within}")
    ((got,),) = warehouse.rows(f"SELECT SUM(total) FROM {kind}_365d WHERE ds = DATE '{days[-1]}'")
    assert abs(got - right) < 0.005, "the nodes and the SQL give different sums"
