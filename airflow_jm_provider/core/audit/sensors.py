"""Finds the mistakes in a single link: one task that waits for, marks or triggers another DAG."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import timedelta

from airflow_jm_provider.core.audit.findings import Finding, Kind
from airflow_jm_provider.core.audit.year import AuditYear, SensorLookup, count_days, local_time_text
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.declared import Declared, Traits
from airflow_jm_provider.core.catalog.pipeline import Pipeline, Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.times import SECOND, zone_name
from airflow_jm_provider.core.errors import JmError, nearest, suggest
from airflow_jm_provider.core.graph import reachable

#: How many cycles of a checker are looked at. They are enough to include each weekday.
_CHECKED_CYCLES = 40
#: Suggestions are limited, since each one compares a name with every DAG id.
_MAX_SUGGESTIONS = 50

_Found = tuple[Kind, str, bool]


class LinkAudit:
    """Checks links for missing or paused DAGs, dates that do not meet, and timeouts that are too short."""

    def __init__(self, catalog: Catalog, paused: Collection[str], year: AuditYear) -> None:
        self.catalog, self.paused, self.year = catalog, paused, year
        self._suggestions = 0

    def findings(self, pipeline: Pipeline) -> Iterator[Finding]:
        """Yield the mistakes of the pipeline's sensors, markers, triggers and checkers."""
        for link in pipeline.declared:
            if link.dag_id and link.kind in ("sensor", "marker", "trigger"):
                yield from (Finding(pipeline.dag_id, link.task, *found) for found in self._check_link(pipeline, link))
        for wait in pipeline.waits:
            if wait.kind == "checker" and wait.project_id not in self.catalog.remote_projects and not wait.broken:
                yield from (
                    Finding(pipeline.dag_id, wait.checker, *found) for found in self._check_checker(pipeline, wait)
                )

    def _check_link(self, down: Pipeline, link: Declared) -> Iterator[_Found]:
        dag_id, waits = str(link.dag_id), link.kind == "sensor"
        if absent := list(self._check_exists(dag_id, link.tasks, link.group, waits)):
            yield from absent
            return
        if waits or link.kind == "trigger":
            yield from self._check_paused(down, dag_id, waits or link.waits)
        if waits:
            yield from self._check_dates(down, self.catalog[dag_id], link)
            yield from _check_failed_states(self.catalog[dag_id], link)

    def _check_checker(self, down: Pipeline, wait: Wait) -> Iterator[_Found]:
        """Check a checker's wait. A missing upstream fails the checker, so that does not count as hanging."""
        if absent := list(self._check_exists(wait.dag_id, [wait.activity] if wait.activity else (), wait.group, False)):
            yield from absent
            return
        yield from self._check_paused(down, wait.dag_id, True)
        budget = down.budgets.get(wait.checker)
        lasts: list[float] = [budget.interval * (budget.times - 1)] if budget else []
        lasts += [each.timeout for each in down.declared if each.task == wait.checker]
        if lasts and down.timing and (up := self.catalog[wait.dag_id].timing):
            fires = self.year.cached("fires", down.timing, up, lambda: self.year.fires(down.timing or up, up))
            try:
                lookups = [
                    SensorLookup(fire, self.catalog.awaited(down, wait, fire)[-1:], [])
                    for fire in fires[:_CHECKED_CYCLES]
                ]
            except JmError:  # the checker fails and says why
                return
            yield from _check_timeout(down, wait.checker, lasts[0], wait.dag_id, _lateness(down.timing, up, lookups))

    def _check_exists(self, dag_id: str, tasks: Collection[str], group: str | None, hangs: bool) -> Iterator[_Found]:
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

    def _check_paused(self, down: Pipeline, dag_id: str, hangs: bool) -> Iterator[_Found]:
        if dag_id in self.paused and down.dag_id not in self.paused:
            yield "paused-upstream", f"`{dag_id}` is paused; run `airflow dags unpause {dag_id}`.", hangs

    def _check_dates(self, down: Pipeline, up: Pipeline, sensor: Declared) -> Iterator[_Found]:
        if not (pairing := sensor.pairing):
            return
        if up.undated != down.undated and any(map(_has_no_dates, (up, down))) and (down if up.undated else up).timing:
            undated = (up if up.undated else down).dag_id
            why = f"the runs of `{undated}` have no logical date, or the moment at which they were triggered"
            yield "never-meets", f"It looks for a run by logical date, but {why}.", True
            return
        if up.undated or down.undated or not (down.timing and up.timing) or (up.timing.manual and not up.is_set_off):
            return
        own, other = down.timing, up.timing
        lookups = self.year.lookups(own, other, pairing)
        missing = [lookup for lookup in lookups if lookup.missed]
        # Behind a branch, it may be meant to run only when the upstream does.
        if missing and (len(missing) == len(lookups) or not any(t.branches for t in _traits_before(down, sensor.task))):
            yield _explain_misses(own, up, lookups, missing)
        late = self.year.cached(("late", pairing), own, other, lambda: _lateness(own, other, lookups))
        yield from _check_timeout(down, sensor.task, sensor.timeout, up.dag_id, late)


