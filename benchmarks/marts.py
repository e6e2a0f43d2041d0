"""Two marts to backfill: their raw data, their documents, and the same tables in SQL written by hand.

Run alone, it times their nodes beside that SQL, with no Airflow. JM_ENGINES=duckdb,trino picks engines.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from hashlib import sha256

from airflow_jm_provider.hooks.warehouse import connect, sql_hook
from benchmarks.common import report, seconds
from tests.engines import scratch_warehouse
from tests.retail import field, metrics, table
from tests.support import files
from tests.warehouse.conftest import Warehouse

FIRST = date(2025, 1, 1)
MONEY = "DECIMAL(18, 2)"
PERIODS = (1, 7, 30)


@dataclass(frozen=True)
class Mart:
    fact: str
    summary: str
    documents: list[dict]
    #: From the engine, the number of dates and the rows of an average date: a query for each raw table.
    raw: Callable[[str, int, int], dict[str, str]]
    #: Every date of the fact table.
    fact_sql: str
    #: From the fact table's name and a relation of the dates, `ds`: every date of the summary.
    summary_sql: Callable[[str, str], str]
    #: The columns of each table that its checksum adds up.
    numbers: dict[str, list[str]]

    def files(self, **trigger):
        """The fact table starts on the business date `FIRST`."""
        start = {"startDate": str(FIRST + timedelta(days=1)), **trigger}
        return files(*(_with_trigger(document, start) for document in self.documents))

    def load(self, warehouse, dates, rows=20_000):
        """Makes the raw tables, which have no index."""
        for name, query in self.raw(warehouse.dialect, dates, rows).items():
            warehouse.raw(f"CREATE TABLE {name} AS {query}")
        if warehouse.dialect == "postgres":  # as the server would in time
            with closing(sql_hook("warehouse").get_conn()) as connection:
                connection.autocommit = True
                connection.cursor().execute("VACUUM ANALYZE")

    def by_hand(self, engine, dates):
        """One statement for each table, which makes it under its name with `_by_hand`."""
        options = " WITH (partitioning = ARRAY['ds'])" * (engine == "trino")
        calendar = f"(SELECT {_day(engine, 'n')} AS ds FROM {_numbers(engine, dates)})"
        queries = {self.fact: self.fact_sql, self.summary: self.summary_sql(f"{self.fact}_by_hand", calendar)}
        return [f"CREATE TABLE {name}_by_hand{options} AS {query}" for name, query in queries.items()]

    def checksum(self, warehouse, fact=None, summary=None):
        """Of the rows of both tables, or of others with their columns. It is the same on every engine."""
        found = []
        for name, (key, *columns) in zip(
            (fact or self.fact, summary or self.summary), self.numbers.values(), strict=True
        ):
            sums = ", ".join(f"COUNT({c}), SUM({c}), SUM({c} * ({key} % 97))" for c in (key, *columns))
            rows = warehouse.raw(f"SELECT ds, COUNT(*), {sums} FROM {name} GROUP BY ds ORDER BY ds")
            found.append([(str(day), *(f"{value or 0:.2f}" for value in values)) for day, *values in rows])
        return sha256(repr(found).encode()).hexdigest()[:16]


def days_of(dates):
    return [FIRST + timedelta(days=n) for n in range(dates)]


def _with_trigger(document, trigger):
    spec = document["spec"]
    return document | {"spec": spec | {"trigger": spec["trigger"] | trigger}} if "trigger" in spec else document


def _numbers(engine, count):
    """For a `FROM`: `n` from 0, as a BIGINT."""
    if engine != "trino":
        return f"generate_series(CAST(0 AS BIGINT), {count - 1}) AS numbers (n)"
    thousands = f"UNNEST(sequence(0, {count // 1000})) AS a (high) CROSS JOIN UNNEST(sequence(0, 999)) AS b (low)"
    return f"(SELECT high * 1000 + low AS n FROM {thousands} WHERE high * 1000 + low < {count}) AS numbers"


def _day(engine, number):
    start = f"DATE '{FIRST}'"
    return f"date_add('day', {number}, {start})" if engine == "trino" else f"{start} + CAST({number} AS INTEGER)"


def _whole(number, divisor):
    """A division that rounds down on every engine."""
    return f"CAST((({number}) - ({number}) % {divisor}) / {divisor} AS BIGINT)"


def _mixed(salt, below):
    """A number that looks random, from `n`."""
    scattered = f"((n * 48271 + {salt * 7919}) % 2147483647)"
    return f"({scattered} * {scattered} % 2147483629 % {below})"


def _money(salt):
    return f"CAST({_mixed(salt, 20_000)} * 0.01 AS {MONEY})"


def _orders_raw(engine, dates, rows):
    """Four orders for each user on an average date."""
    channel = f"CASE {_mixed(2, 3)} WHEN 0 THEN 'app' WHEN 1 THEN 'web' ELSE 'shop' END"
    return {
        "raw_orders": f"SELECT n AS id, {_mixed(1, rows // 4)} AS user_id, {channel} AS channel, {_money(3)} AS amount, "
        f"{_day(engine, _whole('n', rows))} AS order_date FROM {_numbers(engine, dates * rows)}"
    }


def _within(days):
    return f"f.ds > d.ds - INTERVAL '{days}' DAY"


def orders_plain(fact, calendar):
    """As most people write it: each date joins its 30 days of facts."""
    values = ", ".join(
        f"SUM(amount) FILTER (WHERE {_within(n)}) AS pay_{n}d, NULLIF(COUNT(*) FILTER (WHERE {_within(n)}), 0) AS orders_{n}d"
        for n in PERIODS
    )
    return f"SELECT d.ds, user_id, {values} FROM {calendar} AS d JOIN {fact} AS f ON f.ds <= d.ds AND {_within(30)} GROUP BY d.ds, user_id"


def orders_rolled_up(fact, calendar):
    """As an expert writes it for users who order on most dates: daily sums, and windows over every user and date."""
    frame = "OVER (PARTITION BY u.user_id ORDER BY d.ds ROWS {} PRECEDING)"
    values = ", ".join(
        f"SUM(pay) {frame.format(n - 1)} AS pay_{n}d, SUM(orders) {frame.format(n - 1)} AS orders_{n}d" for n in PERIODS
    )
    return (
        f"WITH daily AS (SELECT ds, user_id, SUM(amount) AS pay, COUNT(*) AS orders FROM {fact} GROUP BY ds, user_id) "
        f"SELECT * FROM (SELECT d.ds, u.user_id, {values} FROM (SELECT DISTINCT user_id FROM daily) AS u "
        f"CROSS JOIN {calendar} AS d LEFT JOIN daily ON daily.ds = d.ds AND daily.user_id = u.user_id) AS rolled "
        "WHERE orders_30d > 0"
    )


def _by_period(*names):
    return [{"name": f"{name}_{n}d", "atomicMetric": name, "period": f"{n}d"} for n in PERIODS for name in names]


_ORDER_METRICS = metrics("fct_orders", {"pay": "sum(amount)", "orders": "count(*)"})
_ORDER_METRICS["spec"]["atomicMetrics"][0]["type"] = MONEY
ORDERS = Mart(
    "fct_orders",
    "dws_users",
    [
        table(
            "fct_orders",
            "fact",
            ["order_id"],
            [field("order_id", "o.id"), field("user_id", "o.user_id"), field("channel", "o.channel", "TEXT"), field("amount", "o.amount", MONEY)],
            [{"name": "o", "table": "raw_orders", "where": "o.order_date = DATE '${DATE}'"}],
        ),
        _ORDER_METRICS,
        table("dws_users", "summary", ["user_id"], _by_period("pay", "orders"), cron="0 3 * * *"),
    ],
    _orders_raw,
    "SELECT o.order_date AS ds, o.id AS order_id, o.user_id, o.channel, o.amount FROM raw_orders AS o",
    orders_rolled_up,
    {"fct_orders": ["order_id", "user_id", "amount"], "dws_users": ["user_id", *(each["name"] for each in _by_period("pay", "orders"))]},
)  # fmt: skip


def _visits_raw(engine, dates, rows):
    """Half of all visits fall on every tenth date."""
    day = f"CASE WHEN n % 2 = 0 THEN {_mixed(4, dates)} ELSE {_mixed(5, (dates + 9) // 10)} * 10 END"
    return {
        "raw_visits": f"SELECT n AS id, {_mixed(6, rows * 5)} AS visitor_id, {_mixed(7, 2000)} AS page_id, "
        f"{_mixed(8, 600)} AS seconds, {_day(engine, day)} AS visit_date FROM {_numbers(engine, dates * rows)}",
        "raw_pages": f"SELECT n AS id, {_mixed(9, 200)} AS site_id FROM {_numbers(engine, 2000)}",
        "raw_sites": f"SELECT n AS id, {_mixed(10, 40)} AS region_id FROM {_numbers(engine, 200)}",
        "raw_visitors": f"SELECT n AS id, {_mixed(11, 5)} AS tier FROM {_numbers(engine, rows * 5)} WHERE n % 7 > 0",
    }


def visits_plain(fact, calendar):
    values = ", ".join(
        f"NULLIF(COUNT(DISTINCT visitor_id) FILTER (WHERE {_within(n)}), 0) AS visitors_{n}d, "
        f"SUM(seconds * tier) FILTER (WHERE {_within(n)}) AS weight_{n}d"
        for n in (1, 7)
    )
    return f"SELECT d.ds, region_id, {values} FROM {calendar} AS d JOIN {fact} AS f ON f.ds <= d.ds AND {_within(7)} GROUP BY d.ds, region_id"


VISITS = Mart(
    "fct_visits",
    "dws_regions",
    [
        table(
            "fct_visits",
            "fact",
            ["visit_id"],
            [field("visit_id", "v.id"), field("visitor_id", "v.visitor_id"), field("seconds", "v.seconds"), field("region_id", "s.region_id"), field("tier", "u.tier")],
            [
                {"name": "v", "table": "raw_visits", "where": "v.visit_date = DATE '${DATE}'"},
                {"name": "p", "table": "raw_pages", "join": "p.id = v.page_id"},
                {"name": "s", "table": "raw_sites", "join": "s.id = p.site_id"},
                {"name": "u", "table": "raw_visitors", "join": "u.id = v.visitor_id"},
            ],
        ),
        metrics("fct_visits", {"visitors": "count(distinct visitor_id)", "weight": "sum(seconds * tier)"}),
        table("dws_regions", "summary", ["region_id"], _by_period("visitors", "weight")[:4], cron="0 3 * * *"),
    ],
    _visits_raw,
    "SELECT v.visit_date AS ds, v.id AS visit_id, v.visitor_id, v.seconds, s.region_id, u.tier FROM raw_visits AS v "
    "LEFT JOIN raw_pages AS p ON p.id = v.page_id LEFT JOIN raw_sites AS s ON s.id = p.site_id "
    "LEFT JOIN raw_visitors AS u ON u.id = v.visitor_id",
    visits_plain,
    {"fct_visits": ["visit_id", "visitor_id", "seconds", "region_id", "tier"], "dws_regions": ["region_id", "visitors_1d", "weight_1d", "visitors_7d", "weight_7d"]},
)  # fmt: skip
MARTS = {"orders": ORDERS, "visits": VISITS}


def run(directory, dates=90, rows=20_000):
    for engine in os.environ.get("JM_ENGINES", "postgres,duckdb,trino").split(","):
        for name in os.environ.get("JM_MARTS", ",".join(MARTS)).split(","):
            with scratch_warehouse(engine, directory, quick=False) as connection:
                warehouse = Warehouse(directory, connection, raw="")
                MARTS[name].load(warehouse, dates, rows)
                measure(warehouse, MARTS[name], dates)


def measure(warehouse, mart, dates):
    warehouse.define(mart.files())
    days = days_of(dates)

    def batch(name):
        """A table's nodes run side by side, as their tasks do."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: warehouse.run_node(node, days[0], last=days[-1]), warehouse.tables[name].nodes))

    def by_hand(statement):
        with connect("warehouse") as db, db.transaction():
            db.run(statement)

    for name, statement in zip((mart.fact, mart.summary), mart.by_hand(warehouse.dialect, dates), strict=True):
        sql, nodes = seconds(lambda: by_hand(statement), repeats=1), seconds(lambda: batch(name), repeats=1)  # noqa: B023
        report(f"{warehouse.dialect}: {name}, {dates} dates", nodes=nodes, sql=sql, **{"nodes/sql": nodes / sql})
    theirs = mart.checksum(warehouse, f"{mart.fact}_by_hand", f"{mart.summary}_by_hand")
    assert mart.checksum(warehouse) == theirs, "the nodes and the SQL give different rows"
