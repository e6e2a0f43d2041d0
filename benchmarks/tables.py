"""Logical tables on TPC-H, on each engine, beside SQL written by hand. JM_ENGINES=duckdb,trino picks engines."""

import os
import time
from contextlib import closing
from datetime import date
from functools import partial
from statistics import median

from airflow_jm_provider.core.engines.built_in import BUILT_IN
from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.tables.compute.copying import refresh_copy
from airflow_jm_provider.core.tables.records.store import read_registration
from airflow_jm_provider.hooks.warehouse import connect, sql_hook
from benchmarks.common import report, seconds
from tests.engines import scratch_warehouse
from tests.retail import field, metrics, table
from tests.support import files
from tests.tpch import load_tpch
from tests.warehouse.conftest import Warehouse

#: At scale 1, lineitem has 6,000,000 rows. The date that is measured holds all of them.
SCALES = {"sqlite": 0.05, "postgres": 0.05, "mysql": 0.02, "duckdb": 0.3, "trino": 0.3}
DAY, EVERY_ROW = date(2026, 3, 1), "'${DATE}' <> ''"
#: These dates are added later, and share the same rows between them.
FEBRUARY, SHARE_OF_ROWS = [date(2026, 2, n + 1) for n in range(28)], "20260201 + l.l_partkey % 28 = ${date}"
WRITE_TURNS, READ_TURNS = 3, 9
MONEY, KEY = "DECIMAL(18, 4)", ["order_id", "line"]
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
#: The columns and the SELECT that each node is compared with.
MAIN_BY_HAND = (
    f"order_id BIGINT, line INTEGER, part BIGINT, ship_mode VARCHAR(10), revenue {MONEY}",
    "l_orderkey, l_linenumber, l_partkey, l_shipmode, l_extendedprice * (1 - l_discount) FROM lineitem",
)
JOINED_BY_HAND = (
    f"order_id BIGINT, line INTEGER, priority VARCHAR(15), total {MONEY}",
    "l_orderkey, l_linenumber, o_orderpriority, o_totalprice FROM lineitem LEFT JOIN orders ON o_orderkey = l_orderkey",
)
SUMMARY_BY_HAND = (f"part BIGINT, revenue {MONEY}", "part, sum(revenue) FROM main_sql WHERE ds = {day} GROUP BY part")
LARGE_BY_HAND = (
    f"order_id BIGINT, line INTEGER, revenue {MONEY}",
    "order_id, line, sum(revenue) FROM main_sql WHERE ds = {day} GROUP BY order_id, line",
)
QUERIES = {
    "group-by on the main node": "SELECT ship_mode, sum(revenue) FROM {} WHERE ds = {} GROUP BY ship_mode",
    "filter on the main node": "SELECT order_id, revenue FROM {} WHERE ds = {} AND part = 77",
    "group-by on a joined node": "SELECT priority, sum(total) FROM {} WHERE ds = {} GROUP BY priority",
    "filter on a joined node": "SELECT count(*) FROM {} WHERE ds = {} AND total > 400000",
    "group-by across three nodes": "SELECT segment, priority, sum(revenue) FROM {} WHERE ds = {} GROUP BY segment, priority",
}


def run(directory):
    for engine in os.environ.get("JM_ENGINES", ",".join(BUILT_IN)).split(","):
        started = time.monotonic()
        with scratch_warehouse(engine, directory, quick=False) as connection:
            warehouse = Warehouse(directory, connection, raw="")
            load_tpch(warehouse, directory / engine, SCALES[engine])
            Bench(warehouse).measure()
        report(f"{engine}: this whole part", seconds=time.monotonic() - started)


def documents(where):
    sources = [
        {"name": "l", "table": "lineitem", "where": where},
        {"name": "o", "table": "orders", "join": "o.o_orderkey = l.l_orderkey"},
        {"name": "c", "table": "customer", "join": "c.c_custkey = o.o_custkey"},
    ]
    periods = [{"name": f"revenue_{n}d", "atomicMetric": "revenue", "period": f"{n}d"} for n in (1, 2)]
    return files(
        table("node_lines", "fact", KEY, FIELDS, sources),
        table("flat_lines", "fact", KEY, FIELDS, sources, layout="flat"),
        metrics("node_lines", {"revenue": "sum(revenue)"}, type=MONEY),
        table("parts", "summary", ["part"], periods),
        table("large", "summary", KEY, periods),
    )


