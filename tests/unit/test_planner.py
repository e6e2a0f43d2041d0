from datetime import date, timedelta

import pytest

from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.status.world import DagState, World
from tests.retail import field, table
from tests.support import catalog_of, chain, checker, cli, cli_json, files, pipeline, utc, write


class Deployment(World):
    def __init__(self, states=None, dags=None, default="success"):
        super().__init__(utc("2026-03-20T12:00"), None)
        self.states, self.dags, self.default = states or {}, dags or {}, default

    def dag(self, dag_id):
        return self.dags.get(dag_id, DagState())

    def run(self, pipeline, fire):
        state = self.states.get(f"{pipeline.dag_id} {pipeline.schedule.business_date(fire):%d}", self.default)
        return state and Run("", state, fire, fire)

    def has_run(self, pipeline, fire):
        return bool(self.run(pipeline, fire))

    def runs_in_flight(self, pipeline):
        days = [key[-2:] for key, state in self.states.items() if state == "running"]
        return [self.run(pipeline, utc(f"2026-03-{day}T02:00") + timedelta(days=1)) for day in days]


@pytest.fixture
def plan(folder):
    def make(documents, first=1, last=None, world=None, **request):
        span = {"from": date(2026, 3, first), "to": date(2026, 3, last or first)}
        request = Request.parse({"targets": documents[0]["metadata"]["name"], **span, **request})
        return make_plan(catalog_of(folder(files(*documents))), request, world or Deployment())

    return make


def days_by_group(plan):
    return {
        f"{dag} {group}": [plan.steps[i].business_date.day for i in steps]
        for (dag, group), steps in plan.groups.items()
    }


def order(plan):
    names = [f"{step.dag_id}{step.business_date.day}" for step in plan.steps]
    return {name: sorted(names[other] for other in step.after) for name, step in zip(names, plan.steps, strict=True)}


def test_the_json_of_a_plan(folder):
    root = folder(files(pipeline("a", trigger={"timezone": "Asia/Shanghai"})))
    steps = cli_json(
        "backfill", "plan", "a", "--dir", root, "--from", "2026-01-11", "--to", "2026/1/13", "--groups", 2
    )["steps"]
    keys = ("id", "dagId", "businessDate", "fireTime", "group", "tasks", "after")
    ids = [f"a@2026-01-{day}T02:00:00+08:00" for day in (12, 13, 14)]
    assert [[step[key] for key in keys] for step in steps] == [
        [ids[0], "a", "2026-01-11", ids[0][2:], 1, None, []],
        [ids[1], "a", "2026-01-12", ids[1][2:], 1, None, [ids[0]]],
        [ids[2], "a", "2026-01-13", ids[2][2:], 2, None, []],
    ]
    assert "must be 1 to 12, not 13" in cli("backfill", "plan", "a", "--dir", root, "--groups", 13)[0]


@pytest.mark.parametrize("groups", range(1, 13))
def test_every_date_once_and_in_order(plan, groups):
    found = list(days_by_group(plan([pipeline("a")], 1, 17, groups=groups)).values())
    assert [day for steps in found for day in steps] == list(range(1, 18))
    sizes = [len(steps) for steps in found]
    assert len(sizes) == groups and sizes == sorted(sizes, reverse=True) and sizes[0] - sizes[-1] <= 1


def test_groups(plan):
    assert list(days_by_group(plan([pipeline("a")], 1, 5, groups=4)).values()) == [[1, 2], [3], [4], [5]]
    assert list(days_by_group(plan([pipeline("a")], 11, 13, groups=5)).values()) == [[11], [12], [13]]
    assert list(days_by_group(plan([pipeline("a")], 1, 3, groups=2, order="descending")).values()) == [[3, 2], [1]]


def test_the_default_is_yesterday_in_the_pipelines_zone(plan):
    far_east = pipeline("a", "0 0 * * *", trigger={"timezone": "Pacific/Kiritimati"})
    assert days_by_group(plan([far_east], **{"from": None, "to": None})) == {"a 1": [20]}


def test_downstream_follows_offsets_in_reverse(plan):
    documents = [pipeline("a"), pipeline("b", waits=[{"name": "a", "offsets": [-1]}]), pipeline("other")]
    assert order(plan(documents, downstream="all")) == {"a1": [], "b2": ["a1"]}
    assert order(plan(documents, 19, downstream="all")) == {"a19": []}  # b's 20th is not due


def test_a_diamond_and_chosen_downstream(plan):
    documents = [pipeline("a"), pipeline("l", waits=["a"]), pipeline("r", waits=["a"]), pipeline("c", waits=["l", "r"])]
    documents += [pipeline("side", waits=["a"]), pipeline("other")]
    assert order(plan(documents, downstream="c")) == {"a1": [], "l1": ["a1"], "r1": ["a1"], "c1": ["l1", "r1"]}
    with pytest.raises(JmError, match="does not wait for a"):
        plan(documents, downstream="other")


