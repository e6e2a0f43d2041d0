"""The SELECT of a summary's node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlglot import TokenType, exp

from airflow_jm_provider.core.engines.base import DS
from airflow_jm_provider.core.tables.model.expressions import (
    PLAIN_AGGREGATES,
    Edit,
    Expression,
    arguments,
    function_name,
    may_aggregate,
)
from airflow_jm_provider.core.tables.model.table import Field, Read
from airflow_jm_provider.core.tables.sql.context import NodeContext
from airflow_jm_provider.core.tables.sql.formulas import with_formulas
from airflow_jm_provider.core.tables.sql.lookups import column_for, with_lookups
from airflow_jm_provider.core.tables.sql.relations import group_by, merge, nested, same_keys, select
from airflow_jm_provider.core.tables.sql.source_sql import parse_for


class Part(NamedTuple):
    """A query for the key and these columns, from one fact table over one period."""

    query: str
    names: Sequence[str]


@dataclass(frozen=True)
class SummarySql(NodeContext):
    """Aggregates each fact table and period in a query of its own, and puts the results side by side."""

    #: Whether it gives several dates. Each row of a fact then has its business date as `ds`, and so has the result.
    dated: bool = False

    @property
    def keys(self) -> list[str]:
        """The columns that it groups by."""
        return [*([DS] if self.dated else []), *(key.name for key in self.table.keys)]

    @property
    def metrics(self) -> dict[Read, list[Field]]:
        """The node's metrics, by the fact table and period that they aggregate."""
        found: dict[Read, list[Field]] = {}
        for field in self.node.metrics:
            found.setdefault(field.fact_read, []).append(field)
        return found

    def query(self, types: Mapping[str, str]) -> str:
        """Selects the node's key and fields, computed from the facts' rows."""
        return self.whole([self.part(read, fields) for read, fields in self.metrics.items()], types)

    def whole(self, parts: Sequence[Part], types: Mapping[str, str]) -> str:
        """The parts side by side, with a row for each key. `types` has the columns of the node's physical table."""
        merged = self._merged(parts, types)
        given = [*self.keys, *(name for part in parts for name in part.names)]
        return with_formulas(self.db, self.node, self.clock, merged, given)

    def _merged(self, parts: Sequence[Part], types: Mapping[str, str]) -> str:
        db = self.db
        if len(parts) == 1:
            return parts[0].query
        given = {*self.keys, *(name for part in parts for name in part.names)}
        types = {name: kind for name, kind in {DS: db.date_type, **types}.items() if name in given}
        selects = []
        for part in parts:
            values = {
                name: db.stored(db.quote(name), kind) if name in (*self.keys, *part.names) else db.cast("NULL", kind)
                for name, kind in types.items()
            }
            selects.append(select(db, values, f"{nested(part.query)} AS part"))
        return merge(db, selects, self.keys, types)

    def part(self, read: Read, fields: Sequence[Field]) -> Part:
        """The query for these metrics, which all aggregate one fact table and period."""
        return Part(self._summary(read, fields), [field.name for field in fields])

    def _summary(self, read: Read, fields: Sequence[Field]) -> str:
        db, fact = self.db, read.table
        lent = {spelling: each for field in fields for spelling, each in field.borrowed.items()}

        def qualified(spelling: str) -> str:
            return f"{db.quote(fact.name)}.{db.quote(column_for(fact, lent, spelling))}"

        def written(text: str, *edits: Edit) -> str:
            return parse_for(db, fact, text, self.clock).render(lambda column: qualified(column.spelling), *edits)

        def aggregated(values: Mapping[str, str], where: str = "") -> str:
            return select(db, {**grain, **values}, f"{rows}{where}{group_by(grain.values())}")

        grain = {name: qualified(name if name == DS else self.table.fields[name].expression) for name in self.keys}
        facts = with_lookups(db, self.read(read), lent.values(), self.read)
        rows, inline = f"{nested(facts)} AS {db.quote(fact.name)}", dict[str, str]()
        apart: dict[str, dict[str, str]] = {}
        for field in fields:
            condition = written(field.filter.condition) if field.filter else ""
            edits = (
                self._restrictions(parse_for(db, fact, field.expression, self.clock), condition) if condition else []
            )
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
        return select(db, {name: values[name] for name in (*grain, *(f.name for f in fields))}, "\n".join(joins))

    def _restrictions(self, metric: Expression, condition: str) -> list[Edit] | None:
        """The edits that make each aggregate see only the rows that meet the condition. None unless all are plain."""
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
