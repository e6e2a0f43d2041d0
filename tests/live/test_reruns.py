"""What a backfill's runs see, how they sit among Airflow's own, and what a resume makes of work done by hand."""

import json
from datetime import timedelta

import pytest

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import Conflict, JmError
from airflow_jm_provider.hooks.airflow_api import dag_path
from tests.live.harness import OWED, fire_of, idle
from tests.support import files, utc

PYTHON = """
    import json, os
    from datetime import datetime, timedelta
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.providers.standard.operators.latest_only import LatestOnlyOperator
    from airflow.sdk import CronDataIntervalTimetable, Param, task
    from airflow_jm_provider.runtime.rerun import allows_loss

    def work(**options):
        command = 'bash "$AIRFLOW_HOME/work.sh" {{ macros.jm.date("dd") }}'
        return BashOperator(task_id="work", bash_command=command, **options)

    span = {"start_date": datetime(2026, 3, 1), "end_date": datetime(2026, 4, 1)}
    with DAG("latest", schedule=CronDataIntervalTimetable("0 2 * * *", "UTC"), start_date=datetime(2026, 3, 1)):
        LatestOnlyOperator(task_id="only") >> EmptyOperator(task_id="publish")
    with DAG("no_manual", schedule="0 2 * * *", allowed_run_types=["scheduled", "backfill"], **span):
        EmptyOperator(task_id="work")
    with DAG("no_backfill", schedule="0 2 * * *", allowed_run_types=["scheduled", "manual"], **span):
        EmptyOperator(task_id="work")
    short = {"start_date": datetime(2026, 3, 2), "end_date": datetime(2026, 3, 5, 12), "catchup": True}
    with DAG("catching_up", schedule="0 2 * * *", max_active_runs=2, **short):
        work(depends_on_past=True)
    with DAG("told", schedule="0 2 * * *", params={"size": Param(1, type="integer")}, **span):
        @task(retries=1, retry_delay=timedelta(seconds=1))
        def tell(**context):
            with open(os.environ["AIRFLOW_HOME"] + "/work/rows", "a") as rows:
                seen = [context["logical_date"].day - 1, context["params"]["size"], allows_loss(context)]
                print("told." + json.dumps(seen), file=rows)
            assert context["ti"].try_number > 1 or context["params"]["size"] == 1
        tell()
"""


@pytest.fixture(scope="module", autouse=True)
def deployed(airflow):
    echo = {
        "name": "work",
        "type": "shell",
        "command": 'echo "$AIRFLOW_CTX_DAG_ID.{{mode}}" >> "$AIRFLOW_HOME/work/rows"',
    }
    mode = {"parameters": [{"name": "mode", "default": "usual"}]}
    documents = [
        idle("moded", activities=[echo], **mode),
        idle("moded_reader", activities=[echo], waits=["moded"], trigger=OWED, **mode),
        *(idle(name) for name in ("mended", "leased", "confirmed", "refused_one")),
        idle("heir", airflow={"depends_on_past": True, "max_active_runs": 1}),
    ]
    airflow.mark("hold", "catching_up", 1)
    airflow.deploy("reruns", {**files(*documents), "load.py": PYTHON})


@pytest.fixture(scope="module", autouse=True)
def overtaken(airflow):
    """While the other tests run, two readers fall due. The step that they wait for is second in its group."""
    due = (utcnow() + timedelta(seconds=80)).replace(second=0, microsecond=0)
    days = [(due - timedelta(days=back)).replace(hour=0, minute=0) for back in (2, 1)]
    cron, trigger = f"{due.minute} {due.hour} * * *", {"startDate": due.isoformat()}
    documents = [
        idle("replaced", "0 0 * * *"),
        idle("due", cron, waits=[{"name": "replaced", "offsets": [-1]}], trigger=trigger),
        idle("due_next", cron, waits=["due"], trigger=trigger),
    ]
    airflow.deploy("latecomers", files(*documents))
    airflow.run("replaced", days[1])
    first, second = ((day - timedelta(days=1)).date() for day in days)
    airflow.mark("hold", "replaced", first.day)
    backfill = airflow.backfill("replaced", 1, downstream="all", **{"from": str(first), "to": str(second)})
    assert airflow.status(backfill)["stepCount"] == 2
    return backfill, first


