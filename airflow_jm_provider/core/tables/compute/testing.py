"""Runs a table's tests on the rows that a write has added and not yet published."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from sqlglot import exp

from airflow_jm_provider.core.engines.base import DS
from airflow_jm_provider.core.engines.declarations import is_text
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.table import RowTest
from airflow_jm_provider.core.tables.sql.relations import nested
from airflow_jm_provider.core.tables.sql.source_sql import parse_for
from airflow_jm_provider.core.tables.sql.statements import NodeSql
from airflow_jm_provider.core.tables.sql.target import Measure, Target, as_date

_SHOWN_ROWS, _SHOWN_CHARACTERS = 10, 80
#: SQLite joins at most 64 tables, and MySQL 61.
_TESTS_AT_ONCE = 50
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def check_tests(sqls: Mapping[date, NodeSql], target: Target, measures: Mapping[date, Measure]) -> None:
    """Raises a `JmError` with the offending keys of the first date that fails."""
    node = sqls[target.days[0]].node
    on_rows = [test for test in node.tests if not test.min_rows]
    failed: dict[date, dict[RowTest, int]] = {
        day: {test: measures[day].rows for test in node.tests if measures[day].rows < test.min_rows}
        for day in target.days
    }
    for n in range(0, len(on_rows), _TESTS_AT_ONCE):
        tests = on_rows[n : n + _TESTS_AT_ONCE]
        for day, counts in _counts({day: _TestSql(sqls[day], target, tests) for day in target.days}):
            failed[day] |= {test: count for test, count in zip(tests, counts, strict=True) if count}
    for day, found in failed.items():
        if found:
            lines = (_report(_TestSql(sqls[day], target, [test]), day, count) for test, count in found.items())
            raise JmError(
                f"`{node.table.dag_id}` failed {len(found)} of its tests on {day}, so that date was not published and "
                "keeps the rows that it had. Mend the data or the test, and run it again.\n" + "\n".join(lines)
            )
    if node.tests:
        target.db.log(f"All the tests of `{node.table.name}` passed ({len(node.tests)}).")


def _counts(by_date: Mapping[date, _TestSql]) -> Iterator[tuple[date, Sequence[int]]]:
    """How many rows fail each test. Dates whose tests have the same SQL share one query."""
    for _, run in groupby(by_date, lambda day: by_date[day].likeness(day)):
        days = list(run)
        sql = by_date[days[0]]
        counts = ", ".join(f"COUNT(jm_{n})" for n in range(len(sql.tests)))
        for day, *found in sql.target.db.run(f"SELECT {DS}, {counts} FROM {sql.flagged(days)} GROUP BY {DS}", True):
            yield as_date(day), found


def _report(sql: _TestSql, day: date, count: int) -> str:
    (test,), db, rows = sql.tests, sql.target.db, f"{count:,} row{'s' * (count != 1)}"
    if test.min_rows:
        return f"  {test.label}, but it has {rows}"
    names = list(dict.fromkeys([*sql.target.layout.keys, *test.fields])) or [DS]
    listed, order = ", ".join(map(db.quote, names)), ", ".join(map(db.quote, sql.target.layout.keys or [DS]))
    found = db.run(f"SELECT {listed} FROM {sql.flagged([day])} WHERE jm_0 = 1 ORDER BY {order} LIMIT {_SHOWN_ROWS}")
    lines = [", ".join(f"{name} = {_shown(value)}" for name, value in zip(names, row, strict=True)) for row in found]
    more = [f"and {count - len(found):,} more"] * (count > len(found))
    return "\n    ".join([f"  {test.label} fails on {rows}:", *lines, *more])


def _shown(value: object) -> str:
    return "NULL" if value is None else (repr(value) if isinstance(value, str) else str(value))[:_SHOWN_CHARACTERS]


@dataclass(frozen=True)
class _TestSql:
    """The SQL of some tests, as it reads on one date."""

    sql: NodeSql
    target: Target
    tests: Sequence[RowTest]

    def likeness(self, day: date) -> object:
        """A window function must see only the rows of its own date."""
        conditions = (
            parse_for(self.sql.db, self.sql.table, t.condition, self.sql.clock) for t in self.tests if t.condition
        )
        if any(parsed.tree.find(exp.Window) for parsed in conditions):
            return day
        return [(self._fails(n, test), self._join(n, test, [day])) for n, test in enumerate(self.tests)]

    def flagged(self, days: Sequence[date]) -> str:
        """For a `FROM`: the rows, with a column for each test that is 1 where it fails, and else NULL."""
        flags = ", ".join(f"CASE WHEN {self._fails(n, t)} THEN 1 END AS jm_{n}" for n, t in enumerate(self.tests))
        joins = "".join(self._join(n, test, days) for n, test in enumerate(self.tests))
        return (
            nested(f"SELECT t.*, {flags}\nFROM (SELECT * FROM {self.target.on(*days).rows}) AS t{joins}") + " AS rows_"
        )

    def _column(self, name: str) -> str:
        return f"t.{self.sql.db.quote(self.sql.table.column(name))}"

    def _fails(self, n: int, test: RowTest) -> str:
        sql = self.sql
        if test.condition:
            parsed = parse_for(sql.db, sql.table, test.condition, sql.clock)
            return f"NOT ({parsed.render(lambda column: self._column(column.name))})"
        value = self._column(test.fields[0])
        if test.accepted:
            kind = self.target.layout.columns[test.fields[0]]
            return f"{value} NOT IN ({', '.join(self._literal(each, kind) for each in test.accepted)})"
        return f"{value} IS NOT NULL AND r{n}.jm_value IS NULL" if test.referred else f"{value} IS NULL"

    def _literal(self, text: str, kind: str) -> str:
        """As a value of the column's type. For a column with no type, in both forms."""
        quoted = self.sql.db.literal(text)
        if is_text(kind):
            return quoted
        if _NUMBER.fullmatch(text) or text.lower() in ("true", "false"):
            return text if kind else f"{text}, {quoted}"
        return self.sql.db.converted(quoted, kind)

    def _join(self, n: int, test: RowTest, days: Sequence[date]) -> str:
        if not (to := test.referred):
            return ""
        sql = self.sql
        if to.raw:
            rows, column = f"{sql.sources.raw_table(to.raw)} AS r", sql.sources.raw_name(to.column, to.quoted)
        elif to.read:
            rows, column = f"{nested(sql.read(to.read))} AS r", sql.db.quote(to.column)
        else:
            rows, column = f"(SELECT * FROM {self.target.on(*days).rows}) AS r", sql.db.quote(to.column)
        values = nested(f"SELECT DISTINCT r.{column} AS jm_value FROM {rows}")
        return f"\nLEFT JOIN {values} AS r{n} ON r{n}.jm_value = {self._column(test.fields[0])}"
