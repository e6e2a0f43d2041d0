"""The fields of a summary table, from metrics."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlglot import exp

from airflow_jm_provider.core.cycles.variables import has_date_variable
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.problems import Findings, sound
from airflow_jm_provider.core.spec.table import AtomicMetric, BusinessFilter, FieldSpec
from airflow_jm_provider.core.tables.expressions import digest, function_name, may_aggregate, parse_expression, words
from airflow_jm_provider.core.tables.fields import described, missing, standard_type
from airflow_jm_provider.core.tables.model import DS, Field, Ref, Stamp, Table

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.resolver import Resolver

_ADDING = ("SUM", "TOTAL", "COUNT", "COUNT_IF", "COUNTIF")


def metric_reads(fact: Table, definition: AtomicMetric | BusinessFilter) -> set[str]:
    """The fields of the fact table that a metric or a filter reads."""
    is_metric = isinstance(definition, AtomicMetric)
    text = definition.expression if isinstance(definition, AtomicMetric) else definition.condition
    expression = parse_expression(text, fact.spec.dialect)
    if isinstance(definition, AtomicMetric):
        standard_type(fact, definition.type)
        calls = [call for call in expression.tree.walk() if may_aggregate(call)]
        inside = {id(part) for call in calls for part in call.walk()}
        if not calls or any(id(column.node) not in inside for column in expression.references):
            raise JmError(f"the metric `{definition.name}` must aggregate every field that it reads, as in sum(amount)")
    if expression.tree.find(exp.Window) or (not is_metric and expression.aggregates):
        raise JmError(f"`{definition.name}` cannot use a window{'' if is_metric else ' or an aggregate'}; remove it")
    return {fact.column(column.name) for column in expression.references} - {DS}


def _refuse_recounting(fact: Table, metric: AtomicMetric, condition: BusinessFilter | None, period: str) -> None:
    """Every date of a snapshot holds every row again."""
    texts = [metric.expression, *([condition.condition] if condition else [])]
    parsed = [parse_expression(text, fact.spec.dialect) for text in texts]
    by_date = any(map(has_date_variable, texts)) or any(c.name.lower() == DS for e in parsed for c in e.references)
    calls = [call for call in parsed[0].aggregates if not call.find(exp.Distinct)]
    if (source := fact.snapshot_of) and not by_date and any(function_name(call) in _ADDING for call in calls):
        raise JmError(
            f"`{metric.name}` over {period} would count each row once a day: every date of `{fact.dag_id}` is a whole "
            f"copy of `{source.table}`. Give that source a `where` with `${{DATE}}`, or use the period `1d`"
        )


def add_metrics(table: Table, resolver: Resolver, findings: Findings) -> None:
    if table.spec.sources:
        findings.add(("sources",), "a summary table reads the fact tables of its metrics; remove `sources`")
    resolved = []
    for n, spec in enumerate(table.spec.fields):
        if spec.expression:
            findings.add(("fields", n, "expression"), "a summary's field is a metric; write `atomicMetric`")
            continue
        with findings.at("fields", n, "atomicMetric"):
            resolved.append((spec, *_resolve_metric(table, spec, resolver)))
    facts = [fact for _, fact, *_ in resolved]
    table.upstreams = {fact.dag_id: fact for fact in facts}
    grain: dict[str, dict[Table, Field]] = {}
    with findings.at("primaryKey"):
        grain = {key: {f: f.fields[f.column(key)] for f in facts} for key in table.spec.primary_key if key != DS}
    if not sound(findings):
        return
    # The grain's type is the fact's. If facts differ, the first by name gives it, whatever the order of the fields.
    first = {key: by_fact[min(by_fact, key=lambda fact: fact.dag_id)] for key, by_fact in grain.items()}
    frame = digest(sorted((key, words(source.type)) for key, source in first.items()))
    for key, by_fact in grain.items():
        inputs = frozenset(Ref(fact.dag_id, source.name, True) for fact, source in by_fact.items())
        table.fields[key] = Field(
            key, first[key].type, first[key].declared, inputs, Stamp("", frame, {}), expression=key
        )
    table.keys = tuple(table.fields.values())
    for spec, fact, metric, condition, reads in resolved:
        days, dialect = int((spec.period or "1d")[:-1]), fact.spec.dialect
        by_metric = digest(metric.name, words(metric.expression, dialect), words(metric.type, dialect))
        by_filter = digest(condition.name, words(condition.condition, dialect)) if condition else ""
        table.fields[spec.name] = Field(
            spec.name,
            standard_type(table, spec.type) if spec.type else standard_type(fact, metric.type),
            (spec.type, table.spec.dialect) if spec.type else (metric.type, dialect),
            frozenset(Ref(fact.dag_id, name, True) for name in reads | {keys[fact].name for keys in grain.values()}),
            Stamp(
                digest(by_metric, by_filter, days, words(spec.type)),
                frame,
                {metric.name: digest(fact.name)},
                f"{metric.name}:{by_metric}",
                f"{condition.name}:{by_filter}" if condition else "",
            ),
            metric.expression,
            fact=fact,
            days=days,
            metric=metric,
            filter=condition,
            **described(table, spec),
        )


def _resolve_metric(
    table: Table, spec: FieldSpec, resolver: Resolver
) -> tuple[Table, AtomicMetric, BusinessFilter | None, set[str]]:
    name = spec.atomic_metric or missing("atomicMetric")
    home, metric = resolver.pick("atomic metric", resolver.metrics, name, table.document)
    fact, table.metrics[home.dag_id] = resolver.fact_of(home), home
    if fact.connection != table.connection:
        raise JmError(f"`{fact.dag_id}` is on the connection `{fact.connection}`; put this table there too")
    if spec.type:
        standard_type(table, spec.type)
    reads, condition = metric_reads(fact, metric), None
    if spec.business_filter:
        on_fact = {
            key: [entry for entry in entries if entry[0].model.spec.table.lower() in (fact.name.lower(), fact.dag_id)]
            for key, entries in resolver.filters.items()
        }
        known = {key: entries for key, entries in on_fact.items() if entries}
        home, condition = resolver.pick(f"business filter (on `{fact.name}`)", known, spec.business_filter, home)
        table.metrics[home.dag_id] = home
        reads |= metric_reads(fact, condition)
    if spec.period not in (None, "1d"):
        _refuse_recounting(fact, metric, condition, str(spec.period))
    return fact, metric, condition, reads
