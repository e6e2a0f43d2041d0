"""The documents that logical tables are built from, for a process that loads only a part of the folder."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.table import MetricsDoc, TableDoc


def with_inputs(folder: Folder, loaded: Loaded) -> list[Document[Any]]:
    """The loaded documents, with the tables, the metrics and the producers of raw tables that they name."""
    own = loaded.documents
    if loaded.complete or not any(map(_needs, own)):
        return own
    if len(own) > 1:
        return _search(folder, own, folder.names)[0]
    # Any file could come to define a source, so the note only holds for as long as none has changed.
    key, signature = f"inputs of {own[0].dag_id}", folder.signature()
    if (note := folder.hints.read(key))[:1] == [signature]:
        return _search(folder, own, note[1:])[0]
    documents, files = _search(folder, own, folder.names)
    folder.hints.write(key, [signature, *sorted(files)])
    return documents


def _search(folder: Folder, own: list[Document[Any]], among: list[str]) -> tuple[list[Document[Any]], set[str]]:
    """Also gives the files that mattered. A broken one may, once its script or its project.yml is mended."""
    found, files, asked = {id(document): document for document in own}, set[str](), set[str]()
    while wanted := {word for document in found.values() for word in _needs(document)} - asked:
        asked |= wanted
        names = [
            name
            for name in folder.mentioning(wanted, among)
            if folder.file(name).errors or any(_defines(d) & wanted for d in folder.file(name).documents)
        ]
        files.update(names)
        found |= {id(document): document for document in folder.load(names).documents if _defines(document) & wanted}
    return list(found.values()), files


def _needs(document: Document[Any]) -> set[str]:
    model = document.model
    if isinstance(model, TableDoc):
        metrics = (word for f in model.spec.fields for word in (f.atomic_metric, f.business_filter) if word)
        return _words([*(source.table for source in model.spec.sources), *metrics])
    return _words([model.spec.table] if isinstance(model, MetricsDoc) else [])


def _defines(document: Document[Any]) -> set[str]:
    model = document.model
    if isinstance(model, TableDoc):
        return _words([model.metadata.name])
    if isinstance(model, MetricsDoc):
        return _words([m.name for m in model.spec.atomic_metrics] + [f.name for f in model.spec.business_filters])
    return _words(table for table, _ in model.spec.outputs)


def _words(names: Iterable[str]) -> set[str]:
    """Without a schema or a project, so that every spelling of a name meets the others."""
    return {name.lower().rpartition(".")[2].strip('"` ') for name in names}
