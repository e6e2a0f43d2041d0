"""Which pipelines a field's backfill reaches, and which queries `validate` knows to be wrong."""

import pytest

from tests.retail import Retail
from tests.support import cli_json, pipeline
from tests.unit.test_documents import problems


def query(sql, name="query"):
    return {"name": name, "type": "sql", "connection": "warehouse", "sql": sql}


def with_report(*activities, **spec):
    retail = Retail()
    retail.others = [pipeline("report", "0 5 * * *", list(activities), waits=["fct_order"], **spec)]
    return retail.files


SHELL = {"name": "other", "type": "shell", "command": "./export.sh"}


@pytest.mark.parametrize(
    ("other", "spec", "affected"),
    [
        (SHELL, {}, True),
        ({"name": "other", "type": "python", "callable": "jobs.export"}, {}, True),
        ({"name": "other", "type": "operator", "class": "jobs.Export"}, {}, True),
        (query("INSERT INTO sales SELECT * FROM order_view", "other"), {}, True),
        (query("SELECT refresh_sales()", "other"), {}, True),
        (query("CALL refresh_sales()", "other"), {}, True),
        (
            query("SELECT {{ params.c }} FROM fct_order", "other"),
            {"parameters": [{"name": "c", "default": "fee"}]},
            True,
        ),
        ({**SHELL, "dataInputs": ["fct_order.fee"]}, {}, True),
        ({**SHELL, "dataInputs": ["fct_order.channel"]}, {}, False),
        (SHELL, {"dataInputs": ["fct_order.channel"]}, False),
        ({"name": "other", "type": "empty"}, {}, False),
        (query("DELETE FROM sales; INSERT INTO sales SELECT count(*) FROM channels", "other"), {}, False),
    ],
)
def test_what_is_not_known_to_be_unaffected_is_affected(folder, other, spec, affected):
    root = folder(with_report(query("INSERT INTO channels SELECT channel FROM fct_order"), other, **spec))
    call = ("backfill", "plan", "fct_order", "--fields", "fee", "--downstream", "all", "--to", "2026-03-05")
    steps = cli_json(*call, "--dir", root)["steps"]
    assert ("report" in {step["dagId"] for step in steps}) is affected
    assert ("report.other" in cli_json("lineage", "fct_order.fee", "--dir", root)["downstream"]) is affected


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT channel,\n  amounts\nFROM fct_order",
        "INSERT INTO sales (amounts_total) SELECT 1 FROM fct_order o JOIN raw r ON r.id = o.order_id\nWHERE o.AMOUNTS > 0",
        "WITH o AS (SELECT * FROM fct_order)\nSELECT sum(amounts) FROM o",
        "CREATE TABLE t AS SELECT 1 UNION\nSELECT amounts FROM fct_order WHERE ds = '${DATE}'",
        'DELETE FROM t WHERE id IN (SELECT 1 FROM fct_order f\nWHERE f."amounts" > 0)',
        "WITH o AS (SELECT 1 AS one,\namounts FROM fct_order) INSERT INTO t SELECT * FROM o",
    ],
)
def test_a_field_that_the_table_lacks_is_an_error_at_its_line(folder, sql):
    content = with_report({**query(None), "path": "q.sql"})
    head = "metadata: {name: inline}\nspec:\n  trigger: {type: manual}\n  activities:\n"
    head += "  - name: q\n    type: sql\n    connection: warehouse\n    sql: |\n      "
    content |= {"q.sql": sql, "inline.pipeline.yml": head + sql.replace("\n", "\n      ")}
    inline, in_file = problems(folder(content))
    message = "`fct_order` has no field `amounts`; did you mean `amount`?"
    assert inline == f"inline.pipeline.yml:10 {message}" and in_file.endswith(f" q.sql:2: {message}")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT amount AS paid, ds, rowid, current_user FROM fct_order ORDER BY paid",
        "SELECT name FROM fct_order o JOIN raw r ON r.id = o.order_id",
        "SELECT (SELECT max(fee) FROM fct_order WHERE order_id = id) FROM raw",
        "UPDATE raw SET x = (SELECT max(fee) FROM fct_order WHERE order_id = id)",
        'SELECT row_to_json(o), o.*, timestampdiff(DAY, ds, ds) FROM fct_order o WHERE channel = "app"',
        "SELECT other FROM archive.fct_order",
        "CREATE TEMP TABLE fct_order AS SELECT 1 AS other; SELECT other FROM fct_order",
        "WITH fct_order AS (SELECT 1 AS other) SELECT other FROM fct_order",
        "WITH fct_order AS (SELECT 1 AS other) INSERT INTO t SELECT other FROM fct_order",
        "SELECT twice FROM (SELECT *, fee * 2 AS twice FROM fct_order) o",
        "SELECT fee_${yyyy}, n FROM fct_order, generate_series(1, 3) AS n",
        "SELECT fee_{{ ds_nodash }} FROM fct_order",
        "SELECT fee AS paid FROM fct_order UNION SELECT amount FROM fct_order ORDER BY paid",
        "SELECT fee FROM fct_order WHERE fee > @least AND amount > :amount",
        "INSERT INTO t SELECT order_id, fee FROM fct_order ON CONFLICT (id) DO UPDATE SET paid = excluded.paid + cost",
        "SELECT x FROM raw r, LATERAL (SELECT fee + cost AS x FROM fct_order) l",
    ],
)
def test_sound_queries_are_no_error(folder, sql):
    assert problems(folder(with_report(query(sql)))) == []
