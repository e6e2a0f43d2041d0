"""Logical tables on TPC-H, on each engine, beside SQL written by hand. JM_ENGINES=duckdb,trino picks engines."""

import os
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from statistics import median

from airflow_jm_provider.core.engines.built_in import BUILT_IN
from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.tables.compute.copying import refresh_copy
from airflow_jm_provider.hooks.warehouse import connect, sql_hook
from benchmarks.common import report, seconds
from tests.engines import scratch_warehouse
from tests.retail import field, metrics, table
from tests.support import files
from tests.tpch import load_tpch
from tests.warehouse.conftest import Warehouse

#: At scale 1, lineitem has 6,000,000 rows. Every date is a copy of all of it.
SCALES = {"sqlite": 0.05, "postgres": 0.05, "mysql": 0.02, "duckdb": 0.3, "trino": 0.1}
DAY, MORE_DATES = date(2026, 3, 1), 3
EARLIER = [DAY - timedelta(days=n) for n in range(MORE_DATES, 0, -1)]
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
    bench, key = Bench(warehouse), ["order_id", "line"]
    periods = [{"name": f"revenue_{n}d", "atomicMetric": "revenue", "period": f"{n}d"} for n in (1, 2)]
    documents = [
        table("node_lines", "fact", key, FIELDS, SOURCES),
        table("flat_lines", "fact", key, FIELDS, SOURCES, layout="flat"),
        metrics("node_lines", {"revenue": "sum(revenue)"}, type=MONEY),
        table("parts", "summary", ["part"], periods),
    ]
    warehouse.define(files(*documents))
    warehouse.build("node_lines", "flat_lines", days=[DAY])
    warehouse.build("parts", days=[DAY], fields=["revenue_1d"])
    report(f"{bench.engine}: rows a date", rows=warehouse.rows("SELECT count(*) FROM flat_lines")[0][0])
    bench.writes(key)
    bench.reads(QUERIES)
    warehouse.batch("node_lines", days=EARLIER)
    bench.copy("node_lines", EARLIER)
    bench.reads({f"{what}, {MORE_DATES + 1} dates": QUERIES[what] for what in list(QUERIES)[::3]})
    bench.summary()


