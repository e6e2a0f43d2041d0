"""Nodes, waits, lineage and the choice of fields. tests/warehouse runs the SQL."""

import pytest
import yaml

from airflow_jm_provider.core.catalog.catalog import Catalog, build_pipelines
from airflow_jm_provider.core.checks.check import check
from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.inputs import with_inputs
from tests.retail import Retail, field
from tests.support import catalog_of, cli, cli_json, files, pipeline, utc


@pytest.fixture
def retail():
    return Retail()


@pytest.fixture
def plan(folder, retail):
    baseline = folder(Retail().files, "baseline")

    def make(target, *options):
        span = ["--from", "2026-03-05", "--to", "2026-03-05"]
        made = cli_json(
            "backfill", "plan", target, "--dir", folder(retail.files), "--baseline", baseline, *span, *options
        )
        fields = {
            f"{f['table']}.{f['field']}".removeprefix(f"{target}."): f["reason"] + "!" * f["locked"]
            for f in made["fields"]
        }
        return fields, made["steps"]

    return make


def reader(name, sql, **activity):
    return pipeline(
        name,
        activities=[{"name": "read", "type": "sql", "connection": "warehouse", "sql": sql, **activity}],
        waits=["dim_user"],
    )


def source(retail, n):
    return retail.orders["spec"]["sources"][n]


@pytest.mark.parametrize(
    ("condition", "cron", "days"),
    [
        ("1 = 1", "0 2 * * *", [11]),
        ("1 = 1", "0 2 * * MON", [8]),
        ("u.ds = o.order_date", "0 2 * * *", [11]),
        ("u.ds = '${DATE-1}'", "0 2 * * *", [10]),
        ("DATE '${DATE-3}' < u.ds AND u.ds < '${DATE}' AND u.email <> ''", "0 2 * * *", [9, 10]),
        ("u.ds IN ('${DATE-7}', '${date}')", "0 2 * * *", [4, 11]),
        ("u.ds BETWEEN '${yyyy-MM-01}' AND '${DATE}'", "0 2 * * MON", [1, 8]),
        ("u.ds <= '${DATE-8}'", "0 2 * * *", [1, 2, 3]),
    ],
)
def test_a_node_waits_for_the_dates_that_it_reads(folder, retail, condition, cron, days):
    source(retail, 2)["join"] += f" AND {condition}"
    retail.users["spec"]["trigger"] = {"cronExpression": cron, "startDate": "2026-03-02"}
    catalog = catalog_of(folder(retail.files))
    down, up, fire = catalog["fct_order"], catalog["dim_user"].schedule, utc("2026-03-12T02:00")
    (wait,) = down.waits
    assert [up.business_date(cycle).day for cycle in catalog.awaited(down, wait, fire)] == days
    for cycle in up.firings(utc("2026-03-02"), utc("2026-03-20")):
        assert (fire in catalog.awaiting(down, wait, cycle)) == (up.business_date(cycle).day in days)


def test_a_period_over_a_snapshot_may_take_what_does_not_add_up(folder, retail):
    source(retail, 0).pop("where")
    retail.summary["spec"]["fields"] = [retail.field(name, retail.summary) for name in ("orders_1d", "app_regions_4d")]
    assert "dws_user" in catalog_of(folder(retail.files)).tables


def test_a_flat_table_is_one_node_with_the_same_fingerprints(folder, retail):
    before = catalog_of(folder(retail.files, "before")).tables
    for document in (retail.orders, retail.summary):
        document["spec"]["layout"] = "flat"
    for name, flat in catalog_of(folder(retail.files)).tables.items():
        assert len(flat.nodes) == 1
        assert [own.fingerprint for own in flat.fields.values()] == [
            own.fingerprint for own in before[name].fields.values()
        ]


def test_fields_are_packed_by_their_sources_and_waits_are_derived(folder, retail):
    retail.others.append(pipeline("feed", "10 * * * *", dataOutputs=["ODS_payment"]))
    catalog = catalog_of(folder(retail.files))
    assert {node.task: [f.name for f in node.fields] for node in catalog.tables["fct_order"].nodes} == {
        "node-o": ["user_id", "channel"],
        "node-o-p": ["amount", "fee"],
        "node-o-u": ["region"],
    }
    assert [(w.checker, w.label, w.span) for w in catalog["fct_order"].waits] == [
        ("wait-o-p", "feed", "ALL [0]"),
        ("wait-o-u", "dim_user / node-u", "same date"),
    ]
    waits = {(w.checker, w.activity, w.days) for w in catalog["dws_user"].waits if w.days in (1, 3)}
    assert waits == {
        ("wait-fct_order-1d", "node-o", 1),
        ("wait-fct_order-3d", "node-o", 3),
        ("wait-fct_order-3d", "node-o-p", 3),
    }


