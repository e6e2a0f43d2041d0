"""How long a plan is expected to take, by hand and against the controller itself."""

from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest

from airflow_jm_provider.cli.progress import plan_lines, time_spent_and_left
from airflow_jm_provider.core.backfill.estimate import CONTROLLER_START_SECONDS, Capacity, estimate_duration
from airflow_jm_provider.core.backfill.pace import HANDOVER_SECONDS, BackfillRun, Pace
from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.progress import PENDING, Claim, Progress
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.cycles.times import SECOND, format_duration
from airflow_jm_provider.core.deadlines.usual import UsualTask, UsualTimes
from airflow_jm_provider.core.status.world import World
from tests.support import catalog_of, files, pipeline
from tests.unit.test_controller import NOW, Simulation, random_pipelines


def past_run(cycles=1, **ends):
    return BackfillRun(cycles, NOW, {task: NOW + seconds * SECOND for task, seconds in ends.items()})


def usually(seconds):
    return UsualTimes({"work": UsualTask(ran=seconds)})


def plan_of(catalog, targets, **request):
    request = Request.parse({"targets": targets, "from": "2026-03-01", "to": "2026-03-10", **request})
    return make_plan(catalog, request, World(NOW, None))


def paces_of(catalog, **seconds):
    """Each step of these pipelines takes so long in all."""
    return {name: Pace(catalog[name], [], usually(total - HANDOVER_SECONDS)) for name, total in seconds.items()}


def room(plan, total=100, slots=15):
    return Capacity(total, dict.fromkeys(plan.parameters, slots))


@pytest.fixture
def catalog(folder):
    after = {"dependsOn": {"activities": ["work"]}}
    forked = [{"name": "work", "type": "empty"}, *({"name": name, "type": "empty", **after} for name in ("x", "y"))]
    documents = pipeline("a"), pipeline("b", waits=["a"]), pipeline("forked", activities=forked)
    return catalog_of(folder(files(*documents, pipeline("batched", batch=10))))


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [(1, {}, 1000), (2, {}, 500), (3, {}, 400), (5, {"slots": 2}, 600), (10, {"total": 4}, 300)],
)
def test_groups_run_side_by_side_as_far_as_there_are_slots(catalog, groups, limits, expected):
    plan = plan_of(catalog, "a", groups=groups)
    estimate = estimate_duration(plan, paces_of(catalog, a=100), room(plan, **limits))
    assert estimate == (CONTROLLER_START_SECONDS + expected, "it goes by usual durations", False)


def test_a_downstream_follows_date_by_date_and_its_checker_does_not_wait(catalog):
    plan = plan_of(catalog, "a", downstream="all")
    paces = paces_of(catalog, a=100) | {"b": Pace(catalog["b"], [past_run(wait=7200, work=7213)], None)}
    assert estimate_duration(plan, paces, room(plan)).seconds == CONTROLLER_START_SECONDS + 10 * 100 + (1 + 6 + 13)


def test_a_step_costs_the_longest_chain_of_its_own_tasks(catalog):
    pace = Pace(catalog["forked"], [past_run(work=10, x=40, y=15)], None)
    seconds = [pace.cost(tasks, 1).seconds - HANDOVER_SECONDS for tasks in (None, ["work", "y"], ["x"])]
    assert seconds == [40, 15, 30]


def test_the_latest_backfill_runs_count_before_usual_durations_and_an_outlier_does_not(catalog):
    runs = [past_run(work=seconds) for seconds in (20, 900, 22, 21, 19, 500, 500, 500)]
    assert Pace(catalog["a"], runs, usually(300)).cost(None, 1) == (22, "earlier backfill runs", False)


@pytest.mark.parametrize(
    ("runs", "cycles", "seconds", "is_rough"),
    [
        ({10: 50}, 10, 50, False),
        ({1: 20, 91: 110}, 31, 50, False),
        ({1: 20, 11: 30}, 101, 120, True),
        ({1: 30, 50: 25}, 90, 25, False),
        ({1: 100}, 100, 990, True),
    ],
)
def test_a_batch_does_not_cost_a_dates_time_for_each_date(catalog, runs, cycles, seconds, is_rough):
    cost = Pace(catalog["batched"], [past_run(size, work=took) for size, took in runs.items()], None).cost(None, cycles)
    assert (round(cost.seconds - HANDOVER_SECONDS), cost.is_rough) == (seconds, is_rough)


