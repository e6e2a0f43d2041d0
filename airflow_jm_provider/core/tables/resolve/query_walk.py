"""Follows each column of a SELECT back to the tables that it names. All names are in lower case."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.tables.model.expressions import references
from airflow_jm_provider.core.tables.model.table import DS, Table
from airflow_jm_provider.core.tables.resolve.query_rows import NOTHING, Column, Mention, Origins, Output, Rows
from airflow_jm_provider.core.tables.resolve.sql_columns import ALL_COLUMNS, NOT_COLUMNS

#: How many times a recursive CTE is walked, so that a value can pass from one of its columns to another.
_ROUNDS = 4


@dataclass
class _Scope:
    """The names that are visible inside one SELECT."""

    ctes: Mapping[str, Rows]
    outer: _Scope | None = None
    sources: dict[str, Rows] = field(default_factory=dict)
    #: The sources that are tables themselves.
    mentions: list[Mention] = field(default_factory=list)
    #: The items of its SELECT list so far, which some engines let the rest of it name.
    selected: Rows = field(default_factory=Rows)

    @property
    def everything(self) -> Origins:
        return NOTHING.union(*(rows.everything for rows in self.sources.values()))

    def chain(self) -> Iterator[_Scope]:
        yield self
        yield from self.outer.chain() if self.outer else ()


class QueryWalk:
    """Walks a query once, and records where each of its columns comes from.

    If it cannot tell which table a column is from, the column counts for each table that may have it.
    """

    def __init__(self, query: exp.Expr, logical: Callable[[exp.Table], Table | None]) -> None:
        self._logical = logical
        self.mentions: dict[int, Mention] = {}
        #: What decides which rows there are: filters, joins and groups.
        self.deciding: set[Column | int] = set()
        #: Everything that must exist for the query to run.
        self.used: set[Column | int] = set()
        #: The origins of each column that is written in the query, by the `id` of its node.
        self.origins: dict[int, Origins] = {}
        #: Every condition on rows.
        self.conditions: list[exp.Expr] = []
        #: The names of all the columns that are written in the query.
        self.names = {column.name.lower() for column in query.find_all(exp.Column)}
        self.result = self._query(query, _Scope({}))

    def _query(self, query: Any, outer: _Scope) -> Rows:
        scope = _Scope(self._ctes(query, outer), outer)
        if isinstance(query, exp.Select):
            return self._select(query, scope)
        if isinstance(query, exp.SetOperation):
            rows = self._combined(query, self._query(query.left, scope), self._query(query.right, scope))
        elif isinstance(query, exp.Subquery):
            rows = self._query(query.this, scope)
        else:
            rows = Rows(unknown=[self._value(query, scope)])
        if query.args.get("limit") or query.args.get("offset"):
            self._add_deciding(rows.everything)
        return rows

    def _ctes(self, query: Any, outer: _Scope) -> Mapping[str, Rows]:
        ctes, clause = dict(outer.ctes), query.args.get("with_")
        for cte in clause.expressions if clause else ():
            recursive = clause.recursive and isinstance(cte.this, exp.SetOperation)
            if recursive:
                ctes[cte.alias.lower()] = Rows(unknown=[NOTHING])
            for part in [cte.this.left, *[cte.this] * _ROUNDS] if recursive else [cte.this]:
                ctes[cte.alias.lower()] = self._renamed(self._query(part, _Scope(dict(ctes), outer)), cte)
        return ctes

    def _combined(self, operation: exp.SetOperation, left: Rows, right: Rows) -> Rows:
        both = left.everything | right.everything
        self.used |= both
        if operation.args.get("distinct") or not isinstance(operation, exp.Union):
            self._add_deciding(both)
        if operation.args.get("by_name"):
            added = [column for column in right.columns if left.known(column.name.lower()) is None]
            columns = [c._replace(origins=c.origins | right.of(c.name.lower())) for c in left.columns] + added
        elif left.unknown or right.unknown or len(left.columns) != len(right.columns):
            columns = [column._replace(origins=column.origins | right.everything) for column in left.columns]
        else:
            columns = [
                a._replace(origins=a.origins | b.origins) for a, b in zip(left.columns, right.columns, strict=True)
            ]
        return Rows(columns, [*left.unknown, *right.unknown, *([right.everything] if left.unknown else [])], left.first)

    def _renamed(self, rows: Rows, node: Any) -> Rows:
        """Apply an alias's list of column names, as in `AS t (a, b)`."""
        alias = node.args.get("alias")
        if not (names := alias.columns if isinstance(alias, exp.TableAlias) else []):
            return rows
        self.used |= rows.everything
        origins = [] if rows.unknown else [column.origins for column in rows.columns]
        columns = [_output(name, origins[n] if n < len(origins) else rows.everything) for n, name in enumerate(names)]
        rest = [each for each in rows.unknown if isinstance(each, Mention)]
        return Rows([*columns, *rows.columns[len(names) :]], [*rest], rows.first)

    def _select(self, select: exp.Select, scope: _Scope) -> Rows:
        merged: set[str] = set()
        if start := select.args.get("from_"):
            self._source(start.this, scope, merged)
        for lateral in select.args.get("laterals") or ():
            self._source(lateral, scope, merged)
        for join in select.args.get("joins") or ():
            self._join(join, scope, merged)
        rows = scope.selected
        rows.first = next((source.first for source in scope.sources.values()), None)
        for item in select.expressions:
            self._item(item, scope, merged)
        if where := select.args.get("where"):
            self._condition(where.this, scope, scope.mentions)
        for key in ("having", "qualify"):
            if clause := select.args.get(key):
                self._condition(clause.this, scope, ())
        for key, clause in select.args.items():
            if key not in ("with_", "expressions", "from_", "laterals", "joins", "where", "having", "qualify"):
                self._other_clause(select, key, clause if isinstance(clause, list) else [clause], scope)
        return rows

    def _other_clause(self, select: exp.Select, key: str, parts: Iterable[Any], scope: _Scope) -> None:
        rows = scope.selected
        for part in (part for part in parts if isinstance(part, exp.Expr)):
            origins = self._value(part, scope)
            places = [
                int(each.name) for each in part.find_all(exp.Literal) if each.is_int and key in ("group", "order")
            ]
            if key == "distinct" or (places and select.is_star) or part.args.get("all") or part.find(exp.Var):
                origins |= rows.everything
            origins = origins.union(*(c.origins for n, c in enumerate(rows.columns, 1) if n in places))
            self.used |= origins
            if key != "order" or any(select.args.get(other) for other in ("limit", "offset", "distinct")):
                self._add_deciding(origins)

    def _source(self, node: Any, scope: _Scope, merged: set[str]) -> None:
        if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table) and not node.alias:
            self._source(node.this, scope, merged)  # joins in brackets
        else:
            rows = self._rows_of(node, scope)
            for pivot in node.args.get("pivots") or ():
                self._add_deciding(rows.everything)
                rows, node = Rows(unknown=[rows.everything], first=rows.first), pivot
            name = node.alias_or_name.lower()
            scope.sources[name if name not in scope.sources else f"{name} {id(node)}"] = self._renamed(rows, node)
        for join in node.args.get("joins") or ():
            self._join(join, scope, merged)

    def _rows_of(self, node: Any, scope: _Scope) -> Rows:
        if isinstance(node, exp.Subquery | exp.Lateral) and isinstance(node.this, exp.Query):
            # Only a lateral query sees the tables before it.
            return self._query(node.this, scope if isinstance(node, exp.Lateral) else _Scope(scope.ctes, scope.outer))
        if not (isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)):
            parts = (part for part in node.iter_expressions() if not isinstance(part, exp.Join))
            self._add_deciding(origins := NOTHING.union(*(self._value(part, scope) for part in parts)))
            return Rows(unknown=[origins])
        if not node.db and node.name.lower() in scope.ctes:
            return scope.ctes[node.name.lower()]
        mention = self.mentions.setdefault(id(node), Mention(node, self._logical(node)))
        scope.mentions.append(mention)
        if not (table := mention.logical):
            return Rows(unknown=[mention], first=mention)
        names = {name: name for name in (*(key.name for key in table.keys), DS, *table.fields)}
        names |= {old: new for old, new in table.renamed.items() if old.lower() in self.names}
        return Rows([Output(n, True, frozenset({Column(mention, own)})) for n, own in names.items()], first=mention)

    def _join(self, join: exp.Join, scope: _Scope, merged: set[str]) -> None:
        before = len(scope.mentions)
        self._source(join.this, scope, merged)
        names = {name.name.lower() for name in join.args.get("using") or ()}
        if join.method == "NATURAL":
            self._add_deciding(scope.everything)
            *earlier, last = scope.sources.values()
            names = {c.name.lower() for c in last.columns if any(rows.known(c.name.lower()) for rows in earlier)}
        merged |= names
        for name in names:
            self._add_deciding(NOTHING.union(*(rows.of(name) for rows in scope.sources.values())))
        if DS in names:
            self._same_dates(scope)
        if on := join.args.get("on"):
            self._condition(on, scope, scope.mentions[before if join.side else 0 :])

    def _same_dates(self, scope: _Scope) -> None:
        """Record `USING (ds)` as the condition that it stands for."""
        *earlier, last = (rows.of(DS) for rows in scope.sources.values())
        equal = exp.EQ(this=exp.column(DS), expression=exp.column(DS))
        self.origins |= {id(equal.left): NOTHING.union(*earlier), id(equal.right): last}
        self.conditions.append(equal)
        for mention in scope.mentions:
            mention.conditions.append(equal)

    def _item(self, item: Any, scope: _Scope, merged: set[str]) -> None:
        rows = scope.selected
        if not (isinstance(item, exp.Star) or (isinstance(item, exp.Column) and item.is_star)):
            named = item
            while isinstance(named, exp.Paren):
                named = named.this
            name = item.args["alias"] if isinstance(item, exp.Alias) else isinstance(named, exp.Column) and named.this
            origins = self._value(item, scope) | {id(item)}
            if item.find(exp.Columns):
                rows.unknown.append(origins)
            else:
                rows.columns.append(_output(name, origins) if name else Output("", False, origins))
            return
        star, alias = (item, "") if isinstance(item, exp.Star) else (item.this, item.table.lower())
        sources = [each for name, each in scope.sources.items() if alias in ("", name)] or [
            Rows([], [scope.everything])
        ]
        dropped = {column.name.lower() for column in star.args.get("except_") or ()}
        replaced = {each.alias.lower(): self._value(each, scope) for each in star.args.get("replace") or ()}
        renamed = {each.this.name.lower(): each.args["alias"] for each in star.args.get("rename") or ()}
        seen: set[str] = set()
        for source in sources:
            self.used.update(*(source.of(name) for name in (*dropped, *replaced, *renamed)))
            rows.unknown += [*source.unknown, *(replaced.values() if source.unknown else ())]
            for column in source.columns:
                if (name := column.name.lower()) not in dropped and not (name in merged and name in seen):
                    column = column._replace(origins=replaced.get(name, column.origins))
                    rows.columns.append(_output(renamed[name], column.origins) if name in renamed else column)
                seen.add(name)

    def _condition(self, condition: exp.Expr, scope: _Scope, limited: Sequence[Mention]) -> None:
        self._add_deciding(self._value(condition, scope))
        tree = condition.unnest() if isinstance(condition, exp.Paren) else condition
        for part in tree.flatten() if isinstance(tree, exp.And) else [tree]:
            self.conditions.append(part)
            for mention in limited:
                mention.conditions.append(part)

    def _add_deciding(self, origins: Origins) -> None:
        self.deciding |= origins
        self.used |= origins

    def _value(self, value: exp.Expr, scope: _Scope) -> Origins:
        found = NOTHING
        for node in value.walk(prune=lambda node: isinstance(node, exp.Query | exp.Column)):
            if isinstance(node, exp.Query):
                rows = self._query(node, scope)
                found |= NOTHING if isinstance(node.parent, exp.Exists) else rows.everything
            elif isinstance(node, exp.Columns | exp.PositionalColumn):
                found |= scope.everything
            elif isinstance(node, exp.Column | exp.Lambda):
                for column in (column for column in references(node) if column.node is node):
                    self.origins[id(node)] = self._column(node, column.alias.lower(), column.name.lower(), scope)
                    found |= self.origins[id(node)]
        self.used |= found
        return found

    def _column(self, node: exp.Expr, alias: str, name: str, scope: _Scope) -> Origins:
        if isinstance(node, exp.Column) and node.db and any(node.table.lower() in s.sources for s in scope.chain()):
            alias, name = node.table.lower(), node.name.lower()  # with its schema
        if rows := next((each.sources[alias] for each in scope.chain() if alias and alias in each.sources), None):
            if name != ALL_COLUMNS and rows.known(name) is None and not rows.unknown:
                raise _no_column(name, [rows])
            return rows.everything if name == ALL_COLUMNS else rows.of(name)
        name = alias or name  # a part of a column that is a structure
        found, is_open = scope.selected.known(name), False
        for each in scope.chain():
            known = [origins for rows in each.sources.values() if (origins := rows.known(name)) is not None]
            if known:
                return (found or NOTHING).union(*known)
            if name in each.sources:  # a whole row, or what a function gives
                return (found or NOTHING) | each.sources[name].everything | each.sources[name].guessed(name)
            if any(rows.unknown for rows in each.sources.values()):
                found, is_open = (found or NOTHING).union(*(rows.guessed(name) for rows in each.sources.values())), True
        if found is None and not is_open and len(name) > 1 and not NOT_COLUMNS.fullmatch(name):
            if node.this.args.get("quoted"):
                raise JmError(f'the tables of the query have no column "{name}"; if it is a text, use single quotes')
            raise _no_column(name, scope.sources.values())
        return found or NOTHING


def _output(name: Any, origins: Origins) -> Output:
    quoted = bool(name.args.get("quoted"))
    return Output(name.name if quoted else name.name.lower(), quoted, origins)


def _no_column(name: str, sources: Iterable[Rows]) -> JmError:
    names = [column.name for rows in sources for column in rows.columns]
    return JmError(f"the query names a column `{name}` that its tables do not have{suggest(name, names)}")
