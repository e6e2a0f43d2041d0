"""The sender DAGs, and the routes that their serialised tasks hold."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from airflow.models.dag import DagModel, DagTag
from airflow.models.serialized_dag import SerializedDagModel
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.cycles.times import EPOCH, to_utc
from airflow_jm_provider.core.names import ROUTES_FIELD, SENDER_PREFIX
from airflow_jm_provider.core.notifications.routing import BrokenDag, Routing, Sender
from airflow_jm_provider.timetable import TAG
from airflow_jm_provider.web.store.broken import ONE_PARSE, LastLoaded
from airflow_jm_provider.web.store.entries import select_latest_versions

IS_SENDER = DagModel.dag_id.startswith(SENDER_PREFIX, autoescape=True)


def read_senders(session: Session) -> dict[str, bool]:
    """The sender DAGs that exist now, each with whether it is paused."""
    query = select(DagModel.dag_id, DagModel.is_paused).where(IS_SENDER, ~DagModel.is_stale)
    return {row.dag_id: row.is_paused for row in session.execute(query)}


def read_routing(session: Session, last: LastLoaded) -> Routing:
    """Who hears about which DAG, the broken ones of `last` included."""
    columns = DagModel.bundle_name, DagModel.relative_fileloc, DagModel.last_parsed_time
    query = select(DagModel.dag_id, DagModel.is_paused, DagModel.is_stale, *columns)
    rows = {row.dag_id: row for row in session.execute(query.where(or_(IS_SENDER, DagModel.dag_id.in_(last.faults))))}
    sender_ids = [dag_id for dag_id in rows if dag_id.startswith(SENDER_PREFIX)]
    models = SerializedDagModel.get_latest_serialized_dags(dag_ids=sender_ids, session=session) if sender_ids else []
    senders = [_sender(model, rows[model.dag_id]) for model in sorted(models, key=lambda model: model.dag_id)]
    return Routing(senders, _broken_dags(last, senders, rows))


def read_document_changes(session: Session) -> dict[str, datetime]:
    """When the DAG of each document last changed. An edit of its deadline or its `notify` changes it."""
    query = select_latest_versions(SerializedDagModel.last_updated).where(DagModel.tags.any(DagTag.name == TAG))
    return {row.dag_id: to_utc(row.last_updated) for row in session.execute(query)}


def _sender(model: SerializedDagModel, row: Any) -> Sender:
    routes: dict[str, set[str]] = {}
    for task in (model.data or {})["dag"]["tasks"]:
        routes |= {key: set(ids) for key, ids in json.loads(task["__var"].get(ROUTES_FIELD, "{}")).items()}
    return Sender(model.dag_id, row.is_paused, not row.is_stale, to_utc(model.last_updated), routes)


def _broken_dags(last: LastLoaded, senders: list[Sender], rows: Mapping[str, Any]) -> Iterator[BrokenDag]:
    for dag_id, fault in last.faults.items():
        if not ((entry := last.definitions.entries.get(dag_id)) and dag_id in rows):
            continue
        spec = entry.documents[0].model.spec if entry.documents else None
        if spec.deadline if spec else entry.python and entry.python.deadline:
            own = next((each for each in senders if _is_sender_of(rows[each.dag_id], rows[dag_id])), None)
            yield BrokenDag(dag_id, own, fault.placeholder, spec.notify if spec else None)


def _is_sender_of(sender: Any, dag: Any) -> bool:
    """A sender that left the file before the DAG did holds a `notify` that has since been removed."""
    is_in_file = (sender.bundle_name, sender.relative_fileloc) == (dag.bundle_name, dag.relative_fileloc)
    return is_in_file and bool((sender.last_parsed_time or EPOCH) >= (dag.last_parsed_time or EPOCH) - ONE_PARSE)
