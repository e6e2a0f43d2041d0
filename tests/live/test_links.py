"""The first day in an Airflow of 200 plain Python DAGs."""

import json
import shutil

import pytest

from airflow_jm_provider.hooks.airflow_api import dag_path
from tests import estate

SET_OFF = ("es_dated", "es_undated", "es_both", "es_either", "es_or_time")
#: Each with the days that its task writes down for the business dates 2 and 3 March, and what it comes after.
LINKED = {
    "es_source": (["03", "04"], []),
    **dict.fromkeys(("es_delta", "es_function", "es_marked", "es_events"), (["03", "04"], ["es_source"])),
    **dict.fromkeys(("es_dated", "es_undated", "es_or_time"), (["03", "04"], ["es_source"])),
    **dict.fromkeys(("es_both", "es_either"), (["03", "04"], ["es_source", "es_dated"])),
    "es_workdays": (["03"], ["es_source"]),
    "es_crons": (["03", "04"], ["es_events"]),
}


@pytest.fixture(scope="module")
def deployed(airflow):
    estate.deploy(airflow)
    yield airflow
    shutil.rmtree(airflow.stack.dags / "estate")
    airflow.until(lambda: not estate.count(airflow), "the estate to go", 90, 1)


def states(airflow, day):
    found = airflow.hook.plugin("GET", "status", params={"dag": list(LINKED), "from": day, "to": day})
    return {cycle["dagId"]: cycle["state"] for cycle in found["cycles"]}


def test_the_audit_finds_the_seeded_mistakes_and_nothing_else(deployed):
    done = deployed.command("airflow-jm", "audit", "-o", "json")
    found = {
        key: [row for row in rows if row["dagId"].startswith("es_")] for key, rows in json.loads(done.stdout).items()
    }
    assert done.returncode == 1
    assert sorted((f["dagId"], f["taskId"], f["kind"]) for f in found["findings"]) == sorted(estate.FINDINGS)
    assert {link["dagId"] for link in found["unresolved"]} == estate.UNRESOLVED
    assert sum(each["equivalent"] for each in found["replacements"]) > 100

    done = deployed.command("airflow-jm", "audit", "es_failure", "es_delta")
    assert done.returncode == 0, done.stderr
    assert "warning: es_failure / wait [waits-after-failure]" in done.stdout and "wait = CheckerSensor(" in done.stdout


def test_the_graph_and_status_show_every_link(deployed):
    def edges(dag_id):
        graph = deployed.hook.plugin("GET", "graph", params={"dag": dag_id, "up": 0, "down": 1})
        return {edge["to"]: edge["waits"][0] for edge in graph["edges"] if edge["from"] == dag_id}

    kinds = {dag_id.removeprefix("es_"): wait["kind"] for dag_id, wait in edges("es_source").items()}
    assert kinds == {
        **dict.fromkeys(("delta", "function", "events", "workdays"), "sensor"),
        **dict.fromkeys(("both", "either", "or_time"), "asset"),
        "marked": "marker",
        "dated": "trigger",
        "undated": "trigger",
    }
    words = {dag_id.removeprefix("es_"): wait["cycles"] for dag_id, wait in edges("es_source").items()}
    assert [words[name] for name in ("delta", "marked", "dated", "both")] == ["the same day"] * 4
    assert "reads something outside the DAG file" in edges("es_daily")["es_variable"]["unresolved"]
    [link] = deployed.hook.plugin("GET", "status", params={"dag": "es_variable"})["unresolved"]
    assert (link["dagId"], link["taskId"]) == ("es_variable", "wait")


def test_a_backfill_runs_every_cycle_once_and_in_order(deployed):
    airflow = deployed
    backfill = airflow.backfill(["es_source"], 2, 3, downstream="all")
    assert airflow.outcome(backfill) == "success", airflow.reasons(backfill)
    rows = [tuple(row.split()[0].split(".work.")) for row in airflow.rows(*LINKED)]
    for dag_id, (days, parents) in LINKED.items():
        assert [day for own, day in rows if own == dag_id] == days, (dag_id, rows)
        assert all(rows.index((up, day)) < rows.index((dag_id, day)) for up in parents for day in days), rows
        assert len(airflow.runs(dag_id)) == len(days)
    assert states(airflow, "2026-03-02") == dict.fromkeys(LINKED, "ok")

    # By hand, so that Airflow itself sets off the DAGs on the asset, and all else is left on old data.
    airflow.hook.clear_run("es_source", airflow.runs("es_source")[0]["dag_run_id"], ["work"])
    airflow.until(lambda: len(airflow.rows(*LINKED)) == len(rows) + 3, "the asset's DAGs to run", 120)
    airflow.until(lambda: "running" not in states(airflow, "2026-03-02").values(), "their runs to end", 60, 1)
    # It is `es_dated`, which the trigger did not start again, that leaves `es_either` stale.
    assert {d for d, state in states(airflow, "2026-03-02").items() if state != "stale"} == {"es_source", "es_or_time"}
    assert set(states(airflow, "2026-03-03").values()) == {"ok", "stale"}

    # Now every run is there: a trigger with a date would fail on its own, and `es_both` has half of what it needs.
    before = len(airflow.rows(*LINKED))
    backfill = airflow.backfill(["es_source"], 2, downstream=list(SET_OFF))
    assert airflow.outcome(backfill) == "success", airflow.reasons(backfill)
    assert sorted(airflow.rows(*LINKED)[before:]) == sorted(f"{d}.work.03 done" for d in ("es_source", *SET_OFF))
    assert {states(airflow, "2026-03-02")[dag_id] for dag_id in SET_OFF} == {"ok"}
    assert len(airflow.runs("es_dated")) == 2
    queued = airflow.api("GET", f"{dag_path('es_both')}/assets/queuedEvents")
    assert queued["total_entries"] == 1
