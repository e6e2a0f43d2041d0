"""Builds logical tables on a real warehouse for one case, under names and records of their own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import yaml

from airflow_jm_provider.core.catalog.catalog import Catalog, build_pipelines
from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.tables.compute.materialise import materialise
from airflow_jm_provider.core.tables.model.table import Node, Table
from airflow_jm_provider.core.tables.records import store
from airflow_jm_provider.core.tables.records.entries import Staleness
from airflow_jm_provider.core.tables.sql.relations import Layout, union
from airflow_jm_provider.core.tables.sql.target import Target

FIRST = date(2026, 3, 1)
SECOND = FIRST + DAY

Connect = Callable[[], AbstractContextManager[Engine]]
Row = tuple[Any, ...]


class Mismatch(Exception):
    """The engine did not do what a case expects."""


def expect(what: str, got: object, right: object) -> None:
    """Raise `Mismatch` unless `got` equals `right`. `what` names the value in the message."""
    if got != right:
        raise Mismatch(f"{what}: got {got}, but {right} is right")


class Trial:
    """The tables of one case. Methods take short names, and the warehouse has them behind a random prefix."""

    def __init__(self, connect: Connect) -> None:
        self._connect, self.prefix = connect, f"jm_trial_{uuid4().hex[:6]}"
        self.tables: dict[str, Table] = {}
        self._raw: dict[str, dict[str, str]] = {}

    @contextmanager
    def connect(self, *_: str) -> Iterator[Engine]:
        """Open a connection that keeps its records in the trial's own tables."""
        with self._connect() as db:
            db.records = self.prefix
            yield db

    def name(self, short: str) -> str:
        """Return the name that a table has in the warehouse."""
        return f"{self.prefix}_{short}"

    def create(self, name: str, columns: Mapping[str, str], *rows: Row) -> None:
        """Create a raw table with these columns, given in standard SQL types, and these rows."""
        with self.connect() as db:
            db.prepare_to_write()
            self._raw[name] = {column: db.column_type(kind) for column, kind in columns.items()}
            with db.transaction():
                db.create_table(self.name(name), self._raw[name])
        self.insert(name, *rows)

    def insert(self, name: str, *rows: Row) -> None:
        """Add rows to a raw table."""
        columns = self._raw[name]
        with self.connect() as db, db.transaction():
            selects = (
                "SELECT "
                + ", ".join(
                    f"{db.stored('NULL' if value is None else db.literal(value), kind)} AS {db.quote(column)}"
                    for (column, kind), value in zip(columns.items(), row, strict=True)
                )
                for row in rows
            )
            db.run(Target(db, self.name(name), Layout(columns, {}), [FIRST]).insert(union(selects), columns))

    def delete(self, name: str, condition: str) -> None:
        """Delete the rows of a raw table that meet an SQL condition."""
        with self.connect() as db, db.transaction():
            db.run(f"DELETE FROM {db.ours(self.name(name))} WHERE {condition}")

    def define(self, *documents: dict[str, Any]) -> None:
        """Load these documents as a folder would be loaded, and keep their tables in `tables`."""
        with TemporaryDirectory() as directory:
            for n, document in enumerate(documents):
                suffix = "metrics" if document["kind"] == "Metrics" else "table"
                text = yaml.safe_dump(document, allow_unicode=True, sort_keys=False)
                (Path(directory) / f"{n}.{suffix}.yml").write_text(text, "utf-8")
            loaded = Folder(Path(directory)).load()
            tables = Catalog(build_pipelines(loaded)).tables
        expect("the documents' errors", list(map(str, loaded.errors)), [])
        self.tables |= {name.removeprefix(self.name("")): table for name, table in tables.items()}

    def table(self, name: str, key: Sequence[str], fields: Sequence[Mapping[str, str]], **spec: Any) -> dict[str, Any]:
        """Make the document of a daily table: a fact table if `spec` has sources, and otherwise a summary."""
        trigger = {"cronExpression": "0 2 * * *", "startDate": str(FIRST + DAY)}
        kind = "fact" if "sources" in spec else "summary"
        spec |= {"tableType": kind, "connection": "trial", "trigger": trigger, "primaryKey": key, "fields": fields}
        return {"kind": "LogicalTable", "metadata": {"name": self.name(name)}, "spec": spec}

    def build(self, name: str, day: date = FIRST, fields: Collection[str] = (), allow_loss: bool = False) -> None:
        """Compute one date of the nodes that hold these fields, by default of all nodes."""
        table = self.tables[name]
        for node in table.nodes_holding(fields or table.fields):
            with self.connect() as db:
                self.run_node(db, node, day, allow_loss)

    def run_node(self, db: Engine, node: Node, day: date, allow_loss: bool = False) -> None:
        """Compute one date of one node on this connection."""
        schedule = node.table.spec.trigger.schedule
        materialise(db, node, [Clock.of(schedule, next(schedule.cycles_of_dates(day, day)))], allow_loss)

    def refusal(self, name: str, fields: Collection[str] = ()) -> str:
        """Build a table that must be refused, and return the error's message."""
        try:
            self.build(name, fields=fields)
        except JmError as error:
            return str(error).replace(self.name(""), "")
        raise Mismatch(f"`{name}` was written, but should have been refused")

    def rows(self, name: str, *columns: str, day: date = FIRST) -> list[Row]:
        """Read one date of a view, in the same order and with the same Python types on every engine."""
        with self.connect() as db:
            listed = ", ".join(map(db.quote, columns))
            found = db.run(f"SELECT {listed} FROM {db.ours(self.name(name))} WHERE ds = {db.literal(day)}")
        return sorted((tuple(map(_plain, row)) for row in found), key=repr)

    def stale(self, name: str, day: date = FIRST) -> Mapping[str, str]:
        """Return the fields that are stale on a date, each with the cause."""
        table = self.tables[name]
        return Staleness(store.records_reader(self.connect), [table], day, day).on(table, day)

    def remove(self) -> None:
        """Drop every table and view of the trial, and its records."""
        with self.connect() as db:
            ours = [store.tables_of(db), store.fields_of(db)]
            names = [*(table.name for table in self.tables.values()), *map(self.name, self._raw), *ours]
            for table in self.tables.values() if db.relations(ours[:1]) else ():
                known = store.read_registration(db, table) or store.Registration()
                names += [*known.layouts, *(name for _, name in known.views_made())]
            found = db.relations(names)
            with db.transaction():
                for name in sorted(found, key=lambda name: found[name] is None):
                    db.run(f"DROP {'TABLE' if found[name] is None else 'VIEW'} {db.ours(name)}")


def _plain(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    return str(value) if isinstance(value, date) else int(value) if isinstance(value, bool) else value
