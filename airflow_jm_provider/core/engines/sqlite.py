"""SQLite: one writer at a time, and types that are only affinities."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any
from zlib import crc32

from airflow_jm_provider.core.engines.base import PATIENCE_SECONDS, Engine
from airflow_jm_provider.core.engines.declarations import split_type
from airflow_jm_provider.core.engines.lexicon import Lexicon
from airflow_jm_provider.core.engines.names import by_any_case, with_lower_case
from airflow_jm_provider.core.errors import JmError

_WAIT = "PRAGMA busy_timeout = {}"
_PRIME = 2**31 - 1
#: How many of these stay distinct under each collation.
_SAMPLES, _COLLATIONS = ("a", "A", "b", "b ", "b  "), {4: "NOCASE", 3: "RTRIM"}


class Sqlite(Engine):
    """The adapter for connections of the type `sqlite`."""

    dialect = "sqlite"
    # It keeps an unused join under an aggregate, but drops an unused subquery.
    lookup = "subquery"
    indexes_every_key = True
    copies_from_rows = 100_000
    comments_on = None
    types = {r"(DECIMAL|NUMERIC)\s*(\(\s*\d+\s*(,\s*0\s*)?\))?": "NUMERIC"}  # REAL would round a long integer
    date_type = "TEXT"
    schema_query = "SELECT 'main'"
    views_query = "SELECT 'main', name, sql FROM sqlite_master WHERE type = 'view'"
    lexicon = Lexicon(name_quotes='"`', opaque=r"\[[^]]*]?", is_complete=sqlite3.complete_statement)
    #: Whether it writes only to an attached scratch database, and so must neither lock nor change its own file.
    _trying = False

    def start(self) -> None:
        self.run(_WAIT.format(self.patience * 1000))

    def prepare_to_write(self) -> None:
        self.connection.create_function("jm_crc", 1, crc32, deterministic=True)
        if self._trying:
            return
        if not self.run("SELECT file FROM pragma_database_list WHERE name = 'main'")[0][0]:
            raise JmError("this SQLite is in memory, and ends with the task; give the connection a file as its host")
        # Under the default journal, one open reader holds up every commit, and with it every new reader.
        self.run(_WAIT.format(100))
        with suppress(sqlite3.OperationalError):  # the file is in use; the next task tries again
            self.run("PRAGMA journal_mode = WAL")
        self.start()

    @classmethod
    def run_script(cls, hook: Any, statements: list[str], verbs: set[str], moment: datetime) -> None:
        # Its driver starts no transaction for DDL, and one that starts by reading cannot wait its turn to write.
        own_way = verbs & {"BEGIN", "VACUUM", "PRAGMA", "ATTACH"}
        hook.run([_WAIT.format(PATIENCE_SECONDS * 1000), *([] if own_way else ["BEGIN IMMEDIATE"]), *statements])

    def begin(self, steady: bool) -> None:
        self.run("BEGIN" if self._trying else "BEGIN IMMEDIATE")

    def is_duplicate(self, error: Exception) -> bool:
        return isinstance(error, sqlite3.IntegrityError)

    def schema_name(self, written: str) -> str:
        """SQLite has no schemas, and a view cannot read another file."""
        return self.home

    def create_schema(self) -> None:
        pass

    def create_scratch(self, schema: str) -> None:
        self.run(f"ATTACH '' AS {self.quote(schema)}")
        self._trying = True

    def drop_scratch(self, schema: str) -> None:
        """The scratch database ended with its connection."""

    def table_names(self) -> list[str]:
        return [name for (name,) in self.run(f"SELECT DISTINCT tbl_name FROM {self.ours('sqlite_master')}")]

    def schemas_with(self, table: str) -> list[str]:
        return []

    def in_view(self, name: str) -> str:
        """A view always reads its own file, and naming `main` would break it wherever the file is attached."""
        return self.quote(name)

    def literal(self, value: object) -> str:
        return super().literal(str(value) if isinstance(value, date) else value)

    def listed(self, names: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
        columns = ", ".join(f"column{n} AS {name}" for n, name in enumerate(names, 1))
        return f"(SELECT {columns} FROM (VALUES {', '.join(f'({self.literals(row)})' for row in rows)}))"

    def describe(self, query: str) -> dict[str, str]:
        """A computed column has no type, and keeps each value as it comes."""
        self.run(f"CREATE TEMPORARY TABLE jm_described AS {query}")
        columns = self.run("SELECT name, type FROM pragma_table_info('jm_described', 'temp')")
        self.run("DROP TABLE temp.jm_described")
        return {name: kind and self.column_type({"NUM": "NUMERIC"}.get(kind, kind)) for name, kind in columns}

    def collations(self, query: str, columns: Sequence[str]) -> list[str | None]:
        """SQLite cannot be asked, but a union tells rows apart by the collation of its first part."""
        samples = "".join(f" UNION SELECT '{sample}'" for sample in _SAMPLES)
        counts = (f"(SELECT COUNT(*) FROM (SELECT {column} FROM jm_probe{samples}))" for column in columns)
        return [_COLLATIONS.get(n) for n in self.run(f"WITH jm_probe AS ({query}) SELECT {', '.join(counts)}")[0]]

    def cast(self, value: str, kind: str) -> str:
        collation = split_type(kind)[1]
        return f"{value} COLLATE {collation}" if collation else value

    def stored(self, value: str, kind: str) -> str:
        return value

    def converted(self, value: str, kind: str) -> str:
        return f"CAST({value} AS REAL)" if kind == "REAL" else value

    def as_text(self, value: str) -> str:
        return value

    def as_date(self, value: str) -> str:
        return f"substr({value}, 1, 10)"

    def same(self, left: str, right: str) -> str:
        return f"{left} IS {right}"

    def any_value(self, value: str, kind: str) -> str:
        return f"MAX({value})"

    def checksum(self, values: Sequence[str]) -> str:
        row = " || ',' || ".join(f"quote({value})" for value in values)
        return f"SUM({self.hash(row)})"

    def hash(self, text: str) -> str:
        return f"jm_crc(CAST({text} AS BLOB))"

    def quick_checksum(self, columns: Mapping[str, str]) -> str | None:
        """Integers need no call into Python. Without the square, a key that rose could hide one that fell."""
        if set(columns.values()) != {"INTEGER"}:
            return None
        mixed = "7919"
        for name in columns:
            stray = f"jm_crc(CAST(quote({name}) AS BLOB))"
            value = f"CASE typeof({name}) WHEN 'integer' THEN {name} % {_PRIME} ELSE {stray} END"
            mixed = f"(({mixed} + {value}) % {_PRIME} * 1583458089 % {_PRIME})"
        return f"SUM({mixed} * {mixed} % 2147483629)"

    def relations(self, names: Collection[str]) -> dict[str, str | None]:
        listed = self.ours("sqlite_master")
        query = f"SELECT name, CASE type WHEN 'view' THEN sql END FROM {listed} WHERE type <> 'trigger'"
        return by_any_case(
            names, self.run(f"{query} AND name COLLATE NOCASE IN ({self.literals(with_lower_case(names))})")
        )

    def index_on(self, table: str, name: str) -> str:
        return f"{self.ours(name)} ON {self.quote(table)}"

    def rename(self, name: str, new: str, columns: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        self.run("PRAGMA writable_schema = ON")  # or any broken view in the file would forbid it
        try:
            super().rename(name, new, columns, indexes)
        finally:
            self.run("PRAGMA writable_schema = OFF")
        named = f"type = 'index' AND name IN ({self.literals(indexes)})"
        for index, statement in self.run(f"SELECT name, sql FROM {self.ours('sqlite_master')} WHERE {named}"):
            self.drop_index(new, index)
            self.run(statement.replace(self.quote(index), self.quote(indexes[index]), 1), True)

    def replace_view(self, name: str, query: str, columns: Mapping[str, str], exists: bool) -> None:
        if exists:
            self.run(f"DROP VIEW {self.ours(name)}")
        self.run(f"CREATE VIEW {self.ours(name)} AS {query}", True)
