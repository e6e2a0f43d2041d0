"""Finds the fields of logical tables that the activities of pipelines read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.spec.documents import Document, Loaded, in_script
from airflow_jm_provider.core.spec.pipeline import Activity, Checker, Dataset, Empty, PipelineDoc, Sql
from airflow_jm_provider.core.spec.problems import Finding, Location, find_words
from airflow_jm_provider.core.spec.renames import former_names
from airflow_jm_provider.core.tables.model.parsing import with_stand_ins
from airflow_jm_provider.core.tables.model.table import DS, Table
from airflow_jm_provider.core.tables.resolve.sql_columns import ALL_COLUMNS, TableUsage, usage_of

_JINJA = re.compile(r"\{\{\s*(?:params\.)?(.*?)\s*\}\}", re.DOTALL)
_UNPARSED = "its SQL cannot be parsed"


@dataclass(frozen=True)
class ActivityRead:
    """The fields of one logical table that one activity reads."""

    activity: str
    table: Table
    fields: frozenset[str]
    #: Why it is taken to read every field, if it is.
    note: str | None = None


class _Query(NamedTuple):
    #: The SQL, with variables and parameters' defaults written in.
    text: str
    #: The logical tables that it names.
    tables: dict[str, Table]
    usage: TableUsage | None


def readers_of(pipelines: Collection[Pipeline]) -> dict[str, dict[str, dict[str, frozenset[str]]]]:
    """Return who reads which fields: pipeline -> logical table -> field -> the activities that read it."""
    found: dict[str, dict[str, dict[str, frozenset[str]]]] = {}
    for pipeline, reads in reads_by_pipeline(pipelines):
        for read in reads:
            fields = found.setdefault(pipeline.dag_id, {}).setdefault(read.table.dag_id, {})
            for name in read.fields:
                fields[name] = fields.get(name, frozenset()) | {read.activity}
    return found


def reads_by_pipeline(
    pipelines: Collection[Pipeline], problems: Loaded | None = None
) -> Iterator[tuple[Pipeline, list[ActivityRead]]]:
    """Yield each pipeline that has a Pipeline document with its reads, and report mistakes to `problems`."""
    tables = {pipeline.dag_id: pipeline.table for pipeline in pipelines if pipeline.table}
    by_name: defaultdict[str, list[Table]] = defaultdict(list)
    for table in tables.values():
        for name in {table.name.lower(), table.dag_id.lower()}:
            by_name[name].append(table)
    renamed = {old.lower(): table for table in tables.values() for old in former_names(table.document)}
    for pipeline in pipelines:
        if (document := pipeline.document) and isinstance(document.model, PipelineDoc):
            awaited = {wait.dag_id: tables[wait.dag_id] for wait in pipeline.waits if wait.dag_id in tables}
            reader = _Reader(document, by_name, list(awaited.values()))
            reads = reader.reads()
            if problems:
                problems.report(document.source, document.index, [*reader.findings, *reader.old_names(renamed)])
            yield pipeline, reads


class _Reader:
    """Finds one pipeline's reads. Unless it is known what an activity reads, it reads all of each awaited table."""

    def __init__(
        self, document: Document[PipelineDoc], by_name: Mapping[str, list[Table]], awaited: list[Table]
    ) -> None:
        self.document, self.spec, self.by_name, self.awaited = document, document.model.spec, by_name, awaited
        self.findings: list[Finding] = []
        self.queries = {a.name: self._parse(a) for a in self.spec.activities if isinstance(a, Sql)}

    def reads(self) -> list[ActivityRead]:
        reads = []
        for n, activity in enumerate(self.spec.activities):
            at = ("spec", "activities", n)
            try:
                found = list(self._of(activity))
            except JmError as error:
                found = self._everything(activity, self.awaited, "its `dataInputs` name no field")
                self.findings.append(Finding((*at, "dataInputs"), str(error)))
            else:
                self.findings += [Finding(at, text, warning=True) for text in self._warnings(found)]
            if isinstance(activity, Sql):
                self.findings += self._missing(activity, at)
            reads += found
        return reads

    def _of(self, activity: Activity) -> Iterable[ActivityRead]:
        if isinstance(activity, Checker | Empty):
            return ()
        if isinstance(activity, Sql) and not activity.data_inputs:
            return self._of_query(activity)
        if inputs := activity.data_inputs or self.spec.data_inputs:
            return _declared(self.document, activity.name, inputs, self.by_name)
        return self._everything(activity, self.awaited, "it has no `dataInputs`")

    def _of_query(self, activity: Sql) -> Iterator[ActivityRead]:
        _, tables, usage = self.queries[activity.name]
        if usage is None:
            yield from self._everything(activity, [*tables.values(), *self.awaited], _UNPARSED)
            return
        for name, read in usage.columns.items():
            table = tables[name]
            fields = {field for field in table.fields if field.lower() in read or ALL_COLUMNS in read}
            yield ActivityRead(activity.name, table, frozenset(fields or (key.name for key in table.keys)))
        own = {name for query in self.queries.values() if query.usage for name in query.usage.written}
        if not usage.columns and (others := usage.others - own):
            yield from self._everything(activity, self.awaited, f"`{min(others)}` may be a view of the table")

    def _everything(self, activity: Activity, tables: list[Table], note: str) -> list[ActivityRead]:
        return [ActivityRead(activity.name, table, frozenset(table.fields), note) for table in dict.fromkeys(tables)]

    def _parse(self, activity: Sql) -> _Query:
        connection, known = self.spec.connection_of(activity), self.spec.variables | self.spec.defaults
        text = _JINJA.sub(lambda match: known.get(match[1]) or "{{}}", self.document.sql_of(activity))
        sql = with_stand_ins(text.replace("{{}}", "0"))
        # Two connections can lead to one database, so an awaited table counts on any connection.
        words = {word for part in re.findall(r"[\w-]+", sql.lower()) for word in (part, *part.split("-"))}
        named = (table for word in words for table in self.by_name.get(word, ()))
        tables = {t.name.lower(): t for t in named if t.connection == connection or t in self.awaited}
        schema = tuple(sorted((name, (*map(str.lower, table.fields), DS)) for name, table in tables.items()))
        return _Query(text, tables, usage_of(sql, schema) if tables or self.awaited else TableUsage())

    def _warnings(self, reads: list[ActivityRead]) -> Iterator[str]:
        for read in reads:
            if read.note == _UNPARSED:
                every = f"every field of `{read.table.dag_id}`"
                yield f"{read.note}, so it depends on {every}; `dataInputs` can narrow that"
            if read.table not in self.awaited:
                yield f"it reads `{read.table.dag_id}`, but nothing here waits for that; add it under `dependsOn`"

    def _missing(self, activity: Sql, at: Location) -> Iterator[Finding]:
        text, tables, usage = self.queries[activity.name]
        for column, name in usage.missing.items() if usage else ():
            # Another connection may have a table of that name, and a template may make the column's.
            if tables[name].connection == self.spec.connection_of(activity) and find_words(text.splitlines(), column):
                message = f"`{tables[name].dag_id}` has no field `{column}`{suggest(column, tables[name].fields)}"
                yield self._in_sql(activity, at, message, column)

    def old_names(self, renamed: Mapping[str, Table]) -> Iterator[Finding]:
        """Report queries that use a table's old name. They are sent as written, and the view has only the new one."""
        for n, activity in enumerate(self.spec.activities if renamed else ()):
            if isinstance(activity, Sql) and (usage := self.queries[activity.name].usage):
                for name in sorted(usage.others & renamed.keys()):
                    if renamed[name].connection == self.spec.connection_of(activity):
                        message = f"`{name}` is now named `{renamed[name].name}`; write that"
                        yield self._in_sql(activity, ("spec", "activities", n), message, name)

    def _in_sql(self, activity: Sql, at: Location, message: str, word: str) -> Finding:
        finding = Finding((*at, "path" if activity.path else "sql"), message, near=word)
        return in_script(finding, activity.path, self.document.sql_of(activity)) if activity.path else finding


def _declared(
    document: Document[Any], activity: str, inputs: Iterable[Dataset], by_name: Mapping[str, list[Table]]
) -> Iterator[ActivityRead]:
    project = document.model.metadata.project_id
    for dataset in inputs:
        name, fields = dataset.name.lower(), dataset.fields
        if name not in by_name and not fields:
            name, fields = name.rpartition(".")[0], (dataset.name.rpartition(".")[2],)
        tables = by_name.get(name, [])
        for table in [t for t in tables if t.document.model.metadata.project_id == project] or tables:
            every = not fields or ALL_COLUMNS in fields
            yield ActivityRead(activity, table, frozenset(table.fields if every else map(table.column, fields)) - {DS})
