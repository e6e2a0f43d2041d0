"""`validate --warehouse`: a table's raw sources, columns and types against the real database. It only reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from sqlglot import exp

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.errors import cause_in_one_line, suggest
from airflow_jm_provider.core.spec.problems import Finding, Location, find_words, sound
from airflow_jm_provider.core.tables.expressions import parse_expression, parse_table
from airflow_jm_provider.core.tables.misfits import misfit
from airflow_jm_provider.core.tables.model import DS, Field, Node, Read, Table
from airflow_jm_provider.core.tables.relations import nested, select
from airflow_jm_provider.core.tables.statements import NodeSql

_SAMPLE = 1000
#: The keys that hold SQL, or name its file.
_SQL_KEYS = ("expression", "where", "join", "sql", "path")


class Probe:
    """Of one table, for its latest date that is due."""

    def __init__(self, db: Engine, table: Table, now: datetime) -> None:
        self.db, self.table = db, table
        self.clock = Clock.of(schedule := table.spec.trigger.schedule, schedule.at_or_before(now))
        self._spec = table.document.dump()["model"]["spec"]
        #: Each raw table that exists, as it is written, with the type of each column.
        self._columns: dict[str, dict[str, str]] = {}

    def findings(self, is_written: Callable[[str], bool]) -> list[Finding]:
        """`is_written` says whether a pipeline makes a raw table, which then need not exist yet."""
        found = []
        for name in self._raw_tables():
            try:
                self._columns[name] = self.db.describe(f"SELECT * FROM {self._sql_name(name)} AS t WHERE 1 = 0")
            except Exception as error:  # each driver has its own
                found.append(self._no_table(name, error, is_written(name)))
        complete = not found
        found += self._no_columns()
        if complete and sound(found):
            found += self._misfits()
        return found + (list(self._refusals()) if complete and sound(found) else [])

    def _raw_tables(self) -> list[str]:
        named = (s.table for s in self.table.spec.sources if s.table and s.name not in self.table.upstreams)
        read = (ref.table for field in self.table.fields.values() for ref in sorted(field.inputs) if not ref.logical)
        return list(dict.fromkeys([*named, *read]))

    def _sql_name(self, written: str) -> str:
        if isinstance(parts := parse_table(written, self.clock), str):
            return self.db.file(parts)
        return ".".join(self.db.quote(name if quoted else self.db.fold(name)) for name, quoted in parts)

    def _no_table(self, name: str, error: Exception, is_written: bool) -> Finding:
        self._recover()
        at, parts = self._place(name, keys=("table", "sql", "path")), parse_table(name, self.clock)
        message = f"the warehouse cannot read `{name}`: {cause_in_one_line(error)}"
        if not isinstance(parts, str) and len(parts) < 3:
            *schema, own = (part if quoted else self.db.fold(part) for part, quoted in parts)
            with suppress(Exception):  # it may lack the schema too
                if own not in (there := self.db.at("".join(schema)).table_names()):
                    raw = [each for each in there if "__" not in each and not each.startswith("jm_")]
                    message = f"the warehouse has no table `{name}`{suggest(own, raw)}"
            self._recover()
        if is_written:
            return Finding(at, f"the warehouse has no table `{name}` until the pipeline that writes it has run", True)
        return Finding(at, message, near=name)

    def _no_columns(self) -> Iterator[Finding]:
        for ref in sorted({ref for field in self.table.fields.values() for ref in field.inputs if not ref.logical}):
            columns = self._columns.get(ref.table)
            # The warehouse decides: it knows its rules of case, and columns that it does not list.
            if (
                columns is not None
                and ref.field not in (*columns, "*")
                and self._error(self._sample(ref.table, ref.field, 0))
            ):
                message = f"`{ref.table}` has no column `{ref.field}`{suggest(ref.field, columns)}"
                aliases = [f"{s.name}.{ref.field}" for s in self.table.spec.sources if s.table == ref.table]
                yield Finding(self._place(*aliases, ref.field), message, near=ref.field)

    def _misfits(self) -> Iterator[Finding]:
        """Of the fields that are a raw column as it is. An engine converts those only once it meets a row."""
        for field in self.table.fields.values():
            if not (field.named and (source := field.named[0]).table in self._columns):
                continue
            expression = parse_expression(field.expression, self.table.spec.dialect)
            if isinstance(expression.tree, exp.Column) and expression.references:
                types = {name.lower(): kind for name, kind in self._columns[source.table].items()}
                column = expression.references[0]
                query = self._sample(source.table, column.name if column.quoted else self.db.fold(column.name), _SAMPLE)
                fault = misfit(self.db, field, types.get(column.name.lower(), ""), partial(self.db.run, query))
                if fault:
                    message = (
                        f"`{source.table}.{column.name}` {fault.text}; change `type`, or convert it in `expression`"
                    )
                    yield Finding((*self._field_place(field), "type"), message, warning=not fault.certain)

    def _refusals(self) -> Iterator[Finding]:
        """What the warehouse says to each node's query. Its parts are then tried alone, to find the place."""
        said: dict[str, Location] = {}
        for node in self.table.nodes:
            if not (error := self._error(self._query(node))):
                continue
            alone = {field: self._error(self._query(Node(self.table, node.name, (field,)))) for field in node.fields}
            if len(alone) > 1 and all(alone.values()) and node.sources:
                said.setdefault(error, self._source_place(node))
            else:
                for field, own in alone.items():
                    at = self._field_place(field)
                    said.setdefault(own, (*at, "expression") if node.sources and "fields" in at else at)
        return (Finding(at, f"the warehouse refuses this: {text}") for text, at in said.items() if text)

    def _query(self, node: Node) -> str:
        """With no rows, and with empty stand-ins for logical tables, which need not be built yet."""
        db = self.db

        def nothing(read: Read) -> str:
            types = {name: db.column_type(*field.declared) for name, field in read.table.fields.items()}
            values = {name: db.cast("NULL", kind) for name, kind in {**types, DS: db.date_type}.items()}
            return select(db, values, "(SELECT 1 AS one) AS n WHERE 1 = 0")

        sql = NodeSql(db, node, self.clock, nothing)
        types = {field.name: db.column_type(*field.declared) for field in sql.fields}
        stored = {name: db.stored(db.quote(name), kind) for name, kind in types.items()}
        return select(db, stored, f"{nested(sql.query(types, '1 = 0'))} AS node WHERE 1 = 0")

    def _sample(self, table: str, column: str, size: int) -> str:
        return f"SELECT t.{self.db.quote(column)} FROM {self._sql_name(table)} AS t LIMIT {size}"

    def _error(self, query: str) -> str:
        try:
            self.db.run(query)
        except Exception as error:  # each driver has its own
            self._recover()
            return cause_in_one_line(error)
        return ""

    def _recover(self) -> None:
        with suppress(Exception):  # not every engine has a transaction to end
            self.db.rollback()

    def _field_place(self, field: Field) -> Location:
        names = [spec.name for spec in self.table.spec.fields]
        return ("spec", "fields", names.index(field.name)) if field.name in names else self._place(field.name)

    def _source_place(self, node: Node) -> Location:
        return "spec", "sources", self.table.spec.sources.index(node.sources[-1])

    def _place(self, *words: str, keys: tuple[str, ...] = _SQL_KEYS) -> Location:
        """Of the first text that has one of these words."""
        texts = [(at, self.table.document.scripts.get(text, text)) for at, text in _texts(self._spec) if at[-1] in keys]
        found = (at for word in words for at, text in texts if find_words(text.splitlines(), word))
        return next(found, ("spec",))


def _texts(data: Any, at: Location = ("spec",)) -> Iterator[tuple[Location, str]]:
    if isinstance(data, str):
        yield at, data
    elif isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _texts(value, (*at, key))
