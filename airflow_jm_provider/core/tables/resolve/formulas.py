"""The fields of a summary that are expressions over its other fields."""

from __future__ import annotations

from sqlglot import exp

from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.spec.problems import Findings, has_no_errors
from airflow_jm_provider.core.spec.table import FieldSpec
from airflow_jm_provider.core.tables.model.expressions import Expression, is_strict
from airflow_jm_provider.core.tables.model.fingerprints import Fingerprint, digest, sql_tokens
from airflow_jm_provider.core.tables.model.parsing import parse_expression
from airflow_jm_provider.core.tables.model.table import Field, Table
from airflow_jm_provider.core.tables.resolve.fields import field_metadata, order_by_use, standard_type


def add_formulas(table: Table, findings: Findings) -> None:
    """Add a summary's fields that have an `expression`. The table must already have its key and its metrics."""
    specs = {spec.name: spec for spec in table.spec.fields}
    names = {name.lower(): name for name in (*table.fields, *specs)}
    names |= {old.lower(): new for old, new in table.renamed.items()}
    parsed: dict[str, Expression] = {}
    for n, spec in enumerate(table.spec.fields):
        if spec.expression:
            with findings.at("fields", n, "type"):
                standard_type(table, spec.type or "")
            with findings.at("fields", n, "expression"):
                parsed[spec.name] = _parse(table, spec, names)
    uses = {name: [names[column.name.lower()] for column in each.references] for name, each in parsed.items()}
    with findings.at("fields"):
        order = order_by_use(uses, {name: each.text for name, each in parsed.items()})
    if has_no_errors(findings):
        for name in (name for name in order if name in parsed):
            siblings = [table.fields[other] for other in sorted(set(uses[name]))]
            table.fields[name] = _field(table, specs[name], parsed[name], siblings)
        table.fields = {name: table.fields[name] for name in (*(key.name for key in table.keys), *specs)}


def _parse(table: Table, spec: FieldSpec, names: dict[str, str]) -> Expression:
    if spec.atomic_metric or spec.business_filter or spec.period:
        raise JmError("an `expression` takes no metric, filter or period; put those on the fields that it uses")
    expression = parse_expression(str(spec.expression), table.spec.dialect)
    if any(not call.find_ancestor(exp.Window) for call in expression.aggregates):
        raise JmError("an aggregate belongs in an atomic metric; write `atomicMetric`, and use that field here")
    for column in expression.references:
        if column.name.lower() not in names or column.alias.lower() not in ("", table.name.lower()):
            raise JmError(f"`{column.spelling}` is not a field of this summary{suggest(column.name, names.values())}")
    return expression


def _field(table: Table, spec: FieldSpec, expression: Expression, siblings: list[Field]) -> Field:
    operands = [metric for each in siblings if each.fact for metric in each.operands or [each]]
    if not operands or not is_strict(expression.tree):  # it can have a value for keys that only the other metrics have
        operands += sorted((each for each in table.fields.values() if each.metric), key=lambda each: each.name)
    dialect, first = table.spec.dialect, operands[0]
    logic = digest(
        sql_tokens(spec.expression, dialect), sql_tokens(spec.type), [each.fingerprint.logic for each in siblings]
    )
    return Field(
        spec.name,
        standard_type(table, spec.type or ""),
        (spec.type, dialect) if spec.type else ("TEXT", None),
        frozenset().union(*(each.inputs for each in siblings)),
        Fingerprint(
            logic, first.fingerprint.frame, {k: v for each in siblings for k, v in each.fingerprint.tables.items()}
        ),
        str(spec.expression),
        fact=first.fact,
        period=first.period,
        siblings=tuple(siblings),
        operands=tuple(dict.fromkeys(operands)),
        **field_metadata(table, spec),
    )
