"""Reads a serialised Python DAG as a pipeline."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from airflow.serialization.serialized_objects import DagSerialization

from airflow_jm_provider.core.catalog.declared import FIELD, Declared, Traits, Unresolved, restore
from airflow_jm_provider.core.catalog.joining import with_declarations
from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.catalog.waits import waits_from_arguments
from airflow_jm_provider.core.cycles.deadline import DEADLINE_TAG, Deadline
from airflow_jm_provider.core.cycles.listed import ListedSchedule
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.sensors.checker import WAITS_FIELD
from airflow_jm_provider.timetable.notices import notice_of
from airflow_jm_provider.timetable.timing import timing_of_dag

_NO_TIMETABLE = {"__type": "airflow.timetables.simple.NullTimetable", "__var": {}}
_UNPARSED = "Airflow has not parsed it since airflow-jm-provider was installed or upgraded"
_LINK_FIELDS = {"external_dag_id": "sensor", "trigger_dag_id": "trigger"}
#: The classes of outlet that Airflow's own tables leave out, each with its prefix in an asset's key.
_OUTLETS = {"SerializedAssetAlias": "alias", "SerializedAssetNameRef": "name", "SerializedAssetUriRef": "uri"}


def read_python_dag(data: dict[str, Any]) -> tuple[Pipeline, Notice]:
    """The pipeline of a serialised DAG, and the notice that gives its timing.

    A plugin's timetable is users' code, so it is never built here. Its firings are read from the DAG's tags.
    """
    timetable = data["dag"]["timetable"]
    if _is_airflows(timetable):
        dag = DagSerialization.from_dict(data)
        notice = notice_of(dag)
    else:
        dag = without_timetable(data)
        notice = Notice.of_tags(dag.tags) or Notice(custom=timetable["__type"].rpartition(".")[2])
    return python_pipeline(dag, notice), notice


def without_timetable(data: dict[str, Any]) -> Any:
    """A serialised DAG with its tasks, built without running any timetable's code."""
    return DagSerialization.from_dict({**data, "dag": {**data["dag"], "timetable": _NO_TIMETABLE}})


def declared_in(data: dict[str, Any]) -> list[Declared]:
    """The links to other DAGs that the tasks of a serialised DAG declare."""
    return [each for task in data["dag"]["tasks"] for each in restore(task["__var"].get(FIELD))]


def python_pipeline(dag: Any, notice: Notice) -> Pipeline:
    """The pipeline of a DAG object, with its tasks, timing and waits."""
    tasks, timing = list(dag.tasks), timing_of_dag(dag, notice)
    starts, ends = ([getattr(task, edge) for task in tasks] for edge in ("start_date", "end_date"))
    first = to_utc(min(starts)) if starts and all(starts) else None
    if timing and isinstance(timing.schedule, ListedSchedule):
        first = timing.start or timing.schedule.first_logical
    pipeline = Pipeline(
        dag.dag_id,
        timing,
        {task.task_id: tuple(sorted(task.upstream_task_ids)) for task in tasks},
        groups={
            name: frozenset(task.task_id for task in group.iter_tasks())
            for name, group in dag.task_group.get_task_group_dict().items()
            if name
        },
        depends_on_past=any(task.depends_on_past for task in tasks),
        past_tasks=frozenset(task.task_id for task in tasks if task.depends_on_past),
        task_dates=(first, to_utc(max(ends)) if ends and all(ends) else None),
        traits={
            t.task_id: Traits(t.pool, t.pool_slots, t.inherits_from_empty_operator, t.inherits_from_skipmixin)
            for t in tasks
        },
        undated=not timing and "AssetTriggered" in type(dag.timetable).__name__,
    )
    try:
        pipeline.deadline = _deadline_in(dag.tags, pipeline.schedule if notice.cron and timing else None)
    except JmError as error:
        pipeline.deadline_error = str(error)
    if notice.custom and not timing:
        pipeline.unresolved += (Unresolved(dag.dag_id, "timetable", notice.custom, "", "its firings cannot be listed"),)
    for task in tasks if any(task.is_setup for task in tasks) else ():
        pipeline.setups[task.task_id] = frozenset(t.task_id for t in task.get_upstreams_only_setups_and_teardowns())
    for task in tasks:
        if arguments := getattr(task, WAITS_FIELD, None):
            pipeline.waits += waits_from_arguments(dag.dag_id, task.task_id, json.loads(arguments))
        elif task.is_mapped and task.task_type == "CheckerSensor":
            pipeline.unresolved += (Unresolved(dag.dag_id, "checker", task.task_id, None, "it is a mapped task"),)
        else:
            pipeline.unresolved += tuple(_undeclared_links(dag.dag_id, task))
    return with_declarations(pipeline, [each for task in tasks for each in _declared(task)])


def _deadline_in(tags: Iterable[str], cron: Schedule | None) -> Deadline | None:
    stated = [Deadline.parse(tag.removeprefix(DEADLINE_TAG)) for tag in sorted(tags) if tag.startswith(DEADLINE_TAG)]
    if len(stated) > 1:
        raise JmError(f"it has {len(stated)} tags that start with `{DEADLINE_TAG}`; keep one")
    if stated and cron:
        stated[0].check_against(cron)
    return stated[0] if stated else None


def _is_airflows(timetable: dict[str, Any]) -> bool:
    inner = timetable["__var"].get("timetable")
    return timetable["__type"].startswith("airflow.") and (not inner or _is_airflows(inner))


def _declared(task: Any) -> Iterator[Declared]:
    yield from restore(getattr(task, FIELD, None))
    for outlet in task.outlets:
        if kind := _OUTLETS.get(type(outlet).__name__):
            yield Declared("asset", task.task_id, asset=f"{kind}:{outlet.uri if kind == 'uri' else outlet.name}")


def _undeclared_links(dag_id: str, task: Any) -> Iterator[Unresolved]:
    """The link of a task that names another DAG but declares nothing about it, so that it cannot be followed."""
    for name, kind in _LINK_FIELDS.items():
        if name in task.template_fields and not any(d.kind != "wait" for d in restore(getattr(task, FIELD, None))):
            other = getattr(task, name, None)
            why = _UNPARSED if task.task_type.startswith(("ExternalTask", "TriggerDag")) else "its operator is unknown"
            yield Unresolved(dag_id, kind, task.task_id, other if isinstance(other, str) else None, why)
