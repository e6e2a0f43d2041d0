"""The nodes of a date agree on its keys, and a logical source gives the dates that were asked for."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import count

import pytest

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.sql.target import Target
from tests.retail import Retail, field, table
from tests.support import files
from tests.warehouse.conftest import DAYS, only

LATE = "INSERT INTO ods_order VALUES (8, 2, 'web', '2026-03-01', 81)"


def test_a_late_row_brings_the_whole_date_up(warehouse, retail):
    warehouse.sql(LATE)
    warehouse.sql("INSERT INTO ods_payment VALUES (8, 500, 5, 0)")
    retail.field("amount")["expression"] = "p.amount - p.fee"
    warehouse.define(retail.files)
    warehouse.build("fct_order", fields=["amount"])
    assert warehouse.rows("SELECT user_id, channel, amount, region FROM fct_order WHERE order_id = 8") == [
        (2, "web", 495, "南")
    ]
    assert warehouse.stale("fct_order") == {}
    warehouse.build("dws_user", days=DAYS[:1], fields=["pay_3d"])
    assert warehouse.rows("SELECT ds, orders_1d, pay_3d FROM dws_user WHERE user_id = 2")[0] == (
        "2026-03-01",
        2,
        18 + 495,
    )
    assert not any(1 in dates for dates in warehouse.stale("dws_user").values())


def test_a_row_that_arrives_between_the_nodes_of_a_run(warehouse):
    warehouse.define(Retail().files)
    warehouse.build("dim_user", days=DAYS[:1])
    warehouse.build("fct_order", days=DAYS[:1], fields=["amount"])
    # Before the main source's node has run, those who waited only for this one see its rows.
    assert warehouse.rows("SELECT order_id, amount FROM fct_order") == [(1, 10.25), (2, 20), (3, 30)]
    warehouse.sql(LATE)
    warehouse.build("fct_order", days=DAYS[:1], fields=["channel"])
    warehouse.sql("DELETE FROM ods_order WHERE id = 1")
    warehouse.build("fct_order", days=DAYS[:1], fields=["region"])
    rows = [(2, "web", 20, "南"), (3, "app", 30, None), (8, "web", None, "南")]
    assert warehouse.rows("SELECT order_id, channel, amount, region FROM fct_order") == rows
    warehouse.build("dim_user", days=DAYS[1:2])
    warehouse.build("fct_order", days=DAYS[1:2], fields=["amount"])
    assert warehouse.rows("SELECT order_id, amount FROM fct_order WHERE order_id IN (4, 5)") == [(4, None), (5, 50.25)]


@only("postgres", "mysql", "trino")
def test_a_node_that_another_overtakes_with_newer_keys(warehouse, monkeypatch):
    """The row arrives, and the other node runs and commits, while the first has written but not yet committed."""
    warehouse.define(Retail().files)
    nodes, measure = warehouse.tables["fct_order"].node_of, Target.measure

    def measure_late(target, *asked):
        monkeypatch.setattr(Target, "measure", measure)
        warehouse.sql(LATE)
        warehouse.run_node(nodes["channel"], DAYS[0])
        return measure(target, *asked)

    warehouse.run_node(nodes["channel"], DAYS[1])
    warehouse.run_node(nodes["amount"], DAYS[1])
    warehouse.sql("INSERT INTO ods_payment VALUES (8, 500, 5, 0)")
    monkeypatch.setattr(Target, "measure", measure_late)
    warehouse.run_node(nodes["amount"], DAYS[0])
    assert warehouse.rows("SELECT channel, amount FROM fct_order WHERE order_id = 8") == [("web", 500)]


def test_nodes_that_disagree_are_reported_and_any_one_of_them_mends_it(warehouse, retail):
    """A run on a definition that lacks a node cannot bring that node up."""
    older = Retail()
    older.orders["spec"]["fields"].remove(older.field("region"))
    warehouse.sql(LATE)
    warehouse.define(files(older.users, older.orders))
    warehouse.build("fct_order", days=DAYS[:1])
    warehouse.define(retail.files)
    assert warehouse.stale("fct_order")["channel"] == {1: "keysMoved"}
    warehouse.build("fct_order", days=DAYS[:1], fields=["channel"])
    assert (warehouse.stale("fct_order"), warehouse.rows("SELECT region FROM fct_order WHERE order_id = 8")) == (
        {},
        [("南",)],
    )


def snapshots(warehouse, **trigger):
    warehouse.create(
        "stock", {"id": "BIGINT", "day": "VARCHAR(10)", "n": "BIGINT"}, [f"1, '{day}', {day.day}" for day in DAYS]
    )
    snap = table(
        "snap",
        "dimension",
        ["id"],
        [field("id", "id"), field("n", "n")],
        [{"name": "s", "table": "stock", "where": "day = '${DATE}'"}],
    )
    snap["spec"]["trigger"] |= {"startDate": "2026-03-02", **trigger}
    return snap


def test_a_logical_source_gives_the_dates_that_its_where_names(warehouse):
    sources = [
        {"name": "t", "table": "snap"},
        {"name": "y", "table": "snap", "join": "y.id = t.id", "where": "y.ds = DATE '${DATE-1}'"},
    ]
    if warehouse.dialect != "trino":
        sources[1]["where"] = "y.ds = '${DATE-1}'"
    change = table("change", "fact", ["id"], [field("id", "t.id"), field("before", "y.n")], sources)
    week = [{"name": "w", "table": "snap", "where": sources[1]["where"].replace("y.ds =", "ds >=")}]
    recent = table("recent", "fact", ["day"], [field("day", "ds", "DATE"), field("n", "n")], week)
    warehouse.define(files(snapshots(warehouse), change, recent))
    warehouse.build("snap", days=DAYS[1:])
    with pytest.raises(JmError, match="backfill run snap --fields n --from 2026-03-01 --to 2026-03-01"):
        warehouse.build("change", days=DAYS[1:2])
    warehouse.build("snap", "change", "recent")
    assert warehouse.rows('SELECT ds, "before" FROM "change"') == [
        ("2026-03-01", None),
        ("2026-03-02", 1),
        ("2026-03-03", 2),
    ]
    assert warehouse.rows("SELECT ds, n FROM recent")[-2:] == [("2026-03-03", 2), ("2026-03-03", 3)]
    warehouse.build("snap", days=DAYS[:1])
    assert warehouse.stale("change") == {"before": {1: "inputRewritten", 2: "inputRewritten"}}


def test_a_daily_fact_reads_the_cycle_of_a_weekly_dimension_that_it_waits_for(warehouse):
    sources = [
        {"name": "o", "table": "ods_order", "where": "o.order_date = '${DATE}'"},
        {"name": "w", "table": "snap", "join": "w.id = o.user_id"},
    ]
    daily = table("daily", "fact", ["id"], [field("id", "o.id"), field("n", "w.n")], sources)
    warehouse.define(files(snapshots(warehouse, cronExpression="0 2 * * MON"), daily))
    with pytest.raises(JmError, match="backfill run snap --fields n --from 2026-03-01 --to 2026-03-01"):
        warehouse.build("daily", days=DAYS[2:])
    warehouse.build("snap", days=[date(2026, 3, 1)])
    warehouse.build("daily")
    assert (warehouse.rows("SELECT id, n FROM daily WHERE n > 0"), warehouse.stale("daily")) == (
        [(1, 1), (4, 1), (6, 1)],
        {},
    )


@only("postgres", "mysql")
def test_nodes_side_by_side_agree_while_rows_keep_arriving(warehouse):
    warehouse.define(Retail().files)
    warehouse.build("dim_user", days=DAYS[:1])
    nodes, rows = warehouse.tables["fct_order"].nodes, count(100)
    warehouse.sql(f"INSERT INTO ods_payment VALUES {', '.join(f'({n}, 1, 1, 0)' for n in range(100, 5000))}")
    for _ in range(3):
        with ThreadPoolExecutor(len(nodes)) as pool:
            tasks = [pool.submit(warehouse.run_node, node, DAYS[0]) for node in nodes]
            while not all(task.done() for task in tasks):
                warehouse.sql(f"INSERT INTO ods_order VALUES ({next(rows)}, 1, 'app', '2026-03-01', 0)")
        assert [task.exception() for task in tasks] == [None] * 3
        counts = "SELECT DISTINCT channel, amount, region FROM fct_order WHERE order_id >= 100"
        assert warehouse.rows(counts) == [("app", 1, "north")]
        assert not any(1 in dates for dates in warehouse.stale("fct_order").values())


@only("trino")
def test_a_repeat_in_a_key_of_several_columns_is_found_through_its_hash(empty_warehouse):
    kinds = {"n": "INTEGER", "t": "VARCHAR", "d": "DATE", "x": "DECIMAL(9, 2)"}
    rows = ["1, 'a', '2026-01-01', 1", "1, 'b', '2026-01-01', 1", "1, NULL, '2026-01-01', 1"]
    empty_warehouse.create("raw", kinds, rows)
    fields, sources = [field(name, name, kind) for name, kind in kinds.items()], [{"name": "r", "table": "raw"}]
    empty_warehouse.define(files(table("t", "fact", list(kinds), fields, sources)))
    empty_warehouse.build("t", days=DAYS[:1])
    for repeated, shown in (("t IS NULL", "None"), ("t = 'b'", "b")):
        empty_warehouse.raw(f"INSERT INTO raw SELECT * FROM raw WHERE {repeated}")
        with pytest.raises(JmError, match=f"the key n = 1, t = {shown}, d = 2026-01-01, x = 1.00 of `t` repeats"):
            empty_warehouse.build("t", days=DAYS[1:2])
        empty_warehouse.raw(f"DELETE FROM raw WHERE {repeated}")
