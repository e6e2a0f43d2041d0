"""Where views, physical tables and records go, and that moving them loses nothing."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import uuid4

import pytest

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import Retail, field, table
from tests.support import files
from tests.warehouse.conftest import DAYS, only, with_schemas

SOURCES = [
    {"name": "o", "table": "ods_order", "where": "o.order_date = '${DATE}'"},
    {"name": "u", "table": "ods_user", "join": "u.id = o.user_id"},
]
FIELDS = [field("id", "o.id"), field("listed", "o.listed"), field("region", "u.region", "TEXT")]


@pytest.fixture
def schemas(warehouse):
    """Names of schemas that are not there yet. On MariaDB they are databases of the shared server."""
    names = [f"jm_test_{uuid4().hex[:10]}" for _ in range(4)]
    yield names
    for name in names if warehouse.dialect == "mysql" else ():
        warehouse.raw(f"DROP DATABASE IF EXISTS {name}")


def orders(**spec):
    return files(table("t", "fact", ["id"], FIELDS, SOURCES, **spec))


def listing(warehouse, schema=None):
    with connect("warehouse") as db:
        query = f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{schema or db.home}'"
        return {name for (name,) in db.run(query) if not name.startswith("ods_")}


@only("postgres", "mysql")
def test_project_defaults_leave_analysts_nothing_but_the_views(warehouse, schemas):
    seen, hidden = schemas[:2]
    retail = Retail()
    retail.summary["spec"]["storageSchema"] = schemas[2]
    defaults = json.dumps({"defaults": {"schema": seen, "storageSchema": hidden}})
    warehouse.define(retail.files | {"project.yml": defaults})
    warehouse.build()
    assert listing(warehouse) == set()
    assert listing(warehouse, seen) == {"dim_user", "dim_user_latest", "fct_order", "dws_user"}
    assert [warehouse.stale(name) for name in warehouse.tables] == [{}, {}, {}]
    assert warehouse.rows(f"SELECT sum(amount) FROM {seen}.fct_order") == [(240.5,)]
    warehouse.build("fct_order", days=DAYS[2:])
    assert "inputRewritten" in str(warehouse.stale("dws_user"))  # by records in two schemas


@with_schemas
def test_rows_and_records_follow_each_change_of_schemas(warehouse, schemas):
    a, b, c, d = schemas
    warehouse.define(orders())
    warehouse.build("t", days=DAYS[:2])
    rows, stale = warehouse.rows("SELECT * FROM t"), warehouse.stale("t")
    steps = [(a, b), (c, d), (c, None), (None, None)]
    for n, (seen, hidden) in enumerate(steps[:2] if warehouse.dialect == "trino" else steps):
        warehouse.define(orders(schema=seen, storageSchema=hidden))
        assert warehouse.stale("t") == stale  # as the API server finds it, before any node has run
        warehouse.build("t", days=DAYS[:1], fields=["listed"], dag_version=str(n))
        assert warehouse.rows(f"SELECT * FROM {f'{seen}.' if seen else ''}t") == rows
        assert warehouse.stale("t") == stale
        left = {name for schema in {None, *schemas} - {seen, hidden} for name in listing(warehouse, schema)}
        assert all(name.startswith("jm_") for name in left)


@only("postgres", "mysql")
def test_groups_move_it_at_once_and_an_older_run_does_not_move_it_back(warehouse, schemas):
    warehouse.define(orders())
    warehouse.build("t", dag_version="1")
    rows, before = warehouse.rows("SELECT * FROM t"), warehouse.tables["t"]
    warehouse.define(orders(schema=schemas[0], storageSchema=schemas[1]))
    node = warehouse.tables["t"].nodes[0]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: warehouse.run_node(node, DAYS[0] + timedelta(n), dag_version="2"), range(6)))
    warehouse.run_node(before.nodes[1], DAYS[0], dag_version="1")
    assert warehouse.rows(f"SELECT * FROM {schemas[0]}.t") == rows
    assert listing(warehouse) == {"jm_tables", "jm_fields"}


@only("postgres", "mysql", "duckdb")
@pytest.mark.parametrize("taken_back", [False, True])
def test_a_move_that_dies_half_way_loses_nothing(warehouse, schemas, monkeypatch, taken_back):
    warehouse.define(orders())
    warehouse.build("t", dag_version="1")
    rows = warehouse.rows("SELECT * FROM t")
    warehouse.define(orders(storageSchema=schemas[0]))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(store, "copy_entries", lambda *_: 1 / 0)
        warehouse.build("t", days=DAYS[:1], dag_version="2")
    if taken_back:
        warehouse.define(orders())
    warehouse.build("t", days=DAYS[:1], dag_version="3")
    assert (warehouse.rows("SELECT * FROM t"), warehouse.stale("t")) == (rows, {})
    assert sum(name.startswith("t__") for name in listing(warehouse, schemas[0])) == (0 if taken_back else 2)


@only("postgres")
def test_a_view_takes_its_grants_along_and_never_replaces_another(warehouse):
    warehouse.define(orders())
    warehouse.build("t")
    warehouse.sql("GRANT SELECT ON t TO PUBLIC; CREATE SCHEMA mart; CREATE VIEW mart.t AS SELECT 1 AS theirs")
    warehouse.define(orders(schema="Mart"))
    with pytest.raises(JmError, match="`t` that is not ours"):
        warehouse.build("t")
    assert warehouse.rows("SELECT * FROM mart.t") == [(1,)]
    warehouse.sql("DROP VIEW mart.t")
    warehouse.build("t")
    assert warehouse.sql("SELECT has_table_privilege('public', 'mart.t', 'SELECT')") == [(True,)]


@only("postgres")
def test_a_connection_to_another_schema_leaves_the_stored_table_alone(warehouse):
    warehouse.define(orders(storageSchema="hidden"))
    warehouse.build("t")
    rows = warehouse.rows("SELECT * FROM t")
    warehouse.sql("CREATE SCHEMA dev")
    warehouse.connection["extra"] = {"options": "-c search_path=dev,public"}
    with pytest.raises(JmError, match="belongs to `t` on the connection `warehouse` to the schema `public`"):
        warehouse.build("t")
    warehouse.define(orders())
    warehouse.build("t", days=DAYS[:1])
    assert warehouse.rows("SELECT * FROM public.t") == rows != warehouse.rows("SELECT * FROM dev.t")


@only("postgres")
def test_an_analyst_needs_no_rights_in_the_storage(warehouse):
    warehouse.define(files(table("t", "dimension", ["id"], [field("id", "u.id")], [{"name": "u", "table": "ods_user"}], schema="mart", storageSchema="hidden")))  # fmt: skip
    warehouse.build("t", days=DAYS[:2])
    warehouse.sql("GRANT USAGE ON SCHEMA mart TO pg_monitor; GRANT SELECT ON mart.t, mart.t_latest TO pg_monitor")
    with connect("warehouse") as db:
        db.run("SET ROLE pg_monitor")
        assert db.run("SELECT count(*) FROM mart.t UNION ALL SELECT count(*) FROM mart.t_latest") == [(6,), (3,)]
        assert db.schemas_with("jm_fields") == []


@only("sqlite")
def test_sqlite_has_no_schemas(warehouse):
    warehouse.define(orders(schema="mart", storageSchema="hidden"))
    warehouse.build("t")
    assert warehouse.rows("SELECT count(*) FROM t") == [(8,)]
