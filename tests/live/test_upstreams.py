"""What a checker learns of an upstream: its real schedule, and whether its cycle can still come."""

import json
import subprocess
import sys
import time
from datetime import timedelta

import pytest

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.check import check
from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.hooks.airflow_api import dag_path
from airflow_jm_provider.hooks.remote import RemoteSource
from tests.live.harness import NO_MORE, fire_of, work
from tests.live.test_checker import Waiter, activity, down, in_project, up
from tests.support import files, utc, write

PYTHON = """
    from datetime import datetime, timedelta
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.empty import EmptyOperator

    march = {"start_date": datetime(2026, 3, 1), "end_date": datetime(2026, 3, 31)}
    for name in ("evening", "456.evening"):
        with DAG(name, schedule="0 20 * * *", params={"n": 1, "m": "a"}, **march):
            EmptyOperator(task_id="work")
    # The start is on another weekday than today, whenever this runs.
    start = datetime(2026, 1, 5 if datetime.utcnow().weekday() in (2, 3, 4) else 8)
    with DAG("weekly_delta", schedule=timedelta(days=7), start_date=start):
        BashOperator(task_id="work", bash_command="echo business date {{ macros.jm.date() }}")
"""
LONE_DAG = """
    from datetime import datetime
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG

    with DAG("{}", schedule="0 2 * * *", start_date=datetime(2026, 3, 1), end_date=datetime(2026, 3, 31)):
        EmptyOperator(task_id="work")
"""
PATIENT = {"maxCheckTimes": 40}
SINCE_JANUARY = {"startDate": "2026-01-01"}


@pytest.fixture(scope="module", autouse=True)
def deployed(airflow):
    shanghai = {**NO_MORE, "timezone": "Asia/Shanghai"}
    evening = [{"dagId": "evening"}, {"dagId": "evening", "cronExpression": "0 * * * *"}]
    documents = [
        down("on_evening", *evening, {"name": "evening", "projectId": 456}, trigger=shanghai),
        down("on_delta", {"dagId": "weekly_delta"}, cron="0 0 * * *", trigger={**NO_MORE, "frequency": "weekly"}),
        *(up("skipped", activities=[work()], trigger=SINCE_JANUARY), down("on_skipped", "skipped", **PATIENT)),
        in_project(456, up("lapsed", trigger=SINCE_JANUARY)),
        down("on_far_skipped", {"name": "lapsed", "projectId": 456}, **PATIENT),
        *(up("swapped", activities=[work()]), down("on_swapped", "swapped", **PATIENT)),
        down("on_swapped_task", activity("swapped", "work"), **PATIENT),
        up("wide", "0 * * * *", [work("a", command="true"), work("b", "a", command="true")]),
        down("on_wide", "wide"),
        down("on_wide_task", activity("wide", "a")),
        *(up(name, "0 */12 * * *") for name in ("doc_gone", "doc_moved", "doc_broken")),
        *(down(f"on_{name}", name, **PATIENT) for name in ("doc_gone", "doc_moved", "doc_broken")),
        *(down(f"on_{name}", {"dagId": name}, **PATIENT) for name in ("py_gone", "py_moved")),
    ]
    lone = {f"{name}.py": LONE_DAG.format(name) for name in ("py_gone", "py_moved")}
    airflow.deploy("upstreams", {**files(*documents), **lone, "load.py": PYTHON})
    airflow.until(lambda: airflow.api("GET", "dags", params={"dag_id_pattern": "py_moved"})["total_entries"] == 2, "it")


def explained(airflow, dag_id, at):
    awaits = airflow.hook.plugin("GET", "explain", params={"dag": dag_id, "at": at.isoformat()})["awaits"]
    return {utc(row["fireTime"]) for row in awaits if not row["dagId"].startswith("456.")}


def test_the_checker_and_the_planner_reach_the_same_run_of_a_python_dag(airflow):
    for dag_id in ("evening", "456.evening"):
        airflow.run(dag_id, utc("2026-03-09T20:00"), conf={"n": 1, "m": "a"})
        airflow.run(dag_id, utc("2026-03-10T20:00"), conf={"n": 2})
    ninth, tenth = (utc(f"2026-03-{day:02}T08:00+08:00") for day in (9, 10))
    ready, changed = (Waiter(airflow, "on_evening", at=at) for at in (ninth, tenth))
    assert [explained(airflow, "on_evening", at) for at in (ninth, tenth)] == [
        {utc("2026-03-09T20:00")},
        {utc("2026-03-10T20:00")},
    ]
    assert ready.verdict("3 of 3 ready") == "success"
    assert changed.verdict("0 of 3 ready", "evening for 2026-03-09 00:00 (only a manual run") == "failed"


