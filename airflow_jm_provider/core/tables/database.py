"""A DB-API connection to a warehouse, and the few things that its three dialects do differently."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any
from zlib import crc32

from sqlglot import exp

from airflow_jm_provider.core.errors import JmError

LOCK_WAIT_SECONDS = 3600

_SESSION = {
    "sqlite": [f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}"],
    "postgres": ["SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ COMMITTED"],
    # Under the default level, groups that write different dates would deadlock on gap locks.
    "mysql": ["SET NAMES utf8mb4", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"],
}
_SCHEMA = {"sqlite": "'main'", "postgres": "current_schema()", "mysql": "DATABASE()"}
_RELATIONS = {
    "sqlite": "SELECT name FROM sqlite_master WHERE name IN ({})",
    "postgres": "SELECT relname FROM pg_class WHERE relnamespace = (SELECT oid FROM pg_namespace "
    "WHERE nspname = current_schema()) AND relname IN ({})",
    "mysql": "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name IN ({})",
}


class Database:
    def __init__(self, connection: Any, dialect: str, log: Callable[[str], object] = lambda sql: None) -> None:
        if dialect not in _SESSION:
            raise JmError(f"logical tables run on SQLite, PostgreSQL and MySQL or MariaDB, not on `{dialect}`")
        self.connection, self.dialect, self.log = connection, dialect, log
        for statement in _SESSION[dialect]:
            self.run(statement)
        connection.commit()

    def run(self, statement: str | exp.Expression, logged: bool = False) -> list[tuple[Any, ...]]:
        sql = statement if isinstance(statement, str) else statement.sql(self.dialect, pretty=logged)
        if logged:
            self.log(sql)
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    @property
    def date_type(self) -> str:
        return "TEXT" if self.dialect == "sqlite" else "DATE"

    @cached_property
    def schema(self) -> str:
        """Where our tables and views are."""
        return str(self.run(f"SELECT {_SCHEMA[self.dialect]}")[0][0])

    def quote(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def literals(self, *values: object) -> str:
        return ", ".join(exp.Literal.string(str(value)).sql(self.dialect) for value in values)

    def existing(self, names: Collection[str]) -> set[str]:
        """Which of these tables and views there are."""
        return {row[0] for row in self.run(_RELATIONS[self.dialect].format(self.literals(*names)))}

    @contextmanager
    def transaction(self, lock: str) -> Iterator[None]:
        """One transaction that no other with the same lock overlaps."""
        key = crc32(lock.encode())
        self.connection.commit()
        if self.dialect == "sqlite":
            self.run("BEGIN IMMEDIATE")
        elif self.dialect == "postgres":
            self.run(f"SELECT pg_advisory_xact_lock({key})")
        elif self.run(f"SELECT GET_LOCK('jm_{key}', {LOCK_WAIT_SECONDS})") == [(1,)]:
            self.run("START TRANSACTION")
        else:
            raise TimeoutError(f"another task has held the lock on {lock} for {LOCK_WAIT_SECONDS} s")
        try:
            yield
            self.connection.commit()
        finally:
            self.connection.rollback()
            if self.dialect == "mysql":
                self.run(f"SELECT RELEASE_LOCK('jm_{key}')")
