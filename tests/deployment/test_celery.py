"""The topology of docker-compose.yaml, as local processes: its own commands and settings, with local addresses."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from string import Template
from uuid import uuid4

import pytest
import yaml

from airflow_jm_provider.cli.stack import Stack, free_port
from airflow_jm_provider.core.errors import Refused
from airflow_jm_provider.hooks.airflow_api import dag_path
from tests.live.harness import OWED, SETTINGS, Airflow, fire_of, idle
from tests.retail import field, table
from tests.support import ROOT, files, need_service, scratch_database, unavailable

SERVICES = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())["services"]
PASSES_ON = """
    from airflow_jm_provider import BackfillOperator

    with DAG("passes_on", params={"target": "feed"}):
        BackfillOperator(task_id="backfill", targets="{{ params.target }}", from_date="2026-03-20", to_date="2026-03-20")
"""


@pytest.fixture(scope="module")
def secrets_file(tmp_path_factory):
    if not shutil.which("make"):
        unavailable("make is not installed")
    folder = tmp_path_factory.mktemp("compose")
    subprocess.run(["make", "-s", "-f", ROOT / "Makefile", ".env"], cwd=folder, check=True)
    return folder / ".env"


def test_the_compose_file_is_valid_local_and_holds_no_secret(secrets_file, tmp_path):
    if not shutil.which("docker-compose"):
        unavailable("docker-compose is not installed")
    (tmp_path / "empty").touch()

    def config(env_file):
        return subprocess.run(
            ["docker-compose", "--env-file", env_file, "config"], cwd=ROOT, capture_output=True, text=True
        )

    assert "run make .env" in config(tmp_path / "empty").stderr
    assert config(secrets_file).returncode == 0, config(secrets_file).stderr
    assert [port for service in SERVICES.values() for port in service.get("ports", ())] == ["127.0.0.1:8080:8080"]
    assert [name for name, service in SERVICES.items() if "healthcheck" not in service] == ["init"]


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, secrets_file):
    need_service("PostgreSQL")
    need_service("Redis")
    import redis

    home, queue = tmp_path_factory.mktemp("celery"), f"jm-test-{uuid4().hex}"
    secrets = dict(line.split("=", 1) for line in secrets_file.read_text().splitlines())
    stack = Stack(
        home,
        free_port(),
        {**SETTINGS, "operators.default_queue": queue, "celery.worker_enable_remote_control": "False"},
    )
    with scratch_database("postgres", home) as database:

        def environment(service):
            text = Template(re.sub(r":\?[^}]*", "", json.dumps(SERVICES[service]["environment"]))).substitute(secrets)
            local = {
                r"postgresql\+psycopg2://[^\"]*": f"postgresql+psycopg2://postgres@127.0.0.1/{database['schema']}",
                r"redis://[^@]*@redis": "redis://127.0.0.1",
                r"http://(api-server|127.0.0.1):8080": stack.url,
                r"/opt/airflow/warehouse": str(home),
            }
            for pattern, address in local.items():
                text = re.sub(pattern, address, text)
            return json.loads(text)

        try:
            stack.configure()
            (home / "host.py").write_text("import os\ndef name(): return os.environ['NAME']\n")
            script = SERVICES["init"]["command"][2].replace("$$", "$")
            script += """ && airflow roles create narrow && airflow users create -u narrow -r narrow -f N -l N -e n@example.com -p narrow"""
            subprocess.run(
                ["bash", "-c", script], env=stack.environment | environment("init"), check=True, capture_output=True
            )
            stack.passwords = {"admin": secrets["JM_ADMIN_PASSWORD"]}
            apart = {
                "api-server": {"AIRFLOW__CORE__DAGS_FOLDER": str(home / "nowhere")},
                "worker": {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/nowhere/airflow.db"},
            }
            for name in (
                "api-server",
                "scheduler",
                "dag-processor",
                "triggerer-1",
                "triggerer-2",
                "worker-1",
                "worker-2",
            ):
                service = name.rstrip("-12")
                if service == "triggerer":  # so that Airflow says which of the two has a trigger
                    apart[service] = {
                        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "host.name",
                        "NAME": name,
                        "PYTHONPATH": str(home),
                    }
                own = ["-H", name, "--pid", str(home / f"{name}.pid")] if service == "worker" else []
                stack.launch(
                    name, [*SERVICES[service]["command"][1:], *own], environment(service) | apart.get(service, {})
                )
            stack.wait_until(stack.is_healthy, "Airflow to start")
            running = Airflow(stack)
            running.server_environment = stack.environment | environment("scheduler")
            yield running
        finally:
            stack.stop(grace=3)
            redis.Redis("127.0.0.1").delete(queue, f"_kombu.binding.{queue}")


@pytest.fixture(scope="module")
def deployed(airflow):
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        warehouse.executescript("CREATE TABLE raw (id); INSERT INTO raw VALUES (1)")
    copy = table("copy", "dimension", ["id"], [field("id", "id")], [{"name": "r", "table": "raw"}])
    copy["spec"]["trigger"] |= OWED
    documents = [
        idle("feed", dataOutputs=["raw"]),
        copy,
        idle("report", waits=["copy"], deferrable=True, trigger=OWED),
        idle("secret", waits=["feed"], trigger=OWED),
        idle("secret_reader", dataInputs=["copy.id"]),
    ]
    airflow.deploy("all", {**files(*documents), "load.py": PASSES_ON}, with_controller=True)
    wait_until_stored(airflow)


def wait_until_stored(airflow):
    """FAB commits while Airflow stores a file's DAGs, so they are listed before they can run."""

    def stored():
        versions = airflow.hook.pages("dags/~/dagVersions", "dag_versions")
        return {dag["dag_id"] for dag in airflow.hook.pages("dags", "dags")} <= {each["dag_id"] for each in versions}

    airflow.until(stored, "the DAGs to be stored")


