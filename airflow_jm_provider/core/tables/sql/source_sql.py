"""The SELECT of a node that has sources."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from sqlglot import transpile

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.graph import walk
from airflow_jm_provider.core.spec.table import Source
from airflow_jm_provider.core.tables.model.expressions import Expression, Reference
from airflow_jm_provider.core.tables.model.parsing import parse_expression, parse_table
from airflow_jm_provider.core.tables.model.table import Field, SourceQuery, Table
from airflow_jm_provider.core.tables.sql.context import NodeContext
from airflow_jm_provider.core.tables.sql.relations import Layout, nested, select
from airflow_jm_provider.core.tables.sql.target import first_repeat

_SAMPLE = 1000
#: On each connection, the columns of the one source of each table that had to ask.
_source_columns: WeakKeyDictionary[Engine, dict[Table, set[str]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Span:
    """What makes one SELECT give the rows of several dates."""

    #: The SQL for a row's business date.
    day: str
    #: Stands in for the main source's `where`.
    where: str
    #: The joined logical sources whose `ds` must be that date, by alias.
    same_date: Collection[str]


def parse_for(db: Engine, table: Table, text: str, clock: Clock) -> Expression:
    """Parses one of the table's expressions for this engine. It is translated only from another stated `dialect`."""
    translated = _translated(db, table, text, clock)
    return (
        parse_expression(translated, None, clock) if translated else parse_expression(text, table.spec.dialect, clock)
    )


def _translated(db: Engine, table: Table, text: str, clock: Clock) -> str | None:
    dialect = table.spec.dialect and engine_class(table.spec.dialect).dialect
    return transpile(clock.expand(text), dialect, db.dialect)[0] if dialect and dialect != db.dialect else None


