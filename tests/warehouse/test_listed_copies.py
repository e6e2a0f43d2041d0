"""The wide copy on PostgreSQL and MariaDB, where each write lists its dates as behind."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from airflow_jm_provider.core.cycles.times import DAY, utcnow
from airflow_jm_provider.core.engines.mysql import Mysql
from airflow_jm_provider.core.engines.postgres import Postgres
from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.compute import copying
from airflow_jm_provider.core.tables.compute.retention import remove_dates
from airflow_jm_provider.core.tables.records import behind
from airflow_jm_provider.core.tables.storage.listed_copies import ListedCopy
from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import field, metrics, table
from tests.support import files
from tests.warehouse.conftest import DAYS, only
from tests.warehouse.test_copies import FIELDS, RIGHT, SOURCES, SUMS, build_and_copy, copy_of, orders, refresh, view_of

listing = only("postgres", "mysql")
REGIONS = "SELECT id, region FROM t WHERE id IN (1, 4)"
TOTALS = "SELECT ds, sum(n1), sum(n2) FROM s GROUP BY ds"
RIGHT_TOTALS = [("2026-03-01", 63, 63), ("2026-03-02", 92, 155), ("2026-03-03", 213, 305)]


@pytest.fixture(autouse=True)
def every_table_is_large(monkeypatch):
    for engine in (Postgres, Mysql):
        monkeypatch.setattr(engine, "copies_from_rows", 1)


def listed(warehouse, name="t"):
    with connect("warehouse") as db:
        return sorted(day for (day,) in db.run(behind.dates(db, name)))


def copy_columns(warehouse):
    with connect("warehouse") as db:
        return [name for name in db.column_names(warehouse.tables["t"].nodes[0].physical) if name.startswith("jm_copy")]


def documents(second):
    fact = table("t", "fact", ["id"], FIELDS, SOURCES)
    fact["spec"]["trigger"]["startDate"] = "2026-03-02"
    periods = [{"name": "n1", "atomicMetric": "total"}, {"atomicMetric": "total", "period": "2d", **second}]
    return files(fact, metrics("t", {"total": "sum(listed)"}), table("s", "summary", ["id"], periods))


def with_summary(warehouse):
    warehouse.define(documents({"name": "n2"}))
    warehouse.batch("t", "s")


@listing
@pytest.mark.parametrize("null_key", [True, False])
def test_the_view_reads_the_copy_only_where_no_node_has_run_since(warehouse, null_key):
    warehouse.sql(f"UPDATE ods_order SET id = {'NULL' if null_key else 8}, user_id = 1 WHERE id IS NULL")
    build_and_copy(warehouse)
    assert (listed(warehouse), copy_of(warehouse)) == ([], "")
    assert warehouse.rows("SELECT region FROM t WHERE listed = 81") == [("north",)]
    warehouse.sql(f"UPDATE {warehouse.tables['t'].nodes[0].physical} SET {copy_columns(warehouse)[0]} = 'copy'")
    assert warehouse.rows(REGIONS) == [(1, "copy"), (4, "copy")]
    warehouse.sql("UPDATE ods_user SET region = NULL WHERE id = 1")
    warehouse.build("t", days=DAYS[:1], fields=["region"])
    assert (listed(warehouse), warehouse.rows(REGIONS)) == (DAYS[:1], [(1, None), (4, "copy")])
    warehouse.build("t", days=DAYS[1:2], fields=["listed"])  # which replaces the rows that held the copy
    assert warehouse.rows(REGIONS) == [(1, None), (4, "north")]
    refresh(warehouse)
    assert (listed(warehouse), warehouse.rows(REGIONS)) == ([], [(1, None), (4, "north")])


@listing
def test_a_summary_has_its_copy_in_a_table_of_its_own_which_a_rename_makes_anew(warehouse):
    with_summary(warehouse)
    refresh(warehouse, name="s")
    assert (listed(warehouse, "s"), warehouse.rows(TOTALS)) == ([], RIGHT_TOTALS)
    for node in warehouse.tables["s"].nodes:
        warehouse.sql(f"UPDATE {node.physical} SET {min(node.names)} = 0")
    assert warehouse.rows(TOTALS) == RIGHT_TOTALS
    warehouse.build("s", days=DAYS[1:2], fields=["n1"])
    assert warehouse.rows(TOTALS) == [RIGHT_TOTALS[0], ("2026-03-02", 92, 0), RIGHT_TOTALS[2]]
    warehouse.build("s")
    refresh(warehouse, name="s")
    warehouse.define(documents({"name": "two", "renamedFrom": ["n2"]}))
    warehouse.build("s", days=DAYS[:1], fields=["n1"])
    refresh(warehouse, name="s")
    assert (listed(warehouse, "s"), warehouse.rows(TOTALS.replace("n2", "two"))) == ([], RIGHT_TOTALS)


@listing
def test_a_date_that_is_written_while_it_is_copied_stays_listed(warehouse, monkeypatch):
    build_and_copy(warehouse)
    warehouse.build("t", days=DAYS[:2], fields=["region"])
    warehouse.sql("UPDATE ods_user SET region = 'west' WHERE id = 1")

    def still_marked(*arguments, read=behind.still_marked):
        days = read(*arguments)
        warehouse.build("t", days=DAYS[:1], fields=["region"])
        return days

    monkeypatch.setattr(behind, "still_marked", still_marked)
    refresh(warehouse)
    assert (listed(warehouse), warehouse.rows(REGIONS)) == (DAYS[:1], [(1, "west"), (4, "north")])


@only("postgres")
def test_a_date_that_retention_removes_while_it_is_copied_does_not_come_back(warehouse, monkeypatch):
    with_summary(warehouse)

    def remove(*arguments, remove=behind.remove):
        with connect("warehouse") as db:
            remove_dates(db, warehouse.tables["s"], DAYS[:1], [])
        remove(*arguments)

    monkeypatch.setattr(behind, "remove", remove)
    refresh(warehouse, name="s")
    assert warehouse.rows(TOTALS) == RIGHT_TOTALS[1:]


@listing
def test_a_task_that_was_overtaken_does_not_copy_from_the_nodes_that_it_knew(warehouse, monkeypatch):
    with_summary(warehouse)

    def fill(wide, *arguments):
        monkeypatch.undo()
        warehouse.use()
        warehouse.build("s")
        refresh(warehouse, name="s")
        wide.write = None  # so that it fails if it writes
        ListedCopy.fill(wide, *arguments)

    monkeypatch.setattr(copying, "_fill", fill)
    refresh(warehouse, name="s")
    assert (listed(warehouse, "s"), warehouse.rows(TOTALS)) == ([], RIGHT_TOTALS)


@listing
def test_groups_that_write_and_copy_at_once_leave_the_latest_rows(warehouse):
    build_and_copy(warehouse)
    warehouse.sql("UPDATE ods_order SET listed = listed + 1")
    warehouse.sql("UPDATE ods_user SET region = 'west'")

    def run(work):
        warehouse.run_node(*work)
        refresh(warehouse, now=utcnow() + DAY)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, product(warehouse.tables["t"].nodes, DAYS)))
    assert listed(warehouse) == []
    assert warehouse.rows(SUMS) == [("2026-03-01", 3, 66, 2), ("2026-03-02", 2, 94, 2), ("2026-03-03", 3, 216, 1)]


@listing
@pytest.mark.parametrize(("name", "query", "right"), [("t", SUMS, RIGHT), ("s", TOTALS, RIGHT_TOTALS)])
def test_a_task_that_dies_after_any_change_leaves_the_view_right_and_the_next_goes_on(
    warehouse, monkeypatch, name, query, right
):
    with_summary(warehouse)
    engine = engine_class(warehouse.dialect)
    for verb in ("ALTER", "CREATE TABLE", "INSERT INTO", "CREATE OR REPLACE", "UPDATE", "DELETE"):

        def run(db, sql, logged=False, verb=verb, run=engine.run):
            rows = run(db, sql, logged)
            return 1 / 0 if sql.startswith(verb) else rows

        with monkeypatch.context() as patch:
            patch.setattr(engine, "run", run)
            with pytest.raises(ZeroDivisionError):
                refresh(warehouse, name=name)
                raise ZeroDivisionError  # this kind of copy has no such statement
        assert warehouse.rows(query) == right
        warehouse.build(name, days=DAYS[:1])
        assert warehouse.rows(query) == right
    refresh(warehouse, name=name, now=utcnow() + DAY)
    assert (listed(warehouse, name), warehouse.rows(query)) == ([], right)


@listing
@pytest.mark.parametrize("name", ["t", "s"])
def test_an_open_reader_holds_up_neither_the_start_of_a_copy_nor_the_nodes_after_it(warehouse, monkeypatch, name):
    with_summary(warehouse)
    monkeypatch.setattr(copying, "_START_SECONDS", 0.1)
    log = []
    with connect("warehouse") as reader, reader.transaction():
        reader.run(f"SELECT * FROM {name}")
        with connect("warehouse", log.append) as db:
            copying.refresh_copy(db, warehouse.tables[name], DAYS)
        warehouse.build(name, days=DAYS[:1])
    assert log[-1] == "The table is in use, so a later run will start its wide copy."
    refresh(warehouse, name=name)
    with connect("warehouse") as reader, reader.transaction():
        assert "_copy_" in reader.relations([name])[name]
        reader.run(f"SELECT * FROM {name}")
        warehouse.build(name, days=DAYS[:1])
        refresh(warehouse, name=name)
    assert listed(warehouse, name) == []


@listing
def test_an_edit_that_is_not_backfilled_gets_a_copy_of_its_own_until_it_is(warehouse):
    build_and_copy(warehouse)
    warehouse.define(orders([*FIELDS, field("email", "u.email", "TEXT")]))
    warehouse.build("t", days=DAYS[2:])
    refresh(warehouse, DAYS[2:], in_backfill=True)
    assert "_copy_" not in view_of(warehouse)
    refresh(warehouse, DAYS[2:], now=utcnow() + DAY)
    assert warehouse.rows(SUMS) == warehouse.rows(SUMS.replace("FROM t", f"FROM {copy_of(warehouse)}")) == RIGHT
    warehouse.batch("t", fields=["email"])
    refresh(warehouse, in_backfill=True)
    assert (copy_of(warehouse), len(copy_columns(warehouse)), listed(warehouse)) == ("", 2, [])
    assert warehouse.rows("SELECT id FROM t WHERE email IS NOT NULL") == [(1,), (2,), (4,), (6,)]


@listing
@pytest.mark.parametrize("edit", [{"fields": FIELDS[:2]}, {"wideCopy": False}])
def test_the_copy_of_a_field_goes_with_it_and_is_not_trusted_when_it_returns(warehouse, edit):
    build_and_copy(warehouse)
    warehouse.define(orders(**edit))
    warehouse.build("t", days=DAYS[:1])
    assert copy_columns(warehouse) == []
    warehouse.define(orders())
    warehouse.build("t", days=DAYS[:1], dag_version="later")
    refresh(warehouse, DAYS[:1], dag_version="later")
    assert (len(copy_columns(warehouse)), listed(warehouse), warehouse.rows(SUMS)) == (1, [], RIGHT)


@only("postgres")
def test_more_dates_do_not_make_the_planner_expect_more_groups_of_a_copied_field(warehouse):
    warehouse.sql("CREATE TABLE many AS SELECT n AS id, 1 AS user_id, n AS listed FROM generate_series(1, 2000) AS n")
    sources = [{"name": "o", "table": "many", "where": "'${DATE}' <> ''"}, SOURCES[1]]
    warehouse.define(files(table("t", "fact", ["id"], FIELDS, sources)))
    warehouse.batch("t")
    refresh(warehouse)
    warehouse.sql("ANALYZE")
    ((plan,),) = warehouse.sql("EXPLAIN (FORMAT JSON) SELECT region, count(*) FROM t GROUP BY region")
    assert (len(copy_columns(warehouse)), plan[0]["Plan"]["Plan Rows"]) == (1, 1)


@listing
def test_a_node_with_an_index_is_read_through_it(warehouse):
    build_and_copy(warehouse, indexes=["region"])
    assert (copy_columns(warehouse), warehouse.rows(SUMS)) == ([], RIGHT)


@listing
def test_it_follows_a_move_a_dropped_node_and_retention(warehouse):
    build_and_copy(warehouse)
    warehouse.sql("UPDATE ods_user SET region = 'west' WHERE id = 1")
    warehouse.build("t", days=DAYS[1:2], fields=["region"])
    schema = f"{warehouse.connection['schema']}_hidden"
    warehouse.define(orders(storageSchema=schema, retention="2d"))
    try:
        warehouse.build("t", days=DAYS[2:])
        assert warehouse.rows(REGIONS) == [(1, "north"), (4, "west")]
        refresh(warehouse)
        warehouse.sql(f"DROP TABLE {schema}.{warehouse.tables['t'].nodes[1].physical} CASCADE")
        warehouse.build("t", days=DAYS[2:], fields=["region"])
        assert warehouse.stale("t") == {"region": {1: "missing", 2: "missing"}}
        with connect("warehouse") as db:
            remove_dates(db, warehouse.tables["t"], DAYS[:1], [])
        refresh(warehouse, now=utcnow() + DAY)
        assert warehouse.rows(SUMS) == [("2026-03-02", 2, 92, 0), RIGHT[2]]
    finally:
        with connect("warehouse") as db:
            db.drop_scratch(schema)


@listing
def test_every_type_reads_the_same_from_the_copy(warehouse):
    values = {"REAL": "0.1", "FLOAT": "0.1", "DECIMAL(9, 3)": "1.5", "BOOLEAN": "true", "SMALLINT": "7"}
    values |= {"CHAR(3)": "'é'", "TEXT": "'南 '", "DATE": "DATE '2026-01-31'", "JSON": """'{"a": 1}'"""}
    values |= {"TIMESTAMP(6)": "TIMESTAMP '2026-01-31 01:02:03.456789'", "TIME": "TIME '01:02:03'"}
    typed = [field(f"f{n}", f"CASE WHEN u.id = 1 THEN {values[kind]} END", kind) for n, kind in enumerate(values)]
    warehouse.define(orders([*FIELDS, *typed]))
    warehouse.batch("t")

    def shown():
        with connect("warehouse") as db:
            types = db.describe("SELECT * FROM t") if warehouse.dialect == "postgres" else None  # MariaDB widens texts
            return types, db.run("SELECT * FROM t ORDER BY listed")

    before = shown()
    refresh(warehouse)
    assert (len(copy_columns(warehouse)), shown()) == (1 + len(typed), before)


@only("mysql")
def test_an_enum_keeps_its_order(warehouse):
    warehouse.define(orders([*FIELDS[:2], field("region", "u.region", "ENUM('南', 'north')")], dialect="mysql"))
    warehouse.batch("t")
    refresh(warehouse)
    assert warehouse.sql("SELECT id FROM t WHERE id < 3 ORDER BY region") == [(2,), (1,)]


@listing
def test_a_null_key_may_come_late_and_a_repeated_key_is_refused_before_and_after(warehouse):
    warehouse.sql("DELETE FROM ods_order WHERE id IS NULL")
    build_and_copy(warehouse)
    for change in ("UPDATE ods_order SET id = 7 WHERE id = 7", "UPDATE ods_order SET id = NULL WHERE id = 6"):
        warehouse.sql(change)
        warehouse.build("t", days=DAYS[2:], fields=["region"])
        warehouse.sql("INSERT INTO ods_user VALUES (2, NULL, 'again')")
        with pytest.raises(JmError, match="id = 2 of `t` repeats"):
            warehouse.build("t", days=DAYS[:1], fields=["region"])
        warehouse.sql("DELETE FROM ods_user WHERE region = 'again'")
    refresh(warehouse)
    assert warehouse.rows("SELECT id, listed, region FROM t WHERE listed > 60") == [(7, 71, None), (None, 61, "north")]
