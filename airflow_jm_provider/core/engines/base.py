"""What logical tables ask of an engine. The answers here are standard SQL, and an adapter overrides what differs."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from copy import copy
from datetime import date, datetime
from functools import cached_property
from random import uniform
from typing import Any, ClassVar, Literal, TypeVar

from airflow_jm_provider.core.engines.lexicon import Lexicon
from airflow_jm_provider.core.errors import JmError

DS = "ds"
#: Where there are no transactions, this column holds the token of the write that added the row.
WRITE = "jm_write"
PATIENCE_SECONDS = 3600

Result = TypeVar("Result")
Log = Callable[[str], object]


def quiet(text: str) -> None:
    pass


class Busy(Exception):
    """Someone else is in the way, and the work can be tried again. The message says who."""


class Engine:
    """A DB-API connection to a warehouse. Without a connection it only writes SQL.

    Methods take and give SQL as text. Names of our own tables come bare, and types as `column_type` gave them.
    """

    #: sqlglot's name for its SQL.
    dialect: ClassVar[str]
    #: Whether several statements commit as one. If not, rows are only added, and a last statement publishes them.
    atomic: ClassVar[bool] = True
    #: How a view finds a key's values in the other nodes. None groups a union of all nodes.
    lookup: ClassVar[Literal["join", "subquery"] | None] = "join"
    #: From how many rows on a table of several nodes keeps a wide copy. None for never. An `atomic` engine then
    #: replaces the view within each write, which takes one writer at a time and readers that do not hold it up.
    copies_from_rows: ClassVar[int | None] = None
    has_indexes: ClassVar[bool] = True
    #: Whether a unique index finds a repeated key sooner than a query, so that it pays even where no view needs it.
    indexes_every_key: ClassVar[bool] = False
    #: Whether an aggregate takes `FILTER (WHERE ...)`.
    has_filter: ClassVar[bool] = True
    #: The most dates that one write may hold, and the most entries, one for each field and date, that it may record.
    dates_at_once: ClassVar[int] = 400
    entries_at_once: ClassVar[int] = 10_000
    #: Patterns of written types, with what to declare for each. Others are read as sqlglot reads this dialect.
    types: ClassVar[Mapping[str, str]] = {}
    #: Where a column's comment is set: on the view, or on the physical table, whose comments the view shows.
    comments_on: ClassVar[Literal["view", "table"] | None] = "view"
    date_type: ClassVar[str] = "DATE"
    schema_query: ClassVar[str] = "SELECT current_schema()"
    #: The schema, name and query of every view, whoever made it.
    views_query: ClassVar[str] = "SELECT table_schema, table_name, view_definition FROM information_schema.views"
    #: None if it is not known. Values with quotes or backslashes are then refused in `sql` activities.
    lexicon: ClassVar[Lexicon | None] = None

    def __init__(self, connection: Any = None, log: Log = quiet, patience: int = PATIENCE_SECONDS) -> None:
        """`patience` is how many seconds it waits for its turn."""
        self.connection, self.log, self.patience = connection, log, patience
        #: How the names of our two tables of records start.
        self.records = "jm"
        #: Where each logical table's records were found on this connection, by its name.
        self.places: dict[str, Any] = {}
        self._schema = ""

    # The connection

    @classmethod
    @contextmanager
    def open(cls, connect: Callable[[], Any], log: Log = quiet, patience: int = PATIENCE_SECONDS) -> Iterator[Engine]:
        with closing(connect()) as connection:
            db = cls(connection, log, patience)
            db.start()
            yield db

    def start(self) -> None:
        """Once on a connection, before anything else."""

    def prepare_to_write(self) -> None:
        """Once on a connection, before its first write."""

    def run(self, sql: str, logged: bool = False) -> list[tuple[Any, ...]]:
        if logged:
            self.log(sql)
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    @classmethod
    def zone_statement(cls, moment: datetime) -> str | None:
        """Puts the session in the moment's time zone, at least until the transaction ends."""
        return None

    @classmethod
    def run_script(cls, hook: Any, statements: list[str], verbs: set[str], moment: datetime) -> None:
        """An `sql` activity's, in the moment's zone and in one transaction. `verbs` are their first words."""
        hook.run([*filter(None, [cls.zone_statement(moment)]), *statements])

    def knows_zone(self, moment: datetime) -> bool:
        """Whether `zone_statement` gives all the zone's rules, and not just the moment's offset."""
        return True

    def prepare_to_select(self, own_dialect: bool, joins_ours: bool) -> None:
        """Within the transaction of a write.

        :param own_dialect: The document states a `dialect`.
        :param joins_ours: The query joins tables whose dates may have been written a moment ago.
        """

    def written(self, table: str) -> None:
        """After a new date of the table was committed."""

    # Taking turns

    @contextmanager
    def transaction(self, *locks: str, steady: bool = False) -> Iterator[None]:
        """Raises `Busy` unless it gets all the locks. With `steady`, its statements see the same source rows."""
        self.begin(steady)
        try:
            if held := next((name for name in locks if not self.try_lock(name)), None):
                raise Busy(f"another task, which holds {held}")
            yield
            self.commit()
        except BaseException:
            self.rollback()
            raise

    def begin(self, steady: bool) -> None:
        self.run("BEGIN")

    def commit(self) -> None:
        self.connection.commit()

    def rollback(self) -> None:
        self.connection.rollback()

    def try_lock(self, name: str) -> bool:
        """Holds it until the transaction ends. An engine with one writer at a time needs no locks."""
        return True

    def try_lock_dates(self, name: str, days: Collection[date]) -> bool:
        """The lock of that name on each of the dates. It may take the dates between them too."""
        return all(self.try_lock(f"{name} on {day}") for day in days)

    def lock(self, name: str) -> None:
        for _ in self._pauses(f"the lock on {name}"):
            if self.try_lock(name):
                return

    def is_busy(self, error: Exception) -> bool:
        """Whether the driver's error only means that another session was in the way."""
        return False

    def is_duplicate(self, error: Exception) -> bool:
        """Whether the driver's error comes from a unique index."""
        return False

    def patiently(self, work: Callable[[], Result]) -> Result:
        """Does the work again for as long as someone else is in the way."""
        said, started = "", time.monotonic()
        for _ in self._pauses("its turn in the warehouse"):
            try:
                return work()
            except Exception as error:
                if not isinstance(error, Busy) and not self.is_busy(error):
                    raise
                if said != str(error) and time.monotonic() - started > 0.4:
                    self.log(f"Waiting for {error if isinstance(error, Busy) else f'another session ({error})'}")
                    said = str(error)
        raise AssertionError

    def _pauses(self, what: str) -> Iterator[None]:
        """The turns of a wait. They come less often as it goes on, and more often for the less patient."""
        started = time.monotonic()
        while (waited := time.monotonic() - started) < self.patience:
            yield
            time.sleep(uniform(0.5, 1) * min(0.02 + waited / 5, self.patience / 1200))
        raise TimeoutError(f"gave up after waiting {self.patience} s for {what}")

    # Names and values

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

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def fold(self, name: str) -> str:
        """The name that is meant when this is written without quotes."""
        return name

    def ours(self, name: str) -> str:
        """One of our tables or views, with its schema."""
        return f"{self.quote(self.schema)}.{self.quote(name)}" if self.connection else self.quote(name)

    def in_view(self, name: str) -> str:
        """The same, within a view's query."""
        return self.ours(name)

    def file(self, path: str) -> str:
        raise JmError(f"`{path}` is a file, and this warehouse reads only tables; load it into one first")

    def literal(self, value: object) -> str:
        if isinstance(value, date):
            return f"DATE '{value}'"
        return str(value) if isinstance(value, int) else "'" + str(value).replace("'", "''") + "'"

    def literals(self, values: Collection[object]) -> str:
        return ", ".join(map(self.literal, values))

    def listed(self, names: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
        """For a `FROM`, without an alias: these rows, of which there is at least one."""
        values = ", ".join(f"({self.literals(row)})" for row in rows)
        return f"(SELECT * FROM (VALUES {values}) AS v ({', '.join(names)}))"

    def pack(self, selects: Sequence[str]) -> list[Sequence[str]]:
        """The selects of one write, in groups that each become one statement."""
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
        """Of these columns of a query with no rows. None is what a new column gets by default."""
        return [None] * len(columns)

    def zoned_columns(self, parts: Sequence[str]) -> set[str]:
        """The columns of a raw table, in lower case, whose values depend on the session's time zone."""
        return set()

    def epoch(self, moment: str) -> str:
        """The seconds since 1970 of a time in the session's zone. Only asked if there are `zoned_columns`."""
        raise NotImplementedError

    def cast(self, value: str, kind: str) -> str:
        """For a view's column."""
        plain, collation = split_type(kind)
        return f"CAST({value} AS {plain})" + (f" COLLATE {collation}" if collation else "")

    def stored(self, value: str, kind: str) -> str:
        """For an insert. A value that does not fit must fail, and never be cut."""
        return f"CAST({value} AS {split_type(kind)[0]})"

    def converted(self, value: str, kind: str) -> str:
        """Within an expression: the value as a column of the type would give it back."""
        return self.stored(value, kind)

    def as_text(self, value: str) -> str:
        return f"CAST({value} AS VARCHAR)"

    def as_date(self, value: str) -> str:
        """For `ds`, from a value that equals a date written as `2026-03-01`."""
        return f"CAST({value} AS DATE)"

    def same(self, left: str, right: str) -> str:
        """Equality under which NULL equals NULL, in a form that a join can hash or look up."""
        return f"{left} IS NOT DISTINCT FROM {right}"

    def any_value(self, value: str, kind: str) -> str:
        """An aggregate: the one value of a group that is not NULL."""
        return f"ANY_VALUE({value})"

    def checksum(self, values: Sequence[str]) -> str:
        """An aggregate that tells two sets of rows apart, in whatever order they come."""
        raise NotImplementedError

    def quick_checksum(self, columns: Mapping[str, str]) -> str | None:
        """Another such aggregate for these quoted columns with their types, if there is one that costs far less."""
        return None

    def hash(self, text: str) -> str:
        """An integer of at least 32 bits. Only asked if there is `copies_from_rows`."""
        raise NotImplementedError

    # Tables and views

    def relations(self, names: Collection[str]) -> dict[str, str | None]:
        """What there is under these names in our schema: a view's query, or None for anything else."""
        rows = self.run(
            "SELECT t.table_name, v.view_definition FROM information_schema.tables t LEFT JOIN "
            "information_schema.views v ON v.table_schema = t.table_schema AND v.table_name = t.table_name "
            f"AND v.table_catalog = t.table_catalog WHERE t.table_schema = {self.literal(self.schema)} "
            f"AND t.table_catalog = current_catalog AND LOWER(t.table_name) IN ({self.literals(lowered(names))})"
        )
        return by_any_case(names, rows)

    def create_table(self, name: str, columns: Mapping[str, str]) -> None:
        """A node's physical table: `ds` and these columns, quick to read by date."""
        self.run(f"CREATE TABLE {self.ours(name)} ({DS} {self.date_type} NOT NULL, {self.declare(columns)})", True)
        if self.has_indexes:
            self.create_index(name, f"{name}_{DS}", {})

    def add_columns(self, name: str, columns: Mapping[str, str]) -> None:
        """To a wide copy. Where there are no locks, another task may just have added them."""
        add = f"ALTER TABLE {self.ours(name)} ADD COLUMN{'' if self.atomic else ' IF NOT EXISTS'}"
        for column, kind in columns.items():
            self.run(f"{add} {self.declare({column: kind})}", True)

    def declare(self, columns: Mapping[str, str]) -> str:
        return ", ".join(f"{self.quote(name)} {kind}" for name, kind in columns.items())

    def create_index(self, table: str, name: str, columns: Mapping[str, str], key: bool = False) -> bool:
        """On `ds` and the columns of the `key`, or else on the columns and `ds`. Returns whether it is unique."""
        quoted = [self.quote(column) for column in columns]
        listed = ", ".join([DS, *quoted] if key else [*quoted, DS])
        self.run(f"CREATE {'UNIQUE ' * key}INDEX IF NOT EXISTS {self.index_on(table, name)} ({listed})", True)
        if key:
            self.drop_index(table, f"{table}_{DS}")  # the new one serves for dates too
        return key

    def index_on(self, table: str, name: str) -> str:
        return f"{self.quote(name)} ON {self.ours(table)}"

    def drop_index(self, table: str, name: str) -> None:
        self.run(f"DROP INDEX IF EXISTS {self.ours(name)}", True)

    def replace_view(self, name: str, query: str, columns: Mapping[str, str], exists: bool) -> None:
        """Keeps what was granted on it. Raises `Busy` rather than queue behind a reader."""
        self.run(f"CREATE OR REPLACE VIEW {self.ours(name)} AS {query}", True)

    def comment(self, name: str, comments: Mapping[str, str]) -> None:
        """By column, and under the empty name on the whole view. An empty text removes the comment."""
        for column, text in comments.items():
            on = f"COLUMN {self.ours(name)}.{self.quote(column)}" if column else f"VIEW {self.ours(name)}"
            self.run(f"COMMENT ON {on} IS {self.literal(text) if text else 'NULL'}")

    def drop(self, name: str, view: bool = False) -> None:
        """Raises `Busy` rather than queue behind a reader."""
        self.run(f"DROP {'VIEW' if view else 'TABLE'} IF EXISTS {self.ours(name)}", True)

    def rename(self, name: str, new: str, columns: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        """A physical table, these of its columns in this order, and those of these indexes that it has."""
        for old, column in columns.items():
            self.run(f"ALTER TABLE {self.ours(name)} RENAME COLUMN {self.quote(old)} TO {self.quote(column)}", True)
        self.run(f"ALTER TABLE {self.ours(name)} RENAME TO {self.quote(new)}", True)

    def rename_view(self, name: str, new: str, columns: Mapping[str, str]) -> None:
        """With those of these columns that it has, if the engine can. Either way it is replaced afterwards."""
        if name != new:
            self.drop(name, view=True)

    # Schemas

    def create_scratch(self, schema: str) -> None:
        """A schema to try things in. From now on this connection writes nowhere else."""
        with self.transaction():
            self.at(schema).create_schema()

    def drop_scratch(self, schema: str) -> None:
        """With all that is in it, from any connection."""
        with self.transaction():
            self.run(f"DROP SCHEMA IF EXISTS {self.quote(schema)} CASCADE")

    def table_names(self) -> list[str]:
        """The tables and views of our schema."""
        query = f"SELECT table_name FROM information_schema.tables WHERE table_schema = {self.literal(self.schema)}"
        return [name for (name,) in self.run(query)]

    def create_schema(self) -> None:
        """Unless it is there. Even `IF NOT EXISTS` takes a privilege that few users have."""
        if not self.run(f"SELECT 1 FROM information_schema.schemata WHERE schema_name = {self.literal(self.schema)}"):
            self.run(f"CREATE SCHEMA IF NOT EXISTS {self.quote(self.schema)}", True)

    def schemas_with(self, table: str) -> list[str]:
        """The schemas that have a table of this name."""
        query = f"SELECT table_schema FROM information_schema.tables WHERE table_name = {self.literal(table)}"
        return sorted({schema for (schema,) in self.run(query)})

    def move_table(self, name: str, columns: Mapping[str, str], schema: str) -> None:
        """A physical table with these columns, its rows and its indexes."""
        self.run(f"ALTER TABLE {self.ours(name)} RENAME TO {self.at(schema).ours(name)}", True)

    def move_view(self, name: str, schema: str) -> None:
        """With what was granted on it, if the engine can. A view that stays is made anew there, and dropped here."""

    # Our records

    def create_records(self, name: str, columns: Mapping[str, str], key: Sequence[str]) -> None:
        declared = ", ".join(f"{column} {kind} NOT NULL" for column, kind in columns.items())
        self.run(f"CREATE TABLE IF NOT EXISTS {self.ours(name)} ({declared}, PRIMARY KEY ({', '.join(key)}))")

    def upsert(self, name: str, columns: Sequence[str], key: Sequence[str], values: str) -> None:
        """All the rows or none. It locks only them, where a delete could lock those of other groups."""
        updates = ", ".join(f"{column} = excluded.{column}" for column in columns if column not in key)
        self.run(
            f"INSERT INTO {self.ours(name)} VALUES {values} ON CONFLICT ({', '.join(key)}) DO UPDATE SET {updates}"
        )

    def upsert_rows(
        self, name: str, columns: Sequence[str], key: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        """The same, from texts, integers and dates."""
        self.upsert(name, columns, key, ", ".join(f"({self.literals(row)})" for row in rows))

    def latest(self, records: str, key: Sequence[str]) -> str:
        """For a `FROM`: the last record that was upserted under each key. `records` is already quoted."""
        return records

    def forget(self, name: str, key: Sequence[str], condition: str) -> None:
        self.run(f"DELETE FROM {self.ours(name)} WHERE {condition}")


def split_type(kind: str) -> tuple[str, str | None]:
    """A column's type, and its collation if it has one of its own."""
    plain, _, collation = kind.partition(" COLLATE ")
    return plain, collation or None


def is_text(kind: str) -> bool:
    return bool(re.fullmatch(r"\w*(CHAR|TEXT)(\(\d+\))?", split_type(kind)[0]))


def lowered(names: Collection[str]) -> set[str]:
    return {form for name in names for form in (name, name.lower())}


def by_any_case(names: Collection[str], rows: Sequence[tuple[Any, ...]]) -> dict[str, str | None]:
    """For an engine on which `T` and `t` are one name."""
    found = {name.lower(): query for name, query in rows}
    return {name: found[name.lower()] for name in names if name.lower() in found}


def offset_of(moment: datetime) -> str:
    return re.sub(r"(\d\d)$", r":\1", moment.strftime("%z")[:5])


def zone_key(moment: datetime) -> str | None:
    """The name of the moment's zone; None for a fixed offset."""
    return getattr(moment.tzinfo, "key", None)
