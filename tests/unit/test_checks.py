"""The verdict over runs held in memory. tests/live shows the same rules on a real Airflow."""

from datetime import timedelta
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_jm_provider.core.catalog.notice import Notice, pack_defaults
from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.remote_projects import parse_project_connections
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.airflow_runs import DELETED, MISSING, DagFacts
from airflow_jm_provider.core.checks.airflow_source import AirflowSource
from airflow_jm_provider.core.checks.check import Upstream, check
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.checks.tally import checks_made, needs_pause_check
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
    """A document with this cron, or with none, whatever the facts say."""

    def __init__(self, runs, cron="0 2 * * *", tasks=None, facts=None, start=None, **timing):
        self.runs, self.cron, self.tasks, self.start, self.rest = runs, cron, tasks or {}, start, timing
        self.dag, self.reads = facts or DagFacts(paused=False, notice=Notice()), 0
        self.fault, self.backfill = None, False

    def upstream(self, wait):
        if not self.cron:
            return super().upstream(wait)
        timing = Timing(cron_schedule(self.cron, "UTC"), self.start, parameters={"n": "1"}, **self.rest)
        return Upstream(timing, is_document=True, is_self=wait.dag_id == "self", definition_read=True)

    def facts(self, dag_id):
        return self.dag

    def runs_before(self, dag_id, moment):
        for each in sorted(self.runs, key=lambda run: run.logical_date, reverse=True):
            if each.logical_date < moment:
                self.reads += 1
                yield each

    def task_states(self, dag_id, run_ids, activity):
        return self.tasks

    def instances(self, dag_id, run):
        return []

    def runs_not_in(self, dag_id, run_ids, ready):
        return []

    def trouble(self, dag_id, overdue):
        return self.fault

    def in_backfill(self, dag_id):
        return self.backfill

    def url(self, dag_id, run_id):
        return ""


def python_dag(runs, next_run=None, paused=False, **notice):
    return Runs(runs, None, facts=DagFacts(paused, next_run and utc(f"2026-{next_run}"), Notice(**notice)))


def row(source, down=DAILY, fire=NOW, now=NOW, **wait):
    return check(down, fire, [Wait("c", "up", **wait)], lambda _: source, now=now).observations[0]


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
        (["removed"], "fail", "waiting"),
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
        assert verdict.explanation == "C for 2026-03-09 00:00 (failed)"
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


def test_a_python_upstream_is_read_by_its_own_schedule_whatever_the_dependency_states():
    shanghai, runs = cron_schedule("0 8 * * *", "Asia/Shanghai"), [run("03-09T20:00"), run("03-10T20:00", "failed")]
    for stated in ({}, {"cron": "0 * * * *", "timezone": "Asia/Tokyo"}):
        seen = row(python_dag(runs, cron="0 20 * * *"), shanghai, utc("2026-03-10T00:00"), **stated)
        assert (seen.run_id, str(seen.business_time.date())) == ("03-10T20:00", "2026-03-09")
    day = timedelta(days=1)
    by_interval = [run("03-09T02:00", interval=day), run("03-11T02:00", interval=day)]
    assert outcome(python_dag(by_interval, cron="0 2 * * *", interval="cycle")) == "waiting"
    assert outcome(python_dag([run("03-10T00:30", kind="manual")], cron="0 2 * * *")) == "waiting"


@pytest.mark.parametrize(
    ("defaults", "conf", "expected"),
    [
        ({"n": 1, "m": {"a": 1, "b": 2}}, {"n": "1", "m": {"b": 2, "a": 1}}, "ready"),
        ({"n": 1, "m": 2}, {"n": 1}, "ready"),
        ({"n": 1, "m": 2}, {"n": 2}, "waiting"),
        ({}, {"n": 1}, "waiting"),
    ],
)
def test_a_manual_run_of_a_python_dag_counts_if_it_changes_no_default(defaults, conf, expected):
    runs = [run("03-10T05:00", kind="manual", conf=conf)]
    assert outcome(python_dag(runs, cron="0 2 * * *", params=pack_defaults(defaults))) == expected


class Counted(Runs):
    counts_cheaply = True

    def runs_not_in(self, dag_id, run_ids, ready):
        return set(run_ids) - {each.run_id for each in self.runs if each.state == "success"}

    def doubtful_dates(self, dag_id, start, end, activity, sample_run):
        return [each.logical_date for each in self.runs if each.state != "success" and start <= each.logical_date < end]


@given(
    st.sampled_from([timedelta(), timedelta(hours=3), "cycle"]),
    st.dictionaries(st.integers(0, 27), st.sampled_from(["failed", "running", None]), max_size=3),
    st.dictionaries(st.integers(0, 27), st.sampled_from(["failed", "running", "success"]), max_size=3),
)
def test_counting_a_wide_wait_gives_the_answers_of_reading_it(interval, exceptions, manual):
    runs, length = [], timedelta(hours=1) if interval == "cycle" else interval
    for n in range(28):
        fire = utc("2026-03-08T23:00") + timedelta(hours=n)
        if state := exceptions.get(n, "success"):
            runs.append(Run(f"scheduled__{fire.isoformat()}", state, fire - length, fire, started=fire))
        if n in manual:
            later = fire + timedelta(minutes=20)
            runs.append(Run(f"manual{n}", manual[n], later, later, regular=False, started=later))
    sources = [kind(runs, "0 * * * *", interval=interval) for kind in (Runs, Counted)]
    read, counted = (check(DAILY, NOW, [Wait("c", "up")], lambda _, s=source: s, now=NOW) for source in sources)
    assert [(o.fire, o.outcome) for o in counted.observations] == [(o.fire, o.outcome) for o in read.observations]
    assert exceptions or manual or sources[1].reads == 0


