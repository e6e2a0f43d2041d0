"""Looks up the tables, metrics and filters that a table document names."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.core.spec.renames import former_ids, former_names
from airflow_jm_provider.core.spec.table import LATEST, AtomicMetric, BusinessFilter, MetricsDoc, TableDoc
from airflow_jm_provider.core.tables.model.snapshots import snapshot_source
from airflow_jm_provider.core.tables.model.table import Table

Item = TypeVar("Item")
Named = dict[str, list[tuple[Document[Any], Item]]]


class Resolver(ABC):
    """Finds tables and metric definitions by name, preferring the project of the document that asks."""

    def __init__(self, loaded: Loaded) -> None:
        self.loaded = loaded
        self.tables: Named[Document[TableDoc]] = defaultdict(list)
        self.metrics: Named[AtomicMetric] = defaultdict(list)
        self.filters: Named[BusinessFilter] = defaultdict(list)
        self._building: list[str] = []
        for document in loaded.documents:
            model = document.model
            if isinstance(model, TableDoc):
                for name in {model.metadata.name.lower(), document.dag_id.lower()}:
                    self.tables[name].append((document, document))
            elif isinstance(model, MetricsDoc):
                for metric in model.spec.atomic_metrics:
                    self.metrics[metric.name].append((document, metric))
                for condition in model.spec.business_filters:
                    self.filters[condition.name].append((document, condition))
        for document, _ in [entry for entries in self.tables.values() for entry in entries]:
            for name in (*former_ids(document), *former_names(document)):  # for readers that still use it
                self.tables.setdefault(name.lower(), [(document, document)])

    @abstractmethod
    def build(self, document: Document[TableDoc]) -> Table | None:
        """Return the document's table. If it has errors, they are reported to `loaded` and None is returned."""

    def table(self, document: Document[TableDoc]) -> Table:
        """Return a table that another one reads. Raises `JmError` if it has errors, or if they read each other."""
        if document.dag_id in self._building:
            path = " > ".join([*self._building[self._building.index(document.dag_id) :], document.dag_id])
            raise JmError(f"these tables read each other: {path}; remove one source, or a test that `references` one")
        if table := self.build(document):
            return table
        raise JmError(f"`{document.dag_id}` has errors in {document.source.name}; fix those first")

    def logical(self, parts: Sequence[str], reader: Table) -> Table | None:
        """Return the logical table on the reader's connection that a name in SQL stands for, or None."""
        *schema, name = (part.lower() for part in parts)
        for key in dict.fromkeys([".".join([*schema, name]), name, name.removesuffix(LATEST)]):
            for document, _ in self.tables.get(key, []):
                spec = document.model.spec
                in_schema = key.count(".") == len(schema) or schema[-1:] == [(spec.view_schema or "").lower()]
                if spec.connection == reader.spec.connection and in_schema:
                    if key.endswith(name):
                        return self.table(document)
                    if document is not reader.document and snapshot_source(table := self.table(document)):
                        return table
        return None

    def fact_of(self, metrics: Document[MetricsDoc]) -> Table:
        """Return the table on which a Metrics document defines its metrics."""
        name = metrics.model.spec.table
        return self.table(self.pick("logical table", self.tables, name.lower(), metrics)[1])

    def pick(self, kind: str, named: Named[Item], name: str, asking: Document[Any]) -> tuple[Document[Any], Item]:
        """Return the one definition of this name with its document, or raise `JmError`. `kind` words the error."""
        found = named.get(name, [])
        project = asking.model.metadata.project_id
        own = [entry for entry in found if entry[0].model.metadata.project_id == project]
        if not own and (file := self.loaded.claims.get(name.lower())):
            raise JmError(f"the {kind} `{name}` seems to be in {file}, which has errors; fix those first")
        if not (found := own or found):
            raise JmError(f"no valid document defines the {kind} `{name}`{suggest(name, named)}")
        if len(found) > 1:
            raise JmError(
                f"the {kind} `{name}` is in {found[0][0].source.name} and {found[1][0].source.name}; rename one"
            )
        return found[0]
