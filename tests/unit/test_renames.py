import pytest

from airflow_jm_provider.core.catalog.pipeline import timing_of
from airflow_jm_provider.core.checks.documents import Documents
from airflow_jm_provider.core.spec.folder import Folder
from tests.retail import Retail, field, table
from tests.support import catalog_of, cli, cli_json, files, pipeline, write


def errors(root, documents):
    return [error["message"] for error in cli_json("validate", write(root, documents))["errors"]]


def test_a_wait_for_an_old_name_follows_the_rename(tmp_path):
    write(tmp_path / "deep", files(pipeline("feed", renamedFrom=["load", "7.import"]), pipeline("own", waits=["load"])))
    catalog = catalog_of(tmp_path)
    assert [wait.dag_id for wait in catalog["own"].waits] == ["feed"]
    assert cli("validate", tmp_path, "--strict")[0] == 0
    assert [a["dagId"] for a in cli_json("explain", "own", "--dir", tmp_path)["awaits"]] == ["feed"]
    assert cli("explain", "load", "--dir", tmp_path)[0] == "error: `load` is now named `feed`; write that"

    in_a_task = Documents([Folder(tmp_path)], "own", timing_of(catalog["own"].document.model.spec))
    assert list(map(in_a_task.present_id, ["load", "7.import", "feed", "python"])) == ["feed", "feed", "feed", "python"]


@pytest.mark.parametrize(
    ("other", "message"),
    [(pipeline("load"), "still defines"), (pipeline("twin", renamedFrom="load"), "is also renamed from `load`")],
)
def test_an_old_name_has_one_heir(tmp_path, other, message):
    found = errors(tmp_path, files(pipeline("feed", renamedFrom="load"), other))
    assert len(found) == 2 and all(message in each for each in found)


def test_a_field_cannot_take_the_history_of_one_that_stays(tmp_path):
    retail = Retail()
    retail.field("amount")["renamedFrom"] = "fee"
    assert any("`fee` is still a column of this table" in each for each in errors(tmp_path, retail.files))


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT region FROM dim_user", "`dim_user` is now named `dim_person`; write that"),
        ("SELECT email FROM dim_person", "`dim_person` has no field `email`"),
    ],
)
def test_a_query_must_use_the_new_names(tmp_path, sql, message):
    retail = Retail()
    retail.users["metadata"] = {"name": "dim_person", "renamedFrom": "dim_user"}
    retail.field("email", retail.users).update(name="address", renamedFrom="email")
    mail = {"name": "mail", "type": "sql", "connection": "warehouse", "sql": sql}
    retail.others = [pipeline("mailing", activities=[mail], waits=["dim_user"])]
    (found,) = errors(tmp_path, retail.files)
    assert found.startswith(message)


def stale_since(tmp_path, before, after, name):
    options = ("--dir", write(tmp_path / "after", after), "--baseline", write(tmp_path / "before", before))
    return list(cli_json("table", "stale", name, *options)["stale"])


def orders(renamed):
    amount = field("paid", "o.amount") | {"renamedFrom": "amount"} if renamed else field("amount", "o.amount")
    fields = [field("id", "o.id"), field("fee", "o.fee"), amount]
    document = table("orders", "fact", ["id"], fields, [{"name": "o", "table": "raw", "where": "o.day = '${DATE}'"}])
    return document | {"metadata": {"name": "sales", "renamedFrom": "orders"}} if renamed else document


CTE = "WITH s AS (SELECT id, SUM(cents) AS {0} FROM raw GROUP BY id) SELECT id, {1} FROM s WHERE {0} > 0"


@pytest.mark.parametrize(
    ("before", "after", "stale"),
    [
        # It renames its own column `a` to `b`.
        ("SELECT id, x AS a FROM raw", "SELECT id, x AS b FROM raw", []),
        ("SELECT id, r.a FROM raw r", "SELECT id, r.a AS b FROM raw r", []),
        ("SELECT id, a AS a FROM raw", "SELECT id, a AS b FROM raw", []),
        ("SELECT id, b AS a FROM raw WHERE d = '${DATE}'", "SELECT id, b FROM raw WHERE d = '${DATE}'", []),
        (CTE.format("a", "a"), CTE.format("b", "b"), []),
        (CTE.format("a", "a"), CTE.format("a", "a AS b"), []),
        ("SELECT id, a FROM raw", "SELECT id, b FROM raw", ["b"]),
        ("SELECT id, a + 1 AS a FROM raw", "SELECT id, b + 1 AS b FROM raw", ["b"]),
        # What it reads is renamed.
        ("SELECT id, amount FROM orders", "SELECT id, amount FROM orders", []),
        ("SELECT id, amount FROM orders", "SELECT id, paid AS amount FROM sales", []),
        ("SELECT id, amount FROM orders WHERE amount > 1", "SELECT id, paid FROM sales WHERE paid > 1", []),
        ("SELECT id, amount AS paid FROM orders", "SELECT id, paid FROM sales", []),
        ("SELECT * FROM orders", "SELECT * FROM sales", []),
        ("SELECT id, orders.amount * 2 AS x FROM orders", "SELECT id, sales.paid * 2 AS x FROM sales", []),
        ("SELECT id, amount * 2 AS x FROM orders", "SELECT id, fee * 2 AS x FROM sales", ["x"]),
    ],
)
def test_a_query_is_stale_only_if_more_than_names_changed(tmp_path, before, after, stale):
    own = [{"name": "b", "renamedFrom": "a"}] if " raw" in after else []
    documents = (
        files(orders(False), table("mart", "fact", ["id"], [], sql=before)),
        files(orders(True), table("mart", "fact", ["id"], own, sql=after)),
    )
    assert stale_since(tmp_path, *documents, "mart") == stale


def test_siblings_formulas_and_dimensions_follow(tmp_path):
    def documents(users, region, amount, pay):
        retail = Retail()
        retail.orders["spec"]["fields"][-1] = field("net", f"{amount} - fee")
        retail.orders["spec"]["sources"].pop()
        retail.field("user_id")["references"] = users
        retail.metrics["spec"]["atomicMetrics"] = [{"name": "pay", "type": "DOUBLE", "expression": f"sum({amount})"}]
        retail.metrics["spec"]["businessFilters"] = [{"name": "north", "condition": f"{users}.{region} = 'north'"}]
        retail.summary["spec"]["primaryKey"] = [f"{users}.{region}"]
        retail.summary["spec"]["fields"] = [
            {"name": "pay", "atomicMetric": "pay", "businessFilter": "north"},
            {"name": "half", "expression": f"{pay} / 2"},
        ]
        holders = (retail.users["metadata"], retail.field("region", retail.users), retail.field("amount"))
        for holder, name in zip(
            (*holders, retail.field("pay", retail.summary)), (users, region, amount, pay), strict=True
        ):
            holder |= {"name": name, "renamedFrom": holder["name"]} if name != holder["name"] else {}
        return retail.files

    both = documents("dim_user", "region", "amount", "pay"), documents("dim_person", "area", "paid", "total")
    assert [stale_since(tmp_path, *both, name) for name in ("dim_person", "fct_order", "dws_user")] == [[], [], []]