@dataclass(frozen=True)
class SourceSql(NodeContext):
    """Writes the query for the clock's date, or with a `span` for several dates."""

    span: Span | None = None

    def query(self, where: str | None = None) -> str:
        """Selects the node's key and fields under their names, and with a span `ds` too."""
        values = {field.name: self.expression(field.expression) for field in self.fields}
        dated = {DS: self.span.day} if self.span else {}
        return select(self.db, dated | values, self._joined(self.node.sources, where))

    def suspects(self, layout: Layout) -> list[tuple[Source, str]]:
        """For each source in turn, a query that finds a repeated key once that source is joined."""
        sources, keys = self.node.sources, self.table.keys
        first = max(sources.index(source) for key in keys for source in key.sources)
        values = [self.db.stored(self.expression(key.expression), layout.keys[key.name]) for key in keys]
        return [(sources[n], first_repeat(values, self._joined(sources[: n + 1]))) for n in range(first, len(sources))]

    def matches(self, joined: Sequence[Source], sample: bool) -> str:
        """A query that counts the rows that find a match in each of these sources.

        With `sample` it looks only at the main source's first rows. With a span there is no sample,
        and each date has a row that starts with the date.
        """
        main, *others = self.node.sources
        used = walk(lambda field: field.siblings, self.fields)
        columns = {
            (source.name, self._column(column, None))
            for text in (*(str(other.join) for other in others), *(field.expression for field in (*self.fields, *used)))
            for column in self.parse(text).references
            if not self._sibling(column)
            for source in [self._source_of(column, None)]
        }
        counts = []
        for source in joined:
            own = sorted(column for name, column in columns if name == source.name)
            filled = " OR ".join(f"{column} IS NOT NULL" for column in own) or "1 = 1"
            counts.append(f"COUNT(CASE WHEN {self.expression(str(source.join))} AND ({filled}) THEN 1 END)")
        spellings = sorted(column for name, column in columns if name == main.name)
        if self.db.fold("A") == "A":  # then `id` and `ID` are one column, which a subquery may give only once
            spellings = list({column.lower(): column for column in spellings}.values())
        needed = ", ".join(spellings) or "1 AS one"
        first = f"(SELECT {needed} FROM {self._joined([main])} LIMIT {_SAMPLE}) AS {self.db.quote(main.name)}"
        rows = "\n".join([first, *map(self._join, others)]) if sample else self._joined(self.node.sources)
        if self.span:
            return f"SELECT {self.span.day}, {', '.join(counts)} FROM {rows} GROUP BY 1"
        return f"SELECT {', '.join(counts)} FROM {rows}"

    def _joined(self, sources: Sequence[Source], where: str | None = None) -> str:
        main, *others = sources
        own = self.span.where if self.span else main.where and self.expression(main.where, main)
        conditions = " AND ".join(filter(None, [own, where]))
        return "\n".join([self._source(main), *map(self._join, others), *([f"WHERE {conditions}"] * bool(conditions))])

    def _join(self, source: Source) -> str:
        """In a join's condition, `where` filters the source before the join."""
        where = f" AND {self.expression(source.where, source)}" if source.where else ""
        if self.span and source.name in self.span.same_date:
            where += f" AND {self.db.quote(source.name)}.{DS} = {self.span.day}"
        kind = "JOIN" if source.inner else "LEFT JOIN"
        return f"{kind} {self._source(source)} ON {self.expression(str(source.join))}{where}"

    def _source(self, source: Source) -> str:
        if source.sql:
            rows = nested(self._query_of(self.table.queries[source.name]))
        elif read := self.table.read_of(source):
            rows = nested(self.read(read))
        else:
            rows = self.raw_table(source.table)
        return f"{rows} AS {self.db.quote(source.name)}"

    def _query_of(self, query: SourceQuery) -> str:
        """A source's `sql` as it was written, with each logical table replaced by the dates that are read of it."""

        def rows(placeholder: re.Match[str]) -> str:
            read, quote = query.reads[int(placeholder[1])], self.db.quote
            former = [f"n.{quote(new)} AS {quote(old)}" for old, new in query.former_names(read.table).items()]
            stored = nested(self.read(read))
            return nested(f"SELECT n.*, {', '.join(former)} FROM {stored} AS n") if former else stored

        text = _translated(self.db, self.table, query.text, self.clock) or self.clock.expand(query.text)
        return re.sub(rf"\b{query.placeholder}(\d+)\b", rows, text) if query.reads else text

    def raw_table(self, written: str) -> str:
        """What a `FROM` needs to read a raw table or file, given as the document writes it."""
        if isinstance(parts := parse_table(written, self.clock), str):
            return self.db.file(parts)
        return ".".join(self.raw_name(*part) for part in parts)

    def raw_name(self, name: str, quoted: bool) -> str:
        """Quotes a raw name, so that a reserved word works. An unquoted one is first folded as the warehouse would."""
        return self.db.quote(name if quoted else self.db.fold(name))

    def _sibling(self, column: Reference) -> Field | None:
        table = self.table
        if column.spelling in table.unsure and self.db.connection:
            asked = _source_columns.setdefault(self.db, {})
            if table not in asked:
                query = f"SELECT * FROM {self._source(table.spec.sources[0])} WHERE 1 = 0"
                asked[table] = set(map(str.lower, self.db.describe(query)))
            if column.spelling in asked[table]:
                return None
        return table.fields[name] if (name := table.siblings.get(column.spelling)) else None

    def _source_of(self, column: Reference, home: Source | None) -> Source:
        sources = self.table.spec.sources
        return next((source for source in sources if source.name.lower() == column.alias.lower()), home or sources[0])

    def _column(self, column: Reference, home: Source | None) -> str:
        if not home and (sibling := self._sibling(column)):  # as its column would give it back
            value = self.expression(sibling.expression)
            return self.db.converted(value, self.db.column_type(*sibling.declared)) if sibling.type else value
        source = self._source_of(column, home)
        upstream = self.table.upstreams.get(source.name)
        name = self.db.quote(upstream.column(column.name)) if upstream else self.raw_name(column.name, column.quoted)
        return f"{self.db.quote(source.name)}.{name}"

    def expression(self, text: str, home: Source | None = None) -> str:
        """An expression as SQL, with each column qualified. A bare column belongs to `home`, or to the main source."""
        return self.parse(text).render(lambda column: self._column(column, home))

    def parse(self, text: str) -> Expression:
        """Parses one of the table's expressions, with the clock's date variables filled in."""
        return parse_for(self.db, self.table, text, self.clock)
