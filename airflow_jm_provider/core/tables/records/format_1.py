"""Opening what format 1 stored. Its writer translated SQL, which gave some fields another meaning than was written."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime
from functools import cache, lru_cache
from typing import Any

from sqlglot import Dialect, TokenType, exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.parsers.base import BaseParser

from airflow_jm_provider.core.cycles.variables import has_fixed_part
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.engines.types import parse_type
from airflow_jm_provider.core.tables.model.expressions import function_name
from airflow_jm_provider.core.tables.model.parsing import StandardSql, parse_expression, parse_table
from airflow_jm_provider.core.tables.model.table import Field, Table
from airflow_jm_provider.core.tables.records.entries import Entry

#: A business filter made the other rows NULL, and these take NULL as a value.
_KEEP_NULLS = ("ARRAY", "JSON", "FIRST", "LAST")


class _Translated(StandardSql):
    """The dialect in which format 1 read SQL that stated none."""

    class Parser(BaseParser):
        FUNCTIONS = {
            name: BaseParser.FUNCTIONS[name]
            for function in exp.ALL_FUNCTIONS
            if issubclass(function, exp.AggFunc)
            for name in function.sql_names()
        }


def registration(db: Engine, data: dict[str, Any]) -> dict[str, Any]:
    """Converts a registration to today's format. Until its dates are measured, any key may be NULL."""
    layouts = {
        physical: {part: {name: _declared(db, kind) for name, kind in kinds.items()} for part, kinds in layout.items()}
        for physical, layout in data["layouts"].items()
    }
    return {"layouts": layouts, "null_keys": True, "format": 1}


def _declared(db: Engine, kind: str) -> str:
    return parse_type(kind).sql(db.dialect)


def disown_misread(db: Engine, tables: Collection[Table], records: Mapping[tuple[str, date], dict[str, Entry]]) -> None:
    """Blanks the fingerprint of each entry that was computed with a wrong meaning, so that it is stale."""
    by_name, misread = {table.name: table for table in tables}, cache(lambda table: _Judge(db, table).misread())
    for (name, _), entries in records.items():
        if old := [field for field, entry in entries.items() if entry.format == 1]:
            wrong, table = misread(by_name[name]), by_name[name]
            key_changed = any(key.name in wrong for key in table.keys)
            entries |= {field: disowned(entries[field], key_changed) for field in old if key_changed or field in wrong}


def disowned(entry: Entry, key_changed: bool) -> Entry:
    """The entry with a fingerprint that matches no field, so that it is stale."""
    return replace(
        entry, fingerprint=replace(entry.fingerprint, logic="", frame="" if key_changed else entry.fingerprint.frame)
    )


class _Judge:
    def __init__(self, db: Engine, table: Table) -> None:
        self.db, self.table = db, table
        self._zoned = cache(self._zoned_columns)

    def misread(self) -> set[str]:
        return {name for name, field in self.table.fields.items() if self._is_misread(field)}

    def _is_misread(self, field: Field) -> bool:
        if _declared(self.db, field.type) != self.db.column_type(*field.declared):
            return True
        dialect = (field.fact or self.table).spec.dialect
        if field.filter:
            calls = parse_expression(field.expression, dialect).aggregates
            if any(function_name(call).startswith(_KEEP_NULLS) for call in calls):
                return True
        return any(has_fixed_part(source.table) for source in field.sources) or any(
            has_fixed_part(text) or _changed(text, dialect, self.db.dialect) or self._in_other_zone(field, text, home)
            for text, home in self._texts(field)
        )

    def _texts(self, field: Field) -> Iterator[tuple[str, str]]:
        """Each with the alias that a column has if it names none."""
        if field.fact or field.sources:
            yield field.expression, field.sources[0].name if field.sources else ""
        if field.filter:
            yield field.filter.condition, ""
        yield from ((text, s.name) for s in field.sources for text in (s.where, s.join) if text)

    def _in_other_zone(self, field: Field, text: str, home: str) -> bool:
        """Whether it turned a moment into a day or a clock time, in the session's zone and not the table's."""
        expression = parse_expression(text, (field.fact or self.table).spec.dialect)
        if isinstance(expression.tree, exp.Column) and parse_type(field.type).is_type("timestamptz"):
            return False
        if not self.db.zone_statement(datetime.now(self.table.spec.trigger.schedule.tz)):
            return False
        return any(
            column.name.lower() in self._zoned(field.fact, (column.alias or home).lower())
            for column in expression.references
            if not isinstance(column.node.parent, exp.AtTimeZone)
        )

    def _zoned_columns(self, fact: Table | None, alias: str) -> set[str]:
        source = next((source for source in self.table.spec.sources if source.name.lower() == alias), None)
        names: set[str] = set()
        if upstream := fact or (source and self.table.upstreams.get(source.name)):
            names = {f.name.lower() for f in upstream.fields.values() if parse_type(f.type).is_type("timestamptz")}
        elif source and not isinstance(parts := parse_table(source.table), str):
            names = self.db.zoned_columns([name if quoted else self.db.fold(name) for name, quoted in parts])
        if not names:
            return names
        moments = [datetime(2026, month, 15, tzinfo=self.table.spec.trigger.schedule.tz) for month in (1, 7)]
        epochs = self.db.run(f"SELECT {', '.join(self.db.epoch(self.db.literal(f'{m:%Y-%m-%d}')) for m in moments)}")
        return set() if list(map(float, epochs[0])) == [moment.timestamp() for moment in moments] else names


@lru_cache(maxsize=4096)
def _changed(text: str, stated: str | None, engine: str) -> bool:
    """Whether the translation, read as the engine reads it, differs from the text read that way."""
    if stated not in (None, engine):
        return False
    target = Dialect.get_or_raise(engine)
    try:
        # Names and `||` were not changed in meaning, but each engine would read them in its own way.
        expression = parse_expression(text, stated)
        pipes = [(t.start, t.end + 1, "+") for t in expression.tokens if t.token_type is TokenType.DPIPE and not stated]
        written = expression.render(lambda column: "c", *pipes)
        tree = parse_one(written, stated or _Translated)
        for division in () if stated else tree.find_all(exp.Div):
            division.set("typed", target.TYPED_DIVISION)
            division.set("safe", target.SAFE_DIVISION)
        return _meaning(tree.sql(engine), engine) != _meaning(written, engine)
    except SqlglotError:
        return True


def _meaning(sql: str, engine: str) -> tuple[str, int]:
    """One spelling for all that mean the same, and the number of casts, some of which that spelling hides."""
    casts = len(list(parse_one(sql, engine).find_all(exp.Cast)))
    tree = parse_one(parse_one(sql, engine).sql(engine), engine)
    for test in [test for test in tree.find_all(exp.Is) if test.args.pop("negate", None)]:
        test.replace(negation := exp.Not())
        negation.set("this", test)
    return re.sub(r"[()\s]", "", tree.sql(engine, comments=False)), casts
