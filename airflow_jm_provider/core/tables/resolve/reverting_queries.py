"""Rewrites a query as it was before a rename, with the first names of tables and fields."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sqlglot import exp

from airflow_jm_provider.core.tables.model.expressions import Edit
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.resolve.queries import Query
from airflow_jm_provider.core.tables.resolve.query_rows import Column


class Style(NamedTuple):
    """One of the ways in which an author edits a query for a rename."""

    #: The aliases inside the query were renamed too, and not just the columns of its result.
    throughout: bool = False
    #: The query used to have `AS` even where a column kept its name.
    needless_as: bool = False


class Names(NamedTuple):
    """Maps lower-case names to their first names: for tables, the fields that the query reads, and its own fields."""

    tables: Mapping[str, str]
    read: Mapping[str, str]
    own: Mapping[str, str]


def first_names(table: Table) -> dict[str, str]:
    """Map every name that a renamed field has had, in lower case, to its first one."""
    first = {new: old for old, new in table.renamed.items()}
    return {name.lower(): first[new] for old, new in table.renamed.items() for name in (old, new)}


def reverted_query(query: Query, names: Names, result: Mapping[str, str], style: Style) -> str:
    """Return the query's text with the first names. `result` has those of the query's own columns."""
    return query.rewritten(_Edits(query, names, result, style).all())


class _Edits:
    def __init__(self, query: Query, names: Names, result: Mapping[str, str], style: Style) -> None:
        self.query, self.names, self.result, self.style = query, names, result, style
        self.tree, self.items = query.parsed.tree, getattr(query.parsed.tree, "selects", [])
        self.given = {**names.read, **names.own} if style.throughout else {}
        inner = (alias for alias in self.tree.find_all(exp.Alias) if all(alias is not item for item in self.items))
        self.inner_aliases = {alias.alias.lower() for alias in inner}

    def all(self) -> Iterator[Edit]:
        final = {id(item.args["alias"]) for item in self.items if isinstance(item, exp.Alias)}
        for name in self.tree.find_all(exp.Identifier):
            if "start" in name.meta and id(name) not in final and (first := self._first(name)) != name.name:
                yield self._edit(name, first)
        for item in self.items:
            yield from self._of_result(item)

    def _first(self, name: exp.Identifier) -> str:
        parent, lower = name.parent, name.name.lower()
        if isinstance(parent, exp.Column) and name.arg_key == "this":
            return self._of_column(parent)
        if isinstance(parent, exp.Alias) or (isinstance(parent, exp.TableAlias) and name.arg_key == "columns"):
            return self.given.get(lower, name.name)
        if isinstance(parent, exp.Join):  # in USING
            return self.names.read.get(lower, name.name)
        return self.names.tables.get(lower, name.name) if name.arg_key in ("this", "table") else name.name

    def _of_column(self, column: exp.Column) -> str:
        name = column.name.lower()
        origins = [each for each in self.query.walk.origins.get(id(column), ()) if isinstance(each, Column)]
        if name in self.inner_aliases and not self.style.throughout and not column.find_ancestor(exp.Alias):
            return column.name
        for mention, field in origins:
            if (up := mention.logical) and up.has(name) and up.column(name) == field:
                return first_names(up).get(name, column.name)
        is_raw = any(each.name == name for each in origins)
        return column.name if is_raw else self.given.get(name, column.name)

    def _of_result(self, item: exp.Expr) -> Iterator[Edit]:
        value, today = item.unalias(), item.alias_or_name
        if item.is_star or not isinstance(item, exp.Alias | exp.Column):
            return
        wanted = self.result.get(today.lower(), today)
        plain = isinstance(value, exp.Column) and self._of_column(value).lower() == wanted.lower()
        if isinstance(item, exp.Column):
            if not plain or (self.style.needless_as and wanted != today):
                yield (end := item.this.meta["end"] + 1), end, f" AS {wanted}"
        elif plain and not self.style.needless_as and (wanted != today or value.name.lower() != today.lower()):
            yield value.this.meta["end"] + 1, item.args["alias"].meta["end"] + 1, ""
        else:
            yield self._edit(item.args["alias"], wanted)

    def _edit(self, name: exp.Identifier, first: str) -> Edit:
        start, end = name.meta["start"], name.meta["end"] + 1
        return start, end, self.query.parsed.text[start:end].replace(name.name, first, 1)
