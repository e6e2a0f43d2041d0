"""The planner and the controller together, against a simulated Airflow that can fail at any call."""

import json
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.controller import MAX_RESTARTS, Controller, Superseded
from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.progress import PENDING, Progress
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.backfill.steps import DagLimits, Ending, claim_for, queued_at_text
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.cycles.offsets import awaited_cycles
from airflow_jm_provider.core.errors import Unavailable
from airflow_jm_provider.core.status.world import World
from tests.support import DATA, catalog_of, files, pipeline, utc

NOW = utc("2026-03-12T12:00")


class Simulation:
    def __init__(self, plan, seed=0, faults=0.0, failing=()):
        self.plan, self.random, self.faults, self.failing = plan, Random(seed), faults, set(failing)
        self.values = json.loads(json.dumps(record.first_record(plan, "test", record.Control())))
        self.all, self.started, self.succeeded, self.calls, self.now = {}, [], set(), 0, NOW
        self.lease, self.lost, self.batches = None, set(), {}
        self.index = {(step.dag_id, step.fire): n for n, step in enumerate(plan.steps)}
        for step in plan.steps:
            if self.random.random() < 0.5:
                self.all[step.dag_id, step.id] = Run(step.id, "success", step.fire, step.fire, queued_at=step.fire)

    def _wire(self):
        self.calls += 1
        if self.random.random() < self.faults:
            raise Unavailable

    def limits(self, dag_id):
        self._wire()
        return DagLimits(None, 16, self.now + timedelta(hours=1))

    def active_runs(self, dag_ids):
        self._wire()
        return {dag: {key[1] for key, run in self.all.items() if key[0] == dag and not run.finished} for dag in dag_ids}

    def run(self, dag_id, run_id):
        self._wire()
        return self.all.get((dag_id, run_id))

    def runs(self, dag_id, first, end):
        self._wire()
        return [run for key, run in self.all.items() if key[0] == dag_id and first <= run.logical_date < end]

    def ending(self, index, claim):
        failed = self.run(self.plan.steps[index].dag_id, claim.run_id).state == "failed"
        return Ending("`work` failed" if failed else None, ["work"] if index in self.lost else ())

    def batch(self, index, size):
        planned = self.plan.batches[index]
        others = planned[planned.index(index) + 1 :][: size - 1]
        return claim_for(self.runs, self.plan.steps[index], None)._replace(others=others)

    def act(self, index, claim):
        step = self.plan.steps[index]
        run = self.all.get((step.dag_id, claim.run_id))
        assert (run is None) if claim.shift is not None else queued_at_text(run.queued_at) == claim.queued_at
        self._queue(step.dag_id, run or Run(claim.run_id, "queued", step.fire, step.fire), claim.others)
        return "started"

    def _queue(self, dag_id, run, others):
        self._wire()
        index = self.index[dag_id, run.fire_time]
        step, in_flight = self.plan.steps[index], self.in_flight()
        assert all(self.succeeded.issuperset(self.plan.steps[n].waits) for n in (index, *others))
        assert not any(step.previous in self.batches[n] for n in in_flight)
        assert sum(self.plan.steps[n].dag_id == dag_id for n in in_flight) < self.plan.request.groups
        assert len(in_flight) < (self.plan.request.max_active_runs or 1000)
        self.started.append(index)
        self.batches[index] = {index, *others}
        self.all[dag_id, run.run_id] = replace(run, state="queued", queued_at=self.now)
        self._wire()  # it took effect, but the answer is lost

    def in_flight(self):
        return {self.index[key[0], run.fire_time]: key for key, run in self.all.items() if not run.finished}

    def controller(self):
        link = Link(self)
        return Controller(link, link, lambda line: None, lambda: self.now)

    def drive(self):
        controller = None
        while self.now < NOW + timedelta(days=1):
            self.now += timedelta(seconds=2)
            for index, key in self.in_flight().items():
                if self.random.random() < 0.6:
                    failed = self.batches[index] & self.failing
                    self.all[key] = replace(self.all[key], state="failed" if failed else "success")
                    assert not self.succeeded & self.batches[index]
                    self.succeeded |= set() if failed else self.batches[index]
            try:
                if outcome := (controller := controller or self.controller()).poll():
                    return outcome
            except Unavailable:
                controller = None
        raise AssertionError("it never ended")

    def resume(self):
        progress = record.read_progress(self.values[record.PROGRESS])
        progress.resume()
        self.values[record.PROGRESS], self.failing = record.dump_progress(progress), set()


