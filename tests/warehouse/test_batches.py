"""Any split of a range into batches gives the rows of date-by-date runs, and every guard holds for each date."""

import re
from datetime import date, datetime, timedelta
from itertools import pairwise
from math import isclose
from random import Random

import pytest

from airflow_jm_provider.core.cycles.times import UTC, date_range
from airflow_jm_provider.core.engines.sqlite import Sqlite
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.records.entries import Staleness
from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import Retail, field, metrics, table
from tests.support import files
from tests.warehouse.conftest import DAYS, only

#: They cross the end of a week, a month and a year.
RANGE = date_range(date(2025, 12, 20), date(2026, 1, 12))
MONEY = "DECIMAL(12, 2)"
METRICS = {
    "pay": ("sum(amount)", MONEY),
    "weighed": ("sum(weight)", "DOUBLE"),
    "sales": ("count(*)", "BIGINT"),
    "priced": ("count(amount)", "BIGINT"),
    "mean": ("avg(pieces)", "DOUBLE"),
    "per_sale": ("sum(pieces) / count(*)", "DOUBLE"),
    "spread": ("max(amount) - min(amount)", MONEY),
    "last_channel": ("max(channel)", "VARCHAR(9)"),
    "last_date": ("max(ds)", "DATE"),
    "channels": ("count(distinct channel)", "BIGINT"),
}
FILTER = "channel = 'app'"
SUMS, EXTREMES = ["pay", "weighed", "sales", "priced", "mean", "per_sale"], ["spread", "last_channel", "last_date"]
#: Each way of computing a node: the period and its metrics.
NODES = [
    ("1d", [*SUMS, "channels"]),
    ("3d", [*SUMS, *EXTREMES]),
    ("4d", ["pay", "channels"]),
    ("wtd", ["pay", "spread"]),
    ("8d", ["pay", "sales", "priced", "mean", "per_sale"]),
    ("9d", ["weighed", "pay"]),
    ("10d", ["pay", *EXTREMES]),
    ("mtd", [*SUMS, *EXTREMES]),
    ("ytd", ["pay", "channels"]),
    ("all", [*SUMS, *EXTREMES]),
]


def first_of(period, day):
    starts = {
        "wtd": day - timedelta(day.weekday()),
        "mtd": day.replace(day=1),
        "ytd": date(day.year, 1, 1),
        "all": RANGE[0],
    }
    return starts.get(period) or day - timedelta(int(period[:-1]) - 1)


