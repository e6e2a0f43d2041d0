"""Which names in the expressions of a dimension or fact table stand for its other fields."""

from __future__ import annotations

from collections.abc import Mapping

from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.core.tables.model.expressions import Expression
from airflow_jm_provider.core.tables.model.parsing import parse_expression
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.resolve.queries import queries_of


def find_siblings(table: Table, parsed: Mapping[str, Expression]) -> tuple[dict[str, str], set[str]]:
    """Return the values of `Table.siblings` and `Table.unsure` for these parsed expressions.

    In a table with one source, a bare name means that source's column if it has one, as in SQL.
    """
    fields = {name.lower(): name for name in parsed}
    fields |= {old.lower(): new for old, new in table.renamed.items() if new in parsed}
    main, *others = table.spec.sources
    columns = [column for expression in parsed.values() for column in expression.references]
    own = {table.name.lower()} - {source.name.lower() for source in table.spec.sources}
    found = {c.spelling: fields[c.name.lower()] for c in columns if c.alias.lower() in own and c.name.lower() in fields}
    bare = {column.spelling for column in columns} & fields.keys()
    query, upstream, is_open = queries_of(table).get(main.name), table.upstreams.get(main.name), False
    if others:
        bare -= {name.lower() for name, each in parsed.items() if name.lower() in (c.spelling for c in each.references)}
    elif upstream:
        bare -= {name.lower() for name in (*upstream.fields, *upstream.renamed)}
    else:
        bare = {name for name in bare if not (query and query.has(name))}
        if is_open := not query or bool(query.result.unknown):
            bare -= _surely_columns(table, parsed)
    unsure = bare - {spelling.partition(".")[2] for spelling in found} if is_open else set()
    return found | {name: fields[name] for name in bare}, unsure


def _surely_columns(table: Table, parsed: Mapping[str, Expression]) -> set[str]:
    """Return the names that must be columns of the only source.

    They are written with its alias, stand in its `where`, or would otherwise be defined by themselves.
    """
    (main,) = table.spec.sources
    uses = {name.lower(): {column.spelling for column in each.references} for name, each in parsed.items()}
    uses |= {old.lower(): uses[new.lower()] for old, new in table.renamed.items() if new in parsed}
    found = {name for name in uses if uses[name] & uses.keys() and name in reachable(uses, [name])}
    found |= {
        c.name.lower() for each in parsed.values() for c in each.references if c.alias.lower() == main.name.lower()
    }
    where = parse_expression(main.where, table.spec.dialect).references if main.where else ()
    return found | {column.name.lower() for column in where}
