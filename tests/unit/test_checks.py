"""The verdict over runs held in memory. tests/live shows the same rules on a real Airflow."""

from datetime import timedelta
from itertools import permutations

import pytest

from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.remote_projects import parse_project_connections
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.airflow_source import AirflowSource, DagFacts
from airflow_jm_provider.core.checks.check import Upstream, check
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.tally import checks_made, pauses_are_due
from airflow_jm_provider.core.cycles.offsets import Offsets
from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.errors import JmError
from tests.support import utc

DAILY = cron_schedule("0 8 * * *", "UTC")
NOW = utc("2026-03-10T08:00")


def run(at, state="success", kind="scheduled", started=None, interval=None, **rest):
    fire = utc(f"2026-{at}")
    logical = fire - (interval or timedelta())
    return Run.of(at, state, kind, logical, (logical, fire), started=utc(f"2026-{started or at}"), **rest)


class Runs(AirflowSource):
    def __init__(self, runs, cron="0 2 * * *", tasks=None, facts=None, start=None):
        self.runs, self.cron, self.tasks, self.start = runs, cron, tasks or {}, start
        self.dag, self.reads = facts or DagFacts(paused=False), 0

    def upstream(self, wait):
        timing = self.cron and Timing(cron_schedule(self.cron, "UTC"), self.start, parameters={"n": "1"})
        return timing and Upstream(timing, is_document=True, is_self=wait.dag_id == "self")

    def facts(self, dag_id):
        return self.dag

    def runs_before(self, dag_id, moment):
        for each in sorted(self.runs, key=lambda run: run.logical_date, reverse=True):
            if each.logical_date < moment:
                self.reads += 1
                yield each

    def task_states(self, dag_id, run_ids, activity):
        return self.tasks

    def hidden_failure(self, dag_id, run):
        return None

    def signal(self, dag_id, activity):
        return None

    def url(self, dag_id, run_id):
        return ""


def outcome(source, down=DAILY, fire=NOW, dag_id="up", **wait):
    return check(down, fire, [Wait("c", dag_id, **wait)], lambda _: source).outcome.value


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([], "waiting"),
        ([run("03-09T02:00"), run("03-11T02:00")], "waiting"),
        ([run("03-10T03:30")], "ready"),
        ([run("03-10T02:00", "running")], "waiting"),
        ([run("03-10T02:00", "failed")], "failed"),
        ([run("03-10T02:00", "failed"), run("03-10T05:00", kind="manual")], "ready"),
        ([run("03-10T02:00"), run("03-10T05:00", "failed", "manual")], "failed"),
        ([run("03-10T02:00", started="03-10T06:00"), run("03-10T05:00", "failed", "manual")], "ready"),
        ([run("03-10T02:00"), run("03-10T05:00", "running", "manual")], "waiting"),
        ([run("03-10T00:30", kind="manual")], "waiting"),
        ([run("03-10T05:00", kind="manual", conf={"n": 2})], "waiting"),
        ([run("03-10T05:00", kind="manual", conf={"n": 1, "note": "x"})], "ready"),
        ([run("03-10T02:00"), run("03-10T05:00", "failed", "manual", conf={"n": 2})], "ready"),
    ],
)
def test_which_run_decides(runs, expected):
    assert outcome(Runs(runs)) == expected


@pytest.mark.parametrize(
    ("instances", "on_skipped", "expected"),
    [
        (["success", "success"], "fail", "ready"),
        (["success", "success", None], "fail", "waiting"),
        (["success", "removed"], "fail", "ready"),
        (["running", "upstream_failed"], "fail", "failed"),
        (["up_for_retry"], "fail", "waiting"),
        (["removed"], "fail", "failed"),
        ([], "fail", "waiting"),
        (["skipped"], "fail", "failed"),
        (["skipped"], "succeed", "ready"),
        (["success", "skipped"], "skip", "skipped"),
    ],
)
def test_an_activity_of_a_running_run(instances, on_skipped, expected):
    source = Runs([run("03-10T02:00", "running")], tasks={"03-10T02:00": instances})
    assert outcome(source, activity="a", on_skipped=on_skipped) == expected


def test_an_activity_missing_from_a_finished_run_fails_unless_it_is_a_younger_node():
    source = Runs([run("03-10T02:00")])
    assert [outcome(source, activity="a"), outcome(source, activity="a", days=1)] == ["failed", "ready"]


def test_a_failure_decides_in_any_order_and_is_named():
    sources = {"A": Runs([run("03-10T02:00")]), "B": Runs([]), "C": Runs([run("03-10T02:00", "failed")])}
    for order in permutations(sources):
        verdict = check(DAILY, NOW, [Wait("c", name) for name in order], lambda wait: sources[wait.dag_id])
        assert verdict.culprits == "C for 2026-03-09 00:00 (failed)"
    assert verdict.table(3, 120, NOW) == [
        "Check 3 of 120: 1 of 3 ready, next check at 08:00",
        "  failed   C   2026-03-09 00:00   failed",
        "  waiting  B   2026-03-09 00:00   no run yet",
    ]