def test_a_notice_survives_its_tags():
    notice = Notice(
        cron="0 1 * * * and 30 9 * * 1-5", tz="+08:00", params=pack_defaults({f"p{n}": n for n in range(200)})
    )
    assert Notice.of_tags(["jm", *sorted(notice.tags()), "other"]) == notice
    assert max(map(len, notice.tags())) <= 100 and len(notice.defaults) == 200
    assert Notice.of_tags(["jm"]) is None


def test_an_upstream_with_no_schedule_runs_as_often_as_its_downstream_unless_its_runs_deny_it():
    weekly, manual = cron_schedule("0 8 * * 2", "UTC"), {"kind": "manual"}
    assert (
        outcome(python_dag([run("03-02T02:00", "failed", **manual), run("03-09T02:00", **manual)]), weekly) == "ready"
    )
    hourly = python_dag([run(time, **manual) for time in ("03-09T22:10", "03-09T23:10", "03-10T00:10")])
    with pytest.raises(JmError, match="runs more often; state its schedule"):
        outcome(hourly)


def test_a_schedule_that_cannot_be_read_is_not_guessed():
    custom = python_dag([run("03-10T02:00")], custom="Workdays")
    with pytest.raises(JmError, match=r"\(Workdays\) cannot be read; state it"):
        outcome(custom)
    assert outcome(custom, cron="0 2 * * 1-5") == "ready"
    assert "has not parsed it" in row(Runs([run("03-10T02:00")], None, facts=DagFacts(False))).status


def test_a_deleted_upstream_fails_only_a_cycle_that_was_still_to_come():
    for runs, fault, expected in [
        ([], DELETED, "failed"),
        ([run("03-10T02:00", "queued")], DELETED, "failed"),
        ([run("03-10T02:00")], DELETED, "ready"),
        ([], MISSING, "waiting"),
    ]:
        source = python_dag(runs, cron="0 2 * * *")
        source.fault = fault
        assert outcome(source) == expected


LATER = utc("2026-03-12T08:00")
OWED = {"cron": "0 2 * * *", "start": "2026-03-01T00:00+00:00", "next_run": "03-13T02:00"}


@pytest.mark.parametrize(
    ("runs", "facts", "now", "expected"),
    [
        ([], {}, LATER, "failed"),
        ([run("03-10T05:00", kind="manual", conf={"n": 2})], {}, LATER, "failed"),
        ([], {"next_run": "03-11T02:00"}, LATER, "failed"),  # its max_active_runs is full, and a later one is due
        ([], {"interval": "cycle", "next_run": "03-10T02:00"}, LATER, "failed"),
        ([run("03-05T02:00")], {"start": ""}, LATER, "failed"),
        ([], {"next_run": "03-10T02:00"}, LATER, "waits"),  # the scheduler lags
        ([], {"interval": "cycle", "next_run": "03-09T02:00"}, LATER, "waits"),
        ([], {"next_run": "03-11T02:00"}, NOW, "waits"),  # the latest firing is made again if its run was deleted
        ([], {}, utc("2026-03-10T01:00"), "waits"),
        ([], {"catchup": "yes", "next_run": "03-04T02:00"}, LATER, "waits"),
        ([], {"catchup": "yes"}, LATER, "advises"),
        ([], {"paused": True}, LATER, "advises"),
        ([], {"next_run": None}, LATER, "advises"),
        ([run("03-12T02:00")], {"start": ""}, LATER, "advises"),  # before its first run
        ([], {"start": "2999-01-01T00:00+00:00", "document": "inside"}, LATER, "advises"),
        ([], {"end": "2026-03-02T00:00+00:00", "document": "inside"}, LATER, "advises"),
        ([], {"cron": "", "document": "inside"}, LATER, "advises"),
        ([], {"start": "2999-01-01T00:00+00:00"}, LATER, "waits"),  # a Python DAG's run would get no tasks
    ],
)
def test_only_a_cycle_that_the_scheduler_owed_and_passed_over_fails(runs, facts, now, expected):
    seen = row(python_dag(runs, **{**OWED, **facts}), now=now)
    names = {("failed", True): "failed", ("waiting", True): "advises", ("waiting", False): "waits"}
    assert names[seen.outcome.value, seen.unscheduled] == expected


def test_a_cycle_that_a_backfill_may_make_or_just_made_is_not_passed_over(mocker):
    source = python_dag([], **OWED)
    source.backfill = True
    assert row(source, now=LATER).status == "no run yet; a backfill may make it"
    mocker.patch.object(source, "in_backfill", lambda _: source.runs.append(run("03-10T02:00")))
    assert row(source, now=LATER).status == "succeeded"


def test_an_edit_that_airflow_has_not_parsed_passes_nothing_over():
    weekly = DagFacts(False, utc("2026-03-16T02:00"), Notice(cron="0 2 * * 1"))
    assert row(Runs([], facts=weekly, start=utc("2026-03-01")), now=LATER).outcome.value == "waiting"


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
    assert all(needs_pause_check(*case) for case in asked) and not needs_pause_check(tally, 2, soon)
    source = Runs([], facts=DagFacts(paused=True))
    facts = mocker.spy(source, "facts")
    for pauses, status in ((False, "no run yet"), (True, "no run yet, the DAG is paused")):
        verdict = check(DAILY, NOW, [Wait("c", "up")], lambda _: source, pauses, NOW)
        assert (verdict.observations[0].status, facts.called) == (status, pauses)


def test_project_connections():
    assert parse_project_connections('{"456": "other"}') == parse_project_connections("456=other") == {456: "other"}
    with pytest.raises(JmError, match="project_connections"):
        parse_project_connections("retail=other")
