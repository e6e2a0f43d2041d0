"""Every downstream here has one checker in each mode, and both must give the same verdict."""

import json
import signal
import time
from datetime import timedelta

import pytest

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.hooks.airflow_api import dag_path
from tests.live.harness import NO_MORE, fire_of, idle, work
from tests.support import chain, checker, files, http_service, utc

MODES = {"rescheduled": False, "deferred": True}
CATCH_UP = {"startDate": "2026-03-02", "endDate": "2026-03-03", "catchup": True}
PYTHON = """
    import os, time
    from datetime import datetime, timedelta
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import CronDataIntervalTimetable, task
    from airflow_jm_provider import CheckerSensor

    span = {"start_date": datetime(2026, 3, 1), "end_date": datetime(2026, 3, 2, 12), "catchup": True}
    with DAG("by_interval", schedule=CronDataIntervalTimetable("0 2 * * *", "UTC"), **span):
        EmptyOperator(task_id="work")
    with DAG("six_hourly", schedule="0 */6 * * *", **span):
        EmptyOperator(task_id="work")
    with DAG("mapped", schedule=None):
        @task(max_active_tis_per_dag=1)
        def part(n):
            while n == 2 and os.path.exists(os.environ["AIRFLOW_HOME"] + "/work/mapped.work.01.hold"):
                time.sleep(0.1)
        part.expand(n=[0, 1, 2, 3])
    with DAG("python_down", schedule="0 8 * * *", start_date=datetime(2026, 1, 1), end_date=datetime(2026, 4, 1)):
        first = EmptyOperator(task_id="first")
        for mode, deferrable in {"rescheduled": False, "deferred": True}.items():
            CheckerSensor(task_id=mode, activities=[first], pipelines=["hourly"], deferrable=deferrable, max_check_times=1)
"""


def up(name, cron="0 2 * * *", activities=None, trigger=NO_MORE, **spec):
    return idle(name, cron, activities or chain("work"), trigger=trigger, **spec)


def down(name, *waits, cron="0 8 * * *", trigger=NO_MORE, **settings):
    settings = {"maxCheckTimes": 1, **settings}
    return idle(
        name, cron, [checker(mode, *waits, deferrable=on, **settings) for mode, on in MODES.items()], trigger=trigger
    )


def activity(pipeline, name, **rest):
    return {"pipelineName": pipeline, "name": name, **rest}


def in_project(project, document):
    return {**document, "metadata": {**document["metadata"], "projectId": project}}


@pytest.fixture(scope="module", autouse=True)
def deployed(airflow):
    patient = {"maxCheckTimes": 40}
    retry = {"maxRetries": 1, "minRetryIntervalMillis": 9000}
    skips = {"name": "work", "type": "shell", "command": "exit 99"}
    documents = [
        *(up("moved", trigger=CATCH_UP), down("on_moved", "moved")),
        down("on_interval", {"dagId": "by_interval"}),
        *(up("hourly", "0 * * * *"), down("on_hourly", "hourly", cron="10 * * * *")),
        *(
            up("late", activities=[work()]),
            down("on_late", "late", **patient),
            down("behind_late", "on_late", **patient),
        ),
        *(up("manual", activities=[work()], parameters=[{"name": "n", "default": "1"}]), down("on_manual", "manual")),
        down("own", {"name": "own", "offsets": [-1]}, trigger={"startDate": "2026-03-05", "endDate": "2026-03-05"}),
        *(up("A"), up("B"), up("C", activities=[work()]), down("on_abc", "A", "B", "C", **patient)),
        *(
            up("retrying", activities=[work(retryPolicy=retry)]),
            down("on_retrying", activity("retrying", "work"), **patient),
        ),
        down("on_mapped", {"dagId": "mapped", "name": "part"}, **patient),
        *(up("etl", activities=chain("transform")), down("on_typo", activity("etl", "transfrom"), **patient)),
        down("on_nothing", "nowhere", **patient),
        *(
            up("counted"),
            down("counting", "counted", maxCheckTimes=3, retryPolicy={"maxRetries": 2, "minRetryIntervalMillis": 0}),
        ),
        up(
            "crashing",
            activities=[checker("wait", "counted", maxCheckTimes=4, checkIntervalInSeconds=3)],
            retryPolicy={"maxRetries": 2, "minRetryIntervalMillis": 0},
        ),
        down("hasty", "counted", maxCheckTimes=3, checkIntervalInSeconds=1),
        *(up("partial", activities=[work("a"), work("b", "a"), work("c", "b")]), down("on_partial", "partial")),
        *(
            up("skips", activities=[skips]),
            *(down(f"on_{way}", activity("skips", "work"), onSkipped=way) for way in ("fail", "succeed", "skip")),
        ),
        *(
            down("on_six", {"dagId": "six_hourly"}),
            down("on_six_stated", {"dagId": "six_hourly", "cronExpression": "0 */6 * * *"}),
        ),
        in_project(
            456, up("far", "0 */12 * * *", [work("a"), work("b", "a")], parameters=[{"name": "n", "default": "1"}])
        ),
        down("on_far", {"name": "far", "projectId": 456}, activity("far", "a", projectId=456), **patient),
        in_project(456, up("young", trigger=CATCH_UP)),
        down("on_young", {"name": "young", "projectId": 456, "offsetsType": "INTERVAL", "offsets": [-6, 0]}),
        down("on_service", activity("jobs", "load", projectId=789), **patient),
    ]
    content = files(*documents)
    content["another_name.pipeline.yml"] = content.pop(
        "etl.pipeline.yml"
    )  # a file need not be named after its pipeline
    airflow.deploy("checkers", {**content, "load.py": PYTHON})