def test_a_summary_shows_the_owners_and_priorities_of_all_its_metrics(folder, retail):
    shown = cli_json("table", "show", "dws_user", "--dir", folder(retail.files))
    assert (shown["owners"], shown["priorities"]) == (["finance", "retail"], [2, 5])


@pytest.mark.parametrize(
    ("edit", "advice"),
    [
        (lambda r: r.field("amount").update(expression="amount"), "write `o.amount` or `p.amount`"),
        (lambda r: r.field("amount").update(expression="p.amount +"), "is not an SQL expression"),
        (lambda r: r.field("amount").update(expression="1; DROP TABLE x"), "not one SQL expression"),
        (lambda r: r.field("amount").update(expression="(SELECT 1 FROM x)"), "add its table under `sources`"),
        (lambda r: r.field("amount").update(expression="sum(p.amount)"), "belongs in an atomic metric"),
        (lambda r: r.field("amount").update(expression="'${Date}'"), "not a date variable"),
        (lambda r: r.field("amount").update(type="DUBBLE"), "not an SQL type"),
        (lambda r: r.field("region").update(expression="u.regoin"), "did you mean `region`?"),
        (lambda r: r.field("fee").update(name="ds"), "`ds` is its date"),
        (lambda r: r.orders["spec"].update(primaryKey=["order"]), "did you mean `order_id`?"),
        (lambda r: r.orders["spec"]["sources"][1].pop("join"), "`join` is missing"),
        (lambda r: r.orders["spec"]["trigger"].update(cronExpression="0 * * * *"), "at most daily"),
        (lambda r: r.users["spec"]["sources"][0].update(table="fct_order"), "read each other"),
        (lambda r: r.field("pay_3d", r.summary).update(atomicMetric="pai"), "did you mean `pay`?"),
        (lambda r: r.field("pay_3d", r.summary).update(businessFilter="apps"), "did you mean `app`?"),
        (lambda r: r.field("pay_3d", r.summary).update(period="week"), "such as `7d`"),
        (lambda r: r.metrics["spec"]["atomicMetrics"][0].update(expression="amount"), "must aggregate"),
        (lambda r: r.summary["spec"].update(connection="other"), "put this table there too"),
        (lambda r: source(r, 1).update(table="(select * from ods_payment)"), "write a query as `sql`"),
        (lambda r: source(r, 1).update(table="ods_payment p"), "is not a table's name"),
        (lambda r: source(r, 1).update(where="p.void = 0 || p.fee = 1"), "between conditions write OR"),
        (lambda r: source(r, 2).update(where="u.ds = '${DATE+1}'"), "after the business date"),
        (lambda r: source(r, 2).update(where="u.ds = '${yyyy}'"), "is not a date"),
        (lambda r: source(r, 2).update(where="u.ds <= '${DATE}'"), "give that table a `startDate`"),
        (lambda r: source(r, 2).update(where="u.ds = '${DATE}' OR u.ds = '${DATE-1}'"), "does not say which dates"),
        (lambda r: source(r, 2).update(join="u.user_id = o.user_id AND u.ds = o.paid_on"), "does not say which dates"),
        (lambda r: source(r, 0).pop("where"), "would count each row once a day"),
        (lambda r: r.orders["spec"].update(indexes=[["channel", "fee"]]), "these fields are in node-o, node-o-p"),
        (lambda r: r.orders["spec"].update(indexes=["chanel"]), "did you mean `channel`?"),
        (lambda r: r.users["metadata"].update(name="jm_fields"), "is reserved for this provider"),
        (lambda r: r.users["spec"].update(dialect="postgress"), "did you mean `postgres`?"),
    ],
)
def test_a_faulty_table_is_told_what_to_write(folder, retail, edit, advice):
    edit(retail)
    assert advice in cli("validate", folder(retail.files))[1]


def test_lineage_runs_both_ways_through_joins_and_filters(folder, retail):
    root = folder(retail.files)
    assert cli_json("lineage", "dim_user.region", "--dir", root)["downstream"] == [
        "dws_user.app_regions_4d",
        "fct_order.region",
    ]
    assert cli_json("lineage", "dws_user.app_pay_3d", "--dir", root)["upstream"] == [
        *(f"fct_order.{name}" for name in ("amount", "channel", "user_id")),
        *(f"ods_order.{name}" for name in ("channel", "id", "order_date", "user_id")),
        *(f"ods_payment.{name}" for name in ("amount", "order_id", "void")),
    ]
    chains = cli_json("lineage", "fct_order.order_id", "--dir", root)["production"]
    assert [chain["node"] for chain in chains] == ["node-o", "node-o-p", "node-o-u"]


