"""Every kind of link and of timetable, from the DAG file to plans and verdicts."""

from datetime import timedelta

import pytest
from airflow.sdk import DAG
from airflow.serialization.serialized_objects import DagSerialization
from airflow.timetables.trigger import CronTriggerTimetable

from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.progress import PENDING, Progress
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.notice_timing import timing_of_notice
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.status.selection import recent_span
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.core.status.world import World
from airflow_jm_provider.timetable.timing import timing_of_dag
from tests.estate import HEAD, LINKED
from tests.in_airflow.links import catalog_from, serialised
from tests.support import utc
from tests.unit.simulated import Simulated

OTHERS = """
from airflow.sdk import AssetAlias

HOURS, DAYS = Asset("hours"), Asset("days")
HOLIDAYS = {pendulum.date(2026, 3, 4), pendulum.date(2026, 12, 25)}


def workday_before(date, **context):
    date = context["data_interval_end"].subtract(days=1)
    while date.weekday() > 4 or date.date() in HOLIDAYS:
        date = date.subtract(days=1)
    return date


def connect(date):
    import socket

    socket.socket().close()
    return date


class Midnight(ExternalTaskSensor):
    def _get_dttm_filter(self, context):
        return [context["logical_date"].start_of("day")]


def trigger(target, task_id="go", **given):
    return TriggerDagRunOperator(task_id=task_id, trigger_dag_id=target, **given)


SINCE = {"start_date": pendulum.datetime(2025, 1, 1)}
with DAG("daily", schedule="0 2 * * *", **SINCE):
    idle(outlets=[DAYS, AssetAlias("found")]) >> [trigger("child"), trigger("shared", "one"), trigger("hourly", "now")]
with DAG("hourly", schedule="0 * * * *", **SINCE):
    idle(outlets=[HOURS]) >> [trigger("shared"), trigger("by_day", "days", logical_date="{{ ds }}")]
with DAG("other", schedule="0 1 * * *", **SINCE):
    idle()
with DAG("child"):
    checker = CheckerSensor(task_id="wait", pipelines=[{"dagId": "other"}])
    checker >> idle() >> trigger("grandchild", conf={"a": 1})
for name in ("grandchild", "shared", "by_day"):
    with DAG(name):
        idle()
for name, schedule in {"all": [HOURS, DAYS], "any": HOURS | DAYS, "alias": AssetAlias("found"), "outside": [DAYS, Asset("x")]}.items():
    with DAG(name, schedule=schedule):
        idle()
for name, function in {"holidays": workday_before, "clock": lambda _: pendulum.now(), "network": connect, "broken": lambda d, ti: ti.x}.items():
    with DAG(name, schedule="0 2 * * *", **SINCE):
        sensor("daily", execution_date_fn=function) >> idle()
with DAG("subclass", schedule="30 * * * *", **SINCE):
    Midnight(task_id="wait", external_dag_id="hourly") >> idle()
with DAG("mapped", schedule="0 2 * * *", **SINCE):
    ExternalTaskSensor.partial(task_id="wait").expand(external_dag_id=["daily", "hourly"]) >> idle()
with DAG("off", schedule="0 3 * * *", **SINCE):
    sensor("other") >> idle()
"""
FILES = {"dags.py": HEAD + LINKED + OTHERS}


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    return catalog_from(tmp_path_factory.mktemp("dags"), FILES)


def plan(catalog, target, first, last=None, world=None, **request):
    span = {"from": f"2026-03-{first:02}", "to": f"2026-03-{last or first:02}"}
    return make_plan(catalog, Request.parse({"targets": [target], **span, **request}), world or Simulated(catalog))


def fires(made, dag_id):
    return [f"{step.fire:%d %H:%M}" for step in made.steps if step.dag_id == dag_id]


def awaited(catalog, dag_id, fire):
    down = catalog[dag_id]
    return [f"{w.dag_id} {f:%m-%d %H:%M}" for w in down.waits for f in catalog.awaited(down, w, utc(fire))]


