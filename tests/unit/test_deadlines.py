"""Deadlines in documents, and estimates held against nights that are played out."""

import json
import random
from datetime import date, timedelta

import pytest

from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.cycles.deadline import Deadline
from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.cycles.times import DAY, HOUR
from airflow_jm_provider.core.deadlines.outlook import Outlook
from airflow_jm_provider.core.deadlines.report import DeadlineReport
from airflow_jm_provider.core.deadlines.selection import Due, Window
from airflow_jm_provider.core.deadlines.usual import PastRun, PastTask, UsualTimes
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.status.verdicts import Verdicts
from tests.retail import field, table
from tests.support import catalog_of, chain, checker, cli_json, files, pipeline, utc
from tests.unit.nights import Fate, Nights, moment
from tests.unit.simulated import Simulated

TODAY = date(2026, 3, 10)
MINUTES, HOURS = 60, 3600
#: On a usual day each takes ten minutes, and `report` ends at 06:10.
CHAIN = (
    pipeline("feed", "0 1 * * *"),
    pipeline("clean", "0 2 * * *", waits=["feed"]),
    pipeline("mart", "0 3 * * *", waits=["clean"]),
    pipeline("report", "0 6 * * *", waits=["mart"], deadline="08:00"),
)


def at(clock, days=0):
    return utc(f"{TODAY + DAY * days}T{clock}")


@pytest.fixture
def nights(folder):
    def make(*documents, usually=None, **today):
        return nights_of(catalog_of(folder(files(*documents or CHAIN))), usually, **today)

    return make


def nights_of(catalog, usually=None, **today):
    """A fate is named by its DAG, or by `dag__task`."""

    def fate(cycle, task):
        fates = {**(usually or {}), **(today if cycle[1].date() == TODAY else {})}
        return fates.get(f"{cycle[0]}__{task}") or fates.get(cycle[0]) or Fate()

    return Nights(catalog, at("00:00", -9), fate)


def answer(world, now, hidden=(), day=TODAY):
    now = at(now) if isinstance(now, str) else now
    outlook = world.outlook(now, Window(now, day).dues(world.catalog.pipelines.values()))
    return DeadlineReport(outlook, lambda dag_id: [f"{dag_id}-team"], hidden.__contains__).describe(paths=True)


def row(world, now, **options):
    [only] = answer(world, now, **options)["deadlines"]
    return only


def brief(world, now):
    own = row(world, now)
    cause = own["cause"] and f"{own['cause']['dagId']} {own['cause']['kind']}"
    return own["state"], own["estimate"] and own["estimate"][11:16], cause


# What documents say


def errors_of(folder, written, cron="0 2 * * *"):
    text = f"""\
        metadata: {{name: a}}
        spec:
          trigger: {{cronExpression: "{cron}", timezone: Asia/Shanghai}}
          deadline: {written}
          activities: [{{name: work, type: empty}}]
        """
    root = folder({"a.pipeline.yml": text})
    return root, [str(error).splitlines()[0] for error in Folder(root).load().errors]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *((text, "08:00") for text in ("08:00", '"08:00"', "8:00", "08:00:00", "08\uff1a00", "6h", "360m", "6 Hours")),
        *((text, "08:30") for text in ("8:30", "6h30m", "6h 30m", "6.5h")),
        ("12:30", "12:30"),  # YAML 1.1 would read the number 750
    ],
)
def test_a_deadline_as_people_write_it(folder, written, expected):
    own = catalog_of(errors_of(folder, written)[0])["a"]
    assert own.deadline.time_for(own.schedule, utc("2026-03-10T02:00+08:00")) == utc(f"2026-03-10T{expected}+08:00")


