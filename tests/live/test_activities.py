import sqlite3
from contextlib import closing

import pytest

from airflow_jm_provider.core.cycles.times import DAY, utcnow
from tests.live.harness import fire_of, idle
from tests.support import files

TRICKY = 'it\'s "$(touch no)" `id`\n{{ 7 * 7 }} ${date}; --\\'
NOTE = '"$AIRFLOW_HOME/work/$AIRFLOW_CTX_TASK_ID.out"'
EVERY_TYPE = [
    {
        "name": "shell",
        "type": "shell",
        "command": f"printf '%s|' {{{{dt}}}} '{{{{ text }}}}' {{{{unit}}}} ${{DATE-1}} $HOME > {NOTE}; ./after.sh",
    },
    {"name": "python", "type": "python", "callable": "jobs.write", "args": {"count": 3, "label": "${yyyyMM}"}},
    {"name": "sql", "type": "sql", "connection": "warehouse", "path": "sql/note.sql"},
    {"name": "nothing", "type": "empty"},
    {
        "name": "operator",
        "type": "operator",
        "class": "airflow.providers.standard.operators.bash.BashOperator",
        "args": {"bash_command": f"printf '%s|' {{{{ params.text }}}} ${{date}} {{{{ ds }}}} > {NOTE}"},
    },
]
PYTHON = """
    import pendulum
    from airflow.providers.standard.operators.bash import BashOperator
    with DAG("macros", schedule="0 2 * * *", start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Shanghai"), end_date=pendulum.datetime(2026, 4, 1)):
        BashOperator(task_id="macros", bash_command='echo {{ macros.jm.date("DATE-1") }} {{ macros.jm.business_time().isoformat() }} > "$AIRFLOW_HOME/work/macros.out"')
"""


@pytest.fixture(scope="module", autouse=True)
def deployed(airflow):
    parameters = [{"name": "dt", "default": "${date}"}, {"name": "text"}]
    timeouts = [
        {
            "name": name,
            "type": "shell",
            "command": "sleep 20",
            "retryPolicy": {"maxRetries": 1, "minRetryIntervalMillis": 0, "timeoutSeconds": 1, **again},
        }
        for name, again in {"once": {}, "twice": {"retryOnTimeout": True}}.items()
    ]
    content = files(
        idle("types", activities=EVERY_TYPE, parameters=parameters, variables={"unit": "a b"}),
        idle("timeouts", activities=timeouts),
        idle("native"),
        idle("undated", trigger={"type": "manual"}),
        idle("scheduled", trigger={"startDate": "2026-03-02", "endDate": "2026-03-03", "catchup": True}),
    )
    content["after.sh"] = "#!/bin/sh\n"
    content["sql/note.sql"] = (
        "CREATE TABLE note (dt, text); -- it's new\nINSERT INTO note VALUES ('{{dt}}', '{{text}}');\n-- the end"
    )
    content["jobs.py"] = """
        import os, pathlib
        def write(business_date, dt, text, count, label):
            pathlib.Path(os.environ["AIRFLOW_HOME"], "work/python.out").write_text(repr((str(business_date), dt, text, count, label)))
    """
    content["wrong.pipeline.yml"] = "metadata: {name: wrong}\nspec:\n  shedule: daily\n"
    airflow.deploy("activities", {**content, "load.py": PYTHON})
    (airflow.stack.dags / "activities/after.sh").chmod(0o755)


def output(airflow, task):
    return (airflow.stack.home / "work" / f"{task}.out").read_text()


def test_every_type_runs_and_a_parameter_stays_text(airflow):
    (run_id,) = airflow.run("types", fire_of(9), conf={"dt": "${date}", "text": TRICKY})
    assert set(airflow.states("types", run_id).values()) == {"success"}
    assert output(airflow, "shell") == f"20260309|{TRICKY}|a|b|2026-03-08|{airflow.stack.environment['HOME']}|"
    assert output(airflow, "python") == repr(("2026-03-09", "20260309", TRICKY, 3, "202603"))
    assert output(airflow, "operator") == f"{TRICKY}|20260309|2026-03-10|"
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        assert warehouse.execute("SELECT * FROM note").fetchall() == [("20260309", TRICKY)]


def test_a_timeout_is_retried_only_if_asked(airflow):
    (run_id,) = airflow.run("timeouts", fire_of(1))
    tries = {
        task["task_id"]: (task["state"], task["try_number"]) for task in airflow.hook.task_instances("timeouts", run_id)
    }
    assert tries == {"once": ("failed", 1), "twice": ("failed", 2)}


def test_the_scheduler_keeps_to_the_start_and_end_dates(airflow):
    airflow.until(lambda: sorted(airflow.days("scheduled")) == [1, 2], "the scheduled runs")
    assert [run["run_type"] for run in airflow.runs("scheduled")] == ["scheduled"] * 2
    assert airflow.api("GET", "dags/scheduled")["next_dagrun_run_after"] is None


def test_a_run_with_no_logical_date_and_the_macros_of_a_python_dag(airflow):
    before = (utcnow() - DAY).day
    airflow.run("undated", None)
    assert airflow.days("undated") in ([before], [(utcnow() - DAY).day])
    airflow.run("macros", fire_of(9, "18:00"))
    assert output(airflow, "macros") == "2026-03-09 2026-03-10T00:00:00+08:00\n"


def test_airflows_own_backfill_runs_a_generated_dag_before_its_start(airflow):
    # On SQLite, Airflow's command fails if the scheduler writes between its read and its write.
    airflow.stack.stop("scheduler")
    span = ("--from-date", "2026-03-02", "--to-date", "2026-03-04")
    results = (airflow.command("airflow", "backfill", "create", "--dag-id", "native", *span) for _ in range(3))
    result = next(result for result in results if "database is locked" not in result.stderr)
    airflow.stack.launch("scheduler")
    assert result.returncode == 0, result.stderr
    airflow.until(lambda: sorted(airflow.days("native")) == [1, 2], "the backfill")


def test_a_broken_file_shows_with_its_line_until_it_is_mended(airflow):
    (placeholder,) = airflow.api("GET", "dags", params={"tags": "jm-broken"})["dags"]
    details = airflow.api("GET", f"dags/{placeholder['dag_id']}/details")
    assert "wrong.pipeline.yml:3:3: unknown key `shedule`" in details["doc_md"]
    doctor = airflow.command("airflow", "jm", "doctor")
    assert doctor.returncode == 1
    assert [line for line in doctor.stdout.splitlines() if not line.startswith("ok")] == [
        "FAIL  every document loads: mend wrong.pipeline.yml; `airflow-jm validate` shows how",
        "FAIL  the connection service exists: run `airflow connections add service`, unless the workers have it in their environment",
    ]
    airflow.deploy("activities", {**files(idle("wrong")), "load.py": PYTHON})
    airflow.until(
        lambda: not airflow.api("GET", "dags", params={"tags": "jm-broken"})["dags"], "the placeholder to go", 150
    )


def test_connect_checks_a_login_before_it_stores_it(airflow):
    def connect(user, password):
        return airflow.command("airflow-jm", "connect", "--login", user, stdin=password + "\n")

    assert "cannot log in" in connect("admin", "wrong").stderr
    assert "may not run DAGs" in connect("viewer", airflow.stack.passwords["viewer"]).stderr
    assert connect("user", airflow.stack.passwords["user"]).returncode == 0
    assert (
        airflow.api("GET", "connections/jm_default")["login"] == "user"
    )  # the later tests show that this role is enough
