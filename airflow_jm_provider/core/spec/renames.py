"""`renamedFrom`: the earlier ids of a document's DAG, and the rule that nothing else may use an old name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from airflow_jm_provider.core.spec.depends import dag_id_of
from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.core.spec.problems import Finding, Location, Problem
from airflow_jm_provider.core.spec.table import MetricsDoc, TableDoc, TableSpec

_PROJECT = re.compile(r"^[0-9]+\.")
_ONE_AT_A_TIME = "deploy the rename alone and let it run, then remove `renamedFrom` and use the name again"


def former_ids(document: Document[Any]) -> list[str]:
    """Return the DAG ids that the document is renamed from, the latest first.

    An old name gets the document's project, unless it has its own. The document's own name means that it had no
    project.
    """
    model = document.model
    if isinstance(model, MetricsDoc):
        return []
    own, project = model.metadata.name, model.metadata.project_id
    if not (names := (*model.metadata.renamed_from, *model.spec.renamed_from)):
        return []
    ids = (name if _PROJECT.match(name) or name == own else dag_id_of(name, project) for name in names)
    return [dag_id for dag_id in dict.fromkeys(ids) if dag_id != document.dag_id]


def former_names(document: Document[Any]) -> list[str]:
    """Return the names that the document had before, without their projects and without its present name."""
    names = dict.fromkeys(split_id(dag_id)[1] for dag_id in former_ids(document))
    return [name for name in names if name != document.model.metadata.name]


def split_id(dag_id: str) -> tuple[int | None, str]:
    """Split a DAG id into its project, or None, and its name."""
    name = _PROJECT.sub("", dag_id)
    return None if name == dag_id else int(dag_id.partition(".")[0]), name


def present_ids(documents: Iterable[Document[Any]]) -> dict[str, str]:
    """Map each DAG id that one of the documents had to the id that it has now."""
    return {old: document.dag_id for document in documents for old in former_ids(document)}


def drop_contested(loaded: Loaded) -> None:
    """Turn documents into errors if one is renamed from a name that another also has or had.

    Both are dropped, because whichever ran would take over the history of that name.
    """
    if not any(map(former_ids, loaded.documents)):
        return
    users: defaultdict[tuple[str | None, str], dict[int, Document[Any]]] = defaultdict(dict)
    for document in loaded.documents:
        for claim in _claims(document):
            users[claim][id(document)] = document
    faults: dict[int, Problem] = {}
    for heir in loaded.documents:
        for claim in _claims(heir, present=False):
            for other in (other for other in users[claim].values() if other is not heir):
                if claim in _claims(other, present=False):
                    message = f"`{other.dag_id}` is also renamed from `{claim[1]}`; keep `renamedFrom` on one of them"
                else:
                    message = f"`{heir.dag_id}` is renamed from `{claim[1]}`, which {other.source.name} still defines"
                    message += f"; remove that, or {_ONE_AT_A_TIME}"
                    faults.setdefault(id(other), other.problem(("metadata", "name"), message))
                faults[id(heir)] = heir.problem(_place(heir), message)
    loaded.documents = [document for document in loaded.documents if id(document) not in faults]
    loaded.errors += faults.values()


def contested_fields(spec: TableSpec) -> Iterator[Finding]:
    """Report each field that is renamed from a name that another column has or had. A change of case is allowed."""
    users = {name.lower(): name for name in ("ds", *spec.primary_key, *(field.name for field in spec.fields))}
    for n, field in enumerate(spec.fields):
        for old in field.renamed_from:
            if old == field.name:
                yield Finding(("spec", "fields", n, "renamedFrom"), "this is the field's own name; write its old one")
            elif (user := users.setdefault(old.lower(), field.name)) != field.name:
                why = "is still a column of this table" if user.lower() == old.lower() else f"became `{user}`"
                yield Finding(("spec", "fields", n, "renamedFrom"), f"`{old}` {why}; {_ONE_AT_A_TIME}")


def _claims(document: Document[Any], present: bool = True) -> Iterator[tuple[str | None, str]]:
    """Yield the document's former DAG ids and view names, and with `present` its present ones too.

    A view's name comes with its connection, and a DAG id with None.
    """
    model = document.model
    if isinstance(model, TableDoc):
        names = [model.metadata.name] * present + former_names(document)
        yield from ((str(model.spec.connection), name.lower()) for name in names)
    if not isinstance(model, MetricsDoc):
        yield from ((None, dag_id) for dag_id in [document.dag_id] * present + former_ids(document))


def _place(document: Document[Any]) -> Location:
    return "metadata" if document.model.metadata.renamed_from else "spec", "renamedFrom"
