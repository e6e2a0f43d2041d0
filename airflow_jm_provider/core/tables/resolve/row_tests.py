"""Resolves the `tests` of a table and of its fields."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.spec.problems import Findings, Location
from airflow_jm_provider.core.spec.table_tests import TestSpec
from airflow_jm_provider.core.tables.model.dates import Dates
from airflow_jm_provider.core.tables.model.parsing import parse_expression, parse_table
from airflow_jm_provider.core.tables.model.table import DS, Read, ReferredColumn, RowTest, Table
from airflow_jm_provider.core.tables.resolve.resolver import Resolver


def add_tests(table: Table, resolver: Resolver, findings: Findings) -> None:
    """Add all the document's tests to the table, and record their errors in `findings`."""
    parts: list[tuple[Location, str | None, tuple[TestSpec, ...]]]
    parts = [(("fields", n), spec.name, spec.tests) for n, spec in enumerate(table.spec.fields)]
    for at, name, specs in [*parts, ((), None, table.spec.tests)]:
        for n, spec in enumerate(specs):
            with findings.at(*at, "tests", n):
                table.tests += _tests(table, spec, name, resolver)


def _tests(table: Table, spec: TestSpec, own: str | None, resolver: Resolver) -> Iterator[RowTest]:
    if not spec.model_fields_set - {"field"}:
        raise JmError("this tests nothing; write `notNull`, `acceptedValues`, `references`, `minRows` or a condition")
    if own and spec.field:
        raise JmError("a field's test is about that field; remove `field`")
    if spec.min_rows:
        yield RowTest(f"minRows: {spec.min_rows}", min_rows=spec.min_rows)
    if spec.condition:
        yield RowTest(" ".join(spec.condition.split()), _fields_in(table, spec.condition), condition=spec.condition)
    if not (spec.not_null or spec.accepted_values or spec.references):
        return
    if not (written := own or spec.field) or (name := table.column(written)) == DS:
        raise JmError("this test is about one field; put it under that field, or name it as `field`")
    if spec.not_null:
        yield RowTest(f"{name}: notNull", (name,))
    if spec.accepted_values:
        yield RowTest(f"{name}: acceptedValues {short_list(spec.accepted_values, 8)}", (name,), spec.accepted_values)
    if spec.references:
        to, label = _referred(table, spec.references, resolver), f"{name}: references {spec.references}"
        if to.read:
            table.add_upstream(up := to.read.table)
            held = to.column if to.column in up.owned else next(iter(up.owned))
            yield RowTest(label, (name,), referred=to, reads={to.read: {held}})
        else:
            yield RowTest(label, (name,) if to.raw else tuple(dict.fromkeys([name, to.column])), referred=to)


def _fields_in(table: Table, condition: str) -> tuple[str, ...]:
    parsed = parse_expression(condition, table.spec.dialect)
    if any(not call.find_ancestor(exp.Window) for call in parsed.aggregates):
        raise JmError("a condition is about each row; for an aggregate write a window, as in `sum(x) OVER () > 0`")
    return tuple(dict.fromkeys(name for c in parsed.references if (name := table.column(c.name)) != DS))


def _referred(table: Table, written: str, resolver: Resolver) -> ReferredColumn:
    head, _, last = (part.strip() for part in written.rpartition("."))
    for name, column in ((written, ""), (head, last.strip('"`'))):
        is_own = name.lower() in (table.name.lower(), table.dag_id.lower())
        if name and (other := table if is_own else resolver.logical(name.split("."), table)):
            if not column and len(other.keys) != 1:
                raise JmError(f"the key of `{other.name}` is not one field; write `{other.name}.FIELD`")
            column = other.column(column) if column else other.keys[0].name
            return ReferredColumn(column, read=None if is_own else Read(other, Dates()))
    if not head or isinstance(parts := parse_table(last), str):
        resolver.pick("logical table", resolver.tables, written.lower(), table.document)
        raise JmError(f"the logical table `{written}` is on another connection")
    parse_table(head)
    return ReferredColumn(*parts[0], raw=head)
