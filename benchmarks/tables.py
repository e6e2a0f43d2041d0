"""Logical tables on TPC-H, on each engine, beside SQL written by hand. JM_ENGINES=duckdb,trino picks engines."""

import os
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from statistics import median

from airflow_jm_provider.core.engines import BUILT_IN
from airflow_jm_provider.hooks.warehouse import connect, sql_hook
from benchmarks.common import report, seconds
from tests.engines import scratch_warehouse
from tests.retail import field, metrics, table
from tests.support import files
from tests.tpch import load_tpch
from tests.warehouse.conftest import Warehouse

#: At scale 1, lineitem has 6,000,000 rows. Every date is a copy of all of it.
SCALES = {"sqlite": 0.05, "postgres": 0.05, "mysql": 0.02, "duckdb": 0.5, "trino": 0.1}
DAY, MORE_DATES, TURNS = date(2026, 3, 1), 3, 3
MONEY = "DECIMAL(18, 4)"
SOURCES = [
    {"name": "l", "table": "lineitem", "where": "'${DATE}' <> ''"},
    {"name": "o", "table": "orders", "join": "o.o_orderkey = l.l_orderkey"},
    {"name": "c", "table": "customer", "join": "c.c_custkey = o.o_custkey"},
]
FIELDS = [
    field("order_id", "l.l_orderkey"),
    field("line", "l.l_linenumber", "INTEGER"),
    field("part", "l.l_partkey"),
    field("ship_mode", "l.l_shipmode", "VARCHAR(10)"),
    field("revenue", "l.l_extendedprice * (1 - l.l_discount)", MONEY),
    field("priority", "o.o_orderpriority", "VARCHAR(15)"),
    field("total", "o.o_totalprice", MONEY),
    field("segment", "c.c_mktsegment", "VARCHAR(10)"),
]
QUERIES = {
    "group-by on the main node": "SELECT ship_mode, sum(revenue) FROM {} WHERE ds = {} GROUP BY ship_mode",
    "filter on the main node": "SELECT order_id, revenue FROM {} WHERE ds = {} AND part = 77",
    "group-by on a joined node": "SELECT priority, sum(total) FROM {} WHERE ds = {} GROUP BY priority",
    "group-by across three nodes": "SELECT segment, priority, sum(revenue) FROM {} WHERE ds = {} GROUP BY segment, priority",
}


def run(directory):
    for engine in os.environ.get("JM_ENGINES", ",".join(BUILT_IN)).split(","):
        with scratch_warehouse(engine, directory, quick=False) as connection:
            warehouse = Warehouse(directory, connection, raw="")
            load_tpch(warehouse, directory / engine, SCALES[engine])
            measure(warehouse)


def measure(warehouse):
    engine, key = warehouse.dialect, ["order_id", "line"]
    summary = table("modes", "summary", ["part"], [{"name": "revenue", "atomicMetric": "revenue"}])
    flat = table("flat_lines", "fact", key, FIELDS, SOURCES, layout="flat")
    measures = metrics("node_lines", {"revenue": "sum(revenue)"}, type=MONEY)
    warehouse.define(files(table("node_lines", "fact", key, FIELDS, SOURCES), flat, measures, summary))
    warehouse.build("node_lines", "flat_lines", "modes", days=[DAY])
    day = "'2026-03-01'" if engine == "sqlite" else "DATE '2026-03-01'"
    report(f"{engine}: rows a date", rows=warehouse.rows("SELECT count(*) FROM flat_lines")[0][0])

    def compare(what, **ways):
        """The ways take turns. Each ratio is to the last."""
        times = {name: [] for name in ways}
        for _ in range(TURNS):
            for name, action in ways.items():
                times[name].append(seconds(action, repeats=1))
        *ours, (last, theirs) = ((name, median(found)) for name, found in times.items())
        report(f"{engine}: {what}", **dict(ours), **{last: theirs}, **{f"{n}/{last}": t / theirs for n, t in ours})

    def by_hand(name, columns, select, key=()):
        """A primary key checks the key where the engine has indexes, and a query where it has none."""
        with connect("warehouse") as db:
            indexed = db.has_indexes
        columns += f", PRIMARY KEY (ds, {', '.join(key)})" if key and indexed else ""
        warehouse.raw(
            f"CREATE TABLE {name} (ds DATE, {columns})" + " WITH (partitioning = ARRAY['ds'])" * (engine == "trino")
        )
        script = [f"DELETE FROM {name} WHERE ds = {day}", f"INSERT INTO {name} SELECT {day}, {select}"]
        if key and not indexed:
            script.append(
                f"SELECT 1 FROM {name} WHERE ds = {day} GROUP BY {', '.join(key)} HAVING count(*) > 1 LIMIT 1"
            )

        def write():
            with connect("warehouse") as db, db.transaction():
                for statement in script:
                    db.run(statement)

        write()
        return write

    def node(name, column):
        return lambda: warehouse.build(name, days=[DAY], fields=[column])

    keys, of_keys = "order_id BIGINT, line INTEGER", "l_orderkey, l_linenumber"
    main = by_hand("main_node", f"{keys}, part BIGINT, ship_mode VARCHAR(10), revenue {MONEY}", f"{of_keys}, l_partkey, l_shipmode, l_extendedprice * (1 - l_discount) FROM lineitem", key)  # fmt: skip
    joined = by_hand("joined", f"{keys}, priority VARCHAR(15), total {MONEY}", f"{of_keys}, o_orderpriority, o_totalprice FROM lineitem LEFT JOIN orders ON o_orderkey = l_orderkey", key)  # fmt: skip
    summed = by_hand("summed", f"part BIGINT, revenue {MONEY}", f"part, sum(revenue) FROM main_node WHERE ds = {day} GROUP BY part")  # fmt: skip
    physical = warehouse.tables["flat_lines"].nodes[0].physical

    def reads(queries):
        tidy(warehouse)
        with connect("warehouse") as db:
            for what, query in queries.items():
                names = {"nodes": "node_lines", "flat": "flat_lines", "table": physical}
                compare(what, **{way: partial(db.run, query.format(name, day)) for way, name in names.items()})

    reads(QUERIES)
    compare("the main node", node=node("node_lines", "revenue"), sql=main)
    compare("a joined node", node=node("node_lines", "total"), sql=joined)
    compare("a summary's node", node=node("modes", "revenue"), sql=summed)
    warehouse.build("node_lines", "flat_lines", days=[DAY - timedelta(days=n + 1) for n in range(MORE_DATES)])
    reads({f"{what}, {MORE_DATES + 1} dates": QUERIES[what] for what in list(QUERIES)[::3]})


def tidy(warehouse):
    """As the server would in time."""
    if warehouse.dialect == "postgres":
        with closing(sql_hook("warehouse").get_conn()) as connection:
            connection.autocommit = True
            connection.execute("VACUUM ANALYZE")