def test_cycles_before_the_start_date():
    week, yesterday = Offsets.of("INTERVAL", [-6, 0]), Offsets.of("SET", [-1])
    fresh = Runs([run("03-10T02:00")], start=utc("2026-03-10"))
    assert outcome(fresh, offsets=week) == "ready"
    assert outcome(fresh, offsets=yesterday) == "waiting"  # nothing else would be checked
    assert outcome(fresh, dag_id="self", offsets=yesterday) == "ready"
    assert (
        outcome(Runs([run("03-10T02:00"), run("03-08T02:00", "failed")], start=fresh.start), offsets=week) == "failed"
    )
    assert outcome(Runs([run("03-10T02:00")]), offsets=week) == "waiting"


def test_without_a_start_date_a_pipelines_own_past_starts_at_its_first_run():
    own = {"dag_id": "self", "offsets": Offsets.of("SET", [-1])}
    assert [outcome(Runs(runs), **own) for runs in ([], [run("03-07T02:00")])] == ["ready", "waiting"]


def test_the_cost_does_not_grow_with_history():
    history = [run(f"{month:02}-{day:02}T02:00") for month in range(1, 13) for day in range(1, 29)]
    source = Runs(history)
    assert outcome(source, offsets=Offsets.of("SET", [-40, 0])) == "waiting"
    assert source.reads <= 4


def test_an_upstream_of_unknown_schedule():
    day = timedelta(days=1)
    assert outcome(Runs([run("03-09T02:00", interval=day), run("03-10T02:00", interval=day)], None)) == "ready"
    assert outcome(Runs([run("03-09T02:00", interval=day), run("03-11T02:00", interval=day)], None)) == "waiting"
    assert outcome(Runs([run("03-09T02:00"), run("03-10T02:00"), run("03-10T03:30")], None)) == "ready"
    early = Runs([run("03-10T00:30", kind="manual")], None, facts=DagFacts(False, utc("2026-03-10T02:00")))
    assert outcome(early) == "waiting"
    weekly, tuesday = cron_schedule("0 8 * * 2", "UTC"), [run("03-02T02:00", "failed"), run("03-09T02:00")]
    assert outcome(Runs(tuesday, None), weekly) == "ready"


@pytest.mark.parametrize(
    ("times", "pace"),
    [(["03-09T22:10", "03-09T23:10", "03-10T00:10"], "more"), (["02-18T02:00", "02-25T02:00", "03-04T02:00"], "less")],
)
def test_runs_that_contradict_the_assumed_schedule_ask_for_it(times, pace):
    with pytest.raises(JmError, match=f"runs {pace} often; state its schedule"):
        outcome(Runs([run(time) for time in times], None))


def test_a_count_goes_on_over_a_retry_and_starts_again_after_a_clear():
    tally = {"attempt": 2, "checks": 1, "times": 5, "interval": 60, "checkedAt": NOW.isoformat(), "deferred": False}
    later = NOW + timedelta(seconds=130)
    assert [checks_made(tally, 2, later), checks_made(tally, 3, later), checks_made({}, 0, later)] == [1, 0, 0]
    deferred = {**tally, "deferred": True}
    assert [checks_made(deferred, 2, later), checks_made(deferred, 2, later + timedelta(days=1))] == [3, 4]


def test_pauses_are_read_at_first_then_every_few_minutes_and_always_while_one_lasts(mocker):
    tally = {"attempt": 2, "nonePausedAt": NOW.isoformat()}
    soon, late = NOW + timedelta(minutes=4), NOW + timedelta(minutes=5)
    asked = [({}, 2, soon), (tally, 3, soon), (tally, 2, late), ({**tally, "nonePausedAt": None}, 2, soon)]
    assert all(pauses_are_due(*case) for case in asked) and not pauses_are_due(tally, 2, soon)
    source = Runs([], facts=DagFacts(paused=True))
    facts = mocker.spy(source, "facts")
    for pauses, status in ((False, "no run yet"), (True, "no run yet, the DAG is paused")):
        verdict = check(DAILY, NOW, [Wait("c", "up")], lambda _: source, pauses)
        assert (verdict.observations[0].status, facts.called) == (status, pauses)


def test_project_connections():
    assert parse_project_connections('{"456": "other"}') == parse_project_connections("456=other") == {456: "other"}
    with pytest.raises(JmError, match="project_connections"):
        parse_project_connections("retail=other")
