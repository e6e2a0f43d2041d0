"""Queries, siblings, tests and lookups as documents: their fields, waits and lineage. tests/warehouse runs them."""

import json

import jsonschema
import pytest
import yaml

from airflow_jm_provider.core.catalog.catalog import Catalog, build_pipelines
from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.inputs import with_inputs
from airflow_jm_provider.core.tables.records.choice import with_node_mates
from tests import shop
from tests.retail import Retail, field, table
from tests.support import catalog_of, cli, cli_json, files, pipeline, utc


@pytest.fixture
def retail():
    return Retail()


def query(sql, key="id", fields=(), **spec):
    return table("t", "fact", key, list(fields), sql=sql, **spec)


def waits(catalog, dag_id):
    return sorted((wait.checker, wait.dag_id, wait.activity, wait.span) for wait in catalog[dag_id].waits)


@pytest.mark.parametrize(
    ("sql", "inputs"),
    [
        ("select id, a + b as x, c from r where d > 0", "r.a r.b r.d"),
        ("with s as (select * from r), u as (select id, a as x, b from s) select id, x from u", "r.a"),
        ("select r.id, (select max(q.a) from q where q.id = r.k) as x from r", "q.a q.id r.k"),
        ("select id, a as x from r union all select id, b from q", "q.b r.a"),
        ("select user_id as id, sum(fee) as x from fct_order group by 1", "fct_order.fee fct_order.user_id"),
        ("select order_id as id, email as x from fct_order join dim_user_latest using (user_id)", "dim_user.email dim_user.user_id fct_order.user_id"),
        ("with fct_order as (select id, a from r) select id, a as x from fct_order", "r.a"),
        ("select id, rank() over (partition by a order by b) as x from other.fct_order", "other.fct_order.a other.fct_order.b"),
    ],
)  # fmt: skip
def test_a_querys_column_reads_what_it_is_computed_from_and_what_decides_its_rows(folder, retail, sql, inputs):
    retail.others = [query(sql)]
    assert sorted(map(str, catalog_of(folder(retail.files)).tables["t"].fields["x"].inputs)) == inputs.split()


def test_a_query_waits_for_the_nodes_and_the_producers_of_what_it_reads(folder, retail):
    sql = """select o.order_id as id, o.fee, r.rate from fct_order o join rates r on r.channel = o.channel
        where o.ds >= '${DATE-2}'"""
    tests = [{"field": "id", "references": "dim_user"}, {"field": "rate", "references": "known.rate"}]
    feeds = [pipeline(f"load_{name}", dataOutputs=[name]) for name in ("rates", "known")]
    retail.others = [query(sql, tests=tests), *feeds]
    root = folder(retail.files)
    expected = [
        ("wait-query", "dim_user", "node-u", "same date"),
        ("wait-query", "fct_order", "node-o", "ds >= ${DATE-2}"),
        ("wait-query", "fct_order", "node-o-p", "ds >= ${DATE-2}"),
        ("wait-query", "load_known", None),
        ("wait-query", "load_rates", None),
    ]
    catalog = catalog_of(root)
    assert [found[: len(each)] for found, each in zip(waits(catalog, "t"), expected, strict=True)] == expected
    # A task loads only its own file and what that rests on, and the API server has only the stored documents.
    own = with_inputs(Folder(root), Loaded([catalog["t"].document]))
    stored = Loaded([Document.restore(json.loads(json.dumps(each.dump()))) for each in own.documents])
    assert waits(Catalog(build_pipelines(stored)), "t") == waits(catalog, "t")


def test_lineage_passes_through_siblings_expressions_and_lookups(folder, retail):
    retail.orders["spec"]["fields"].append(field("net", "amount - fee"))
    retail.summary["spec"]["primaryKey"] = ["dim_user.email"]
    retail.summary["spec"]["fields"].append({"name": "share", "expression": "app_pay_3d / pay_3d"})
    root = folder(retail.files)
    assert {"fct_order.net", "dws_user.share"} < {*cli_json("lineage", "fct_order.amount", "--dir", root)["downstream"]}
    upstream = cli_json("lineage", "dws_user.share", "--dir", root)["upstream"]
    assert {"dws_user.pay_3d", "ods_user.email", "fct_order.user_id", "ods_payment.amount"} < set(upstream)
    catalog = catalog_of(root)
    assert ("wait-fct_order-3d", "dim_user", "node-u", "same date") in waits(catalog, "dws_user")
    assert catalog.tables["dws_user"].node_of["share"].names == {"pay_3d", "app_pay_3d", "share"}
    assert "NULLIF(" in cli("table", "sql", "dws_user", "--dir", root)[1]


def test_tested_fields_share_a_node_that_runs_before_the_others(folder, retail):
    retail.orders["spec"]["tests"] = "amount > 0 OR channel = 'web'"
    catalog = catalog_of(folder(retail.files))
    tasks, orders = catalog["fct_order"].tasks, catalog.tables["fct_order"]
    assert tasks == {"node-o-p": (), "wait-o-u": ("node-o-p",), "node-o-u": ("wait-o-u",)}
    assert with_node_mates(orders, {"region": "selected"}).keys() == {"region"}
    assert with_node_mates(orders, {"fee": "selected"}).keys() == orders.owned.keys()


def test_a_period_of_the_calendar_waits_from_its_first_date(folder, retail):
    retail.summary["spec"]["fields"] = [{"name": p, "atomicMetric": "orders", "period": p} for p in ("wtd", "all")]
    catalog = catalog_of(folder(retail.files))
    up, down = catalog["fct_order"].schedule, catalog["dws_user"].schedule
    week, every = catalog["dws_user"].waits
    friday = utc("2026-03-07T03:00")
    assert [up.business_date(fire).day for fire in week.awaited(down, up, friday)] == [2, 3, 4, 5, 6]
    assert [up.business_date(fire).day for fire in every.awaited(down, up, friday)] == [1, 2, 3, 4, 5, 6]
    assert [down.business_date(fire).day for fire in week.awaiting(down, up, utc("2026-03-07T02:00"))] == [6, 7, 8]


