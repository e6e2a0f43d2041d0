"""A deadline through a bad night: a retry, a failure, a pause, the repair, and a rerun after it was met."""

import json
import math
import shlex
from datetime import timedelta

import pytest

from airflow_jm_provider.core.cycles.times import DAY, HOUR, MINUTE, utcnow
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.hooks.airflow_api import dag_path
from tests.live.harness import idle, work
from tests.support import files, utc

MART = """
import pendulum
from airflow_jm_provider import CheckerSensor

with DAG("dl_mart", schedule="{cron}", start_date=pendulum.parse("{start}"), catchup=True, tags=["jm-deadline:1h"]):
    CheckerSensor(task_id="wait", pipelines=["dl_feed"], check_interval_in_seconds=6)
with DAG("dl_typo", schedule="0 2 * * *", start_date=pendulum.datetime(2999, 1, 1), tags=["jm-deadline:8am"]):
    pass
"""


def test_a_deadline_through_a_bad_night(airflow):
    # `dl_feed` has just fired and `dl_report` fires within the half hour, on the same day in this zone.
    fire = utcnow().replace(second=0, microsecond=0)
    zone = "UTC" if fire.hour < 23 else "-01:00"
    local, start = fire - HOUR * (zone != "UTC"), (fire - 3 * DAY - MINUTE).isoformat()
    trigger, day = {"startDate": start, "catchup": True, "timezone": zone}, (local - DAY).day
    later = local + 30 * MINUTE
    retried = work(retryPolicy={"maxRetries": 1, "minRetryIntervalMillis": 2 * 3600_000})
    feed = idle("dl_feed", f"{local.minute} {local.hour} * * *", [retried], trigger=trigger, owner="ingest")
    report = idle("dl_report", f"{later.minute} {later.hour} * * *", waits=["dl_mart"], trigger=trigger, deadline="1h")
    mart = MART.format(cron=f"{local.minute} {local.hour} * * *", start=(fire - 3 * DAY - MINUTE).isoformat())
    mart = mart.replace('"), catchup', '").in_timezone("Etc/GMT+1"), catchup') if zone != "UTC" else mart

    def deadline(name, fired):
        rows = airflow.hook.plugin("GET", "deadlines", params={"dag": name, "paths": True})["deadlines"]
        return next(row for row in rows if utc(row["fireTime"]) == fired)

    def until(what, holds, name="dl_report", fired=fire + 30 * MINUTE):
        return airflow.until(lambda: holds(row := deadline(name, fired)) and row, what, 90, 0.5)

    airflow.mark("hold", "dl_feed", day)
    airflow.deploy("deadlines", {**files(feed, report), "load.py": mart})
    row = until("three days of history", lambda row: row["estimate"])
    assert (row["state"], row["runId"], row["cause"]) == ("onTime", None, None), row["reason"]
    assert 50 * 60 < row["slackSeconds"] <= 3600 and utc(row["deadline"]) == fire + 90 * MINUTE

    airflow.mark("fail", "dl_feed", day)
    airflow.mark("hold", "dl_feed", day, on=False)
    row = until("the retry to be a risk", lambda row: row["state"] == "atRisk")
    identity = row["cause"]["id"]
    assert (row["cause"]["dagId"], row["cause"]["kind"], row["cause"]["owners"]) == ("dl_feed", "slow", ["ingest"])
    assert abs(utc(row["estimate"]) - utcnow() - 2 * HOUR) < 5 * MINUTE
    assert [leg["dagId"] for leg in row["path"]] == ["dl_feed", "dl_mart", "dl_report"]

    run = dag_path("dl_feed", row["cause"]["runId"])
    airflow.api("PATCH", f"{run}/taskInstances/work", json={"new_state": "failed"})
    airflow.until(lambda: airflow.runs("dl_mart")[-1]["state"] == "failed", "the checker to fail", 60, 0.5)
    done = airflow.command("airflow-jm", "deadlines", "dl_report")
    print(done.stdout)
    assert done.returncode == 1 and "dl_feed (failed)" in done.stdout and "in time if mended by" in done.stdout
    row = deadline("dl_report", fire + 30 * MINUTE)
    assert (row["causeIds"], row["estimate"]) == ([identity], None)

    airflow.mark("fail", "dl_feed", day, on=False)
    done = airflow.command(*shlex.split(row["cause"]["repair"]["command"]), "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    assert deadline("dl_report", fire + 30 * MINUTE)["state"] == "onTime"
    assert deadline("dl_mart", fire)["done"]

    airflow.pause("dl_report")
    data = json.loads(airflow.command("airflow-jm", "deadlines", "-o", "json").stdout)
    assert "dl_report@paused" in [cause["id"] for cause in data["causes"]]
    assert any("`dl_typo` is not watched: `8am` is not a deadline" in error for error in data["errors"])
    with pytest.raises(JmError, match="`dl_feed` has no deadline"):
        deadline("dl_feed", fire)

    # Given a deadline that it has just met, the feed stays on time when it is triggered or cleared afterwards.
    met = airflow.runs("dl_feed")[-1]
    seconds = math.ceil((utc(met["end_date"].replace("Z", "+00:00")) - fire).total_seconds())
    feed["spec"]["deadline"] = f"{seconds}s"
    airflow.deploy("deadlines", files(feed, report))
    [extra] = airflow.run("dl_feed", fire + timedelta(seconds=1))
    row = deadline("dl_feed", fire)
    assert (row["runId"], row["state"]) == (extra, "onTime")
    airflow.api("DELETE", dag_path("dl_feed", extra))
    airflow.hook.clear_run("dl_feed", met["dag_run_id"])
    assert deadline("dl_feed", fire)["state"] == "onTime"
    airflow.ended("dl_feed", met["dag_run_id"])
    row = deadline("dl_feed", fire)
    assert row["state"] == "onTime" and utc(row["estimate"]) <= fire + timedelta(seconds=seconds)
    # The other tests of this Airflow must find no deadline.
    del feed["spec"]["deadline"], report["spec"]["deadline"]
    airflow.deploy("deadlines", files(feed, report))
