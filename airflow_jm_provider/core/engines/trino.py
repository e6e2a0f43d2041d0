"""Trino on an Iceberg catalog: no transactions and no locks, so rows and records are only ever added."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from typing import Any
from uuid import uuid4

from airflow_jm_provider.core.engines.base import DS, WRITE, Busy, Engine, offset_of, zone_key
from airflow_jm_provider.core.engines.lexicon import Lexicon
from airflow_jm_provider.core.errors import JmError

#: Another writer committed first, and this statement changed nothing. Each kind of catalog says so in its own way.
_CONFLICT = re.compile(r"CONCURRENT_MODIFICATION|TRANSACTION_CONFLICT|CommitFailedException|Found (new )?conflicting")
#: Each of these words can cost a query two stages. By default it may have 150, and a million characters.
_SHUFFLE = re.compile(r"\b(JOIN|GROUP|DISTINCT|UNION|OVER|EXISTS|EXCEPT|INTERSECT)\b", re.IGNORECASE)
_STAGES, _CHARACTERS = 120, 500_000


class Trino(Engine):
    dialect = "trino"
    atomic = False
    lookup = None
    has_indexes = False
    copies_from_rows = 500_000
    # A writer keeps at most 100 partitions open, and a statement has at most a million characters.
    dates_at_once, entries_at_once = 96, 1200
    # As Iceberg stores them.
    types = {
        r"(N?(VAR)?CHAR|TEXT|STRING)\s*(\(\s*\d+\s*\))?": "VARCHAR",
        r"TINYINT|SMALLINT": "INTEGER",
        r"INT8": "BIGINT",
        r"FLOAT": "DOUBLE",
        r"DECIMAL|NUMERIC|DEC|NUMBER": "DECIMAL(38, 12)",  # its own default has no fraction
        r"(TIMESTAMP|DATETIME)\s*(\(\d\))?": "TIMESTAMP(6)",
        r"TIMESTAMPTZ|TIMESTAMP\s*(\(\d\))?\s*WITH TIME ZONE": "TIMESTAMP(6) WITH TIME ZONE",
        r"TIME\s*(\(\d\))?": "TIME(6)",
    }
    schema_query = "SELECT current_schema"
    lexicon = Lexicon(bodies="blocks")

    def prepare_to_write(self) -> None:
        query = "SELECT catalog_name, connector_name FROM system.metadata.catalogs WHERE catalog_name = current_catalog"
        for catalog, connector in self.run(query) or [(self.connection.catalog, None)]:
            if connector != "iceberg":
                raise JmError(f"`{catalog}` is not an Iceberg catalog; name one as `catalog` in the connection's extra")

    @classmethod
    def zone_statement(cls, moment: datetime) -> str:
        return f"SET TIME ZONE '{zone_key(moment) or offset_of(moment)}'"

    def run(self, sql: str, logged: bool = False) -> list[tuple[Any, ...]]:
        """Each statement commits by itself, so one that lost a race to commit simply runs again."""
        if logged:
            self.log(sql)
        return self.patiently(partial(super().run, sql))

    @classmethod
    def run_script(cls, hook: Any, statements: list[str], verbs: set[str], moment: datetime) -> None:
        with cls.open(hook.get_conn, lambda text: hook.log.info("%s", text)) as db:
            for statement in (cls.zone_statement(moment), *statements):
                db.run(statement, logged=True)

    @contextmanager
    def transaction(self, *locks: str, steady: bool = False) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not locks or "ALREADY_EXISTS" not in str(getattr(error, "error_name", "")):
                raise
            raise Busy("another task, which is making the same table or view") from None

    def is_busy(self, error: Exception) -> bool:
        return bool(_CONFLICT.search(f"{getattr(error, 'error_name', '')} {getattr(error, 'failure_info', '')}"))

    def ours(self, name: str) -> str:
        catalog = f"{self.quote(self.connection.catalog)}." if self.connection else ""
        return catalog + super().ours(name)

    def pack(self, selects: Sequence[str]) -> list[Sequence[str]]:
        """Each statement takes seconds to commit, so they are as few as its limits allow."""
        packs, load = list[list[str]](), 1.0
        for select in selects:
            share = max((1 + 2 * len(_SHUFFLE.findall(select))) / _STAGES, len(select) / _CHARACTERS)
            if (load := load + share) > 1:
                packs.append([])
                load = share
            packs[-1].append(select)
        return [*packs]

    def any_value(self, value: str, kind: str) -> str:
        return f"arbitrary({value})"

    def as_text(self, value: str) -> str:
        """Every type can be compared and summed up as it is, and not every type can be cast."""
        return value

    def hash(self, text: str) -> str:
        return f"crc32(to_utf8({text}))"

    def checksum(self, values: Sequence[str]) -> str:
        return f"to_hex(checksum(ROW({', '.join(values)})))"

    def create_table(self, name: str, columns: Mapping[str, str]) -> None:
        self.run(
            f"CREATE TABLE IF NOT EXISTS {self.ours(name)} ({DS} DATE, {WRITE} VARCHAR, {self.declare(columns)}) "
            f"WITH (partitioning = ARRAY['{DS}', '{WRITE}'])",
            True,
        )

    def rename(self, name: str, new: str, columns: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        """A task may have died after any column. Names have no case here."""
        for old, column in columns.items():
            if column.lower() not in self.describe(f"SELECT * FROM {self.ours(name)} WHERE 1 = 0"):
                self.run(f"ALTER TABLE {self.ours(name)} RENAME COLUMN {self.quote(old)} TO {self.quote(column)}", True)
        self.run(f"ALTER TABLE {self.ours(name)} RENAME TO {self.ours(new)}", True)

    def create_records(self, name: str, columns: Mapping[str, str], key: Sequence[str]) -> None:
        declared = self.declare({column: self.column_type(kind) for column, kind in columns.items()})
        self.run(
            f"CREATE TABLE IF NOT EXISTS {self.ours(name)} ({declared}, jm_order VARCHAR) "
            f"WITH (partitioning = ARRAY[{self.literals(key[:1])}])"
        )

    def upsert(self, name: str, columns: Sequence[str], key: Sequence[str], values: str) -> None:
        self._append(name, f"VALUES {values}")

    def upsert_rows(
        self, name: str, columns: Sequence[str], key: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        """As one text, since it takes seconds to plan a few thousand literals."""
        kinds = [{date: "DATE", int: "INTEGER"}.get(type(value), "VARCHAR") for value in rows[0]]
        values = ", ".join(f"CAST(item[{n}] AS {kind})" for n, kind in enumerate(kinds, 1))
        text = self.literal(json.dumps([list(map(str, row)) for row in rows], ensure_ascii=False))
        self._append(name, f"SELECT {values} FROM UNNEST(CAST(JSON {text} AS ARRAY(ARRAY(VARCHAR)))) AS items (item)")

    def _append(self, name: str, query: str) -> None:
        """Ordered by the coordinator's clock, and alike for all rows of one statement."""
        order = f"to_iso8601(current_timestamp(6) AT TIME ZONE 'UTC') || '{uuid4().hex}'"
        self.run(f"INSERT INTO {self.ours(name)} SELECT *, {order} FROM ({query})")

    def latest(self, records: str, key: Sequence[str]) -> str:
        rank = f"row_number() OVER (PARTITION BY {', '.join(key)} ORDER BY jm_order DESC)"
        return f"(SELECT * FROM (SELECT *, {rank} AS jm_rank FROM {records}) WHERE jm_rank = 1)"

    def forget(self, name: str, key: Sequence[str], condition: str) -> None:
        """The records that they replaced go too, or those would count again."""
        listed = ", ".join(key)
        found = f"SELECT {listed} FROM {self.latest(self.ours(name), key)} WHERE {condition}"
        self.run(f"DELETE FROM {self.ours(name)} WHERE ({listed}) IN ({found})")
