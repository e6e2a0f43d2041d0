"""The fields of a table that is one query."""

from __future__ import annotations

import re

from sqlglot import exp

from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.spec.problems import Findings
from airflow_jm_provider.core.spec.table import MAX_FIELDS, FieldSpec
from airflow_jm_provider.core.tables.model.table import DS, Table
from airflow_jm_provider.core.tables.resolve.fields import check_name
from airflow_jm_provider.core.tables.resolve.queries import Query, queries_of


def fields_of_query(table: Table, findings: Findings) -> list[FieldSpec]:
    """Return a field for each column of the query, with what `fields` says about it.

    Fields that have an expression of their own follow.
    """
    (source,), names = table.spec.sources, list[str]()
    with findings.at(source.key):
        names = _column_names(queries_of(table)[source.name])
    if not names:
        return []
    dialect = table.spec.dialect and engine_class(table.spec.dialect).dialect
    columns = {name.lower(): exp.column(name, source.name, quoted=True).sql(dialect) for name in names}
    found = {name.lower(): FieldSpec(name=name, expression=columns[name.lower()]) for name in names}
    for n, spec in enumerate(table.spec.fields):
        if expression := spec.expression or columns.get(spec.name.lower()):
            found[spec.name.lower()] = spec.model_copy(update={"expression": expression})
        else:
            findings.add(("fields", n, "name"), f"the query gives no column `{spec.name}`{suggest(spec.name, names)}")
    return list(found.values())


def _column_names(query: Query) -> list[str]:
    if query.result.unknown:
        raise JmError("the fields cannot be told from a `*` over a raw table or a function; write out its columns")
    names: dict[str, str] = {}
    for n, column in enumerate(query.result.columns, 1):
        if not re.fullmatch(r"\w+", name := column.name):
            raise JmError(f"column {n} of the query needs a name of letters, digits and `_`; give it one with AS")
        if name.lower() in names:
            raise JmError(f"the query gives two columns named `{name}`; leave one out, or rename it with AS")
        check_name(name)
        if name.lower() != DS:
            names[name.lower()] = name
        elif not query.gives_business_date:
            raise JmError(
                "`ds` is the table's business date, and is added for you; leave that column out, or rename it"
            )
    if not 0 < len(names) <= MAX_FIELDS:
        raise JmError(f"the query must give 1 to {MAX_FIELDS:,} columns beside `ds`")
    return list(names.values())
