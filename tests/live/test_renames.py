import json

from tests.live.harness import fire_of, idle, work
from tests.support import files

SPAN = ("--from", "2026-03-01", "--to", "2026-03-03")
#: The scheduler owes the business dates 1 to 3 March, and would run them all again for a DAG with no runs.
CATCHING_UP = {"startDate": "2026-03-02", "endDate": "2026-03-04", "catchup": True}


def feed(name, **spec):
    activities = [work(), {"name": "say", "type": "shell", "command": "echo said-by-$AIRFLOW_CTX_DAG_ID"}]
    activities[1]["dependsOn"] = {"activities": ["work"]}
    return {"feed.pipeline.yml": idle(name, activities=activities, trigger=CATCHING_UP, **spec)}


def states(airflow, dag_id):
    return [run["state"] for run in airflow.runs(dag_id)]


def log(airflow, dag_id, run_id, number):
    return json.dumps(airflow.api("GET", f"dags/{dag_id}/dagRuns/{run_id}/taskInstances/say/logs/{number}"))


def test_a_renamed_pipeline_keeps_its_runs_and_their_logs(airflow):
    airflow.mark("hold", "rn_first", 3)
    airflow.deploy("renames", feed("rn_first"))
    airflow.until(lambda: states(airflow, "rn_first") == ["success", "success", "running"], "two runs to end", 90)
    airflow.started("rn_first", 3)

    # The run in flight follows once its task has ended, and goes on under the new name.
    reader = files(idle("rn_reader", waits=["rn_second"]))
    airflow.deploy("renames", feed("rn_second", renamedFrom="rn_first") | reader)
    airflow.until(lambda: states(airflow, "rn_second") == ["success"] * 2, "the runs to move", 30)
    airflow.mark("hold", "rn_first", 3, on=False)
    (reading,) = airflow.run("rn_reader", fire_of(1))
    assert airflow.states("rn_reader", reading) == {"wait": "success", "work": "success"}
    airflow.until(lambda: states(airflow, "rn_second") == ["success"] * 3, "the last run to end", 60)
    assert (sorted(airflow.days("rn_first")), airflow.rows("rn_second"), airflow.runs("rn_first")) == (
        [1, 2, 3],
        [],
        [],
    )
    assert airflow.command("airflow-jm", "status", "rn_second", *SPAN).returncode == 0

    run_id = airflow.runs("rn_second")[1]["dag_run_id"]
    airflow.hook.clear_run("rn_second", run_id, ["say"])
    assert airflow.ended("rn_second", run_id) == "success"

    # Back to the first name, and then without the key.
    airflow.pause("rn_second")
    airflow.deploy("renames", feed("rn_first", renamedFrom="rn_second"))
    airflow.until(lambda: states(airflow, "rn_first") == ["success"] * 3, "the runs to move back", 30)
    airflow.deploy("renames", feed("rn_first"))
    assert airflow.api("GET", "dags/rn_first")["is_paused"]
    assert "said-by-rn_first" in log(airflow, "rn_first", run_id, 1)
    assert "said-by-rn_second" in log(airflow, "rn_first", run_id, 2)
    value = airflow.api("GET", f"dags/rn_first/dagRuns/{run_id}/taskInstances/say/xcomEntries/return_value")["value"]
    assert value == "said-by-rn_second"