class Shop:
    """Sales of a few shops, some of which pause for long, with dates that have none."""

    def __init__(self, warehouse, random, nodes=NODES, key=("shop",), days=RANGE, **spec):
        self.warehouse, self.key, self.days, self.random = warehouse, list(key), days, random
        rows = [self.sale(100 * n + m, day) for n, day in enumerate(days) for m in range(random.choice([0, 2, 4, 7]))]
        kinds = {"id": "BIGINT", "day": "DATE", "shop": "BIGINT", "channel": "VARCHAR(9)", "amount": MONEY}
        warehouse.create("sale", kinds | {"weight": "DOUBLE PRECISION", "pieces": "INTEGER"}, rows)
        self.fields = [
            {"name": f"{name}_{period}{'_app' * narrow}", "atomicMetric": name, "period": period}
            | ({"businessFilter": "app"} if narrow else {})
            for period, names in nodes
            for name in names
            for narrow in {False, name == names[0] or random.random() < 0.3}
        ]
        columns = {"shop": "BIGINT", "channel": "VARCHAR(9)", "amount": MONEY, "weight": "DOUBLE", "pieces": "INTEGER"}
        source = {"name": "s", "table": "sale", "where": f"s.day = {self.date('${DATE}')}"}
        self.fact = table("fct", "fact", ["id"], [field("id", "s.id"), *(field(n, f"s.{n}", t) for n, t in columns.items())], [source])  # fmt: skip
        self.fact["spec"]["trigger"]["startDate"] = str(days[0] + timedelta(1))
        self.metrics = metrics("fct", {}, {"app": FILTER})
        self.metrics["spec"]["atomicMetrics"] = [field(name, *each) for name, each in METRICS.items()]
        self.summary = table("dws", "summary", self.key, self.fields, **spec)
        self.define()

    def define(self):
        self.warehouse.define(files(self.fact, self.metrics, self.summary))

    def date(self, day):
        return f"'{day}'" if self.warehouse.dialect == "sqlite" else f"DATE '{day}'"

    def sale(self, number, day):
        pick = self.random.choice
        shop, channel = pick([1, 1, 1, 2, 2, "NULL", 3 + number % 7]), pick(["'app'", "'web'", "'shop'", "NULL"])
        return f"{number}, '{day}', {shop}, {channel}, {pick([0, 1.1, 25.35, -4.05, 'NULL'])}, {pick([0.0, 0.1, 7.7, 'NULL'])}, {pick([1, 2, 7])}"

    def run(self, name, days, most=1):
        """In batches of random sizes."""
        while days:
            size = self.random.randint(1, most)
            self.warehouse.batch(name, days=days[:size], allow_loss=True)
            days = days[size:]

    def got(self, days=None):
        names = [each["name"] for each in self.fields]
        found = self.warehouse.rows(f"SELECT {', '.join(['ds', *self.key, *names])} FROM dws")
        at = len(self.key) + 1
        assert len({row[:at] for row in found}) == len(found)
        rows = [row for row in found if not days or row[0] in map(str, days)]
        return {(*row[:at], name): value for row in rows for name, value in zip(names, row[at:], strict=True)}

    def right(self, days=None):
        """By plain SQL on the raw table."""
        dates = " UNION ALL ".join(f"SELECT {self.date(day)} AS d{''.join(f', {self.date(first_of(p, day))} AS since_{p}' for p in self.periods)}" for day in days or self.days)  # fmt: skip
        found, keys = {}, ", ".join(["d", *self.key])
        for period in self.periods:
            own = [each for each in self.fields if each["period"] == period]
            sales = f"({dates}) AS c {'' if self.key else 'LEFT'} JOIN sale ON day BETWEEN since_{period} AND d"
            for row in self.warehouse.rows(
                f"SELECT {keys}, {', '.join(map(plainly, own))} FROM {sales} GROUP BY {keys}"
            ):
                at = len(self.key) + 1
                found |= {(*row[:at], each["name"]): value for each, value in zip(own, row[at:], strict=True)}
        return {(*key[:-1], each["name"]): None for key in found for each in self.fields} | found

    @property
    def periods(self):
        return sorted({each["period"] for each in self.fields})

    def check(self, days=None):
        got, right = self.got(days), self.right(days)
        assert got.keys() == right.keys()
        assert {key: (got[key], value) for key, value in right.items() if not close(got[key], value)} == {}

    def stale(self):
        tables = self.warehouse.tables
        staleness = Staleness(store.records_reader(connect), tables.values(), self.days[0], self.days[-1])
        return [day for day in self.days if staleness.on(tables["dws"], day)]


def close(one, other):
    return one == other or (type(one) is type(other) is float and isclose(one, other, abs_tol=1e-12))


def plainly(metric):
    text = (
        METRICS[metric["atomicMetric"]][0]
        .replace("(*)", "(id)")
        .replace("(ds)", "(day)")
        .replace("distinct ", "distinct(")
    )
    for column in ("id", "amount", "weight", "pieces", "channel", "day") if "businessFilter" in metric else ():
        text = text.replace(f"({column})", f"(CASE WHEN {FILTER} THEN {column} END)")
    return text + ")" * ("distinct" in text)