class Link:
    """One controller's way to the simulation."""

    def __init__(self, simulation):
        self.simulation = simulation

    def __getattr__(self, name):
        return getattr(self.simulation, name)

    def take(self):
        self._wire()
        self.simulation.lease = self
        return json.loads(json.dumps(self.values))

    def stop_request(self):
        self._wire()

    def save(self, progress):
        self._wire()
        if self.lease is not self:
            raise Superseded
        self.values[record.PROGRESS] = json.loads(json.dumps(progress))
        self._wire()

    def extend(self):
        self._wire()


def random_pipelines(random, sizes=(1,)):
    crons, documents = ["0 2 * * *", "30 9 * * *", "10 */8 * * *", "0 5 * * 1-5", "0 6 * * 3"], []
    for n in range(random.randint(2, 5)):
        waits = [
            {
                "name": f"p{other}",
                "offsetsType": random.choice(["ALL", "SET"]),
                "offsets": random.sample([-2, -1, 0], 2),
            }
            for other in random.sample(range(n), min(n, random.randint(1, 2)))
        ]
        waits += [{"name": f"p{n}", "offsets": [-1]}] * (random.random() < 0.2)
        cron, trigger = random.choice(crons), {"timezone": random.choice(["UTC", "+08:00"])}
        documents.append(pipeline(f"p{n}", cron, waits=waits, trigger=trigger, batch=random.choice(sizes)))
    return documents


@pytest.mark.parametrize("seed", range(90))
def test_random_graphs_with_failures_and_crashes(folder, seed):
    random = Random(seed)
    catalog = catalog_of(folder(files(*random_pipelines(random, (1, 2, 5, 31) if seed % 2 else (1,)))))
    request = {
        "targets": "p0",
        "from": "2026-03-01",
        "to": "2026-03-05",
        "downstream": "all",
        "groups": random.randint(1, 4),
    }
    request |= {"continueOnFailure": random.random() < 0.3, "maxActiveRuns": random.choice([None, 2])}
    request |= {"order": random.choice(["ascending", "descending"])}
    plan = make_plan(catalog, Request.parse(request), World(NOW, None))

    # What is affected, found forwards and by brute force.
    affected = {
        ("p0", fire): set() for fire in catalog["p0"].schedule.cycles_of_dates(plan.request.first, plan.request.last)
    }
    for down in catalog.pipelines.values():
        for fire in down.schedule.firings(utc("2026-02-20"), NOW):
            needs = {
                (w.dag_id, c)
                for w in down.waits
                for c in awaited_cycles(down.schedule, catalog[w.dag_id].schedule, w.offsets, fire)
            }
            if needs := needs & affected.keys():
                affected[down.dag_id, fire] = needs
    cycles = [(step.dag_id, step.fire) for step in plan.steps]
    assert len(cycles) == len(affected)
    assert {cycles[n]: {cycles[other] for other in step.waits} for n, step in enumerate(plan.steps)} == affected
    assert all(other < n for n, step in enumerate(plan.steps) for other in step.after)

    failing = {n for n in range(len(cycles)) if random.random() < 0.08}
    simulation = Simulation(plan, seed, 0.03, failing)
    assert simulation.drive() == ("failed" if failing else "success")
    blocked = set()
    for n, step in enumerate(plan.steps):
        if (blocked | failing) & set(step.waits if plan.request.continue_on_failure else step.after):
            blocked.add(n)
    assert simulation.succeeded == set(range(len(cycles))) - blocked - failing
    progress = record.read_progress(simulation.values[record.PROGRESS])
    assert progress.failures.keys() == failing - blocked
    simulation.resume()
    assert (simulation.drive(), len(simulation.succeeded)) == ("success", len(cycles))
    if not plan.batches:
        assert Counter(simulation.started) == {n: 2 if n in failing - blocked else 1 for n in range(len(cycles))}


