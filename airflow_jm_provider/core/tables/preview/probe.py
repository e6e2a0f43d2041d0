"""`validate --warehouse`: checks a table's raw sources, columns and types against the warehouse. It only reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from sqlglot import exp

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.errors import suggest
from airflow_jm_provider.core.spec.documents import in_script
from airflow_jm_provider.core.spec.problems import Finding, Location, find_words, has_no_errors
from airflow_jm_provider.core.tables.model.parsing import parse_expression, parse_table
from airflow_jm_provider.core.tables.model.table import Field, Node, Table
from airflow_jm_provider.core.tables.preview.dry_run import DryRun
from airflow_jm_provider.core.tables.preview.misfits import find_misfit

_SAMPLE = 1000
_SQL_KEYS = ("expression", "where", "join", "sql", "references")


class Probe:
    """Checks one table against its warehouse, with the date variables of its latest cycle that is due."""

    def __init__(self, db: Engine, table: Table, now: datetime) -> None:
        self.db, self.table = db, table
        self.clock = Clock.of(schedule := table.spec.trigger.schedule, schedule.at_or_before(now))
        self.dry = DryRun(db, self.clock)
        self._sql = self.dry.sql(table.nodes[0]).sources
        #: The raw columns that its tests refer to.
        self._referred = [test.referred for test in table.tests if test.referred and test.referred.raw]
        #: Each raw table that exists, as it is written, with the type of each column.
        self._columns: dict[str, dict[str, str]] = {}

    def findings(self, is_written: Callable[[str], bool]) -> list[Finding]:
        """Return the missing tables and columns, the types that do not fit, and the SQL that is refused.

        `is_written` says whether a pipeline writes a raw table, which then need not exist yet.
        """
        found = []
        for name in dict.fromkeys([*self.table.raw_names, *(each.raw for each in self._referred)]):
            query = f"SELECT * FROM {self._sql.raw_table(name)} AS t WHERE 1 = 0"
            if error := self.dry.error(query):
                found.append(self._no_table(name, error, is_written(name)))
            else:
                self._columns[name] = self.db.describe(query)
        complete = not found
        found += self._no_columns(complete)
        if complete and has_no_errors(found):
            found += self._misfits()
        return found + (list(self._refusals()) if complete and has_no_errors(found) else [])

    def _no_table(self, name: str, error: str, is_written: bool) -> Finding:
        parts, message = parse_table(name, self.clock), f"the warehouse cannot read `{name}`: {error}"
        if not isinstance(parts, str) and len(parts) < 3:
            *schema, own = (part if quoted else self.db.fold(part) for part, quoted in parts)
            if own not in (there := self.db.at("".join(schema)).table_names()):
                raw = [each for each in there if "__" not in each and not each.startswith("jm_")]
                message = f"the warehouse has no table `{name}`{suggest(own, raw)}"
        if is_written:
            message = f"the warehouse has no table `{name}` until the pipeline that writes it has run"
        return self._at_words([name], message, ("table", "sql", "references"), is_written)

    def _no_columns(self, complete: bool) -> Iterator[Finding]:
        """Report columns that do not exist.

        In a query, where a column's table may be unclear, any table may have it.
        """
        table, guessed = self.table, defaultdict[str, list[str]](list)
        refs = sorted({ref for field in table.fields.values() for ref in field.inputs if not ref.logical})
        of_queries = {name for query in table.queries.values() for name in query.raw_names}
        for ref in refs:
            guessed[ref.field] += [ref.table] * (ref.table in of_queries)
        asked = [([ref.table], ref.field) for ref in refs if ref.table not in of_queries]
        asked += [([to.raw], to.column if to.quoted else self.db.fold(to.column)) for to in self._referred]
        if complete and of_queries and any(map(self.dry.refusal, table.nodes)):
            asked += [(tables, column) for column, tables in guessed.items() if tables]
        for tables, column in asked:
            if all(self._lacks(name, column) for name in tables):
                advice = suggest(column, [each for name in tables for each in self._columns[name]])
                aliases = [f"{source.name}.{column}" for source in table.spec.sources if source.table in tables]
                names = " or ".join(f"`{name}`" for name in tables)
                yield self._at_words([*aliases, column], f"{names} has no column `{column}`{advice}")

    def _lacks(self, table: str, column: str) -> bool:
        """Ask the warehouse whether a column is missing. Only it knows its rules of case and its unlisted columns."""
        listed = table not in self._columns or column in (*self._columns[table], "*")
        return not listed and bool(self.dry.error(self._sample(table, column, 0)))

    def _misfits(self) -> Iterator[Finding]:
        """Check the fields that are just a raw column. A dry run cannot, since an engine converts only real rows."""
        for field in self.table.fields.values():
            if not (field.type and field.named and (source := field.named[0]).table in self._columns):
                continue
            expression = parse_expression(field.expression, self.table.spec.dialect)
            if isinstance(expression.tree, exp.Column) and expression.references and not field.siblings:
                types = {name.lower(): kind for name, kind in self._columns[source.table].items()}
                column = expression.references[0]
                query = self._sample(source.table, column.name if column.quoted else self.db.fold(column.name), _SAMPLE)
                if fault := find_misfit(
                    self.db, field, types.get(column.name.lower(), ""), partial(self.db.run, query)
                ):
                    advice = "change `type`, or convert it in `expression`"
                    message = f"`{source.table}.{column.name}` {fault.text}; {advice}"
                    yield Finding((*self._field_place(field), "type"), message, warning=not fault.certain)

    def _refusals(self) -> Iterator[Finding]:
        """Report each node's query that the warehouse refuses. Its fields are then tried alone, to find the place."""
        said: dict[str, Location] = {}
        for node in self.table.nodes if self.dry.can_stand_in(self.table) else ():
            if not (error := self.dry.refusal(node)):
                tests = (test for test in node.tests if test.condition)
                said |= {self.dry.refusal(node, t.condition): self._test_place(t.condition) for t in tests}
                continue
            alone = {field: self.dry.refusal(Node(self.table, node.name, (field,))) for field in node.fields}
            if node.sources and all(alone.values()) and (len(alone) > 1 or node.sources[-1].sql):
                said.setdefault(error, self._source_place(node))
                continue
            for field, own in alone.items():
                at = self._field_place(field)
                said.setdefault(own, (*at, "expression") if "fields" in at and not field.metric else at)
        return (Finding(at, f"the warehouse refuses this: {text}") for text, at in said.items() if text)

    def _sample(self, table: str, column: str, size: int) -> str:
        return f"SELECT t.{self.db.quote(column)} FROM {self._sql.raw_table(table)} AS t LIMIT {size}"

    def _field_place(self, field: Field) -> Location:
        names = [spec.name for spec in self.table.spec.fields]
        return ("spec", "fields", names.index(field.name)) if field.name in names else ("spec", "primaryKey")

    def _source_place(self, node: Node) -> Location:
        spec, source = self.table.spec, node.sources[-1]
        return ("spec", source.key) if spec.sql else ("spec", "sources", spec.sources.index(source))

    def _test_place(self, condition: str) -> Location:
        return next(at[:-1] for at, text in self._texts() if at[-1] == "condition" and text == condition)

    def _at_words(
        self, words: Sequence[str], message: str, keys: Sequence[str] = _SQL_KEYS, warning: bool = False
    ) -> Finding:
        """Make a finding that points at the first of the document's texts to contain one of the words."""
        texts = self._texts()
        for word, (at, text) in ((word, each) for word in words for each in texts if each[0][-1] in keys):
            if find_words(text.splitlines(), word):
                path = dict(texts).get(file := (*at[:-1], "path"))
                finding = Finding(file if path else at, message, warning, near=words[-1])
                return in_script(finding, path, text) if path else finding
        return Finding(("spec",), message, warning)

    def _texts(self) -> list[tuple[Location, str]]:
        spec = self.table.spec
        return list(_texts(spec.model_dump(by_alias=True, exclude={"sources"} if spec.sql else set()), ("spec",)))


def _texts(data: Any, at: Location) -> Iterator[tuple[Location, str]]:
    if isinstance(data, str):
        yield at, data
    elif isinstance(data, dict | list | tuple):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _texts(value, (*at, key))