def test_a_backfill_with_downstream_outlives_its_triggerer(airflow, deployed):
    waiter = airflow.trigger("report", fire_of(4))
    airflow.mark("hold", "feed", 1, 3)
    backfill = airflow.backfill("feed", 1, 4, groups=2, downstream="report")
    airflow.started("feed", 1, 3)
    controller = airflow.status(backfill)["controller"]["runId"]
    airflow.until(
        lambda: (
            airflow.states("report", waiter)["wait"]
            == airflow.states("jm_backfill", controller)["backfill"]
            == "deferred"
        ),
        "both to defer",
    )

    def driver():
        instance = next(airflow.hook.task_instances("jm_backfill", controller))
        return instance["triggerer_job"] and instance["triggerer_job"]["hostname"]

    airflow.stack.stop(airflow.until(driver, "a triggerer to take it"), grace=0)
    airflow.mark("hold", "feed", 1, 3, on=False)
    assert airflow.outcome(backfill) == "success"
    assert (sorted(airflow.days("feed")), sorted(airflow.days("report"))) == ([1, 2, 3, 4], [1, 2, 3, 4, 4])
    stale = airflow.hook.plugin("GET", "tables/copy/stale", params={"from": "2026-03-01", "to": "2026-03-05"})["stale"]
    assert stale == {"id": {"2026-03-05": "missing"}}
    assert all(
        "Task execute_workload" in (airflow.stack.home / f"{name}.log").read_text() for name in ("worker-1", "worker-2")
    )
    assert not (airflow.stack.home / "nowhere").exists()


def grant(airflow, action, *resources):
    command = ["airflow", "roles", "add-perms", "narrow", "-a", action, "-r", *resources]
    subprocess.run(command, env=airflow.server_environment, check=True, capture_output=True)


@pytest.fixture(scope="module")
def client(airflow, deployed):
    """A user who may read three DAGs and run one, may do anything with `jm_backfill`, and may read no code."""
    own = ["DAG Runs", "Task Instances", "DAG:feed", "DAG:jm_backfill", "DAG:passes_on"]
    grant(airflow, "can_read", *own, "DAG:copy", "DAG:report")
    grant(airflow, "can_edit", *own)
    grant(airflow, "can_create", "DAG Runs")
    return airflow.login("narrow", "narrow")


