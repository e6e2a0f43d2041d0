import json
import re
import shlex
import sqlite3
from contextlib import closing

import pytest

from tests.live.harness import OWED, idle
from tests.retail import Retail, field
from tests.warehouse.conftest import RAW

SPAN = ("--from", "2026-03-01", "--to", "2026-03-02")


def query(airflow, sql):
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        return warehouse.execute(sql).fetchall()


def tries(airflow, dag_id):
    instances = airflow.hook.pages(f"dags/{dag_id}/dagRuns/~/taskInstances", "task_instances", order_by="id")
    found = {}
    for instance in instances:
        found.setdefault(instance["task_id"], []).append(instance["try_number"])
    return {task: numbers for task, numbers in found.items() if not task.startswith("wait")}


@pytest.fixture(scope="module")
def retail(airflow):
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        warehouse.executescript(RAW)
    retail = Retail()
    retail.summary["spec"]["fields"] = [retail.field(name, retail.summary) for name in ("orders_1d", "pay_3d")]
    for document in (retail.users, retail.orders, retail.summary):
        document["spec"]["trigger"] |= {"startDate": "2026-03-02", "endDate": "2026-03-03T12:00"}
    sql = "CREATE TABLE IF NOT EXISTS mailing (id); INSERT INTO mailing SELECT user_id FROM dim_user WHERE email LIKE 'a%'"
    retail.others = [
        idle(
            "mailing",
            activities=[{"name": "mail", "type": "sql", "connection": "warehouse", "sql": sql}],
            waits=["dim_user"],
            trigger=OWED,
        )
    ]
    airflow.deploy("tables", retail.files)
    assert airflow.outcome(airflow.backfill("dim_user", 1, 2, groups=2, downstream="fct_order,dws_user")) == "success"
    return retail


def stale(airflow, table):
    return json.loads(airflow.command("airflow-jm", "table", "stale", table, *SPAN, "-o", "json").stdout)["stale"]


def printed_command(log):
    return shlex.split(re.findall(r"airflow-jm backfill run [\w ,-]+ --to [\d-]+", log)[-1])


def test_edit_one_field_see_it_stale_and_backfill_it(airflow, retail):
    total = "SELECT pay_3d FROM dws_user WHERE user_id = 1 AND ds = '2026-03-02'"
    assert query(airflow, total) == [(10.25,)]
    retail.field("amount")["expression"] = "p.amount - p.fee"
    airflow.deploy("tables", retail.files)
    assert stale(airflow, "fct_order") == {"amount": {"2026-03-01": "changed", "2026-03-02": "changed"}}

    assert (
        airflow.command(
            "airflow-jm", "backfill", "run", "fct_order", "--fields", "amount", *SPAN, "--groups", 2, "-y"
        ).returncode
        == 0
    )
    assert tries(airflow, "fct_order") == {"node-o": [1, 1], "node-o-p": [2, 2], "node-o-u": [1, 1]}
    assert stale(airflow, "dws_user") == {"pay_3d": {"2026-03-01": "inputRewritten", "2026-03-02": "inputRewritten"}}

    assert airflow.outcome(airflow.backfill("dws_user", 1, 2, stale=True, groups=2)) == "success"
    assert tries(airflow, "dws_user") == {"node-fct_order-1d": [1, 1], "node-fct_order-3d": [2, 2]}
    assert (query(airflow, total), stale(airflow, "dws_user")) == ([(9.25,)], {})


def test_a_field_in_a_new_node_runs_only_that_node_and_strands_no_wait(airflow, retail):
    retail.orders["spec"]["sources"].append({"name": "r", "table": "ods_user", "join": "r.id = o.user_id"})
    retail.orders["spec"]["fields"].append(field("email", "r.email", "TEXT"))
    retail.metrics["spec"]["atomicMetrics"].append({"name": "mails", "type": "BIGINT", "expression": "count(email)"})
    retail.summary["spec"]["fields"].append({"name": "mails_2d", "atomicMetric": "mails", "period": "2d"})
    airflow.deploy("tables", retail.files)
    old = tries(airflow, "fct_order")

    early = airflow.backfill("dws_user", 2, fields="mails_2d")
    assert airflow.outcome(early) == "failed"
    run_id = airflow.status(early)["steps"][0]["runId"]
    command = printed_command(airflow.log("dws_user", run_id, "node-fct_order-2d"))
    assert command[3:6] == ["fct_order", "--fields", "email"]
    assert airflow.command(*command, "--groups", 2, "--downstream", "all", "-y").returncode == 0
    assert tries(airflow, "fct_order") == {**old, "node-o-r": [1, 1]}
    assert query(airflow, "SELECT mails_2d FROM dws_user WHERE user_id = 1 ORDER BY ds") == [(1,), (2,)]


def test_a_past_snapshot_stays_until_the_printed_command_is_run(airflow, retail):
    email = "SELECT email FROM dim_user WHERE user_id = 2 ORDER BY ds"
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        warehouse.executescript("UPDATE ods_user SET email = 'new' WHERE id = 2")
    refused = airflow.backfill("dim_user", 1)
    assert (airflow.outcome(refused), query(airflow, email)) == ("failed", [("b@example.com",)] * 2)
    log = airflow.log("dim_user", airflow.status(refused)["steps"][0]["runId"], "node-u")
    assert airflow.command(*printed_command(log), "-y").returncode == 0
    assert query(airflow, email) == [("new",), ("b@example.com",)]


def test_a_pipeline_that_only_filters_on_the_field_is_offered(airflow, retail):
    request = {"targets": "dim_user", "from": "2026-03-01", "to": "2026-03-01", "fields": "email"}
    assert "mailing" in [row["dagId"] for row in airflow.hook.plugin("POST", "downstream", json=request)["downstream"]]
    lineage = json.loads(airflow.command("airflow", "jm", "lineage", "dim_user.email", "-o", "json").stdout)
    assert lineage["downstream"] == ["mailing.mail"]


def test_a_table_waits_while_its_input_is_broken_and_goes_on_once_it_is_mended(airflow, retail):
    retail.orders["spec"]["checkIntervalInSeconds"] = 6
    run_id, before = airflow.runs("fct_order")[0]["dag_run_id"], tries(airflow, "fct_order")["node-o-u"]
    airflow.deploy("tables", {**retail.files, "dim_user.table.yml": {**retail.users, "colour": "red"}})
    airflow.hook.clear_run("fct_order", run_id, ["wait-o-u", "node-o-u"], only_failed=False)
    airflow.until(lambda: "dim_user.table.yml is broken" in airflow.log("fct_order", run_id, "wait-o-u"), "a check")
    assert tries(airflow, "fct_order")["node-o-u"] == before
    airflow.deploy("tables", retail.files)
    assert airflow.ended("fct_order", run_id) == airflow.states("fct_order", run_id)["node-o-u"] == "success"
