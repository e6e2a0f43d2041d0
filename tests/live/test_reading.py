"""Schemas, the wide copy and `table clean`, through a real Airflow."""

import json

import pytest

from tests.engines import scratch_warehouse
from tests.retail import field, table
from tests.support import files
from tests.warehouse.conftest import Warehouse

SPAN = ("--from", "2026-03-01", "--to", "2026-03-02")
RAW = "CREATE TABLE raw AS SELECT range AS id FROM range(60000)"
SOURCES = [{"name": "a", "table": "raw"}, {"name": "b", "table": "raw", "join": "b.id = a.id + 1"}]
FIELDS = [field("id", "a.id"), field("own", "a.id"), field("next", "b.id")]


def documents(storage, *others):
    defaults = {"schema": "mart", "storageSchema": storage}
    tables = [table("people", "dimension", ["id"], FIELDS, SOURCES), *others]
    for document in tables:
        document["spec"]["connection"] = "reading"
        document["spec"]["trigger"] |= {"startDate": "2026-03-02", "endDate": "2026-03-03T12:00"}
    return files(*tables) | {"project.yml": {"projectId": 3100, "defaults": defaults}}


@pytest.fixture
def warehouse(airflow, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", "")
    with scratch_warehouse("duckdb", tmp_path) as connection:
        airflow.connect("reading", connection)
        yield Warehouse(tmp_path, connection, RAW)
        for path in (airflow.stack.dags / "reading").glob("*.*"):
            path.unlink()
        airflow.until(lambda: "3100.people" not in str(airflow.hook.plugin("GET", "tables")), "the tables to go", 60)


def test_analysts_get_quick_views_and_nothing_else(airflow, warehouse):
    def command(*arguments):
        done = airflow.command("airflow-jm", *arguments, "-o", "json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def names(schema):
        return {n for (n,) in warehouse.raw(f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{schema}'")}  # fmt: skip

    retired = table("retired", "dimension", ["id"], FIELDS[:2], SOURCES[:1])
    airflow.deploy("reading", documents("hidden", retired))
    assert airflow.outcome(airflow.backfill(["3100.people", "3100.retired"], 1, 2)) == "success"
    assert (names("main"), names("mart")) == ({"raw"}, {"people", "people_latest", "retired", "retired_latest"})
    assert warehouse.rows("SELECT ds, count(*), count(next) FROM mart.people_latest GROUP BY ds") == [("2026-03-02", 60000, 59999)]  # fmt: skip
    ((view,),) = warehouse.raw("SELECT sql FROM duckdb_views() WHERE view_name = 'people'")
    assert "people__copy_" in view and "JOIN" not in view

    # The records are still in the schema that the documents named before.
    (airflow.stack.dags / "reading" / next(iter(files(retired)))).unlink()
    airflow.deploy("reading", documents("elsewhere"))
    airflow.until(lambda: "3100.retired" not in str(airflow.hook.plugin("GET", "tables")), "the table to go", 60)
    assert command("table", "stale", "3100.people", *SPAN)["stale"] == {}
    assert [cycle["state"] for cycle in command("status", "3100.people", *SPAN)["cycles"]] == ["ok", "ok"]
    assert command("backfill", "plan", "3100.people", "--stale", *SPAN)["steps"] == []

    found = command("table", "clean", "--connection", "reading", "--yes")
    assert [each["table"] for each in found["dropped"] + found["kept"]] == ["retired"] * 3
    assert all("broken" in each["reason"] for each in found["kept"])  # a file of another test
    assert len(names("mart")) == (4 if found["kept"] else 2)