@pytest.mark.parametrize(
    ("dag_id", "fire", "expected"),
    [
        ("es_function", "2026-03-28T08:00", ["es_source 03-28 02:00"]),
        ("es_function", "2026-03-30T07:00", ["es_source 03-30 02:00"]),
        ("es_marked", "2026-03-05T05:00", ["es_source 03-05 02:00"]),
        ("es_workdays", "2026-03-05T07:00", ["es_source 03-05 02:00"]),
        ("es_crons", "2026-03-04T09:00", ["es_events 03-04 06:00", "es_workdays 03-03 07:00"]),
        ("holidays", "2026-03-05T02:00", ["daily 03-03 02:00"]),
        ("holidays", "2026-12-28T02:00", ["daily 12-24 02:00"]),
        ("subclass", "2026-03-05T17:30", ["hourly 03-05 00:00"]),
        ("mapped", "2026-03-05T02:00", ["daily 03-05 02:00", "hourly 03-05 02:00"]),
        ("alias", "2026-03-05T02:00", ["daily 03-05 02:00"]),
        ("any", "2026-03-05T03:00", ["hourly 03-05 03:00"]),
    ],
)
def test_what_a_cycle_rests_on(catalog, dag_id, fire, expected):
    assert awaited(catalog, dag_id, fire) == expected


def test_every_link_gives_the_same_pairs_in_both_directions(catalog):
    first, last = utc("2026-03-02"), utc("2026-03-31")
    for down in (pipeline for pipeline in catalog.pipelines.values() if pipeline.timing):
        for wait in catalog.dependencies[down.dag_id]:
            own, others = (list(p.schedule.firings(first, last)) for p in (down, catalog[wait.dag_id]))
            forward = {(fire, up) for fire in own for up in catalog.awaited(down, wait, fire) if first <= up <= last}
            back = {(fire, up) for up in others for fire in catalog.awaiting(down, wait, up) if fire in own}
            assert forward == back and (forward or down.dag_id == "off"), (down.dag_id, wait)


def test_a_link_that_cannot_be_followed_says_why(catalog):
    whys = {(link.dag_id, link.name, link.other): link.why for link in catalog.unresolved}
    expected = {
        ("clock", "wait", "daily"): "reads the clock",
        ("network", "wait", "daily"): "reads something outside the DAG file",
        ("broken", "wait", "daily"): "fails outside a run",
        ("daily", "one", "shared"): "several tasks trigger",
        ("hourly", "go", "shared"): "several tasks trigger",
        ("daily", "now", "hourly"): "for the present moment",
        ("hourly", "days", "by_day"): "several runs the same logical date",
        ("outside", "x", ""): "no task has it as an outlet",
        ("outside", "days", "daily"): "comes at no known time",
    }
    assert whys.keys() == expected.keys() and all(part in whys[key] for key, part in expected.items()), whys
    assert catalog.links.describe("daily", "clock", lambda *_: "")["waits"][0]["cycles"] == "not followed"
    notes = "\n".join(plan(catalog, "daily", 2, downstream="all").notes)
    assert all(f"`{name}`" in notes for name in ("clock", "network", "broken", "shared", "outside"))
    assert "no run has the logical date" in plan(catalog, "other", 2, downstream="all").notes[-1]


def test_parsing_again_stores_the_same(tmp_path):
    stored = [serialised(tmp_path, FILES)[1] for _ in range(2)]
    for name in ("holidays", "clock", "es_workdays", "es_source"):
        assert stored[0][name] == stored[1][name]
    assert DagSerialization.from_dict(stored[0]["mapped"]).get_task("wait").is_mapped


def test_a_timetable_is_known_by_its_tag_and_never_built(catalog):
    made = plan(catalog, "es_workdays", 1, 5, World(utcnow(), None))
    assert fires(made, "es_workdays") == ["02 07:00", "03 07:00", "05 07:00", "06 07:00"]
    assert {step.logical for step in made.steps} == {-7 * 3600}


def test_a_checker_reads_the_same_firings_from_the_tag(tmp_path, catalog):
    dags = serialised(tmp_path, {"dags.py": HEAD + LINKED})[0]
    for name in ("es_workdays", "es_events"):
        told = timing_of_notice(Notice.of_tags(dags[name].tags))
        assert told.schedule.fires == catalog[name].schedule.fires and len(dags[name].tags) < 6


def test_a_cron_that_a_plugin_changes_is_not_taken_for_that_cron():
    class NoFourth(CronTriggerTimetable):
        def next_dagrun_info(self, **given):
            info = super().next_dagrun_info(**given)
            again = {**given, "last_automated_data_interval": info.data_interval}
            return super().next_dagrun_info(**again) if info.run_after.day == 4 else info

    dag = DAG("own", schedule=NoFourth("0 2 * * *", timezone="Asia/Tokyo"), start_date=utc("2026-01-01"))
    schedule = timing_of_dag(dag).schedule
    days = [schedule.day_of(fire).day for fire in schedule.firings(utc("2026-03-03"), utc("2026-03-06"))]
    assert (days, schedule.frequency.label) == ([4, 6], "daily")


