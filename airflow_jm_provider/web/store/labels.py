"""Reads a DAG's display name, description, owners, file and tags."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from airflow.models.dag import DagModel, DagTag
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.notice import is_notice
from airflow_jm_provider.core.catalog.overview import Labels

_MOST_NAMED = 500  # beyond that, reading them all is quicker


def read_labels(session: Session, dag_ids: Collection[str]) -> dict[str, Labels]:
    """The labels of at least these DAGs, without the tags that this provider adds."""
    named = [DagModel.dag_id.in_(dag_ids)] if len(dag_ids) <= _MOST_NAMED else []
    tags: defaultdict[str, list[str]] = defaultdict(list)
    for dag_id, tag in session.execute(select(DagTag.dag_id, DagTag.name).join(DagModel).where(*named)):
        if not is_notice(tag):
            tags[dag_id].append(tag)
    columns: list[Any] = [DagModel.dag_display_name, DagModel.description, DagModel.owners, DagModel.relative_fileloc]
    return {
        dag_id: Labels(None if name == dag_id else name, description, owners or "", file, tags[dag_id])
        for dag_id, name, description, owners, file in session.execute(select(DagModel.dag_id, *columns).where(*named))
    }
