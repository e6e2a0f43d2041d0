"""The documents that logical tables are built from, for a process that loads only a part of the folder."""

from __future__ import annotations

from typing import Any

from airflow_jm_provider.core.spec.claims import OFFERS, defined, words
from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.table import MetricsDoc, TableDoc


def with_inputs(folder: Folder, loaded: Loaded) -> Loaded:
    """The loaded documents, with the tables, the metrics and the producers of raw tables that they name."""
    own = loaded.documents
    if loaded.complete or not any(map(_needs, own)):
        return Loaded(own, claims=loaded.claims)
    if len(own) > 1:
        return _search(folder, own, folder.names)[0]
    # Any file could come to define a source, so the note only holds for as long as none has changed.
    key, signature = f"inputs of {own[0].dag_id}", folder.signature()
    if (note := folder.hints.read(key))[:1] == [signature]:
        return _search(folder, own, note[1:])[0]
    found, files = _search(folder, own, folder.names)
    folder.hints.write(key, [signature, *sorted(files)])
    return found


def _search(folder: Folder, own: list[Document[Any]], among: list[str]) -> tuple[Loaded, set[str]]:
    """Also gives the files that mattered, the broken ones among them."""
    found, claims = {id(document): document for document in own}, dict[str, str]()
    files, asked = set[str](), set[str]()
    while wanted := {word for document in found.values() for word in _needs(document)} - asked:
        asked |= wanted
        names = [
            name
            for name in folder.mentioning(wanted, among, beside=OFFERS)
            if folder.file(name).errors or any(defined(d) & wanted for d in folder.file(name).documents)
        ]
        files.update(names)
        loaded = folder.load(names)
        found |= {id(document): document for document in loaded.documents if defined(document) & wanted}
        claims |= loaded.claims
    return Loaded(list(found.values()), claims=claims), files


def _needs(document: Document[Any]) -> set[str]:
    model = document.model
    if isinstance(model, TableDoc):
        metrics = (word for f in model.spec.fields for word in (f.atomic_metric, f.business_filter) if word)
        return words([*(source.table for source in model.spec.sources), *metrics])
    return words([model.spec.table] if isinstance(model, MetricsDoc) else [])
