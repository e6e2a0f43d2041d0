"""The mistakes that one task can make about one other DAG."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import timedelta

from airflow_jm_provider.core.audit.findings import Finding, Kind
from airflow_jm_provider.core.audit.year import Ask, Year, days_of, when
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.declared import Declared, Traits
from airflow_jm_provider.core.catalog.pipeline import Pipeline, Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.times import SECOND, zone_name
from airflow_jm_provider.core.errors import JmError, nearest, suggest
from airflow_jm_provider.core.graph import reachable

#: Enough cycles of a checker to come upon each weekday.
_CHECKED_CYCLES = 40
#: Each suggestion compares a name with every other.
_MAX_SUGGESTIONS = 50

_Found = tuple[Kind, str, bool]


class LinkAudit:
    def __init__(self, catalog: Catalog, paused: Collection[str], year: Year) -> None:
        self.catalog, self.paused, self.year = catalog, paused, year
        self._suggestions = 0

    def findings(self, pipeline: Pipeline) -> Iterator[Finding]:
        for link in pipeline.declared:
            if link.dag_id and link.kind in ("sensor", "marker", "trigger"):
                yield from (Finding(pipeline.dag_id, link.task, *found) for found in self._of_link(pipeline, link))
        for wait in pipeline.waits:
            if wait.kind == "checker" and wait.project_id not in self.catalog.remote_projects and not wait.broken:
                yield from (
                    Finding(pipeline.dag_id, wait.checker, *found) for found in self._of_checker(pipeline, wait)
                )

    def _of_link(self, down: Pipeline, link: Declared) -> Iterator[_Found]:
        dag_id, waits = str(link.dag_id), link.kind == "sensor"
        if absent := list(self._absent(dag_id, link.tasks, link.group, waits)):
            yield from absent
            return
        if waits or link.kind == "trigger":
            yield from self._paused(down, dag_id, waits or link.waits)
        if waits:
            yield from self._dates(down, self.catalog[dag_id], link)
            yield from _after_failure(self.catalog[dag_id], link)

    def _of_checker(self, down: Pipeline, wait: Wait) -> Iterator[_Found]:
        """It fails on what is missing, and so does not hang."""
        if absent := list(self._absent(wait.dag_id, [wait.activity] if wait.activity else (), wait.group, False)):
            yield from absent
            return
        yield from self._paused(down, wait.dag_id, True)
        budget = down.budgets.get(wait.checker)
        lasts: list[float] = [budget.interval * (budget.times - 1)] if budget else []
        lasts += [each.timeout for each in down.declared if each.task == wait.checker]
        if lasts and down.timing and (up := self.catalog[wait.dag_id].timing):
            fires = self.year.shared("fires", down.timing, up, lambda: self.year.fires(down.timing or up, up))
            try:
                asks = [Ask(fire, self.catalog.awaited(down, wait, fire)[-1:], []) for fire in fires[:_CHECKED_CYCLES]]
            except JmError:  # the checker fails and says why
                return
            yield from _timeout(down, wait.checker, lasts[0], wait.dag_id, _lateness(down.timing, up, asks))

    def _absent(self, dag_id: str, tasks: Collection[str], group: str | None, hangs: bool) -> Iterator[_Found]:
        if not (up := self.catalog.pipelines.get(dag_id)):
            self._suggestions += 1
            guess = self._suggestions <= _MAX_SUGGESTIONS and nearest(dag_id, self.catalog.pipelines, 0.75)
            advice = f"; did you mean `{guess}`?" if guess else ", or its file does not load."
            yield "missing-dag", f"Airflow has no DAG `{dag_id}`{advice}", hangs
            return
        for task in tasks:
            if task not in up.tasks:
                yield "missing-task", f"`{dag_id}` has no task `{task}`{suggest(task, up.tasks) or '.'}", hangs
        if group and group not in up.groups:
            yield "missing-task", f"`{dag_id}` has no task group `{group}`{suggest(group, up.groups) or '.'}", hangs

    def _paused(self, down: Pipeline, dag_id: str, hangs: bool) -> Iterator[_Found]:
        if dag_id in self.paused and down.dag_id not in self.paused:
            yield "paused-upstream", f"`{dag_id}` is paused; run `airflow dags unpause {dag_id}`.", hangs

    def _dates(self, down: Pipeline, up: Pipeline, sensor: Declared) -> Iterator[_Found]:
        if not (pairing := sensor.pairing):
            return
        if up.undated != down.undated and any(map(_has_no_dates, (up, down))) and (down if up.undated else up).timing:
            undated = (up if up.undated else down).dag_id
            why = f"the runs of `{undated}` have no logical date, or the moment at which they were triggered"
            yield "never-meets", f"It looks for a run by logical date, but {why}.", True
            return
        if up.undated or down.undated or not (down.timing and up.timing) or (up.timing.manual and not up.follows):
            return
        own, other = down.timing, up.timing
        asks = self.year.asks(own, other, pairing)
        missing = [ask for ask in asks if ask.missed]
        # Behind a branch, it may be meant to run only when the upstream does.
        if missing and (len(missing) == len(asks) or not any(t.branches for t in _before(down, sensor.task))):
            yield _misses(own, up, asks, missing)
        late = self.year.shared(("late", pairing), own, other, lambda: _lateness(own, other, asks))
        yield from _timeout(down, sensor.task, sensor.timeout, up.dag_id, late)


def _has_no_dates(pipeline: Pipeline) -> bool:
    """Not just dates that could not be worked out."""
    triggers = (setter for setter in pipeline.setters if setter.wait.paces and setter.wait.kind == "trigger")
    known = (_has_no_dates(each.source) if each.declared.pairing else not each.declared.why for each in triggers)
    return pipeline.undated and all(known)


def _length(time: timedelta) -> str:
    return str(time).removesuffix(", 0:00:00")


def _before(pipeline: Pipeline, task: str) -> list[Traits]:
    return [pipeline.traits.get(other, Traits()) for other in reachable(pipeline.tasks, [task])]


def _misses(down: Timing, up: Pipeline, asks: list[Ask], missing: list[Ask]) -> _Found:
    assert up.timing
    wanted, zones = missing[0].missed[0], [zone_name(timing.schedule.tz) for timing in (down, up.timing)]
    closest = up.timing.logical_date(up.timing.cycle_holding(wanted))
    instead = f"its cycle there has {when(up.timing, closest)}"
    if up.timing.end and wanted > up.timing.end:
        instead = f"it ends on {up.timing.end:%Y-%m-%d}"
    example = (
        f"The run that fires at {when(down, missing[0].fire)} looks for the logical date {when(up.timing, wanted)}, "
        f"and {instead}."
    )
    if len(missing) == len(asks):
        return "never-meets", f"It never meets the schedule of `{up.dag_id}` ({up.schedule}). {example}", True

    def apart(ask: Ask) -> timedelta:
        own, other = (t.schedule.local(ask.fire).utcoffset() or timedelta() for t in (down, up.timing or down))
        return own - other

    days = f"{days_of(down, [a.fire for a in missing])} of {days_of(down, [a.fire for a in asks])} days"
    # The zones are to blame if it mostly misses at one distance between their clocks, and mostly meets at another.
    missed = Counter(map(apart, missing))
    if len({2 * missed[distance] > count for distance, count in Counter(map(apart, asks)).items()}) > 1:
        why = f"the clocks of {zones[0]} and {zones[1]} do not change together"
        return "zones-differ", f"It misses `{up.dag_id}` on {days}, since {why}. {example}", True
    return "sometimes-misses", f"It misses `{up.dag_id}` ({up.schedule}) on {days}. {example}", True


def _lateness(down: Timing, up: Timing, asks: list[Ask]) -> timedelta:
    """The longest from a run's start until all that it awaits is due."""
    return max((ask.met[-1] + up.delay - ask.fire - down.delay for ask in asks if ask.met), default=timedelta())


def _timeout(down: Pipeline, task: str, seconds: float, up: str, late: timedelta) -> Iterator[_Found]:
    """Behind a task that takes time, nobody can tell when it starts to wait."""
    if late >= seconds * SECOND and late and all(traits.empty for traits in _before(down, task)):
        due = f"`{up}` is only due {_length(late)} after this run starts"
        advice = "Raise its timeout, or move a schedule."
        yield "short-timeout", f"It gives up after {_length(seconds * SECOND)}, but {due}. {advice}", False


def _after_failure(up: Pipeline, sensor: Declared) -> Iterator[_Found]:
    ends = {*sensor.allowed, *sensor.skipped, *sensor.failed}
    can_be_held = any(up.tasks[task] for task in sensor.tasks)
    needed = ["failed", "upstream_failed"] if sensor.tasks or sensor.group else ["failed"]
    if "failed" not in ends or (can_be_held and "upstream_failed" not in ends):
        what = f"`{up.dag_id}`" if "failed" not in ends else f"an earlier task of `{up.dag_id}`"
        advice = f"Write `failed_states={needed}`.".replace("'", '"')
        lasts = _length(sensor.timeout * SECOND)
        yield "waits-after-failure", f"If {what} fails, it waits on for {lasts}. {advice}", False
