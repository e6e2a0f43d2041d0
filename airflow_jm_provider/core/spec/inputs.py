"""Finds the documents that logical tables are built from, for a process that loads only a part of the folder."""

from __future__ import annotations

import re
from hashlib import sha256
from typing import Any

from airflow_jm_provider.core.spec.claims import MAY_DEFINE_NAMES, bare_names, defined_names
from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.table import LATEST, MetricsDoc, TableDoc


def with_inputs(folder: Folder, loaded: Loaded) -> Loaded:
    """Return the loaded documents, with the tables, metrics and producers of raw tables that they name."""
    own = loaded.documents
    if loaded.complete or not any(map(_needed_names, own)):
        return Loaded(own, claims=loaded.claims)
    if len(own) > 1:
        return _search(folder, own, folder.names)[0]
    # An edit of any file could make it define a source, so the note is valid only while no file has changed.
    key, signature = f"inputs of {own[0].dag_id}", folder.signature()
    if (note := folder.hints.read(key))[:1] == [signature]:
        found = _search(folder, own, note[2:])[0]
        if note[1:2] == [_needs_digest(found)]:
            return found
    found, files = _search(folder, own, folder.names)
    folder.hints.write(key, [signature, _needs_digest(found), *sorted(files)])
    return found


def _needs_digest(loaded: Loaded) -> str:
    """Hash the names that the documents need. An SQL file or a project's variable can change them on its own."""
    return sha256(repr(sorted(set().union(*map(_needed_names, loaded.documents)))).encode()).hexdigest()


def _search(folder: Folder, own: list[Document[Any]], among: list[str]) -> tuple[Loaded, set[str]]:
    """Find the inputs among these files. Also returns the files that mattered, broken ones included."""
    found, claims = {id(document): document for document in own}, dict[str, str]()
    files, asked = set[str](), set[str]()
    while wanted := {word for document in found.values() for word in _needed_names(document)} - asked:
        asked |= wanted
        names = [
            name
            for name in folder.mentioning(wanted, among, beside=MAY_DEFINE_NAMES)
            if folder.file(name).errors or any(defined_names(d) & wanted for d in folder.file(name).documents)
        ]
        files.update(names)
        loaded = folder.load(names)
        found |= {id(document): document for document in loaded.documents if defined_names(document) & wanted}
        claims |= loaded.claims
    return Loaded(list(found.values()), claims=claims), files


def _needed_names(document: Document[Any]) -> set[str]:
    model = document.model
    if isinstance(model, TableDoc):
        spec = model.spec
        names = [name for f in spec.fields for name in (f.atomic_metric, *(f.business_filter or ()), f.references)]
        tests = [*spec.tests, *(test for field in spec.fields for test in field.tests)]
        names += [part for test in tests for part in (test.references or "").split(".")]
        for source in spec.sources:  # any word of a query may be a table's name
            names += [source.table, *re.findall(r"[\w-]+", source.sql or ""), *re.findall(r"\w+", source.sql or "")]
        names += [key.partition(".")[0] for key in spec.primary_key if "." in key]
        found = bare_names(filter(None, names))
        return found | {word.removesuffix(LATEST) for word in found}
    if isinstance(model, MetricsDoc):  # a name before a dot may be a dimension's
        texts = [m.expression for m in model.spec.atomic_metrics] + [f.condition for f in model.spec.business_filters]
        return bare_names([model.spec.table, *re.findall(r"([\w-]+)[\"`]?\s*\.", " ".join(texts))])
    return set()
