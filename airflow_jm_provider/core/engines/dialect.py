"""The second part of `Engine`: how it writes names, values, types and expressions."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from datetime import date
from typing import ClassVar

from airflow_jm_provider.core.engines.declarations import split_type
from airflow_jm_provider.core.engines.session import Session
from airflow_jm_provider.core.errors import JmError


class Dialect(Session):
    """Its methods take and give SQL as text. A `kind` is a type as `column_type` gave it."""

    #: sqlglot's name for the engine's SQL.
    dialect: ClassVar[str]
    #: Patterns of written types, with what to declare for each. Others are read as sqlglot reads this dialect.
    types: ClassVar[Mapping[str, str]] = {}
    #: The type of the column `ds`.
    date_type: ClassVar[str] = "DATE"
    #: Whether an aggregate takes `FILTER (WHERE ...)`.
    has_filter: ClassVar[bool] = True

    # Names and values

    def quote(self, name: str) -> str:
        """The name in quotes, so that it may be a reserved word or hold any character."""
        return '"' + name.replace('"', '""') + '"'

    def fold(self, name: str) -> str:
        """The name that is meant when this is written without quotes."""
        return name

    def file(self, path: str) -> str:
        """What a `FROM` needs to read a Parquet or CSV file."""
        raise JmError(f"`{path}` is a file, and this warehouse reads only tables; load it into one first")

    def literal(self, value: object) -> str:
        """A text, an integer or a date, written as SQL."""
        if isinstance(value, date):
            return f"DATE '{value}'"
        return str(value) if isinstance(value, int) else "'" + str(value).replace("'", "''") + "'"

    def literals(self, values: Collection[object]) -> str:
        """The values as SQL, with commas between them."""
        return ", ".join(map(self.literal, values))

    def listed(self, names: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
        """A subquery without an alias that gives these rows. There is at least one."""
        values = ", ".join(f"({self.literals(row)})" for row in rows)
        return f"(SELECT * FROM (VALUES {values}) AS v ({', '.join(names)}))"

    def pack(self, selects: Sequence[str]) -> list[Sequence[str]]:
        """Splits the selects of one write into lists, each of which becomes one statement."""
        return [[select] for select in selects]

    # Types

    def column_type(self, written: str, dialect: str | None = None) -> str:
        """What to declare for a field's type. Two spellings of one type give the same text."""
        from airflow_jm_provider.core.engines.types import parse_type  # noqa: PLC0415 (loading)

        if dialect not in (None, self.dialect):
            written = parse_type(written, dialect).sql(self.dialect)
        for pattern, declared in self.types.items():
            if match := re.fullmatch(pattern, written.strip(), re.IGNORECASE):
                return match.expand(declared)
        return parse_type(written, self.dialect).sql(self.dialect)

    def describe(self, query: str) -> dict[str, str]:
        """The columns of a query with no rows, each with the type to declare for it. Empty if it has none."""
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(query)
            cursor.fetchall()
            kinds = {name: kind for name, kind, *_ in cursor.description}
        if not all(isinstance(kind, str) for kind in kinds.values()):
            raise JmError("this warehouse's driver does not name the types of a query; give each field a `type`")
        return {name: self.column_type(kind.replace("unknown", "TEXT")) for name, kind in kinds.items()}

    def collations(self, query: str, columns: Sequence[str]) -> list[str | None]:
        """The collations of these columns of a query with no rows. None is what a new column gets by default."""
        return [None] * len(columns)

    def zoned_columns(self, parts: Sequence[str]) -> set[str]:
        """The columns of a raw table, in lower case, whose values depend on the session's time zone."""
        return set()

    def epoch(self, moment: str) -> str:
        """The seconds since 1970 of a time in the session's zone. It is only needed if there are `zoned_columns`."""
        raise NotImplementedError

    def cast(self, value: str, kind: str) -> str:
        """Gives a view's column this type and collation."""
        plain, collation = split_type(kind)
        return f"CAST({value} AS {plain})" + (f" COLLATE {collation}" if collation else "")

    def stored(self, value: str, kind: str) -> str:
        """Converts a value for an insert. A value that does not fit must fail, and never be cut."""
        return f"CAST({value} AS {split_type(kind)[0]})"

    def converted(self, value: str, kind: str) -> str:
        """Converts a value within an expression, to what a column of the type would give back."""
        return self.stored(value, kind)

    def as_text(self, value: str) -> str:
        """Converts a value of any type to a form that can be compared, and given to `checksum`."""
        return f"CAST({value} AS VARCHAR)"

    def as_date(self, value: str) -> str:
        """Converts a value that equals a date written as `2026-03-01` to the type of `ds`."""
        return f"CAST({value} AS DATE)"

    def days_between(self, first: str, last: str) -> str:
        """The number of days from one date to another. It is only needed where the engine is not `atomic`."""
        return f"({last} - {first})"

    def same(self, left: str, right: str) -> str:
        """Equality under which NULL equals NULL, in a form that a join can hash or look up."""
        return f"{left} IS NOT DISTINCT FROM {right}"

    def any_value(self, value: str, kind: str) -> str:
        """An aggregate that gives the one value of a group that is not NULL."""
        return f"ANY_VALUE({value})"

    def checksum(self, values: Sequence[str]) -> str:
        """An aggregate that tells two sets of rows apart, in whatever order they come."""
        raise NotImplementedError

    def quick_checksum(self, columns: Mapping[str, str]) -> str | None:
        """A far cheaper `checksum` of these quoted columns, given with their types, if the engine has one."""
        return None

    def hash(self, text: str) -> str:
        """Hashes a text to an integer of at least 32 bits. Wide copies need it, unless `lists_dates_behind`."""
        raise NotImplementedError

    def hash_key(self, columns: Mapping[str, str]) -> str | None:
        """Hashes a key's quoted columns to one value, if counting those values is quicker than grouping by the key.

        Equal keys must give equal values. A key with NULL in any column must give NULL.
        """
        return None
