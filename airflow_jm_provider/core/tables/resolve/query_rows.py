"""The columns of a query's result, and the columns of tables that each one comes from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.resolve.sql_columns import ALL_COLUMNS


@dataclass(eq=False)
class Mention:
    """A place where the query names a table."""

    node: exp.Table
    logical: Table | None
    #: The conditions that limit its rows, in the SELECT that names it.
    conditions: list[exp.Expr] = field(default_factory=list)


class Column(NamedTuple):
    """A column of a table, at one place where the query names that table."""

    mention: Mention
    name: str


#: What a value is computed from: columns of tables, and the `id` of each SELECT item that it passed through.
Origins = frozenset[Column | int]
NOTHING: Origins = frozenset()


class Output(NamedTuple):
    """One column of a query's result."""

    #: In lower case unless it is quoted. Empty if the column has no name.
    name: str
    quoted: bool
    origins: Origins


@dataclass
class Rows:
    """The columns that a table or a query gives."""

    columns: list[Output] = field(default_factory=list)
    #: Where a column that is not in `columns` may come from: a raw table, or a function of these origins.
    unknown: list[Mention | Origins] = field(default_factory=list)
    #: The table that its FROM starts with.
    first: Mention | None = None

    def known(self, name: str) -> Origins | None:
        """Return the origins of the listed column of this name, or None if there is none."""
        found = [column.origins for column in self.columns if column.name.lower() == name]
        return NOTHING.union(*found) if found else None

    def guessed(self, name: str) -> Origins:
        """Return the origins that a column of this name would have if it came from the unknown part."""
        return NOTHING.union(*({Column(each, name)} if isinstance(each, Mention) else each for each in self.unknown))

    def of(self, name: str) -> Origins:
        """Return the origins of a column, whether it is listed or must be guessed."""
        return self.guessed(name) if (known := self.known(name)) is None else known

    @property
    def everything(self) -> Origins:
        """The origins of all its columns."""
        return self.guessed(ALL_COLUMNS).union(*(column.origins for column in self.columns))