def test_a_timedelta_lies_where_airflow_fires_it(airflow):
    (run,) = airflow.until(lambda: airflow.runs("weekly_delta"), "the scheduled run")
    fire = utc(run["logical_date"].replace("Z", "+00:00"))
    assert airflow.ended("weekly_delta", run["dag_run_id"]) == "success"
    assert explained(airflow, "on_delta", fire) == {fire}
    yesterday = fire.date().fromordinal(fire.toordinal() - 1)
    assert f"business date {yesterday}" in airflow.log("weekly_delta", run["dag_run_id"], "work")
    assert Waiter(airflow, "on_delta", at=fire).verdict(f"weekly_delta   {yesterday} 00:00   succeeded") == "success"


def test_an_airflow_without_this_provider_is_read_from_what_rest_shows(airflow, mocker):
    """It is this Airflow with the tags taken out of its replies."""
    hook = airflow.login("viewer")
    api = hook.api
    mocker.patch.object(hook, "api", lambda *arguments, **options: {**api(*arguments, **options), "tags": []})
    airflow.run("evening", utc("2026-03-20T20:00"), conf={"n": 1})
    (run,) = airflow.until(lambda: airflow.runs("weekly_delta"), "the scheduled run")
    airflow.ended("weekly_delta", run["dag_run_id"])
    for dag_id, schedule, at in [
        ("evening", cron_schedule("0 8 * * *", "Asia/Shanghai"), utc("2026-03-20T00:00")),
        ("weekly_delta", cron_schedule("0 0 * * *", "UTC", "weekly"), utc(run["logical_date"][:10])),
    ]:
        (seen,) = check(schedule, at, [Wait("c", dag_id, cron="5 * * * *")], lambda _: RemoteSource(hook)).observations
        assert (seen.status, seen.fire.date()) == ("succeeded", at.date())


def test_a_cycle_that_the_scheduler_passed_over_fails_at_once_unless_a_backfill_may_make_it(airflow):
    for dag_id in ("skipped", "456.lapsed"):
        airflow.until(lambda d=dag_id: [run["state"] for run in airflow.runs(d)] == ["success"], "the latest firing")
    near, far = Waiter(airflow, "on_skipped", 1), Waiter(airflow, "on_far_skipped", 1)
    command = "To fill it: airflow-jm repair on_skipped --from 2026-03-01 --to 2026-03-01"
    assert (near.verdict("the scheduler passed over it", command), near.checks()) == ("failed", [[1], [1]])
    assert (far.verdict("run that cycle in the Airflow of `jm_default`"), far.checks()) == ("failed", [[1], [1]])
    airflow.mark("hold", "skipped", 4)
    backfill = airflow.backfill("skipped", 4, 5)
    airflow.started("skipped", 4)
    planned = Waiter(airflow, "on_skipped", 5)
    planned.says("a backfill may make it")
    airflow.mark("hold", "skipped", 4, on=False)
    assert (airflow.outcome(backfill), planned.verdict()) == ("success", "success")


def test_a_deferred_checker_notices_a_run_that_ends_as_another_is_cleared(airflow):
    (other,) = airflow.run("swapped", fire_of(1))
    airflow.mark("hold", "swapped", 1, 2)
    airflow.trigger("swapped", fire_of(2))
    airflow.started("swapped", 2)
    waiters = [Waiter(airflow, dag_id, 2) for dag_id in ("on_swapped", "on_swapped_task")]
    for waiter in waiters:
        waiter.waits("running")
    time.sleep(6.5 - time.time() % 6)  # just after a poll, so that both changes fall before the next
    airflow.mark("hold", "swapped", 2, on=False)
    airflow.hook.clear_run("swapped", other, None, only_failed=False)
    assert [waiter.verdict() for waiter in waiters] == ["success"] * 2
    assert all(len(waiter.checks()[1]) == 2 and waiter.checks()[1][1] < 10 for waiter in waiters)
    airflow.mark("hold", "swapped", 1, on=False)


