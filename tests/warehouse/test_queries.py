"""Sources and whole tables that are queries, inner joins, and fields that use their siblings."""

from datetime import timedelta

import pytest

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import JmError
from tests.retail import Retail, field, table
from tests.support import files
from tests.warehouse.conftest import DAYS, only

ORDERS = {"name": "o", "table": "ods_order", "where": "o.order_date = '${DATE}'"}


def query(name, key, sql, fields=(), **spec):
    return table(name, "fact", key, list(fields), sql=sql, **spec)


def test_a_query_is_a_source_and_an_inner_join_decides_the_rows_of_every_node(warehouse):
    paid = "SELECT order_id, SUM(amount) AS total, COUNT(*) AS n FROM ods_payment GROUP BY order_id; -- all of them"
    sources = [
        ORDERS,
        {"name": "u", "table": "ods_user", "join": "u.id = o.user_id", "joinType": "inner"},
        {"name": "p", "path": "paid.sql", "join": "p.order_id = o.id", "where": "total > {{ least }}"},
    ]
    fields = [field("id", "o.id"), field("buyer", "o.user_id"), field("total", "p.total", "DOUBLE")]
    document = table("t", "fact", ["id"], fields, sources, variables={"least": 11})
    warehouse.define(files(document) | {"paid.sql": paid})
    warehouse.batch("t")
    assert [node.name for node in warehouse.tables["t"].nodes] == ["o-u", "o-u-p"]
    rows = [(1, 1, None), (2, 2, 119), (4, 1, None), (5, 3, 50.25), (6, 1, 60)]
    assert warehouse.rows("SELECT id, buyer, total FROM t") == rows

    warehouse.define(files(document) | {"paid.sql": paid.replace("COUNT(*)", "MAX(fee)").lower()})
    assert not warehouse.stale("t")
    warehouse.define(files(document) | {"paid.sql": paid.replace("SUM", "MAX")})
    assert warehouse.stale("t") == {"total": {1: "changed", 2: "changed", 3: "changed"}}


def test_a_whole_query_reads_the_dates_of_logical_tables_that_it_states(warehouse):
    sql = """
        WITH week AS (SELECT * FROM fct_order WHERE ds BETWEEN date('${DATE-1}') AND date('${DATE}')),
        totals AS (SELECT user_id, COUNT(*) AS n, SUM(amount) AS paid FROM week GROUP BY user_id)
        SELECT u.*, f.n, f.paid FROM dim_user u JOIN totals f ON f.user_id = u.user_id
    """
    retail = Retail()
    retail.others = [query("t", "user_id", sql, [field("twice", "2 * n")])]
    warehouse.define(retail.files)
    warehouse.batch("dim_user", "fct_order", "t")
    assert list(warehouse.tables["t"].fields) == ["user_id", "email", "region", "n", "paid", "twice"]
    assert warehouse.rows("SELECT ds, user_id, region, n, paid, twice FROM t") == [
        ("2026-03-01", 1, "north", 1, 10.25, 2),
        ("2026-03-01", 2, "南", 1, 20, 2),
        ("2026-03-02", 1, "north", 2, 10.25, 4),
        ("2026-03-02", 2, "南", 1, 20, 2),
        ("2026-03-02", 3, None, 1, 50.25, 2),
        ("2026-03-03", 1, "north", 2, 60, 4),
        ("2026-03-03", 3, None, 1, 50.25, 2),
    ]
    warehouse.build("fct_order", days=DAYS[:1], fields=["amount"])
    assert warehouse.stale("t") == {"paid": {1: "inputRewritten", 2: "inputRewritten"}}


def test_a_summary_takes_its_types_from_a_fact_that_is_a_query(warehouse):
    sql = "SELECT id, user_id, UPPER(channel) AS channel, listed FROM ods_order WHERE order_date = '${DATE}'"
    retail = Retail()
    retail.orders = query("fct_order", "id", sql, trigger=retail.orders["spec"]["trigger"])
    retail.metrics["spec"]["atomicMetrics"] = [{"name": "pay", "type": "BIGINT", "expression": "sum(listed)"}]
    sums = [{"name": f"pay_{days}", "atomicMetric": "pay", "period": days} for days in ("1d", "2d")]
    retail.summary["spec"] |= {"primaryKey": ["user_id", "channel"], "fields": sums, "layout": "flat"}
    warehouse.define(retail.files)
    warehouse.batch("fct_order", "dws_user")
    found = warehouse.rows(
        "SELECT channel, pay_1d, pay_2d FROM dws_user WHERE user_id + 1 = 2 AND ds = date('2026-03-02')"
    )
    assert found == [("APP", None, 11), ("WEB", 41, 41)]


def test_a_column_is_added_to_the_past_of_a_snapshot_and_a_repeated_key_is_named(warehouse):
    later = utcnow() + timedelta(days=9)
    warehouse.define(files(query("t", "id", "SELECT id, email FROM ods_user")))
    warehouse.build("t", days=DAYS[:1], now=later)
    warehouse.sql("UPDATE ods_user SET email = 'new' WHERE id = 1")
    warehouse.define(files(query("t", "id", "SELECT id, email, region FROM ods_user")))
    warehouse.build("t", days=DAYS[:1], now=later)
    assert warehouse.rows("SELECT email, region FROM t WHERE id = 1") == [("a@example.com", "north")]
    warehouse.define(files(query("r", "order_id", "SELECT order_id, amount FROM ods_payment")))
    with pytest.raises(JmError, match="order_id = 2 of `r` repeats on 2026-03-01; make its query give one row"):
        warehouse.build("r")


