"""PostgreSQL: transactions that hold DDL too, advisory locks, and views that other views pin in place."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from hashlib import sha256
from typing import Any

from airflow_jm_provider.core.engines.base import DS, Engine, ListedDates
from airflow_jm_provider.core.engines.blocks import date_blocks
from airflow_jm_provider.core.engines.declarations import is_text, split_type
from airflow_jm_provider.core.engines.lexicon import DOLLAR_QUOTES, Lexicon
from airflow_jm_provider.core.engines.waiting import Busy
from airflow_jm_provider.core.engines.zones import offset_of, zone_key
from airflow_jm_provider.core.errors import JmError, short_list

_NO_LOCK, _OTHER_COLUMNS, _DUPLICATE = "55P03", "42P16", "23505"
_BUSY = (_NO_LOCK, "40001", "40P01")
_MAX_PRECISION = 1000
#: The types that have MAX.
_ORDERED = re.compile(r"(\w*INT|DECIMAL|REAL|DOUBLE PRECISION|DATE|TIME\w*|VARCHAR|TEXT)(\([\d, ]+\))?")

_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), atttypmod FROM pg_attribute
WHERE attrelid = to_regclass({table}) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_DEPENDENTS = """
SELECT DISTINCT ev_class::regclass::text FROM pg_depend JOIN pg_rewrite ON pg_rewrite.oid = objid
WHERE classid = 'pg_rewrite'::regclass AND refobjid = to_regclass({table}) AND ev_class <> refobjid"""
_GRANTS = """
SELECT attname, privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, is_grantable
FROM (
  SELECT NULL AS attname, COALESCE(relacl, acldefault('r', relowner)) AS acl
  FROM pg_class WHERE oid = {table}::regclass
  UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = {table}::regclass
) AS held, aclexplode(acl)"""
_HOLDERS = """
SELECT DISTINCT pid, usename FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE relation = to_regclass({table}) AND datname = current_database() AND granted AND pid <> pg_backend_pid()"""


class Postgres(Engine):
    """The adapter for connections of the type `postgres`."""

    dialect = "postgres"
    copies_from_rows, lists_dates_behind = 100_000, True
    views_query = (
        "SELECT schemaname, viewname, definition FROM pg_views "
        "WHERE schemaname NOT IN ('pg_catalog', 'information_schema') "
        "UNION ALL SELECT schemaname, matviewname, definition FROM pg_matviews"
    )
    lexicon = Lexicon(
        e_strings=True,
        backslash_query="SELECT current_setting('standard_conforming_strings') = 'off'",
        nested_comments=True,
        opaque=DOLLAR_QUOTES,
    )

    @classmethod
    def zone_statement(cls, moment: datetime) -> str:
        key = zone_key(moment)
        return "SET LOCAL TIME ZONE " + (f"'{key}'" if key else f"INTERVAL '{offset_of(moment)}' HOUR TO MINUTE")

    @classmethod
    def run_script(cls, hook: Any, statements: list[str], verbs: set[str], moment: datetime) -> None:
        hook.run([cls.zone_statement(moment).replace("SET LOCAL", "SET"), *statements])  # a script may commit

    def prepare_to_select(self, own_dialect: bool, joins_ours: bool) -> None:
        # A date that is not in the statistics yet is taken for one row. A key that is not in them is taken to repeat,
        # and a short query would then be compiled for longer than it runs.
        for setting in ("enable_nestloop", "jit"):
            self.run(f"SET LOCAL {setting} = {'off' if joins_ours else 'DEFAULT'}")

    def written(self, table: str) -> None:
        with self.transaction():
            self.run(f"ANALYZE (SKIP_LOCKED) {self.ours(table)} (ds)")

    def begin(self, steady: bool) -> None:
        self.connection.commit()
        self.run(f"SET TRANSACTION ISOLATION LEVEL {'REPEATABLE READ' if steady else 'READ COMMITTED'}")

    def try_lock(self, name: str) -> bool:
        return bool(self.run(f"SELECT pg_try_advisory_xact_lock({self._lock_key(name)})")[0][0])

    def try_lock_dates(self, name: str, days: Collection[date]) -> bool:
        """The server has room for few locks, so it locks blocks of dates, and shares the larger blocks around them."""
        whole, above = date_blocks(min(days), max(days))
        calls = [f"pg_try_advisory_xact_lock_shared({self._lock_key(f'{name} {block}')})" for block in above]
        calls += [f"pg_try_advisory_xact_lock({self._lock_key(f'{name} {block}')})" for block in whole]
        return bool(self.run(f"SELECT {' AND '.join(calls)}")[0][0])

    def _lock_key(self, name: str) -> int:
        return int.from_bytes(sha256(f"{self.schema} {name}".encode()).digest()[:7], "big")

    def is_busy(self, error: Exception) -> bool:
        return _state(error) in _BUSY

    def is_duplicate(self, error: Exception) -> bool:
        return _state(error) == _DUPLICATE

    def fold(self, name: str) -> str:
        return re.sub("[A-Z]+", lambda match: match[0].lower(), name)

    def describe(self, query: str) -> dict[str, str]:
        with self.connection.cursor() as cursor:
            cursor.execute(query)
            columns = list(cursor.description)
        kinds = self.run(f"SELECT {', '.join(f'format_type({column.type_code}, -1)' for column in columns)}")[0]
        found = {}
        for column, kind in zip(columns, kinds, strict=True):
            sized = kind == "numeric" and 0 < (column.precision or 0) <= _MAX_PRECISION
            kind += f"({column.precision}, {column.scale})" if sized else ""
            found[column.name] = kind if '"' in kind else self.column_type(kind.replace("bpchar", "text"))
        return found

    def schema_name(self, written: str) -> str:
        return self.fold(written)

    def collations(self, query: str, columns: Sequence[str]) -> list[str | None]:
        asked = ", ".join(f"pg_collation_for((SELECT {column}::text FROM jm_probe))" for column in columns)
        found = self.run(f"WITH jm_probe AS ({query}) SELECT {asked}")[0]
        return [None if name == '"default"' else name for name in found]

    def zoned_columns(self, parts: Sequence[str]) -> set[str]:
        columns = self.run(_COLUMNS.format(table=self.literal(".".join(map(self.quote, parts)))))
        return {name.lower() for name, kind, _ in columns if " with time zone" in kind}

    def epoch(self, moment: str) -> str:
        return f"EXTRACT(EPOCH FROM {moment}::timestamptz)"

    def stored(self, value: str, kind: str) -> str:
        """A cast would cut a long text, where the insert itself fails."""
        return value if is_text(kind.rstrip("[]")) or kind.startswith("BIT") else super().stored(value, kind)

    def same(self, left: str, right: str) -> str:
        return f"ARRAY[{left}] = ARRAY[{right}]"

    def any_value(self, value: str, kind: str) -> str:
        return self.cast(f"MAX({value}{'' if _ORDERED.fullmatch(split_type(kind)[0]) else '::text'})", kind)

    def checksum(self, values: Sequence[str]) -> str:
        seed = "0"
        for value in values:
            seed = f"hash_array_extended(ARRAY[{value}], {seed})"
        return f"SUM({seed})"

    def relations(self, names: Collection[str]) -> dict[str, str | None]:
        rows = self.run(
            "SELECT relname, CASE relkind WHEN 'v' THEN pg_get_viewdef(pg_class.oid) END FROM pg_class "
            f"JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = {self.literal(self.schema)} "
            f"AND relname IN ({self.literals(names)})"
        )
        return dict(rows)

    def create_index(self, table: str, name: str, columns: Mapping[str, str], key: bool = False) -> bool:
        with self._without_queueing(table):
            return super().create_index(table, name, columns, key)

    def drop_index(self, table: str, name: str) -> None:
        with self._without_queueing(table):
            super().drop_index(table, name)

    def alter(self, name: str, changes: Sequence[str]) -> None:
        with self._without_queueing(name):
            super().alter(name, changes)

    def join_listed(self, dates: str) -> ListedDates:
        return ListedDates(rows=_only_on(dates))

    def unless_listed(self, dates: str, usual: str, otherwise: Callable[[str], str], columns: Collection[str]) -> str:
        """With the conditions outside the union, its first part can be read in parallel, or through an index."""
        parts = (
            f"SELECT *, true AS jm_usual FROM ({usual}) AS a UNION ALL SELECT *, false FROM ({otherwise('true')}) AS b"
        )
        # Unlike a plain `NOT IN`, this is expected to keep nearly all rows.
        unlisted = f"NULLIF({DS} IN ({dates}), true) IS NOT NULL"
        where = f"CASE WHEN jm_usual THEN {unlisted} ELSE {_only_on(dates)} END"
        return f"SELECT {', '.join(map(self.quote, columns))} FROM ({parts}) AS parts WHERE {where}"

    def update_joined(self, name: str, days: Collection[date], joins: str, values: Mapping[str, str]) -> str:
        """An UPDATE would write each row anew as well. This way, each date of a batch ends up in one piece."""
        row = {column: f"n.{self.quote(column)}" for column in sorted(self.column_names(name))} | dict(values)
        return (
            f"WITH n AS (DELETE FROM {self.ours(name)} WHERE {DS} IN ({self.literals(days)}) RETURNING *)\n"
            f"INSERT INTO {self.ours(name)} ({', '.join(map(self.quote, row))})\n"
            f"SELECT {', '.join(row.values())} FROM n\n{joins}" + f"\nORDER BY n.{DS}" * (len(days) > 1)
        )

    def replace_view(self, name: str, query: str, columns: Mapping[str, str], exists: bool) -> None:
        """PostgreSQL replaces a view only to add columns at its end. For other changes it is created again.

        If another view stands on it, that is not possible, so its columns keep their old order.
        """
        view = self.literal(self.ours(name))
        with self._without_queueing(name):
            if self._replaced(name, query):
                return
            if not (dependents := self._dependents(name)):
                self._recreate(name, query, columns)
            elif not self._replaced(name, f"SELECT {self._in_old_order(view, columns)} FROM ({query}) AS whole"):
                raise JmError(
                    f"PostgreSQL cannot remove or retype a column of the view `{name}` while {short_list(dependents)} "
                    "stands on it; drop that, run this again, and create it again"
                )

    def drop(self, name: str, view: bool = False) -> None:
        if dependents := self._dependents(name):
            raise JmError(
                f"PostgreSQL cannot drop `{name}` while {short_list(dependents)} stands on it; drop that first"
            )
        with self._without_queueing(name):
            super().drop(name, view)

    def _dependents(self, name: str) -> list[str]:
        return [f"`{each}`" for (each,) in self.run(_DEPENDENTS.format(table=self.literal(self.ours(name))))]

    def rename(self, name: str, new: str, columns: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        with self._without_queueing(name):
            super().rename(name, new, columns, indexes)
            for old, index in indexes.items():
                self.run(f"ALTER INDEX IF EXISTS {self.ours(old)} RENAME TO {self.quote(index)}", True)

    def rename_view(self, name: str, new: str, columns: Mapping[str, str]) -> None:
        """Its grants stay, and so do the views that stand on it."""
        has = {column for column, *_ in self.run(_COLUMNS.format(table=self.literal(self.ours(name))))}
        heirs = {column: old for old, column in columns.items() if old in has and column not in has}
        changes = [f"COLUMN {self.quote(old)} TO {self.quote(column)}" for column, old in heirs.items()]
        with self._without_queueing(name):
            for change in changes + [f"TO {self.quote(new)}"] * (name != new):
                self.run(f"ALTER TABLE {self.ours(name)} RENAME {change}", True)

    def move_table(self, name: str, columns: Mapping[str, str], schema: str) -> None:
        with self._without_queueing(name):
            self.run(f"ALTER TABLE {self.ours(name)} SET SCHEMA {self.quote(schema)}", True)

    def move_view(self, name: str, schema: str) -> None:
        self.move_table(name, {}, schema)

    def _replaced(self, name: str, query: str) -> bool:
        self.run("SAVEPOINT jm_view")
        try:
            self.run(f"CREATE OR REPLACE VIEW {self.ours(name)} AS {query}", True)
        except Exception as error:
            if _state(error) != _OTHER_COLUMNS:
                raise
            self.run("ROLLBACK TO SAVEPOINT jm_view")
            return False
        return True

    def _in_old_order(self, view: str, columns: Mapping[str, str]) -> str:
        """The columns in the old view's order. One keeps an old type that is just its new one without a length."""
        selected = {}
        for name, old, length in self.run(_COLUMNS.format(table=view)):
            if kind := columns.get(name):
                same = self.run(f"SELECT {self.literal(old)}::regtype = {self.literal(split_type(kind)[0])}::regtype")
                wider = length < 0 and (same[0][0] or (old == "text" and is_text(kind)))
                selected[name] = f"{self.quote(name)}::{old}" if wider else self.quote(name)
        return ", ".join([*selected.values(), *(self.quote(name) for name in columns if name not in selected)])

    def _recreate(self, name: str, query: str, columns: Collection[str]) -> None:
        view = self.ours(name)
        granted = _GRANTS.format(table=self.literal(view))
        grants = self.run(granted)
        self.run(f"DROP VIEW {view}")
        self.run(f"CREATE VIEW {view} AS {query}")
        for _, privilege, role, _ in set(self.run(granted)) - set(grants):
            self.run(f"REVOKE {privilege} ON {view} FROM {role}")  # a default privilege that had been taken away
        for column, privilege, role, passes_on in grants:
            if column is None or column in columns:
                on = f"{privilege} ({self.quote(column)})" if column else privilege
                self.run(f"GRANT {on} ON {view} TO {role}{' WITH GRANT OPTION' if passes_on else ''}")

    @contextmanager
    def _without_queueing(self, name: str) -> Iterator[None]:
        """Gives up on a lock quickly, since new readers would queue behind DDL that waits for an old one."""
        self.run("SET LOCAL lock_timeout = '250ms'")
        try:
            yield
        except Exception as error:
            if _state(error) != _NO_LOCK:
                raise
            self.rollback()
            holders = self.run(_HOLDERS.format(table=self.literal(self.ours(name))))
            sessions = short_list(f"session {pid} of the user {user}" for pid, user in sorted(holders))
            raise Busy(f"{sessions or 'another session'}, whose open transaction uses `{name}`") from None


def _only_on(dates: str) -> str:
    """A condition for the dates that a query gives, which are usually none. The table is then not read at all."""
    # The last part is always true. It makes the planner expect few rows, and not prepare for all of them.
    return f"EXISTS ({dates}) AND {DS} = ANY (ARRAY({dates})) AND {DS} - {DS} = 0"


def _state(error: Exception) -> str | None:
    """The SQLSTATE of an error from psycopg 3 or 2."""
    return getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
