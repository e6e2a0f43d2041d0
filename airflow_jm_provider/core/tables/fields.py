"""The fields of one table, from its sources or from metrics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sqlglot import exp

from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.table import AtomicMetric, BusinessFilter, FieldSpec, Source, TableDoc
from airflow_jm_provider.core.tables.expressions import digest, parse_expression, parse_table, parse_type, words
from airflow_jm_provider.core.tables.model import DS, MAX_NAME_BYTES, Field, Ref, Stamp, Table

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.resolver import Findings, Resolver

_METRIC_KEYS = {"atomic_metric": "atomicMetric", "business_filter": "businessFilter", "period": "period"}


def build_table(document: Document[TableDoc], resolver: Resolver, findings: Findings) -> Table:
    table = Table(document)
    spec = table.spec
    if not spec.connection:
        findings.add((), "`connection` is missing; add the id of the warehouse's Airflow connection")
    if not spec.trigger.schedule.by_day:
        findings.add(("trigger",), "a logical table runs at most daily; write a cron that fires once a day")
    with findings.at():
        _check_name(table.name)
        for other, _ in resolver.tables[table.name.lower()]:
            if other is not document and other.model.spec.connection == spec.connection:
                raise JmError(f"{other.source.name} makes a view `{table.name}` on the same connection; rename one")
    seen = {DS} | ({key.lower() for key in spec.primary_key} if spec.table_type == "summary" else set())
    for n, field in enumerate(spec.fields):
        with findings.at("fields", n, "name"):
            _check_name(field.name)
            if field.name.lower() in seen:
                raise JmError(f"`{field.name}` is already a column of this table (`ds` is its date); rename it")
        seen.add(field.name.lower())
    if len({key.lower() for key in spec.primary_key} - {DS}) < len(spec.primary_key):
        findings.add(("primaryKey",), "name each field of the key once, and leave out `ds`: every key is per date")
    if spec.table_type == "summary":
        _add_metrics(table, resolver, findings)
    else:
        _SourceFields(table, resolver, findings).add_all()
    return table


def _check_name(name: str) -> None:
    if len(name.encode()) > MAX_NAME_BYTES or "." in name:
        raise JmError(f"`{name}` cannot be a name in the warehouse; write up to {MAX_NAME_BYTES} bytes, with no dot")


def _described(table: Table, spec: FieldSpec) -> dict[str, Any]:
    priority = table.spec.priority if spec.priority is None else spec.priority
    return {"owner": spec.owner or table.spec.owner, "priority": priority, "description": spec.description}


def _type(table: Table, written: str) -> str:
    """In standard SQL, whatever the table's dialect."""
    parsed = parse_type(written, table.spec.dialect)
    return parsed.sql() if table.spec.dialect else written


class _SourceFields:
    """A dimension or fact table: a main source, and others that are left-joined to it."""

    def __init__(self, table: Table, resolver: Resolver, findings: Findings) -> None:
        self.table, self.resolver, self.findings = table, resolver, findings
        self.spec = table.spec
        self.sources: dict[str, Source] = {}
        #: What each source's `where` and `join` read.
        self.conditions: dict[str, set[tuple[str, Ref]]] = {}

    def add_all(self) -> None:
        if not self.spec.sources:
            self.findings.add((), "`sources` is missing; add at least the main one")
            return
        for n, source in enumerate(self.spec.sources):
            self._add_source(n, source)
        reads = {}
        for n, field in enumerate(self.spec.fields):
            for name, key in _METRIC_KEYS.items():
                if getattr(field, name):
                    self.findings.add(("fields", n, key), f"`{key}` belongs to a summary table; write `expression`")
            with self.findings.at("fields", n, "type"):
                _type(self.table, field.type or _missing("type"))
            with self.findings.at("fields", n, "expression"):
                reads[field.name] = self._reads(field.expression or _missing("expression"))
        by_name = {field.name.lower(): field for field in self.spec.fields}
        for key in self.spec.primary_key or ["?"]:
            if key.lower() not in by_name:
                self.findings.add(("primaryKey",), f"the key must name fields, not `{key}`{suggest(key, by_name)}")
        if not all(finding.warning for finding in self.findings):
            return
        keys = [by_name[key.lower()] for key in self.spec.primary_key]
        of_key = {alias for key in keys for alias, _ in reads[key.name]}
        frame = digest(
            sorted((key.name, self._words(key.type), self._words(key.expression)) for key in keys),
            words(self.spec.sources[0].table),
        )
        for field in self.spec.fields:
            self.table.fields[field.name] = self._field(field, reads[field.name], of_key, frame)
        self.table.keys = tuple(self.table.fields[key.name] for key in keys)

    def _add_source(self, n: int, source: Source) -> None:
        alias = source.name.lower()
        if alias in self.sources:
            self.findings.add(("sources", n, "name"), f"two sources are named `{source.name}`; rename one")
        self.sources[alias], self.conditions[alias] = source, set()
        with self.findings.at("sources", n, "table"):
            self._link(n, source)
        if bool(source.join) != bool(n):
            advice = "`join` is missing; add its condition" if n else "the main source takes no `join`; remove it"
            self.findings.add(("sources", n), advice)
        with self.findings.at("sources", n, "where"):
            self.conditions[alias] |= self._reads(source.where, only=alias) if source.where else set()
        with self.findings.at("sources", n, "join"):
            self.conditions[alias] |= self._reads(source.join) if source.join else set()

    def _link(self, n: int, source: Source) -> None:
        candidates = [document for document, _ in self.resolver.tables.get(source.table.lower(), [])]
        for document in candidates:
            if document.model.spec.connection == self.spec.connection:
                self.table.upstreams[source.name] = self.resolver.table(document)
                return
        parse_table(source.table)
        if candidates:
            message = (
                f"the logical table `{source.table}` is on another connection, so this source does not wait for it"
            )
            self.findings.add(("sources", n, "table"), message, warning=True)

    def _reads(self, text: str, only: str | None = None) -> set[tuple[str, Ref]]:
        """The columns of an expression, each with the alias of its source."""
        tree = parse_expression(text, self.spec.dialect)
        if any(not call.find_ancestor(exp.Window) for call in tree.find_all(exp.AggFunc)):
            raise JmError("an aggregate belongs in an atomic metric; here each row gives one value")
        found, visible = set(), [only] if only else list(self.sources)
        for column in tree.find_all(exp.Column):
            alias = column.table.lower() or (visible[0] if len(visible) == 1 else "")
            if alias not in visible or column.is_star:
                choices = " or ".join(f"`{name}.{column.name}`" for name in visible[:4])
                raise JmError(f"`{column.sql()}` names no column of a source that is visible here; write {choices}")
            source = self.sources[alias]
            if upstream := self.table.upstreams.get(source.name):
                found.add((alias, Ref(upstream.dag_id, upstream.column(column.name), logical=True)))
            else:
                found.add((alias, Ref(source.table, column.name if column.this.quoted else column.name.lower())))
        return found

    def _words(self, text: str | None) -> tuple[str, ...]:
        return words(text, self.spec.dialect)

    def _field(self, spec: FieldSpec, reads: set[tuple[str, Ref]], of_key: set[str], frame: str) -> Field:
        joins = {alias: {other for other, _ in refs} for alias, refs in self.conditions.items()}
        direct = {next(iter(self.sources)), *of_key, *(alias for alias, _ in reads)}
        used = direct | reachable(joins, direct)
        sources = tuple(source for alias, source in self.sources.items() if alias in used)
        inputs = frozenset(ref for _, ref in reads.union(*(self.conditions[alias] for alias in used)))
        conditions = sorted((s.name.lower(), self._words(s.join), self._words(s.where)) for s in sources)
        stamp = Stamp(
            digest(self._words(spec.expression), self._words(spec.type), conditions),
            frame,
            {source.name.lower(): digest(words(source.table)) for source in sources},
        )
        return Field(
            spec.name,
            _type(self.table, str(spec.type)),
            frozenset(ref for ref in inputs if not (ref.logical and ref.field == DS)),
            stamp,
            str(spec.expression),
            sources,
            **_described(self.table, spec),
        )


