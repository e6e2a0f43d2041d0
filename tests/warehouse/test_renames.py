"""`renamedFrom` in the warehouse: the rows stay, nothing is computed, and nothing turns stale."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.compute.copying import refresh_copy
from airflow_jm_provider.core.tables.storage.adoption import adopt_renames
from airflow_jm_provider.hooks.warehouse import connect
from tests import shop
from tests.retail import Retail, field
from tests.support import pipeline
from tests.warehouse.conftest import DAYS, only
from tests.warehouse.test_formats import released, restore

ORDERS = "SELECT ds, order_id, {}, channel, {}, fee FROM {}"


def rename(retail, name, new, of=None):
    retail.field(name, of).update(name=new, renamedFrom=name)


def rename_orders(retail, readers_too=True):
    """The table, a value and the field that is a summary's grain."""
    retail.orders["metadata"] = {"name": "fct_sale", "renamedFrom": "fct_order"}
    rename(retail, "amount", "paid")
    rename(retail, "user_id", "buyer_id")
    if readers_too:
        retail.metrics["spec"]["table"] = "fct_sale"
        retail.metrics["spec"]["atomicMetrics"][0]["expression"] = "sum(paid)"
        retail.summary["spec"]["primaryKey"] = ["buyer_id"]


def without_the_keys(retail):
    for document in (retail.orders, retail.summary):
        for holder in (document["metadata"], *document["spec"]["fields"]):
            holder.pop("renamedFrom", None)


def adopt(warehouse):
    with connect("warehouse") as db:
        for table in warehouse.tables.values():
            adopt_renames(db, table)


def stale(warehouse):
    staleness = warehouse.staleness()
    return {f"{name}.{own}" for name, table in warehouse.tables.items() for own in staleness.by_field(table, DAYS)}


def stored(warehouse):
    """The physical tables that exist, and those that the nodes would make."""
    with connect("warehouse") as db:
        names = {name for name in db.table_names() if "__" in name}
    return names, {node.physical for table in warehouse.tables.values() for node in table.nodes}


def small_retail():
    """A fact table of two nodes and a summary of one."""
    retail = Retail()
    retail.summary["spec"]["fields"] = [retail.field("pay_3d", retail.summary)]
    retail.orders["spec"]["fields"].pop()
    retail.orders["spec"]["sources"].pop()
    retail.metrics["spec"]["atomicMetrics"].pop()
    return retail


def test_a_table_and_its_fields_keep_their_rows(warehouse):
    retail = small_retail()
    retail.users = pipeline("no_users")
    warehouse.define(retail.files)
    warehouse.batch("fct_order", "dws_user")
    orders = warehouse.rows(ORDERS.format("user_id", "amount", "fct_order"))
    summary = warehouse.rows("SELECT ds, user_id, pay_3d FROM dws_user")
    warehouse.sql("ALTER TABLE ods_payment RENAME TO ods_away")  # so nothing can be computed again

    rename_orders(retail)
    rename(retail, "pay_3d", "paid_3d", retail.summary)
    warehouse.define(retail.files)
    assert stale(warehouse) == set()
    adopt(warehouse)
    without_the_keys(retail)
    warehouse.define(retail.files)
    assert warehouse.rows(ORDERS.format("buyer_id", "paid", "fct_sale")) == orders
    assert warehouse.rows("SELECT ds, buyer_id, paid_3d FROM dws_user") == summary
    assert stale(warehouse) == set()
    with connect("warehouse") as db:
        assert "fct_order" not in db.table_names()

    warehouse.sql("ALTER TABLE ods_away RENAME TO ods_payment")
    warehouse.build("fct_sale", days=DAYS[2:], fields=["paid"])
    assert warehouse.stale("dws_user") == {"paid_3d": {3: "inputRewritten"}}
    assert warehouse.rows(ORDERS.format("buyer_id", "paid", "fct_sale")) == orders
    assert set.__eq__(*stored(warehouse))


def test_readers_may_follow_later_and_the_names_may_come_back(warehouse, retail):
    summary = warehouse.rows("SELECT * FROM dws_user")
    rename_orders(retail, readers_too=False)
    retail.users["metadata"] = {"name": "dim_person", "renamedFrom": "dim_user"}
    rename(retail, "user_id", "id", retail.users)
    retail.users["spec"]["primaryKey"] = ["id"]
    warehouse.define(retail.files)
    assert stale(warehouse) == set()
    warehouse.build("dws_user", days=DAYS[2:])  # a reader is the first to run
    assert (stale(warehouse), warehouse.rows("SELECT * FROM dws_user")) == (set(), summary)

    retail.orders["spec"]["sources"][2].update(table="dim_person", join="u.id = o.user_id")
    retail.metrics["spec"]["atomicMetrics"][0]["expression"] = "sum(paid)"
    warehouse.define(retail.files)
    assert stale(warehouse) == set()
    adopt(warehouse)

    retail.orders["metadata"] = {"name": "fct_order", "renamedFrom": "fct_sale"}
    rename(retail, "paid", "amount")
    warehouse.define(retail.files)
    adopt(warehouse)
    assert (stale(warehouse), warehouse.rows("SELECT * FROM dws_user")) == (set(), summary)
    assert warehouse.rows("SELECT SUM(amount) FROM fct_order") == [(240.5,)]
    assert set.__eq__(*stored(warehouse))


