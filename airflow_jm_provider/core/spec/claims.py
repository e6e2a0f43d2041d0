"""The names of tables and metrics that a document defines or writes, and that a broken file may be meant to.

A table that reads such a name must not run while the file is broken.
"""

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
#: A file defines or writes no such name unless its name or its text, in lower case, matches this.
MAY_DEFINE_NAMES = f"{_TABLE}|{_KEYS}"
#: Matches a key's own line, and the lines that are indented below it.
_BLOCK = r"^([ \t]*)(?=\S).*?\b(?:{})\b(.*(?:\r?\n(?:\1[ \t-].*|#.*)?)*)"


def guess_defined_names(file: str, text: str) -> set[str]:
    """Guess the names that a file is meant to define or write, from text that need not be valid YAML.

    It may return too many.
    """
    is_table = re.search(_TABLE, f"{file} {text}".lower())
    keys = f"{_KEYS}|metadata" if is_table else _KEYS
    blocks = [block for _, block in re.findall(_BLOCK.format(keys), text, re.MULTILINE | re.IGNORECASE)]
    return bare_names(re.findall(r"[\w-]+", " ".join(blocks) or (basename(file) if is_table else "")))


def defined_names(document: Document[Any]) -> set[str]:
    """Return the names of the tables, metrics and filters that a valid document defines or writes."""
    model = document.model
    if isinstance(model, TableDoc):
        return bare_names([model.metadata.name, *former_names(document)])
    if isinstance(model, MetricsDoc):
        return bare_names([m.name for m in model.spec.atomic_metrics] + [f.name for f in model.spec.business_filters])
    return bare_names(table for table, _ in model.spec.outputs)


def bare_names(names: Iterable[str]) -> set[str]:
    return set(map(bare_name, names))


def bare_name(name: str) -> str:
    """Return a name in lower case without its quotes, schema or project, so that all its spellings are equal."""
    return name.lower().rpartition(".")[2].strip('"` ')
