"""The fields of a dimension or fact table, from its sources."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlglot import exp

from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.core.spec.problems import Findings, sound
from airflow_jm_provider.core.spec.table import FieldSpec, Source
from airflow_jm_provider.core.tables.dates import FAR_DAY, Dates, stated_dates, unclear_dates
from airflow_jm_provider.core.tables.expressions import Reference, digest, parse_expression, parse_table, words
from airflow_jm_provider.core.tables.fields import described, missing, standard_type
from airflow_jm_provider.core.tables.model import DS, Field, Ref, Stamp, Table

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.resolver import Resolver

_METRIC_KEYS = {"atomic_metric": "atomicMetric", "business_filter": "businessFilter", "period": "period"}


class SourceFields:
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
                standard_type(self.table, field.type or missing("type"))
            with self.findings.at("fields", n, "expression"):
                reads[field.name] = self._reads(field.expression or missing("expression"))
        by_name = {field.name.lower(): field for field in self.spec.fields}
        for key in self.spec.primary_key or ["?"]:
            if key.lower() not in by_name:
                self.findings.add(("primaryKey",), f"the key must name fields, not `{key}`{suggest(key, by_name)}")
        if not sound(self.findings):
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
        if (upstream := self.table.upstreams.get(source.name)) and sound(self.findings):
            with self.findings.at("sources", n, "where" if source.where else "join"):
                self.table.dates[source.name] = self._dates(source, upstream)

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
        expression = parse_expression(text, self.spec.dialect)
        if any(not call.find_ancestor(exp.Window) for call in expression.aggregates):
            raise JmError("an aggregate belongs in an atomic metric; here each row gives one value")
        found, visible = set(), [only] if only else list(self.sources)
        for column in expression.references:
            alias = column.alias.lower() or (visible[0] if len(visible) == 1 else "")
            if alias not in visible or column.node.is_star:
                choices = " or ".join(f"`{name}.{column.name}`" for name in visible[:4])
                written = ".".join(filter(None, column[:2]))
                raise JmError(f"`{written}` names no column of a source that is visible here; write {choices}")
            source = self.sources[alias]
            if upstream := self.table.upstreams.get(source.name):
                found.add((alias, Ref(upstream.dag_id, upstream.column(column.name), logical=True)))
            else:
                found.add((alias, Ref(source.table, column.name if column.quoted else column.name.lower())))
        return found

    def _dates(self, source: Source, upstream: Table) -> Dates:
        dates, equals = self._stated(source, DS)
        for column in () if dates else equals:
            other = self.sources[column.alias.lower() or source.name.lower()]
            if other.name in self.table.upstreams and column.name.lower() == DS:
                dates = self.table.dates.get(other.name, Dates())
            elif not (dates := self._stated(other, column.name.lower())[0]):
                raise unclear_dates()
        up, own = upstream.spec.trigger, self.spec.trigger
        first, last = dates.bounds(FAR_DAY)
        if dates and not first and not up.start:
            raise JmError(f"this reads `{upstream.dag_id}` from its first date on; give that table a `startDate`")
        moves = dates.bounds(FAR_DAY + DAY) == (last + DAY, last + DAY)
        if (moves or (equals and not dates)) and up.schedule.frequency > own.schedule.frequency:
            raise JmError(
                f"`{upstream.dag_id}` runs {up.schedule.frequency.label}, so most dates have no such `ds`; "
                "remove the condition on `ds` to read its latest cycle"
            )
        return dates

    def _stated(self, source: Source, name: str) -> tuple[Dates, list[Reference]]:
        def is_it(column: Reference) -> bool:
            return column.name.lower() == name and column.alias.lower() in ("", source.name.lower())

        return stated_dates(filter(None, (source.where, source.join)), self.spec.dialect, is_it)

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
            standard_type(self.table, str(spec.type)),
            (str(spec.type), self.spec.dialect),
            frozenset(ref for ref in inputs if not (ref.logical and ref.field == DS)),
            stamp,
            str(spec.expression),
            sources,
            tuple(source for source in sources if any(alias == source.name.lower() for alias, _ in reads)),
            **described(self.table, spec),
        )
