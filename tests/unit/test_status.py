import random
from dataclasses import replace
from datetime import date

import pytest

from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.checks.judge import Instance, judge
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.dates import Span
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.core.status.grid import folded_roots
from airflow_jm_provider.core.status.records import is_scheduled
from airflow_jm_provider.core.status.report import Report
from airflow_jm_provider.core.status.selection import due_cycles, recent_span
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.core.tables.records.entries import baseline_records
from tests.retail import field, table
from tests.support import catalog_of, chain, checker, cli, files, pipeline, utc
from tests.unit.simulated import Simulated, is_checker

MARCH = Span(date(2026, 3, 1), date(2026, 3, 6))
FROM_MARCH = {"startDate": "2026-03-02"}  # the firing for March 1


def daily(name, *waits, **spec):
    return pipeline(name, waits=waits, trigger=FROM_MARCH, **spec)


def on(name, day):
    return name, utc(f"2026-03-{day + 1:02}T02:00")


def behind(first, *names):
    steps = chain(*names)
    return [{**steps[0], "dependsOn": {"activities": first}}, *steps[1:]]


@pytest.fixture
def deploy(folder):
    def make(*documents, but=(), **options):
        """Every cycle has run once, in order, but for those that are named."""
        world = Simulated(catalog_of(folder(files(*documents))), **options)
        order = [document["metadata"]["name"] for document in documents]
        for cycle in sorted(everything(world), key=lambda cycle: (cycle[1].date(), order.index(cycle[0]))):
            if cycle not in but and is_scheduled(world.catalog[cycle[0]], cycle[1]):
                world.execute(cycle)
        return world

    return make


def everything(world, *names):
    return due_cycles([world.catalog[name] for name in names or world.catalog.pipelines], [MARCH], world.now)


def status(world, *names):
    verdicts = Verdicts(world.catalog, world)
    verdicts.load(cycles := everything(world, *names))
    return Report(verdicts).describe(cycles)


def wrong(world, *names):
    def short(row):
        return row and f"{row['dagId']} {row['businessDate'][-1]} {row['state']}"

    return {short(row): short(row["cause"]) for row in status(world, *names)["cycles"] if row["state"] != "ok"}


def repair(world, *names, **request):
    request = {"targets": names, "from": MARCH.first, "to": MARCH.last, **request}
    return make_plan(world.catalog, Request.to_repair(request), world)


def steps(plan):
    return {f"{step.dag_id} {step.business_date.day}": step.tasks and " ".join(step.tasks) for step in plan.steps}


def test_a_rerun_makes_exactly_its_descendants_stale(deploy):
    world = deploy(daily("a"), daily("b", "a"), daily("c", "b"), daily("late", {"name": "c", "offsets": [-1, 0]}))
    assert status(world)["ok"] and not repair(world).steps
    world.execute(on("b", 3))
    assert wrong(world) == dict.fromkeys(("c 3 stale", "late 3 stale", "late 4 stale"), "b 3 ok")
    report = status(world, "late")
    assert [(root["reason"], root["holds"]) for root in report["roots"]] == [("`b` was rerun on 2026-03-03.", 2)]
    assert report["roots"][0]["repair"] == {"targets": ["late"], "from": "2026-03-03", "to": "2026-03-04"}
    assert steps(repair(world, "late", to="2026-03-03")) == {"c 3": "work", "late 3": "work"}


def test_only_the_awaited_activity_and_the_tasks_behind_the_checker_count(deploy):
    reader = [*chain("before"), checker("wait", {"pipelineName": "a", "name": "x"}), *behind(["wait"], "one", "two")]
    world = deploy(daily("a", activities=chain("x", "y")), daily("b", activities=reader))
    world.execute(on("a", 1), ["y"])
    assert not wrong(world)
    world.execute(on("a", 1), ["x"])
    assert steps(repair(world)) == {"b 1": "one two"}
    world.execute(on("b", 1), ["wait", "one"])
    assert wrong(world) == {"b 1 stale": "a 1 ok"} and steps(repair(world)) == {"b 1": "two"}


