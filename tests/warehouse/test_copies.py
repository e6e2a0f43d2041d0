"""A large table's wide copy: the view reads it where it is up to date, and the nodes everywhere else."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import product

import pytest

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.engines.duckdb import Duckdb
from airflow_jm_provider.core.engines.sqlite import Sqlite
from airflow_jm_provider.core.engines.trino import Trino
from airflow_jm_provider.core.tables.compute.copying import refresh_copy
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import Retail, field, table
from tests.support import files
from tests.warehouse.conftest import DAYS, only

SOURCES = [
    {"name": "o", "table": "ods_order", "where": "o.order_date = '${DATE}'"},
    {"name": "u", "table": "ods_user", "join": "u.id = o.user_id"},
]
FIELDS = [field("id", "o.id"), field("listed", "o.listed"), field("region", "u.region", "TEXT")]
embedded = only("sqlite", "duckdb")
SUMS = "SELECT ds, count(*), sum(listed), count(region) FROM t GROUP BY ds"
RIGHT = [("2026-03-01", 3, 63, 2), ("2026-03-02", 2, 92, 1), ("2026-03-03", 3, 213, 1)]


@pytest.fixture(autouse=True)
def every_table_is_large(monkeypatch):
    for engine in (Sqlite, Duckdb, Trino):
        monkeypatch.setattr(engine, "copies_from_rows", 1)


def orders(fields=FIELDS, **spec):
    return files(table("t", "fact", ["id"], fields, SOURCES, **spec))


def refresh(warehouse, days=DAYS, name="t", **options):
    with connect("warehouse") as db:
        refresh_copy(db, warehouse.tables[name], days, **options)


def copy_of(warehouse):
    with connect("warehouse") as db:
        return store.read_registration(db, warehouse.tables["t"]).copy


def view_of(warehouse):
    with connect("warehouse") as db:
        return db.relations(["t"])["t"]


def build_and_copy(warehouse, **spec):
    warehouse.define(orders(**spec))
    warehouse.batch("t")
    refresh(warehouse)


@only("sqlite", "duckdb", "trino")
def test_the_view_reads_the_copy_only_where_no_node_has_run_since(warehouse):
    build_and_copy(warehouse)
    copy = copy_of(warehouse)
    warehouse.sql(f"DELETE FROM {copy} WHERE id IN (1, 4)")  # which tells where the view's rows come from
    assert [row[1] for row in warehouse.rows(SUMS)] == [2, 1, 3]
    warehouse.sql("UPDATE ods_order SET listed = 12 WHERE id = 1")
    warehouse.build("t", days=DAYS[:1], fields=["listed"])
    rows = [("2026-03-01", 3, 64, 2), ("2026-03-02", 1, 51, 0), RIGHT[2]]
    assert warehouse.rows(SUMS) == rows
    refresh(warehouse, DAYS[:1])
    assert warehouse.rows(SUMS) == warehouse.rows(SUMS.replace("FROM t", f"FROM {copy}")) == rows


@embedded
def test_once_every_date_is_copied_the_view_names_no_node(warehouse):
    build_and_copy(warehouse)
    assert not any(node.physical in view_of(warehouse) for node in warehouse.tables["t"].nodes)
    assert (warehouse.rows(SUMS), warehouse.stale("t")) == (RIGHT, {})


@only("duckdb")
def test_a_small_table_has_none_and_neither_has_one_that_declines(warehouse, monkeypatch):
    monkeypatch.setattr(Duckdb, "copies_from_rows", 10)
    build_and_copy(warehouse)
    assert not copy_of(warehouse)
    monkeypatch.setattr(Duckdb, "copies_from_rows", 9)
    refresh(warehouse, DAYS[2:])
    assert warehouse.rows(f"SELECT count(*) FROM {copy_of(warehouse)}") == [(8,)]
    build_and_copy(warehouse, wideCopy=False)
    assert ("__copy_" in view_of(warehouse), warehouse.rows(SUMS)) == (False, RIGHT)


@only("sqlite")
def test_only_the_last_node_of_a_run_copies(warehouse):
    build_and_copy(warehouse)
    (main, joined), started = warehouse.tables["t"].nodes, utcnow()
    warehouse.run_node(main, DAYS[0])
    refresh(warehouse, DAYS[:1], unfinished=lambda: {joined: started})
    assert main.physical in view_of(warehouse)
    warehouse.run_node(joined, DAYS[0])
    refresh(warehouse, DAYS[:1], unfinished=lambda: {main: started})  # it has written, and is about to end
    assert main.physical not in view_of(warehouse)


@embedded
def test_a_new_field_costs_no_copy_of_other_dates_and_a_new_type_is_caught_up_with(warehouse):
    build_and_copy(warehouse)
    first, log = copy_of(warehouse), []
    warehouse.define(orders([*FIELDS, field("email", "u.email", "TEXT")]))
    warehouse.build("t", days=DAYS[2:], fields=["email"])
    with connect("warehouse", log.append) as db:
        refresh_copy(db, warehouse.tables["t"], DAYS[2:], now=utcnow() + timedelta(days=1))
    assert (copy_of(warehouse), log[0]) == (first, "Joining the nodes of 2026-03-03 into the wide copy.")
    assert warehouse.rows("SELECT id FROM t WHERE email IS NOT NULL") == [(6,)]
    warehouse.define(orders([FIELDS[0], field("listed", "o.listed", "DOUBLE"), FIELDS[2]]))
    warehouse.build("t", days=DAYS[2:])
    refresh(warehouse, DAYS[2:], now=utcnow() + timedelta(days=1))
    assert copy_of(warehouse) != first
    assert warehouse.rows(SUMS) == warehouse.rows(SUMS.replace("FROM t", f"FROM {copy_of(warehouse)}")) == RIGHT


@only("duckdb")
def test_it_follows_a_move_and_is_made_again_if_it_is_dropped(warehouse):
    build_and_copy(warehouse)
    warehouse.define(orders(storageSchema="hidden"))
    warehouse.build("t", days=DAYS[:1])
    assert warehouse.rows(SUMS) == RIGHT
    warehouse.sql(f"DROP TABLE hidden.{copy_of(warehouse)}")
    warehouse.build("t", days=DAYS[:1])
    assert warehouse.rows(SUMS) == RIGHT


@only("duckdb")
def test_a_task_that_dies_before_any_statement_leaves_the_view_right(warehouse, monkeypatch):
    build_and_copy(warehouse)
    warehouse.sql("UPDATE ods_order SET listed = 12 WHERE id = 1")
    warehouse.build("t", days=DAYS[:1], fields=["listed"])
    for verb in ("DELETE", "INSERT INTO", "CREATE OR REPLACE"):

        def run(db, sql, logged=False, verb=verb, run=Duckdb.run):
            return 1 / 0 if sql.startswith(verb) else run(db, sql, logged)

        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Duckdb, "run", run)
            refresh(warehouse)
        assert warehouse.rows(SUMS) == [("2026-03-01", 3, 64, 2), *RIGHT[1:]]


@only("sqlite")
def test_a_summary_keeps_its_rows_through_a_copy_and_loses_those_of_a_removed_node(warehouse):
    retail = Retail()
    warehouse.define(retail.files)
    warehouse.batch()
    before = warehouse.rows("SELECT * FROM dws_user")
    refresh(warehouse, name="dws_user")
    assert warehouse.rows("SELECT * FROM dws_user") == before
    retail.summary["spec"]["fields"] = [f for f in retail.summary["spec"]["fields"] if f.get("period", "1d") < "3d"]
    warehouse.define(retail.files)
    warehouse.build("dws_user", days=DAYS[:1])
    rows = warehouse.rows("SELECT * FROM dws_user")
    retail.summary["spec"]["wideCopy"] = False
    warehouse.define(retail.files)
    warehouse.build("dws_user", days=DAYS[:1])
    assert warehouse.rows("SELECT * FROM dws_user") == rows
    assert len(rows) < len(before)


@only("sqlite")
def test_it_has_the_indexes_of_its_nodes(warehouse):
    build_and_copy(warehouse, indexes=["region"])
    for column in ("id", "region"):
        assert f"({column}=?)" in str(warehouse.sql(f"EXPLAIN QUERY PLAN SELECT * FROM t WHERE {column} = 1"))


@only("sqlite")
def test_groups_that_write_and_copy_at_once_leave_the_latest_rows(warehouse):
    build_and_copy(warehouse)
    warehouse.sql("UPDATE ods_order SET listed = listed + 1")

    def run(work):
        warehouse.run_node(*work)
        refresh(warehouse, now=utcnow() + timedelta(days=1))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, product(warehouse.tables["t"].nodes, DAYS)))
    assert warehouse.rows(SUMS) == [(day, rows, listed + rows, regions) for day, rows, listed, regions in RIGHT]