def test_parameters_and_allow_loss_hold_for_one_rerun_and_its_retries(airflow):
    def seen(start=0):
        return sorted(json.loads(row.removeprefix("told.")) for row in airflow.rows("told")[start:])

    old = airflow.trigger("told", fire_of(1))
    airflow.run("moded", fire_of(1), conf={"ticket": "T-1"})
    document = airflow.backfill("moded", 1, downstream="all", parameters={"mode": "full"})
    airflow.ended("told", old)
    with pytest.raises(JmError, match=r"`told` does not take these parameters.*not of type 'integer'"):
        airflow.backfill("told", 1, parameters={"size": "big"})
    backfill = airflow.backfill("told", 1, 2, groups=2, parameters={"size": 7}, allowLoss=True)
    assert [airflow.outcome(backfill), airflow.outcome(document)] == ["success"] * 2
    assert seen(1) == [[1, 7, True], [2, 7, True], [2, 7, True]]
    assert airflow.rows("moded", "moded_reader") == ["moded.usual", "moded.full", "moded_reader.usual"]
    runs = [*airflow.runs("moded"), *airflow.runs("told")]
    assert [(run["run_type"], run["conf"]) for run in runs] == [
        ("backfill", {"ticket": "T-1"}),
        *[("backfill", {})] * 2,
    ]

    airflow.hook.clear_run("told", runs[2]["dag_run_id"])
    later = airflow.backfill("told", 1)
    assert [airflow.outcome(later), airflow.ended("told", runs[2]["dag_run_id"])] == ["success"] * 2
    assert seen(4) == [[1, 1, False], [2, 1, False]]


def test_our_runs_are_backfill_runs(airflow):
    with pytest.raises(JmError, match="`no_backfill` does not allow backfill runs"):
        airflow.backfill("no_backfill", 5)
    next_run = airflow.api("GET", "dags/latest")["next_dagrun_run_after"]
    backfills = [airflow.backfill(name, 5) for name in ("latest", "no_manual")]
    assert list(map(airflow.outcome, backfills)) == ["success"] * 2
    assert airflow.states("latest", airflow.runs("latest")[0]["dag_run_id"])["publish"] == "skipped"
    assert airflow.api("GET", "dags/latest")["next_dagrun_run_after"] >= next_run


def test_a_step_does_not_overtake_a_scheduler_that_is_catching_up(airflow):
    airflow.started("catching_up", 1)
    airflow.until(lambda: len(airflow.runs("catching_up")) == 2, "both slots to be taken")
    backfill = airflow.backfill("catching_up", 4)
    airflow.mark("hold", "catching_up", 1, on=False)
    assert airflow.outcome(backfill) == "success"
    assert airflow.days("catching_up")[:4] == [1, 2, 3, 4]


def test_a_later_run_that_waits_for_a_step_gives_it_the_only_slot(airflow):
    airflow.mark("fail", "heir", 2)
    airflow.run("heir", fire_of(1))
    airflow.run("heir", fire_of(2))
    airflow.mark("fail", "heir", 2, on=False)
    airflow.mark("hold", "heir", 1)
    backfill = airflow.backfill("heir", 1, 2)
    airflow.until(lambda: airflow.days("heir", "start") == [1, 2, 1], "the first step")
    later = airflow.trigger("heir", fire_of(3))
    airflow.mark("hold", "heir", 1, on=False)
    assert [airflow.outcome(backfill), airflow.ended("heir", later)] == ["success"] * 2
    assert airflow.days("heir") == [1, 1, 2, 3]