@pytest.mark.parametrize(
    ("written", "cron", "message"),
    [
        *((text, "0 2 * * *", "is not a deadline; write a clock time") for text in ("8", "8am", "24:00", "-2h", '""')),
        ("2 months", "0 2 * * *", "is not a deadline"),
        ("0m", "0 2 * * *", "write a duration from `1s` to `31d`"),
        ("99999999d", "0 2 * * *", "out of range"),
        ("[08:00]", "0 2 * * *", "`deadline` must be text"),
        ("06:00", "0 22 * * *", "not after the firing at 22:00; write a later time, or `8h` for that time on the next"),
        ("02:00", "0 2 1 * *", "or `1d` for"),
        ("08:00", "15 * * * *", "not after the firing at 23:15; write a duration after each firing"),
    ],
)
def test_a_bad_deadline_is_located(folder, written, cron, message):
    [error] = errors_of(folder, written, cron)[1]
    assert error.startswith("a.pipeline.yml:4:") and message in error


@pytest.mark.parametrize(
    ("cron", "text", "day", "expected"),
    [
        ("0 1 * * *", "08:00", "2026-03-29", "08:00+02:00"),
        ("0 1 * * *", "7h", "2026-03-29", "09:00+02:00"),
        ("0 1 * * *", "02:30", "2026-03-29", "03:30+02:00"),  # the clock skips it
        ("30 2 * * *", "03:15", "2026-03-29", "04:15+02:00"),  # the clock skips the firing
        ("0 1 * * *", "08:00", "2026-10-25", "08:00+01:00"),
        ("15 2 * * *", "02:45", "2026-10-25", "02:45+01:00"),  # both come twice, and Airflow fires the second time
    ],
)
def test_a_deadline_on_the_day_of_a_clock_change(cron, text, day, expected):
    schedule = cron_schedule(cron, "Europe/Berlin")
    fire = schedule.at_or_after(schedule.midnight(date.fromisoformat(day)))
    assert Deadline.parse(text).time_for(schedule, fire) == utc(f"{day}T{expected}")


def test_a_table_takes_a_deadline_and_keeps_its_fingerprints(folder):
    def load(**spec):
        fields = [field("id", "s.id"), field("total", "s.a + s.b")]
        document = table("t", "fact", ["id"], fields, [{"name": "s", "table": "raw"}], **spec)
        return catalog_of(folder(files(document)))["t"]

    plain, due = load(), load(deadline="08:00")
    assert (plain.deadline, due.deadline.text) == (None, "08:00")
    before, after = ([each.fingerprint for each in own.table.fields.values()] for own in (plain, due))
    assert before == after != []
    assert json.dumps(cli_json("schema")).count('"deadline"') == 2


# Estimates


def test_a_usual_night_is_on_time_from_the_evening_before(nights):
    world = nights()
    assert {brief(world, now) for now in (at("21:00", -1), "01:05", "04:00", "06:05", "07:00", "12:00")} == {
        ("onTime", "06:10", None)
    }
    early, late = row(world, "01:05"), row(world, "07:00")
    assert (early["slackSeconds"], early["done"], late["done"]) == (110 * MINUTES, False, True)
    assert (early["businessDate"], early["usualEnd"]) == ("2026-03-09", "2026-03-10T06:10:00+00:00")


def test_a_slow_feed_three_levels_up_is_one_cause_from_warning_to_miss(nights):
    world = nights(feed=Fate(7 * HOURS))
    assert brief(world, "01:30")[0] == "onTime"
    assert [brief(world, now)[::2] for now in ("06:55", "07:59", "08:15", "09:00")] == [
        ("atRisk", "feed slow"),
        ("atRisk", "feed slow"),
        ("missed", "feed late"),
        ("missed", "feed late"),
    ]
    assert {row(world, now)["cause"]["id"] for now in ("06:55", "09:00")} == {"feed@2026-03-10T01:00:00+00:00"}
    warned, ended = row(world, "06:55"), row(world, "09:00")
    assert warned["slackSeconds"] < 0 and warned["cause"]["owners"] == ["feed-team"]
    assert warned["reason"] == (
        "`feed` is running late on 2026-03-09: `work` has run for 5 h 55 min, and usually takes 10 min."
    )
    assert (ended["done"], ended["estimate"][11:16], ended["slackSeconds"]) == (True, "08:30", -30 * MINUTES)
    assert [(leg["dagId"], leg["start"][11:16], leg["usualStart"][11:16], leg["isCause"]) for leg in ended["path"]] == [
        ("feed", "01:00", "01:00", True),
        ("clean", "08:00", "02:00", False),
        ("mart", "08:10", "03:00", False),
        ("report", "08:20", "06:00", False),
    ]
    assert [leg["delaySeconds"] for leg in ended["path"]] == [410 * MINUTES, 0, 0, 0]


