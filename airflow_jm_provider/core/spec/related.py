"""Leaves out the tables that cannot affect an answer about a few DAGs, since building a table is slow."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from airflow_jm_provider.core.graph import reachable, reverse
from airflow_jm_provider.core.spec.claims import defined_names
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.pipeline import PipelineDoc

_WORD = re.compile(r"\w+")
#: In JSON, a line break would stick to the word after it.
_ESCAPE = re.compile(r"\\.")


def related_to(loaded: Loaded, names: Collection[str]) -> Loaded:
    """Keep only the tables and metrics that these DAGs, or those downstream of them, depend on.

    A document is taken to depend on every document whose name occurs anywhere in it, so too many may be kept.
    """
    documents = loaded.documents
    roots = {name: [n for n, d in enumerate(documents) if name in (d.dag_id, d.model.metadata.name)] for name in names}
    if not names or not all(roots.values()) or all(isinstance(d.model, PipelineDoc) for d in documents):
        return loaded
    offered: defaultdict[str, set[int]] = defaultdict(set)
    for n, document in enumerate(documents):
        for name in {document.model.metadata.name.lower(), *defined_names(document)}:
            offered[max(_WORD.findall(name), key=lambda word: (len(word), word), default="")].add(n)

    def named_in(n: int) -> set[int]:
        model = _ESCAPE.sub(" ", documents[n].model.model_dump_json(exclude_unset=True, warnings=False))
        text = " ".join([model, *documents[n].scripts.values()]).lower()
        return {other for word in offered.keys() & {"", *_WORD.findall(text)} for other in offered[word]}

    parents = {n: named_in(n) for n in range(len(documents))}
    start = {n for found in roots.values() for n in found}
    start |= reachable(reverse(parents), start)
    kept = start | reachable(parents, start)
    related = [d for n, d in enumerate(documents) if n in kept or isinstance(d.model, PipelineDoc)]
    return replace(loaded, documents=related, errors=list(loaded.errors), warnings=list(loaded.warnings))
