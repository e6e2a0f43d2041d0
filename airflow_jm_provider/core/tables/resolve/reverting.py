"""Rewrites documents as they were before their renames, with the first names of tables and fields."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from airflow_jm_provider.core.spec.base import Model
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.renames import former_ids, former_names, split_id
from airflow_jm_provider.core.spec.table import FieldSpec, MetricsDoc, Source, TableDoc
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.resolve.queries import queries_of
from airflow_jm_provider.core.tables.resolve.reverting_queries import Names, Style, first_names, reverted_query

Part = TypeVar("Part", bound=Model)
_NAME = r'\w+|"[^"]+"|`[^`]+`'
#: Matches a string, comment, date variable or function call, which are left alone, or else a name with its qualifier.
_WORDS = re.compile(
    rf"'[^']*'|--[^\n]*|/\*.*?\*/|\$\{{.*?\}}|\w+\s*\(|(?:(?P<of>{_NAME})\s*\.\s*)?(?P<name>{_NAME})", re.DOTALL
)


class Reverter:
    """Rewrites one table's documents with the first names.

    Each result declares that it is renamed from the present names. So the parts that no fingerprint depends on still
    resolve, and need no rewriting. `follows` says whether a field that only passes on a renamed field was renamed along
    with it.
    """

    def __init__(self, table: Table, follows: bool = True, style: Style | None = None) -> None:
        self._table, self._style = table, style or Style()
        stated = {spec.name for spec in table.spec.fields if spec.renamed_from}
        self.own = {n: old for n, old in first_names(table).items() if follows or table.column(n) in stated}
        self._tables = {name: old for each in table.ancestry() for name, old in _first_table_names(each).items()}
        self._read = {n: old for up in table.upstreams.values() for n, old in first_names(up).items()}

    def table(self) -> Document[TableDoc]:
        """Return the table's document with the first names."""
        table, model = self._table, self._table.document.model
        key = partial(_rename_in_sql, column=self._of_metric)
        spec = _copy_with(
            table.spec,
            renamed_from=(),
            primary_key=tuple(self.own.get(k.lower(), k) if "." not in k else key(k) for k in table.spec.primary_key),
            sources=tuple(map(self._source, table.spec.sources)),
            fields=tuple(map(self._field, table.spec.fields)),
            indexes=(),
            tests=(),
        )
        *later, first = table.dag_id, *former_ids(table.document)
        project, name = split_id(first)
        metadata = _copy_with(model.metadata, name=name, project_id=project, renamed_from=tuple(later))
        return replace(table.document, model=TableDoc.model_construct(metadata=metadata, spec=spec))

    def metrics(self, document: Document[MetricsDoc]) -> Document[MetricsDoc]:
        """Return a Metrics document that the table uses, with the first names."""
        spec, sql = document.model.spec, partial(_rename_in_sql, column=self._of_metric)
        spec = _copy_with(
            spec,
            atomic_metrics=tuple(_copy_with(each, expression=sql(each.expression)) for each in spec.atomic_metrics),
            business_filters=tuple(_copy_with(each, condition=sql(each.condition)) for each in spec.business_filters),
        )
        return replace(document, model=_copy_with(document.model, spec=spec))

    def _source(self, source: Source) -> Source:
        sql = partial(_rename_in_sql, column=partial(self._of_source, home=source))
        source = _copy_with(source, where=source.where and sql(source.where), join=source.join and sql(source.join))
        if source.sql:
            query, names = queries_of(self._table)[source.name], Names(self._tables, self._read, self.own)
            return _copy_with(source, sql=reverted_query(query, names, self._columns(source), self._style))
        is_logical = source.name in self._table.upstreams
        return _copy_with(source, table=self._tables.get(source.table.lower(), source.table)) if is_logical else source

    def _field(self, spec: FieldSpec) -> FieldSpec:
        first, own = self.own.get(spec.name.lower(), spec.name), self._table.name.lower()
        return _copy_with(
            spec,
            name=first,
            renamed_from=tuple(name for name in (spec.name, *spec.renamed_from) if name != first),
            expression=spec.expression and _rename_in_sql(spec.expression, self._of_field),
            # Only these matter, for the dimensions that a summary looks up.
            tests=tuple(t for t in spec.tests if t.references and t.references.lower().partition(".")[0] != own),
        )

    def _columns(self, source: Source) -> Mapping[str, str]:
        """Map the columns that a source gives to their first names."""
        if upstream := self._table.upstreams.get(source.name):
            return first_names(upstream)
        if source.sql and self._table.spec.sql:
            return self.own
        return self._read | self.own if source.sql and self._style.throughout else {}

    def _of_source(self, alias: str, name: str, home: Source) -> tuple[str, str]:
        source = next((each for each in self._table.spec.sources if each.name.lower() == alias.lower()), home)
        return alias, self._columns(source).get(name.lower(), name)

    def _of_field(self, alias: str, name: str) -> tuple[str, str]:
        table = self._table
        if table.spec.sources and f"{alias}.{name}".lstrip(".").lower() not in table.siblings:
            return self._of_source(alias, name, table.spec.sources[0])
        return self._tables.get(alias.lower(), alias), self.own.get(name.lower(), name)

    def _of_metric(self, alias: str, name: str) -> tuple[str, str]:
        """Revert a column in a metric, whose qualifier is a table or the field that refers to one."""
        named = [up for up in self._table.upstreams.values() if up.has(name)]
        homes = [up for up in named if alias.lower() in map(str.lower, (up.name, *former_names(up.document)))]
        # Facts come first, so a name that one of them has is theirs, unless it is looked up by a field.
        homes = homes or (named[::-1] if alias else named)
        first = first_names(homes[0]).get(name.lower(), name) if homes else name
        return self._tables.get(alias.lower()) or self._read.get(alias.lower(), alias), first


def _first_table_names(table: Table) -> dict[str, str]:
    """Map every name and DAG id that a renamed table has had, in lower case, to its first one."""
    if not (ids := former_ids(table.document)):
        return {}
    found = {name.lower(): ids[-1] for name in (table.dag_id, *ids)}
    return found | {name.lower(): split_id(ids[-1])[1] for name in (table.name, *former_names(table.document))}


def _rename_in_sql(text: str, column: Callable[[str, str], tuple[str, str]]) -> str:
    """Replace each qualifier and name in the SQL with what `column` returns for them."""

    def reverted(word: re.Match[str]) -> str:
        if not word["name"]:
            return word[0]
        alias, name = (word["of"] or "").strip('"`'), word["name"].strip('"`')
        first_alias, first = column(alias, name)
        qualifier = word[0].removesuffix(word["name"])
        return qualifier.replace(alias, first_alias, 1) + word["name"].replace(name, first, 1)

    return _WORDS.sub(reverted, text)


def _copy_with(part: Part, **values: object) -> Part:
    return part.model_copy(update=values)