@pytest.mark.parametrize(("seed", "most", "spec"), [(1, 20, {}), (2, 12, {"layout": "flat", "key": []}), (3, 7, {"layout": "flat", "key": ["shop", "channel"]})])  # fmt: skip
def test_any_split_into_batches_gives_the_rows_of_plain_sql(empty_warehouse, seed, most, spec):
    """Which is what date-by-date runs give: some batches are single dates."""
    shop = Shop(empty_warehouse, Random(seed), **spec)
    shop.run("fct", RANGE, most)
    for days, size in ((RANGE[:-2], most), (RANGE[-2:], 1)):
        shop.run("dws", days, size)
    shop.check()
    assert shop.stale() == []


@only("trino")
def test_batches_and_single_dates_give_the_rows_of_plain_sql_in_a_few_statements(empty_warehouse):
    nodes = [
        ("1d", ["sales"]),
        ("4d", ["channels"]),
        ("3d", ["spread"]),
        ("8d", ["pay", "mean", "weighed"]),
        ("mtd", ["weighed"]),
    ]
    random, logged = Random(4), []
    shop = Shop(empty_warehouse, random, nodes, days=RANGE[:18], layout="flat")
    empty_warehouse.batch("fct", days=shop.days, log=logged.append)
    cut = random.randint(9, 12)
    for days in (shop.days[:cut], shop.days[cut : cut + 1], shop.days[cut + 1 :]):
        empty_warehouse.batch("dws", days=days, log=logged.append)
    shop.check()
    assert sum(text.startswith("INSERT") for text in logged) == 4


def dates_read(shop, day):
    """Runs the summary, and tells which dates of the fact table its result rests on."""
    logged = []
    shop.warehouse.batch("dws", days=[day], log=logged.append)
    insert = next(text for text in reversed(logged) if text.startswith("INSERT"))
    wheres = " ".join(re.findall(r"fct__s_\w+\W AS n WHERE (.*)", insert))
    return "all" if "BETWEEN" in wheres else sorted(map(date.fromisoformat, re.findall(r"[\d-]{10}", wheres)))


@pytest.mark.parametrize("period", ["9d", "all"])
def test_a_long_period_reads_only_the_dates_that_enter_and_leave_it(empty_warehouse, period):
    shop = Shop(empty_warehouse, Random(5), [(period, SUMS)])
    empty_warehouse.batch("fct", days=RANGE)
    shop.warehouse.batch("dws", days=RANGE[:-3])
    assert dates_read(shop, RANGE[-3]) == [RANGE[-12]] * (period == "9d") + [RANGE[-3]]
    # After an earlier date is rewritten, the totals of the date before are of no use.
    empty_warehouse.raw(f"INSERT INTO sale VALUES (9999, {shop.date(RANGE[-6])}, 77, 'app', 5, 5, 5)")
    shop.run("fct", [RANGE[-6]])
    assert dates_read(shop, RANGE[-2]) == "all"
    assert dates_read(shop, RANGE[-1])[-1] == RANGE[-1]
    shop.check(RANGE[-2:])
    assert shop.stale() == RANGE[-6:-2]
    shop.warehouse.batch("dws", days=shop.stale())
    shop.check()


def test_an_edited_metric_or_a_retyped_fact_starts_its_totals_anew(empty_warehouse, monkeypatch):
    shop = Shop(empty_warehouse, Random(6), [("9d", ["pay", "sales"])])
    empty_warehouse.batch("fct", days=RANGE[:-2])
    shop.warehouse.batch("dws", days=RANGE[:-4])
    monkeypatch.setitem(METRICS, "pay", ("sum(amount) + sum(pieces)", MONEY))
    shop.metrics["spec"]["atomicMetrics"][0]["expression"] = METRICS["pay"][0]
    shop.fact["spec"]["fields"][-1]["type"] = MONEY
    shop.define()
    shop.run("fct", RANGE[-2:])
    shop.warehouse.batch("dws", days=RANGE[-4:])
    shop.check(RANGE[-4:])


