"""`load_airflow_dags`: the one call in an author's loader file."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from posixpath import basename
from typing import Any
from zlib import crc32

from airflow.sdk import DAG, get_parsing_context

from airflow_jm_provider.core.catalog.catalog import build_pipelines
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.inputs import with_inputs
from airflow_jm_provider.factory.broken import BROKEN_PREFIX, broken_dags
from airflow_jm_provider.factory.dag import build_dag
from airflow_jm_provider.settings import open_folder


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
        raise JmError(f"shard={shard} is no part of a whole; write (1, 4) to (4, 4) for four loader files")
    folder = open_folder(Path(namespace.get("__file__", "")).absolute().parent / (path or ""))
    wanted = get_parsing_context().dag_id
    with _gc_paused():
        dags = _build(folder, _read(folder, wanted, shard), wanted)
        if backfill_dag and shard[0] == 1 and wanted in (None, CONTROLLER_DAG_ID):
            from airflow_jm_provider.factory.controller import controller_dag

            dags.append(controller_dag())
    for dag in dags:
        namespace[f"jm:{dag.dag_id}"] = dag
    return {dag.dag_id: dag for dag in dags}


def _read(folder: Folder, wanted: str | None, shard: tuple[int, int]) -> Loaded:
    if wanted is None or wanted.startswith(BROKEN_PREFIX):
        return folder.load(n for n in folder.names if crc32(basename(n).encode()) % shard[1] == shard[0] - 1)
    document = None if wanted == CONTROLLER_DAG_ID else folder.find(wanted)
    return Loaded([document] if document else [])


def _build(folder: Folder, loaded: Loaded, wanted: str | None) -> list[DAG]:
    own = {id(document) for document in loaded.documents}
    files = {document.source.name for document in loaded.documents}
    found = with_inputs(folder, loaded)
    dags = [
        build_dag(pipeline, folder.root, found) for pipeline in build_pipelines(found) if id(pipeline.document) in own
    ]
    errors = loaded.errors + [error for error in found.errors if error.file in files]
    return [dag for dag in (*dags, *broken_dags(errors)) if dag and wanted in (None, dag.dag_id)]


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Loading makes many objects and frees none, so each collection would only walk them all again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
