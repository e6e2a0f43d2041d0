"""Records in a DAG the names that it and its tasks used to have, so that the API server can move their history."""

from __future__ import annotations

from typing import Any

from airflow.sdk import DAG

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.names import RENAMED_TAG
from airflow_jm_provider.core.spec.renames import former_ids, former_names
from airflow_jm_provider.timetable import PipelineTimetable


def announce_renames(dag: DAG, pipeline: Pipeline) -> None:
    """Put the former names into the DAG's timetable, and tag it.

    A renamed DAG starts paused. Otherwise the scheduler would run its cycles again before their runs have been moved.
    """
    assert pipeline.document and isinstance(dag.timetable, PipelineTimetable)
    renames: dict[str, Any] = {"dags": former_ids(pipeline.document), "tasks": _former_tasks(pipeline)}
    if any(renames.values()) or (pipeline.table and pipeline.table.renamed):
        dag.timetable.data["renames"] = {**renames, "paused": dag.is_paused_upon_creation}
        dag.tags.add(RENAMED_TAG)
    if renames["dags"]:
        dag.is_paused_upon_creation = True


def _former_tasks(pipeline: Pipeline) -> dict[str, str]:
    """The new task id for each old one. A node's tasks are named after the tables that it reads, or their aliases."""
    found = {}
    for upstream in pipeline.table.upstreams.values() if pipeline.table else ():
        for name in former_names(upstream.document):
            for task in pipeline.tasks:
                if (old := f"{task}-".replace(f"-{upstream.name}-", f"-{name}-")[:-1]) not in pipeline.tasks:
                    found[old] = task
    return found