@pytest.mark.parametrize("cuts", [(0, 10, 11, 12, 13), (0, 9, 13), (0, 13)])
def test_a_huge_or_undefined_value_leaves_no_trace_once_it_is_out_of_the_period(empty_warehouse, cuts):
    shop = Shop(empty_warehouse, Random(7), [("8d", ["weighed"]), ("9d", ["pay"])], days=RANGE[:13], layout="flat")
    amount = "'NaN'" if empty_warehouse.dialect == "postgres" else "1"
    empty_warehouse.raw(f"INSERT INTO sale VALUES (9999, {shop.date(RANGE[2])}, 1, 'app', {amount}, 1e20, 1)")
    empty_warehouse.batch("fct", days=shop.days)
    for start, end in pairwise(cuts):
        empty_warehouse.batch("dws", days=shop.days[start:end])
    shop.check(shop.days[11:])


@only("postgres")
def test_a_date_that_is_rewritten_while_it_is_subtracted_does_no_harm(empty_warehouse):
    shop = Shop(empty_warehouse, Random(8), [("9d", ["pay"])])
    empty_warehouse.batch("fct", days=RANGE)
    shop.warehouse.batch("dws", days=RANGE[:-1])
    waiting = [f"INSERT INTO sale VALUES (9999, '{RANGE[-10]}', 1, 'app', 500, 5, 5)"]

    def meddle(text):
        if text.startswith("INSERT") and waiting:
            empty_warehouse.raw(waiting.pop())
            shop.run("fct", [RANGE[-10]])

    shop.warehouse.batch("dws", days=RANGE[-1:], log=meddle)
    shop.check(RANGE[-1:])


def test_a_weekly_summary_starts_from_its_last_cycle(empty_warehouse):
    shop = Shop(
        empty_warehouse, Random(9), [("20d", ["pay", "sales"]), ("3d", ["pay"]), ("all", ["spread"])], cron="0 3 * * 1"
    )
    sundays = [day for day in RANGE if day.weekday() == 6]
    empty_warehouse.batch("fct", days=RANGE)
    for days in (sundays[:3], sundays[3:]):
        shop.warehouse.batch("dws", days=days)
    assert shop.got().keys() == shop.right(sundays).keys()
    shop.check(sundays)


WHERES = [
    "o.order_date = '${DATE}' AND o.listed > 11",
    "('${DATE}' = o.order_date)",
    "o.order_date >= '${DATE}' AND o.order_date < '${DATE+1}'",
    "o.order_date = '${DATE-1}'",
    "o.order_date = '${DATE}' OR o.listed = 11",
    "o.order_date BETWEEN '${DATE-1}' AND '${DATE}'",
    "replace(o.order_date, '-', '') = '${date}'",
]


def contents(warehouse):
    return {
        name: warehouse.rows(f"SELECT ds, {', '.join(each.fields)} FROM {name}")
        for name, each in warehouse.tables.items()
    }


@pytest.mark.parametrize("where", WHERES)
def test_a_batch_of_a_fact_gives_the_rows_of_its_single_dates(warehouse, where):
    retail = Retail()
    retail.orders["spec"]["sources"][0]["where"] = where
    retail.orders["spec"]["fields"] += [field("place", "rank() OVER (ORDER BY o.listed + coalesce(p.fee, 0))")] * (
        "11" in where
    )
    warehouse.define(files(retail.users, retail.orders))
    warehouse.batch("dim_user", "fct_order")
    together = contents(warehouse)
    assert warehouse.stale("fct_order") == {}
    warehouse.build("fct_order")
    assert contents(warehouse) == together and len(together["fct_order"]) > 4


