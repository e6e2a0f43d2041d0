"""What is particular to DuckDB and Trino, and adapters of other packages."""

import subprocess
import sys

import pytest

from airflow_jm_provider.cli.conformance import examine_warehouse
from airflow_jm_provider.core.engines.registry import engine_class, engines
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import Retail, field, table
from tests.support import ROOT, cli, files, write
from tests.warehouse.conftest import DAYS, only

NODE = """
import sys
from pathlib import Path
from tests.support import catalog_of
from tests.warehouse.conftest import DAYS, Warehouse
Warehouse.run_node(None, catalog_of(Path(sys.argv[1])).tables["dim_user"].nodes[0], DAYS[int(sys.argv[2])], lambda text: print(text, flush=True))
"""


@pytest.fixture(autouse=True)
def _outside_any_task(monkeypatch):
    """`doctor` sets this, and must not leave it set for other tests."""
    monkeypatch.setenv("_AIRFLOW_PROCESS_CONTEXT", "server")


@only("duckdb")
def test_processes_take_turns_at_the_file(warehouse, tmp_path):
    command = [sys.executable, "-c", NODE, write(tmp_path / "dags", files(Retail().users))]
    with connect("warehouse"):
        tasks = [subprocess.Popen([*command, str(n)], cwd=ROOT, stdout=subprocess.PIPE, text=True) for n in range(3)]
        for task in tasks:
            assert any(line.startswith("Waiting for") and "PID" in line for line in task.stdout)
    for task in tasks:
        task.communicate()
    assert ([task.returncode for task in tasks], len(warehouse.rows("SELECT * FROM dim_user"))) == ([0] * 3, 9)


@only("duckdb", "sqlite")
def test_a_source_may_be_a_file_beside_the_database(warehouse, tmp_path):
    sources = [
        {"name": "o", "table": "raw/${DATE}/*.parquet"},
        {"name": "u", "table": "'用户 list.csv'", "join": "u.id = o.user_id"},
    ]
    warehouse.define(files(table("t", "fact", ["id"], [field("id", "o.id"), field("name", "u.name", "TEXT")], sources)))
    if warehouse.dialect != "duckdb":
        with pytest.raises(JmError, match="is a file, and this warehouse reads only tables"):
            warehouse.build("t")
        return
    write(tmp_path, {"用户 list.csv": "\ufeffid,name\r\n1,Ann\r\n2,北\r\n", "raw/2026-03-01/notes.txt": ""})
    warehouse.sql(f"COPY (FROM ods_order WHERE id < 3) TO '{tmp_path}/raw/2026-03-01/part.parquet'")
    warehouse.build("t", days=DAYS[:1])
    assert warehouse.rows("SELECT id, name FROM t") == [(1, "Ann"), (2, "北")]


@pytest.mark.parametrize(
    ("new_warehouse", "change", "advice"),
    [
        ("duckdb", {"host": ""}, "give the connection a file"),
        ("sqlite", {"host": ""}, "give the connection a file"),
        ("postgres", {"extra": {"options": "-c default_transaction_read_only=on"}}, "let its user create tables"),
        ("trino", {"extra": {}}, "not an Iceberg catalog"),
    ],
    indirect=["new_warehouse"],
)
def test_a_connection_that_cannot_keep_tables_is_refused(empty_warehouse, change, advice):
    empty_warehouse.connection |= change
    empty_warehouse.use()
    ((_, fix),) = examine_warehouse("warehouse")
    assert advice in fix


@only("sqlite")
def test_another_package_adds_an_engine_and_doctor_finds_its_fault(empty_warehouse, tmp_path, monkeypatch, request):
    adapter = """
        from airflow_jm_provider.core.engines.sqlite import Sqlite

        class Careless(Sqlite):
            def same(self, left, right):
                return f"{left} = {right}"
    """
    points = "[airflow_jm_provider.engines]\ncareless = careless:Careless\n"
    package = {
        "careless.py": adapter,
        "careless-1.dist-info/entry_points.txt": points,
        "careless-1.dist-info/METADATA": "Name: careless",
    }
    monkeypatch.syspath_prepend(write(tmp_path / "site", package))
    engines.cache_clear()
    request.addfinalizer(engines.cache_clear)
    assert engine_class("careless").__name__ == "Careless"
    empty_warehouse.use()
    code, printed = cli("doctor", "--connection", "warehouse")
    assert (code, [line[:2] for line in printed.splitlines()]) == (0, ["ok"] * 6)
    monkeypatch.setattr("airflow.providers.sqlite.hooks.sqlite.SqliteHook.conn_type", "careless")
    assert [name for name, fix in examine_warehouse("warehouse") if fix] == ["null keys"]
