"""The SQL of one node for one date."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import TokenType, exp, transpile

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines import engine_class
from airflow_jm_provider.core.engines.base import Engine, is_text, split_type
from airflow_jm_provider.core.spec.table import Source
from airflow_jm_provider.core.tables.expressions import (
    PLAIN_AGGREGATES,
    Edit,
    Expression,
    Reference,
    arguments,
    function_name,
    may_aggregate,
    parse_expression,
    parse_table,
)
from airflow_jm_provider.core.tables.model import Field, Node, Read, Table
from airflow_jm_provider.core.tables.relations import (
    Branch,
    Layout,
    Relation,
    group_by,
    merge,
    nested,
    on_dates,
    same_keys,
    select,
)
from airflow_jm_provider.core.tables.target import Target, first_repeat

_SAMPLE = 1000


@dataclass(frozen=True)
class NodeSql:
    db: Engine
    node: Node
    clock: Clock
    #: A query for what the node reads of a logical table.
    read: Callable[[Read], str]

    @property
    def table(self) -> Table:
        return self.node.table

    @property
    def fields(self) -> list[Field]:
        return [*self.table.keys, *self.node.values]

    def query(self, types: Mapping[str, str], where: str | None = None) -> str:
        """Its key and its fields, under their names. `where` is for a node with sources."""
        if self.node.sources:
            values = {field.name: self._expression(field.expression) for field in self.fields}
            return select(self.db, values, self._joined(self.node.sources, where))
        parts: dict[Read, list[Field]] = {}
        for field in self.node.values:
            parts.setdefault(next(iter(self.table.reads(field))), []).append(field)
        if len(parts) == 1:
            return self._summary(*parts.popitem())
        selects = []
        for read, own in parts.items():
            names = {field.name for field in (*self.table.keys, *own)}
            values = {
                name: self.db.stored(self.db.quote(name), kind) if name in names else self.db.cast("NULL", kind)
                for name, kind in types.items()
            }
            selects.append(select(self.db, values, f"{nested(self._summary(read, own))} AS part"))
        return merge(self.db, selects, [key.name for key in self.table.keys], types)

    def layout(self) -> Layout:
        """The declared types, with the collation that each text has in its source."""
        db = self.db
        types = {field.name: db.column_type(*field.declared) for field in self.fields}
        texts = [name for name, kind in types.items() if is_text(kind) and not split_type(kind)[1]]
        if texts and db.connection:
            empty = NodeSql(
                db, self.node, self.clock, lambda read: f"SELECT * FROM ({self.read(read)}) AS n WHERE 1 = 0"
            )
            probe = f"SELECT * FROM ({empty.query(types, '1 = 0')}) AS node WHERE 1 = 0"
            for name, collation in zip(texts, db.collations(probe, [db.quote(name) for name in texts]), strict=True):
                types[name] += f" COLLATE {collation}" if collation else ""
        keys = {key.name: types.pop(key.name) for key in self.table.keys}
        return Layout(keys, types)

    def suspects(self, layout: Layout) -> list[tuple[Source, str]]:
        """For each source in turn, a query that finds a repeated key once that source is joined."""
        sources, keys = self.node.sources, self.table.keys
        first = max(sources.index(source) for key in keys for source in key.sources)
        values = [self.db.stored(self._expression(key.expression), layout.keys[key.name]) for key in keys]
        return [(sources[n], first_repeat(values, self._joined(sources[: n + 1]))) for n in range(first, len(sources))]

    def matches(self, joined: Sequence[Source], sample: bool) -> str:
        """How many rows find a match in each of these sources; with `sample`, among the main source's first."""
        main, *others = self.node.sources
        columns = {
            (source.name, self._column(column, None))
            for text in (*(str(other.join) for other in others), *(field.expression for field in self.fields))
            for column in self._parse(text, self.table).references
            for source in [self._source_of(column, None)]
        }
        counts = []
        for source in joined:
            own = sorted(column for name, column in columns if name == source.name)
            filled = " OR ".join(f"{column} IS NOT NULL" for column in own) or "1 = 1"
            counts.append(f"COUNT(CASE WHEN {self._expression(str(source.join))} AND ({filled}) THEN 1 END)")
        spellings = sorted(column for name, column in columns if name == main.name)
        if self.db.fold("A") == "A":  # then `id` and `ID` are one column, which a subquery may give only once
            spellings = list({column.lower(): column for column in spellings}.values())
        needed = ", ".join(spellings) or "1 AS one"
        first = f"(SELECT {needed} FROM {self._joined([main])} LIMIT {_SAMPLE}) AS {self.db.quote(main.name)}"
        rows = "\n".join([first, *map(self._join, others)]) if sample else self._joined(self.node.sources)
        return f"SELECT {', '.join(counts)} FROM {rows}"

    def _joined(self, sources: Sequence[Source], where: str | None = None) -> str:
        main, *others = sources
        conditions = " AND ".join(filter(None, [main.where and self._expression(main.where, main), where]))
        return "\n".join([self._source(main), *map(self._join, others), *([f"WHERE {conditions}"] * bool(conditions))])

    def _join(self, source: Source) -> str:
        """In a left join's condition, `where` filters the source before the join."""
        where = f" AND {self._expression(source.where, source)}" if source.where else ""
        return f"LEFT JOIN {self._source(source)} ON {self._expression(str(source.join))}{where}"

    def _source(self, source: Source) -> str:
        if read := self.table.read_of(source):
            rows = nested(self.read(read))
        elif isinstance(parts := parse_table(source.table, self.clock), str):
            rows = self.db.file(parts)
        else:
            rows = ".".join(self._raw(*part) for part in parts)
        return f"{rows} AS {self.db.quote(source.name)}"

    def _raw(self, name: str, quoted: bool) -> str:
        """Quoted, so that a reserved word works, but folded as the warehouse would fold it unquoted."""
        return self.db.quote(name if quoted else self.db.fold(name))

    def _source_of(self, column: Reference, home: Source | None) -> Source:
        sources = self.table.spec.sources
        return next((source for source in sources if source.name.lower() == column.alias.lower()), home or sources[0])

    def _column(self, column: Reference, home: Source | None) -> str:
        source = self._source_of(column, home)
        upstream = self.table.upstreams.get(source.name)
        name = self.db.quote(upstream.column(column.name)) if upstream else self._raw(column.name, column.quoted)
        return f"{self.db.quote(source.name)}.{name}"

    def _expression(self, text: str, home: Source | None = None) -> str:
        return self._parse(text, self.table).written(lambda column: self._column(column, home))

    def _parse(self, text: str, table: Table) -> Expression:
        """Only a document that states another engine's dialect is translated."""
        stated = table.spec.dialect
        if stated and (dialect := engine_class(stated).dialect) != self.db.dialect:
            return parse_expression(transpile(self.clock.expand(text), dialect, self.db.dialect)[0], None, self.clock)
        return parse_expression(text, stated, self.clock)

    def _summary(self, read: Read, fields: Sequence[Field]) -> str:
        db, fact = self.db, read.table

        def qualified(name: str) -> str:
            return f"{db.quote(fact.name)}.{db.quote(fact.column(name))}"

        def written(text: str, *edits: Edit) -> str:
            return self._parse(text, fact).written(lambda column: qualified(column.name), *edits)

        def aggregated(values: Mapping[str, str], where: str = "") -> str:
            return select(db, {**grain, **values}, f"{rows}{where}{group_by(grain.values())}")

        grain = {key.name: qualified(key.name) for key in self.table.keys}
        rows, inline = f"{nested(self.read(read))} AS {db.quote(fact.name)}", dict[str, str]()
        apart: dict[str, dict[str, str]] = {}
        for field in fields:
            condition = written(field.filter.condition) if field.filter else ""
            edits = self._restrictions(self._parse(field.expression, fact), condition) if condition else []
            if edits is None:
                apart.setdefault(condition, {})[field.name] = written(field.expression)
            else:
                inline[field.name] = written(field.expression, *edits)
        if not apart:
            return aggregated(inline)
        # Any other aggregate runs on just the rows that pass. A key with none gets its value for no rows.
        counted = {"jm_rows": "COUNT(*)"}
        values = {name: f"every.{db.quote(name)}" for name in (*grain, *inline)}
        joins = [f"{nested(aggregated(inline | counted))} AS every"]
        for n, (condition, metrics) in enumerate(apart.items()):
            passing = nested(aggregated(metrics | counted, f" WHERE {condition}"))
            joins.append(f"LEFT JOIN {passing} AS f{n} ON {same_keys(db, grain, 'every', f'f{n}')}")
            for name, metric in metrics.items():
                of_none = f"(SELECT {metric} FROM {rows} WHERE 1 = 0)"
                values[name] = f"CASE WHEN f{n}.jm_rows IS NULL THEN {of_none} ELSE f{n}.{db.quote(name)} END"
        return select(db, {f.name: values[f.name] for f in (*self.table.keys, *fields)}, "\n".join(joins))

    def _restrictions(self, metric: Expression, condition: str) -> list[Edit] | None:
        """What makes each aggregate see only the rows that meet the condition; None unless all are plain."""
        edits: list[Edit] = []
        for call in filter(may_aggregate, metric.tree.walk()):
            values = [
                value
                for part in arguments(call)
                for value in (part.expressions if isinstance(part, exp.Distinct) else [part])
            ]
            if function_name(call) not in PLAIN_AGGREGATES or len(values) != 1 or "end" not in call.meta:
                return None
            if isinstance(values[0], exp.Order) or isinstance(call.parent, exp.IgnoreNulls):
                return None
            _, first, *_, closing = metric.brackets(call)
            if self.db.has_filter:
                edits.append((closing.end + 1, closing.end + 1, f" FILTER (WHERE {condition})"))
            elif first.token_type is TokenType.STAR:
                edits.append((first.start, first.end + 1, f"CASE WHEN {condition} THEN 1 END"))
            else:
                start = first.end + 1 if first.token_type in (TokenType.DISTINCT, TokenType.ALL) else first.start
                edits += [(start, start, f" CASE WHEN {condition} THEN "), (closing.start, closing.start, " END")]
        return edits


def as_designed(db: Engine, node: Node, clock: Clock) -> str:
    """For reading, with no warehouse at hand: as if every upstream date had today's nodes."""
    day = clock.business_time.date()

    def read(wanted: Read) -> str:
        table, where = wanted.table, on_dates(db, wanted.window(day))
        layouts = {n: NodeSql(db, n, clock, read).layout() for n in table.nodes_holding(node.reads[wanted])}
        branches = [Branch(n.physical, layout, n.names, db.ours(n.physical), where) for n, layout in layouts.items()]
        declared = {
            name: db.column_type(*table.fields[name].declared) for name in table.fields if name in node.reads[wanted]
        }
        relation = Relation(db, [key.name for key in table.keys], declared, branches)
        if len(branches) == 1:
            return relation.stacked()
        return relation.joined(branches[0], null_keys=False) if table.spec.sources else relation.grouped()

    sql = NodeSql(db, node, clock, read)
    target = Target(db, node.physical, layout := sql.layout(), day, "...")
    insert = target.insert(sql.query(layout.columns), layout.columns)
    statements = [*([target.delete()] * db.atomic), insert, target.measure(bool(node.sources))]
    return "\n\n".join(f"{statement};" for statement in statements)
