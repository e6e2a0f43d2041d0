"""`validate --warehouse`."""

from uuid import uuid4

from airflow_jm_provider.hooks.warehouse import connect
from tests import shop
from tests.retail import Retail, field, table
from tests.support import cli, cli_json, files, pipeline, write
from tests.warehouse.conftest import RAW_TABLES, everywhere, only


def problems(warehouse, documents, kind="errors"):
    """Each with the line that it points at."""
    root = write(warehouse.root / uuid4().hex, documents)
    found = cli_json("validate", root, "--warehouse")[kind]
    return [((root / p["file"]).read_text().splitlines()[p["line"] - 1].strip(" -"), p["message"]) for p in found]


@everywhere
def test_tables_columns_and_types(warehouse):
    retail = Retail()
    assert cli("validate", write(warehouse.root / "sound", retail.files), "--warehouse", "--strict")[0] == 0
    retail.users["spec"]["sources"][0]["table"] = "ods_users"
    retail.field("amount")["expression"] = "p.amout"
    assert problems(warehouse, retail.files) == [
        ("table: ods_users", "the warehouse has no table `ods_users`; did you mean `ods_user`?"),
        ("expression: p.amout", "`ods_payment` has no column `amout`; did you mean `amount`?"),
    ]

    retail = Retail()
    retail.field("email", retail.users)["type"] = "BIGINT"
    retail.orders["spec"]["fields"] += [field("odd", "no_such_function(o.id)"), field("day", "o.order_date", "DATE")]
    (type_line, misfit), (line, refusal) = problems(warehouse, retail.files)
    assert type_line == "type: BIGINT" and "its value `" in misfit and "@example.com` does not fit BIGINT" in misfit
    assert line == "expression: no_such_function(o.id)" and "no_such_function" in refusal.lower()
    with connect("warehouse") as db:
        assert sorted(db.table_names()) == sorted(RAW_TABLES)


@only("postgres")
def test_a_join_or_a_metric_that_the_warehouse_refuses(warehouse):
    retail = Retail()
    retail.orders["spec"]["sources"][1]["join"] = "p.order_id = o.channel"
    retail.metrics["spec"]["atomicMetrics"][2]["expression"] = "sum(region)"
    (metric_line, metric), (join_line, join) = problems(warehouse, retail.files)
    assert metric_line == "name: app_regions_4d" and "function sum(text) does not exist" in metric
    assert join_line == "name: p" and "operator does not exist" in join


@only("sqlite")
def test_a_table_that_a_pipeline_will_write_is_only_a_warning(warehouse):
    retail = Retail()
    retail.users["spec"]["sources"][0]["table"] = "ods_new"
    retail.others = [pipeline("load", dataOutputs=[{"name": "ods_new"}])]
    assert problems(warehouse, retail.files) == []
    assert "until the pipeline that writes it has run" in problems(warehouse, retail.files, "warnings")[0][1]


@only("sqlite")
def test_a_connection_that_is_missing(warehouse, monkeypatch):
    monkeypatch.delenv("AIRFLOW_CONN_WAREHOUSE")
    ((line, message),) = problems(warehouse, Retail().files)
    assert line == "connection: warehouse" and "set AIRFLOW_CONN_WAREHOUSE" in message


def test_queries_and_their_tests(new_warehouse):
    warehouse, documents = new_warehouse(shop.SEED), shop.documents()

    def after(old, new):
        return problems(warehouse, {name: text.replace(old, new) for name, text in documents.items()})

    assert after("", "") == []
    assert after("sum(cents) /", "sum(cent) /") == [
        ("sum(cent) / 100.0 as amount", "`raw_payments` has no column `cent`; did you mean `cents`?")
    ]
    assert after("raw_customers.id", "raw_customers.key")[0][0].endswith("{references: raw_customers.key}]")
    assert after("from raw_customers c", "from raw_customer c")[0][0] == "from raw_customer c"
    assert after("min(o.ordered_on)", "mini(o.ordered_on)")[0][0] == "sql: |"
    assert after("abs(amount", "absolute(amount")[0][0].startswith("absolute(amount")


@only("sqlite")
def test_a_query_in_a_file(warehouse):
    documents = files(table("mart", "fact", ["id"], [], path="mart.sql"))
    assert problems(warehouse, documents | {"mart.sql": "SELECT id,\n  emial\nFROM ods_user"}) == [
        ("path: mart.sql", "mart.sql:2: `ods_user` has no column `emial`; did you mean `email`?")
    ]
