"""Trino on an Iceberg catalog: no transactions and no locks, so rows and records are only ever added."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

from airflow_jm_provider.core.engines.base import DS, WRITE, Engine
from airflow_jm_provider.core.engines.lexicon import Lexicon
from airflow_jm_provider.core.engines.names import by_any_case
from airflow_jm_provider.core.engines.waiting import Busy
from airflow_jm_provider.core.engines.zones import offset_of, zone_key
from airflow_jm_provider.core.errors import JmError

#: Another writer committed first, and this statement changed nothing. Each kind of catalog says so in its own way.
_CONFLICT = re.compile(r"CONCURRENT_MODIFICATION|TRANSACTION_CONFLICT|CommitFailedException|Found (new )?conflicting")
#: Each of these words can cost a query two stages. By default it may have 150, and a million characters.
_SHUFFLE = re.compile(r"\b(JOIN|GROUP|DISTINCT|UNION|OVER|EXISTS|EXCEPT|INTERSECT)\b", re.IGNORECASE)
_STAGES, _CHARACTERS = 120, 500_000
#: Patterns of a key column's type, each with the bytes that stand for its value.
_KEY_BYTES = {
    r"INT|INTEGER|BIGINT": "to_big_endian_64({})",
    r"VARCHAR": "xxhash64(to_utf8({}))",
    r"DATE|BOOLEAN|DECIMAL.*|TIMESTAMP\(6\)": "xxhash64(to_utf8(CAST({} AS VARCHAR)))",
}


class Trino(Engine):
    """The adapter for connections of the type `trino`."""

    dialect = "trino"
    atomic = False
    lookup = None
    has_indexes = False
    insert_gives_count = True
    order_column = "jm_order"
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
    _is_iceberg = False

    @cached_property
    def home(self) -> str:
        """The client tells the server its schema, so there is no need to ask."""
        return self.schema_name(self.connection.schema) if self.connection.schema else super().home

    def _require_iceberg(self) -> None:
        """Checked only before something is created, which saves most tasks a query."""
        if self._is_iceberg:
            return
        query = "SELECT catalog_name, connector_name FROM system.metadata.catalogs WHERE catalog_name = current_catalog"
        for catalog, connector in self.run(query) or [(self.connection.catalog, None)]:
            if connector != "iceberg":
                raise JmError(f"`{catalog}` is not an Iceberg catalog; name one as `catalog` in the connection's extra")
        self._is_iceberg = True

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
            if not locks or "ALREADY_EXISTS" not in _name_of(error):
                raise
            raise Busy("another task, which is making the same table or view") from None

    def is_busy(self, error: Exception) -> bool:
        return bool(_CONFLICT.search(f"{_name_of(error)} {getattr(error, 'failure_info', '')}"))

    def ours(self, name: str) -> str:
        catalog = f"{self.quote(self.connection.catalog)}." if self.connection else ""
        return catalog + super().ours(name)

    def pack(self, selects: Sequence[str]) -> list[Sequence[str]]:
        """Each statement takes seconds to commit, so it makes as few as Trino's limits allow."""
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
        """Every type can be compared and given to `checksum` as it is, and not every type can be cast to a text."""
        return value

    def days_between(self, first: str, last: str) -> str:
        return f"date_diff('day', {first}, {last})"

    def hash(self, text: str) -> str:
        return f"crc32(to_utf8({text}))"

    def checksum(self, values: Sequence[str]) -> str:
        return f"to_hex(checksum(ROW({', '.join(values)})))"

    def hash_key(self, columns: Mapping[str, str]) -> str | None:
        """Trino groups by one integer much faster than by several columns."""
        parts = [
            form.format(name)
            for name, kind in columns.items()
            for pattern, form in _KEY_BYTES.items()
            if re.fullmatch(pattern, kind)
        ]
        return f"from_big_endian_64(xxhash64({' || '.join(parts)}))" if len(parts) == len(columns) else None

    def relations(self, names: Collection[str]) -> dict[str, str | None]:
        """Names are stored in lower case. With a plain list of them, Trino does not load the whole schema."""
        listed = self.literals(sorted({name.lower() for name in names}))
        where = f"WHERE table_schema = {self.literal(self.schema)} AND table_name IN ({listed})"
        rows = self._look_up(
            f"SELECT table_name, IF(table_type = 'VIEW', '') FROM information_schema.tables {where} "
            f"UNION ALL SELECT table_name, view_definition FROM information_schema.views {where}"
        )
        return by_any_case(names, sorted(rows, key=lambda row: bool(row[1])))  # a view's query is taken last

    def read_if_present(self, tables: Collection[str], query: str) -> list[tuple[Any, ...]]:
        """A failed query spoils no transaction here, so it just tries. An unused `WITH` costs next to nothing."""
        needed = ", ".join(f"jm_needed_{n} AS (SELECT 1 FROM {self.ours(name)})" for n, name in enumerate(tables))
        try:
            return self._look_up(f"WITH {needed} {query}")
        except Exception as error:
            if _name_of(error) not in ("TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND"):
                raise
            return []

    def _look_up(self, query: str) -> list[tuple[Any, ...]]:
        """Runs a query that may be the first on the connection, whose catalog may not exist."""
        try:
            return self.run(query)
        except Exception as error:
            if _name_of(error) == "CATALOG_NOT_FOUND":
                self._require_iceberg()
            raise

    def create_schema(self) -> None:
        self._require_iceberg()
        super().create_schema()

    def create_table(self, name: str, columns: Mapping[str, str]) -> None:
        self._require_iceberg()
        self.run(
            f"CREATE TABLE IF NOT EXISTS {self.ours(name)} ({DS} DATE, {WRITE} BIGINT, {self.declare(columns)}) "
            f"WITH (partitioning = ARRAY['{DS}', '{WRITE}'])",
            True,
        )

    def rename(self, name: str, new: str, columns: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        """A task may have died after any column, so each is renamed only if its new name is missing."""
        for old, column in columns.items():
            if column.lower() not in self.describe(f"SELECT * FROM {self.ours(name)} WHERE 1 = 0"):
                self.run(f"ALTER TABLE {self.ours(name)} RENAME COLUMN {self.quote(old)} TO {self.quote(column)}", True)
        self.run(f"ALTER TABLE {self.ours(name)} RENAME TO {self.ours(new)}", True)

    def create_records(self, name: str, columns: Mapping[str, str], key: Sequence[str]) -> None:
        """Each write adds a file, and Iceberg passes over one cheaply only if it is in another partition.

        So the dates are spread over buckets. With a partition for each date, a batch would write too many files.
        """
        self._require_iceberg()
        partitions = [key[0], *([f"bucket({DS}, 16)"] if DS in key else [])]
        declared = self.declare({column: self.column_type(kind) for column, kind in columns.items()})
        self.run(
            f"CREATE TABLE IF NOT EXISTS {self.ours(name)} ({declared}, {self.order_column} VARCHAR) "
            f"WITH (partitioning = ARRAY[{self.literals(partitions)}])"
        )

    def upsert(self, name: str, columns: Sequence[str], key: Sequence[str], values: str) -> None:
        self._append(name, f"VALUES {values}")

    def upsert_rows(
        self, name: str, columns: Sequence[str], key: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        """Sends the rows as one JSON text, since it takes seconds to plan a few thousand literals."""
        kinds = [{date: "DATE", int: "INTEGER"}.get(type(value), "VARCHAR") for value in rows[0]]
        values = ", ".join(f"CAST(item[{n}] AS {kind})" for n, kind in enumerate(kinds, 1))
        text = self.literal(json.dumps([list(map(str, row)) for row in rows], ensure_ascii=False))
        self._append(name, f"SELECT {values} FROM UNNEST(CAST(JSON {text} AS ARRAY(ARRAY(VARCHAR)))) AS items (item)")

    def _append(self, name: str, query: str) -> None:
        """Adds records. They all get the same place in the order, from the coordinator's clock."""
        order = f"to_iso8601(current_timestamp(6) AT TIME ZONE 'UTC') || '{uuid4().hex}'"
        self.run(f"INSERT INTO {self.ours(name)} SELECT *, {order} FROM ({query})")

    def forget(self, name: str, key: Sequence[str], condition: str) -> None:
        """The older versions of these records go too, or else one of them would become the latest."""
        listed = ", ".join(key)
        found = f"SELECT {listed} FROM {self.latest(self.ours(name), key)} WHERE {condition}"
        self.run(f"DELETE FROM {self.ours(name)} WHERE ({listed}) IN ({found})")


def _name_of(error: Exception) -> str:
    """Trino's name for the error, such as `TABLE_NOT_FOUND`. It is empty if the error is not the server's."""
    return str(getattr(error, "error_name", ""))