def test_a_failure_is_a_risk_at_once_and_until_its_repair_starts(nights):
    world = nights(feed=Fate(fails_after=5 * MINUTES, repaired_after=3 * HOURS))
    assert {brief(world, now) for now in ("01:06", "02:30", "04:00")} == {("atRisk", None, "feed failed")}
    first, later = row(world, "01:06"), row(world, "04:00")
    assert (first["reason"], first["cause"]["task"]) == ("`feed` failed on 2026-03-09: `work` failed.", "work")
    assert [(leg["dagId"], leg["state"]) for leg in later["path"]] == [
        ("feed", "failed"),
        ("clean", "blocked"),
        ("mart", "blocked"),
        ("report", "notDue"),
    ]
    assert (first["estimateIfMended"][11:16], first["mendBy"][11:16]) == ("06:10", "07:18")
    assert row(nights(feed=Fate(fails_after=60)), "07:30")["mendBy"] is None
    assert later["cause"]["repair"]["command"] == "airflow-jm repair mart report --from 2026-03-09 --to 2026-03-09"
    assert brief(world, "04:06") == ("onTime", "06:10", None)


@pytest.mark.parametrize(("told", "run"), [("01:06", "01:10"), ("01:06", "03:30"), ("03:30", "07:00")])
def test_the_repair_mends_all_that_is_wrong_whenever_it_is_run(nights, told, run):
    world = nights(feed=Fate(fails_after=5 * MINUTES))
    repair = row(world, told)["cause"]["repair"]
    answer(world, run)
    plan = make_plan(world.catalog, Request.to_repair({k: v for k, v in repair.items() if k != "command"}), world)
    due = [name for name, own in world.catalog.pipelines.items() if own.schedule.after(at("00:00")) < at(run)]
    assert sorted(step.dag_id for step in plan.steps) == sorted(due)


def test_each_root_is_listed_once_with_all_that_it_threatens(nights):
    world = nights(
        pipeline("a"),
        pipeline("b"),
        pipeline("both", "0 6 * * *", waits=["a", "b"], deadline="1h"),
        pipeline("one", "0 6 * * *", waits=["a"], deadline="2h"),
        a=Fate(fails_after=60),
        b=Fate(fails_after=60),
    )
    data = answer(world, "03:00")
    assert [(cause["dagId"], [each["dagId"] for each in cause["threatens"]]) for cause in data["causes"]] == [
        ("a", ["both", "one"]),
        ("b", ["both"]),
    ]
    assert (data["ok"], data["counts"]) == (False, {"onTime": 0, "atRisk": 2, "missed": 0})
    assert data["deadlines"][0]["reason"].endswith("There is 1 more cause.")


def test_a_pause_an_absent_run_and_a_broken_file_are_risks(nights):
    world = nights()
    world.pauses["feed"].append((at("18:00", -1).timestamp(), at("05:00").timestamp()))
    assert brief(world, at("21:00", -1)) == brief(world, "04:00") == ("atRisk", None, "feed paused")
    assert (row(world, "04:00")["cause"]["id"], row(world, "04:00")["cause"]["repair"]) == ("feed@paused", None)
    assert brief(world, "05:01") == ("onTime", "06:10", None)

    world = nights()
    world.lost.add(("clean", at("02:00")))
    assert brief(world, "02:01")[0] == "onTime"  # the scheduler may yet make it
    assert brief(world, "02:05") == ("atRisk", None, "clean missing")
    assert "mart" in row(world, "02:05")["cause"]["repair"]["targets"]

    world = nights()
    world.broken.add("clean")
    assert brief(world, "00:30") == ("atRisk", None, "clean broken")
    assert brief(world, "04:00")[0] == "onTime"  # it had run before it broke