def test_a_resume_leaves_the_dates_that_were_mended_or_marked(airflow):
    airflow.mark("fail", "mended", 1, 3, 5)
    backfill = airflow.backfill("mended", 1, 6, groups=3)
    assert airflow.outcome(backfill) == "failed"
    status = airflow.hook.plugin("GET", f"backfills/{backfill}", params={"perLane": 0})
    failed = {step["businessDate"][-1]: step["runId"] for step in status["steps"] if step["task"] == "work"}
    assert list(failed) == ["1", "3", "5"]
    airflow.mark("fail", "mended", 1, 5, on=False)
    airflow.hook.clear_run("mended", failed["1"])
    airflow.api("PATCH", dag_path("mended", failed["3"]), json={"state": "success"})
    airflow.hook.plugin("POST", f"backfills/{backfill}/resume")
    assert airflow.outcome(backfill) == "success"
    assert sorted(airflow.days("mended", "start")) == [1, 1, 2, 3, 4, 5, 5, 6]


def test_a_superseded_controller_changes_nothing(airflow):
    airflow.mark("fail", "leased", 1)
    backfill = airflow.backfill("leased", 1)
    assert airflow.outcome(backfill) == "failed"
    (run,), own = airflow.runs("leased"), f"controllers/{backfill}"
    old, _ = (airflow.hook.plugin("POST", f"{own}/lease") for _ in range(2))
    claim = [run["dag_run_id"], utc(run["queued_at"].replace("Z", "+00:00")).isoformat()]
    since = (utcnow() - timedelta(days=3)).isoformat()
    for method, path, options in [
        ("POST", "steps/0/act", {"json": claim}),
        ("POST", "steps/0/kill", {"params": {"run": run["dag_run_id"]}}),
        ("POST", "firings", {"params": {"dag": "leased", "since": since}}),
        ("PUT", "progress", {"json": old["record"]["jm.progress"]}),
    ]:
        with pytest.raises(Conflict, match="another controller"):
            airflow.hook.plugin(method, f"{own}/{path}", headers={"X-JM-Lease": old["lease"]}, **options)
    assert airflow.runs("leased") == [run]


def test_only_the_plan_that_was_confirmed_starts(airflow):
    request = {"targets": "confirmed", "from": "2026-03-01", "to": "2026-03-02", "dates": "missing"}

    def start(plan):
        return airflow.hook.plugin("POST", "backfills", json=request, params={"plan": plan["fingerprint"]})["id"]

    before = airflow.hook.plugin("POST", "plan", json=request)
    airflow.run("confirmed", fire_of(1))
    with pytest.raises(Conflict, match="runs or definitions have changed since that plan"):
        start(before)
    assert airflow.outcome(start(airflow.hook.plugin("POST", "plan", json=request))) == "success"
    assert airflow.days("confirmed") == [1, 2]


def test_a_refused_request_is_listed_with_its_reason(airflow):
    confs = [{"targets": "refused_one", "from": "March"}, {"targets": "refused_on"}]
    runs = [airflow.trigger("jm_backfill", None, conf=conf) for conf in confs]
    assert [airflow.ended("jm_backfill", run) for run in runs] == ["failed"] * 2
    listed = airflow.hook.plugin("GET", "backfills", params={"dag": "jm_backfill"})["backfills"]
    date, name = (next(row for row in listed if row["controller"]["runId"] == run) for run in runs)
    assert (date["state"], date["active"], date["request"]["targets"]) == ("refused", False, ["refused_one"])
    assert "March" in date["reason"] and "did you mean `refused_one`?" in name["reason"]
    assert name["reason"] in airflow.log("jm_backfill", runs[1], "backfill")
    assert airflow.status(name["id"])["steps"] == []
    with pytest.raises(Conflict, match="was refused"):
        airflow.hook.plugin("POST", f"backfills/{name['id']}/resume")


def test_a_cycle_that_falls_due_in_mid_backfill_ends_up_on_the_new_data(airflow, overtaken):
    backfill, first = overtaken
    airflow.until(lambda: airflow.days("due_next"), "the readers to run on the old data", 150)
    airflow.mark("hold", "replaced", first.day, on=False)
    assert airflow.outcome(backfill) == "success"
    done = [row.split(".")[0] for row in airflow.rows("replaced", "due", "due_next") if row.endswith("done")]
    assert done == ["replaced", "due", "due_next", "replaced", "replaced", "due", "due_next"]
    assert [step["dagId"] for step in airflow.status(backfill)["steps"]] == ["replaced", "replaced", "due", "due_next"]
