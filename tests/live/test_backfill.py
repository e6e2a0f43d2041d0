"""Judged by the rows that the tasks wrote."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from airflow_jm_provider.core.cycles.times import DAY, utcnow
from airflow_jm_provider.core.errors import Conflict, JmError
from tests.live.harness import NOT_YET, OWED, fire_of, idle, work
from tests.support import chain, files

TRICKY = 'it\'s "$(touch no)"\n{{ 7 * 7 }} <b>/回填'
PYTHON = """
    from datetime import datetime, timedelta
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    from airflow.sdk import CronDataIntervalTimetable
    from airflow_jm_provider import BackfillOperator, CheckerSensor

    def work():
        return BashOperator(task_id="work", bash_command='bash "$AIRFLOW_HOME/work.sh" {{ macros.jm.date("dd") }}')

    span = {"start_date": datetime(2026, 3, 1), "end_date": datetime(2026, 4, 1)}
    with DAG("py_checker", schedule=CronDataIntervalTimetable("0 8 * * *", "UTC"), **span):
        CheckerSensor(task_id="wait", pipelines=["source"]) >> work()
    with DAG("py_sensor", schedule="0 5 * * *", **span):
        ExternalTaskSensor(task_id="wait", external_dag_id="source", execution_delta=timedelta(hours=27)) >> work()
    with DAG("py_function", schedule="0 5 * * *", **span):
        ExternalTaskSensor(task_id="wait", external_dag_id="source", execution_date_fn=lambda date: datetime.now())
    with DAG("py_operator", schedule="0 6 * * *", **span):
        BackfillOperator(task_id="refill", targets="refilled", from_date="{{ macros.jm.date('DATE-1') }}", to_date="{{ macros.jm.date() }}")