@pytest.mark.parametrize(
    ("sql", "fields"),
    [
        ("SELECT user_id FROM dim_user WHERE email LIKE '%x'", "email user_id"),
        ("SELECT * FROM dim_user", "email region user_id"),
        ("SELECT count(*) FROM public.DIM_USER WHERE ds = '${DATE}'", "user_id"),
        ("INSERT INTO r WITH c AS (SELECT * FROM dim_user) SELECT region FROM c", "region"),
        ("WITH c AS (SELECT * FROM dim_user) INSERT INTO r SELECT x.region FROM c x", "email region user_id"),
        ("CREATE TABLE r AS SELECT a FROM x WHERE a IN (SELECT u.email FROM dim_user u)", "email"),
        ("SELECT x.region FROM x WHERE EXISTS (SELECT 1 FROM dim_user u WHERE u.email = x.a)", "email"),
        ("SELECT 1 FROM dim_user u WHERE EXISTS (SELECT 1 FROM x WHERE u.email = x.a)", "email"),
        ("SELECT * FROM x JOIN dim_user u ON u.user_id = x.a", "email region user_id"),
        ("SELECT region FROM x JOIN dim_user USING (email)", "email region"),
        ("SELECT region FROM (SELECT DISTINCT region, email FROM dim_user) d", "email region"),
        (
            "SELECT region FROM dim_user GROUP BY region HAVING max(email) > '{{ ds }}' ORDER BY min(user_id)",
            "email region user_id",
        ),
        ("DELETE FROM r; UPDATE r SET a = u.email FROM dim_user u WHERE u.user_id = r.id", "email user_id"),
        ("SELECT `email` FROM `dim_user`", "email"),
        ("WITH dim_user AS (SELECT 1 AS email) SELECT email FROM dim_user", ""),
        ("INSERT INTO r FROM dim_user SELECT region", "region"),
        ("SELECT * EXCLUDE (email) FROM dim_user", "region user_id"),
        ("SELECT COLUMNS('e.*') FROM dim_user", "email region user_id"),
        ("SELECT #2 FROM dim_user", "email region user_id"),
        ("SELECT to_json(u) FROM dim_user u", "email region user_id"),
        ("SELECT mail: email FROM dim_user", "email region user_id"),
        ("PIVOT dim_user ON region USING count(*)", "email region user_id"),
        ("COPY dim_user TO 'users.parquet'", "email region user_id"),
        ("SELECT x FROM lake.mart.dim_user CROSS JOIN UNNEST(split(email, '@')) AS u (x)", "email"),
        (
            "CREATE TABLE r WITH (format = 'ORC') AS SELECT transform(ARRAY[1], x -> x || region) FROM dim_user",
            "region",
        ),
        ("CALL refresh_everything()", "email region user_id"),
        ("SELEC email FORM dim_user ((", "email region user_id"),
    ],
)
def test_what_an_sql_activity_reads(folder, retail, sql, fields):
    retail.others.append(reader("report", sql))
    assert " ".join(sorted(catalog_of(folder(retail.files)).readers.get("report", {}).get("dim_user", ()))) == fields


def test_sql_that_cannot_be_parsed_says_so_and_data_inputs_narrow_it(folder, retail):
    shell = {"name": "mail", "type": "shell", "command": "true", "dataInputs": ["dim_user.email"]}
    retail.others += [
        reader("odd", "SELEC (("),
        reader("told", "SELEC ((", dataInputs=[{"name": "dim_user", "fields": ["region"]}]),
    ]
    retail.others += [pipeline("mailer", activities=[shell], waits=["dim_user"])]
    root = folder(retail.files)
    lineage = cli_json("lineage", "dim_user.email", "--dir", root)
    assert lineage["downstream"] == ["mailer.mail", "odd.read"]
    assert lineage["notes"] == ["odd.read: its SQL cannot be parsed, so it depends on every field"]
    assert [warning["file"] for warning in cli_json("validate", root)["warnings"]] == ["odd.pipeline.yml"]


def test_unchanged_fields_are_free_to_choose_and_bring_their_node(plan):
    fields, (step,) = plan("fct_order", "--fields", "amount")
    assert (fields, step["tasks"]) == ({"amount": "selected", "fee": "sameNode"}, ["node-o-p"])


