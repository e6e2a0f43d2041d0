"""What the documents use in their warehouses, as plain data that the API server can send to `table clean`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from airflow_jm_provider.core.spec.claims import bare_name
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.pipeline import PipelineDoc, Sql
from airflow_jm_provider.core.spec.renames import former_names

if TYPE_CHECKING:
    from airflow_jm_provider.core.catalog.catalog import Catalog


class DefinedTable(TypedDict):
    """A logical table that a document defines, with the physical tables that its nodes write."""

    name: str
    formerNames: list[str]
    connection: str
    file: str
    #: The names of its fields, present and former.
    fields: list[str]
    physical: list[str]


@dataclass
class InUse:
    """The tables that the documents define or may read, none of which `table clean` may drop."""

    tables: list[DefinedTable]
    #: Each lower-case word that may name a table which a document reads, with the DAG id of one such document.
    read: dict[str, str]
    broken_files: int
    #: The folder that the documents were read from, which may hold only a part of the deployment. None if they are all
    #: of the deployment's.
    folder: str | None = None

    @staticmethod
    def of(catalog: Catalog, folder: Path | None = None) -> InUse:
        """Collect what the catalogue's documents use."""
        tables = [
            DefinedTable(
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
            read |= dict.fromkeys(map(bare_name, raw), table.dag_id)
        return InUse(tables, read, catalog.broken_files, str(folder.absolute()) if folder else None)

    def tables_named(self, name: str) -> list[DefinedTable]:
        """Return the tables that have or had this name, on any connection, since two can lead to one schema."""
        wanted = name.lower()
        return [table for table in self.tables if wanted in map(str.lower, (table["name"], *table["formerNames"]))]


def _words(document: Document[Any]) -> Iterator[str]:
    """Yield the words in a pipeline's SQL, variables and `dataInputs`."""
    if isinstance(document.model, PipelineDoc):
        spec = document.model.spec
        for part in (spec, *spec.activities):
            inputs = [dataset.name for dataset in part.data_inputs]
            texts = [document.sql_of(part), *spec.variables.values()] if isinstance(part, Sql) else []
            for word in re.findall(r"[\w-]+", " ".join([*inputs, *texts]).lower()):
                yield from (word, *word.split("-"))