def test_a_projects_variable_and_a_file_as_windows_saves_it_give_the_same_fingerprint(folder):
    plain = catalog_of(folder(files(query("select id, a from r where b = 7")), "plain")).tables["t"]
    document = table("t", "fact", "id", [], path="sql/t.sql")
    saved = {"sql/t.sql": "\ufeffSELECT id, a -- note\r\nFROM r WHERE b = {{ limit }};\r\n".encode()}
    saved["project.yml"] = {"defaults": {"variables": {"limit": 7}}}
    assert (
        catalog_of(folder(files(document) | saved)).tables["t"].fields["a"].fingerprint == plain.fields["a"].fingerprint
    )


def test_a_nul_in_a_querys_file_is_refused(folder):
    saved = files(table("t", "fact", "id", [], path="t.sql")) | {"t.sql": b"select id from r\0"}
    assert "the query has a NUL character" in cli("validate", folder(saved))[1]


def test_names_that_may_be_raw_columns_keep_the_fingerprints_that_warehouses_hold(folder):
    fields = [field("id", "k"), field("k", "j+1"), field("x", "k+y"), field("y", "s.z")]
    built = catalog_of(folder(files(table("a", "fact", ["id"], fields, [{"name": "s", "table": "r"}])))).tables["a"]
    assert (built.fields["x"].fingerprint.logic, built.fields["x"].fingerprint.frame) == (
        "0e39e0e794ccac06",
        "ffd36af5d04f5640",
    )


def test_the_shop_is_sound_and_fits_the_schema():
    assert cli("validate", shop.SHOP / "dags")[1] == "2 DAGs, 0 errors, 0 warnings\n"
    for text in shop.documents().values():
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(text), default=str)), cli_json("schema"))


def add(document, *fields):
    document["spec"]["fields"] += fields


@pytest.mark.parametrize(
    ("edit", "advice"),
    [
        (query("select * from r"), "write out its columns"),
        (query("select id, count(*) from r group by id"), "column 2 of the query needs a name"),
        (query("select r.id, q.id from r, q"), "two columns named `id`"),
        (query("select id, day as ds from r"), "leave that column out"),
        (query("select id from r", "ids"), "did you mean `id`?"),
        (query("select id, total from r", fields=[{"name": "totl"}]), "did you mean `total`?"),
        (query("select order_id as id, amont from fct_order"), "did you mean `amount`?"),
        (query("select id from r; drop table r"), "must be one SELECT"),
        (query("with d as (delete from r returning id) select id from d"), "must be one SELECT"),
        (query('select order_id as id from fct_order where channel = "app"'), "use single quotes"),
        (query("select id from r where"), "cannot be parsed"),
        (query("select id from {{ ref('r') }}"), "write the table's plain name"),
        (query("select id from {{ raws }}", variables={"raw": "r"}), "did you mean `raw`?"),
        (query("select id from t"), "these tables read each other"),
        (query("select id from r", path="t.sql"), "just one of `sql` and `path`"),
        (table("t", "fact", "id", [], path="none.sql"), "`none.sql`"),
        (query("with o as (select * from fct_order) select order_id as id from o where ds < '${DATE}'"), "put that condition in the SELECT"),
        (query("select id from r", tests="notNull"), "put it under that field"),
        (query("select id from r", tests="unique"), "`primaryKey` is always tested"),
        (query("select id from r", tests="count(*) > 1"), "a condition is about each row"),
        (query("select id from r", tests="idd > 1"), "did you mean `id`?"),
        (query("select id from r", tests={"field": "id", "references": "dim_usr"}), "did you mean `dim_user`?"),
        (query("select id from r", tests={"minRow": 1}), "`minRows`"),
        (lambda r: add(r.orders, field("a", "b + 1"), field("b", "a + 1")), "these fields use each other"),
        (lambda r: add(r.orders, *(field(f"f{n + 1}", f"f{n} + f{n}") for n in range(60)), field("f0", "1")), "too long"),
        (lambda r: r.orders["spec"]["sources"][0].update(joinType="inner"), "the main source is not joined"),
        (lambda r: r.orders["spec"]["sources"][1].update(sql="select 1"), "just one of `table`, `sql` and `path`"),
        (lambda r: add(r.summary, {"name": "x", "expression": "pay_3 / 2"}), "did you mean `pay_3d`?"),
        (lambda r: add(r.summary, {"name": "x", "expression": "sum(pay_3d)"}), "belongs in an atomic metric"),
        (lambda r: r.summary["spec"].update(primaryKey="dim_user.mail"), "did you mean `email`?"),
        (lambda r: r.summary["spec"].update(primaryKey="dim_shop.city"), "refers to no dimension `dim_shop`"),
        (lambda r: (r.orders["spec"]["trigger"].pop("startDate"), r.field("pay_3d", r.summary).update(period="all")), "a `startDate`"),
        (lambda r: (add(r.orders, *({**field(n, "1"), "references": "dim_user"} for n in ("buyer", "seller"))), r.summary["spec"].update(primaryKey="email")), "`buyer.email`"),
    ],
)  # fmt: skip
def test_a_fault_is_told_what_to_write(folder, retail, edit, advice):
    edit(retail) if callable(edit) else retail.others.append(edit)
    code, printed = cli("validate", folder(retail.files))
    assert code
    assert advice in printed