def test_the_failing_date_of_a_batch_is_found_in_few_runs(folder):
    request = Request.parse({"targets": "a", "from": "2025-01-01", "to": "2025-12-31"})
    plan = make_plan(catalog_of(folder(files(pipeline("a", batch=365)))), request, World(NOW, None))
    simulation = Simulation(plan, failing={200})
    assert (simulation.drive(), simulation.succeeded) == ("failed", set(range(200)))
    assert len(simulation.started) <= 2 * 9


def simple(folder, first):
    request = Request.parse({"targets": "a", "from": first, "to": "2026-03-08", "groups": 4})
    return Simulation(make_plan(catalog_of(folder(files(pipeline("a")))), request, World(NOW, None)))


def test_the_calls_of_a_poll_do_not_grow_with_the_dates(folder):
    calls = []
    for first in ("2026-03-01", "2016-03-01"):
        simulation = simple(folder, first)
        controller = simulation.controller()
        controller.poll()
        simulation.calls = 0
        controller.poll()
        calls.append(simulation.calls)
    assert calls == [1, 1]


def test_a_controller_that_was_taken_for_dead_starts_nothing(folder):
    simulation = simple(folder, "2026-03-01")
    old, _ = simulation.controller(), simulation.controller()
    with pytest.raises(Superseded):
        old.poll()
    assert not simulation.started


def test_a_step_whose_task_is_never_started_is_tried_a_few_times(folder):
    simulation = simple(folder, "2026-03-08")
    simulation.failing, simulation.lost, simulation.faults = {0}, {0}, 0.1
    assert (simulation.drive(), simulation.started) == ("failed", [0] * (1 + MAX_RESTARTS))


def test_every_failure_keeps_its_reason_and_a_block_names_its_root(folder):
    request = Request.parse({"targets": "a", "from": "2026-03-01T00:00", "to": "2026-03-07", "continueOnFailure": True})
    plan = make_plan(catalog_of(folder(files(pipeline("a", "0 * * * *")))), request, World(NOW, None))
    progress = Progress([PENDING] * len(plan.steps))
    for index in range(150):
        progress.finish(plan, index, f"fault {index}")
    assert list(progress.reasons(plan, [149, 151])) == ["fault 149", "waits for `a` on 2026-03-07 06:00"]

    plan = replace(plan, request=request.model_copy(update={"continue_on_failure": False}))
    progress = Progress([PENDING] * len(plan.steps))
    progress.finish(plan, 5, "fault")
    assert set(progress.reasons(plan, [6, 100])) == {"Blocked: `a` failed on 2026-03-01 05:00"}


def test_a_record_of_format_1_opens_whole():
    values = json.loads((DATA / "backfill-format-1.json").read_text())
    plan, progress = record.read_plan(values.get), record.read_progress(values[record.PROGRESS])
    assert list(zip(plan.ids, progress.states, progress.reasons(plan, range(3)), strict=True)) == [
        ("a@2026-03-02T02:00:00+08:00", "f", "work failed"),
        ("a@2026-03-03T02:00:00+08:00", "b", "Blocked: `a` failed on 2026-03-01"),
        ("a@2026-03-04T02:00:00+08:00", "r", None),
    ]
    assert (plan.request.groups, plan.steps[0].tasks, progress.claims[2].run_id) == (2, ("work",), "scheduled__x")
    assert record.Control(**values[record.CONTROL]).events[0]["user"] == "admin"
    values[record.HEADER]["format"] = record.FORMAT + 1
    with pytest.raises(ValueError, match="upgrade"):
        record.read_plan(values.get)
