"""Which fields of logical tables the activities of pipelines read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.core.spec.pipeline import Activity, Checker, Dataset, Empty, PipelineDoc, Sql
from airflow_jm_provider.core.spec.problems import Finding
from airflow_jm_provider.core.tables.expressions import with_stand_ins
from airflow_jm_provider.core.tables.model import DS, Table
from airflow_jm_provider.core.tables.sql_columns import EVERY, columns_read

if TYPE_CHECKING:
    from airflow_jm_provider.core.catalog.catalog import Catalog

_JINJA = re.compile(r"\{\{\s*(.*?)\s*\}\}", re.DOTALL)


@dataclass(frozen=True)
class Read:
    activity: str
    table: Table
    fields: frozenset[str]
    #: Why it is taken to read every field, if it is.
    note: str | None = None


def readers_of(catalog: Catalog) -> dict[str, dict[str, dict[str, frozenset[str]]]]:
    found: dict[str, dict[str, dict[str, frozenset[str]]]] = {}
    for pipeline, reads in reads_by_pipeline(catalog):
        for read in reads:
            fields = found.setdefault(pipeline.dag_id, {}).setdefault(read.table.dag_id, {})
            for name in read.fields:
                fields[name] = fields.get(name, frozenset()) | {read.activity}
    return found


def reads_by_pipeline(catalog: Catalog, problems: Loaded | None = None) -> Iterator[tuple[Pipeline, list[Read]]]:
    by_name: defaultdict[str, list[Table]] = defaultdict(list)
    for table in catalog.tables.values():
        for name in {table.name.lower(), table.dag_id.lower()}:
            by_name[name].append(table)
    for pipeline in catalog.pipelines.values():
        if (document := pipeline.document) and isinstance(document.model, PipelineDoc):
            awaited = [catalog.tables[wait.dag_id] for wait in pipeline.waits if wait.dag_id in catalog.tables]
            reads, findings = list[Read](), list[Finding]()
            for n, activity in enumerate(document.model.spec.activities):
                try:
                    found = list(_reads(document, activity, by_name, awaited))
                except JmError as error:
                    found = []
                    findings.append(Finding(("spec", "activities", n, "dataInputs"), str(error)))
                reads += found
                findings += [Finding(("spec", "activities", n), text, True) for text in _warnings(found, awaited)]
            if problems:
                problems.report(document.source, document.index, findings)
            yield pipeline, reads


def lint_readers(catalog: Catalog, problems: Loaded) -> None:
    list(reads_by_pipeline(catalog, problems))


def _warnings(reads: list[Read], awaited: list[Table]) -> Iterator[str]:
    for read in reads:
        if read.note:
            yield f"{read.note}, so it depends on every field of `{read.table.dag_id}`; `dataInputs` can narrow that"
        if read.table not in awaited:
            yield f"it reads `{read.table.dag_id}`, but nothing here waits for that; add it under `dependsOn`"


def _reads(
    document: Document[PipelineDoc], activity: Activity, by_name: Mapping[str, list[Table]], awaited: list[Table]
) -> Iterator[Read]:
    spec = document.model.spec
    if isinstance(activity, Sql) and not activity.data_inputs:
        connection, known = spec.connection_of(activity), spec.variables | spec.defaults
        sql = with_stand_ins(_JINJA.sub(lambda match: known.get(match[1]) or "0", document.sql_of(activity)))
        # Two connections can lead to one database, so an awaited table counts on any connection.
        named = (table for word in set(re.findall(r"[\w-]+|\w+", sql.lower())) for table in by_name.get(word, ()))
        tables = {t.name.lower(): t for t in named if t.connection == connection or t in awaited}
        schema = tuple(sorted((name, (*map(str.lower, table.fields), DS)) for name, table in tables.items()))
        columns = columns_read(sql, schema) if tables or awaited else {}
        if columns is None:
            for table in dict.fromkeys([*tables.values(), *awaited]):
                yield Read(activity.name, table, frozenset(table.fields), "its SQL cannot be parsed")
            return
        for name, read in columns.items():
            table = tables[name]
            fields = {field for field in table.fields if field.lower() in read or EVERY in read}
            yield Read(activity.name, table, frozenset(fields or (key.name for key in table.keys)))
    elif not isinstance(activity, Checker | Empty):
        yield from _declared(document, activity.name, activity.data_inputs or spec.data_inputs, by_name)


def _declared(
    document: Document[Any], activity: str, inputs: Iterable[Dataset], by_name: Mapping[str, list[Table]]
) -> Iterator[Read]:
    project = document.model.metadata.project_id
    for dataset in inputs:
        name, fields = dataset.name.lower(), dataset.fields
        if name not in by_name and not fields:
            name, fields = name.rpartition(".")[0], (dataset.name.rpartition(".")[2],)
        tables = by_name.get(name, [])
        for table in [t for t in tables if t.document.model.metadata.project_id == project] or tables:
            every = not fields or EVERY in fields
            yield Read(activity, table, frozenset(table.fields if every else map(table.column, fields)) - {DS})
