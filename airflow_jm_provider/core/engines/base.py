"""What logical tables ask of an engine. The answers here are standard SQL, and an adapter overrides what differs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from copy import copy
from datetime import date
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from airflow_jm_provider.core.engines.dialect import Dialect
from airflow_jm_provider.core.engines.names import by_any_case, with_lower_case
from airflow_jm_provider.core.errors import JmError

#: The column that holds the business date.
DS = "ds"
#: Where there are no transactions, this BIGINT column holds the token of the write that added the row.
WRITE = "jm_write"
#: How long a task waits for its turn.
PATIENCE_SECONDS = 3600

Log = Callable[[str], object]


def quiet(text: str) -> None:
    """A log that shows nothing."""


class ListedDates(NamedTuple):
    """How a query on the rows `n` joins another table on some dates only, and at no cost on the others."""

    #: A condition on `n` for the join.
    on: str | None = None
    #: A condition for the other table's rows.
    rows: str | None = None


class Engine(Dialect):
    """A DB-API connection to a warehouse. Without a connection it only writes SQL.

    `Session` has its members for transactions and locks, and `Dialect` those for values and types. The members here
    are for tables, views, schemas and records. They take the names of our own tables without quotes or a schema.
    """

    #: How a view finds a key's values in the other nodes. With None it groups a union of all nodes.
    lookup: ClassVar[Literal["join", "subquery"] | None] = "join"
    #: A table of several nodes keeps a wide copy once it has this many rows. None means never.
    copies_from_rows: ClassVar[int | None] = None
    #: Whether each write lists its dates as missing from the wide copy. If not, an `atomic` engine replaces the view
    #: within each write, so it must have one writer at a time, and readers must not block it.
    lists_dates_behind: ClassVar[bool] = False
    #: How the types start whose values a `CASE` would turn into others. Such fields are not read through one.
    fragile_types: ClassVar[tuple[str, ...]] = ()
    has_indexes: ClassVar[bool] = True
    #: Whether a unique index finds a repeated key sooner than a query, so that it pays even where no view needs it.
    indexes_every_key: ClassVar[bool] = False
    #: The most dates that one write may hold, and the most entries, one for each field and date, that it may record.
    dates_at_once: ClassVar[int] = 400
    entries_at_once: ClassVar[int] = 10_000
    #: If `upsert` keeps the records that it replaces, the column that sorts them from the oldest to the latest.
    order_column: ClassVar[str | None] = None
    #: Where a column's comment is set: on the view, or on the physical table, whose comments the view shows.
    comments_on: ClassVar[Literal["view", "table"] | None] = "view"
    #: Gives the name of the connection's own schema.
    schema_query: ClassVar[str] = "SELECT current_schema()"
    #: Gives the schema, name and query of every view, whoever made it.
    views_query: ClassVar[str] = "SELECT table_schema, table_name, view_definition FROM information_schema.views"

    def __init__(self, connection: Any = None, log: Log = quiet, patience: int = PATIENCE_SECONDS) -> None:
        """`patience` is how many seconds it waits for its turn."""
        super().__init__(connection, log, patience)
        #: How the names of our two tables of records start.
        self.records = "jm"
        #: Where each logical table's records were found on this connection, by the table's name.
        self.places: dict[str, Any] = {}
        self._schema = ""

    @classmethod
    @contextmanager
    def open(cls, connect: Callable[[], Any], log: Log = quiet, patience: int = PATIENCE_SECONDS) -> Iterator[Engine]:
        """Yields an engine on the connection that `connect` gives, and closes the connection afterwards."""
        with closing(connect()) as connection:
            db = cls(connection, log, patience)
            db.start()
            yield db

    # Our names

    @cached_property
    def home(self) -> str:
        """The connection's own schema."""
        if not (found := self.run(self.schema_query)[0][0]):
            raise JmError("the connection has no current schema; give it one that exists")
        return str(found)

    @property
    def schema(self) -> str:
        """The schema that bare names of our tables and views are in."""
        return self._schema or self.home

    def at(self, schema: str) -> Engine:
        """The same connection and transaction, with our names in another schema. Empty means the connection's own."""
        if not self.connection or (schema or self.home) == self.schema:
            return self
        other = copy(self)
        other._schema = schema
        return other

    def schema_name(self, written: str) -> str:
        """The schema that a document means, as the warehouse lists it."""
        return written.lower()

    def ours(self, name: str) -> str:
        """The quoted name of one of our tables or views, with its schema."""
        return f"{self.quote(self.schema)}.{self.quote(name)}" if self.connection else self.quote(name)

    def in_view(self, name: str) -> str:
        """The name by which a view's query reads one of our tables."""
        return self.ours(name)

    # Tables and views

    def relations(self, names: Collection[str]) -> dict[str, str | None]:
        """Those of these names that exist in our schema, each with its query if it is a view, or else None."""
        listed = self.literals(with_lower_case(names))
        rows = self.run(
            "SELECT t.table_name, v.view_definition FROM information_schema.tables t LEFT JOIN "
            "information_schema.views v ON v.table_schema = t.table_schema AND v.table_name = t.table_name "
            f"AND v.table_catalog = t.table_catalog WHERE t.table_schema = {self.literal(self.schema)} "
            f"AND t.table_catalog = current_catalog AND LOWER(t.table_name) IN ({listed})"
        )
        return by_any_case(names, rows)

    def read_if_present(self, tables: Collection[str], query: str) -> list[tuple[Any, ...]]:
        """The rows of a SELECT, or none unless our schema has all these tables."""
        return self.run(query) if len(self.relations(tables)) == len(tables) else []

    def create_table(self, name: str, columns: Mapping[str, str]) -> None:
        """Creates a physical table with `ds` and these columns, in a way that is quick to read by date."""
        self.run(f"CREATE TABLE {self.ours(name)} ({DS} {self.date_type} NOT NULL, {self.declare(columns)})", True)
        if self.has_indexes:
            self.create_index(name, f"{name}_{DS}", {})

    def declare(self, columns: Mapping[str, str]) -> str:
        """The columns with their types, as `CREATE TABLE` lists them."""
        return ", ".join(f"{self.quote(name)} {kind}" for name, kind in columns.items())

    def create_index(self, table: str, name: str, columns: Mapping[str, str], key: bool = False) -> bool:
        """Indexes `ds` and then the columns of a `key`, or else the columns and then `ds`. Says if it is unique."""
        quoted = [self.quote(column) for column in columns]
        listed = ", ".join([DS, *quoted] if key else [*quoted, DS])
        self.run(f"CREATE {'UNIQUE ' * key}INDEX IF NOT EXISTS {self.index_on(table, name)} ({listed})", True)
        if key:
            self.drop_index(table, f"{table}_{DS}")  # the new one serves for dates too
        return key

    def order_by_key(self, table: str, columns: Mapping[str, str]) -> bool:
        """Stores the rows by `ds` and a key without NULLs, if that beats a unique index. Says whether it did."""
        return False

    def allow_null_keys(self, table: str, index: str, columns: Mapping[str, str]) -> None:
        """If `order_by_key` was done, takes that back, and makes a unique index of this name instead."""

    def index_on(self, table: str, name: str) -> str:
        """The words that name an index and its table in `CREATE INDEX`."""
        return f"{self.quote(name)} ON {self.ours(table)}"

    def drop_index(self, table: str, name: str) -> None:
        """Drops an index of the table, if it exists."""
        self.run(f"DROP INDEX IF EXISTS {self.ours(name)}", True)

    def replace_view(self, name: str, query: str, columns: Mapping[str, str], exists: bool) -> None:
        """Creates or replaces a view, and keeps its grants. Raises `Busy` rather than queue behind a reader."""
        self.run(f"CREATE OR REPLACE VIEW {self.ours(name)} AS {query}", True)

    def comment(self, name: str, comments: Mapping[str, str]) -> None:
        """Sets a view's comments by column, with its own under the empty name. An empty text removes one."""
        for column, text in comments.items():
            on = f"COLUMN {self.ours(name)}.{self.quote(column)}" if column else f"VIEW {self.ours(name)}"
            self.run(f"COMMENT ON {on} IS {self.literal(text) if text else 'NULL'}")

    def drop(self, name: str, view: bool = False) -> None:
        """Drops a table or view, if it exists. Raises `Busy` rather than queue behind a reader."""
        self.run(f"DROP {'VIEW' if view else 'TABLE'} IF EXISTS {self.ours(name)}", True)

    def rename(self, name: str, new: str, columns: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        """Renames a physical table, these of its columns in this order, and those of these indexes that it has."""
        for old, column in columns.items():
            self.run(f"ALTER TABLE {self.ours(name)} RENAME COLUMN {self.quote(old)} TO {self.quote(column)}", True)
        self.run(f"ALTER TABLE {self.ours(name)} RENAME TO {self.quote(new)}", True)

    def rename_view(self, name: str, new: str, columns: Mapping[str, str]) -> None:
        """Renames a view and its columns if the engine can, or else drops it. It is replaced afterwards."""
        if name != new:
            self.drop(name, view=True)

    # Wide copies

    def add_columns(self, name: str, columns: Mapping[str, str]) -> None:
        """Adds columns to a table. Where there are no locks, another task may just have added them."""
        add = f"ADD COLUMN{'' if self.atomic else ' IF NOT EXISTS'}"
        self.alter(name, [f"{add} {self.declare({column: kind})}" for column, kind in columns.items()])

    def drop_columns(self, name: str, columns: Sequence[str]) -> None:
        """Drops columns of a table."""
        self.alter(name, [f"DROP COLUMN {self.quote(column)}" for column in columns])

    def alter(self, name: str, changes: Sequence[str]) -> None:
        """Makes these changes to a table. Raises `Busy` rather than queue behind a reader."""
        for change in changes:
            self.run(f"ALTER TABLE {self.ours(name)} {change}", True)

    def column_names(self, name: str) -> set[str]:
        """The columns that a table has. This and the next three are only needed with `lists_dates_behind`."""
        where = f"table_schema = {self.literal(self.schema)} AND table_name = {self.literal(name)}"
        return {column for (column,) in self.run(f"SELECT column_name FROM information_schema.columns WHERE {where}")}

    def join_listed(self, dates: str) -> ListedDates:
        """Prepares a join on just the dates that this query gives. The query ends in a `WHERE` clause."""
        return ListedDates(on=f"n.{DS} IN ({dates})")

    def unless_listed(self, dates: str, usual: str, otherwise: Callable[[str], str], columns: Collection[str]) -> str:
        """A query for the `usual` rows, and on the dates that the query `dates` gives, for other rows.

        :param otherwise: Gives the query for those, from a condition that it puts on each table that it reads.
        """
        return f"{usual} WHERE {DS} NOT IN ({dates})\nUNION ALL\n{otherwise(f'{DS} IN ({dates})')}"

    def update_joined(self, name: str, days: Collection[date], joins: str, values: Mapping[str, str]) -> str:
        """A statement that sets columns in a table's rows of some dates. `joins` and `values` call the table `n`."""
        raise NotImplementedError

    # Schemas

    def create_scratch(self, schema: str) -> None:
        """Creates a schema for `table try`. From now on this connection writes nowhere else."""
        with self.transaction():
            self.at(schema).create_schema()

    def drop_scratch(self, schema: str) -> None:
        """Drops such a schema with all that is in it. Any connection may do so."""
        with self.transaction():
            self.run(f"DROP SCHEMA IF EXISTS {self.quote(schema)} CASCADE")

    def table_names(self) -> list[str]:
        """The tables and views of our schema."""
        query = f"SELECT table_name FROM information_schema.tables WHERE table_schema = {self.literal(self.schema)}"
        return [name for (name,) in self.run(query)]

    def create_schema(self) -> None:
        """Creates our schema if it is missing. It looks first, since `IF NOT EXISTS` takes a rare privilege too."""
        if not self.run(f"SELECT 1 FROM information_schema.schemata WHERE schema_name = {self.literal(self.schema)}"):
            self.run(f"CREATE SCHEMA IF NOT EXISTS {self.quote(self.schema)}", True)

    def schemas_with(self, table: str) -> list[str]:
        """The schemas that have a table of this name."""
        query = f"SELECT table_schema FROM information_schema.tables WHERE table_name = {self.literal(table)}"
        return sorted({schema for (schema,) in self.run(query)})

    def move_table(self, name: str, columns: Mapping[str, str], schema: str) -> None:
        """Moves a physical table that has these columns to another schema, with its rows and indexes."""
        self.run(f"ALTER TABLE {self.ours(name)} RENAME TO {self.at(schema).ours(name)}", True)

    def move_view(self, name: str, schema: str) -> None:
        """Moves a view with its grants, if the engine can. If not, the caller creates it there and drops it here."""

    # Our records

    def create_records(self, name: str, columns: Mapping[str, str], key: Sequence[str]) -> None:
        """Creates a table of records unless it exists. It holds one record for each `key`."""
        declared = ", ".join(f"{column} {kind} NOT NULL" for column, kind in columns.items())
        self.run(f"CREATE TABLE IF NOT EXISTS {self.ours(name)} ({declared}, PRIMARY KEY ({', '.join(key)}))")

    def upsert(self, name: str, columns: Sequence[str], key: Sequence[str], values: str) -> None:
        """Adds or replaces records, all or none. It locks only these, where a delete could lock other groups' too."""
        updates = ", ".join(f"{column} = excluded.{column}" for column in columns if column not in key)
        self.run(
            f"INSERT INTO {self.ours(name)} VALUES {values} ON CONFLICT ({', '.join(key)}) DO UPDATE SET {updates}"
        )

    def upsert_rows(
        self, name: str, columns: Sequence[str], key: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        """Does an `upsert` of rows of texts, integers and dates."""
        self.upsert(name, columns, key, ", ".join(f"({self.literals(row)})" for row in rows))

    def latest(self, records: str, key: Sequence[str]) -> str:
        """A subquery or table with the last record that was upserted under each key. `records` is already quoted."""
        if not self.order_column:
            return records
        rank = f"row_number() OVER (PARTITION BY {', '.join(key)} ORDER BY {self.order_column} DESC)"
        return f"(SELECT * FROM (SELECT *, {rank} AS jm_rank FROM {records}) AS ranked WHERE jm_rank = 1)"

    def forget(self, name: str, key: Sequence[str], condition: str) -> None:
        """Deletes each record whose latest version meets the condition."""
        self.run(f"DELETE FROM {self.ours(name)} WHERE {condition}")