class Waiter:
    def __init__(self, airflow, dag_id, day=None, at=None):
        self.airflow, self.dag_id = airflow, dag_id
        self.run_id = airflow.trigger(dag_id, at or fire_of(day, "08:00"))

    def states(self):
        states = self.airflow.states(self.dag_id, self.run_id)
        return [states[mode] for mode in MODES]

    def verdict(self, *phrases):
        self.airflow.ended(self.dag_id, self.run_id)
        (state,) = set(self.states())
        self.says(*phrases)
        return state

    def says(self, *phrases):
        for mode in MODES:
            for phrase in phrases:
                self.airflow.until(
                    lambda m=mode, p=phrase: p in self.airflow.log(self.dag_id, self.run_id, m),
                    f"{phrase!r} in {mode}",
                    20,
                )

    def waits(self, *phrases):
        self.airflow.until(
            lambda: self.states() == ["up_for_reschedule", "deferred"], f"{self.dag_id} to wait", 60, 0.2
        )
        self.says(*phrases)

    def checks(self):
        return [self.airflow.checks(self.dag_id, self.run_id, mode) for mode in MODES]


def test_a_moved_cron_changes_nothing(airflow):
    airflow.until(lambda: [run["state"] for run in airflow.runs("moved")] == ["success"] * 2, "the scheduled runs")
    moved = up("moved", "30 3 * * *", trigger={**CATCH_UP, "endDate": "2026-03-04"})
    airflow.deploy("checkers", {**files(moved), "load.py": PYTHON})
    airflow.until(lambda: [run["state"] for run in airflow.runs("moved")] == ["success"] * 3, "the run at 03:30")
    assert [waiter.verdict() for waiter in [Waiter(airflow, "on_moved", day) for day in (2, 3)]] == ["success"] * 2


def test_a_data_interval_upstream_pairs_by_its_firing(airflow):
    airflow.until(
        lambda: [run["state"] for run in airflow.runs("by_interval")] == ["success"] * 2, "the scheduled runs"
    )
    # Its logical dates are the 1st and the 2nd, so it fired on the 2nd and the 3rd.
    waiters = [Waiter(airflow, "on_interval", at=utc(f"2026-03-0{day}T08:00")) for day in (1, 3)]
    assert [waiter.verdict() for waiter in waiters] == ["failed", "success"]


def test_runs_are_matched_by_schedule_and_never_by_end_time(airflow):
    (failed,) = airflow.run("hourly", utc("2026-03-20T04:00"))
    airflow.api("PATCH", dag_path("hourly", failed), json={"state": "failed"})
    airflow.run("hourly", utc("2026-03-20T02:00"))
    waiter = Waiter(airflow, "on_hourly", at=utc("2026-03-20T04:10"))
    assert waiter.verdict("Upstream failed: hourly for 2026-03-20 03:00 (failed)") == "failed"
    links = airflow.api("GET", f"dags/on_hourly/dagRuns/{waiter.run_id}/taskInstances/deferred/links")["extra_links"]
    assert links["Upstream run"].startswith("/airflow/dags/hourly/runs/manual__")


def test_a_python_dag_waits_for_the_whole_day_of_an_hourly_pipeline(airflow):
    hours = [utc("2026-03-01T01:00") + timedelta(hours=n) for n in range(48) if n != 30]
    airflow.run("hourly", *hours)
    whole, gap = (Waiter(airflow, "python_down", day) for day in (1, 2))
    assert whole.verdict("Check 1 of 1: 24 of 24 ready") == "success"
    assert (
        gap.verdict("23 of 24 ready", "Not ready after 1 checks: hourly for 2026-03-02 06:00 (no run yet)") == "failed"
    )


