"""Writes the code of one CheckerSensor that replaces a Python DAG's ExternalTaskSensors."""

from __future__ import annotations

import json
import math
import textwrap
from collections.abc import Iterator
from itertools import count
from typing import Any

from airflow_jm_provider.core.audit.findings import Replacement
from airflow_jm_provider.core.audit.offsets import Fit, fit_offsets
from airflow_jm_provider.core.audit.year import AuditYear
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.declared import Declared
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.catalog.waits import waits_from_arguments
from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.graph import reachable, reverse

#: A DAG id, and the key and name of its task or task group if the wait is not for its whole run.
Target = tuple[str, tuple[str, str] | None]

_WIDTH = 110


def replacement_for(catalog: Catalog, pipeline: Pipeline, year: AuditYear) -> Replacement | None:
    """Return the replacement for the DAG's sensors, or None if it has no ExternalTaskSensor."""
    if pipeline.document or not (sensors := [each for each in pipeline.declared if each.kind == "sensor"]):
        return None
    return _ReplacementWriter(catalog, pipeline, year, sensors).replacement()


class _ReplacementWriter:
    def __init__(self, catalog: Catalog, pipeline: Pipeline, year: AuditYear, sensors: list[Declared]) -> None:
        self.catalog, self.down, self.year = catalog, pipeline, year
        self.kept = {sensor.task: why for sensor in sensors if (why := self._why_keep(sensor))}
        self.sensors = [sensor for sensor in sensors if sensor.task not in self.kept]
        self.tasks = {sensor.task for sensor in self.sensors}
        names = ("wait_for_upstreams" + (f"_{n}" if n > 1 else "") for n in count(1))
        self.name = next(name for name in names if name not in pipeline.tasks)

    def replacement(self) -> Replacement:
        notes = [f"Keep `{task}`: {why}." for task, why in self.kept.items()]
        if not self.sensors:
            return Replacement(self.down.dag_id, "\n".join(_comments(notes)) + "\n", False)
        awaiting: dict[Target, list[Declared]] = {}
        for sensor in self.sensors:
            for target in _targets(sensor):
                awaiting.setdefault(target, []).append(sensor)
        fits = {target: self._fit(target[0], own) for target, own in awaiting.items()}
        notes += dict.fromkeys(
            f"On `{dag_id}`, {fit.difference}." for (dag_id, _), fit in fits.items() if fit.difference
        )
        if len({_on_skipped(sensor) for sensor in self.sensors if sensor.tasks or sensor.group}) > 1:
            notes.append("The sensors differ in what a skipped task does to them, and the checker fails on one.")
        steps = f"Delete {_named(self.tasks)}, and paste this at the end of the DAG's definition."
        lines = [*_comments([steps, *self._markers(), *notes]), *self._checker(fits), *self._wiring()]
        return Replacement(self.down.dag_id, "\n".join(lines) + "\n", not notes)

    def _why_keep(self, sensor: Declared) -> str | None:
        down, up = self.down, self.catalog.pipelines.get(sensor.dag_id or "")
        if not sensor.pairing:
            return sensor.why
        if not up:
            return f"Airflow has no DAG `{sensor.dag_id}`, so there is nothing to compare"
        if absent := [task for task in sensor.tasks if task not in up.tasks] + [
            g for g in [sensor.group] if g and g not in up.groups
        ]:
            return f"`{up.dag_id}` has no {_named(absent)}, so there is nothing to compare"
        if untimed := [p.dag_id for p in (down, up) if not p.timing or (p.is_set_off and not p.document)]:
            return f"`{untimed[0]}` has no time schedule, by which a checker would find the runs"
        if not {"success"} <= set(sensor.allowed) <= {"success", "skipped"} or set(sensor.skipped) - {"skipped"}:
            return "it waits for other states than success"
        before = reachable(down.tasks, [sensor.task])
        if any(down.traits[task].branches for task in before):
            return "it stands behind a branch, and one checker would wait on every path"
        works = any(not down.traits[task].empty for task in before)
        if works and up.dag_id in reachable(self.catalog.children, [down.dag_id]):
            return f"`{up.dag_id}` may need the tasks before it"
        try:
            self._check({target: self._fit(up.dag_id, [sensor]) for target in _targets(sensor)})
        except JmError as error:
            return str(error).partition(": ")[2]
        return None

    def _fit(self, dag_id: str, sensors: list[Declared]) -> Fit:
        down, up = self.down.timing, self.catalog[dag_id].timing
        assert down and up
        return fit_offsets(self.year, down, up, list(dict.fromkeys(s.pairing for s in sensors if s.pairing)))

    def _check(self, fits: dict[Target, Fit]) -> None:
        """Raise `JmError` if CheckerSensor would refuse these dependencies."""
        whole, parts = _dependencies(fits)
        data = {"dependsOn": {"pipelines": whole, "externalActivities": parts}, "projectId": None, "onSkipped": "fail"}
        waits_from_arguments(self.down.dag_id, "wait", data)

    def _checker(self, fits: dict[Target, Fit]) -> Iterator[str]:
        yield from ("from airflow_jm_provider import CheckerSensor", "", "wait = CheckerSensor(")
        yield f"    task_id={_code(self.name)},"
        for key, dependencies in zip(("pipelines", "external_activities"), _dependencies(fits), strict=True):
            if dependencies:
                yield from (f"    {key}=[", *(f"        {_code(each)}," for each in dependencies), "    ],")
        # The sensors may have started later than the checker does, or have given up too soon.
        timeout, late = max(s.timeout for s in self.sensors), max(fit.late for fit in fits.values()).total_seconds()
        yield f"    poke_interval={math.ceil(min(sensor.interval for sensor in self.sensors))},"
        yield f"    timeout={math.ceil(timeout + late if late >= min(s.timeout for s in self.sensors) else timeout)},"
        skips = {_on_skipped(sensor) for sensor in self.sensors if sensor.tasks or sensor.group}
        if len(skips) == 1 and skips != {"fail"}:
            yield f"    on_skipped={_code(skips.pop())},"
        if any(sensor.deferrable for sensor in self.sensors):
            yield "    deferrable=True,"
        if all(sensor.soft_fail for sensor in self.sensors):
            yield "    soft_fail=True,"
        yield ")"

    def _wiring(self) -> Iterator[str]:
        graph, below = self.down.tasks, reverse(self.down.tasks)
        before = {other for task in self.tasks for other in graph[task]} - self.tasks
        between = before & reachable(below, self.tasks)
        after = {other for task in self.tasks for other in below.get(task, ())} - self.tasks
        for arrow, tasks in (("<<", before - between), (">>", after)):
            if tasks:
                yield f"wait {arrow} [each for each in wait.dag.tasks if each.task_id in {_code(sorted(tasks))}]"
        # A task between two sensors cannot come before the checker, and still has to come before what it did.
        for task in sorted(between):
            only_sensors = {name: others for name, others in below.items() if name in self.tasks}
            for other in sorted(reachable(only_sensors, below[task] & self.tasks) - self.tasks):
                yield f"wait.dag.get_task({_code(task)}) >> wait.dag.get_task({_code(other)})"

    def _markers(self) -> Iterator[str]:
        for up in (self.catalog[dag_id] for dag_id in sorted({str(sensor.dag_id) for sensor in self.sensors})):
            for each in up.declared:
                if each.kind == "marker" and each.dag_id == self.down.dag_id and self.tasks.intersection(each.tasks):
                    yield f"Let the marker `{each.task}` of `{up.dag_id}` name `{self.name}`."


def _targets(sensor: Declared) -> list[Target]:
    parts = [("group", sensor.group)] if sensor.group else [("name", task) for task in sensor.tasks]
    return [(str(sensor.dag_id), part) for part in parts] or [(str(sensor.dag_id), None)]


def _dependencies(fits: dict[Target, Fit]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the dependencies on whole runs, and those on tasks or task groups."""
    whole = [{"dagId": dag_id, **fit.keys} for (dag_id, part), fit in fits.items() if not part]
    return whole, [{"dagId": dag_id, part[0]: part[1], **fit.keys} for (dag_id, part), fit in fits.items() if part]


def _on_skipped(sensor: Declared) -> str:
    return "succeed" if "skipped" in sensor.allowed else "skip" if "skipped" in sensor.skipped else "fail"


def _named(tasks: Any) -> str:
    return short_list((f"`{task}`" for task in sorted(tasks)), 30)


def _code(value: Any) -> str:
    """Write a value as Python. Strings, numbers, lists and mappings look the same in JSON."""
    return json.dumps(value, ensure_ascii=False)


def _comments(sentences: list[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for sentence in sentences for line in wrapper.wrap(sentence)]
