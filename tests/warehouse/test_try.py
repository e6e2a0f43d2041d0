"""`table try`, as a pull request's CI runs it."""

import json
import signal
import time
from types import SimpleNamespace
from uuid import uuid4

import pytest

from airflow_jm_provider.core.tables.compute.materialise import materialise
from airflow_jm_provider.core.tables.preview import tryout
from airflow_jm_provider.core.tables.storage.adoption import adopt_renames
from airflow_jm_provider.hooks.warehouse import connect
from tests import shop
from tests.retail import Retail, field, table
from tests.support import cli, cli_json, write
from tests.warehouse.conftest import DAYS, only
from tests.warehouse.test_renames import rename_orders, shop_renamed, small_retail

SPAN = ("--from", "2026-03-01", "--to", "2026-03-03")


@pytest.fixture(autouse=True)
def own_signals():
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


def command(warehouse, documents, name, *options):
    return "table", "try", name, "--dir", write(warehouse.root / uuid4().hex, documents.files), *(options or SPAN)


def differing(report):
    return {f"{f['table']}.{f['field']}": f["different"] for f in report["fields"] if f["different"]}


def production(warehouse):
    """Its tables, its records and the scratch schemas that are left."""
    with connect("warehouse") as db:
        names = sorted(db.table_names())
    return names, [warehouse.rows(f"SELECT * FROM {name}") for name in ("jm_tables", "jm_fields")]


@pytest.fixture
def scratches(monkeypatch):
    """Gives those of this test's scratch schemas that are left."""
    made = set()

    def noting(db, node, clocks):
        made.add(db.places[node.table.name].schema)
        materialise(db, node, clocks)

    def left():
        with connect("warehouse") as db:
            assert made
            return [schema for schema in made if db.dialect != "sqlite" and db.at(schema).table_names()]

    monkeypatch.setattr("airflow_jm_provider.core.tables.preview.scratch.materialise", noting)
    return left


def test_it_counts_by_field_and_leaves_production_alone(warehouse, scratches):
    retail = small_retail()
    warehouse.define(retail.files)
    warehouse.batch("fct_order", "dws_user")
    before = production(warehouse)
    retail.field("amount")["expression"] = "CASE WHEN o.channel = 'web' THEN p.amount ELSE p.amount - p.fee END"
    report = cli_json(*command(warehouse, retail, "dws_user", "--from", "2026-03-02", "--to", "2026-03-03"))
    assert differing(report) == {"fct_order.amount": 3, "dws_user.pay_3d": 6}
    amount = next(each for each in report["fields"] if each["field"] == "amount")
    assert (amount["rows"], amount["samples"][0]) == (
        5,
        {"date": "2026-03-02", "key": {"order_id": 5}, "before": 50.25, "after": 45.25},
    )
    assert report["backfill"] == {
        "tables": [
            {"table": "fct_order", "fields": ["amount"], "from": "2026-03-01", "to": "2026-03-03"},
            {"table": "dws_user", "fields": ["pay_3d"], "from": "2026-03-01", "to": "2026-03-03"},
        ],
        "command": "airflow-jm backfill run fct_order --stale --from 2026-03-01 --to 2026-03-03 --downstream all",
    }
    assert (production(warehouse), scratches()) == (before, [])


@only("trino")
def test_a_rename_with_an_edit_is_tried_and_then_followed(warehouse, scratches):
    """Both in one, since each step takes seconds there."""
    retail = small_retail()
    retail.orders["spec"]["layout"] = "flat"
    warehouse.define(retail.files)
    warehouse.build("fct_order", "dws_user", days=DAYS[:1])
    rename_orders(retail)
    retail.metrics["spec"]["atomicMetrics"][0]["expression"] = "sum(paid - fee)"
    report = cli_json(*command(warehouse, retail, "dws_user", "--from", "2026-03-01"))
    assert (differing(report), scratches()) == ({"dws_user.pay_3d": 3}, [])
    warehouse.define(retail.files)
    with connect("warehouse") as db:
        adopt_renames(db, warehouse.tables["fct_sale"])
    assert (warehouse.rows("SELECT SUM(paid) FROM fct_sale"), 1 in warehouse.stale("fct_sale")["paid"]) == (
        [(60.25,)],
        False,
    )


