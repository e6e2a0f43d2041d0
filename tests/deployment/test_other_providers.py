"""An Airflow with the real Keycloak auth manager and the real OpenLineage provider. Only Keycloak's server is ours."""

import json
from importlib.util import find_spec

import pytest
import requests

from airflow_jm_provider.cli.stack import Stack, free_port
from tests.keycloak import CLIENT, SECRET, keycloak
from tests.live.harness import NOT_YET, SETTINGS, Airflow, fire_of, idle
from tests.support import files, need_service, scratch_database, unavailable

PYTHON = """
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow_jm_provider import BackfillOperator

    with DAG("relay"):
        conf = {"targets": ["locked"], "from": "2026-03-05", "to": "2026-03-05"}
        TriggerDagRunOperator(task_id="start", trigger_dag_id="jm_backfill", trigger_run_id="relayed", conf=conf)
    with DAG("owner"):
        dates = {"from_date": "2026-03-07", "to_date": "2026-03-07"}
        BackfillOperator(task_id="refill", targets="{{ dag_run.conf.target }}", **dates) >> EmptyOperator(task_id="after")
"""
SCRIPT = """
    CREATE TABLE raw_${yyyyMM} AS SELECT 1 AS id, 2 AS price, 3 AS units;
    CREATE TABLE "Copy" AS SELECT id AS key FROM RAW_${yyyyMM};
    CREATE TABLE doubled (twice int);
    INSERT INTO doubled SELECT r.units * 2 FROM raw_${yyyyMM} r
"""
SALES = {
    "kind": "LogicalTable",
    "metadata": {"name": "sales"},
    "spec": {
        "tableType": "fact",
        "connection": "warehouse",
        "trigger": {"cronExpression": "0 2 * * *", **NOT_YET},
        "primaryKey": "id",
        "sources": [{"name": "r", "table": "raw_${yyyyMM}"}],
        "fields": [
            {"name": "id", "type": "int", "expression": "id"},
            {"name": "amount", "type": "int", "expression": "price * units"},
        ],
    },
}


class SignedOn(Airflow):
    def login(self, user, password="any"):
        return super().login(user, password)


@pytest.fixture(scope="module")
def server():
    for provider in ("keycloak", "openlineage", "postgres"):
        if not find_spec(f"airflow.providers.{provider}"):
            unavailable(f"apache-airflow-providers-{provider} is not installed")
    with keycloak() as running:
        running.denied["ann"] = {"locked": ("POST", "PUT"), "hidden": ("GET", "POST", "PUT")}
        yield running


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, server):
    need_service("PostgreSQL")
    home = tmp_path_factory.mktemp("signon")
    settings = {
        **SETTINGS,
        "core.auth_manager": "airflow.providers.keycloak.auth_manager.keycloak_auth_manager.KeycloakAuthManager",
        "keycloak_auth_manager.client_id": CLIENT,
        "keycloak_auth_manager.client_secret": SECRET,
        "keycloak_auth_manager.realm": "company",
        "keycloak_auth_manager.server_url": server.url,
        "openlineage.transport": json.dumps({"type": "file", "log_file_path": f"{home}/events", "append": True}),
        "openlineage.execution_timeout": "60",
    }
    stack = Stack(home, free_port(), settings, prefix="/airflow")
    with scratch_database("postgres", home) as warehouse:
        try:
            stack.configure()
            stack.airflow("db", "migrate")
            stack.start()
            running = SignedOn(stack)
            running.api("POST", "connections", json={"connection_id": "warehouse", **warehouse})
            running.database = warehouse["schema"]
            load = idle("load", activities=[{"name": "sql", "type": "sql", "connection": "warehouse", "sql": SCRIPT}])
            documents = files(idle("open"), idle("locked"), idle("hidden"), load, SALES)
            running.deploy("all", {**documents, "load.py": PYTHON}, with_controller=True)
            yield running
        finally:
            stack.stop(grace=3)


