"""Builds the catalogue from the serialised DAGs, since an API server may have no DAG folder."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any

from airflow.models.dag import DagModel
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.card import Card, awaited_by
from airflow_jm_provider.core.catalog.catalog import Catalog, build_pipelines
from airflow_jm_provider.core.catalog.joining import join_pipelines, refresh_paced_schedules, with_declarations
from airflow_jm_provider.core.catalog.overview import Overview
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.lineage.chains import Lineage
from airflow_jm_provider.core.memory import gc_paused
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.hooks.settings import project_connections
from airflow_jm_provider.web.store.assets import read_assets
from airflow_jm_provider.web.store.deltas import update_delta_schedules
from airflow_jm_provider.web.store.entries import (
    Entry,
    read_cards,
    read_declared,
    read_documents,
    select_latest_versions,
)

_building = Lock()


class Definitions:
    """All DAGs as they were at one time.

    Most requests need only each DAG's card, so the documents are read when the catalogue is first asked for.
    """

    def __init__(self, entries: dict[str, Entry], session: Session) -> None:
        self.entries = entries = dict(sorted(entries.items()))
        self.broken = {dag_id: entry.errors for dag_id, entry in entries.items() if entry.errors}
        self.deltas = {dag_id: entry.delta for dag_id, entry in entries.items() if entry.delta}
        self.python = {dag_id: entry.python for dag_id, entry in entries.items() if entry.python}
        self.cards = {dag_id: entry.card for dag_id, entry in entries.items() if entry.card}
        self.overviews: dict[str, Overview] = {}
        self._catalog: Catalog | None = None
        self._lineage: Lineage | None = None
        if any(entry.documents and not entry.card for entry in entries.values()):  # an earlier release stored it
            pipelines = self.catalog(session).pipelines
            self.cards |= {d: Card.of(p) for d, p in pipelines.items() if p.document and d not in self.cards}
        self.dag_ids = [dag_id for dag_id in entries if dag_id in self.cards or dag_id in self.python]

    def catalog(self, session: Session) -> Catalog:
        """The catalogue of these DAGs, built on first use."""
        if not self._catalog:
            with _building, gc_paused():
                self._catalog = self._catalog or self._build(session)
        return self._catalog

    def update_delta_schedules(self, session: Session, rows: dict[str, Any]) -> None:
        """Bring each timedelta schedule up to date with its DAG's latest firings."""
        if update_delta_schedules(session, self.deltas, rows) and self._catalog:
            refresh_paced_schedules(self._catalog.pipelines.values())

    def python_pipeline(self, dag_id: str, session: Session) -> Pipeline:
        """A Python DAG's pipeline, for a list. The whole catalogue is built only if other DAGs set this one off."""
        own = self.python[dag_id]
        return self.catalog(session)[dag_id] if not own.timing and (own.undated or dag_id in self._triggered) else own

    @cached_property
    def _triggered(self) -> set[str | None]:
        return {
            each.dag_id for pipeline in self.python.values() for each in pipeline.declared if each.kind == "trigger"
        }

    def lineage(self, session: Session) -> Lineage:
        """The lineage of all fields, built on first use."""
        self._lineage = self._lineage or Lineage(self.catalog(session))
        return self._lineage

    def awaited(self) -> Iterator[tuple[str, int | None, str | None]]:
        """The upstreams that any pipeline waits for, in the form of `Card.awaited`."""
        yield from (each for card in self.cards.values() for each in card.awaited)
        yield from (each for pipeline in self.python.values() for each in awaited_by(pipeline))

    def _build(self, session: Session) -> Catalog:
        read_documents(session, self.entries)
        entries = [entry for entry in self.entries.values() if not entry.unread]
        pipelines = [entry.standalone_pipeline for entry in entries if entry.standalone_pipeline]
        pipelines += _build_table_pipelines(
            tuple(entry for entry in entries if entry.documents and not entry.standalone_pipeline)
        )
        pipelines.sort(key=lambda pipeline: pipeline.dag_id)
        read_declared(session, [(dag_id, entry) for dag_id, entry in self.entries.items() if not entry.unread])
        declared = {dag_id: entry.declared for dag_id, entry in self.entries.items() if entry.declared}
        pipelines = [with_declarations(p, declared[p.dag_id]) if p.dag_id in declared else p for p in pipelines]
        return Catalog(
            join_pipelines(pipelines, read_assets(session, pipelines)), project_connections(), len(self.broken)
        )


@lru_cache(maxsize=2)
def _build_table_pipelines(entries: tuple[Entry, ...]) -> list[Pipeline]:
    """Build the logical tables and the producers of their sources. The cache spares that when another DAG changes."""
    documents = {(d.model.kind, d.dag_id): d for entry in entries for d in entry.documents}
    return build_pipelines(Loaded(list(documents.values())))


class _Cache:
    """Reads a serialised DAG again only when its hash has changed."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._definitions: Definitions | None = None

    def definitions(self, session: Session, rows: dict[str, Any]) -> Definitions:
        with self._lock:
            known = self._definitions.entries if self._definitions else {}
            kept = {d: entry for d, entry in known.items() if d in rows and entry.hash == rows[d].dag_hash}
            if not self._definitions or not len(kept) == len(known) == len(rows):
                with gc_paused():
                    self._definitions = Definitions(kept | read_cards(session, rows.keys() - kept.keys()), session)
            self._definitions.update_delta_schedules(session, rows)
            return self._definitions


_cache = _Cache()


def load_definitions(session: Session) -> tuple[Definitions, dict[str, Any]]:
    """The definitions, and the present state of each DAG, in one query unless a DAG has changed."""
    state = DagModel.is_paused, DagModel.max_active_runs, DagModel.next_dagrun
    query = select_latest_versions(*state, DagModel.owners, DagModel.relative_fileloc).where(~DagModel.is_stale)
    rows = {row[0]: row for row in session.connection().execute(query)}
    return _cache.definitions(session, rows), rows
