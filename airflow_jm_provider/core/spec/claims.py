"""The names that a document offers to logical tables, and those that a broken file may be meant to offer."""

from __future__ import annotations

import re
from collections.abc import Iterable
from posixpath import basename
from typing import Any

from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.renames import former_names
from airflow_jm_provider.core.spec.table import MetricsDoc, TableDoc

_TABLE = r"\.table\.ya?ml|tabletype"
_KEYS = "data_?outputs?|atomic_?metrics|business_?filters"  # the fault may be in the key itself
#: A file offers nothing unless its name or its text, in lower case, has this.
OFFERS = f"{_TABLE}|{_KEYS}"
#: A key's own line, and the lines that are indented below it.
_BLOCK = r"^([ \t]*)(?=\S).*?\b(?:{})\b(.*(?:\r?\n(?:\1[ \t-].*|#.*)?)*)"


def claimed(file: str, text: str) -> set[str]:
    """Judged on the bare text, which need not be YAML. It errs on the side of too many."""
    is_table = re.search(_TABLE, f"{file} {text}".lower())
    keys = f"{_KEYS}|metadata" if is_table else _KEYS
    blocks = [block for _, block in re.findall(_BLOCK.format(keys), text, re.MULTILINE | re.IGNORECASE)]
    return words(re.findall(r"[\w-]+", " ".join(blocks) or (basename(file) if is_table else "")))


def defined(document: Document[Any]) -> set[str]:
    model = document.model
    if isinstance(model, TableDoc):
        return words([model.metadata.name, *former_names(document)])
    if isinstance(model, MetricsDoc):
        return words([m.name for m in model.spec.atomic_metrics] + [f.name for f in model.spec.business_filters])
    return words(table for table, _ in model.spec.outputs)


def words(names: Iterable[str]) -> set[str]:
    return set(map(word_of, names))


def word_of(name: str) -> str:
    """Without a schema or a project, so that every spelling of a name meets the others."""
    return name.lower().rpartition(".")[2].strip('"` ')
