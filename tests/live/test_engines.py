"""The example mart on TPC-H, on three engines side by side, and tables that are large enough for a wide copy."""

from contextlib import ExitStack

import pytest
import yaml

from airflow_jm_provider.core.tables.records import behind
from airflow_jm_provider.hooks.warehouse import connect
from tests.engines import scratch_warehouse
from tests.retail import field, table
from tests.support import files
from tests.tpch import load_tpch
from tests.trino_server import TPCH
from tests.warehouse.conftest import Warehouse

PROJECTS = {"duckdb": 3001, "postgres": 3002, "trino": 3003}
SPAN = {"from": "1995-03-01", "to": "1995-03-02"}
VIEW = "SELECT segment, customers_1d, revenue_7d, urgent_revenue_7d FROM dws_segment WHERE ds = DATE '1995-03-02'"
PLAIN = """
SELECT c_mktsegment, nullif(count(DISTINCT CASE WHEN l_shipdate = DATE '1995-03-02' THEN o_custkey END), 0),
  sum({revenue}), sum(CASE WHEN o_orderpriority < '3' THEN {revenue} END)
FROM lineitem JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
WHERE l_shipdate BETWEEN DATE '1995-03-01' AND DATE '1995-03-02' GROUP BY c_mktsegment"""
NET = "l_extendedprice * (1 - l_discount)"


def mart(edit=lambda text: text):
    """The example once for each engine, in a project of its own."""
    content = {}
    for engine, project in PROJECTS.items():
        content |= {f"{engine}/{path.name}": edit(path.read_text()) for path in (TPCH / "dags").glob("*.*.yml")}
        settings = yaml.safe_load((TPCH / "dags/project.yml").read_text())
        settings["defaults"] |= {"connection": f"tpch_{engine}", "checkIntervalInSeconds": 6}
        content[f"{engine}/project.yml"] = {**settings, "projectId": project}
    return content


def withdraw(airflow, folder, one_table):
    """The other tests' pages would go on asking the warehouses."""
    for path in (airflow.stack.dags / folder).rglob("*.yml"):
        path.unlink()
    (airflow.stack.dags / folder / "load.py").unlink(missing_ok=True)
    airflow.until(lambda: one_table not in str(airflow.hook.plugin("GET", "tables")), "the tables to go", 60)


@pytest.fixture
def warehouses(airflow, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", "")
    with ExitStack() as stack:
        found = [Warehouse(tmp_path, stack.enter_context(scratch_warehouse(e, tmp_path)), raw="") for e in PROJECTS]
        for warehouse in found:
            load_tpch(warehouse, tmp_path)
            airflow.connect(f"tpch_{warehouse.dialect}", warehouse.connection)
        yield found
        withdraw(airflow, "tpch", "3003.fct_line")


def test_the_mart_gives_the_same_numbers_on_each_engine_before_and_after_an_edit(airflow, warehouses):
    def backfill(**request):
        request |= {
            "targets": [f"{project}.fct_line" for project in PROJECTS.values()],
            "downstream": "all",
            "groups": 2,
        }
        assert airflow.outcome(airflow.hook.plugin("POST", "backfills", json={**SPAN, **request})["id"]) == "success"

    def stale(name):
        return [
            list(airflow.hook.plugin("GET", f"tables/{p}.{name}/stale", params=SPAN)["stale"])
            for p in PROJECTS.values()
        ]

    def expect(revenue):
        right = warehouses[1].rows(PLAIN.format(revenue=revenue))
        assert len(right) == 5 and [warehouse.rows(VIEW) for warehouse in warehouses] == [right] * 3
        assert stale("dws_segment") == [[]] * 3

    # The summary's later dates need more of the fact than is built here, so its schedule ends with the range.
    def ending(text):
        return text.replace('"0 3 * * *"', '"0 3 * * *", endDate: 1995-03-03')

    airflow.deploy("tpch", mart(ending))
    backfill()
    expect(NET)
    airflow.deploy("tpch", mart(lambda text: ending(text).replace("l.l_discount)", "l.l_discount) * (1 + l.l_tax)")))
    assert (stale("fct_line"), stale("dws_segment")) == ([["revenue"]] * 3, [["revenue_7d", "urgent_revenue_7d"]] * 3)
    backfill(fields="revenue")
    expect(f"{NET} * (1 + l_tax)")
    tries = airflow.hook.pages("dags/3003.fct_line/dagRuns/~/taskInstances", "task_instances", order_by="id")
    assert {(each["task_id"], each["try_number"]) for each in tries} == {
        ("node-l", 2),
        ("node-l-o", 1),
        ("node-l-o-c", 1),
    }


def test_a_run_ends_with_its_dates_in_the_wide_copy_and_so_does_a_backfill_of_one_field(airflow, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", "")
    fields = [field("id", "l.l_orderkey"), field("line", "l.l_linenumber"), field("part", "l.l_partkey")]
    fields += [field("buyer", "o.o_custkey")]
    sources = [
        {"name": "l", "table": "lineitem", "where": "'${DATE}' <> ''"},
        {"name": "o", "table": "orders", "join": "o.o_orderkey = l.l_orderkey"},
    ]
    trigger = {"cronExpression": "0 2 * * *", "startDate": "1995-03-02", "endDate": "1995-03-03T12:00"}
    plain = "SELECT 2 * sum(o_custkey) FROM lineitem JOIN orders ON o_orderkey = l_orderkey"
    with ExitStack() as stack:
        warehouses = {}
        for engine in ("postgres", "mysql"):
            name = f"wide_{engine}"
            warehouses[name] = Warehouse(tmp_path, stack.enter_context(scratch_warehouse(engine, tmp_path)), raw="")
            load_tpch(warehouses[name], tmp_path / engine)
            airflow.connect(name, warehouses[name].connection)
        documents = (
            table(n, "fact", ["id", "line"], fields, sources, connection=n, trigger=trigger) for n in warehouses
        )
        stack.callback(withdraw, airflow, "wide", "wide_mysql")
        airflow.deploy("wide", files(*documents))
        for chosen in ({}, {"fields": "buyer"}):
            for warehouse in warehouses.values():
                warehouse.sql("UPDATE orders SET o_custkey = o_custkey + 1")
            backfill = airflow.hook.plugin("POST", "backfills", json={**SPAN, "targets": list(warehouses), **chosen})
            assert airflow.outcome(backfill["id"]) == "success"
            for name, warehouse in warehouses.items():
                assert warehouse.rows(f"SELECT sum(buyer) FROM {name}") == warehouse.rows(plain)
                with connect("warehouse") as db:
                    assert "jm_copy_" in db.relations([name])[name] and not db.run(behind.dates(db, name))
