"""Turns what tasks declare about other DAGs into waits, and gives cycles to the DAGs that others set off.

A DAG with no time schedule takes the schedule of the DAG that sets it off, which is said to pace it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from graphlib import TopologicalSorter

from airflow_jm_provider.core.catalog.assets import Assets
from airflow_jm_provider.core.catalog.declared import Declared, Unresolved
from airflow_jm_provider.core.catalog.pipeline import Pipeline, SetOffLink, Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.pairing import Pairing
from airflow_jm_provider.core.cycles.times import UTC, utcnow
from airflow_jm_provider.core.graph import loop_suspects, reachable
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID

#: A task's DAG id, and what the task declares.
Incoming = tuple[str, Declared]

IN_A_LOOP = "it is part of a loop of DAGs that set each other off"
_A_MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
_NO_SCHEDULE = "`{}` has no time schedule"
_UNDATED = "the runs of `{}` have no logical date that can be foreseen"


def with_declarations(pipeline: Pipeline, declared: Sequence[Declared]) -> Pipeline:
    """Return a copy of the pipeline with these declarations, and with the waits of its sensors.

    Triggers, markers and assets need the other pipelines too, so they are resolved later.
    """
    declared = [each for each in declared if each.dag_id != CONTROLLER_DAG_ID]  # the backfill DAG is not a pipeline
    pipeline = replace(pipeline, declared=tuple(declared))
    for sensor in (each for each in declared if each.kind == "sensor"):
        if sensor.why:
            pipeline.unresolved += (Unresolved(pipeline.dag_id, "sensor", sensor.task, sensor.dag_id, sensor.why),)
        if sensor.dag_id and sensor.pairing:
            wait = Wait(sensor.task, sensor.dag_id, group=sensor.group, kind="sensor", pairing=sensor.pairing)
            wait = replace(wait, on_skipped="succeed" if "skipped" in (*sensor.allowed, *sensor.skipped) else "fail")
            pipeline.waits += tuple(replace(wait, activity=name) for name in sensor.tasks) or (wait,)
    return pipeline


def join_pipelines(pipelines: Iterable[Pipeline], assets: Assets) -> list[Pipeline]:
    """Add the waits and schedules that follow from the pipelines' triggers, markers and assets.

    A pipeline that changes is copied first, since the originals are cached from one catalogue to the next.
    """
    return _Joiner(pipelines, assets).joined()


def refresh_paced_schedules(pipelines: Iterable[Pipeline]) -> None:
    """Pass a timedelta schedule whose firings have moved on to its pipeline's copies and to the DAGs that it paces."""
    for pipeline in pipelines:
        if (pacer := pipeline.paced_by) and pipeline.timing and pipeline.schedule is not pacer.schedule:
            pipeline.timing = replace(pipeline.timing, schedule=pacer.schedule)


class _FollowedDates:
    """The logical dates of a triggered DAG's runs, which the trigger derives from those of its own DAG."""

    def __init__(self, source: Pipeline, pairing: Pairing) -> None:
        self.source, self.pairing = source, pairing

    def logical_date(self, fire: datetime) -> datetime:
        assert self.source.timing
        own = self.source.timing.logical_date(fire)
        return min(self.pairing.targets(own), default=own)

    def cycle_holding(self, logical: datetime) -> datetime:
        assert self.source.timing
        known = [fire for own in self.pairing.sources(logical) if (fire := self.source.timing.cycle_with(own))]
        return known[0] if known else self.source.timing.cycle_holding(logical)