def test_a_list_of_events_has_no_cycles_beyond_its_ends(catalog):
    world = Simulated(catalog)
    world.now = utcnow()
    with pytest.raises(JmError, match="has no cycle"):
        plan(catalog, "es_events", 21, 30, world)
    assert recent_span([catalog["es_events"]], None, None, utcnow()).first > utcnow().date() - timedelta(days=9)


def test_an_asset_dag_runs_as_often_as_its_condition_lets_it(catalog):
    world = Simulated(catalog)
    world.execute(("daily", utc("2026-03-03T02:00")))
    made = plan(catalog, "hourly", 2, world=world, downstream=["all", "any"])
    assert len(fires(made, "any")) == 24
    # The day's first hours belong to the daily cycle before, for which `days` has not come.
    assert fires(made, "all") == ["03 02:00"] and "`all` is left out on 2026-03-01" in "\n".join(made.notes)


def test_a_trigger_waits_until_its_run_may_start(catalog):
    world = Simulated(catalog)
    request = {"targets": ["daily", "other"], "from": "2026-03-02", "to": "2026-03-03", "downstream": ["grandchild"]}
    made = Plan.restore(make_plan(catalog, Request.parse(request), world).dump())
    second = next(step for step in made.steps if step.id.startswith("daily@2026-03-04"))
    behind = sorted(made.steps[index].id[:-15] for index in second.behind)
    assert not any("is left out" in note for note in made.notes)
    assert behind == ["child@2026-03-03", "grandchild@2026-03-03", "other@2026-03-04"]


@pytest.mark.parametrize("go_on", [False, True])
def test_a_triggered_run_that_fails_holds_back_the_next_trigger(catalog, go_on):
    made = plan(catalog, "es_source", 2, 3, downstream=["es_undated"], continueOnFailure=go_on)
    first, triggered, second, _ = range(len(made.steps))
    progress = Progress([PENDING] * 4)
    progress.finish(made, first, None)
    assert made.steps[triggered].set_off_by == (first,) and not progress.is_ready(made, second)
    progress.finish(made, triggered, "it failed")
    assert progress.is_ready(made, second) == go_on
    assert progress.counts["blocked"] == (0 if go_on else 2)


def test_a_dag_that_needs_its_triggers_configuration_is_not_started_without(catalog):
    world = Simulated(catalog)
    for cycle in (("other", "01"), ("daily", "02"), ("child", "02")):
        world.execute((cycle[0], utc(f"2026-03-03T{cycle[1]}:00")))
    made = plan(catalog, "grandchild", 2, world=world)
    assert not made.steps and made.left_out == 1


def test_a_trigger_that_would_fail_on_its_run_brings_that_run_along(catalog):
    world = Simulated(catalog)
    assert {step.dag_id for step in plan(catalog, "es_source", 2, world=world).steps} == {"es_source"}
    world.execute(("es_dated", utc("2026-03-03T02:00")))
    made = plan(catalog, "es_source", 2, world=world)
    assert [step.dag_id for step in made.steps] == ["es_source", "es_dated"]
    assert any("`es_undated` is not planned" in note for note in made.notes)


def test_verdicts_and_repairs_go_through_triggers(catalog):
    world, days = Simulated(catalog), [utc(f"2026-03-0{day}T02:00") for day in (2, 3, 4, 5, 6)]
    for fire in days[:2]:
        world.execute(("es_source", fire))
        world.execute(("es_undated", fire))
    world.execute(("es_source", days[1]), ["work"])
    world.execute(("es_source", days[2]), failing=["work"])
    world.execute(("es_source", days[3]))
    world.tasks["es_source", days[3]]["undated"].state = "skipped"
    world.execute(("es_source", days[4]))
    world.now = world.tick() + timedelta(hours=1)

    verdicts, cycles = Verdicts(catalog, world), [("es_undated", fire) for fire in days]
    verdicts.load(cycles)
    states = [verdicts.of(cycle).state if verdicts.exists(cycle) else None for cycle in cycles]
    assert states == ["ok", "stale", "blocked", None, "missing"]
    assert verdicts.roots(cycles[2]) == (("es_source", days[2]),)

    made = plan(catalog, "es_undated", 1, 4, world, dates="wrong", upstream="needed")
    steps = {f"{step.dag_id} {step.fire:%d}": bool(step.set_off_by) for step in made.steps}
    assert steps == {"es_undated 03": False, "es_source 04": False, "es_undated 04": True}