def test_hourly_and_weekly(plan):
    documents = [pipeline("h", "10 * * * *"), pipeline("d", waits=["h"]), pipeline("w", "0 9 * * 1", waits=["d"])]
    made = plan(documents, 3, groups=3, downstream="all")
    assert days_by_group(made) == {"h 1": [3] * 24, "d 1": [3], "w 1": [8]}
    assert len(made.steps[24].waits) == 24
    assert days_by_group(plan(documents[::-1], 1, 16)) == {"w 1": [1, 8, 15]}


def test_chosen_activities_bring_those_between_and_only_their_readers(plan):
    readers = [pipeline(f"on_{name}", waits=[{"pipelineName": "a", "name": name}]) for name in "yz"]
    documents = [pipeline("a", activities=chain("v", "w", "x", "y", "z")), *readers, pipeline("whole", waits=["a"])]
    made = plan(documents, activities="w,y", downstream="all")
    assert {step.dag_id: step.tasks for step in made.steps} == {"a": ("w", "x", "y"), "on_y": None, "whole": None}
    made = plan(documents, activities="w", world=Deployment({"a 01": None}))
    assert made.steps[0].tasks is None and made.notes == ["`a` never ran on 2026-03-01, so there it runs whole."]


@pytest.mark.parametrize(
    ("documents", "why"),
    [
        ([pipeline("a", airflow={"depends_on_past": True})], "depends_on_past"),
        ([pipeline("a", waits=[{"name": "a", "offsets": [-1]}])], "it waits for itself"),
        ([pipeline("a", waits=[{"name": "b", "offsets": [-1]}]), pipeline("b", waits=["a"])], "through `b`"),
    ],
)
def test_a_pipeline_that_depends_on_its_own_past(plan, documents, why):
    made = plan(documents, 15, 17, groups=3, order="descending")
    assert days_by_group(made) == {"a 1": [15, 16, 17]} and why in made.notes[0]
    assert days_by_group(plan(documents, 17, downstream="all"))["a 1"] == [17, 18, 19]


@pytest.mark.parametrize(("dates", "days"), [("missing", [2]), ("failed", [3]), ("incomplete", [2, 3])])
def test_which_dates(plan, dates, days):
    world = Deployment({"a 02": None, "a 03": "failed", "a 04": "running"})
    assert days_by_group(plan([pipeline("a")], 1, 4, world, dates=dates)) == {"a 1": days}


def test_the_plan_names_what_would_hold_it_up(plan):
    world = Deployment({"up 01": None, "up 02": None, "up 03": "failed"})
    made = plan([pipeline("a", waits=["up"]), pipeline("up")], 1, 4, world)
    assert days_by_group(made) == {"a 1": [3, 4]} and made.left_out == 2
    assert made.notes == [
        "`a` waits for `up` on 2026-03-01..2026-03-02, which has no run and is not planned.",
        "`a` waits for `up` on 2026-03-03, which failed and is not planned.",
        "`a` is left out on 2026-03-01..2026-03-02: what it waits for will not run; `--upstream needed` runs that first.",
    ]


def test_a_paused_downstream_is_refused_only_where_it_holds_data(plan):
    documents, dags = [pipeline("a"), pipeline("b", waits=["a"])], {"b": DagState(paused=True)}
    assert (
        "is paused and never ran" in plan(documents, world=Deployment({"b 01": None}, dags), downstream="all").notes[0]
    )
    with pytest.raises(JmError, match="airflow dags unpause b`, or choose the downstream without it"):
        plan(documents, world=Deployment({}, dags), downstream="all")


@pytest.mark.parametrize(
    ("request_", "refusal"),
    [
        ({"groups": 0}, "must be 1 to 12"),
        ({"targets": "alpah"}, "did you mean `alpha`"),
        ({"targets": []}, "`targets` is empty"),
        ({"last": 20}, "2026-03-20 of `alpha` is not due until 2026-03-21T02:00"),
        ({"first": 5, "last": 4}, "swap them"),
        ({"from": "03/01/2026"}, "write the year first"),
        ({"activities": "wrok"}, "did you mean `work`"),
        ({"fields": "amount"}, "only logical tables have fields"),
        ({"stale": True}, "no logical table"),
        ({"group": 2}, "did you mean `groups`"),
        ({"world": Deployment(dags={"alpha": DagState(paused=True)})}, "airflow dags unpause alpha"),
    ],
)
def test_refusals(plan, request_, refusal):
    with pytest.raises(JmError, match=refusal):
        plan([pipeline("alpha")], **request_)


def test_plans_that_would_deadlock(plan):
    left = pipeline("left", activities=[*chain("first"), checker("then", "right")])
    with pytest.raises(JmError, match="would deadlock, since each"):
        plan([left, pipeline("right", waits=[{"pipelineName": "left", "name": "first"}])], downstream="all")
    world = Deployment({"a 18": None, "a 19": "running"}, {"a": DagState(max_active_runs=1)})
    with pytest.raises(JmError, match="2026-03-19 holds the last of its max_active_runs"):
        plan([pipeline("a", waits=[{"name": "a", "offsets": [-1]}])], 18, world=world)