def test_an_upstream_that_airflow_does_not_have_is_a_risk(nights):
    own = row(nights(pipeline("report", waits=["gone"], deadline="2h")), "01:00")
    assert (own["state"], own["reason"]) == ("atRisk", "`gone` is awaited, but Airflow has not loaded such a DAG.")


def test_too_little_history_gives_no_estimate_but_a_pause_is_still_a_risk(nights):
    world = nights()
    world.born = dict.fromkeys(world.catalog.pipelines, at("00:00"))
    own = row(world, "00:30")
    assert (own["state"], own["estimate"], own["slackSeconds"]) == ("onTime", None, None)
    assert own["reason"].startswith("No estimate yet")
    world.pauses["feed"].append((0, at("05:00").timestamp()))
    assert brief(world, "00:30") == ("atRisk", None, "feed paused")


def test_a_retry_counts_with_its_delay(nights):
    world = nights(pipeline("a", deadline="20m"), a=Fate(retried=(8 * MINUTES,)))
    assert brief(world, "02:07") == ("onTime", "02:10", None)
    assert brief(world, "02:09") == brief(world, "02:15") == ("atRisk", "02:23", "a slow")
    assert row(world, "02:09")["reason"].endswith("`work` failed and waits for its next try.")


def test_a_pipeline_that_is_only_a_checker_is_not_stale_while_it_waits(nights):
    gate = pipeline("gate", activities=[checker("wait", "a")], deadline="1h")
    assert brief(nights(pipeline("a"), gate, a=Fate(retried=(60,))), "02:03") == ("onTime", "02:16", None)


def test_a_wait_on_one_activity_ignores_the_rest_of_its_run(nights):
    documents = (
        pipeline("up", activities=chain("load", "export")),
        pipeline("down", waits=[{"pipelineName": "up", "name": "load"}], deadline="25m"),
    )
    assert brief(nights(*documents, up__export=Fate(fails_after=60)), "02:15") == ("onTime", "02:20", None)
    assert brief(nights(*documents, up__load=Fate(fails_after=60)), "02:05") == ("atRisk", None, "up failed")


def test_a_failure_of_yesterday_threatens_a_pipeline_that_depends_on_its_past(nights):
    for past, expected in ((True, "atRisk"), (False, "onTime")):
        world = nights(pipeline("a", deadline="1h", airflow={"depends_on_past": past}), a=Fate(fails_after=60))
        own = row(world, "22:00", day=TODAY + DAY)
        assert (own["state"], own["cause"] and own["cause"]["businessDate"]) == (
            expected,
            "2026-03-09" if past else None,
        )


def test_one_run_at_a_time_waits_for_the_run_before(nights):
    world = nights(pipeline("a", "0 * * * *", deadline="30m"), usually={"a": Fate(50 * MINUTES)}, a=Fate(70 * MINUTES))
    world.limits["a"] = 1
    rows = answer(world, "01:20")["deadlines"]
    assert [(own["fireTime"][11:16], own["estimate"][11:16]) for own in rows[1:3]] == [
        ("01:00", "02:00"),
        ("02:00", "02:50"),
    ]
    assert [leg["fireTime"][11:16] for leg in rows[1]["path"]] == ["00:00", "01:00"]


def test_a_manual_pipeline_is_expected_at_its_usual_time(nights):
    world = nights(pipeline("a", trigger={"type": "manual"}, deadline="04:00"))
    world.lost.add(("a", at("00:00")))
    assert brief(world, "01:00") == ("onTime", "01:25", None)
    assert row(world, "03:30")["reason"] == "`a` is running late on 2026-03-09: its run has not started."


