"""Simulated nights of 100 pipelines, replayed through the real estimator. docs/deadlines.md states the assumptions.

With `JM_SEEDS=4,5` it replays other seeds. The estimator was tuned on the estate `layers` with seed 0 alone.
"""

import math
import os
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from statistics import median

from airflow_jm_provider.core.cycles.deadline import Deadline
from airflow_jm_provider.core.cycles.times import DAY, MINUTE
from airflow_jm_provider.core.deadlines.selection import Window
from benchmarks.common import report
from tests.support import catalog_of, chain, files, pipeline, utc, write
from tests.unit.nights import NEVER, Fate, Nights

NIGHTS, WARM_UP = 200, 10
FIRST = utc("2026-01-01")
EVERY, NOTICE = 10 * MINUTE, 30 * MINUTE
MINUTES, HOURS = 60, 3600
#: How many of each happen in the whole estate on an average night.
INCIDENTS = {"slow": 0.6, "late": 0.4, "retry": 1.0, "failure": 0.25, "pause": 0.03}


def layers(chance):
    """20 feeds, two layers of 30 and 20 reports. Each waits for up to three of the layer before."""
    before = []
    for name, count, hour in (("feed", 20, 0), ("stage", 30, 1), ("mart", 30, 2), ("report", 20, 3)):
        names = [f"{name}{n}" for n in range(count)]
        for own in names:
            steps = chain(*["file"] * (not before), *(f"t{n}" for n in range(chance.randint(1, 3))))
            waits = chance.sample(before, chance.randint(1, 3)) if before else ()
            yield pipeline(own, f"{chance.randrange(60)} {hour} * * *", steps, waits), name == "report"
        before = names


def chains(chance):
    """Ten chains of nine on ten shared feeds, two of them hourly. All fire at midnight and check every five minutes."""
    for n in range(10):
        yield pipeline(f"feed{n}", "5 * * * *" if n < 2 else "0 0 * * *", chain(*["file"] * (n >= 2), "t0")), False
    for n in range(90):
        line, depth = divmod(n, 9)
        waits = [f"p{n - 1}" if depth else f"feed{line}"]
        if depth and line and chance.random() < 0.3:
            waits.append({"pipelineName": f"p{chance.randrange(line) * 9 + depth - 1}", "name": "t0"})
        steps = [*chain("t0"), *({"name": t, "type": "empty", "dependsOn": {"activities": ["t0"]}} for t in "ab")]
        settings = {"checkIntervalInSeconds": 300, "airflow": {"depends_on_past": chance.random() < 0.05}}
        yield pipeline(f"p{n}", "0 0 * * *", steps[: chance.choice((1, 3))], waits, **settings), depth in (4, 8)


#: Each shape with the spread of its tasks' durations.
ESTATES = {"layers": (layers, 0.15), "chains": (chains, 0.25)}


@dataclass(frozen=True)
class Incident:
    kind: str
    #: The seconds that it costs: for a failure or a pause, until someone acts.
    size: float