def test_without_history_or_a_slot_there_is_no_estimate(catalog):
    plan, paces = plan_of(catalog, "a", downstream="all"), paces_of(catalog, a=100)
    estimate = estimate_duration(plan, paces | {"b": Pace(catalog["b"], [], None)}, room(plan))
    *_, line = plan_lines({**plan.describe(), "estimate": estimate._asdict()})
    assert line == "No estimate: there is too little history of `b`."
    estimate = estimate_duration(plan, paces_of(catalog, a=100, b=100), Capacity(9, {"a": 9}))
    assert estimate == (None, "`b` cannot run while paused or not loaded", False)


@pytest.mark.parametrize(("running_for", "expected"), [(30, 70 + 600), (500, 100 + 600)])
def test_the_time_left_counts_what_runs_and_what_is_pending(catalog, running_for, expected):
    plan, progress = plan_of(catalog, "a"), Progress(list("sssppppppp"))
    progress.start(3, Claim("run"))
    assert estimate_duration(plan, paces_of(catalog, a=100), room(plan), progress, {3: running_for}).seconds == expected
    progress.finish(plan, 3, "it failed")
    assert estimate_duration(plan, paces_of(catalog, a=100), room(plan), progress).seconds == 0


def test_a_batch_that_was_split_counts_as_its_halves(catalog):
    plan, progress = plan_of(catalog, "batched"), Progress([PENDING] * 10)
    paces = {"batched": Pace(catalog["batched"], [past_run(10, work=59), past_run(5, work=39)], None)}
    progress.start(0, Claim("run", others=range(1, 10)))
    assert estimate_duration(plan, paces, room(plan), progress, {0: 15}).seconds == 45
    progress.split(0)
    assert estimate_duration(plan, paces, room(plan), progress).seconds == 2 * 40


@pytest.mark.parametrize("seed", range(12))
def test_the_estimate_is_what_the_controller_then_takes(folder, seed):
    random = Random(seed)
    catalog = catalog_of(folder(files(*random_pipelines(random, (1, 2, 5)))))
    most = random.choice([3, 100])
    plan = plan_of(catalog, "p0", to="2026-03-05", downstream="all", groups=random.randint(1, 4), maxActiveRuns=most)
    paces = paces_of(catalog, **{name: random.randint(5, 200) for name in plan.parameters})
    simulation = Simulation(plan, seed)
    controller = simulation.controller()
    while not controller.poll():
        ends = {
            index: simulation.all[key].queued_at
            + paces[key[0]].cost(None, len(simulation.batches[index])).seconds * SECOND
            for index, key in simulation.in_flight().items()
        }
        simulation.now = ends[first := min(ends, key=ends.get)]
        key = simulation.in_flight()[first]
        simulation.all[key] = replace(simulation.all[key], state="success")
        simulation.succeeded |= simulation.batches[first]
    estimate = estimate_duration(plan, paces, room(plan, most)).seconds - CONTROLLER_START_SECONDS
    assert estimate == pytest.approx((simulation.now - NOW).total_seconds(), rel=0.02)


@pytest.mark.parametrize(
    ("spent", "estimate", "expected"),
    [
        (240, {"seconds": 720, "rough": False}, "4 min spent, about 12 min left"),
        (5, {"seconds": 7500, "rough": True}, "5 s spent, roughly 2 h 5 min left"),
        (5, {"seconds": None, "rough": False}, "5 s spent, no estimate of the rest"),
        (3590, None, "took 1 h"),
        (None, None, ""),
    ],
)
def test_the_time_in_the_terminal(spent, estimate, expected):
    assert time_spent_and_left({"secondsSpent": spent, "estimate": estimate}) == expected


def test_long_durations_are_told_in_days():
    lengths = timedelta(hours=47), timedelta(hours=47, minutes=50), timedelta(days=3, hours=4)
    assert [format_duration(length.total_seconds()) for length in lengths] == ["47 h", "2 days", "3 days 4 h"]