def test_a_sensor_waits_for_a_time_of_day(nights):
    documents = pipeline("a", activities=chain("file", "load"), deadline="05:00")
    world = nights(documents, usually={"a__file": Fate(arrives=2 * HOURS)}, a__file=Fate(arrives=4 * HOURS))
    assert brief(world, "03:00") == ("onTime", "04:10", None)
    assert brief(world, "04:45")[::2] == ("atRisk", "a slow")
    assert world.usual_times([world.catalog["a"]])["a"].work_seconds(world.catalog["a"]) == 10 * MINUTES


def test_a_checker_that_will_run_out_of_checks_is_a_risk(nights):
    documents = pipeline("up"), pipeline("down", waits=["up"], deadline="8h", maxCheckTimes=30)
    world = nights(*documents, up=Fate(45 * MINUTES))
    assert brief(world, "02:12")[0] == "onTime"
    assert brief(world, "02:27") == ("atRisk", None, "up slow")
    assert row(world, "02:27")["reason"].endswith("A checker of `down` will run out of checks first.")
    assert brief(world, "03:00") == ("atRisk", None, "up gaveUp")
    assert row(world, "03:00")["cause"]["repair"]["targets"] == ["down"]


def test_a_deadline_that_a_usual_day_misses_blames_no_ancestor(nights):
    own = row(nights(pipeline("up", "0 9 * * *"), pipeline("down", waits=["up"], deadline="08:00")), "01:00")
    assert (own["state"], own["cause"]["id"]) == ("atRisk", "down@tight")
    assert "even when nothing is delayed" in own["reason"]


def test_a_hidden_ancestor_is_never_named(nights):
    for fate in (Fate(fails_after=60), Fate(7 * HOURS)):
        data = answer(nights(feed=fate), "07:00", hidden={"feed", "clean"})
        assert data["deadlines"][0]["reason"].startswith("A hidden DAG ")
        assert "feed" not in json.dumps(data) and "clean" not in json.dumps(data)


def test_which_deadlines_are_listed(nights):
    def listed(world, now):
        return [(own["deadline"][8:16], own["state"]) for own in answer(world, now, day=None)["deadlines"]]

    assert listed(nights(), "12:00") == [("10T08:00", "onTime")]
    assert listed(nights(), "21:00") == [("10T08:00", "onTime"), ("11T08:00", "onTime")]
    assert listed(nights(), at("01:00", 1)) == [("11T08:00", "onTime")]
    assert listed(nights(mart=Fate(fails_after=1)), at("01:00", 1)) == [("10T08:00", "missed"), ("11T08:00", "onTime")]
    often = nights(pipeline("often", "* * * * *", deadline="5m")).catalog["often"]
    assert len(Window(at("12:00")).dues([often])) == 96
    old = ("often", at("12:00", -5))
    assert Due(old, at("12:05", -5)) in Window(at("12:00"), around=DAY, also=[old]).dues([often])


@pytest.mark.parametrize("seed", range(8))
def test_with_no_noise_every_estimate_is_the_real_end(nights, seed):
    """To within half a check for each checker on the way, whatever the shape and whenever it is asked."""
    chance, documents, usually = random.Random(seed), [], {}
    for n in range(8):
        names = chance.sample([f"p{m}" for m in range(n)], min(n, chance.randint(0, 2)))
        waits = [chance.choice([name, {"pipelineName": name, "name": "one"}]) for name in names]
        steps = [*chain("one", "two"), {"name": "aside", "type": "empty"}]
        past = {"depends_on_past": chance.random() < 0.2}
        documents.append(
            pipeline(f"p{n}", f"0 {chance.randint(1, 3)} * * *", steps, waits, deadline="20h", airflow=past)
        )
        usually |= {f"p{n}__{step['name']}": Fate(chance.randint(1, 3000), chance.randint(0, 30)) for step in steps}
    world = nights(*documents, usually=usually)
    for hour in range(8):
        for own in answer(world, at("00:07") + HOUR * hour)["deadlines"]:
            real = moment(world.played((own["dagId"], utc(own["fireTime"]))).end)
            assert abs(utc(own["estimate"]) - real) <= timedelta(seconds=60 * len(own["path"]))


