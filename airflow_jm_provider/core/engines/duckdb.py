"""DuckDB: a column store in one file, which only one process at a time may have open."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any

from airflow_jm_provider.core.engines.base import PATIENCE_SECONDS, Engine, Log, quiet
from airflow_jm_provider.core.engines.lexicon import DOLLAR_QUOTES, Lexicon
from airflow_jm_provider.core.engines.zones import offset_of, zone_key
from airflow_jm_provider.core.errors import JmError

#: Threads share a process's hold on a file, so they take turns here.
_turns: defaultdict[str | None, RLock] = defaultdict(RLock)
#: How many of these stay distinct under each collation.
_SAMPLES, _COLLATIONS = ("a", "A", "á", "é", "e"), {4: "NOCASE", 3: "NOACCENT", 2: "NOCASE.NOACCENT"}


class Duckdb(Engine):
    """The adapter for connections of the type `duckdb`."""

    dialect = "duckdb"
    has_indexes = False
    insert_gives_count = True
    views_query = "SELECT schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal"
    copies_from_rows = 100_000
    types = {r"DECIMAL|NUMERIC|DEC|NUMBER": "DECIMAL(38, 12)", r"TIMESTAMP": "TIMESTAMP"}
    lexicon = Lexicon(e_strings=True, nested_comments=True, opaque=DOLLAR_QUOTES)

    @classmethod
    @contextmanager
    def open(cls, connect: Callable[[], Any], log: Log = quiet, patience: int = PATIENCE_SECONDS) -> Iterator[Engine]:
        with closing(cls(None, log, patience).patiently(connect)) as connection:
            db = cls(connection, log, patience)
            with _turns[db.path]:
                db.start()
                yield db

    @cached_property
    def path(self) -> str | None:
        """The database's file, or None if it is in memory."""
        query = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
        path: str | None = self.run(query)[0][0]
        return path

    def start(self) -> None:
        """Makes relative paths start at the database's folder, and not at the task's working folder."""
        settings = "SELECT current_setting('file_search_path') <> '' OR current_setting('lock_configuration')"
        if self.path and not self.run(settings)[0][0]:
            self.run(f"SET file_search_path = {self.literal(Path(self.path).absolute().parent)}")

    def prepare_to_write(self) -> None:
        if not self.path:
            raise JmError("this DuckDB is in memory, and ends with the task; give the connection a file as its host")

    def run(self, sql: str, logged: bool = False) -> list[tuple[Any, ...]]:
        """It uses no cursor, since DuckDB's cursors are connections of their own."""
        if logged:
            self.log(sql)
        rows: list[tuple[Any, ...]] = self.connection.execute(sql).fetchall()
        return rows

    @classmethod
    def zone_statement(cls, moment: datetime) -> str:
        return f"SET TimeZone = '{zone_key(moment) or f'GMT{offset_of(moment)}'}'"

    @classmethod
    def run_script(cls, hook: Any, statements: list[str], verbs: set[str], moment: datetime) -> None:
        own_way = verbs & {"BEGIN", "START", "COMMIT", "ATTACH", "DETACH", "CHECKPOINT", "FORCE"}
        with cls.open(hook.get_conn, lambda text: hook.log.info("%s", text)) as db:
            opening = [cls.zone_statement(moment), *([] if own_way else ["BEGIN"])]
            for statement in (*opening, *statements, *([] if own_way else ["COMMIT"])):
                db.log(statement)
                db.connection.execute(statement)

    def is_busy(self, error: Exception) -> bool:
        return any(text in str(error) for text in ("Could not set lock on file", "Unique file handle conflict"))

    def schema_name(self, written: str) -> str:
        """A name matches in any case, but is listed as it was first written."""
        here = f"database_name = current_database() AND LOWER(schema_name) = LOWER({self.literal(written)})"
        return str((self.run(f"SELECT schema_name FROM duckdb_schemas() WHERE {here}") or [(written,)])[0][0])

    def move_table(self, name: str, columns: Mapping[str, str], schema: str) -> None:
        """DuckDB cannot move a table, so it is copied and dropped."""
        there = self.at(schema)
        there.create_table(name, columns)
        self.run(f"INSERT INTO {there.ours(name)} BY NAME SELECT * FROM {self.ours(name)}", True)
        self.drop(name)

    def file(self, path: str) -> str:
        return self.literal(path)

    def describe(self, query: str) -> dict[str, str]:
        columns = self.run(f"DESCRIBE {query}")
        return {name: self.column_type(kind.replace('"NULL"', "TEXT")) for name, kind, *_ in columns}

    def collations(self, query: str, columns: Sequence[str]) -> list[str | None]:
        samples = "".join(f" UNION SELECT '{sample}'" for sample in _SAMPLES)
        counts = (f"(SELECT COUNT(*) FROM (SELECT {column}::VARCHAR FROM jm_probe{samples}))" for column in columns)
        return [_COLLATIONS.get(n) for n in self.run(f"WITH jm_probe AS ({query}) SELECT {', '.join(counts)}")[0]]

    def hash(self, text: str) -> str:
        return f"hash({text})"

    def checksum(self, values: Sequence[str]) -> str:
        return f"SUM(hash({', '.join(values)}))"
