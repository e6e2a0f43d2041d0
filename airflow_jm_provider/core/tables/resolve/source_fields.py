"""Builds the fields of a dimension or fact table from its sources."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from sqlglot import exp

from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.graph import reachable
from airflow_jm_provider.core.spec.problems import Findings, Location, has_no_errors
from airflow_jm_provider.core.spec.table import LATEST, FieldSpec, Source
from airflow_jm_provider.core.tables.model.dates import Dates, stated_dates, unclear_dates_error
from airflow_jm_provider.core.tables.model.expressions import Expression, Reference
from airflow_jm_provider.core.tables.model.fingerprints import Fingerprint, digest, sql_tokens
from airflow_jm_provider.core.tables.model.parsing import parse_expression, parse_table
from airflow_jm_provider.core.tables.model.table import DS, Field, Ref, Table
from airflow_jm_provider.core.tables.resolve.fields import (
    check_dates,
    field_metadata,
    order_by_use,
    raise_missing,
    standard_type,
)
from airflow_jm_provider.core.tables.resolve.queries import Query, queries_of
from airflow_jm_provider.core.tables.resolve.query_fields import fields_of_query
from airflow_jm_provider.core.tables.resolve.resolver import Resolver
from airflow_jm_provider.core.tables.resolve.siblings import find_siblings

_METRIC_KEYS = {"atomic_metric": "atomicMetric", "business_filter": "businessFilter", "period": "period"}


class _Column(NamedTuple):
    """A column of a source. Its name is in lower case unless it was quoted."""

    alias: str
    name: str


class SourceFields:
    """Resolves the sources and fields of a table that has a main source, and others that are joined to it."""

    def __init__(self, table: Table, resolver: Resolver, findings: Findings) -> None:
        self.table, self.resolver, self.findings = table, resolver, findings
        self.spec = table.spec
        self.sources: dict[str, Source] = {}
        #: What each source's `where` and `join` read.
        self.conditions: dict[str, set[_Column]] = {}
        #: What each field's expression reads, itself or through its siblings.
        self.columns: dict[str, set[_Column]] = {}

    def add_all(self) -> None:
        """Fill in the table's upstreams, fields and key, and record its errors in `findings`."""
        if not self.spec.sources:
            self.findings.add((), "`sources` is missing; add at least the main one, or write the table as `sql`")
            return
        for n, source in enumerate(self.spec.sources):
            self._add_source(n, source)
        if any(source.sql and source.name not in self.table.queries for source in self.spec.sources):
            return  # nothing is known of its columns
        specs = fields_of_query(self.table, self.findings) if self.spec.sql else list(self.spec.fields)
        if not specs and has_no_errors(self.findings):
            self.findings.add((), "`fields` is missing; add them, or write the table as `sql`")
        by_name = {field.name.lower(): field for field in specs}
        for key in (self.spec.primary_key or ["?"]) if specs else ():
            if key.lower() not in by_name:
                self.findings.add(("primaryKey",), f"the key must name fields, not `{key}`{suggest(key, by_name)}")
        self._add_fields(specs)

    def _add_source(self, n: int, source: Source) -> None:
        alias, at = source.name.lower(), () if self.spec.sql else ("sources", n)
        if alias in self.sources:
            self.findings.add((*at, "name"), f"two sources are named `{source.name}`; rename one")
        self.sources[alias], self.conditions[alias] = source, set()
        with self.findings.at(*at, source.key):
            self._link(at, source)
        if bool(source.join) != bool(n):
            advice = "`join` is missing; add its condition" if n else "the main source takes no `join`; remove it"
            self.findings.add(at, advice)
        if source.inner and not n:
            self.findings.add((*at, "joinType"), "the main source is not joined; remove `joinType`")
        with self.findings.at(*at, "where"):
            self.conditions[alias] |= self._condition(source.where, only=alias)
        with self.findings.at(*at, "join"):
            self.conditions[alias] |= self._condition(source.join)
        if (upstream := self.table.upstreams.get(source.name)) and has_no_errors(self.findings):
            with self.findings.at(*at, "where" if source.where else "join"):
                self.table.dates[source.name] = self._dates(source, upstream)

    def _link(self, at: Location, source: Source) -> None:
        """Find the logical tables that a source reads, and warn of names that only look like one."""
        table = self.table
        if source.sql:
            table.queries[source.name] = Query(source.sql, table, partial(self.resolver.logical, reader=table))
            for read in queries_of(table)[source.name].reads:
                table.add_upstream(read.table)
            names = queries_of(table)[source.name].raw_names
        else:
            for document, _ in self.resolver.tables.get(source.table.lower(), []):
                if document.model.spec.connection == self.spec.connection:
                    table.upstreams[source.name] = self.resolver.table(document)
                    return
            parse_table(source.table)
            names = [source.table]
        for name in names:
            if self.resolver.tables.get(name.lower()):
                message = f"the logical table `{name}` is on another connection, so this source does not wait for it"
            elif (plain := name.lower().removesuffix(LATEST)) != table.name and self.resolver.tables.get(plain):
                message = f"`{name}` is read as it is today, with no wait; write `{plain}` for the business date's rows"
            else:
                continue
            self.findings.add((*at, source.key), message, warning=True)

    def _parse(self, text: str) -> Expression:
        expression = parse_expression(text, self.spec.dialect)
        if any(not call.find_ancestor(exp.Window) for call in expression.aggregates):
            raise JmError("an aggregate belongs in an atomic metric or a query; here each row gives one value")
        return expression

    def _condition(self, text: str | None, only: str | None = None) -> set[_Column]:
        return {self._column(column, only) for column in self._parse(text).references} if text else set()

    def _column(self, column: Reference, only: str | None = None) -> _Column:
        visible = [only] if only else list(self.sources)
        alias = column.alias.lower() or (visible[0] if len(visible) == 1 else "")
        if alias not in visible or column.node.is_star:
            choices = " or ".join(f"`{name}.{column.name}`" for name in visible[:4])
            written = ".".join(filter(None, column[:2]))
            raise JmError(f"`{written}` is not a column of any source that can be used here; write {choices}")
        source = self.sources[alias]
        if upstream := self.table.upstreams.get(source.name):
            return _Column(alias, upstream.column(column.name))
        if (query := queries_of(self.table).get(source.name)) and not (query.has(column.name) or query.result.unknown):
            names = [each.name for each in query.result.columns]
            raise JmError(f"the query `{source.label}` gives no column `{column.name}`{suggest(column.name, names)}")
        return _Column(alias, column.name if column.quoted else column.name.lower())

    def _dates(self, source: Source, upstream: Table) -> Dates:
        dates, equals = self._stated(source, DS)
        for column in () if dates else equals:
            other = self.sources[column.alias.lower() or source.name.lower()]
            if other.name in self.table.upstreams and column.name.lower() == DS:
                dates = self.table.dates.get(other.name, Dates())
            elif not (dates := self._stated(other, column.name.lower())[0]):
                raise unclear_dates_error()
        check_dates(self.table, upstream, dates, bool(equals))
        return dates

    def _stated(self, source: Source, name: str) -> tuple[Dates, list[Reference]]:
        def is_date_column(column: Reference) -> bool:
            return column.name.lower() == name and column.alias.lower() in ("", source.name.lower())

        texts = filter(None, (source.where, source.join))
        return stated_dates([(self._parse(text).tree, text) for text in texts], is_date_column)

    def _add_fields(self, specs: list[FieldSpec]) -> None:
        table, by_name = self.table, {spec.name: spec for spec in specs}
        places = {spec.name: ("fields", n) for n, spec in enumerate(self.spec.fields)}
        parsed: dict[str, Expression] = {}
        for spec in specs:
            at = places.get(spec.name, ())
            for name, key in _METRIC_KEYS.items():
                if getattr(spec, name):
                    self.findings.add((*at, key), f"`{key}` belongs to a summary table; write `expression`")
            with self.findings.at(*at, "type"):
                standard_type(table, spec.type or ("" if self.spec.sql else raise_missing("type")))
            with self.findings.at(*at, "expression"):
                parsed[spec.name] = self._parse(spec.expression or raise_missing("expression"))
        table.siblings, table.unsure = find_siblings(table, parsed)
        for name, expression in parsed.items():
            with self.findings.at(*places.get(name, ()), "expression"):
                self.columns[name] = {
                    self._column(c) for c in expression.references if c.spelling not in table.siblings
                }
        uses = {
            name: [table.siblings[c.spelling] for c in expression.references if c.spelling in table.siblings]
            for name, expression in parsed.items()
        }
        with self.findings.at("fields"):
            order = order_by_use(uses, {name: expression.text for name, expression in parsed.items()})
        if not has_no_errors(self.findings):
            return
        for name in order:
            self.columns[name].update(*(self.columns[other] for other in uses[name]))
        keys = [next(spec for spec in specs if spec.name.lower() == key.lower()) for key in self.spec.primary_key]
        of_key = set[_Column]().union(*(self.columns[key.name] for key in keys))
        frame = digest(
            sorted((key.name, self._words(key.type), self._words(key.expression)) for key in keys),
            sql_tokens(self.spec.sources[0].table),
            *(
                (self._words(by_name[name].type), self._words(by_name[name].expression))
                for name in sorted(reachable(uses, [key.name for key in keys]))
                if name.lower() not in table.unsure
            ),
        )
        built: dict[str, Field] = {}
        for name in order:
            built[name] = self._field(by_name[name], [built[other] for other in sorted(set(uses[name]))], of_key, frame)
        table.fields = {name: built[name] for name in by_name}
        table.keys = tuple(built[key.name] for key in keys)

    def _words(self, text: str | None) -> tuple[str, ...]:
        return sql_tokens(text, self.spec.dialect)

    def _field(self, spec: FieldSpec, siblings: list[Field], of_key: set[_Column], frame: str) -> Field:
        table, own = self.table, self.columns[spec.name]
        joins = {alias: {column.alias for column in columns} for alias, columns in self.conditions.items()}
        direct = {alias for alias, source in self.sources.items() if source.inner or not source.join}
        direct |= {column.alias for column in own | of_key}
        used = direct | reachable(joins, direct)
        sources = {alias: source for alias, source in self.sources.items() if alias in used}
        columns = own.union(*(self.conditions[alias] for alias in used))
        conditions = sorted(
            (alias, self._words(s.join), self._words(s.where), *self._extra_fingerprint_parts(s, columns | of_key))
            for alias, s in sources.items()
        )
        # A sibling that may be a raw column is left out: the fingerprint must hold whichever it turns out to be.
        sure = [(each.name, each.fingerprint.logic) for each in siblings if each.name.lower() not in table.unsure]
        fingerprint = Fingerprint(
            digest(self._words(spec.expression), self._words(spec.type), conditions, *sure),
            frame,
            {alias: digest(sql_tokens(source.table)) for alias, source in sources.items()},
        )
        inputs = (ref for source in sources.values() for ref in self._inputs(source, columns))
        return Field(
            spec.name,
            standard_type(table, spec.type or ""),
            (spec.type or "TEXT", self.spec.dialect if spec.type else None),
            frozenset(ref for ref in inputs if not (ref.logical and ref.field == DS)),
            fingerprint,
            str(spec.expression),
            tuple(sources.values()),
            tuple(source for source in sources.values() if self._gives_values(source, own)),
            siblings=tuple(siblings),
            **field_metadata(table, spec),
        )

    def _extra_fingerprint_parts(self, source: Source, columns: set[_Column]) -> list[str]:
        """Return what an inner join or a query adds to a fingerprint. A left-joined table adds nothing."""
        query = queries_of(self.table).get(source.name)
        return [*["inner"] * source.inner, *([query.fingerprint(_names(source, columns))] if query else [])]

    def _inputs(self, source: Source, columns: set[_Column]) -> set[Ref]:
        if source.sql:
            return queries_of(self.table)[source.name].inputs(_names(source, columns))
        upstream = self.table.upstreams.get(source.name)
        return {Ref(upstream.dag_id if upstream else source.table, n, bool(upstream)) for n in _names(source, columns)}

    def _gives_values(self, source: Source, columns: set[_Column]) -> bool:
        """Return whether the columns take values from the source.

        A query that only passes on logical fields does not.
        """
        names, query = _names(source, columns), queries_of(self.table).get(source.name)
        refs = query.inputs(names, with_rows=False) if query else ()
        return bool(names) and not (refs and all(ref.logical for ref in refs))


def _names(source: Source, columns: set[_Column]) -> set[str]:
    return {column.name for column in columns if column.alias == source.name.lower()}