def test_it_waits_for_its_own_date_and_then_passes(airflow):
    airflow.run("late", fire_of(1))
    airflow.pause("late")
    old, new, behind = Waiter(airflow, "on_late", 1), Waiter(airflow, "on_late", 10), Waiter(airflow, "behind_late", 10)
    assert old.verdict() == "success"
    new.waits("waiting  late   2026-03-10 00:00   no run yet, the DAG is paused")
    behind.waits()
    shown = airflow.hook.plugin("GET", "waiting", params={"dag": "behind_late"})["checkers"]
    assert [(row["awaits"][0]["dagId"], row["roots"][0]["dagId"], row["times"]) for row in shown] == [
        ("on_late", "late", 40)
    ] * 2
    airflow.pause("late", False)
    airflow.run("late", fire_of(10))
    assert [new.verdict(), behind.verdict()] == ["success"] * 2
    assert len(new.checks()[1]) <= 3  # the deferred one woke only when the run appeared and when it ended


def test_which_manual_runs_count(airflow):
    airflow.mark("fail", "manual", 1)
    airflow.run("manual", fire_of(1))
    airflow.mark("fail", "manual", 1, on=False)
    airflow.run("manual", fire_of(1, "09:00"), conf={"n": "1"})
    airflow.run("manual", fire_of(2), conf={"n": "2"})
    mended, changed = Waiter(airflow, "on_manual", 1), Waiter(airflow, "on_manual", 2)
    assert [mended.verdict(), changed.verdict("set a parameter")] == ["success", "failed"]


def test_a_manual_run_before_the_firing_releases_nobody(airflow):
    now = utcnow()
    if now.hour == 23 and now.minute >= 56:
        pytest.skip("today has no later minute to fire in")
    airflow.deploy("early", files(up("early", "59 23 * * *"), down("on_early", "early")))
    airflow.run("early", now)
    assert Waiter(airflow, "on_early", at=now).verdict("came early") == "failed"


def test_a_pipeline_that_waits_for_itself_passes_its_first_cycle(airflow):
    first, after_a_gap = Waiter(airflow, "own", 4), Waiter(airflow, "own", 7)
    assert [first.verdict("before its start date"), after_a_gap.verdict()] == ["success", "failed"]
    assert Waiter(airflow, "own", 5).verdict() == "success"


def test_a_failure_ends_the_first_check_and_is_named(airflow):
    airflow.mark("fail", "C", 1)
    airflow.run("A", fire_of(1))
    airflow.run("C", fire_of(1))
    waiters = [Waiter(airflow, dag_id, 1) for dag_id in ("on_abc", "on_nothing", "on_typo")]
    phrases = ["Upstream failed: C for 2026-03-01 00:00 (failed)", "no such DAG", "did you mean `transform`?"]
    for waiter, phrase in zip(waiters, phrases, strict=True):
        assert (waiter.verdict(phrase), waiter.checks()) == ("failed", [[1], [1]])


def test_a_retry_and_an_unfinished_mapping_wait(airflow):
    airflow.mark("fail", "retrying", 1)
    airflow.mark("hold", "mapped", 1)
    retrying, mapped = airflow.trigger("retrying", fire_of(1)), airflow.trigger("mapped", fire_of(1))
    airflow.until(lambda: airflow.states("retrying", retrying)["work"] == "up_for_retry", "the first failure", 60, 0.2)
    airflow.mark("fail", "retrying", 1, on=False)
    on_retrying = Waiter(airflow, "on_retrying", 1)
    airflow.until(
        lambda: [state for _, state in airflow.hook.run_tasks("mapped", mapped)].count("success") >= 2, "two parts"
    )
    on_mapped = Waiter(airflow, "on_mapped", 1)
    on_mapped.waits()
    airflow.mark("hold", "mapped", 1, on=False)
    assert [on_retrying.verdict("up_for_retry"), on_mapped.verdict()] == ["success"] * 2


def test_exactly_so_many_checks_whatever_the_delays(airflow):
    waiter, hasty = Waiter(airflow, "counting", 1), Waiter(airflow, "hasty", 1)
    waiter.waits()
    assert (hasty.verdict("Not ready after 3 checks"), hasty.checks()) == ("failed", [[1, 2, 3], [1, 3]])
    airflow.ended("counting", waiter.run_id)
    airflow.hook.clear_run("counting", waiter.run_id, None, only_failed=False)
    waiter.waits()
    time.sleep(5.5)  # Airflow fails a task that comes back before the scheduler has seen it leave
    scheduler = airflow.stack.processes["scheduler"]
    scheduler.send_signal(signal.SIGSTOP)
    time.sleep(19)  # longer than the nominal time-out of 3 x 6 s
    scheduler.send_signal(signal.SIGCONT)
    assert waiter.verdict("Not ready after 3 checks") == "failed"
    assert waiter.checks() == [[1, 2, 3] * 2, [1, 3] * 2]  # the trigger makes the second
    assert [task["try_number"] for task in airflow.hook.task_instances("counting", waiter.run_id)] == [2, 2]  # no retry