def test_what_is_not_edited_is_read_in_production(warehouse, retail):
    warehouse.sql("DELETE FROM ods_user")
    assert differing(report := cli_json(*command(warehouse, retail, "fct_order"))) == {}
    assert ([each["table"] for each in report["tables"]], report["backfill"]) == (["fct_order"], None)


def test_a_snapshot_and_its_reader_in_schemas_of_their_own(warehouse):
    retail = Retail()
    for document in (retail.users, retail.orders) if warehouse.dialect != "mysql" else ():  # its schemas are shared
        document["spec"] |= {"schema": "marts", "storageSchema": "hidden"}
    warehouse.define(retail.files)
    warehouse.batch("dim_user", "fct_order")
    assert differing(cli_json(*command(warehouse, retail, "fct_order"))) == {}
    retail.field("region", retail.users)["expression"] = "UPPER(region)"
    report = cli_json(*command(warehouse, retail, "fct_order"))
    assert differing(report) == {"dim_user.region": 3, "fct_order.region": 3}
    assert [each["pastSnapshot"] for each in report["tables"]] == [True, False]
    assert warehouse.stale("fct_order") == {}


def test_rows_and_fields_that_come_and_go(warehouse, retail):
    retail.orders["spec"]["sources"][0]["where"] += " AND o.listed <> 21"
    retail.orders["spec"]["fields"].remove(retail.field("fee"))
    retail.orders["spec"]["fields"].append(field("listed", "o.listed"))
    retail.field("channel")["expression"] = "CASE WHEN o.id = 1 THEN 'APP' ELSE COALESCE(o.channel, '') END"
    retail.field("user_id")["type"] = "DECIMAL(12, 2)"
    report = cli_json(*command(warehouse, retail, "fct_order"))
    changes = {f["field"]: (f["different"], f["change"]) for f in report["fields"] if f["different"] != 1}
    assert changes == {"channel": (3, None), "listed": (8, "added"), "fee": (8, "removed")}
    assert report["tables"][0]["samples"] == {"removed": [{"date": "2026-03-01", "key": {"order_id": 2}}]}


def test_a_rename_differs_nowhere_and_is_not_carried_out(warehouse, retail):
    before = production(warehouse)
    rename_orders(retail)
    for name in ("fct_sale", "dws_user"):
        if name == "dws_user":
            warehouse.sql("DELETE FROM ods_order")
        report = cli_json(*command(warehouse, retail, name))
        assert (differing(report), report["backfill"], len(report["tables"])) == ({}, None, 1)
    assert production(warehouse) == before


@only("sqlite", "postgres")
def test_a_warehouse_in_which_nothing_has_run(warehouse):
    report = cli_json(*command(warehouse, small_retail(), "dws_user"))
    assert [(each["table"], each["added"]) for each in report["tables"]] == [("fct_order", 8), ("dws_user", 12)]
    with connect("warehouse") as db:
        assert sorted(db.table_names()) == ["ods_order", "ods_payment", "ods_user"]


@pytest.mark.parametrize("fault", ["sql", "key", "interrupt"])
def test_the_scratch_goes_when_it_fails(warehouse, scratches, monkeypatch, fault):
    retail = small_retail()
    if fault == "sql":
        retail.field("amount")["expression"] = "p.amout"
    elif fault == "key":
        del retail.orders["spec"]["sources"][1]["where"]
    else:
        monkeypatch.setattr(tryout, "compare", lambda *_: signal.raise_signal(signal.SIGTERM))
    code, _ = cli(*command(warehouse, retail, "fct_order"))
    assert {"sql": "amout", "key": "order_id = 2 of `fct_order` repeats", "interrupt": "130"}[fault] in str(code)
    assert scratches() == []