def test_a_changed_field_is_selected_and_locked(plan, retail):
    retail.field("region")["expression"] = "upper(u.region)"
    fields, (step,) = plan("fct_order", "--fields", "channel")
    assert fields == {"user_id": "sameNode", "channel": "selected", "region": "changed!"}
    assert step["tasks"] == ["node-o", "node-o-u", "wait-o-u"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda spec: spec.update(primaryKey=["order_id", "channel"]),
        lambda spec: spec["fields"][0].update(expression="o.id + 1"),
        lambda spec: spec["sources"][0].update(table="ods_order_v2"),
        lambda spec: spec["sources"][1].update(table="ods_payment_v2"),
    ],
)
def test_a_changed_key_or_source_table_allows_only_the_whole_table(plan, retail, edit):
    edit(retail.orders["spec"])
    fields, (step,) = plan("fct_order", "--fields", "region")
    assert (set(fields.values()), len(fields), step["tasks"]) == ({"wholeTable!"}, 6, None)


def test_a_field_from_a_new_source_runs_only_its_new_node(plan, retail):
    retail.orders["spec"]["sources"].append({"name": "s", "table": "ods_ship", "join": "s.order_id = o.id"})
    retail.orders["spec"]["fields"].append(field("days", "s.days"))
    fields, (step,) = plan("fct_order", "--stale")
    assert (fields, step["tasks"]) == ({"days": "changed!"}, ["node-o-s"])


def test_metrics_bring_those_that_share_a_filter_only_if_it_changed(plan, retail):
    assert plan("dws_user", "--fields", "app_orders_2d")[0] == {"app_orders_2d": "selected"}
    retail.metrics["spec"]["businessFilters"][0]["condition"] = "channel IN ('app', 'mini')"
    assert plan("dws_user", "--fields", "orders_1d")[0] == {"orders_1d": "selected"}
    assert plan("dws_user", "--fields", "app_orders_2d")[0] == {
        "app_orders_2d": "selected",
        "pay_3d": "sameNode",
        "app_pay_3d": "sharedFilter",
        "app_regions_4d": "sharedFilter",
    }


def test_metrics_bring_those_that_share_a_changed_atomic_metric(plan, retail):
    retail.metrics["spec"]["atomicMetrics"][0]["expression"] = "sum(amount - fee)"
    assert plan("dws_user", "--fields", "pay_5d")[0] == {
        "pay_3d": "sharedMetric",
        "app_pay_3d": "sharedMetric",
        "pay_5d": "selected",
    }


def test_downstream_is_only_what_reads_the_selected_fields_or_their_companions(plan, retail):
    for name, column in {"on_fee": "fee", "on_channel": "channel"}.items():
        sql = f"SELECT order_id FROM fct_order WHERE {column} IS NOT NULL"
        retail.others.append(reader(name, sql))
    retail.others.append(pipeline("unknown_reads", waits=["fct_order"]))
    retail.summary["spec"]["fields"].append({"name": "orders_3d", "atomicMetric": "orders", "period": "3d"})
    fields, steps = plan("fct_order", "--fields", "amount", "--downstream", "all")
    assert {step["dagId"] for step in steps} == {"fct_order", "dws_user", "on_fee", "unknown_reads"}
    assert {name: reason for name, reason in fields.items() if "." in name} == {
        **dict.fromkeys(("dws_user.pay_3d", "dws_user.app_pay_3d", "dws_user.pay_5d"), "downstream"),
        "dws_user.orders_3d": "sameNode",
    }
    nodes = {
        s["businessDate"][-1]: [task[-2:] for task in s["tasks"] if "node" in task]
        for s in steps
        if s["dagId"] == "dws_user"
    }
    assert nodes == {"5": ["3d", "5d"], "6": ["3d", "5d"], "7": ["3d", "5d"], "8": ["5d"], "9": ["5d"]}


def test_formatting_makes_nothing_stale_but_a_literals_case_does(folder, retail):
    def stale():
        span = ["--from", "2026-03-05", "--to", "2026-03-05", "--baseline", folder(Retail().files, "baseline")]
        return cli_json("table", "stale", "dws_user", "--dir", folder(retail.files), *span)["stale"]

    retail.field("amount").update(expression=" P . amount -- paid\n", type="double")
    retail.orders["spec"]["sources"][0]["where"] = "o.order_date='${DATE}' /* the day */"
    retail.metrics["spec"]["atomicMetrics"][2]["expression"] = "COUNT( DISTINCT\n region )"
    retail.summary["spec"]["fields"].reverse()
    assert stale() == {}
    retail.metrics["spec"]["businessFilters"][0]["condition"] = "channel = 'APP'"
    retail.field("amount")["expression"] = "p.amount * 2"
    assert {name: dates["2026-03-05"] for name, dates in stale().items()} == {
        **dict.fromkeys(("app_orders_2d", "app_pay_3d", "app_regions_4d"), "changed"),
        **dict.fromkeys(("pay_3d", "pay_5d"), "inputStale"),
    }