class Estate:
    """The pipelines, and all that chance does to them."""

    def __init__(self, directory, shape, seed):
        make, self.spread = ESTATES[shape]
        self.seed, chance = f"{shape} {seed}", random.Random(f"{shape} {seed}")
        made = list(make(chance))
        self.catalog = catalog_of(write(directory / self.seed, files(*(document for document, _ in made))))
        tasks = [(own.dag_id, task) for own in self.catalog.pipelines.values() for task in own.tasks if task != "wait"]
        self.normal = {key: self._normal(chance, *key) for key in tasks}
        self.incidents = dict(self._incidents(chance))
        self.noisy = cache(self._noisy)
        calm = Nights(self.catalog, FIRST, lambda cycle, task: self.normal[cycle[0], task])
        for own in (self.catalog[document["metadata"]["name"]] for document, is_due in made if is_due):
            end = (
                calm.played((own.dag_id, own.schedule.at_or_after(FIRST + 2 * DAY))).end - (FIRST + 2 * DAY).timestamp()
            )
            minutes = math.ceil((end / 60 + chance.uniform(45, 150)) / 10) * 10
            own.deadline = Deadline.parse(f"{minutes // 60}:{minutes % 60:02}")

    def _normal(self, chance, dag_id, task):
        if task == "file":
            return Fate(arrives=chance.uniform(20, 90) * MINUTES)
        longest = 30 if self.catalog[dag_id].schedule.by_day else 10
        return Fate(math.exp(chance.uniform(math.log(2), math.log(longest))) * MINUTES, queued=10)

    def _incidents(self, chance):
        sensors = [key for key in self.normal if key[1] == "file"]
        work = [key for key in self.normal if key[1] != "file"]
        for night in range(WARM_UP + NIGHTS):
            for kind, rate in INCIDENTS.items():
                for _ in range(sum(chance.random() < rate / 20 for _ in range(20))):
                    dag_id, task = chance.choice(sensors if kind == "late" else work)
                    cycle = dag_id, self.catalog[dag_id].schedule.at_or_after(FIRST + DAY * night)
                    size = math.exp(chance.uniform(math.log(10), math.log(300))) * MINUTES
                    yield (cycle, task), Incident(kind, size)

    def _noisy(self, cycle, task):
        normal, chance = self.normal[cycle[0], task], random.Random(f"{self.seed} {cycle} {task}")
        if normal.arrives:
            return replace(normal, arrives=normal.arrives + chance.gauss(0, 5 * MINUTES))
        load = random.Random(f"{self.seed} {cycle[1].date()}").lognormvariate(0, 0.1)
        return Fate(normal.takes * load * chance.lognormvariate(0, self.spread), chance.expovariate(1 / normal.queued))

    def nights(self, incidents, since=FIRST):
        def fate(cycle, task):
            own, incident = self.noisy(cycle, task), incidents.get((cycle, task))
            if not incident or incident.kind == "pause":
                return own
            changes = {
                "slow": {"takes": own.takes + incident.size},
                "late": {"arrives": (own.arrives or 0) + incident.size},
                "retry": {"retried": (own.takes / 2,)},
                "failure": {"fails_after": own.takes / 2, "repaired_after": incident.size},
            }
            return replace(own, **changes[incident.kind])

        world = Nights(self.catalog, since, fate, check_latency=3)
        for ((dag_id, fire), _), incident in incidents.items():
            if incident.kind == "pause":
                world.pauses[dag_id].append((fire.timestamp() - 600, fire.timestamp() + incident.size))
        return world

    def shows_at(self, world, key):
        """When anyone could first have seen the incident: a failed try, a pause, or the passing of the normal time."""
        (cycle, task), kind = key, self.incidents[key].kind
        normal, first = self.normal[cycle[0], task], world.played(cycle).tries[task][0]
        if kind in ("pause", "late"):
            return cycle[1].timestamp() + (normal.arrives if kind == "late" else -600)
        return first.start + normal.takes if kind == "slow" else first.end

    def needed_someone(self, dues):
        """Whether a failure or a pause would have held one of these cycles for good, had nobody acted."""
        midnight = dues[0].deadline.replace(hour=0, minute=0)
        unmended = {
            (cycle, task): replace(each, size=NEVER)
            for (cycle, task), each in self.incidents.items()
            if each.kind in ("failure", "pause") and cycle[1].date() == midnight.date()
        }
        other = self.nights(unmended, midnight - DAY)
        return any(other.played(due.cycle).end > NEVER + midnight.timestamp() for due in dues)

    def was_cause_visible(self, world, due):
        """Whether the deadline would have been met without the incidents that had shown 30 minutes before it."""
        recent = [key for key in self.incidents if due.deadline - 2 * DAY < key[0][1] < due.deadline]
        unseen = [key for key in recent if self.shows_at(world, key) > (due.deadline - NOTICE).timestamp()]
        other = self.nights({key: self.incidents[key] for key in unseen}, due.deadline - 2 * DAY)
        return other.played(due.cycle).end <= due.deadline.timestamp()


def replay(directory, shape, seed, nights=NIGHTS):
    estate, counts, notices, errors = Estate(directory, shape, seed), Counter(), [], []
    world = estate.nights(estate.incidents)
    for night in range(WARM_UP + nights):
        midnight = FIRST + DAY * night
        dues = Window(midnight, midnight.date()).dues(estate.catalog.pipelines.values())
        ends = {due: world.played(due.cycle).end for due in dues}
        if night < WARM_UP:
            continue
        warned_since, was_warned, now = {}, False, midnight
        missed = [due for due in dues if ends[due] > due.deadline.timestamp()]
        while open_ := [due for due in dues if now < due.deadline and now.timestamp() < ends[due]]:
            for each in world.outlook(now, open_).assessments:
                if now == midnight + 6 * EVERY and each.estimate:
                    errors.append(abs(each.estimate.timestamp() - ends[each.due]) / 60)
                was_warned |= each.state != "onTime"
                if now <= each.due.deadline - NOTICE:  # a warning that is taken back does not count
                    since = warned_since.get(each.due) or now
                    warned_since[each.due] = None if each.state == "onTime" else since
            now += EVERY
        for due in missed:
            kind = "visible" if estate.was_cause_visible(world, due) else "unseen"
            counts[kind] += 1
            if since := warned_since.get(due):
                counts[f"{kind} announced"] += 1
                notices.append((due.deadline - since) / MINUTE)
        kind = "bad" if missed else "rescued" if estate.needed_someone(dues) else "good"
        counts.update([kind, *[f"{kind} warned"] * was_warned])
    return counts, notices, errors


def show(what, counts, notices, errors):
    missed, announced = counts["visible"] + counts["unseen"], counts["visible announced"] + counts["unseen announced"]
    report(what, bad_nights=counts["bad"], rescued=counts["rescued"], good=counts["good"], missed=missed)
    report(
        "  announced 30 min ahead, where the cause was visible",
        percent=100 * counts["visible announced"] / counts["visible"],
        of=counts["visible"],
    )
    report("  announced 30 min ahead, of all", percent=100 * announced / missed, median_minutes=median(notices))
    report("  good nights with a false alarm", percent=100 * counts["good warned"] / counts["good"])
    report("  error of the estimates at 01:00", median_minutes=median(errors))


def run(directory):
    seeds = os.environ.get("JM_SEEDS", "1").split(",")
    with ProcessPoolExecutor(2) as pool:
        jobs = {(shape, seed): pool.submit(replay, directory, shape, seed) for seed in seeds for shape in ESTATES}
        for (shape, seed), job in jobs.items():
            show(f"{shape}, seed {seed}, {NIGHTS} nights", *job.result())