def test_a_batch_reads_its_source_in_one_statement(warehouse):
    warehouse.define(Retail().files)
    warehouse.sql("DELETE FROM ods_order WHERE id IS NULL")  # the first NULL key makes it start again
    for name in ("dim_user", "fct_order"):
        logged = []
        warehouse.batch(name, log=logged.append, now=datetime(2026, 3, 1, tzinfo=UTC))
        assert sum(text.startswith("INSERT") for text in logged) == len(warehouse.tables[name].nodes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("INSERT INTO ods_payment VALUES (5, 1, 1, 0)", "order_id = 5 of `fct_order` repeats on 2026-03-02"),
        ("DELETE FROM ods_order WHERE order_date = '2026-03-02'", "would empty 2026-03-02"),
        ("DELETE FROM ods_payment WHERE order_id = 5", "would blank `amount` on 2026-03-02"),
    ],
)
def test_a_refusal_names_its_date_and_every_date_keeps_its_rows(warehouse, change, message):
    warehouse.define(Retail().files)
    warehouse.batch()
    before = contents(warehouse)
    warehouse.sql("UPDATE ods_payment SET fee = 0")
    warehouse.sql(change)
    with pytest.raises(JmError, match=message):
        warehouse.batch("fct_order", fields=["amount"])
    assert contents(warehouse) == before and warehouse.stale("dws_user") == {}


def test_keys_that_move_on_one_date_of_a_batch_bring_the_other_nodes_along_there(warehouse):
    warehouse.define(Retail().files)
    warehouse.batch()
    warehouse.sql("INSERT INTO ods_order VALUES (9, 2, 'web', '2026-03-02', 91)")
    warehouse.sql("UPDATE ods_order SET channel = 'post'")
    warehouse.batch("fct_order", fields=["amount"])
    assert warehouse.rows("SELECT order_id, region FROM fct_order WHERE channel = 'post'") == [
        (4, "north"),
        (5, None),
        (9, "南"),
    ]
    assert warehouse.stale("fct_order") == {}


class Killed(BaseException):
    pass


def test_a_batch_that_dies_before_its_records_leaves_every_date_as_it_was(warehouse, monkeypatch):
    warehouse.define(Retail().files)
    warehouse.batch()
    before = contents(warehouse)
    warehouse.sql("UPDATE ods_payment SET fee = 0")

    def die(*arguments):
        raise Killed

    monkeypatch.setattr(store, "write_dates", die)
    with pytest.raises(Killed):
        warehouse.batch("fct_order", days=DAYS, fields=["fee"])
    assert contents(warehouse) == before


def test_a_long_period_refuses_a_date_before_the_start_that_lacks_its_field(warehouse):
    retail = Retail()
    retail.orders["spec"]["trigger"]["startDate"] = "2026-03-03"
    retail.summary["spec"]["fields"] = [{"name": "pay", "atomicMetric": "pay", "period": "365d"}]
    retail.summary["spec"]["primaryKey"] = []
    warehouse.define(retail.files)
    warehouse.batch("dim_user", "fct_order", days=DAYS[1:])
    warehouse.batch("dws_user", days=DAYS[1:])
    assert warehouse.rows("SELECT ds, pay FROM dws_user") == [("2026-03-02", 50.25), ("2026-03-03", 180.25)]
    warehouse.build("fct_order", days=DAYS[:1], fields=["channel"])
    with pytest.raises(JmError, match="amount` was never computed for 2026-03-01"):
        warehouse.build("dws_user", days=DAYS[2:])


@only("sqlite")
def test_dates_with_either_kind_of_checksum_share_a_batch_and_see_their_keys_move(warehouse, monkeypatch):
    warehouse.define(Retail().files)
    warehouse.batch("dim_user")
    with monkeypatch.context() as earlier:
        earlier.setattr(Sqlite, "quick_checksum", lambda *arguments: None)
        warehouse.build("fct_order", days=DAYS[:1])
    warehouse.batch("fct_order", days=DAYS[1:])
    logged = []
    warehouse.batch("fct_order", fields=["amount"], log=logged.append)
    assert warehouse.stale("fct_order") == {} and not any("have moved" in text for text in logged)
    warehouse.sql(
        "UPDATE ods_order SET id = CASE id WHEN 1 THEN 0 WHEN 3 THEN 4 WHEN 4 THEN 3 ELSE 6 END WHERE id IN (1, 3, 4, 5)"
    )
    warehouse.batch("fct_order", fields=["amount"], log=logged.append)
    assert any("The keys of 2026-03-01" in text and "03-02 have moved" in text for text in logged)