def test_a_failed_feed_is_the_root_until_and_after_it_is_mended(deploy):
    world = deploy(daily("feed", activities=chain("x", "y")), daily("b", "feed"), daily("c", "b"), but=[on("feed", 2)])
    assert wrong(world) == {"feed 2 missing": None, "b 2 blocked": "feed 2 missing", "c 2 blocked": "feed 2 missing"}
    world.execute(on("feed", 2), failing=["y"])
    assert status(world, "c")["cycles"][1]["reason"] == "Blocked: `feed` failed on 2026-03-02."
    assert steps(repair(world, "c")) == {"feed 2": "y", "b 2": None, "c 2": None}
    world.execute(on("feed", 2), ["y"])
    assert wrong(world) == dict.fromkeys(("b 2 blocked", "c 2 blocked"), "feed 2 ok")


def test_a_mark_is_respected_and_is_no_rerun(deploy):
    world = deploy(daily("a"), daily("b", "a"), daily("c", "b"), but=[on("a", 2), on("b", 2), on("c", 2)])
    world.mark(on("a", 1))
    world.mark(on("b", 2))
    assert steps(repair(world, "b", "c")) == {"c 2": None}
    world.execute(on("a", 2))
    world.execute(on("a", 3))
    world.mark(on("b", 3))
    assert wrong(world) == {"c 2 missing": None}
    world.execute(on("a", 3))
    assert wrong(world).keys() == {"c 2 missing", "b 3 stale", "c 3 stale"}


def test_what_is_owed(deploy):
    manual, ended = pipeline("manual", trigger={"type": "manual"}), pipeline("ended", trigger={"endDate": "2026-03-03"})
    world = Simulated(deploy(pipeline("open"), manual, ended, daily("dated")).catalog)
    world.execute(on("open", 4))
    world.execute(on("ended", 1))
    assert list(wrong(world, "open", "manual", "ended")) == ["open 5 missing", "open 6 missing", "ended 2 missing"]
    assert len(wrong(world, "dated")) == 6


def test_a_repair_also_reruns_what_it_would_leave_stale(deploy):
    world = deploy(daily("a"), daily("b", "a"), daily("c", "b"), daily("unasked", "a"))
    del world.stored[on("a", 2)], world.tasks[on("a", 2)]
    assert wrong(world) == {"a 2 missing": None}
    assert steps(repair(world, "a", "c")) == {"a 2": None, "b 2": "work", "c 2": "work"}


def test_a_run_in_flight_is_left_to_go_on(deploy):
    world = deploy(daily("a"), daily("b", "a"), daily("c", "b"), but=[on("a", 2)])
    for name in "bc":
        world.stored[on(name, 2)]["state"] = "running"
        world.tasks[on(name, 2)]["wait"].state, world.tasks[on(name, 2)]["work"].state = "up_for_reschedule", None
    assert wrong(world, "c") == {"c 2 waiting": "a 2 missing"} and status(world, "c")["ok"]
    assert steps(repair(world, "c")) == {"a 2": None}


def test_a_paused_pipeline_is_named_and_holds_back_only_its_readers(deploy):
    world = deploy(daily("a"), daily("b", "a"), daily("other"), but=[on("a", 2), on("other", 1)], paused=["a"])
    made = repair(world)
    assert steps(made) == {"other 1": None} and made.left_out == 1
    assert made.notes[0] == "`a` is left out on 2026-03-02: it is paused; run `airflow dags unpause a`."
    with pytest.raises(JmError, match="`a` is paused"):
        repair(world, "a")


def test_upstream_of_a_backfill(deploy):
    own_past = daily("b", "a", {"name": "b", "offsets": [-1]})
    world = deploy(daily("a"), own_past, daily("c", "b"), but=[on("a", 5)])

    def planned(upstream):
        return steps(
            repair(world, "c", dates="all", upstream=upstream, **{"from": None, "to": None}, datesIn="2026-03-06")
        )

    assert planned("needed") == {"a 5": None, "b 5": None, "b 6": None, "c 6": None}
    assert planned("all") == {**planned("needed"), "a 6": None}


