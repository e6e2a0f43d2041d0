"""The catalogue from the serialised DAGs, since an API server may have no DAG folder."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any

from airflow.models.dag import DagModel
from airflow.models.dag_version import DagVersion
from airflow.models.serialized_dag import SerializedDagModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.catalog import Catalog, build_pipelines
from airflow_jm_provider.core.catalog.overview import Overview
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID
from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.settings import project_connections
from airflow_jm_provider.timetable import PipelineTimetable
from airflow_jm_provider.timing import notice_of
from airflow_jm_provider.web.store.deltas import Placement, place
from airflow_jm_provider.web.store.python_dags import python_pipeline

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.lineage import Lineage

_OUR_TIMETABLE = f"{PipelineTimetable.__module__}.{PipelineTimetable.__name__}"
_BATCH = 500

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """One serialised DAG: documents, the errors of a broken file, or a Python DAG."""

    documents: list[Document[Any]] = field(default_factory=list)
    errors: list[dict[str, Any]] = field(default_factory=list)
    python: Pipeline | None = None
    delta: Placement | None = None


class Definitions:
    def __init__(self, entries: dict[str, Entry]) -> None:
        documents = {(d.model.kind, d.dag_id): d for entry in entries.values() for d in entry.documents}
        pipelines = build_pipelines(Loaded(list(documents.values())))
        pipelines += [entry.python for entry in entries.values() if entry.python]
        pipelines.sort(key=lambda pipeline: pipeline.dag_id)
        self.broken = {dag_id: entry.errors for dag_id, entry in sorted(entries.items()) if entry.errors}
        self.catalog = Catalog(pipelines, project_connections(), len(self.broken))
        self.overviews: dict[str, Overview] = {}
        self.entries = entries
        self.deltas = {dag_id: entry.delta for dag_id, entry in entries.items() if entry.delta}

    @cached_property
    def lineage(self) -> Lineage:
        from airflow_jm_provider.core.tables.lineage import Lineage

        return Lineage(self.catalog)


class _Cache:
    """Reads a serialised DAG again only when its hash has changed."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._hashes: dict[str, str] = {}
        self._entries: dict[str, Entry] = {}
        self._definitions: Definitions | None = None

    def definitions(self, session: Session, rows: dict[str, Any]) -> Definitions:
        hashes = {dag_id: row.dag_hash for dag_id, row in rows.items()}
        with self._lock:
            if hashes != self._hashes or not self._definitions:
                changed = [dag_id for dag_id in hashes if hashes[dag_id] != self._hashes.get(dag_id)]
                entries = self._entries | dict(read_entries(session, changed))
                self._entries = {dag_id: entry for dag_id, entry in entries.items() if dag_id in hashes}
                self._hashes, self._definitions = hashes, Definitions(self._entries)
            place(session, self._definitions.deltas, rows)
            return self._definitions


_cache = _Cache()


def load(session: Session) -> tuple[Definitions, dict[str, Any]]:
    """The definitions, and the present state of each DAG, in one query unless a DAG has changed."""
    latest = select(DagVersion.dag_id, func.max(DagVersion.version_number).label("number")).group_by(DagVersion.dag_id)
    newest = latest.subquery()
    query = (
        select(
            DagModel.dag_id,
            DagModel.is_paused,
            DagModel.max_active_runs,
            DagModel.next_dagrun,
            DagModel.owners,
            DagModel.relative_fileloc,
            SerializedDagModel.dag_hash,
        )
        .join(newest, newest.c.dag_id == DagModel.dag_id)
        .join(DagVersion, (DagVersion.dag_id == newest.c.dag_id) & (DagVersion.version_number == newest.c.number))
        .join(SerializedDagModel, SerializedDagModel.dag_version_id == DagVersion.id)
        .where(~DagModel.is_stale)
    )
    rows = {row[0]: row for row in session.connection().execute(query)}
    return _cache.definitions(session, rows), rows


def read_entries(session: Session, dag_ids: list[str]) -> Iterator[tuple[str, Entry]]:
    for start in range(0, len(dag_ids), _BATCH):
        for model in SerializedDagModel.get_latest_serialized_dags(dag_ids=dag_ids[start:][:_BATCH], session=session):
            try:
                yield model.dag_id, _entry(model)
            except Exception:  # one DAG, say with a timetable that is not installed here, must not hide the others
                log.exception("Cannot read the serialised DAG %s", model.dag_id)


def _entry(model: SerializedDagModel) -> Entry:
    data = (model.data or {})["dag"]
    if model.dag_id == CONTROLLER_DAG_ID:
        return Entry()
    if data["timetable"]["__type"] != _OUR_TIMETABLE:
        pipeline, notice = python_pipeline(dag := model.dag), notice_of(dag)
        return Entry(python=pipeline, delta=Placement(pipeline, notice) if notice.every else None)
    carried = data["timetable"]["__var"]
    documents = [Document.restore(document) for document in json.loads(carried.get("documents", "[]"))]
    return Entry(documents, json.loads(carried.get("errors", "[]")))
