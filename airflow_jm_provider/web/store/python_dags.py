"""A serialised Python DAG as a pipeline."""

from __future__ import annotations

import json
from typing import Any

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.catalog.waits import Wait, waits_from_arguments
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.policy import DELTA_FIELD
from airflow_jm_provider.sensors.checker import WAITS_FIELD
from airflow_jm_provider.timing import timing_of_dag


def python_pipeline(dag: Any) -> Pipeline:
    tasks = list(dag.tasks)
    starts, ends = ([getattr(task, edge) for task in tasks] for edge in ("start_date", "end_date"))
    pipeline = Pipeline(
        dag.dag_id,
        timing_of_dag(dag),
        {task.task_id: tuple(sorted(task.upstream_task_ids)) for task in tasks},
        depends_on_past=any(task.depends_on_past for task in tasks),
        past_tasks=frozenset(task.task_id for task in tasks if task.depends_on_past),
        task_dates=(
            to_utc(min(starts)) if starts and all(starts) else None,
            to_utc(max(ends)) if ends and all(ends) else None,
        ),
    )
    for task in tasks if any(task.is_setup for task in tasks) else ():
        pipeline.setups[task.task_id] = frozenset(t.task_id for t in task.get_upstreams_only_setups_and_teardowns())
    for task in tasks:
        if arguments := getattr(task, WAITS_FIELD, None):
            pipeline.waits += waits_from_arguments(dag.dag_id, task.task_id, json.loads(arguments))
        elif "external_dag_id" in task.template_fields and "logical_date" not in task.template_fields:
            _add_sensor(pipeline, task)
        elif task.is_mapped and task.task_type == "CheckerSensor":
            pipeline.unresolved += ((task.task_id, None, "it is a mapped task"),)
    return pipeline


def _add_sensor(pipeline: Pipeline, task: Any) -> None:
    """An ExternalTaskSensor."""
    upstream = task.partial_kwargs.get("external_dag_id") if task.is_mapped else task.external_dag_id
    if not isinstance(upstream, str) or "{{" in upstream:
        pipeline.unresolved += ((task.task_id, None, "its DAG is only known at run time"),)
    elif (delta := getattr(task, DELTA_FIELD, None)) is None:
        pipeline.unresolved += ((task.task_id, upstream, "it has no fixed `execution_delta`"),)
    else:
        names = getattr(task, "external_task_ids", None)
        activities = names if isinstance(names, list) and names and "{{" not in str(names) else [None]
        group = getattr(task, "external_task_group_id", None)
        group = group if isinstance(group, str) and "{{" not in group else None
        pipeline.waits += tuple(
            Wait(task.task_id, upstream, name, delta=float(delta), group=group) for name in activities
        )