# Reruns


class Rerun(Simulated):
    """With no usual times. Its runs are made by hand, within seconds of its clock."""

    earlier_end = None

    def usual_times(self, pipelines):
        return {}

    def retry_times(self, runs):
        return [{} for _ in runs]

    def earlier_ends(self, runs):
        return dict.fromkeys(runs, self.earlier_end)

    def run_at(self, clock, *names):
        self.clock = at(clock)
        for name in names:
            self.execute((name, at("02:00")))

    def outlook(self, now, dues):
        self.now = now
        return Outlook(Verdicts(self.catalog, self), self, self, dues)


@pytest.fixture
def rerun(folder):
    since = {"trigger": {"startDate": str(TODAY)}}
    documents = [pipeline("feed", **since), pipeline("mart", waits=["feed"], **since)]
    documents.append(pipeline("report", waits=["mart"], deadline="08:00", **since))
    world = Rerun(catalog_of(folder(files(*documents))))
    world.run_at("02:00", "feed", "mart", "report")
    world.earlier_end = world.clock
    return world


def test_green_on_stale_data_is_at_risk_and_stays_missed_after_a_late_repair(rerun):
    rerun.run_at("05:00", "feed")
    assert brief(rerun, "06:00") == ("atRisk", None, "feed stale")
    assert row(rerun, "06:00")["cause"]["repair"]["targets"] == ["report"]
    assert brief(rerun, "08:30") == ("missed", None, "feed stale")
    rerun.run_at("09:00", "mart", "report")
    assert brief(rerun, "10:00")[:2] == ("missed", "09:00")


def test_a_rerun_after_the_deadline_does_not_undo_meeting_it(rerun):
    rerun.run_at("11:00", "feed")
    assert brief(rerun, "11:30") == ("onTime", "02:00", None)
    rerun.run_at("12:00", "mart", "report")
    assert brief(rerun, "13:00") == ("onTime", "02:00", None)


@pytest.mark.parametrize(("on_skipped", "state"), [("fail", "atRisk"), ("succeed", "onTime")])
def test_a_skipped_activity_is_a_risk_if_the_checker_will_fail_on_it(folder, on_skipped, state):
    waits = [{"pipelineName": "up", "name": "work"}]
    down = pipeline("down", "0 6 * * *", waits=waits, deadline="1h", onSkipped=on_skipped)
    world = Rerun(catalog_of(folder(files(pipeline("up"), down))))
    world.run_at("02:00", "up")
    world.tasks["up", at("02:00")]["work"].state = "skipped"
    own = row(world, "03:00")
    assert own["state"] == state and ("`work` was skipped" in own["reason"]) == (state == "atRisk")


def test_reruns_count_as_history_only_while_ordinary_runs_are_too_few(folder):
    own = catalog_of(folder(files(pipeline("a", activities=[checker("wait", "b"), *chain("work")]))))["a"]
    ordinary = PastRun(0, 900, {"wait": PastTask(0, 900), "work": PastTask(5, 65)}, fire=0)
    rerun = PastRun(0, 9000, {"work": PastTask(8000, 9000)}, is_ordinary=False)
    assert UsualTimes.of(own, [ordinary] * 2) is None
    assert UsualTimes.of(own, [ordinary] * 3 + [rerun] * 7).work_seconds(own) == 65
    assert UsualTimes.of(own, [ordinary._replace(fire=None)] * 2 + [ordinary]).starts_after is None
    assert UsualTimes.of(own, [rerun] * 3).work_seconds(own) == 1000