def _has_no_dates(pipeline: Pipeline) -> bool:
    """Return whether the DAG's runs really have no logical date, and not just one that could not be worked out."""
    triggers = (setter for setter in pipeline.set_off_links if setter.wait.paces and setter.wait.kind == "trigger")
    known = (_has_no_dates(each.source) if each.declared.pairing else not each.declared.why for each in triggers)
    return pipeline.undated and all(known)


def _duration_text(time: timedelta) -> str:
    return str(time).removesuffix(", 0:00:00")


def _traits_before(pipeline: Pipeline, task: str) -> list[Traits]:
    return [pipeline.traits.get(other, Traits()) for other in reachable(pipeline.tasks, [task])]


def _explain_misses(down: Timing, up: Pipeline, lookups: list[SensorLookup], missing: list[SensorLookup]) -> _Found:
    assert up.timing
    wanted, zones = missing[0].missed[0], [zone_name(timing.schedule.tz) for timing in (down, up.timing)]
    closest = up.timing.logical_date(up.timing.cycle_holding(wanted))
    instead = f"its cycle there has {local_time_text(up.timing, closest)}"
    if up.timing.end and wanted > up.timing.end:
        instead = f"it ends on {up.timing.end:%Y-%m-%d}"
    example = (
        f"The run that fires at {local_time_text(down, missing[0].fire)} "
        f"looks for the logical date {local_time_text(up.timing, wanted)}, and {instead}."
    )
    if len(missing) == len(lookups):
        return "never-meets", f"It never meets the schedule of `{up.dag_id}` ({up.schedule}). {example}", True

    def apart(lookup: SensorLookup) -> timedelta:
        own, other = (t.schedule.local(lookup.fire).utcoffset() or timedelta() for t in (down, up.timing or down))
        return own - other

    days = f"{count_days(down, [a.fire for a in missing])} of {count_days(down, [a.fire for a in lookups])} days"
    # The zones are to blame if it mostly misses at one distance between their clocks, and mostly meets at another.
    missed = Counter(map(apart, missing))
    if len({2 * missed[distance] > count for distance, count in Counter(map(apart, lookups)).items()}) > 1:
        why = f"the clocks of {zones[0]} and {zones[1]} do not change together"
        return "zones-differ", f"It misses `{up.dag_id}` on {days}, since {why}. {example}", True
    return "sometimes-misses", f"It misses `{up.dag_id}` ({up.schedule}) on {days}. {example}", True


def _lateness(down: Timing, up: Timing, lookups: list[SensorLookup]) -> timedelta:
    """Return the longest time from a run's start until all that it waits for is due."""
    return max(
        (lookup.met[-1] + up.delay - lookup.fire - down.delay for lookup in lookups if lookup.met), default=timedelta()
    )


def _check_timeout(down: Pipeline, task: str, seconds: float, up: str, late: timedelta) -> Iterator[_Found]:
    """Report a timeout that ends before the upstream is due.

    Nothing is reported after a task that takes time, since it is then unknown when the waiting starts.
    """
    if late >= seconds * SECOND and late and all(traits.empty for traits in _traits_before(down, task)):
        due = f"`{up}` is only due {_duration_text(late)} after this run starts"
        advice = "Raise its timeout, or move a schedule."
        yield "short-timeout", f"It gives up after {_duration_text(seconds * SECOND)}, but {due}. {advice}", False


def _check_failed_states(up: Pipeline, sensor: Declared) -> Iterator[_Found]:
    ends = {*sensor.allowed, *sensor.skipped, *sensor.failed}
    can_be_held = any(up.tasks[task] for task in sensor.tasks)
    needed = ["failed", "upstream_failed"] if sensor.tasks or sensor.group else ["failed"]
    if "failed" not in ends or (can_be_held and "upstream_failed" not in ends):
        what = f"`{up.dag_id}`" if "failed" not in ends else f"an earlier task of `{up.dag_id}`"
        advice = f"Write `failed_states={needed}`.".replace("'", '"')
        lasts = _duration_text(sensor.timeout * SECOND)
        yield "waits-after-failure", f"If {what} fails, it waits on for {lasts}. {advice}", False
