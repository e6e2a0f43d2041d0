"""Finds the pipelines whose files no longer load. Airflow keeps their last version, and the page goes on showing it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from threading import Lock
from typing import Any, NamedTuple

from airflow.models.dag import DagModel
from airflow.models.errors import ParseImportError
from cachetools import LRUCache, cached
from sqlalchemy import and_, or_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.cycles.times import EPOCH
from airflow_jm_provider.core.spec.projects import is_project_of
from airflow_jm_provider.web.store.catalog import Definitions
from airflow_jm_provider.web.store.entries import Entry, read_entries

#: DAGs that were last seen within this time of each other were in the same version of their file.
ONE_PARSE = timedelta(seconds=2)


class Fault(NamedTuple):
    """A file that does not load."""

    file: str
    #: The DAG that stands in for a broken document. A Python file has none, and has Airflow's import `error` instead.
    placeholder: str | None = None
    error: str = ""


@dataclass(frozen=True)
class LastLoaded:
    """The definitions with the broken pipelines included, and the broken file of each of those."""

    #: The present definitions, and for each broken pipeline the last one that loaded.
    definitions: Definitions
    faults: dict[str, Fault]


class _Dropped(NamedTuple):
    """A DAG that Airflow no longer finds in its Python file."""

    dag_id: str
    loader: str
    seen: datetime | None
    error: str | None


def last_loaded(session: Session, definitions: Definitions, dags: Mapping[str, Any]) -> LastLoaded:
    """Add to the definitions each pipeline that Airflow has dropped because its file is broken."""
    loaders = {dag_id: dags[dag_id].relative_fileloc for dag_id in definitions.broken}
    error = ParseImportError
    of_its_file = and_(error.filename == DagModel.relative_fileloc, error.bundle_name == DagModel.bundle_name)
    query = (
        select(DagModel.dag_id, DagModel.relative_fileloc, DagModel.last_parsed_time, error.stacktrace)
        .outerjoin(error, of_its_file)
        .where(DagModel.is_stale, or_(error.id.is_not(None), DagModel.relative_fileloc.in_(set(loaders.values()))))
    )
    dropped = frozenset(_Dropped._make(row) for row in session.execute(query))
    return _last_loaded(session, definitions, dropped, loaders)


@cached(LRUCache(1), key=lambda session, definitions, dropped, loaders: (definitions, dropped), lock=Lock())
def _last_loaded(
    session: Session, definitions: Definitions, dropped: frozenset[_Dropped], loaders: dict[str, str]
) -> LastLoaded:
    files = [Fault(errors[0]["file"], dag_id) for dag_id, errors in definitions.broken.items()]
    entries = dict(read_entries(session, [dag.dag_id for dag in dropped]))
    by_fault: defaultdict[Fault, list[_Dropped]] = defaultdict(list)
    for dag in dropped:
        own = [fault for fault in files if loaders[str(fault.placeholder)] == dag.loader]
        if dag.dag_id in entries and (fault := _fault_of(dag, entries[dag.dag_id], own)):
            by_fault[fault].append(dag)
    awaited = {dag_id for dag_id, *_ in definitions.awaited()} if dropped else set()
    faults = dict(_never_loaded(definitions, files))
    for fault, dags in by_fault.items():
        # A pipeline that was renamed or removed before the file broke is gone, not broken.
        since = max(dag.seen or EPOCH for dag in dags) - ONE_PARSE
        faults |= {dag.dag_id: fault for dag in dags if (dag.seen or EPOCH) >= since or dag.dag_id in awaited}
    kept = {dag_id: entry for dag_id, entry in entries.items() if dag_id in faults}
    return LastLoaded(Definitions(kept | definitions.entries, session) if kept else definitions, faults)


def _fault_of(dag: _Dropped, entry: Entry, files: list[Fault]) -> Fault | None:
    own = [PurePosixPath(document.source.name) for document in entry.documents if document.dag_id == dag.dag_id]
    if dag.error is not None:
        return Fault(dag.loader, error=dag.error) if own or entry.python else None
    for fault in files if own else ():
        path = PurePosixPath(fault.file)
        if path == own[0] or is_project_of(fault.file, str(own[0])):
            return fault
    return None


def _never_loaded(definitions: Definitions, files: list[Fault]) -> Iterator[tuple[str, Fault]]:
    """The awaited upstreams that never loaded, each with the broken file that has its name or seems to define it."""
    by_name = {PurePosixPath(fault.file).name.rsplit(".", 2)[0]: fault for fault in files}
    by_file = {fault.file: fault for fault in files}
    there = set(definitions.dag_ids)
    for dag_id, project, file in definitions.awaited() if files else ():
        name = dag_id.removeprefix(f"{project}.")
        if dag_id not in there and (fault := by_file.get(file or "") or by_name.get(name)):
            yield dag_id, fault
