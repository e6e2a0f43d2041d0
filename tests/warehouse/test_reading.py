"""A query through a view touches only the nodes and dates that it names."""

import pytest

from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import Retail, field, table
from tests.support import files
from tests.warehouse.conftest import DAYS, only

EXPLAIN = {"sqlite": "EXPLAIN QUERY PLAN", "postgres": "EXPLAIN", "mysql": "EXPLAIN"}
INDEXES = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'index' AND sql LIKE '%(\"channel\", ds)'",
    "postgres": "SELECT indexname FROM pg_indexes WHERE indexdef LIKE '%(channel, ds)'",
    "mysql": "SELECT index_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND column_name = 'channel'",
}


@only(*EXPLAIN)
@pytest.mark.parametrize(("column", "nodes"), [("user_id", 1), ("amount", 2), ("amount + length(region)", 3)])
def test_only_the_main_node_and_those_that_are_named_are_read(warehouse, column, nodes):
    warehouse.sql("DELETE FROM ods_order WHERE id IS NULL")
    warehouse.define(Retail().files)
    warehouse.build("dim_user")
    warehouse.build("fct_order", fields=["region"])  # whichever node happens to run first
    warehouse.build("fct_order")
    plan = str(
        warehouse.sql(f"{EXPLAIN[warehouse.dialect]} SELECT sum({column}) FROM fct_order WHERE ds = '2026-03-02'")
    )
    assert 1 + sum(alias in plan for alias in ("n1", "n2")) == nodes


@only("trino")
def test_a_reader_of_one_date_scans_one_partition_of_each_node(empty_warehouse):
    warehouse = empty_warehouse
    warehouse.raw("CREATE TABLE raw AS SELECT id FROM UNNEST(sequence(1, 1000)) AS t (id)")
    sources = [
        {"name": "a", "table": "raw", "where": "'${DATE}' <> ''"},
        {"name": "b", "table": "raw", "join": "b.id = a.id"},
    ]
    warehouse.define(
        files(table("t", "fact", ["id"], [field("id", "a.id"), field("x", "a.id"), field("y", "b.id")], sources))
    )
    warehouse.build("t", days=[DAYS[0], DAYS[1], DAYS[1]])
    with connect("warehouse") as db:
        cursor = db.connection.cursor()
        assert cursor.execute("SELECT sum(x + y) FROM t WHERE ds = DATE '2026-03-02'").fetchall() == [[1001000]]
        assert 2000 <= cursor.stats["processedRows"] < 2100  # the rest are the date's few records


@only(*INDEXES)
def test_indexes_follow_the_definition(warehouse):
    retail = Retail()
    for indexes in (["channel"], []):
        retail.orders["spec"]["indexes"] = indexes
        warehouse.define(retail.files)
        warehouse.build("dim_user", "fct_order", days=DAYS[:1])
        assert len(warehouse.sql(INDEXES[warehouse.dialect])) == len(indexes)


def test_a_flat_table_has_the_same_rows_and_needs_no_backfill(warehouse, retail):
    before = [warehouse.rows(f"SELECT * FROM {name}") for name in warehouse.tables]
    for document in (retail.orders, retail.summary):
        document["spec"]["layout"] = "flat"
    warehouse.define(retail.files)
    assert [warehouse.stale(name) for name in warehouse.tables] == [{}, {}, {}]
    for days in (DAYS[2:], DAYS):
        warehouse.build("fct_order", "dws_user", days=days)
        assert [warehouse.rows(f"SELECT * FROM {name}") for name in warehouse.tables] == before
    assert len(warehouse.rows("SELECT DISTINCT physical FROM jm_fields")) == 3