@only("sqlite")
def test_an_edit_that_comes_with_a_rename_is_stale(warehouse, retail):
    retail.field("amount")["expression"] = "p.fee"
    rename(retail, "amount", "fee_too")
    warehouse.define(retail.files)
    expected = {"fct_order.fee_too", "dws_user.pay_3d", "dws_user.app_pay_3d", "dws_user.pay_5d"}
    assert stale(warehouse) == expected
    adopt(warehouse)
    assert stale(warehouse) == expected
    warehouse.repair("fct_order", "dws_user")
    assert (stale(warehouse), warehouse.rows("SELECT SUM(fee_too) FROM fct_order")) == (set(), [(24,)])


def test_a_field_may_take_the_name_of_one_that_is_removed(warehouse, retail):
    retail.orders["spec"]["fields"].remove(retail.field("fee"))
    rename(retail, "amount", "fee")
    warehouse.define(retail.files)
    adopt(warehouse)
    assert (stale(warehouse), warehouse.rows("SELECT SUM(fee) FROM fct_order")) == (set(), [(240.5,)])


def test_a_table_that_has_run_under_both_names_keeps_all_its_dates(warehouse):
    retail = small_retail()
    warehouse.define(retail.files)
    warehouse.batch("fct_order", days=DAYS[:2])
    retail.orders["metadata"] = {"name": "fct_sale"}
    retail.metrics["spec"]["table"] = "fct_sale"
    warehouse.define(retail.files)
    warehouse.batch("fct_sale", days=DAYS[1:])
    retail.orders["metadata"]["renamedFrom"] = "fct_order"
    warehouse.define(retail.files)
    adopt(warehouse)
    assert warehouse.stale("fct_sale") == {}
    assert warehouse.rows("SELECT COUNT(*), SUM(amount) FROM fct_sale") == [(8, 240.5)]


def test_nodes_that_start_together_rename_once(warehouse):
    retail = small_retail()
    warehouse.define(retail.files)
    warehouse.batch("fct_order")
    orders = warehouse.rows(ORDERS.format("user_id", "amount", "fct_order"))
    rename_orders(retail)
    warehouse.define(retail.files)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: warehouse.run_node(node, DAYS[0]), warehouse.tables["fct_sale"].nodes))
    assert (warehouse.rows(ORDERS.format("buyer_id", "paid", "fct_sale")), warehouse.stale("fct_sale")) == (orders, {})


@only("mysql")
def test_the_next_task_finishes_what_a_dead_one_began(warehouse, monkeypatch):
    """Where DDL commits at once. Each task dies one change later than the one before."""
    retail = small_retail()
    warehouse.define(retail.files)
    warehouse.batch("fct_order")
    orders, run = warehouse.rows(ORDERS.format("user_id", "amount", "fct_order")), Engine.run
    rename_orders(retail)
    warehouse.define(retail.files)

    def dying(db, sql, logged=False):
        if sql.startswith(("ALTER", "CREATE", "DROP")) and next(changes) == 1:
            raise SystemExit
        return run(db, sql, logged)

    with monkeypatch.context() as patch:
        patch.setattr(Engine, "run", dying)
        for _ in range(6):
            changes = count()
            with suppress(SystemExit):
                adopt(warehouse)
            assert warehouse.stale("fct_sale") == {}
    assert warehouse.rows(ORDERS.format("buyer_id", "paid", "fct_sale")) == orders


@only("postgres")
def test_grants_and_the_views_of_analysts_stay(warehouse, retail):
    warehouse.sql("CREATE VIEW report AS SELECT SUM(amount) FROM fct_order")
    warehouse.sql("GRANT SELECT ON fct_order TO PUBLIC")
    rename_orders(retail)
    warehouse.define(retail.files)
    adopt(warehouse)
    assert warehouse.rows("SELECT * FROM report") == [(240.5,)]
    assert warehouse.sql("SELECT has_table_privilege('public', 'fct_sale', 'SELECT')") == [(True,)]


@only("sqlite", "mysql")
def test_a_name_that_is_not_ours_stops_it_before_anything_changes(warehouse, retail):
    warehouse.sql("CREATE TABLE fct_sale (id INTEGER)")
    warehouse.sql("CREATE VIEW broken AS SELECT id FROM fct_sale")
    rename_orders(retail)
    warehouse.define(retail.files)
    with pytest.raises(JmError, match="`fct_sale` that is not ours"):
        adopt(warehouse)
    assert warehouse.rows("SELECT SUM(amount) FROM fct_order") == [(240.5,)]
    warehouse.sql("DROP TABLE fct_sale")
    adopt(warehouse)
    assert warehouse.rows("SELECT SUM(paid) FROM fct_sale") == [(240.5,)]


