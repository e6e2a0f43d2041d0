"""The SQL of one node for one date."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from sqlglot import Dialect, exp

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.spec.table import Source
from airflow_jm_provider.core.tables.expressions import parse_expression, parse_table, parse_type
from airflow_jm_provider.core.tables.model import DS, Field, Node, Table
from airflow_jm_provider.core.tables.relations import (
    Branch,
    Layout,
    aliased,
    column,
    name,
    on_dates,
    relation,
    table_named,
)


@dataclass(frozen=True)
class NodeSql:
    node: Node
    clock: Clock
    dialect: str
    #: Gives what the node reads of an upstream logical table.
    read: Callable[[Table], exp.Query]

    @classmethod
    def as_designed(cls, node: Node, clock: Clock, dialect: str) -> NodeSql:
        """For reading, with no warehouse at hand: as if every upstream date had today's nodes."""
        days = node.window(clock.business_time.date())

        def read(upstream: Table) -> exp.Query:
            sources = upstream.nodes_holding(node.needs[upstream])
            branches = [Branch(n.physical, Layout.of(n), lambda _: on_dates(days), n.names) for n in sources]
            return relation(upstream, node.needs[upstream], branches, len(branches) > 1, dialect)

        return cls(node, clock, dialect, read)

    @property
    def day(self) -> date:
        return self.clock.business_time.date()

    def delete(self) -> exp.Delete:
        return exp.delete(table_named(self.node.physical), where=on_dates([self.day]))

    def insert(self) -> exp.Insert:
        node, keys = self.node, self.node.table.keys
        day = exp.Literal.string(self.day.isoformat())
        if fact := node.fact:
            grain = [column(fact.column(key.name), fact.name) for key in keys]
            values = [*grain, *(self._metric(fact, field) for field in node.values)]
            query = exp.select().from_(aliased(self.read(fact), fact.name)).group_by(*grain)
        else:
            values = [self._expression(field.expression) for field in (*keys, *node.values)]
            query = self._joined(node.sources)
        fields = [*keys, *node.values]
        query = query.select(day, *(self._stored(value, field) for value, field in zip(values, fields, strict=True)))
        return exp.insert(query, table_named(node.physical), columns=[name(DS), *(name(f.name) for f in fields)])

    def count_repeats(self) -> exp.Select | None:
        """Gives 0 unless the date holds a key twice. A summary groups by its key, so it needs no such check."""
        keys = self.node.table.keys
        if self.node.fact:
            return None
        if len(keys) > 1:
            return exp.select("COUNT(*)").from_(aliased(self.repeated_key(), "repeated"))
        # A quarter of the cost of grouping. The last term is for the one row whose key may be null.
        key = column(keys[0].name).sql()
        return self._written().select(
            f"COUNT(*) - COUNT(DISTINCT {key}) - CASE COUNT({key}) WHEN COUNT(*) THEN 0 ELSE 1 END"
        )

    def repeated_key(self) -> exp.Select:
        return _repeated(self._written(), [column(key.name) for key in self.node.table.keys])

    def _written(self) -> exp.Select:
        return exp.select().from_(table_named(self.node.physical)).where(on_dates([self.day]))

    def suspects(self) -> list[tuple[Source, exp.Select]]:
        """For each source in turn, a query that finds a repeated key once that source is joined."""
        sources, keys = self.node.sources, self.node.table.keys
        first = max(sources.index(source) for key in keys for source in key.sources)
        values = [self._stored(self._expression(key.expression), key) for key in keys]
        return [(sources[n], _repeated(self._joined(sources[: n + 1]), values)) for n in range(first, len(sources))]

    def text(self) -> str:
        statements = filter(None, (self.delete(), self.insert(), self.count_repeats()))
        return "\n\n".join(f"{statement.sql(self.dialect, pretty=True)};" for statement in statements)

    def _joined(self, sources: Sequence[Source]) -> exp.Select:
        query = exp.select().from_(self._source(sources[0]))
        if sources[0].where:
            query = query.where(self._expression(sources[0].where, sources[0]))
        for source in sources[1:]:
            # In a left join's condition, `where` filters the source before the join.
            conditions = [self._expression(str(source.join))]
            conditions += [self._expression(source.where, source)] if source.where else []
            query = query.join(self._source(source), on=exp.and_(*conditions), join_type="left")
        return query

    def _source(self, source: Source) -> exp.Expression:
        if upstream := self.node.table.upstreams.get(source.name):
            return aliased(self.read(upstream), source.name)
        table = parse_table(source.table, self.clock)
        for part in table.parts:
            part.replace(self._raw(part))
        table.set("alias", exp.TableAlias(this=name(source.name)))
        return table

    def _raw(self, identifier: exp.Expr) -> exp.Identifier:
        """Quoted, so that a reserved word works, but folded as the database would fold it unquoted."""
        folds = self.dialect == "postgres" and not identifier.args.get("quoted")
        return name(identifier.name.lower() if folds else identifier.name)

    def _expression(self, text: str, home: Source | None = None) -> exp.Expression:
        table = self.node.table
        sources = {source.name.lower(): source for source in table.spec.sources}

        def qualified(written: exp.Column) -> exp.Column:
            source = sources[written.table.lower()] if written.table else home or table.spec.sources[0]
            upstream = table.upstreams.get(source.name)
            return column(upstream.column(written.name) if upstream else self._raw(written.this).name, source.name)

        return self._parse(text, table, qualified)

    def _metric(self, fact: Table, field: Field) -> exp.Expression:
        def qualified(written: exp.Column) -> exp.Column:
            return column(fact.column(written.name), fact.name)

        tree = self._parse(field.expression, fact, qualified)
        if field.filter:
            condition = self._parse(field.filter.condition, fact, qualified)
            for aggregate in list(tree.find_all(exp.AggFunc)):
                _restrict(aggregate, condition)
        return tree

    def _parse(self, text: str, table: Table, qualified: Callable[[exp.Column], exp.Column]) -> exp.Expression:
        tree = parse_expression(text, table.spec.dialect, self.clock)
        if not table.spec.dialect:
            # Division means what it means in this warehouse; the generator would otherwise add casts.
            target = Dialect.get_or_raise(self.dialect)
            for division in tree.find_all(exp.Div):
                division.set("typed", target.TYPED_DIVISION)
                division.set("safe", target.SAFE_DIVISION)
        return tree.transform(lambda part: qualified(part) if isinstance(part, exp.Column) else part, copy=False)

    def _stored(self, value: exp.Expression, field: Field) -> exp.Expression:
        """Only PostgreSQL needs a cast to store a value. One to a text type would cut a long value silently."""
        kind = parse_type(field.type)
        needed = self.dialect == "postgres" and kind.this not in exp.DataType.TEXT_TYPES
        return exp.Cast(this=value, to=kind.copy()) if needed else value


def _restrict(aggregate: exp.Expr, condition: exp.Expression) -> None:
    """Make the aggregate see only rows that meet the condition: every aggregate passes over nulls."""
    argument = aggregate.this
    while isinstance(argument, exp.Order | exp.Distinct):
        argument = argument.this or argument.expressions[0]
    value = exp.Literal.number(1) if argument is None or isinstance(argument, exp.Star) else argument.copy()
    restricted = exp.case().when(condition, value)
    if argument is None:
        aggregate.set("this", restricted)
    else:
        argument.replace(restricted)


def _repeated(query: exp.Select, keys: Sequence[exp.Expression]) -> exp.Select:
    positions = [exp.Literal.number(n + 1) for n in range(len(keys))]
    return query.select(*(key.copy() for key in keys)).group_by(*positions).having("COUNT(*) > 1").limit(1)