def test_a_deleted_upstream_fails_what_is_to_come_and_a_moved_or_broken_one_does_not(airflow):
    airflow.run("doc_gone", utc("2026-03-01T12:00"), utc("2026-03-02T00:00"))
    airflow.run("py_gone", fire_of(1))
    doomed = [Waiter(airflow, dag_id, 2) for dag_id in ("on_doc_gone", "on_py_gone")]
    moved, broken, py_moved = (Waiter(airflow, f"on_{name}", 2) for name in ("doc_moved", "doc_broken", "py_moved"))
    doomed[0].waits("To fill it: airflow-jm repair on_doc_gone --from 2026-03-02 --to 2026-03-02")
    folder = airflow.stack.dags / "upstreams"
    write(folder / "elsewhere", {})
    (folder / "doc_moved.pipeline.yml").rename(folder / "elsewhere/renamed.pipeline.yml")
    (folder / "py_moved.py").rename(folder / "elsewhere/renamed.py")
    (folder / "doc_gone.pipeline.yml").unlink()
    (folder / "py_gone.py").unlink()
    airflow.deploy("upstreams", {"doc_broken.pipeline.yml": "metadata: {name: doc_broken}\nspec: [", "load.py": PYTHON})
    done = [Waiter(airflow, dag_id, 1) for dag_id in ("on_doc_gone", "on_py_gone")]
    assert [done[0].verdict("2 of 2 ready"), done[1].verdict()] == ["success"] * 2
    assert [waiter.verdict("deleted: no file defines it") for waiter in doomed] == ["failed"] * 2
    assert "its document is broken, at doc_broken" in airflow.log("on_doc_broken", broken.run_id, "rescheduled")
    airflow.deploy("upstreams", {**files(up("doc_broken", "0 */12 * * *")), "load.py": PYTHON})
    airflow.until(lambda: not airflow.api("GET", "dags/doc_broken")["is_stale"], "the mended document")
    for dag_id in ("doc_moved", "doc_broken"):
        airflow.run(dag_id, utc("2026-03-02T12:00"), utc("2026-03-03T00:00"))
    airflow.run("py_moved", fire_of(2))
    assert [waiter.verdict() for waiter in (moved, broken, py_moved)] == ["success"] * 3


def test_counting_a_wide_wait_misses_no_failure(airflow):
    def set_state(run_id, task, state):
        body = {"new_state": state, "include_downstream": False}
        airflow.api("PATCH", f"{dag_path('wide', run_id)}/taskInstances/{task}", json=body)

    def green(at, run_id=None):
        run_id = airflow.trigger("wide", at, dag_run_id=run_id)
        for task in "ab":
            set_state(run_id, task, "success")
        airflow.api("PATCH", dag_path("wide", run_id), json={"state": "success"})
        return run_id

    def verdicts(*phrases):
        waiters = [Waiter(airflow, dag_id, at=next(times)) for dag_id in ("on_wide", "on_wide_task")]
        return [waiter.verdict(*phrases) for waiter in waiters]

    times = (fire_of(1, "08:00") + timedelta(minutes=n) for n in range(9))
    hours = [utc("2026-03-01T01:00") + timedelta(hours=n) for n in range(24)]
    airflow.pause("wide")
    for hour in hours:
        green(hour, f"jm__{hour.isoformat()}")
    later = green(hours[5] + timedelta(minutes=30))
    assert verdicts("24 of 24 ready") == ["success"] * 2
    set_state(later, "a", "failed")
    airflow.api("PATCH", dag_path("wide", later), json={"state": "failed"})
    assert verdicts("23 of 24 ready", "for 2026-03-01 05:00") == ["failed"] * 2


def test_doctor_tells_a_url_without_its_prefix_from_a_wrong_password(airflow):
    def doctor(url, password):
        connection = {"conn_type": "jm", "host": url, "login": "user", "password": password}
        environment = {**airflow.stack.environment, "AIRFLOW_CONN_JM_DEFAULT": json.dumps(connection)}
        command = [sys.executable, "-m", "airflow_jm_provider", "doctor"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120).stdout

    bare = airflow.stack.url.removesuffix("/airflow")
    said = doctor(bare, airflow.stack.passwords["user"])
    assert f"at {bare}; check that URL" in said and f"stores {airflow.stack.url}" in said, said
    assert "its user or password is rejected" in doctor(airflow.stack.url, "wrong")