def test_hours_bound_a_pipeline_that_fires_more_than_daily(plan):
    def times(documents, first, last):
        return [step.business_time[11:16] for step in plan(documents, **{"from": first, "to": last}).steps]

    hourly = [pipeline("h", "10 * * * *", trigger={"timezone": "Asia/Shanghai"})]
    assert times(hourly, "2026-03-10T05:00", "2026-03-10T09:00") == ["05:00", "06:00", "07:00", "08:00", "09:00"]
    assert times(hourly, "2026-03-09T21:30Z", "2026-03-10 06:59") == ["05:00", "06:00"]
    assert times(hourly, "2026-03-10T22:00", "2026-03-10") == ["22:00", "23:00"]
    assert times([pipeline("d")], "2026-03-10T05:00", "2026-03-10T09:00") == ["00:00"]
    with pytest.raises(JmError, match="2026-03-20T19:00 of `h` is not due"):
        times(hourly, "2026-03-20T18:00", "2026-03-20")


def test_listed_dates(plan):
    listed = {"from": None, "to": None, "datesIn": "2026-03-05..2026-03-07, 2026-03-01\n2026/3/6"}
    made = plan([pipeline("a")], **listed)
    assert days_by_group(made) == {"a 1": [1, 5, 6, 7]}
    assert plan([pipeline("a")], **made.request.dump()).fingerprint == made.fingerprint
    assert plan([pipeline("a")], **listed, groups=2).fingerprint != made.fingerprint
    with pytest.raises(JmError, match="lies outside `from` and `to`"):
        plan([pipeline("a")], datesIn="2026-03-05")


def test_downstream_is_what_ran_or_is_owed(folder, plan):
    manual, june = pipeline("manual", waits=["a"], trigger={"type": "manual"}), {"startDate": "2026-06-01"}
    documents = [pipeline("a"), manual, pipeline("june", waits=["a"], trigger=june), pipeline("owed", waits=["a"])]
    march = ("--from", "2026-03-01", "--to", "2026-03-31", "--downstream", "all")
    made = cli_json("backfill", "plan", "a", "--dir", folder(files(*documents)), *march)
    assert {group["dagId"]: group["stepCount"] for group in made["lanes"]} == {"a": 31, "owed": 31}
    world = Deployment({"manual 02": "success", "june 01": "failed"}, default=None)
    assert days_by_group(plan(documents, 1, 2, world, downstream="all")) == {
        "a 1": [1, 2],
        "owed 1": [1, 2],
        "manual 1": [2],
        "june 1": [1],
    }


def test_a_wait_that_nothing_will_end_is_never_started(plan):
    window = pipeline("sum", waits=[{"name": "fact", "offsetsType": "INTERVAL", "offsets": [-2, 0]}])
    documents = [pipeline("fact", trigger={"startDate": "2026-03-02"}), window, pipeline("report", waits=["sum"])]
    made = plan(documents, 1, 2, Deployment(default=None), downstream="all")
    assert days_by_group(made) == {"fact 1": [1, 2], "sum 1": [1, 2], "report 1": [1, 2]} and not made.left_out
    assert made.notes[1:] == [
        "`report` is left out on 2026-03-03..2026-03-04: it waits for a step that is left out.",
        "`sum` is left out on 2026-03-03..2026-03-04: what it waits for will not run; `--upstream needed` runs that first.",
    ]
    needed = plan(documents, 1, 2, Deployment(default=None), downstream="all", upstream="needed")
    assert days_by_group(needed) == {f"{name} 1": [1, 2, 3, 4] for name in ("fact", "sum", "report")}
    catching_up = Deployment(dags={"fact": DagState(next_run=utc("2026-03-04T02:00"))}, default=None)
    assert days_by_group(plan(documents, 1, 2, catching_up, downstream="all"))["sum 1"] == [1, 2, 3, 4]


def test_a_changed_key_locks_a_table_however_it_joins_the_plan(tmp_path):
    def tables(key):
        sources = [{"name": "o", "table": "raw"}, {"name": "p", "table": "paid", "join": "p.id = o.id"}]
        fact = table("fct", "fact", ["id"], [field("id", key), field("a", "o.a"), field("b", "p.b")], sources)
        feed = pipeline("feed", activities=[{"name": "pay", "type": "empty", "dataOutputs": ["paid"]}])
        return files(fact, feed)

    folders = (
        "--dir",
        write(tmp_path / "new", tables("o.other")),
        "--baseline",
        write(tmp_path / "old", tables("o.id")),
    )
    for request in (("fct", "--activities", "node-o"), ("feed", "--downstream", "all")):
        made = cli_json("backfill", "plan", *request, *folders, "--to", "2026-03-01")
        assert [step["tasks"] for step in made["steps"] if step["dagId"] == "fct"] == [None]
        assert {(row["reason"], row["locked"]) for row in made["fields"]} == {("wholeTable", True)}
