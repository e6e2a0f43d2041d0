"""Warehouses that the first release wrote."""

import sqlite3
from contextlib import closing

import pytest

from airflow_jm_provider.core.errors import JmError
from tests.retail import Retail
from tests.support import DATA
from tests.warehouse.conftest import DAYS, RAW_TABLES, only
from tests.warehouse.released import MISREAD, MISREAD_METRICS, SAME, documents

released = only("sqlite", "postgres", "mysql")
RETAIL = ("dim_user", "fct_order", "dws_user")


def restore(warehouse):
    script = (DATA / f"warehouse-format-1.{warehouse.dialect}.sql").read_text("utf-8")
    if warehouse.dialect == "sqlite":
        with closing(sqlite3.connect(warehouse.connection["host"])) as connection:
            connection.executescript(script)
    else:
        for statement in filter(str.strip, script.split(";\n")):
            warehouse.raw(statement)


@pytest.fixture
def stored(warehouse):
    for name in RAW_TABLES:
        warehouse.sql(f"DROP TABLE {name}")
    restore(warehouse)
    warehouse.define(documents(warehouse.dialect))
    return warehouse


@released
def test_it_opens_whole_and_goes_on_in_the_same_tables(stored):
    """On PostgreSQL a view of the user's stands on `fct_order`."""
    assert [stored.stale(name) for name in RETAIL] == [{}, {}, {}]
    physical = "SELECT DISTINCT physical FROM jm_fields"
    before = [stored.rows(query) for query in (physical, *(f"SELECT * FROM {name}" for name in RETAIL))]
    for days in (DAYS[2:], DAYS):
        stored.build(*RETAIL, days=days)
        assert [stored.rows(query) for query in (physical, *(f"SELECT * FROM {name}" for name in RETAIL))] == before
        assert [stored.stale(name) for name in RETAIL] == [{}, {}, {}]


@released
def test_only_fields_with_a_wrong_meaning_turn_stale_and_a_backfill_mends_them(stored):
    every = dict.fromkeys((1, 2, 3), "changed")
    assert stored.stale("odd") == {field["name"]: every for field in MISREAD[stored.dialect]}
    assert stored.stale("odd_sum") == dict.fromkeys(MISREAD_METRICS[stored.dialect], every)
    same = f"SELECT id, {', '.join(field['name'] for field in SAME)} FROM odd WHERE id IN (1, 3)"
    before = stored.rows(same)
    stored.build("odd", days=DAYS[:1])
    assert stored.rows(same) == before
    assert stored.stale("odd")["email"] == {3: "keysMoved"}
    stored.repair("odd", "odd_sum")
    assert (stored.rows(same), stored.stale("odd"), stored.stale("odd_sum")) == (before, {}, {})
    assert stored.rows("SELECT plain FROM odd WHERE id = 4") == [(1,)]
    name, right = {"sqlite": ("first", "2026-03-01"), "postgres": ("digits", 1234567.89), "mysql": ("fraction", 1234567.89)}[stored.dialect]  # fmt: skip
    assert stored.rows(f"SELECT DISTINCT {name} FROM odd WHERE id = 1") == [(right,)]


@only("mysql")
def test_texts_that_lost_their_collation_turn_stale_at_the_next_run(stored):
    stored.sql("ALTER TABLE ods_user MODIFY region VARCHAR(40) COLLATE utf8mb4_bin")
    stored.build("dim_user", days=DAYS[2:])
    assert stored.stale("dim_user") == {"region": {1: "changed", 2: "changed"}}
    assert len(stored.rows("SELECT * FROM dim_user")) == 9


@only("sqlite")
def test_a_later_format_is_refused(stored):
    stored.sql("UPDATE jm_tables SET format = 3")
    with pytest.raises(JmError, match="format 3; upgrade"):
        stored.build()


@only("sqlite")
def test_the_fingerprints_of_the_example_still_match(warehouse):
    with closing(sqlite3.connect(warehouse.connection["host"])) as connection:
        connection.executescript((DATA / "warehouse-format-1.sql").read_text("utf-8"))
    warehouse.define(Retail().files)
    assert [warehouse.stale(name) for name in RETAIL] == [{}, {}, {}]