def test_a_step_that_depends_on_a_failed_past_is_not_started(deploy):
    steps_ = chain("x", "y")
    past = {"airflow": {"depends_on_past": True}}
    world = deploy(daily("all", activities=steps_, **past), daily("first", activities=[steps_[0] | past, steps_[1]]))
    for name in ("all", "first"):
        world.execute(on(name, 5), ["y"], failing=["y"])
    sixth = {"dates": "all", "from": "2026-03-06"}
    assert steps(repair(world, "all", "first", upstream="none", **sixth)) == {"first 6": None}
    assert steps(repair(world, "all", **sixth)) == {"all 5": "y", "all 6": None}


def test_a_wait_past_the_limit_hides_no_other_pipeline(folder):
    wide = daily("wide", {"name": "often", "offsetsType": "ALL", "offsets": [-9, -8, -7, -6, -5, -4, -3, -2]})
    world = Simulated(catalog_of(folder(files(pipeline("often", "* * * * *"), wide, daily("a")))))
    world.stored[on("wide", 1)], world.tasks[on("wide", 1)] = {"state": "success"}, {}
    assert len(wrong(world, "wide", "a")) == 11
    with pytest.raises(JmError, match="at most 10,000 cycles"):
        repair(world, "wide")


def test_a_table_is_judged_by_field(deploy):
    def reads(field):
        return {
            "name": field,
            "type": "sql",
            "connection": "warehouse",
            "sql": f"SELECT {field} FROM fct",
            "dependsOn": {"activities": ["wait"]},
        }

    sources = [{"name": "o", "table": "raw"}, {"name": "p", "table": "paid", "join": "p.id = o.id"}]
    fields, trigger = (
        [field("id", "o.id"), field("a", "o.a"), field("b", "p.b")],
        {"cronExpression": "0 2 * * *", **FROM_MARCH},
    )
    report = daily("report", activities=[checker("wait", "fct"), reads("a"), reads("b")])
    world = deploy(table("fct", "fact", ["id"], fields, sources, trigger=trigger), report)
    sound, changes = baseline_records(world.catalog.tables), {}
    world.table_records = lambda *_: (
        lambda own, day: {n: replace(e, **changes.get((n, day.day), {})) for n, e in sound(own, day).items()}
    )

    world.execute(on("fct", 1), ["node-o-p"])
    world.execute(on("fct", 2), ["node-o-p"])
    changes["a", 2] = {"written": world.clock}  # its keys had moved, so that node rewrote the other too
    changes["a", 3] = {"fingerprint": world.catalog.tables["fct"].fields["b"].fingerprint}
    assert steps(repair(world)) == {"fct 3": "node-o", "report 1": "b", "report 2": "a b", "report 3": "a"}
    assert wrong(world).items() >= {"fct 3 stale": None, "report 3 stale": "fct 3 stale"}.items()

    def unreachable(*_):
        raise JmError("the warehouse is down")

    world.table_records = unreachable
    assert status(world, "fct")["errors"] == ["the warehouse is down"] and not status(world, "fct")["ok"]
    with pytest.raises(JmError, match="is down"):
        repair(world)


def test_the_default_range_holds_the_last_seven_dates_of_each(deploy):
    world = deploy(daily("a"), pipeline("h", "10 * * * *"))
    assert str(recent_span([world.catalog["a"]], None, None, world.now)) == "2026-02-28..2026-03-06"
    assert str(recent_span(world.catalog.pipelines.values(), None, None, world.now)) == "2026-02-28..2026-03-07"


def at(second):
    return utc(f"2026-03-01T00:00:{second:02}")


@pytest.mark.parametrize(
    ("states", "ends", "expected"),
    [
        ("success failed success", (1, 30, 3), "failed"),  # b alone was rerun
        ("failed upstream_failed success", (30, 2, 3), "failed"),
        ("success failed success", (1, 30, 31), "success"),  # c's trigger rule tolerates it
        ("success failed upstream_failed", (1, 30, 3), "success"),  # the run was marked
    ],
)
def test_a_green_run_with_a_failed_task(states, ends, expected):
    instances = [Instance(*row, at(0), at(end)) for *row, end in zip("abc", states.split(), ends, strict=True)]
    run = Run("", "success", at(0), at(0), started=at(20), cleared=True)
    assert judge(run, instances.copy, graph={"a": [], "b": ["a"], "c": ["b"]}).state == expected


