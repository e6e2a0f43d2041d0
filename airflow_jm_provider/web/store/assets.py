"""Reads assets from Airflow's own tables, which hold them for documents and Python DAGs alike."""

from __future__ import annotations

from collections.abc import Iterable

from airflow.models.asset import AssetModel, TaskOutletAssetReference
from airflow.models.dag import DagModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.assets import Assets, Outlet
from airflow_jm_provider.core.catalog.pipeline import Pipeline


def read_assets(session: Session, pipelines: Iterable[Pipeline]) -> Assets:
    """Each DAG's asset condition, and the tasks that update assets.

    Airflow's tables lack the outlets that are aliases or references, so those come from the pipelines.
    """
    rows = session.execute(select(DagModel.dag_id, DagModel.asset_expression).where(~DagModel.is_stale))
    if not (conditions := {dag_id: condition for dag_id, condition in rows if condition}):
        return Assets({}, ())
    outlets = [Outlet(p.dag_id, d.task, d.asset) for p in pipelines for d in p.declared if d.kind == "asset"]
    own = TaskOutletAssetReference
    query = select(own.dag_id, own.task_id, AssetModel.name, AssetModel.uri).join(own, own.asset_id == AssetModel.id)
    for dag_id, task, name, uri in session.execute(query):
        outlets += [Outlet(dag_id, task, f"name:{name}"), Outlet(dag_id, task, f"uri:{uri}")]
    return Assets(conditions, outlets)
