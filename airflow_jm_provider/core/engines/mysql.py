"""MySQL and MariaDB: DDL that commits at once, named locks, and modes that decide what SQL means."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime
from hashlib import sha256
from typing import NamedTuple

from airflow_jm_provider.core.engines.base import DS, Engine, ListedDates
from airflow_jm_provider.core.engines.declarations import is_text, split_type
from airflow_jm_provider.core.engines.lexicon import Lexicon
from airflow_jm_provider.core.engines.waiting import Busy
from airflow_jm_provider.core.engines.zones import offset_of, zone_key
from airflow_jm_provider.core.errors import JmError, short_list

_NO_LOCK, _DEADLOCK, _DUPLICATE, _DENIED, _NULL = 1205, 1213, 1062, 1044, 1048
#: Characters of a text column in an index, and how many of them all its columns may have.
_PREFIX, _INDEX_CHARACTERS = 100, 700
_COMMENT_CHARACTERS = 1024
_HOLDERS = """
SELECT id, user FROM information_schema.innodb_trx JOIN information_schema.processlist ON id = trx_mysql_thread_id
WHERE id <> CONNECTION_ID() ORDER BY trx_started"""


class _Column(NamedTuple):
    name: str
    kind: str
    collation: str | None
    nullable: bool
    comment: str


class Mysql(Engine):
    """The adapter for connections of the type `mysql`."""

    dialect = "mysql"
    has_filter = False
    comments_on = "table"
    copies_from_rows, lists_dates_behind = 100_000, True
    fragile_types = ("ENUM", "SET", "BIT")
    types = {
        r"DECIMAL|NUMERIC|DEC|NUMBER": "DECIMAL(65, 30)",  # its own default has no fraction
        r"INT8": "BIGINT",
        r"REAL": "DOUBLE",
        r"BYTEA": "LONGBLOB",
        r"TIMESTAMP\s*(\(\d\))?": r"DATETIME\1",  # its own TIMESTAMP holds only 1970 to 2038
    }
    schema_query = "SELECT DATABASE()"
    lexicon = Lexicon(
        string_quotes="'\"",
        name_quotes="`",
        backslash=True,
        backslash_query="SELECT FIND_IN_SET('NO_BACKSLASH_ESCAPES', @@sql_mode) = 0",
        line_comment=r"(?:#|--(?=\s|\Z))[^\n]*",
        opaque=r"/\*M?!.*?(?:\*/|\Z)",
        bodies="blocks",
        delimiter_lines=True,
    )
    _modes: frozenset[str] = frozenset()

    def start(self) -> None:
        self._locks: list[str] = []  # one list for the connection, in whichever schema it works
        self.run("SET NAMES utf8mb4")
        self._modes = frozenset(filter(None, self.run("SELECT @@sql_mode")[0][0].split(",")))

    @classmethod
    def zone_statement(cls, moment: datetime) -> str:
        return f"SET time_zone = IF({_knows(moment)}, '{zone_key(moment)}', '{offset_of(moment)}')"

    def knows_zone(self, moment: datetime) -> bool:
        offsets = {moment.replace(month=month, day=1).utcoffset() for month in range(1, 13)}
        return len(offsets) == 1 or bool(self.run(f"SELECT {_knows(moment)}")[0][0])

    def prepare_to_select(self, own_dialect: bool, joins_ours: bool) -> None:
        # A value that does not fit fails. A division by zero stays NULL, as it is in a plain query.
        modes = self._modes - {"ERROR_FOR_DIVISION_BY_ZERO", "TRADITIONAL"} | {"STRICT_ALL_TABLES"}
        self.run(f"SET sql_mode = '{','.join(sorted(modes if own_dialect else modes | {'PIPES_AS_CONCAT'}))}'")

    def begin(self, steady: bool) -> None:
        self.connection.commit()
        # Under its default level, groups that write different dates would deadlock on gap locks.
        self.run(f"SET SESSION TRANSACTION ISOLATION LEVEL {'REPEATABLE READ' if steady else 'READ COMMITTED'}")
        self.run("START TRANSACTION")

    def commit(self) -> None:
        super().commit()
        self._release()

    def rollback(self) -> None:
        super().rollback()
        self._release()

    def try_lock(self, name: str) -> bool:
        return self._try_locks([name])

    def try_lock_dates(self, name: str, days: Collection[date]) -> bool:
        return self._try_locks([f"{name} on {day}" for day in days])

    def _try_locks(self, names: Sequence[str]) -> bool:
        keys = [f"'jm_{sha256(f'{self.schema} {name}'.encode()).hexdigest()[:32]}'" for name in names]
        got = self.run(f"SELECT {', '.join(f'GET_LOCK({key}, 0)' for key in keys)}")[0]
        self._locks.extend(key for key, held in zip(keys, got, strict=True) if held)
        return all(got)

    def _release(self) -> None:
        if self._locks:
            self.run(f"DO {', '.join(f'RELEASE_LOCK({key})' for key in self._locks)}")
        self._locks.clear()

    def is_busy(self, error: Exception) -> bool:
        return error.args[:1] in ((_NO_LOCK,), (_DEADLOCK,))

    def is_duplicate(self, error: Exception) -> bool:
        return error.args[:1] == (_DUPLICATE,)

    def is_null_key(self, error: Exception) -> bool:
        return error.args[:1] == (_NULL,)

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def schema_name(self, written: str) -> str:
        return written

    def literal(self, value: object) -> str:
        text = super().literal(value)
        return text if "NO_BACKSLASH_ESCAPES" in self._modes else text.replace("\\", "\\\\")

    def listed(self, names: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
        first = ", ".join(f"{self.literal(value)} AS {name}" for name, value in zip(names, rows[0], strict=True))
        return f"(SELECT {' UNION ALL SELECT '.join([first, *map(self.literals, rows[1:])])})"

    def describe(self, query: str) -> dict[str, str]:
        """Asks a temporary table, since the drivers do not tell a text from bytes."""
        try:
            self.run(f"CREATE TEMPORARY TABLE jm_described AS {query}")
        except Exception as error:
            if error.args[:1] != (_DENIED,):
                raise
            raise JmError(
                "finding the types of a query takes the privilege CREATE TEMPORARY TABLES; grant it to the "
                "connection's user, or give each field a `type`"
            ) from None
        columns = self.run("SHOW COLUMNS FROM jm_described")
        self.run("DROP TEMPORARY TABLE jm_described")
        plain = ((name, re.sub(r"(?<=int)\(\d+\)|(?<=double)\(.*\)| /\*.*", "", kind)) for name, kind, *_ in columns)
        return {name: self.column_type(kind.replace("binary(0)", "text")) for name, kind in plain}

    def collations(self, query: str, columns: Sequence[str]) -> list[str | None]:
        asked = ", ".join(f"COLLATION(MAX({column})), COERCIBILITY(MAX({column}))" for column in columns)
        default, *found = self.run(f"SELECT @@collation_database, {asked} FROM ({query}) AS probe")[0]
        session = self.run("SELECT @@collation_connection")[0][0]  # what a literal has, which says nothing of the data
        return [
            None if name in (default, "binary") or (name == session and weak > 2) else name
            for name, weak in zip(found[::2], found[1::2], strict=True)
        ]

    def zoned_columns(self, parts: Sequence[str]) -> set[str]:
        schema, table = (self.home, *parts)[-2:]
        rows = self.run(
            "SELECT column_name FROM information_schema.columns WHERE data_type = 'timestamp' "
            f"AND table_schema = {self.literal(schema)} AND table_name = {self.literal(table)}"
        )
        return {name.lower() for (name,) in rows}

    def epoch(self, moment: str) -> str:
        return f"UNIX_TIMESTAMP({moment})"

    def cast(self, value: str, kind: str) -> str:
        """Sets only the collation, since a union finds its types by itself."""
        collation = split_type(kind)[1]
        return f"CONVERT({value} USING {collation.partition('_')[0]}) COLLATE {collation}" if collation else value

    def stored(self, value: str, kind: str) -> str:
        return value

    def converted(self, value: str, kind: str) -> str:
        if re.fullmatch(r"(TINY|SMALL|MEDIUM|BIG)?INT", kind):
            return f"CAST(ROUND({value}) AS SIGNED)"
        return f"CAST({value} AS {kind})" if re.fullmatch(r"DOUBLE|(DECIMAL|DATE|DATETIME)(\(.*\))?", kind) else value

    def as_text(self, value: str) -> str:
        return f"CAST({value} AS BINARY)"

    def same(self, left: str, right: str) -> str:
        return f"{left} <=> {right}"

    def any_value(self, value: str, kind: str) -> str:
        return f"MAX({value})"

    def checksum(self, values: Sequence[str]) -> str:
        return f"SUM(CRC32(CONCAT_WS(',', {', '.join(f'QUOTE({self.as_text(value)})' for value in values)})))"

    def relations(self, names: Collection[str]) -> dict[str, str | None]:
        """Whether `T` and `t` are one name depends on the server, so each is looked up as a statement would."""
        found: dict[str, str | None] = {}
        for name in names:
            where = f"WHERE table_schema = {self.literal(self.schema)} AND table_name = {self.literal(name)}"
            for (kind,) in self.run(f"SELECT table_type FROM information_schema.tables {where}"):
                query = f"SELECT view_definition FROM information_schema.views {where}"
                found[name] = self.run(query)[0][0] if kind == "VIEW" else None
        return found

    def create_table(self, name: str, columns: Mapping[str, str]) -> None:
        # Some servers demand a primary key, and a table's own may hold NULL. AUTO_INCREMENT would queue the groups.
        self.run(
            f"CREATE TABLE {self.ours(name)} ({DS} DATE NOT NULL, {self.declare(columns)}, "
            f"jm_row BIGINT UNSIGNED NOT NULL DEFAULT (UUID_SHORT()), PRIMARY KEY ({DS}, jm_row)) ENGINE = InnoDB "
            # That of the connection's database, which is what `collations` takes for the default.
            f"COLLATE = {self.run('SELECT @@collation_database')[0][0]}",
            True,
        )

    def create_index(self, table: str, name: str, columns: Mapping[str, str], key: bool = False) -> bool:
        """A long text is indexed by its start, and then the index cannot be unique."""
        lengths = _lengths(columns)
        whole = sum(lengths.values()) <= _INDEX_CHARACTERS
        quoted = [self.quote(c) + ("" if whole or lengths.get(c, 0) <= _PREFIX else f"({_PREFIX})") for c in columns]
        if not self._has_index(table, name):
            listed = ", ".join([DS, *quoted] if key else [*quoted, DS])
            with self._without_queueing(table):
                self.run(f"CREATE {'UNIQUE ' * (key and whole)}INDEX {self.index_on(table, name)} ({listed})", True)
        return key and whole

    def order_by_key(self, table: str, columns: Mapping[str, str]) -> bool:
        """InnoDB writes a row under its primary key in less than half the time that a second index takes."""
        if sum(_lengths(columns).values()) > _INDEX_CHARACTERS or "jm_row" not in self.column_names(table):
            return False  # without `jm_row`, which format 1 lacks, there would be no way back
        self.prepare_to_select(own_dialect=False, joins_ours=False)  # a lax mode would turn a NULL into 0
        self.alter(table, ["DROP PRIMARY KEY", f"ADD PRIMARY KEY ({DS}, {', '.join(map(self.quote, columns))})"])
        return True

    def allow_null_keys(self, table: str, index: str, columns: Mapping[str, str]) -> None:
        if strict := [own for own in self._columns(table) if own.name in columns and not own.nullable]:
            self.create_index(table, index, columns, key=True)
            changes = [self._modify(own._replace(nullable=True)) for own in strict]
            self.alter(table, ["DROP PRIMARY KEY", f"ADD PRIMARY KEY ({DS}, jm_row)", *changes])

    def drop_index(self, table: str, name: str) -> None:
        if self._has_index(table, name):
            with self._without_queueing(table):
                self.run(f"DROP INDEX {self.index_on(table, name)}", True)

    def _has_index(self, table: str, name: str) -> bool:
        return bool(self.run(f"SHOW INDEX FROM {self.ours(table)} WHERE Key_name = {self.literal(name)}"))

    def alter(self, name: str, changes: Sequence[str]) -> None:
        """Makes all changes in one statement, since each may rebuild the table."""
        if changes:
            with self._without_queueing(name):
                self.run(f"ALTER TABLE {self.ours(name)} {', '.join(changes)}", True)

    def join_listed(self, dates: str) -> ListedDates:
        """The span is found once, and spares most rows the lookup. An `IN` would be tested only after the join."""
        first, last = (f"(SELECT {end}({DS}) FROM ({dates}) AS listed)" for end in ("MIN", "MAX"))
        return ListedDates(on=f"n.{DS} BETWEEN {first} AND {last} AND ({dates} AND {DS} = n.{DS}) IS NOT NULL")

    def update_joined(self, name: str, days: Collection[date], joins: str, values: Mapping[str, str]) -> str:
        changes = ", ".join(f"n.{self.quote(column)} = {value}" for column, value in values.items())
        return f"UPDATE {self.ours(name)} AS n\n{joins}\nSET {changes} WHERE n.{DS} IN ({self.literals(days)})"

    def replace_view(self, name: str, query: str, columns: Mapping[str, str], exists: bool) -> None:
        with self._without_queueing(name):
            super().replace_view(name, query, columns, exists)

    def comment(self, name: str, comments: Mapping[str, str]) -> None:
        columns = self._columns(name)
        wanted = [own._replace(comment=comments.get(own.name, own.comment)[:_COMMENT_CHARACTERS]) for own in columns]
        self.alter(name, [self._modify(new) for new, old in zip(wanted, columns, strict=True) if new != old])

    def _columns(self, table: str) -> list[_Column]:
        rows = self.run(
            "SELECT column_name, column_type, collation_name, is_nullable = 'YES', column_comment "
            "FROM information_schema.columns "
            f"WHERE table_schema = {self.literal(self.schema)} AND table_name = {self.literal(table)}"
        )
        return [_Column(*row) for row in rows]

    def _modify(self, column: _Column) -> str:
        """To change any part of a column's definition, all of it must be repeated."""
        kind = column.kind + (f" COLLATE {column.collation}" if column.collation else "")
        null = "NULL" if column.nullable else "NOT NULL"
        return f"MODIFY {self.quote(column.name)} {kind} {null} COMMENT {self.literal(column.comment)}"

    def drop(self, name: str, view: bool = False) -> None:
        with self._without_queueing(name):
            super().drop(name, view)

    def rename(self, name: str, new: str, columns: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        """Makes all changes in one statement, since each statement commits."""
        had = {old: index for old, index in indexes.items() if self._has_index(name, old)}
        changes = [
            f"RENAME {kind} {self.quote(old)} TO {self.quote(now)}"
            for kind, names in (("COLUMN", columns), ("INDEX", had))
            for old, now in names.items()
        ]
        self.alter(name, [*changes, f"RENAME TO {self.ours(new)}"])

    def drop_scratch(self, schema: str) -> None:
        self.run(f"DROP SCHEMA IF EXISTS {self.quote(schema)}")

    def move_table(self, name: str, columns: Mapping[str, str], schema: str) -> None:
        with self._without_queueing(name):
            super().move_table(name, columns, schema)

    @contextmanager
    def _without_queueing(self, name: str) -> Iterator[None]:
        """Gives up on a lock quickly, since new readers would queue behind DDL that waits for an old one."""
        self.run("SET lock_wait_timeout = 1")
        try:
            yield
        except Exception as error:
            if not self.is_busy(error):
                raise
            sessions = ""
            with suppress(type(error)):  # it takes the PROCESS privilege
                sessions = short_list((f"session {n} of the user {user}" for n, user in self.run(_HOLDERS)), 3)
            raise Busy(f"an open transaction that uses `{name}` (open now: {sessions or 'not known'})") from None
        finally:
            self.run("SET lock_wait_timeout = DEFAULT")

    def create_records(self, name: str, columns: Mapping[str, str], key: Sequence[str]) -> None:
        declared = ", ".join(f"{c} {'LONGTEXT' if kind == 'TEXT' else kind} NOT NULL" for c, kind in columns.items())
        self.run(
            f"CREATE TABLE IF NOT EXISTS {self.ours(name)} ({declared}, PRIMARY KEY ({', '.join(key)})) "
            "ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
        )

    def upsert(self, name: str, columns: Sequence[str], key: Sequence[str], values: str) -> None:
        updates = ", ".join(f"{column} = VALUES({column})" for column in columns if column not in key)
        self.run(f"INSERT INTO {self.ours(name)} VALUES {values} ON DUPLICATE KEY UPDATE {updates}")


def _knows(moment: datetime) -> str:
    """A condition that the server knows the zone's name, which it does only if its time zone tables were loaded."""
    return f"CONVERT_TZ('2000-01-01', '+00:00', '{zone_key(moment)}') IS NOT NULL"


def _lengths(columns: Mapping[str, str]) -> dict[str, int]:
    """How many characters each text column may have."""
    return {name: _length(kind) for name, kind in columns.items() if is_text(kind) or "BLOB" in kind}


def _length(kind: str) -> int:
    return int(match[1]) if (match := re.match(r"\w*CHAR\((\d+)\)", kind)) else _INDEX_CHARACTERS + 1
