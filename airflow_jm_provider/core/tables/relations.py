"""Physical tables put back together as one logical relation: the view, and what a downstream node reads."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from airflow_jm_provider.core.tables.expressions import parse_type
from airflow_jm_provider.core.tables.model import DS, Node, Table

_Type = exp.DataType.Type
#: Types that PostgreSQL has MAX for.
_ORDERED = exp.DataType.NUMERIC_TYPES - {_Type.BIT} | exp.DataType.TEXT_TYPES | exp.DataType.TEMPORAL_TYPES


@dataclass(frozen=True)
class Layout:
    """The columns of a physical table beside `ds`, with their types."""

    keys: dict[str, str]
    values: dict[str, str]

    @classmethod
    def of(cls, node: Node) -> Layout:
        return cls({key.name: key.type for key in node.table.keys}, {field.name: field.type for field in node.values})

    @property
    def columns(self) -> dict[str, str]:
        return self.keys | self.values


@dataclass(frozen=True)
class Branch:
    physical: str
    layout: Layout
    #: The condition on `ds` under which this table holds the latest value of any of the fields; None is always.
    holds: Callable[[Collection[str]], exp.Condition | None]
    #: The owned fields that it may hold the latest value of.
    fields: frozenset[str]


def name(text: str) -> exp.Identifier:
    return exp.to_identifier(text, quoted=True)


def column(text: str, table: str | None = None) -> exp.Column:
    return exp.Column(this=name(text), table=name(table) if table else None)


def table_named(text: str) -> exp.Table:
    return exp.Table(this=name(text))


def on_dates(days: Sequence[date], table: str | None = None) -> exp.Condition:
    dates = [exp.Literal.string(day.isoformat()) for day in days]
    return (
        column(DS, table).eq(dates[0]) if len(dates) == 1 else column(DS, table).isin(*dates) if dates else exp.false()
    )


def aliased(query: exp.Query, alias: str) -> exp.Subquery:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=name(alias)))


def column_types(table: Table, fields: Collection[str], branches: Sequence[Branch]) -> dict[str, exp.DataType]:
    """A field's own type, or while dates of an older type remain, one that can hold both."""
    types = {}
    for field in table.fields.values():
        if field.name in fields or field in table.keys:
            stored = (b.layout.columns[field.name] for b in branches if _shows(table, b, field.name))
            kinds = {parse_type(kind) for kind in (field.type, *stored)}
            widest = (
                "BIGINT"
                if all(kind.this in exp.DataType.INTEGER_TYPES for kind in kinds)
                else "DECIMAL"
                if all(kind.this in exp.DataType.NUMERIC_TYPES for kind in kinds)
                else "TEXT"
            )
            types[field.name] = parse_type(field.type if len(kinds) == 1 else widest)
    return types


def relation(table: Table, fields: Collection[str], branches: Sequence[Branch], merge: bool, dialect: str) -> exp.Query:
    """The key, `ds` and the fields. With `merge`, rows of several branches that share a key become one.

    Grouping a union is null-safe, lets a filter on `ds` reach every branch, and needs no join that cannot hash.
    """
    types = column_types(table, fields, branches)
    key_names = [key.name for key in table.keys]
    # Dates written under an older key are told apart by that key, in columns of their own.
    same_key = all(branch.layout.keys.keys() == set(key_names) for branch in branches)
    old_keys = [] if same_key or not merge else sorted({item for b in branches for item in b.layout.keys.items()})

    def typed(value: exp.Expression, kind: exp.DataType) -> exp.Expression:
        # The other databases find a union's types by themselves.
        return exp.Cast(this=value, to=kind.copy()) if dialect == "postgres" else value

    def select(branch: Branch) -> exp.Select:
        values = {}
        for field, kind in types.items():
            value: exp.Expression = column(field)
            if not _shows(table, branch, field):
                value = typed(exp.null(), kind)
            elif parse_type(branch.layout.columns[field]) != kind:
                value = typed(value, kind)
            shared = sum(field in other.fields for other in branches) > 1
            if shared and field in branch.fields and (condition := branch.holds([field])):
                value = exp.case().when(condition, value)
            values[field] = value
        for n, (key, kind_text) in enumerate(old_keys):
            present = branch.layout.keys.get(key) == kind_text
            values[f"jm_key_{n}"] = column(key) if present else typed(exp.null(), parse_type(kind_text))
        query = _projection(values, key_names).from_(table_named(branch.physical))
        return query.where(branch.holds(branch.fields))

    query: exp.Query = select(branches[0])
    for branch in branches[1:]:
        query = exp.Union(this=query, expression=select(branch), distinct=False)
    if not merge:
        return query
    grouped = key_names if same_key else [f"jm_key_{n}" for n in range(len(old_keys))]
    merged = {field: column(field) if field in grouped else _any(field, kind, dialect) for field, kind in types.items()}
    return _projection(merged, key_names).from_(aliased(query, "nodes")).group_by(*map(column, [*grouped, DS]))


def _projection(values: dict[str, exp.Expression], keys: list[str]) -> exp.Select:
    """The key first, then `ds`: a field that is added at the end then leaves the view's other columns in place."""
    values = {**{key: values[key] for key in keys}, DS: column(DS), **values}
    return exp.select(*(v if v == column(alias) else exp.alias_(v, name(alias)) for alias, v in values.items()))


def _shows(table: Table, branch: Branch, field: str) -> bool:
    if field not in branch.layout.columns:
        return False
    return field in branch.fields or field in branch.layout.keys or field not in table.owned


def _any(field: str, kind: exp.DataType, dialect: str) -> exp.Expression:
    """The one value of a group that is not null."""
    if dialect != "postgres" or kind.this in _ORDERED:
        return exp.Max(this=column(field))
    return exp.cast(exp.Max(this=exp.cast(column(field), "TEXT")), kind.copy())