def test_a_rebuild_does_not_blank_what_a_query_joins_from_a_purged_table(warehouse):
    sql = """SELECT o.id, o.channel, p.paid FROM ods_order o LEFT JOIN
        (SELECT order_id, SUM(amount) AS paid FROM ods_payment GROUP BY order_id) p ON p.order_id = o.id
        WHERE o.order_date = '${DATE}'"""
    warehouse.define(files(query("t", "id", sql)))
    warehouse.batch("t")
    warehouse.sql("DELETE FROM ods_payment WHERE order_id IN (1, 5)")
    warehouse.build("t", days=DAYS[:1])
    with pytest.raises(JmError, match="would blank `paid` on 2026-03-02: its query finds no value in `ods_payment`"):
        warehouse.batch("t")
    assert warehouse.rows("SELECT id, paid FROM t WHERE id IN (1, 5)") == [(1, None), (5, 50.25)]
    warehouse.batch("t", allow_loss=True)
    warehouse.batch("t")
    assert warehouse.rows("SELECT paid FROM t WHERE id = 5") == [(None,)]


def test_a_sibling_has_the_value_that_its_column_holds(warehouse):
    fields = [
        field("id", "o.id"),
        field("label", "CASE WHEN half > 20 THEN 'large' ELSE 'small' END", "TEXT"),
        field("half", "listed / 2", "DOUBLE"),
        field("listed", "o.listed", "DOUBLE"),
        field("net", "p.amount - half", "DOUBLE"),
    ]
    payments = {"name": "p", "table": "ods_payment", "join": "p.order_id = o.id AND p.void = 0"}
    warehouse.define(files(document := table("t", "fact", ["id"], fields, [ORDERS, payments])))
    warehouse.batch("t")
    found = warehouse.rows("SELECT id, label, half, net FROM t WHERE id IN (1, 4)")
    assert found == [(1, "small", 5.5, 4.75), (4, "large", 20.5, None)]
    fields[2]["expression"] = "listed / 4"
    warehouse.define(files(document))
    assert warehouse.stale("t").keys() == {"label", "half", "net"}


def test_with_one_source_a_bare_name_is_its_column_if_it_has_one(warehouse):
    fields = [
        field("id", "id"),
        field("listed", "listed * 100"),
        field("user_id", "7"),
        field("total", "listed + 1"),
        field("of_columns", "listed + user_id"),
        field("of_siblings", "t.listed + total"),
    ]
    warehouse.define(files(document := table("t", "fact", ["id"], fields, [ORDERS])))
    warehouse.batch("t")
    assert warehouse.rows("SELECT of_columns, of_siblings FROM t WHERE id = 1") == [(12, 1112)]
    fields[3]["expression"] = "listed + 2"
    warehouse.define(files(document))
    assert warehouse.stale("t").keys() == {"total", "of_siblings"}


def test_a_query_may_use_a_fields_earlier_name(warehouse):
    retail = Retail()
    retail.field("fee")["renamedFrom"] = "charge"
    retail.others = [
        query("t", "id", "SELECT order_id AS id, charge, 'fct_order' AS origin FROM fct_order WHERE fee > 2")
    ]
    warehouse.define(retail.files)
    warehouse.build("dim_user", "fct_order", "t", days=DAYS[:1])
    assert warehouse.rows("SELECT id, charge, origin FROM t") == [(3, 3, "fct_order")]


def test_a_query_in_another_dialect_is_translated(warehouse):
    sql = "SELECT id, listed::text || '!' AS \"Order\" FROM ods_order WHERE order_date = '${DATE}' AND id < 2"
    warehouse.define(files(query("t", "id", sql, dialect="postgres")))
    warehouse.build("t", days=DAYS[:1])
    assert warehouse.rows('SELECT id, "Order" FROM t') == [(1, "11!")]


@only("postgres")
def test_a_query_keeps_the_meaning_and_the_types_that_the_warehouse_gives_it(warehouse):
    sql = """SELECT DISTINCT ON (user_id) user_id, listed ^ 2 AS squared, '{{1,2},{3,4}}'::int[] AS grid, 'a%' AS "like",
        '{"a.b": 1}'::jsonb -> 'a.b' AS j, 1.005::numeric(6, 3) AS exact, (array_agg(id) OVER (ORDER BY id))[1] AS first
        FROM ods_order WHERE user_id < 3 ORDER BY user_id, id DESC"""
    warehouse.define(files(query("t", "user_id", sql)))
    warehouse.build("t", days=DAYS[:1])
    assert warehouse.sql('SELECT user_id, squared, grid, "like", j, exact, first FROM t ORDER BY 1') == warehouse.sql(
        sql
    )


@only("duckdb")
def test_a_query_reads_files(warehouse, tmp_path):
    (tmp_path / "a.csv").write_text("id,n\n1,5\n2,6\n")
    sql = f"SELECT a.id, b.n FROM '{tmp_path}/a.csv' a JOIN read_csv('{tmp_path}/a.csv') b USING (id) QUALIFY rank() OVER (ORDER BY a.id) = 1"  # fmt: skip
    warehouse.define(files(query("t", "id", sql)))
    warehouse.build("t", days=DAYS[:1])
    assert warehouse.rows("SELECT id, n FROM t") == [(1, 5)]
