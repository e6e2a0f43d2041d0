"""Reads serialised DAGs, and of each only as much as a request needs."""

from __future__ import annotations

import json
import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from airflow.models.dag import DagModel
from airflow.models.dag_version import DagVersion
from airflow.models.serialized_dag import SerializedDagModel
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.card import Card
from airflow_jm_provider.core.catalog.declared import Declared
from airflow_jm_provider.core.catalog.pipeline import Pipeline, pipeline_of
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID, SENDER_PREFIX
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.pipeline import Operator, PipelineDoc
from airflow_jm_provider.timetable import PipelineTimetable
from airflow_jm_provider.web.store.deltas import DeltaSchedule
from airflow_jm_provider.web.store.python_dags import declared_in, read_python_dag

_OUR_TIMETABLE = f"{PipelineTimetable.__module__}.{PipelineTimetable.__name__}"
_DAGS_PER_QUERY = 500

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Entry:
    """One serialised DAG: documents, the errors of a broken file, or a Python DAG."""

    hash: str
    documents: list[Document[Any]] = field(default_factory=list)
    errors: list[dict[str, Any]] = field(default_factory=list)
    python: Pipeline | None = None
    delta: DeltaSchedule | None = None
    card: Card | None = None
    #: Whether only its card has been read so far.
    unread: bool = False
    declared: list[Declared] | None = None

    @cached_property
    def names_other_dags(self) -> bool:
        """Whether its document has an operator that senses, marks or triggers another DAG."""
        activities = getattr(self.documents[0].model.spec, "activities", ()) if self.documents else ()
        return any(
            isinstance(a, Operator) and a.args.keys() & {"external_dag_id", "trigger_dag_id"} for a in activities
        )

    @cached_property
    def standalone_pipeline(self) -> Pipeline | None:
        """Its pipeline, if that can be built alone. A logical table, or a writer of a table's source, cannot."""
        own = self.documents[0] if self.documents else None
        plain = own and isinstance(own.model, PipelineDoc) and not list(own.model.spec.outputs)
        return pipeline_of(own) if own and plain else self.python


def select_latest_versions(*columns: Any) -> Select[Any]:
    """A query on each DAG, joined to its newest serialised version."""
    numbers = select(DagVersion.dag_id, func.max(DagVersion.version_number).label("number")).group_by(DagVersion.dag_id)
    newest = numbers.subquery()
    return (
        select(DagModel.dag_id, SerializedDagModel.dag_hash, *columns)
        .join(newest, newest.c.dag_id == DagModel.dag_id)
        .join(DagVersion, (DagVersion.dag_id == newest.c.dag_id) & (DagVersion.version_number == newest.c.number))
        .join(SerializedDagModel, SerializedDagModel.dag_version_id == DagVersion.id)
    )


def read_cards(session: Session, dag_ids: Collection[str]) -> dict[str, Entry]:
    """The entries of these DAGs with only their cards read. A DAG that has no card is read whole."""
    found = {
        dag_id: Entry(digest, card=Card(*json.loads(text)), unread=True)
        for dag_id, digest, text in _read_from_timetables(session, dag_ids, "jm_card")
    }
    return found | dict(read_entries(session, [dag_id for dag_id in dag_ids if dag_id not in found]))


def read_documents(session: Session, entries: dict[str, Entry]) -> None:
    """Read the documents of the entries that so far have only their card."""
    unread = {dag_id: entry for dag_id, entry in entries.items() if entry.unread}
    for dag_id, digest, text in _read_from_timetables(session, unread, "documents"):
        entry = unread[dag_id]
        entry.hash = entry.hash if entry.hash == digest else ""  # it has just changed, so its card is read again
        try:
            entry.documents = _restore_documents(text)
        except Exception:  # one DAG, say of a later release, must not hide the others
            log.exception("Cannot read the documents of %s", dag_id)
        entry.unread = False


def read_declared(session: Session, entries: Collection[tuple[str, Entry]]) -> None:
    """Read the links of the documents whose operators name another DAG. Only the serialised tasks hold those."""
    unread = {dag_id: entry for dag_id, entry in entries if entry.declared is None and entry.names_other_dags}
    for model in SerializedDagModel.get_latest_serialized_dags(dag_ids=list(unread), session=session) if unread else ():
        unread[model.dag_id].declared = declared_in(model.data or {})


def read_entries(session: Session, dag_ids: list[str]) -> Iterator[tuple[str, Entry]]:
    """The id and the whole entry of each of these DAGs."""
    for start in range(0, len(dag_ids), _DAGS_PER_QUERY):
        for model in SerializedDagModel.get_latest_serialized_dags(
            dag_ids=dag_ids[start:][:_DAGS_PER_QUERY], session=session
        ):
            try:
                yield model.dag_id, _read_entry(model)
            except Exception:  # one DAG, say with a timetable that is not installed here, must not hide the others
                log.exception("Cannot read the serialised DAG %s", model.dag_id)
                yield model.dag_id, Entry(model.dag_hash)


def _read_from_timetables(session: Session, dag_ids: Collection[str], key: str) -> Iterator[tuple[str, str, str]]:
    """Each DAG's id and hash, and the text under `key` in its timetable. Compressed DAGs are left out."""
    text = SerializedDagModel.__table__.c.data["dag", "timetable", "__var", key]
    wanted = set(dag_ids)
    which = DagModel.dag_id.in_(wanted) if len(wanted) <= _DAGS_PER_QUERY else ~DagModel.is_stale
    rows: Any = session.connection().execute(select_latest_versions(text.as_string()).where(which)) if wanted else ()
    return ((dag_id, digest, found) for dag_id, digest, found in rows if found and dag_id in wanted)


def _read_entry(model: SerializedDagModel) -> Entry:
    data = (model.data or {})["dag"]
    if model.dag_id == CONTROLLER_DAG_ID or model.dag_id.startswith(SENDER_PREFIX):
        return Entry(model.dag_hash)
    if data["timetable"]["__type"] != _OUR_TIMETABLE:
        pipeline, notice = read_python_dag(model.data or {})
        return Entry(model.dag_hash, python=pipeline, delta=DeltaSchedule(pipeline, notice) if notice.every else None)
    carried = data["timetable"]["__var"]
    card = Card(*json.loads(carried["jm_card"])) if "jm_card" in carried else None
    documents, errors = _restore_documents(carried.get("documents", "[]")), json.loads(carried.get("errors", "[]"))
    return Entry(model.dag_hash, documents, errors, card=card)


def _restore_documents(text: str) -> list[Document[Any]]:
    return [Document.restore(document) for document in json.loads(text)]