@only("postgres")
def test_what_a_killed_process_left_goes_a_day_later(warehouse):
    old, recent = (f"jm_try_{int(time.time()) - age}_0000000a" for age in (90_000, 60))
    for schema in (old, recent, "jm_try_mine"):
        warehouse.sql(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.jm_tables (n INTEGER)")
    cli(*command(warehouse, small_retail(), "fct_order"))
    assert warehouse.rows("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'jm%'") == [(recent,), ("jm_try_mine",)]


@only("postgres")
def test_a_user_who_may_only_read_and_create_schemas(warehouse, retail, monkeypatch):
    role, database = f"jm_ci_{uuid4().hex[:8]}", warehouse.connection["schema"]
    rename_orders(retail)
    retail.metrics["spec"]["atomicMetrics"][0]["expression"] = "sum(paid) + 1"
    call, as_ci = command(warehouse, retail, "dws_user"), json.dumps(warehouse.connection | {"login": role})
    warehouse.sql(f"CREATE ROLE {role} LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    try:
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", as_ci)
        assert "let the connection's user create schemas" in cli(*call)[0]
        warehouse.sql(f"GRANT CREATE ON DATABASE {database} TO {role}")
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", as_ci)
        assert list(differing(cli_json(*call))) == ["dws_user.pay_3d", "dws_user.app_pay_3d", "dws_user.pay_5d"]
    finally:
        warehouse.sql(f"DROP OWNED BY {role}; DROP ROLE {role}")


@only("sqlite")
def test_it_does_not_wait_for_a_node_that_is_writing(warehouse, retail):
    with connect("warehouse") as writer, writer.transaction():
        assert differing(cli_json(*command(warehouse, retail, "fct_order"))) == {}


@only("sqlite")
def test_exit_codes_and_refusals(warehouse, retail, monkeypatch):
    strict = (*SPAN, "--fail-on-difference")
    assert cli(*command(warehouse, retail, "fct_order", *strict))[0] == 0
    retail.field("amount")["expression"] = "p.fee"
    assert [cli(*command(warehouse, retail, "fct_order", *options))[0] for options in (SPAN, strict)] == [0, 3]

    retail.others = [table("weekly", "fact", ["id"], [field("id", "id")], [{"name": "o", "table": "t"}], "0 2 * * 3")]
    for name, options, message in [
        ("fct_order", ("--from", "2026-03-03", "--to", "2026-03-01"), "the earlier first"),
        ("fct_order", ("--from", "2016-03-03", "--to", "2026-03-01"), "1 to 1,000 dates"),
        ("weekly", ("--from", "2026-03-01"), "has no cycle"),
        ("fct_ordr", SPAN, "did you mean `fct_order`"),
    ]:
        assert message in cli(*command(warehouse, retail, name, *options))[0]
    monkeypatch.delenv("AIRFLOW_CONN_WAREHOUSE")
    assert "set AIRFLOW_CONN_WAREHOUSE" in cli(*command(warehouse, retail, "fct_order"))[0]


def test_queries_and_their_tests(new_warehouse):
    warehouse, documents = new_warehouse(shop.SEED), shop.documents()
    warehouse.define(documents)
    warehouse.batch("orders", "customers")

    def edited(old, new):
        files = {name: text.replace(old, new) for name, text in documents.items()}
        return command(warehouse, SimpleNamespace(files=files), "customers")

    report = cli_json(*edited("from raw_payments", "from raw_payments where method <> 'transfer'"))
    assert differing(report) == {
        **{f"orders.{method}amount": 5 for method in ("", "card_", "voucher_", "transfer_")},
        "customers.lifetime_value": 3,
    }
    assert "amount >= 0 fails on" in cli(*edited("sum(cents) /", "-sum(cents) /"))[0]
    renamed = SimpleNamespace(files=shop_renamed(documents))
    assert differing(cli_json(*command(warehouse, renamed, "customers"))) == {}