def test_a_retry_after_a_crash_goes_on_counting(airflow):
    run_id = airflow.trigger("crashing", fire_of(1, "08:00"))
    airflow.until(lambda: len(airflow.checks("crashing", run_id, "wait")) == 2, "two checks", 60, 0.1)
    time.sleep(0.7)  # it now waits out its interval inside the task
    (process,) = [
        p
        for p in airflow.stack.family("scheduler")
        if p.pid == next(airflow.hook.task_instances("crashing", run_id))["pid"]
    ]
    process.kill()
    assert (airflow.ended("crashing", run_id), airflow.checks("crashing", run_id, "wait")) == ("failed", [1, 2, 3, 4])
    assert next(airflow.hook.task_instances("crashing", run_id))["try_number"] == 2


def test_success_on_the_last_check_passes(airflow):
    waiter = Waiter(airflow, "counting", 2)
    airflow.until(lambda: waiter.checks()[0] == [1, 2], "two checks", 60, 0.1)
    airflow.stack.processes["scheduler"].send_signal(signal.SIGSTOP)
    run_id = airflow.trigger("counted", fire_of(2))
    airflow.api("PATCH", f"dags/counted/dagRuns/{run_id}", json={"state": "success"})
    airflow.stack.processes["scheduler"].send_signal(signal.SIGCONT)
    assert (waiter.verdict(), waiter.checks()[0]) == ("success", [1, 2, 3])


def test_a_partial_rerun_that_failed_is_no_success(airflow):
    (run_id,) = airflow.run("partial", fire_of(1))
    airflow.mark("fail", "partial", 1, task="b")
    airflow.hook.clear_run("partial", run_id, ["b"], only_failed=False)
    assert airflow.ended("partial", run_id) == "success"  # Airflow's own verdict
    assert Waiter(airflow, "on_partial", 1).verdict("`b` failed in a rerun") == "failed"


def test_a_skipped_activity(airflow):
    airflow.run("skips", fire_of(1))
    waiters = [Waiter(airflow, f"on_{way}", 1) for way in ("fail", "succeed", "skip")]
    assert [waiter.verdict() for waiter in waiters] == ["failed", "success", "skipped"]


def test_a_python_upstream_needs_no_stated_schedule(airflow):
    airflow.until(lambda: [run["state"] for run in airflow.runs("six_hourly")] == ["success"] * 7, "the scheduled runs")
    unstated, stated = Waiter(airflow, "on_six", 1), Waiter(airflow, "on_six_stated", 1)
    assert [unstated.verdict("4 of 4 ready"), stated.verdict("4 of 4 ready")] == ["success"] * 2


def test_an_upstream_in_another_airflow(airflow):
    """Project 456 is reached through REST, although it is this same Airflow."""
    _, second = airflow.run("456.far", utc("2026-03-01T12:00"), utc("2026-03-02T12:00"), conf={"n": "1"})
    airflow.mark("fail", "456.far", 2, task="b")
    airflow.hook.clear_run("456.far", second, ["b"], only_failed=False)
    waiter = Waiter(airflow, "on_far", 1)
    waiter.waits("2 of 4 ready")
    airflow.run("456.far", utc("2026-03-02T00:00"))
    assert [waiter.verdict("4 of 4 ready"), Waiter(airflow, "on_far", 2).verdict("456.far for 2026-03-02 11:00")] == [
        "success",
        "failed",
    ]
    assert airflow.stack.passwords["user"] not in airflow.log("on_far", waiter.run_id, "deferred")


def test_cycles_before_the_start_of_a_document_elsewhere_are_passed_over(airflow):
    airflow.until(lambda: [run["state"] for run in airflow.runs("456.young")] == ["success"] * 2, "the scheduled runs")
    assert Waiter(airflow, "on_young", 2).verdict("7 of 7 ready", "before its start date") == "success"


def test_an_upstream_behind_a_status_service(airflow):
    state = {"StatusAlias": "running"}
    with http_service(lambda path: (200, json.dumps(state))) as (url, seen):
        extra = json.dumps({"url_template": "/{name}/{activity}/${DATE}"})
        airflow.api(
            "POST",
            "connections",
            json={"connection_id": "service", "conn_type": "jm_status", "host": url, "extra": extra},
        )
        waiter = Waiter(airflow, "on_service", 1)
        waiter.waits("running")
        state["StatusAlias"] = "force_succeed"
        assert waiter.verdict() == "success"
    assert set(seen) == {("/jobs/load/2026-03-01", None)}
