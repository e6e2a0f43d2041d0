"""`load_airflow_dags`: the one call in an author's loader file."""

from __future__ import annotations

import os
from collections.abc import MutableMapping
from functools import partial
from pathlib import Path
from posixpath import basename
from typing import Any
from zlib import crc32

from airflow.sdk import DAG, get_parsing_context

from airflow_jm_provider.core.catalog.catalog import build_pipelines
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.memory import gc_paused
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID, SENDER_PREFIX
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.inputs import with_inputs
from airflow_jm_provider.core.spec.problems import Problem
from airflow_jm_provider.factory.broken import BROKEN_PREFIX, broken_dags, make_rejectable, placeholder_id
from airflow_jm_provider.factory.dag import build_dag
from airflow_jm_provider.hooks.settings import open_folder

#: A task of a placeholder or of a sender needs the whole folder. Any other needs only its own document.
_NEEDS_EVERY_DOCUMENT = (BROKEN_PREFIX, SENDER_PREFIX)


def load_airflow_dags(
    namespace: MutableMapping[str, Any],
    path: str | os.PathLike[str] | None = None,
    *,
    shard: tuple[int, int] = (1, 1),
    backfill_dag: bool = True,
) -> dict[str, DAG]:
    """Put a DAG for each document under the folder into the loader's `globals()`, and return them by id.

    :param path: The folder, relative to the loader file. Default: the loader's own.
    :param shard: `(2, 8)` loads the second of eight parts of the folder, for eight loader files to share it.
    :param backfill_dag: Whether to add `jm_backfill`. Of several shards only the first does.
    """
    if not 1 <= shard[0] <= shard[1]:
        raise JmError(f"shard={shard} is out of range; write (1, 4) to (4, 4) for four loader files")
    folder = open_folder(Path(namespace.get("__file__", "")).absolute().parent / (path or ""))
    wanted = get_parsing_context().dag_id
    with gc_paused():
        dags = _build_dags(folder, _read_documents(folder, wanted, shard), wanted, namespace)
        loader = Path(namespace.get("__file__", "the loader")).name
        if backfill_dag and shard[0] == 1 and _is_wanted(wanted, loader, CONTROLLER_DAG_ID):
            from airflow_jm_provider.factory.controller import controller_dag  # noqa: PLC0415 (loading)

            dags.append(controller_dag())
            make_rejectable(dags[-1], lambda cause: Problem(loader, 1, 1, f"`{CONTROLLER_DAG_ID}`: {cause}"))
    for dag in dags:
        namespace[f"jm:{dag.dag_id}"] = dag
    return {dag.dag_id: dag for dag in dags}


def _read_documents(folder: Folder, wanted: str | None, shard: tuple[int, int]) -> Loaded:
    """The shard's documents. When a task starts, Airflow names its DAG in `wanted`, and only that one is read."""
    if wanted is None or wanted.startswith(_NEEDS_EVERY_DOCUMENT):
        return folder.load(n for n in folder.names if crc32(basename(n).encode()) % shard[1] == shard[0] - 1)
    document = None if wanted == CONTROLLER_DAG_ID else folder.find(wanted)
    return Loaded([document] if document else [])


def _build_dags(folder: Folder, loaded: Loaded, wanted: str | None, namespace: MutableMapping[str, Any]) -> list[DAG]:
    own = {id(document) for document in loaded.documents}
    files = {document.source.name for document in loaded.documents}
    found = with_inputs(folder, loaded)
    admission = None
    # A running task's DAG has already passed these checks.
    if wanted is None or wanted.startswith(_NEEDS_EVERY_DOCUMENT):
        from airflow_jm_provider.factory.admission import DeploymentCheck  # noqa: PLC0415 (loading)

        admission = DeploymentCheck(namespace)
    dags, notify = [], {}
    for pipeline in build_pipelines(found):
        if (document := pipeline.document) and id(document) in own:
            dag = build_dag(pipeline, folder.root, found, admission)
            if dag and pipeline.deadline and document.model.spec.notify:
                notify[dag.dag_id] = document.model.spec.notify
            if dag and _is_wanted(wanted, document.source.name, dag.dag_id):
                make_rejectable(dag, partial(document.problem, ("metadata", "name")))
                dags.append(dag)
    errors = loaded.errors + [error for error in found.errors if error.file in files]
    if admission and (notify or errors):
        from airflow_jm_provider.factory.sender import route_documents  # noqa: PLC0415 (loading)

        route_documents(namespace, notify, folder, {error.file for error in errors})
    return dags + [dag for dag in broken_dags(errors) if wanted in (None, dag.dag_id)]


def _is_wanted(wanted: str | None, file: str, dag_id: str) -> bool:
    return wanted is None or wanted in (dag_id, placeholder_id(file, dag_id))