class Bench:
    def __init__(self, warehouse):
        self.warehouse, self.engine = warehouse, warehouse.dialect
        self.adapter = engine_class(self.engine)()
        self.day = self.adapter.literal(DAY)

    def measure(self):
        warehouse = self.warehouse
        warehouse.define(documents(EVERY_ROW))
        warehouse.build("node_lines", "flat_lines", days=[DAY])
        warehouse.build("parts", "large", days=[DAY], fields=["revenue_1d"])
        report(f"{self.engine}: rows of the date", rows=warehouse.rows("SELECT count(*) FROM flat_lines")[0][0])
        report(f"{self.engine}: the wide copy, once", seconds=seconds(partial(self.copy, "node_lines"), repeats=1))
        self.compare_reads()
        self.compare_writes()
        self.copy("node_lines")
        warehouse.define(documents(SHARE_OF_ROWS))
        warehouse.batch("node_lines", "flat_lines", days=FEBRUARY)
        self.copy("node_lines", FEBRUARY)
        self.compare_reads_among_dates()
        self.compare_summary_reads()
        if not self.adapter.atomic:
            self.compare_reads_of_more_rows()

    def compare(self, what, turns, **ways):
        """The ways take turns, so that other work on the machine hits them alike. Each ratio is to the last."""
        times = {name: [] for name in ways}
        for _ in range(turns):
            for name, action in ways.items():
                times[name].append(seconds(action, repeats=1))
        *ours, (last, theirs) = ((name, median(found)) for name, found in times.items())
        report(f"{self.engine}: {what}", **dict(ours), **{last: theirs}, **{f"{n}/{last}": t / theirs for n, t in ours})

    def compare_writes(self):
        """Each write replaces a date that is there. A floor is measured where the records cost much."""
        nodes = [
            ("the main node", "main", "node_lines", "revenue", MAIN_BY_HAND, KEY, False),
            ("a joined node", "joined", "node_lines", "total", JOINED_BY_HAND, KEY, False),
            ("a summary's node", "summed", "parts", "revenue_1d", SUMMARY_BY_HAND, (), True),
            ("a large summary's node", "large", "large", "revenue_1d", LARGE_BY_HAND, (), False),
        ]
        for what, name, logical, column, by_hand, key, has_floor in nodes:
            ways = {"node": partial(self.warehouse.build, logical, days=[DAY], fields=[column])}
            ways |= {"floor": self.by_hand(f"{name}_floor", *by_hand, key, floor=True)} if has_floor else {}
            self.compare(what, WRITE_TURNS, **ways, sql=self.by_hand(f"{name}_sql", *by_hand, key))

    def by_hand(self, name, columns, select, key, floor=False):
        """A primary key checks the key where the engine has indexes, and a query where it has none.

        The `floor` adds what no node can do without: reading and writing one record.
        """
        day, indexed = self.day, self.adapter.has_indexes
        columns += f", PRIMARY KEY (ds, {', '.join(key)})" if key and indexed else ""
        partitions = " WITH (partitioning = ARRAY['ds'])" * (self.engine == "trino")
        self.warehouse.raw(f"CREATE TABLE {name} (ds DATE, {columns}){partitions}")
        if indexed and not key:  # or else each write and read would go through every date
            self.warehouse.raw(f"CREATE INDEX {name}_ds ON {name} (ds)")
        script = [f"DELETE FROM {name} WHERE ds = {day}", f"INSERT INTO {name} SELECT {day}, {select.format(day=day)}"]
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

    def copy(self, name, days=(DAY,)):
        with connect("warehouse") as db:
            refresh_copy(db, self.warehouse.tables[name], days)

    def compare_queries(self, what, query, **relations):
        with connect("warehouse") as db:
            ways = {way: partial(db.run, query.format(relation, self.day)) for way, relation in relations.items()}
            self.compare(what, READ_TURNS, **ways)

    @property
    def flat_table(self):
        return self.warehouse.tables["flat_lines"].nodes[0].physical

    def compare_reads(self):
        """`view` is the view of three nodes, `flat` that of `layout: flat`, and `table` one plain table."""
        floor = {}
        if not self.adapter.atomic:  # the least that a view must do there is to find which write is published
            self.warehouse.raw(f"CREATE TABLE published AS SELECT ds, jm_write FROM {self.flat_table} LIMIT 1")
            floor = {"floor": f"{self.flat_table} JOIN published USING (ds, jm_write)"}
        tidy(self.warehouse)
        for what, query in QUERIES.items():
            self.compare_queries(what, query, view="node_lines", flat="flat_lines", **floor, table=self.flat_table)

    def compare_reads_among_dates(self):
        """The plain table has these dates too. The times can be compared with those from before they were added."""
        tidy(self.warehouse)
        for what in list(QUERIES)[::2]:
            title = f"{what}, {len(FEBRUARY) + 1} dates"
            self.compare_queries(title, QUERIES[what], view="node_lines", table=self.flat_table)

    def compare_reads_of_more_rows(self):
        """Shows that the view's cost does not grow with the rows. Each stored row is repeated, which spoils the keys."""
        with connect("warehouse") as db:
            stored = read_registration(db, self.warehouse.tables["node_lines"]).layouts
        for name in (*stored, self.flat_table):
            more = f"SELECT p.* FROM {name} AS p CROSS JOIN UNNEST(sequence(1, 9)) WHERE ds = {self.day}"
            self.warehouse.raw(f"INSERT INTO {name} {more}")
        for what in list(QUERIES)[::2]:
            self.compare_queries(f"{what}, ten times the rows", QUERIES[what], view="node_lines", table=self.flat_table)

    def compare_summary_reads(self):
        """`parts` is too small for a wide copy, and `large` has a row for each line."""
        for name in ("parts", "large"):
            self.warehouse.build(name, days=[DAY])
            self.copy(name)
            self.warehouse.raw(f"CREATE TABLE flat_{name} AS SELECT * FROM {name}")
            tidy(self.warehouse)
            query = "SELECT sum(revenue_1d) FROM {} WHERE ds = {}"
            self.compare_queries(f"one of two nodes of the summary {name}", query, view=name, table=f"flat_{name}")


def tidy(warehouse):
    """Does at once what the server would do in time."""
    if warehouse.dialect == "postgres":
        with closing(sql_hook("warehouse").get_conn()) as connection:
            connection.autocommit = True
            connection.execute("VACUUM ANALYZE")