@only("mysql")
def test_periods_are_right_for_a_user_who_may_not_make_temporary_tables(empty_warehouse):
    shop, root = Shop(empty_warehouse, Random(5), [("9d", ["pay"])]), empty_warehouse.connection
    user = root["schema"]
    empty_warehouse.raw(f"CREATE USER {user}@'127.0.0.1'")
    try:
        empty_warehouse.raw(
            f"GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, INDEX, ALTER, CREATE VIEW, SHOW VIEW ON {user}.* TO {user}@'127.0.0.1'"
        )
        empty_warehouse.connection = root | {"login": user}
        empty_warehouse.batch("fct", "dws", days=RANGE)
        shop.check()
    finally:
        empty_warehouse.connection = root
        empty_warehouse.raw(f"DROP USER {user}@'127.0.0.1'")


@pytest.mark.parametrize(
    ("expression", "right", "long"),
    [
        (
            "sum(pieces) FILTER (WHERE channel = 'web') -- by web",
            "sum(CASE WHEN channel = 'web' THEN pieces END)",
            False,
        ),
        ("round(avg(ALL coalesce(amount, 0)), 1);", "round(avg(coalesce(amount, 0)), 1)", False),
        ("sum(CASE WHEN ds < current_date THEN pieces END)", "sum(pieces)", True),
        ("sum(CASE WHEN ds = '${DATE}' THEN pieces END)", "sum(CASE WHEN day = d THEN pieces END)", True),
        ("count(DISTINCT ds)", "count(DISTINCT day)", True),
    ],
)
@only("postgres")
def test_only_a_metric_that_the_date_cannot_change_is_carried_on(empty_warehouse, monkeypatch, expression, right, long):
    monkeypatch.setitem(METRICS, "own", (expression, "DOUBLE"))
    shop = Shop(empty_warehouse, Random(5), [("9d", ["own"])])
    shop.fields[:] = [each for each in shop.fields if "businessFilter" not in each]
    shop.define()
    empty_warehouse.batch("fct", "dws", days=RANGE[:-1])
    empty_warehouse.batch("fct", days=RANGE[-1:])
    assert (dates_read(shop, RANGE[-1]) == "all") == long
    monkeypatch.setitem(METRICS, "own", (right, "DOUBLE"))
    shop.check()


def test_an_expression_over_two_periods_is_right_in_a_batch(empty_warehouse):
    shop = Shop(empty_warehouse, Random(5), [("9d", ["pay"]), ("3d", ["sales"])])
    shop.summary["spec"]["fields"] = [*shop.fields, {"name": "share", "expression": "pay_9d / sales_3d"}]
    shop.define()
    empty_warehouse.batch("fct", "dws", days=RANGE[:-1])
    empty_warehouse.batch("fct", "dws", days=RANGE[-1:])
    shop.check()
    assert empty_warehouse.rows(
        "SELECT count(*) FROM dws WHERE abs(coalesce(share, 0) - coalesce(pay_9d / sales_3d, 0)) > 0.001"
    ) == [(0,)]
    assert empty_warehouse.rows("SELECT count(share) FROM dws")[0][0] > 20


def test_a_renamed_metric_goes_on_from_its_totals(empty_warehouse):
    shop = Shop(empty_warehouse, Random(5), [("all", ["pay"])])
    empty_warehouse.batch("fct", days=RANGE)
    empty_warehouse.batch("dws", days=RANGE[:-1])
    shop.fields[0].update(name="paid", renamedFrom=shop.fields[0]["name"])
    shop.define()
    assert dates_read(shop, RANGE[-1]) == RANGE[-1:]
    shop.check()