class Bench:
    def __init__(self, warehouse):
        self.warehouse, self.engine = warehouse, warehouse.dialect
        self.day = f"'{DAY}'" if self.engine == "sqlite" else f"DATE '{DAY}'"
        self.adapter = engine_class(self.engine)

    def compare(self, what, turns, **ways):
        """The ways take turns. Each ratio is to the last."""
        times = {name: [] for name in ways}
        for _ in range(turns):
            for name, action in ways.items():
                times[name].append(seconds(action, repeats=1))
        *ours, (last, theirs) = ((name, median(found)) for name, found in times.items())
        report(f"{self.engine}: {what}", **dict(ours), **{last: theirs}, **{f"{n}/{last}": t / theirs for n, t in ours})

    def by_hand(self, name, columns, select, key=(), floor=False):
        """A primary key checks the key where the engine has indexes, and a query where it has none.

        The `floor` adds what no node can do without: a key that may be NULL, and reading and writing one record.
        """
        day, indexed = self.day, self.adapter.has_indexes
        columns += f", {'UNIQUE' if floor else 'PRIMARY KEY'} (ds, {', '.join(key)})" if key and indexed else ""
        partitions = " WITH (partitioning = ARRAY['ds'])" * (self.engine == "trino")
        self.warehouse.raw(f"CREATE TABLE {name} (ds DATE, {columns}){partitions}")
        script = [f"DELETE FROM {name} WHERE ds = {day}", f"INSERT INTO {name} SELECT {day}, {select}"]
        if key and not indexed:
            script += [f"SELECT 1 FROM {name} WHERE ds = {day} GROUP BY {', '.join(key)} HAVING count(*) > 1 LIMIT 1"]
        if floor:
            self.warehouse.raw(f"CREATE TABLE {name}_records (ds DATE)")
            script = [f"SELECT * FROM {name}_records", *script, f"INSERT INTO {name}_records VALUES ({day})"]

        def write():
            with connect("warehouse") as db, db.transaction():
                for statement in script:
                    db.run(statement)

        write()
        return write

    def node(self, name, column):
        return lambda: self.warehouse.build(name, days=[DAY], fields=[column])

    def copy(self, name, days=(DAY,)):
        with connect("warehouse") as db:
            refresh_copy(db, self.warehouse.tables[name], days)

    def writes(self, key):
        keys, of_keys, turns = (
            "order_id BIGINT, line INTEGER",
            "l_orderkey, l_linenumber",
            3 if self.adapter.atomic else 2,
        )
        own, theirs = f"part BIGINT, ship_mode VARCHAR(10), revenue {MONEY}", f"priority VARCHAR(15), total {MONEY}"
        main = self.by_hand("main_node", f"{keys}, {own}", f"{of_keys}, l_partkey, l_shipmode, l_extendedprice * (1 - l_discount) FROM lineitem", key)  # fmt: skip
        joined, floor = (self.by_hand(name, f"{keys}, {theirs}", f"{of_keys}, o_orderpriority, o_totalprice FROM lineitem LEFT JOIN orders ON o_orderkey = l_orderkey", key, name == "floor_node") for name in ("joined", "floor_node"))  # fmt: skip
        summed = self.by_hand("summed", f"part BIGINT, revenue {MONEY}", f"part, sum(revenue) FROM main_node WHERE ds = {self.day} GROUP BY part")  # fmt: skip
        self.compare("the main node", turns, node=self.node("node_lines", "revenue"), sql=main)
        self.compare("a summary's node", turns, node=self.node("parts", "revenue_1d"), sql=summed)
        if self.adapter.copies_from_rows:
            self.copy("node_lines")
            copy = partial(self.copy, "node_lines")
        else:  # what it would cost
            every = f"{', '.join(each['name'] for each in FIELDS)} FROM node_lines WHERE ds = {self.day}"
            copy = self.by_hand("wide", f"{keys}, {own}, {theirs}, segment VARCHAR(10)", every)
        self.compare(
            "a joined node, and a wide copy",
            turns,
            node=self.node("node_lines", "total"),
            copy=copy,
            floor=floor,
            sql=joined,
        )

    def reads(self, queries):
        """`join` is the floor of a view with no wide copy: just the nodes that the query names, joined to the main one."""
        lines, flat = self.warehouse.tables["node_lines"], self.warehouse.tables["flat_lines"]
        tidy(self.warehouse)
        with connect("warehouse") as db:
            for what, query in queries.items():
                others = [n.physical for n in lines.nodes[1:] if any(name in query for name in n.names)]
                join = lines.nodes[0].physical + "".join(f" JOIN {n} USING (ds, order_id, line)" for n in others)
                names = {"view": "node_lines", "flat": "flat_lines", **({"join": join} if others else {})}
                names["table"] = flat.nodes[0].physical
                self.compare(what, 3, **{way: partial(db.run, query.format(n, self.day)) for way, n in names.items()})

    def summary(self):
        self.warehouse.build("parts", days=[DAY])
        self.copy("parts")
        self.warehouse.raw("CREATE TABLE flat_parts AS SELECT * FROM parts")
        tidy(self.warehouse)
        query = f"SELECT max(revenue_1d) FROM {{}} WHERE ds = {self.day}"
        with connect("warehouse") as db:
            ways = {
                "view": partial(db.run, query.format("parts")),
                "table": partial(db.run, query.format("flat_parts")),
            }
            self.compare("one of a summary's two nodes", 5, **ways)


def tidy(warehouse):
    """As the server would in time."""
    if warehouse.dialect == "postgres":
        with closing(sql_hook("warehouse").get_conn()) as connection:
            connection.autocommit = True
            connection.execute("VACUUM ANALYZE")