def test_a_user_sees_and_runs_only_their_own_dags(airflow, client):
    hidden = airflow.backfill("secret", 1, dates="failed")
    narrow = client.plugin
    assert [row["dagId"] for row in narrow("GET", "pipelines")["pipelines"]] == ["copy", "feed", "passes_on", "report"]
    seen = [narrow("GET", path, params={"dag": "feed"}) for path in ("graph", "waiting", "backfills", "recent")]
    seen += [narrow("GET", path, params={"from": "2026-03-01", "to": "2026-03-09"}) for path in ("status", "grid")]
    assert "feed" in {cycle["dagId"] for cycle in seen[-2]["cycles"]}
    assert "secret_reader" in json.dumps(airflow.hook.plugin("GET", "lineage?field=copy.id"))
    seen += [
        narrow("GET", path) for path in ("lineage?field=copy.id&broken=1", "graph/states?dag=feed&date=2026-03-01")
    ]
    assert "secret" not in json.dumps(seen) and hidden not in json.dumps(narrow("GET", "backfills"))
    request = {"targets": "feed", "from": "2026-03-09", "to": "2026-03-09"}
    assert [row["dagId"] for row in narrow("POST", "downstream", json=request)["downstream"]] == ["copy", "report"]
    refusals = [
        ("GET", "pipelines/secret", None, "may not read"),
        ("GET", "pipelines/secrt", None, "no pipeline is named `secrt`$"),
        ("GET", "status?dag=secret", None, "may not read"),
        ("GET", "graph/states?dag=secret&date=2026-03-01", None, "may not read"),
        ("POST", "repair", {"targets": "secret"}, "may not read"),
        ("POST", "mark", {"target": "secret", "to": "2026-03-09", "reason": "done"}, "may not read"),
        ("POST", "mark", {"target": "copy", "to": "2026-03-09", "reason": "done"}, "may not run `copy`"),
        ("GET", "tables/copy/sql", None, "may not read the code"),
        ("GET", f"backfills/{hidden}", None, "no backfill"),
        ("POST", "backfills", {**request, "downstream": "all"}, "may not read"),
        ("POST", "backfills", {**request, "downstream": "copy"}, "may not run `copy`"),
    ]
    for method, path, body, refusal in refusals:
        with pytest.raises(Refused, match=refusal):
            narrow(method, path, json=body)
    assert airflow.outcome(narrow("POST", "backfills", json=request)["id"]) == "success"
    airflow.mark("fail", "feed", 11)
    airflow.run("feed", fire_of(11))
    marked = narrow("POST", "mark", json={"target": "feed", "datesIn": "2026-03-11..2026-03-12", "reason": "closed"})
    assert [cycle["state"] for cycle in marked["marked"]] == ["ok", "ok"]
    assert narrow("GET", "pipelines/feed")["definition"] is None
    assert [activity["code"] for activity in narrow("GET", "pipelines/feed")["activities"]] == [None]
    assert "work.sh" in airflow.hook.plugin("GET", "pipelines/feed")["activities"][0]["code"]
    assert "name: feed" in airflow.hook.plugin("GET", "pipelines/feed")["definition"]


def test_whoever_triggers_a_backfill_needs_the_rights_of_the_page(airflow, client):
    def trigger(dag_id, **conf):
        return dag_id, client.api("POST", f"dags/{dag_id}/dagRuns", json={"logical_date": None, "conf": conf})[
            "dag_run_id"
        ]

    day = {"from": "2026-03-20", "to": "2026-03-20"}
    refused = {
        trigger("jm_backfill", targets="secret", **day): "may not read",
        trigger("jm_backfill", targets="copy", **day): "may not run `copy`",
        trigger("jm_backfill", targets="secrt", **day): "no pipeline is named `secrt`",
        trigger("passes_on", target="secret"): "may not read",
    }
    assert airflow.ended(*trigger("jm_backfill", targets="feed", **day)) == "success"
    for run, reason in refused.items():
        assert airflow.ended(*run) == "failed"
        listed = client.plugin("GET", "backfills", params={"dag": run[0]})["backfills"]
        (row,) = (row for row in listed if row["controller"]["runId"] == run[1])
        assert reason in row["reason"] and reason in airflow.log(*run, "backfill")
        assert "secret" not in row["reason"] + airflow.log(*run, "backfill")
    assert [20 in airflow.days(dag_id) for dag_id in ("feed", "secret")] == [True, False]


def test_jm_backfill_gives_nothing_of_a_hidden_backfill_to_whoever_may_edit_it(airflow, client):
    airflow.deploy("doomed", files(idle("doomed")))
    wait_until_stored(airflow)
    airflow.mark("fail", "doomed", 1)
    backfill = airflow.backfill("doomed", 1)
    run_id = airflow.status(backfill)["controller"]["runId"]
    run = dag_path("jm_backfill", run_id)
    assert airflow.ended("jm_backfill", run_id) == "failed"
    airflow.mark("fail", "doomed", 1, on=False)

    client.clear_run("jm_backfill", run_id)
    assert (airflow.ended("jm_backfill", run_id), airflow.days("doomed", "start")) == ("failed", [1])
    assert "A clear was refused" in airflow.status(backfill)["reason"]
    airflow.hook.clear_run("jm_backfill", run_id)
    assert (airflow.ended("jm_backfill", run_id), airflow.days("doomed")) == ("success", [1])
    task = f"{run}/taskInstances/backfill"
    seen = [client.api("GET", path) for path in (run, task, f"{task}/state-store")]
    logs = "".join(map(Path.read_text, airflow.stack.home.glob(f"logs/dag_id=jm_backfill/run_id={run_id}/*/*")))
    assert "Failed a hidden DAG on 2026-03-01" in logs and "doomed" not in json.dumps(seen) + logs

    def is_listed():
        return [backfill in json.dumps(user.plugin("GET", "backfills")) for user in (airflow.hook, client)]

    airflow.deploy("doomed", {"doomed.pipeline.yml": "spec: ["})
    airflow.until(lambda: airflow.api("GET", "dags/doomed")["is_stale"], "the DAG to be missed")
    assert is_listed() == [True, False]
    airflow.api("DELETE", "dags/doomed")
    assert is_listed() == [True, False]