@only("sqlite")
def test_an_older_version_does_not_take_a_name_that_is_in_use_again(warehouse, retail):
    rename(retail, "fee", "charge")
    warehouse.define(retail.files)
    warehouse.build("fct_order", days=DAYS[:1], dag_version="1")
    older = warehouse.tables
    without_the_keys(retail)
    retail.orders["spec"]["fields"].append(field("fee", "o.listed"))
    warehouse.define(retail.files)
    warehouse.build("fct_order", dag_version="2")
    warehouse.tables = older
    warehouse.build("fct_order", days=DAYS[:1], fields=["charge"], dag_version="1")
    assert warehouse.rows("SELECT SUM(charge), SUM(fee) FROM fct_order") == [(24, 368)]


@only("postgres", "duckdb")
def test_a_snapshot_may_move_to_another_schema_at_once(warehouse, retail):
    retail.users["metadata"] = {"name": "dim_person", "renamedFrom": "dim_user"}
    retail.users["spec"] |= {"schema": "marts", "storageSchema": "hidden"}
    warehouse.define(retail.files)
    assert stale(warehouse) == set()
    adopt(warehouse)
    warehouse.build("dim_person", days=DAYS[2:])
    assert warehouse.rows("SELECT COUNT(*) FROM marts.dim_person") == [(9,)]
    assert warehouse.rows("SELECT COUNT(*) FROM marts.dim_person_latest") == [(3,)]


@only("sqlite")
def test_it_may_move_to_a_project(warehouse, retail):
    retail.users["metadata"] = {"name": "dim_user", "projectId": 7, "renamedFrom": "dim_user"}
    warehouse.define(retail.files)
    assert stale(warehouse) == set()
    warehouse.build("7.dim_user", days=DAYS[2:])


@only("duckdb", "postgres", "mysql")
def test_a_wide_copy_is_made_anew(warehouse, monkeypatch):
    monkeypatch.setattr(engine_class(warehouse.dialect), "copies_from_rows", 1)
    retail = small_retail()
    for name, old in [("amount", []), ("paid", ["amount"]), ("amount", ["paid"])]:
        retail.orders["spec"]["fields"][3] |= {"name": name, "renamedFrom": old}
        warehouse.define(retail.files)
        adopt(warehouse) if old else warehouse.batch("fct_order")
        total = f"SELECT SUM({name}) FROM fct_order"
        assert warehouse.rows(total) == [(240.5,)]
        with connect("warehouse") as db:
            refresh_copy(db, warehouse.tables["fct_order"], DAYS[2:])
            assert "_copy_" in db.relations(["fct_order"])["fct_order"]
        tables = 3 if warehouse.dialect == "duckdb" else 2  # elsewhere the main node's table holds the copy
        assert (warehouse.rows(total), len(stored(warehouse)[0])) == ([(240.5,)], tables)


@released
def test_what_the_first_release_stored(empty_warehouse):
    restore(warehouse := empty_warehouse)
    orders, retail = warehouse.rows(ORDERS.format("user_id", "amount", "fct_order")), Retail()
    rename_orders(retail)
    warehouse.define(retail.files)
    assert stale(warehouse) == set()
    adopt(warehouse)
    assert (stale(warehouse), warehouse.rows(ORDERS.format("buyer_id", "paid", "fct_sale"))) == (set(), orders)
    warehouse.build("fct_sale", "dws_user", days=DAYS[2:])
    assert (stale(warehouse), warehouse.rows(ORDERS.format("buyer_id", "paid", "fct_sale"))) == (set(), orders)


def test_tables_that_are_queries(new_warehouse):
    warehouse, documents = new_warehouse(shop.SEED), shop.documents()
    warehouse.define(documents)
    warehouse.batch("orders", "customers")
    customers = warehouse.rows("SELECT * FROM customers")
    warehouse.define(shop_renamed(documents))
    assert stale(warehouse) == set()
    adopt(warehouse)
    warehouse.batch("customers")
    assert (stale(warehouse), warehouse.rows("SELECT * FROM customers")) == (set(), customers)
    assert warehouse.rows("SELECT COUNT(state) FROM sales") == [(18,)]
    assert set.__eq__(*stored(warehouse))


def shop_renamed(documents):
    edits = {
        "{name: orders}": "{name: sales, renamedFrom: orders}",
        "      o.status,": "      o.status as state,",
        "- name: status\n": "- name: state\n      renamedFrom: status\n",
        "left join orders o": "left join sales o",
    }
    for old, new in edits.items():
        documents = {name: text.replace(old, new) for name, text in documents.items()}
    return documents