def test_materialisation_code_for_a_date(folder, retail):
    code, printed = cli(
        "table", "sql", "fct_order", "--dir", folder(retail.files), "--date", "2026-03-05", "--node", "amount"
    )
    assert code == 0 and printed.startswith("-- node-o-p, 2026-03-05, sqlite\nDELETE FROM")
    assert '"o"."order_date" = \'2026-03-05\'' in printed and "dim_user" not in printed


BREAKS = {
    "an unknown key": lambda text: text.replace("spec:", "spec:\n  colour: red").encode(),
    "a misspelt key": lambda text: text.replace("dataOutputs", "data_output").replace("tableType", "type").encode(),
    "invalid YAML": lambda text: text.replace("spec:", "spec: {").encode(),
    "another encoding": lambda text: f"# 订单\n{text}".encode("gbk"),
    "a repeated name": lambda text: f"{text}---\n{text}".encode(),
}


@pytest.mark.parametrize("damage", BREAKS)
@pytest.mark.parametrize(("file", "checker"), [("dim_user.table.yml", "wait-o-u"), ("feed.pipeline.yml", "wait-o-p")])
def test_a_broken_input_holds_its_readers_and_drops_no_wait(folder, retail, file, checker, damage):
    retail.others = [pipeline("feed", dataOutputs=["ods_payment"])]
    root = folder(retail.files)
    (root / "moved").mkdir()
    moved = f"moved/other.{file.partition('.')[2]}"
    (root / moved).write_bytes(BREAKS[damage]((root / file).read_text("utf-8")))
    (root / file).unlink()
    for loaded in (Folder(root).load(), at_start(root, "fct_order"), at_start(root, "fct_order")):
        waits = Catalog(build_pipelines(loaded))["fct_order"].waits
        assert [(wait.checker, wait.broken) for wait in waits if wait.broken] == [(checker, moved)]
    held = check(cron_schedule("0 2 * * *", "UTC"), utc("2026-03-05T02:00"), [w for w in waits if w.broken], None)
    assert (held.outcome.value, held.observations[0].status) == ("waiting", f"{moved} is broken")


def at_start(root, dag_id):
    found = Folder(root, hints=root / ".hints")
    return with_inputs(found, Loaded([found.find(dag_id)]))


def test_a_broken_reader_holds_nothing(folder, retail):
    retail.others = [reader("report", "SELECT * FROM dim_user, ods_order", dataOutputs=["rpt"], colour="red")]
    loaded = Folder(folder(retail.files)).load()
    assert loaded.errors and not any(wait.broken for p in build_pipelines(loaded) for wait in p.waits)


def test_a_broken_metric_is_not_taken_from_another_project(folder, retail):
    theirs = {**retail.metrics, "metadata": {"name": "theirs", "projectId": 2}}
    retail.metrics = {**retail.metrics, "spec": {**retail.metrics["spec"], "colour": "red"}}
    retail.others = [theirs]
    errors = cli_json("validate", folder(retail.files))["errors"]
    assert any(e["file"] == "dws_user.table.yml" and "order_metrics.metrics.yml" in e["message"] for e in errors)


def test_a_tables_start_reads_only_its_inputs_until_a_file_changes(folder, retail, mocker):
    retail.others = [reader(f"r{n}", "SELECT * FROM ods_order") for n in range(20)]
    root = folder(retail.files)
    assert len(at_start(root, "dws_user").documents) == 4
    searched = mocker.spy(Folder, "_text")
    assert len(at_start(root, "dws_user").documents) == 4
    assert not any("pipeline" in call.args[1] for call in searched.call_args_list)
    folder({"r7.pipeline.yml": pipeline("r7", dataOutputs=["ods_order"])})
    assert Catalog(build_pipelines(at_start(root, "dws_user")))["fct_order"].waits[0].dag_id == "r7"


@pytest.mark.parametrize("name", ["Ärzte", "用户"])
@pytest.mark.parametrize("as_written", [True, False])
def test_a_tables_start_finds_an_input_in_any_letters(folder, retail, name, as_written):
    retail.users["metadata"]["name"] = retail.orders["spec"]["sources"][2]["table"] = name
    root = folder({**files(retail.orders), "u.table.yml": yaml.safe_dump(retail.users, allow_unicode=as_written)})
    assert [document.dag_id for document in at_start(root, "fct_order").documents] == ["fct_order", name]