def test_tables_and_scripts_report_their_lineage(airflow):
    for dag_id in ("load", "sales"):
        assert airflow.ended(dag_id, airflow.trigger(dag_id, fire_of(1))) == "success"

    def reported(job):
        events = map(json.loads, (airflow.stack.home / "events").read_text().rpartition("\n")[0].splitlines())
        return next((e for e in events if (e["job"]["name"], e["eventType"]) == (job, "COMPLETE")), None)

    def lineage(job):
        event = airflow.until(lambda: reported(job), f"the event of {job}", 60)
        assert {each["namespace"] for each in event["inputs"] + event["outputs"]} == {"postgres://127.0.0.1:5432"}
        columns = {
            f"{output['name']}.{name}": [f"{each['name']}.{each['field']}" for each in field["inputFields"]]
            for output in event["outputs"]
            for name, field in output["facets"].get("columnLineage", {}).get("fields", {}).items()
        }
        names = [[each["name"] for each in event[side]] for side in ("inputs", "outputs")]
        return json.loads(json.dumps([*names, columns]).replace(f"{airflow.database}.public.", "~"))

    assert lineage("load.sql") == [
        ["~raw_202603"],
        ["~Copy", "~doubled", "~raw_202603"],
        {"~Copy.key": ["~raw_202603.id"], "~doubled.twice": ["~raw_202603.units"]},
    ]
    assert lineage("sales.node-r") == [
        ["~raw_202603"],
        ["~sales"],
        {"~sales.id": ["~raw_202603.id"], "~sales.amount": ["~raw_202603.price", "~raw_202603.units"]},
    ]


def test_reading_needs_no_connection(airflow):
    span = ("--from", "2026-03-01", "--to", "2026-03-02", "-o", "json")
    plan = airflow.command("airflow-jm", "backfill", "plan", "hidden", *span)
    assert json.loads(plan.stdout).get("stepCount") == 2, plan.stderr
    status = airflow.command("airflow-jm", "status", "sales", *span)
    assert [cycle["state"] for cycle in json.loads(status.stdout)["cycles"]] == ["ok"], status.stderr
    assert "run `airflow-jm connect`" in airflow.command("airflow-jm", "backfill", "run", "open", "-y", *span).stderr


def test_connect_stores_a_token_or_a_client(airflow):
    token = airflow.login("ann")._log_in()
    stored = airflow.command("airflow-jm", "connect", "--token", stdin=token + "\n")
    assert "as ann, with a fixed token" in stored.stdout, stored.stderr
    stored = airflow.command("airflow-jm", "connect", "--client-id", CLIENT, stdin=SECRET + "\n")
    assert "as service, by client credentials" in stored.stdout, stored.stderr
    said = airflow.command("airflow-jm", "doctor").stdout
    assert "ok    the connection jm_default logs in by client credentials\n" in said and "FAIL" not in said, said
    assert "jm_backfill are noted as they trigger it" in said


def test_a_backfill_has_the_rights_of_whoever_triggers_it_and_outlives_its_token(airflow, server):
    ann = airflow.login("ann")

    def trigger(dag_id, **conf):
        return ann.api("POST", f"dags/{dag_id}/dagRuns", json={"logical_date": None, "conf": conf})["dag_run_id"]

    def request(target):
        return {"targets": [target], "from": "2026-03-01", "to": "2026-03-02"}

    airflow.mark("hold", "open", 1)
    # As the browser does it, with cookies.
    access = next(token for token, user in server.tokens.items() if user == "ann")
    cookies = {"_token": ann._log_in(), "_access_token": access, "_refresh_token": "unused"}
    body = {"logical_date": None, "conf": request("open"), "dag_run_id": "allowed"}
    assert requests.post(f"{airflow.stack.url}/api/v2/dags/jm_backfill/dagRuns", json=body, cookies=cookies).ok
    refused = {name: trigger("jm_backfill", **request(name)) for name in ("locked", "hidden")}
    trigger("relay")
    owner = trigger("owner", target="locked")

    airflow.started("open", 1)
    for dag_id, run_id, task, reason in [
        ("jm_backfill", refused["locked"], "backfill", "you may not run `locked`"),
        ("jm_backfill", refused["hidden"], "backfill", "a DAG that you may not read"),
        ("owner", owner, "refill", "you may not run"),
        ("jm_backfill", "relayed", "backfill", "you may not run `locked`"),
    ]:
        assert airflow.ended(dag_id, run_id) == "failed"
        assert reason in airflow.log(dag_id, run_id, task)
    assert (airflow.runs("locked"), airflow.runs("hidden")) == ([], [])

    airflow.until(lambda: airflow.states("jm_backfill", "allowed") == {"backfill": "deferred"}, "the trigger")
    server.tokens.clear()
    airflow.mark("hold", "open", 1, on=False)
    airflow.login("bob").clear_run("owner", owner, ["refill"])  # the task alone, by someone who has the right
    assert (airflow.ended("jm_backfill", "allowed"), airflow.days("open")) == ("success", [1, 2])
    assert (airflow.ended("owner", owner), airflow.days("locked")) == ("success", [7])
    assert airflow.states("owner", owner)["after"] == "success"
