"""A deployment in memory that runs tasks as Airflow does, and knows by brute force what each of them has read."""

from dataclasses import dataclass, field
from datetime import timedelta

from airflow_jm_provider.core.checks.judge import Instance, judge
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.graph import reachable, reverse
from airflow_jm_provider.core.status.world import DagState, World
from tests.support import utc


@dataclass
class Task:
    state: str | None = None
    started: object = None
    ended: object = None
    marked: object = None
    #: How often it has run, and that number of each task whose output it read on its last try.
    tries: int = 0
    read: dict = field(default_factory=dict)


class Simulated(World):
    def __init__(self, catalog, paused=()):
        super().__init__(utc("2026-03-07T12:00"), None)
        self.catalog, self.paused, self.clock = catalog, paused, self.now
        self.tasks, self.stored, self.log, self._known = {}, {}, [], {}

    def tick(self):
        self._known.clear()
        self.clock += timedelta(seconds=1)
        return self.clock

    # What the product sees

    def dag(self, dag_id):
        return DagState(paused=dag_id in self.paused)

    def run(self, pipeline, fire):
        cycle = pipeline.dag_id, fire
        if not (stored := self.stored.get(cycle)):
            return None
        instances = self._instances(cycle)
        times = [moment for instance in instances for moment in (instance.started, instance.ended) if moment]
        values = {**stored, "first_read": min(times, default=None), "last_write": max(times, default=None)}
        values["plain"] = all(i.state == "success" and i.started and not i.marked for i in instances)
        run = Run("", logical_date=fire, fire_time=fire, **values)
        state = judge(run, instances.copy, graph=pipeline.tasks).state
        return Run("", logical_date=fire, fire_time=fire, **{**values, "state": state})

    def has_run(self, pipeline, fire):
        return (pipeline.dag_id, fire) in self.stored

    def instances(self, runs):
        return [self._instances((pipeline.dag_id, run.fire_time)) for pipeline, run in runs]

    def first_run(self, dag_id):
        return min((fire for own, fire in self.stored if own == dag_id), default=None)

    def _instances(self, cycle):
        return [Instance(name, t.state, t.started, t.ended, t.marked) for name, t in self.tasks[cycle].items()]

    # What people and the scheduler do

    def execute(self, cycle, names=None, failing=()):
        """Creates the run, or clears these tasks of it, and runs it to its end."""
        graph, cleared = self.catalog[cycle[0]].tasks, cycle in self.stored
        tasks, started = self.tasks.setdefault(cycle, {name: Task() for name in graph}), self.tick()
        for name in sorted(names if names and cleared else graph, key=lambda name: len(reachable(graph, [name]))):
            task = tasks[name]
            if any(tasks[other].state != "success" for other in graph[name]):
                task.state = "upstream_failed"
                continue
            self.log.append((*cycle, name))
            task.started, task.ended, task.marked, task.tries = self.tick(), self.tick(), None, task.tries + 1
            task.read = {key: self._tries(key) for key in self.inputs(cycle, name)}
            passes = all(self.is_ready(wait, other) for wait, other in self.awaited(cycle, [name]))
            task.state = "success" if passes and name not in failing else "failed"
        green = all(tasks[name].state == "success" for name in graph.keys() - reverse(graph).keys())
        state = "success" if green else "failed"
        self.stored[cycle] = {"state": state, "started": started, "ended": self.tick(), "cleared": cleared}

    def mark(self, cycle):
        tasks = self.tasks.setdefault(cycle, {name: Task() for name in self.catalog[cycle[0]].tasks})
        for name, task in tasks.items():
            task.state, task.marked = "success", self.tick()
            task.read = {key: self._tries(key) for key in self.inputs(cycle, name)}
        self.stored[cycle] = {"cleared": False, **self.stored.get(cycle, {}), "state": "success", "ended": self.tick()}

    def carry_out(self, plan):
        for step in plan.steps:
            self.execute((step.dag_id, utc(step.fire.isoformat())), step.tasks)

    # The model

    def awaited(self, cycle, checkers):
        pipeline = self.catalog[cycle[0]]
        for wait in pipeline.waits:
            for fire in self.catalog.awaited(pipeline, wait, cycle[1]) if wait.checker in checkers else ():
                if fire >= self.catalog[wait.dag_id].timing.start:
                    yield wait, (wait.dag_id, fire)

    def is_ready(self, wait, cycle):
        tasks = self.tasks.get(cycle, {})
        return bool(tasks) and all(t.state == "success" for n, t in tasks.items() if wait.activity in (None, n))

    def inputs(self, cycle, name):
        """Every task of another cycle whose output this one reads."""
        for wait, other in self.awaited(cycle, reachable(self.catalog[cycle[0]].tasks, [name])):
            names = [wait.activity] if wait.activity else self.catalog[wait.dag_id].tasks
            yield from ((*other, each) for each in names if not is_checker(each))

    def _tries(self, key):
        return self.tasks[key[:2]][key[2]].tries if key[:2] in self.tasks else 0

    def is_stale(self, key):
        if key not in self._known:
            self._known[key] = self._is_stale(key)
        return self._known[key]

    def _is_stale(self, key):
        if key[:2] not in self.tasks or is_checker(key[2]) or not (task := self.tasks[key[:2]][key[2]]).tries:
            return False
        before = ((*key[:2], name) for name in reachable(self.catalog[key[0]].tasks, [key[2]]))
        changed = any(self._tries(other) != tries for other, tries in task.read.items())
        return changed or any(map(self.is_stale, [*task.read, *before]))

    def expected(self, cycle):
        if cycle not in self.tasks:
            return "missing"
        if failed := [name for name, task in self.tasks[cycle].items() if task.state == "failed"]:
            return "blocked" if all(map(is_checker, failed)) else "failed"
        if any(task.state != "success" for task in self.tasks[cycle].values()):
            return "failed"
        return "stale" if any(self.is_stale((*cycle, name)) for name in self.tasks[cycle]) else "ok"


def is_checker(name):
    return name.startswith("wait")
