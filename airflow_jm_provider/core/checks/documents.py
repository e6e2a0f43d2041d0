"""Upstreams' schedules, from the documents that a running task can see."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_jm_provider.core.catalog.pipeline import Timing, pipeline_of, timing_of
from airflow_jm_provider.core.checks.check import Upstream
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.pipeline import PipelineDoc


@dataclass(frozen=True)
class Documents:
    folders: list[Folder]
    own_dag_id: str
    own: Timing

    def upstream(self, dag_id: str, search: bool) -> Upstream | None:
        if dag_id == self.own_dag_id:
            return Upstream(self.own, is_self=True)
        for folder in self.folders:
            if document := folder.find(dag_id, search):
                tasks = pipeline_of(document).tasks if isinstance(document.model, PipelineDoc) else None
                return Upstream(timing_of(document.model.spec), is_document=True, activities=tasks)
        return None
