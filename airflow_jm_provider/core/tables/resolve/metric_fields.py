"""Builds the fields of a summary table from atomic metrics and business filters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_jm_provider.core.cycles.variables import has_date_variable
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.problems import Findings, has_no_errors
from airflow_jm_provider.core.spec.renames import former_ids, former_names
from airflow_jm_provider.core.spec.table import AtomicMetric, BusinessFilter, FieldSpec
from airflow_jm_provider.core.tables.model.dates import Dates
from airflow_jm_provider.core.tables.model.expressions import function_name, may_aggregate
from airflow_jm_provider.core.tables.model.fingerprints import Fingerprint, digest, sql_tokens
from airflow_jm_provider.core.tables.model.parsing import parse_expression
from airflow_jm_provider.core.tables.model.snapshots import snapshot_source
from airflow_jm_provider.core.tables.model.table import DS, DimensionField, Field, Ref, Table
from airflow_jm_provider.core.tables.resolve.fields import check_dates, field_metadata, raise_missing, standard_type
from airflow_jm_provider.core.tables.resolve.formulas import add_formulas
from airflow_jm_provider.core.tables.resolve.lookups import find_dimension_fields
from airflow_jm_provider.core.tables.resolve.resolver import Resolver

_ADDING = ("SUM", "TOTAL", "COUNT", "COUNT_IF", "COUNTIF")


class _Metric(NamedTuple):
    spec: FieldSpec
    fact: Table
    metric: AtomicMetric
    filters: Sequence[BusinessFilter]
    #: The names in the metric and its filters, and those of them that are fields of dimensions.
    spellings: set[str]
    borrowed: dict[str, DimensionField]


def metric_reads(fact: Table, definition: AtomicMetric | BusinessFilter) -> set[str]:
    """Check a metric or a filter, and return the fields that it names, as `Reference.spelling` gives them."""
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
    return {column.spelling for column in expression.references}


def _refuse_recounting(fact: Table, metric: AtomicMetric, filters: Sequence[BusinessFilter], period: str) -> None:
    """Refuse a sum or count over several dates of a snapshot, since each of its dates holds every row again."""
    texts = [metric.expression, *(each.condition for each in filters)]
    parsed = [parse_expression(text, fact.spec.dialect) for text in texts]
    by_date = any(map(has_date_variable, texts)) or any(c.name.lower() == DS for e in parsed for c in e.references)
    calls = [call for call in parsed[0].aggregates if not call.find(exp.Distinct)]
    if (source := snapshot_source(fact)) and not by_date and any(function_name(call) in _ADDING for call in calls):
        raise JmError(
            f"`{metric.name}` over {period} would count each row once a day: every date of `{fact.dag_id}` is a whole "
            f"copy of `{source.label}`. Give that source a `where` with `${{DATE}}`, or use the period `1d`"
        )


def add_metrics(table: Table, resolver: Resolver, findings: Findings) -> None:
    """Add the key and all the fields of a summary table, and record its errors in `findings`."""
    if table.spec.sources:
        findings.add(("sources",), "a summary table reads the fact tables of its metrics; remove `sources`")
    if all(spec.expression for spec in table.spec.fields):
        findings.add(("fields",), "a summary needs at least one field with an `atomicMetric`, or else `sql`; add one")
    metrics: list[_Metric] = []
    for n, spec in enumerate(table.spec.fields):
        if not spec.expression:
            with findings.at("fields", n, "atomicMetric"):
                metrics.append(_resolve_metric(table, spec, resolver))
    table.upstreams = {each.fact.dag_id: each.fact for each in metrics}
    facts = sorted(table.upstreams.values(), key=lambda fact: fact.dag_id)
    grain = [key for key in table.spec.primary_key if key != DS]
    with findings.at("primaryKey"):
        dimension_fields = {fact: find_dimension_fields(fact, grain, resolver) for fact in facts}
    if not has_no_errors(findings):
        return
    # The grain's type is the fact's. If facts differ, the first by name gives it, whatever the order of the fields.
    names = dict(zip(grain, table.spec.key_names, strict=True))
    first = {key: _field_of(facts[0], dimension_fields[facts[0]], key)[1] for key in grain}
    frame = digest(sorted((names[key], sql_tokens(source.type)) for key, source in first.items()))
    for key, source in first.items():
        inputs = frozenset(ref for fact in facts for ref in _inputs(fact, dimension_fields[fact], [key]))
        table.fields[names[key]] = Field(
            names[key], source.type, source.declared, inputs, Fingerprint("", frame, {}), expression=key
        )
    table.keys = tuple(table.fields.values())
    for each in metrics:
        whole = each._replace(spellings={*each.spellings, *grain}, borrowed=each.borrowed | dimension_fields[each.fact])
        table.fields[each.spec.name] = _field(table, whole, frame)
        for lookup, _ in whole.borrowed.values():
            table.add_upstream(lookup.dimension)
    add_formulas(table, findings)


def _field_of(fact: Table, dimension_fields: Mapping[str, DimensionField], spelling: str) -> tuple[Table, Field]:
    if each := dimension_fields.get(spelling.lower()):
        return each.lookup.dimension, each.lookup.dimension.fields[each.field]
    return fact, fact.fields[fact.column(spelling.rpartition(".")[2])]


def _inputs(fact: Table, dimension_fields: Mapping[str, DimensionField], spellings: Sequence[str]) -> set[Ref]:
    read = [_field_of(fact, dimension_fields, each) for each in spellings if each.lower().rpartition(".")[2] != DS]
    for lookup, _ in (dimension_fields[each.lower()] for each in spellings if each.lower() in dimension_fields):
        read += [(fact, fact.fields[name]) for name in lookup.by]
    return {Ref(home.dag_id, field.name, True) for home, field in read}


def _field(table: Table, resolved: _Metric, frame: str) -> Field:
    spec, fact, metric, filters, spellings, dimension_fields = resolved
    period, dialect = spec.period or "1d", fact.spec.dialect
    by_metric = digest(metric.name, sql_tokens(metric.expression, dialect), sql_tokens(metric.type, dialect))
    by_filter = {each.name: digest(each.name, sql_tokens(each.condition, dialect)) for each in filters}
    lookups = sorted((lookup.dimension.name, lookup.by, name) for lookup, name in dimension_fields.values())
    days = Dates.of_period(period).period or period
    return Field(
        spec.name,
        standard_type(table, spec.type) if spec.type else standard_type(fact, metric.type),
        (spec.type, table.spec.dialect) if spec.type else (metric.type, dialect),
        frozenset(_inputs(fact, dimension_fields, sorted(spellings))),
        Fingerprint(
            digest(by_metric, " ".join(by_filter.values()), days, sql_tokens(spec.type), *lookups),
            frame,
            {metric.name: digest(fact.name)},
            f"{metric.name}:{by_metric}",
            " ".join(f"{name}:{fingerprint}" for name, fingerprint in by_filter.items()),
        ),
        metric.expression,
        fact=fact,
        period=period,
        metric=metric,
        filter=_join_filters(filters),
        borrowed=dimension_fields,
        **field_metadata(table, spec),
    )


def _join_filters(filters: Sequence[BusinessFilter]) -> BusinessFilter | None:
    """Join several business filters with AND."""
    if len(filters) <= 1:
        return next(iter(filters), None)
    texts = (each.condition.strip().rstrip(";") for each in filters)
    condition = " AND ".join(f"({text}\n)" if "--" in text or "#" in text else f"({text})" for text in texts)
    return filters[0].model_copy(update={"name": " ".join(each.name for each in filters), "condition": condition})


def _resolve_metric(table: Table, spec: FieldSpec, resolver: Resolver) -> _Metric:
    name = spec.atomic_metric or raise_missing("atomicMetric")
    home, metric = resolver.pick("atomic metric", resolver.metrics, name, table.document)
    fact, table.metrics[home.dag_id] = resolver.fact_of(home), home
    if fact.connection != table.connection:
        raise JmError(f"`{fact.dag_id}` is on the connection `{fact.connection}`; put this table there too")
    if spec.type:
        standard_type(table, spec.type)
    names = {
        each.lower() for each in (fact.name, fact.dag_id, *former_names(fact.document), *former_ids(fact.document))
    }
    filters = []
    for wanted in sorted(set(spec.business_filter or ())):
        on_fact = {
            key: [entry for entry in entries if entry[0].model.spec.table.lower() in names]
            for key, entries in resolver.filters.items()
        }
        known = {key: entries for key, entries in on_fact.items() if entries}
        document, condition = resolver.pick(f"business filter (on `{fact.name}`)", known, wanted, home)
        table.metrics[document.dag_id] = document
        filters.append(condition)
    spellings = metric_reads(fact, metric).union(*(metric_reads(fact, each) for each in filters))
    if spec.period and spec.period != "1d":
        _refuse_recounting(fact, metric, filters, spec.period)
        check_dates(table, fact, Dates.of_period(spec.period))
    return _Metric(spec, fact, metric, filters, spellings, find_dimension_fields(fact, spellings, resolver))