def _missing(key: str) -> str:
    raise JmError(f"`{key}` is missing; add it")


def metric_reads(fact: Table, definition: AtomicMetric | BusinessFilter) -> set[str]:
    """The fields of the fact table that a metric or a filter reads."""
    is_metric = isinstance(definition, AtomicMetric)
    text = definition.expression if isinstance(definition, AtomicMetric) else definition.condition
    tree = parse_expression(text, fact.spec.dialect)
    columns = list(tree.find_all(exp.Column))
    if isinstance(definition, AtomicMetric):
        parse_type(definition.type, fact.spec.dialect)
        loose = [column for column in columns if not column.find_ancestor(exp.AggFunc, exp.Filter, exp.WithinGroup)]
        if loose or not tree.find(exp.AggFunc):
            raise JmError(f"the metric `{definition.name}` must aggregate every field that it reads, as in sum(amount)")
    if tree.find(exp.Window) or (not is_metric and tree.find(exp.AggFunc)):
        raise JmError(f"`{definition.name}` cannot use a window{'' if is_metric else ' or an aggregate'}; remove it")
    return {fact.column(column.name) for column in columns} - {DS}


def _add_metrics(table: Table, resolver: Resolver, findings: Findings) -> None:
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
    if not all(finding.warning for finding in findings):
        return
    # The grain's type is the fact's. If facts differ, the first by name gives it, whatever the order of the fields.
    types = {key: by_fact[min(by_fact, key=lambda fact: fact.dag_id)].type for key, by_fact in grain.items()}
    frame = digest(sorted((key, words(kind)) for key, kind in types.items()))
    for key, by_fact in grain.items():
        inputs = frozenset(Ref(fact.dag_id, source.name, True) for fact, source in by_fact.items())
        table.fields[key] = Field(key, types[key], inputs, Stamp("", frame, {}), expression=key)
    table.keys = tuple(table.fields.values())
    for spec, fact, metric, condition, reads in resolved:
        days, dialect = int((spec.period or "1d")[:-1]), fact.spec.dialect
        by_metric = digest(metric.name, words(metric.expression, dialect), words(metric.type, dialect))
        by_filter = digest(condition.name, words(condition.condition, dialect)) if condition else ""
        table.fields[spec.name] = Field(
            spec.name,
            _type(table, spec.type) if spec.type else _type(fact, metric.type),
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
            **_described(table, spec),
        )


def _resolve_metric(
    table: Table, spec: FieldSpec, resolver: Resolver
) -> tuple[Table, AtomicMetric, BusinessFilter | None, set[str]]:
    name = spec.atomic_metric or _missing("atomicMetric")
    home, metric = resolver.pick("atomic metric", resolver.metrics, name, table.document)
    fact, table.metrics[home.dag_id] = resolver.fact_of(home), home
    if fact.connection != table.connection:
        raise JmError(f"`{fact.dag_id}` is on the connection `{fact.connection}`; put this table there too")
    if spec.type:
        _type(table, spec.type)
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
    return fact, metric, condition, reads
