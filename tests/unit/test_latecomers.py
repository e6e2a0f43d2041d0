"""The steps that a backfill gains when its planned ones are done."""

from dataclasses import replace
from datetime import timedelta

import pytest

from airflow_jm_provider.core.backfill.latecomers import with_latecomers
from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.request import Request
from tests.unit.test_status import daily, deploy, on, steps, wrong  # noqa: F401

YESTERDAYS = {"name": "a", "offsets": [-1]}


@pytest.fixture
def world(deploy):  # noqa: F811
    return deploy(daily("root"), daily("a", "root"), daily("b", YESTERDAYS), daily("c", "b"))


def begin(world, **request):
    """A backfill of the last due date, during which the next date falls due."""
    request = {"targets": "a", "from": "2026-03-06", "to": "2026-03-06", "downstream": "all", **request}
    plan, started = make_plan(world.catalog, Request.parse(request), world), world.tick()
    world.now = world.clock = world.now + timedelta(days=1)
    return plan, started


def added(world, plan, started, may_run=lambda dag_id: True):
    longer = with_latecomers(world.catalog, plan, world, started, may_run)
    return longer, replace(longer, steps=longer.steps[len(plan.steps) :])


def test_what_read_old_data_is_run_again_in_order_and_only_once(world):
    plan, started = begin(world)
    for name in "bc":
        world.execute(on(name, 7))
    world.carry_out(plan)
    longer, more = added(world, plan, started)
    assert steps(more) == {"b 7": "work", "c 7": "work"} and [step.waits for step in more.steps] == [(), (1,)]
    world.carry_out(more)
    assert not added(world, longer, started)[1].steps


def test_what_read_new_data_is_left_alone(world):
    plan, started = begin(world)
    world.carry_out(plan)
    for name in "bc":
        world.execute(on(name, 7))
    assert added(world, plan, started)[0] == plan


def test_staleness_that_the_backfill_was_not_asked_to_mend_adds_nothing(world):
    world.execute(on("root", 6))
    plan, started = begin(world, targets="b", **{"from": "2026-03-06"})
    world.execute(on("root", 5))
    world.carry_out(plan)
    assert "b 6 stale" in wrong(world) and not added(world, plan, started)[1].steps


@pytest.mark.parametrize(("downstream", "allowed"), [("b", "bc"), ("all", "b")])
def test_only_the_chosen_pipelines_and_those_that_the_user_may_run(world, downstream, allowed):
    plan, started = begin(world, downstream=downstream)
    for name in "bc":
        world.execute(on(name, 7))
    world.carry_out(plan)
    longer, more = added(world, plan, started, allowed.__contains__)
    assert list(steps(more)) == ["b 7"]
    assert any("`c` is left out on 2026-03-07" in note for note in longer.notes) == (downstream == "all")


@pytest.mark.parametrize("request_", [{"downstream": "all"}, {"targets": "b", "dates": "wrong", "upstream": "needed"}])
def test_a_tables_step_that_rewrites_more_than_was_planned_brings_the_other_readers(world, request_, monkeypatch):
    days = {"from": "2026-03-03", "to": "2026-03-04"}
    plan = make_plan(world.catalog, Request.parse({"targets": "a", "activities": "work", **days}), world)
    plan, started = replace(plan, request=Request.parse({"targets": "a", **days, **request_})), world.tick()
    world.carry_out(plan)
    monkeypatch.setattr(world.catalog, "tables", {"a": None})
    monkeypatch.setattr("airflow_jm_provider.core.status.staleness.StaleTasks._stale_fields", lambda *_: ())
    expected = {"b 4", "b 5", "c 4", "c 5"} if "downstream" in request_ else {"b 4"}
    assert steps(added(world, plan, started)[1]).keys() == expected
