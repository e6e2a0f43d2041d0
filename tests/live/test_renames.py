import json
import sqlite3
from contextlib import closing

from tests.live.harness import fire_of, idle, work
from tests.live.test_tables import query
from tests.retail import field, metrics, table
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
    reader = files(idle("rn_reader", waits=["rn_first"]))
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


def marts(name, amount, **old):
    source = {"name": "s", "table": "rn_raw", "where": "s.day = '${DATE}'"}
    fact = table(name, "fact", ["id"], [field("id", "s.id"), field(amount, "s.cents")], [source])
    summary = table("rn_totals", "summary", [], [{"name": "total", "atomicMetric": "rn_sum"}])
    for document in (fact, summary):
        document["spec"] |= {"checkIntervalInSeconds": 6}
        document["spec"]["trigger"] |= {**CATCHING_UP, "endDate": "2026-03-03"}
    if old:
        fact["metadata"]["renamedFrom"], fact["spec"]["fields"][1]["renamedFrom"] = old["table"], old["field"]
    return {"marts.table.yml": [fact, metrics(name, {"rn_sum": f"sum({amount})"}), summary]}


def test_a_renamed_table_keeps_its_runs_and_rows_and_nothing_runs(airflow):
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        warehouse.executescript(
            "CREATE TABLE rn_raw (id, cents, day); INSERT INTO rn_raw VALUES (1, 5, '2026-03-01'), (2, 7, '2026-03-02')"
        )
    airflow.deploy("renamed_tables", marts("rn_sales", "cents"))
    airflow.until(lambda: states(airflow, "rn_totals") == ["success"] * 2, "the tables to be built", 120)
    writes = "SELECT token FROM jm_fields WHERE table_name LIKE 'rn_%' ORDER BY 1"
    before = query(airflow, writes)

    airflow.deploy("renamed_tables", marts("rn_orders", "paid", table="rn_sales", field="cents"))
    followed = "SELECT 1 FROM jm_tables WHERE table_name = 'rn_totals' AND registration LIKE '%rn_orders-1d%'"
    airflow.until(lambda: query(airflow, followed), "the warehouse to follow", 60)
    airflow.deploy("renamed_tables", marts("rn_orders", "paid"))
    assert (query(airflow, "SELECT SUM(paid) FROM rn_orders"), query(airflow, writes)) == ([(12,)], before)
    assert states(airflow, "rn_orders") == ["success"] * 2
    run_id = airflow.runs("rn_totals")[0]["dag_run_id"]
    assert airflow.states("rn_totals", run_id) == {"wait-rn_orders-1d": "success", "node-rn_orders-1d": "success"}
    status = airflow.command("airflow-jm", "status", "rn_orders", "rn_totals", *SPAN[:3], "2026-03-02")
    assert status.returncode == 0, status.stdout
