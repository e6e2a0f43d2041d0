"""What the documents use of their warehouses, as plain data that the API server can send to `table clean`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from airflow_jm_provider.core.spec.claims import word_of
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.pipeline import PipelineDoc, Sql
from airflow_jm_provider.core.spec.renames import former_names

if TYPE_CHECKING:
    from airflow_jm_provider.core.catalog.catalog import Catalog


class Defined(TypedDict):
    name: str
    formerNames: list[str]
    connection: str
    file: str
    #: With their former names.
    fields: list[str]
    physical: list[str]


@dataclass
class InUse:
    tables: list[Defined]
    #: Each word that may name a table which a document reads, in lower case, with the DAG of one such document.
    read: dict[str, str]
    broken_files: int
    #: The folder of the documents, which may be only a part of the deployment. None if they are all there are.
    folder: str | None = None

    @staticmethod
    def of(catalog: Catalog, folder: Path | None = None) -> InUse:
        tables = [
            Defined(
                name=table.name,
                formerNames=former_names(table.document),
                connection=table.connection,
                file=table.document.source.name,
                fields=[*table.fields, *table.renamed],
                physical=[node.physical for node in table.nodes],
            )
            for table in catalog.tables.values()
        ]
        read = {word: d for d, each in catalog.pipelines.items() if each.document for word in _words(each.document)}
        for table in catalog.tables.values():
            raw = {ref.table for field in table.fields.values() for ref in field.inputs if not ref.logical}
            read |= dict.fromkeys(map(word_of, raw), table.dag_id)
        return InUse(tables, read, catalog.broken_files, str(folder.absolute()) if folder else None)

    def named(self, name: str) -> list[Defined]:
        """On any connection, since two can lead to one schema."""
        wanted = name.lower()
        return [table for table in self.tables if wanted in map(str.lower, (table["name"], *table["formerNames"]))]


def _words(document: Document[Any]) -> Iterator[str]:
    if isinstance(document.model, PipelineDoc):
        spec = document.model.spec
        for part in (spec, *spec.activities):
            inputs = [dataset.name for dataset in part.data_inputs]
            texts = [document.sql_of(part), *spec.variables.values()] if isinstance(part, Sql) else []
            for word in re.findall(r"[\w-]+", " ".join([*inputs, *texts]).lower()):
                yield from (word, *word.split("-"))