def random_documents(rng):
    documents = []
    for n in range(5):
        name, activities = f"p{n}", []
        for branch in "ab":
            waits = []
            for up in rng.sample(range(n + 1), min(n + 1, rng.randint(0, 2))):
                offsets = {"offsets": [-1] if up == n else rng.choice([[0], [-1, 0], [-2, 0]])}
                activity = rng.choice([None, "a1", "a2", "b1"])
                named = {"pipelineName": f"p{up}", "name": activity} if activity else {"name": f"p{up}"}
                waits.append(named | ({} if up == 0 < n else offsets))
            first = [f"wait_{branch}"] * bool(waits) + ["a1"] * (branch == "b" and rng.random() < 0.4)
            activities += [checker(f"wait_{branch}", *waits)] * bool(waits) + behind(first, f"{branch}1", f"{branch}2")
        documents.append(pipeline(name, "0 2 * * *" if n else "0 0,1 * * *", activities, trigger=FROM_MARCH))
    return documents


@pytest.mark.parametrize("seed", range(60))
def test_random_clears_failures_and_reruns_agree_with_brute_force(deploy, seed):
    rng = random.Random(seed)
    world = deploy(*random_documents(rng), but=[on(f"p{rng.randint(1, 4)}", rng.randint(1, 6))] * (seed % 2))
    cycles = [cycle for cycle in everything(world) if cycle[1] >= utc("2026-03-02")]
    for _ in range(rng.randint(1, 8)):
        cycle = rng.choice(cycles)
        graph = world.catalog[cycle[0]].tasks
        first = rng.choice(sorted(graph))
        names = world.catalog.work(cycle[0]).with_downstream([first]) if rng.random() < 0.7 else [first]
        if all(task.state == "success" for task in world.tasks.get(cycle, {}).values()) or len(names) > 1:
            failing = rng.sample(["a1", "a2", "b1", "b2"], rng.random() < 0.3)
            world.execute(cycle, names if not is_checker(first) or len(names) > 1 else None, failing)
        rows = status(world)["cycles"]
        found = {(row["dagId"], utc(row["fireTime"])): row["state"] for row in rows}
        assert found == {cycle: world.expected(cycle) for cycle in cycles}
        assert all(row["cause"] for row in rows if row["state"] == "stale")

    asked = rng.sample(sorted(world.catalog.pipelines), rng.randint(0, 2))
    sound = {(*c, name) for c, own in world.tasks.items() for name, task in own.items() if task.state == "success"}
    sound = {key for key in sound if not world.is_stale(key)}
    world.log.clear()
    world.carry_out(repair(world, *asked))
    assert {world.expected(cycle) for cycle in cycles if cycle[0] in (asked or [cycle[0]])} == {"ok"}
    assert status(world, *asked)["ok"] and not repair(world, *asked).steps
    for key in sound.intersection(world.log):  # a task that was right ran only behind one that had to
        before = ((*key[:2], name) for name in reachable(world.catalog[key[0]].tasks, [key[2]]))
        assert not set(world.log).isdisjoint([*world.inputs(key[:2], key[2]), *before]), key


def test_status_says_which_dags_to_unpause_before_a_repair(deploy, mocker):
    world = deploy(daily("a"), daily("b", "a"), daily("fine"), but=[on("a", 2)], paused=["a", "fine"])
    verdicts = Verdicts(world.catalog, world)
    verdicts.load(cycles := everything(world, "b", "fine"))
    assert Report(verdicts, is_hidden="a".__eq__).describe(cycles)["paused"] == []

    report = Report(verdicts).describe(cycles, folded_roots)
    answer = {"from": "2026-03-01", "to": "2026-03-06", "unresolved": [], **report}
    mocker.patch("airflow_jm_provider.cli.deployment.get", return_value=answer)
    assert cli("status", "b", "fine")[1].splitlines()[-3:] == [
        "",
        "`a` is paused, so repair cannot run it. First run: airflow dags unpause a",
        "1 of 12 cycles is wrong. To mend: airflow-jm repair b fine --from 2026-03-01 --to 2026-03-06",
    ]