"""


@pytest.fixture(scope="module", autouse=True)
def deployed(airflow):
    three = [work("a"), work("b", "a"), work("c", "b")]
    documents = [
        idle("grouped", trigger={**NOT_YET, "timezone": "Asia/Shanghai"}),
        *(idle("a"), idle("b1", waits=["a"]), idle("b2", waits=["a"]), idle("c", waits=["b1", "b2"])),
        idle("lagging", waits=[{"name": "a", "offsets": [-1]}], trigger=OWED),
        *(idle("hours", "10 * * * *", chain("work")), idle("day", waits=["hours"], trigger=OWED)),
        *(
            idle(name)
            for name in (
                "failing",
                "stopped",
                "killed",
                "busy",
                "twice",
                "evolving",
                "paused",
                "source",
                "refilled",
                "form",
                "stranded",
            )
        ),
        idle("past", airflow={"depends_on_past": True}),
        *(idle(name, activities=three) for name in ("chosen", "classic")),
        idle("narrow", airflow={"max_active_runs": 3}),
    ]
    airflow.deploy("backfills", {**files(*documents), "load.py": PYTHON})


@pytest.fixture(scope="module", autouse=True)
def slot_holders(airflow):
    """While the other tests run, a step holds the one slot of each of two pipelines that fire three times."""
    first = (utcnow() + timedelta(seconds=85)).replace(second=0, microsecond=0)
    firings = [first + timedelta(minutes=n) for n in range(3)]
    holds = work(command='bash "$AIRFLOW_HOME/work.sh" $([ ${yyyyMM} = 202603 ] && echo 99 || echo ${mm})')
    trigger = {"startDate": first.isoformat(), "endDate": (firings[-1] + timedelta(seconds=1)).isoformat()}
    one_slot, past = {"max_active_runs": 1}, [{"name": "checking", "offsets": [-1]}]
    documents = [
        idle("checking", "* * * * *", [holds], past, trigger, airflow=one_slot),
        idle("depending", "* * * * *", [holds], (), trigger, airflow={**one_slot, "depends_on_past": True}),
    ]
    airflow.deploy("one_slot", files(*documents))
    backfills = {}
    for name, last in [("checking", "00:01"), ("depending", "00:00")]:
        airflow.mark("hold", name, 99)
        backfills[name] = airflow.backfill(name, 1, **{"from": "2026-03-01T00:00", "to": f"2026-03-01T{last}"})
    for name in backfills:
        airflow.started(name, 99)
    yield backfills, firings
    for name in backfills:
        (airflow.stack.home / f"work/{name}.work.99.hold").unlink(missing_ok=True)


def before(rows, earlier, later):
    """Whether the last of one row precedes the last of another."""
    return rows[::-1].index(earlier) > rows[::-1].index(later)


def test_groups_start_together_and_run_in_order_before_the_start_date(airflow):
    airflow.mark("hold", "grouped", 11, 13)
    with ThreadPoolExecutor() as pool:
        command = [
            "airflow-jm",
            "backfill",
            "run",
            "grouped",
            "--from",
            "2026-01-11",
            "--to",
            "2026-01-13",
            "--groups",
            2,
        ]
        assert airflow.command(*command, stdin="n\n").returncode == 1 and not airflow.runs("grouped")
        running = pool.submit(airflow.command, *command, "--name", TRICKY, "-o", "json", stdin="y\n")
        airflow.started("grouped", 11, 13)
        assert (
            airflow.reasons(airflow.hook.plugin("GET", "backfills")["backfills"][0]["id"])[1]
            == "waits for `grouped` on 2026-01-11"
        )
        airflow.mark("hold", "grouped", 11, 13, on=False)
        result = running.result()
    assert result.returncode == 0 and "group 1  [####################] 2/2" in result.stderr
    assert before(airflow.rows("grouped"), "grouped.work.11 done", "grouped.work.12 start")
    assert sorted(airflow.days("grouped")) == [11, 12, 13]
    assert json.loads(result.stdout)["name"] == TRICKY
    assert "grouped   1      2026-01-12" in airflow.command("airflow", "jm", "backfill", "status", TRICKY).stdout


def test_downstream_reruns_after_each_parents_new_success(airflow):
    for dag_id in ("a", "b1", "b2", "c"):
        airflow.run(dag_id, fire_of(1))
    assert airflow.outcome(airflow.backfill("a", 1, downstream="all")) == "success"
    rows = airflow.rows("a", "b1", "b2", "c", "lagging")
    assert [airflow.days(dag_id) for dag_id in ("a", "b1", "b2", "c", "lagging")] == [[1, 1]] * 4 + [[2]]
    for parent, child in [("a", "b1"), ("a", "b2"), ("b1", "c"), ("b2", "c")]:
        assert before(rows, f"{parent}.work.01 done", f"{child}.work.01 start")
    assert before(rows, "a.work.01 done", "lagging.work.02 start") and len(airflow.runs("c")) == 1


@pytest.mark.parametrize("groups", [0, 13])
def test_too_few_or_too_many_groups_are_refused(airflow, groups):
    with pytest.raises(JmError, match="must be 1 to 12"):
        airflow.backfill("a", 1, groups=groups)


def test_24_hours_and_then_their_day(airflow):
    assert airflow.outcome(airflow.backfill("hours", 1, downstream="all")) == "success"
    hours, (day,) = airflow.runs("hours"), airflow.runs("day")
    assert (len(hours), airflow.days("day")) == (24, [1]) and max(run["end_date"] for run in hours) < day["start_date"]


def test_a_failure_stops_its_group_and_resume_runs_only_the_rest(airflow):
    airflow.mark("fail", "failing", 2)
    backfill = airflow.backfill("failing", 1, 6, groups=2)
    assert airflow.outcome(backfill) == "failed"
    assert sorted(airflow.days("failing", "start")) == [1, 2, 4, 5, 6]
    assert airflow.reasons(backfill)[1:3] == ["`work` failed", "Blocked: `failing` failed on 2026-03-02"]
    airflow.mark("fail", "failing", 2, on=False)
    assert airflow.command("airflow-jm", "backfill", "resume", backfill).returncode == 0
    assert airflow.days("failing", "start")[5:] == [2, 3]

    airflow.mark("fail", "failing", 1)
    later = airflow.backfill("failing", 1, 2, continueOnFailure=True)
    assert (airflow.outcome(later), airflow.days("failing", "start")[7:]) == ("failed", [1, 2])
    assert [step["state"] for step in airflow.status(backfill)["steps"]] == ["success"] * 6  # it keeps its own outcome
    controller = airflow.status(later)["controller"]
    assert airflow.ended("jm_backfill", controller["runId"]) == "failed"
    assert "1 success, 1 failed" in airflow.log("jm_backfill", controller["runId"], "backfill")
    airflow.mark("fail", "failing", 1, on=False)
    airflow.hook.clear_run("jm_backfill", controller["runId"], None, only_failed=False)  # a clear resumes too
    assert (airflow.ended("jm_backfill", controller["runId"]), airflow.days("failing", "start")[9:]) == ("success", [1])
    assert [event["action"] for event in airflow.status(later)["events"]] == ["started", "resumed"]


def test_depends_on_past_runs_in_one_group(airflow):
    airflow.run("past", *map(fire_of, (1, 2, 3)))
    backfill = airflow.backfill("past", 1, 3, groups=3)
    assert airflow.outcome(backfill) == "success" and "depends_on_past" in airflow.status(backfill)["notes"][0]
    assert airflow.rows("past")[6:] == [f"past.work.0{day} {event}" for day in (1, 2, 3) for event in ("start", "done")]


def test_stop_leaves_the_untouched_dates_as_they_were(airflow):
    airflow.mark("fail", "stopped", 5)
    airflow.run("stopped", fire_of(4), fire_of(5))
    old = airflow.runs("stopped")
    airflow.mark("hold", "stopped", 3)
    backfill = airflow.backfill("stopped", 1, 10)
    airflow.started("stopped", 3)
    airflow.login("user").plugin("POST", f"backfills/{backfill}/stop")
    airflow.mark("hold", "stopped", 3, on=False)
    assert (airflow.outcome(backfill), airflow.days("stopped")[1:]) == ("stopped", [1, 2, 3])
    assert airflow.runs("stopped")[3:] == old
    assert [(event["action"], event["user"]) for event in airflow.status(backfill)["events"]] == [
        ("started", "admin"),
        ("stopped", "user"),
    ]
    assert (
        airflow.api("GET", "eventLogs", params={"dag_id": "stopped", "event": "jm_backfill_stopped"})["total_entries"]
        == 1
    )


def test_stop_with_kill_fails_the_running_steps(airflow):
    airflow.mark("hold", "killed", 1)
    backfill = airflow.backfill("killed", 1, 2)
    airflow.started("killed", 1)
    assert airflow.command("airflow-jm", "backfill", "stop", backfill, "--kill").returncode == 0
    assert airflow.outcome(backfill) == "stopped"
    assert [run["state"] for run in airflow.runs("killed")] == ["failed"] and not airflow.days("killed")
    airflow.mark("hold", "killed", 1, on=False)


def test_a_run_in_flight_is_left_to_end_first(airflow):
    airflow.mark("hold", "busy", 1)
    airflow.trigger("busy", fire_of(1))
    backfill = airflow.backfill("busy", 1)
    airflow.until(
        lambda: airflow.reasons(backfill) == ["a run of this date is in flight and ends first"], "the reason", 60
    )
    airflow.mark("hold", "busy", 1, on=False)
    assert airflow.outcome(backfill) == "success"
    assert airflow.rows("busy") == ["busy.work.01 start", "busy.work.01 done"] * 2


def test_disjoint_backfills_both_run_and_of_overlapping_ones_only_one(airflow):
    def attempt(days):
        try:
            return airflow.backfill("twice", *days)
        except Conflict as refusal:
            assert "`twice` on 2026-03-02 overlaps the active backfill twice_" in str(refusal)

    with ThreadPoolExecutor() as pool:
        started = list(filter(None, pool.map(attempt, [(2, 2)] * 4 + [(3, 3)])))
    assert [airflow.outcome(backfill) for backfill in started] == ["success"] * 2
    assert sorted(airflow.days("twice")) == [2, 3]


def test_the_new_code_and_its_new_tasks_run(airflow):
    airflow.run("evolving", fire_of(1), fire_of(2))
    newer = [{**work(), "command": 'bash "$AIRFLOW_HOME/work.sh" 9${dd}'}, work("added", "work")]
    airflow.deploy("backfills", {**files(idle("evolving", activities=newer)), "load.py": PYTHON})
    whole, only_new = airflow.backfill("evolving", 1), airflow.backfill("evolving", 2, activities="added")
    assert [airflow.outcome(whole), airflow.outcome(only_new)] == ["success"] * 2
    assert sorted(row for row in airflow.rows("evolving")[4:] if "done" in row) == [
        f"evolving.{task} done" for task in ("added.01", "added.02", "work.901")
    ]


def test_a_target_paused_midway_is_not_unpaused(airflow):
    airflow.mark("hold", "paused", 1)
    backfill = airflow.backfill("paused", 1, 2)
    airflow.started("paused", 1)
    airflow.pause("paused")
    airflow.mark("hold", "paused", 1, on=False)
    airflow.until(lambda: "`paused` cannot run: it is paused" in airflow.reasons(backfill), "the reason", 60)
    with pytest.raises(JmError, match="is paused"):
        airflow.backfill("paused", 5)
    assert airflow.api("GET", "dags/paused")["is_paused"] and len(airflow.runs("paused")) == 1
    airflow.pause("paused", False)
    assert (airflow.outcome(backfill), airflow.days("paused")) == ("success", [1, 2])


def test_chosen_activities_are_judged_by_themselves_and_not_by_the_run(airflow):
    airflow.mark("fail", "chosen", 2, task="c")
    green, red = airflow.run("chosen", fire_of(1), fire_of(2))
    airflow.mark("fail", "chosen", 1, task="b")
    failing, passing = airflow.backfill("chosen", 1, activities="b"), airflow.backfill("chosen", 2, activities="a")
    assert [airflow.outcome(failing), airflow.outcome(passing)] == ["failed", "success"]
    assert [airflow.ended("chosen", green), airflow.ended("chosen", red)] == ["success", "failed"]
    assert sorted(airflow.rows("chosen")[12:]) == [
        "chosen.a.02 done",
        "chosen.a.02 start",
        "chosen.b.01 failed",
        "chosen.b.01 start",
    ]
    request = {"targets": "chosen", "from": "2026-03-01", "to": "2026-03-03", "dates": "failed"}
    assert [step["businessDate"][-1] for step in airflow.hook.plugin("POST", "plan", json=request)["steps"]] == [
        "1",
        "2",
    ]


def test_python_dags_are_downstream_too(airflow):
    backfill = airflow.backfill("source", 5, downstream="all")
    assert airflow.outcome(backfill) == "success"
    assert [airflow.days(dag_id) for dag_id in ("source", "py_checker", "py_sensor")] == [[5], [5], [6]]
    (run,) = airflow.runs("py_checker")
    assert [run[key][:16] for key in ("logical_date", "data_interval_end", "run_after")] == [
        "2026-03-05T08:00",
        *["2026-03-06T08:00"] * 2,
    ]
    assert any("`wait` of `py_function` cannot be followed" in note for note in airflow.status(backfill)["notes"])
    assert (
        airflow.outcome(airflow.backfill("py_checker", 5)),
        len(airflow.runs("py_checker")),
        airflow.days("py_checker"),
    ) == ("success", 1, [5, 5])
    with pytest.raises(JmError, match="lies outside the DAG's start_date"):
        airflow.backfill("py_operator", 1, **{"from": "2026-02-01"})


def test_the_operator_and_the_trigger_form(airflow):
    own = airflow.trigger("py_operator", fire_of(9, "06:00"))
    form = airflow.trigger(
        "jm_backfill",
        None,
        conf={"targets": ["form"], "from": "2026-03-01", "to": "2026-03-02", "groups": 2, "name": TRICKY},
    )
    refused = airflow.trigger("jm_backfill", None, conf={"targets": ["form"], "to": str((utcnow() + DAY).date())})
    assert [
        airflow.ended("py_operator", own),
        airflow.ended("jm_backfill", form),
        airflow.ended("jm_backfill", refused),
    ] == ["success", "success", "failed"]
    assert (airflow.days("refilled"), sorted(airflow.days("form"))) == ([8, 9], [1, 2])
    assert "is not due until" in airflow.log("jm_backfill", refused, "backfill")
    listed = airflow.hook.plugin("GET", "backfills", params={"dag": "form"})["backfills"]
    assert {row["state"]: row["name"] == TRICKY for row in listed} == {"success": True, "refused": False}


def test_a_slot_stays_free_for_the_scheduler(airflow):
    airflow.mark("hold", "narrow", 1, 2, 3)
    backfill = airflow.backfill("narrow", 1, 3, groups=3)
    airflow.until(lambda: "no free slot" in str(airflow.reasons(backfill)[2]), "the reason", 60)
    assert len(airflow.runs("narrow")) == 2
    airflow.mark("hold", "narrow", 1, 2, 3, on=False)
    assert airflow.outcome(backfill) == "success"


def test_airflows_own_backfills_are_not_disturbed(airflow):
    airflow.mark("hold", "stranded", 1, 2)
    body = {
        "dag_id": "stranded",
        "from_date": "2026-03-02T00:00:00Z",
        "to_date": "2026-03-04T00:00:00Z",
        "max_active_runs": 1,
    }
    native = airflow.api("POST", "backfills", json=body)["id"]
    with pytest.raises(JmError, match="part of a backfill of Airflow's own"):
        airflow.backfill("stranded", 2)
    airflow.api("PUT", f"backfills/{native}/cancel")
    airflow.mark("hold", "stranded", 1, 2, on=False)
    with pytest.raises(JmError, match="cancelled backfill"):
        airflow.backfill("stranded", 2)


def test_airflow_dags_backfill_keeps_its_airflow_2_meanings(airflow):
    def backfill(*flags, **options):
        written = len(airflow.rows("classic"))
        result = airflow.command("airflow", "dags", "backfill", "classic", *flags, **options)
        return (
            result.returncode,
            [row[8:12] for row in airflow.rows("classic")[written:] if "start" in row],
            result.stderr,
        )

    span = ("-s", "2026-03-01", "-e", "2026-03-02")
    airflow.mark("fail", "classic", 2, task="c")
    assert backfill(*span, "-n")[:2] == (0, [])
    assert backfill(*span, "-B", "--continue-on-failures")[:2] == (1, ["a.02", "b.02", "c.02", "a.01", "b.01", "c.01"])
    airflow.mark("fail", "classic", 2, task="c", on=False)
    code, tasks, message = backfill(*span)
    assert (code, tasks) == (1, []) and "2026-03-02 had already failed; add --rerun-failed-tasks" in message
    assert backfill(*span, "--rerun-failed-tasks")[:2] == (0, ["c.02"])
    assert backfill("-s", "2026-03-01", "-t", "^b", "--reset-dagruns", stdin="y\n")[:2] == (0, ["a.01", "b.01"])
    assert backfill("-e", "2026-03-02", "-t", "^b", "-i", "--reset-dagruns", "-y")[:2] == (0, ["b.02"])
    assert "--mark-success is not supported" in backfill(*span, "-m")[2]


def test_a_step_that_takes_the_only_slot_costs_no_scheduled_firing(airflow, slot_holders):
    backfills, firings = slot_holders
    airflow.until(lambda: utcnow() > firings[-1], "the last firing", 360)
    airflow.hook.plugin("POST", f"backfills/{backfills['checking']}/stop")
    for name in backfills:
        airflow.mark("hold", name, 99, on=False)
    assert list(map(airflow.outcome, backfills.values())) == ["stopped", "success"]
    for name, backfill in backfills.items():
        airflow.until(lambda name=name: len(airflow.days(name)) == 4, "the step and three firings", 90)
        runs = airflow.runs(name)[1:]
        assert [(run["run_type"], run["logical_date"][:16]) for run in runs] == [
            ("scheduled", f"{fire:%Y-%m-%dT%H:%M}") for fire in firings
        ]
        assert runs == sorted(runs, key=lambda run: run["start_date"])
        assert "made up" in airflow.status(backfill)["notes"][-1]