class _Joiner:
    def __init__(self, pipelines: Iterable[Pipeline], assets: Assets) -> None:
        self.all, self.assets = {pipeline.dag_id: pipeline for pipeline in pipelines}, assets
        self._copied: set[str] = set()
        self._undated: set[str] = set()

    def joined(self) -> list[Pipeline]:
        incoming = self._without_loops(self._incoming())
        for dag_id in TopologicalSorter({d: {up for up, _ in links} for d, links in incoming.items()}).static_order():
            if links := incoming.get(dag_id):
                self._join(self._editable(dag_id), links)
        for dag_id, marker in list(self._declared("marker")):
            self._add_marker(dag_id, marker)
        for dag_id in list(self.all) if self._undated else ():
            self._drop_undated(dag_id)
        return list(self.all.values())

    def _editable(self, dag_id: str) -> Pipeline:
        """Return the pipeline as a copy that may be changed."""
        if dag_id not in self._copied:
            self._copied.add(dag_id)
            self.all[dag_id] = own = copy(kept := self.all[dag_id])
            own.paced_by = kept if kept.timing else None
        return self.all[dag_id]

    def _declared(self, kind: str) -> Iterator[Incoming]:
        return ((p.dag_id, each) for p in self.all.values() for each in p.declared if each.kind == kind)

    def _leave_unresolved(self, link: Incoming, why: str) -> None:
        up, declared = link
        if declared.kind == "asset":
            assert declared.dag_id
            found = Unresolved(declared.dag_id, "asset", declared.asset, up, why)
        else:
            found = Unresolved(up, declared.kind, declared.task, declared.dag_id, why)
        self._editable(found.dag_id).unresolved += (found,)

    def _is_known(self, link: Incoming) -> bool:
        if link[1].dag_id not in self.all:
            self._leave_unresolved(link, "Airflow has no such DAG" if link[1].dag_id else link[1].why)
        return link[1].dag_id in self.all

    def _incoming(self) -> dict[str, list[Incoming]]:
        found: defaultdict[str, list[Incoming]] = defaultdict(list)
        for link in filter(self._is_known, list(self._declared("trigger"))):
            found[str(link[1].dag_id)].append(link)
        for dag_id in sorted(self.assets.conditions.keys() & self.all.keys()):
            for name, outlets in self.assets.inputs(dag_id).items():
                own = [outlet for outlet in outlets if outlet.dag_id in self.all]
                for up, task, key in own:
                    by_alias = key.startswith("alias:")
                    found[dag_id].append((up, Declared("asset", task, dag_id, asset=name, optional=by_alias)))
                if not own:
                    self._leave_unresolved(
                        ("", Declared("asset", "", dag_id, asset=name)), "no task has it as an outlet"
                    )
        return found

    def _without_loops(self, incoming: dict[str, list[Incoming]]) -> dict[str, list[Incoming]]:
        parents = {dag_id: {up for up, _ in links} for dag_id, links in incoming.items()}
        for dag_id in sorted(loop_suspects(parents)):
            for link in [link for link in incoming[dag_id] if dag_id in reachable(parents, [link[0]])]:
                self._leave_unresolved(link, IN_A_LOOP)
                incoming[dag_id].remove(link)
        return incoming

    def _join(self, down: Pipeline, links: list[Incoming]) -> None:
        timed = [link for link in links if self.all[link[0]].timing]
        for link in links:
            if link not in timed:
                self._leave_unresolved(link, _NO_SCHEDULE.format(link[0]))
        pacing: list[Incoming] = []
        if not down.timing:
            pacing = [link for link in timed if link[1].kind == "asset"] or links
            why = self._why_no_pace(down, pacing, timed)
            if why or not timed:
                for link in timed:
                    self._leave_unresolved(link, why)
                return
            self._pace(down, pacing)
        for link in timed:
            self._add(down, link, paces=link in pacing)

    def _why_no_pace(self, down: Pipeline, pacing: list[Incoming], timed: list[Incoming]) -> str:
        if any(each.kind == "timetable" for each in down.unresolved):
            return f"the firings of `{down.dag_id}` cannot be listed"
        if down.dag_id in self.assets.conditions:
            others = self.assets.inputs(down.dag_id).keys() - {link[1].asset for link in timed}
            return "it also needs an asset that comes at no known time" * self.assets.needs(down.dag_id, others)
        if len(pacing) > 1 or pacing[0][1].many:
            return f"several tasks trigger `{down.dag_id}`, so its runs are not the cycles of one schedule"
        source, pairing = self.all[pacing[0][0]].timing, pacing[0][1].pairing
        if source and pairing:
            fires = source.schedule.recent(utcnow(), 30)
            dates = [date for fire in fires for date in pairing.targets(source.logical_date(fire))]
            return "it gives several runs the same logical date" * (len(set(dates)) < len(dates))
        return ""

    def _pace(self, down: Pipeline, pacing: list[Incoming]) -> None:
        """Give the DAG the schedule of the slowest upstream that it needs or, if it needs none, of the fastest.

        Among upstreams of the same frequency, the one that fires last is taken.
        """
        candidates = [link for link in pacing if self._is_needed(down, link)]
        sign = 1 if candidates else -1

        def rank(link: Incoming) -> tuple[int, float]:
            schedule = self.all[link[0]].schedule
            return sign * schedule.frequency, schedule.at_or_after(_A_MONDAY).timestamp()

        up, declared = max(candidates or pacing, key=rank)
        source = self._editable(up)
        dates = _FollowedDates(source, declared.pairing) if declared.pairing else None
        down.timing = Timing(source.schedule, manual=True, dates=dates)
        down.paced_by = source.paced_by
        if not declared.pairing or up in self._undated:
            self._undated.add(down.dag_id)
            down.task_dates = down.task_dates if declared.kind == "asset" else (None, None)

    def _is_needed(self, down: Pipeline, link: Incoming) -> bool:
        if link[1].kind != "asset":
            return False
        inputs = self.assets.inputs(down.dag_id).items()
        own = {name for name, outlets in inputs if {outlet.dag_id for outlet in outlets} == {link[0]}}
        return link[1].asset in own and self.assets.needs(down.dag_id, {link[1].asset})

    def _add(self, down: Pipeline, link: Incoming, paces: bool) -> None:
        up, declared = link
        if declared.kind == "trigger" and not paces and (not declared.pairing or declared.many or up in self._undated):
            why = f"it starts `{down.dag_id}` for the present moment, not for a cycle; give it the run's `logical_date`"
            self._leave_unresolved(link, declared.why or ("it is a mapped task" if declared.many else why))
            return
        pairing = None if paces else declared.pairing
        wait = Wait("", up, declared.task, kind="asset" if declared.asset else "trigger", pairing=pairing, paces=paces)
        down.waits += () if wait in down.waits else (wait,)
        down.set_off_links += (SetOffLink(wait, self._editable(up), declared, self._is_needed(down, link)),)

    def _add_marker(self, dag_id: str, marker: Declared) -> None:
        if not self._is_known((dag_id, marker)):
            return
        down, reader = self.all[str(marker.dag_id)], marker.tasks[0] if marker.tasks else None
        if any(wait.dag_id == dag_id and wait.checker == reader for wait in down.waits):
            return  # that task's own wait says the same, and more exactly
        if marker.why:
            self._leave_unresolved((dag_id, marker), marker.why)
        if marker.pairing:
            wait = Wait("", dag_id, marker.task, kind="marker", pairing=marker.pairing, reader=reader)
            self._editable(down.dag_id).waits += (wait,)

    def _drop_undated(self, dag_id: str) -> None:
        """Give up on sensors and markers between DAGs whose runs have no logical date, by which they find a run."""
        if dag_id in self._undated:
            self._editable(dag_id).undated = True
        for wait in self.all[dag_id].waits:
            if wait.kind in ("sensor", "marker") and (undated := self._undated.intersection((dag_id, wait.dag_id))):
                own = self._editable(dag_id)
                own.waits = tuple(other for other in own.waits if other is not wait)
                task = wait.checker or str(wait.activity)
                ends = (dag_id, wait.dag_id) if wait.kind == "sensor" else (wait.dag_id, dag_id)
                self._leave_unresolved((ends[0], Declared(wait.kind, task, ends[1])), _UNDATED.format(min(undated)))
