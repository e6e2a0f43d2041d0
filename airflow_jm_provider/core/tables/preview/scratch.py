"""A temporary schema in which one `table try` builds its tables."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import date
from itertools import groupby
from uuid import uuid4

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import DS, WRITE, Engine
from airflow_jm_provider.core.errors import JmError, cause_in_one_line
from airflow_jm_provider.core.tables.compute.materialise import materialise
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records import places, renames, store
from airflow_jm_provider.core.tables.records.entries import REMOVED
from airflow_jm_provider.core.tables.records.registration import Registration
from airflow_jm_provider.core.tables.sql.relations import on_dates
from airflow_jm_provider.core.tables.storage import moving

Connect = Callable[[], AbstractContextManager[Engine]]
#: The name of a scratch schema, which holds the Unix time at which it was made.
_NAME = re.compile(r"jm_try_([0-9]{10})_[0-9a-f]{8}")
_ABANDONED_AFTER_SECONDS = 86400


class Scratch:
    """A scratch schema. On this connection, a table that is built or copied here is read from here.

    All other tables are read from production.
    """

    def __init__(self, db: Engine, schema: str) -> None:
        self.db, self.schema = db, schema

    @classmethod
    @contextmanager
    def open(cls, connect: Connect) -> Iterator[Scratch]:
        """Create a scratch schema for the length of a block, and drop it afterwards even if that is interrupted."""
        schema, made = f"jm_try_{int(time.time())}_{uuid4().hex[:8]}", False
        try:
            with connect() as db:
                _drop_abandoned(db)
                try:
                    made = True  # it may be there even if we are interrupted
                    db.create_scratch(schema)
                except Exception as error:  # each driver has its own
                    made = False
                    advice = "let the connection's user create schemas whose names start with `jm_try_`"
                    raise JmError(f"cannot create a scratch schema: {cause_in_one_line(error)}; {advice}") from None
                yield cls(db, schema)
        finally:
            if made:  # on a new connection, since an interrupt may have broken the first
                with connect() as db:
                    db.drop_scratch(schema)

    def build(self, table: Table, days: Sequence[date]) -> None:
        """Compute all the table's nodes for these dates in the scratch schema."""
        places.pin(self.db, table, self.schema)
        schedule, wanted = table.spec.trigger.schedule, set(days)
        cycles = schedule.cycles_of_dates(days[0], days[-1])
        ranges = [list(fires) for own, fires in groupby(cycles, lambda f: schedule.business_date(f) in wanted) if own]
        for node in table.nodes:
            try:
                for fires in ranges:
                    materialise(self.db, node, [Clock.of(schedule, fire) for fire in fires])
            except JmError:
                raise
            except Exception as error:  # each driver has its own
                cause = cause_in_one_line(error)
                raise JmError(f"the warehouse refuses `{table.dag_id}` / {node.task}: {cause}") from None

    def copy(self, table: Table, days: Sequence[date], found: renames.Inherited) -> None:
        """Copy production's rows and records of these dates, under the names that a rename will give them."""
        known = renames.merged_registration(table, found)
        stored = store.read_renamed(self.db, {table: (days[0], days[-1])})
        entries = {day: stored[table.name, day] for day in days if (table.name, day) in stored}
        places.pin(self.db, table, self.schema)
        db, copied = moving.settle(self.db, table), Registration(null_keys=known.null_keys)
        with db.transaction():
            held = {entry.physical for own in entries.values() for name, entry in own.items() if name in table.owned}
            for physical in held - {REMOVED}:
                copied.layouts[physical] = layout = renames.renamed_layout(known.layouts[physical], table.renamed)
                db.create_table(physical, layout.columns)
                old, new = (
                    ", ".join(map(db.quote, [DS, *([] if db.atomic else [WRITE]), *each.columns]))
                    for each in (known.layouts[physical], layout)
                )
                rows = f"SELECT {old} FROM {db.at(known.storage).ours(physical)} WHERE {on_dates(db, days)}"
                db.run(f"INSERT INTO {db.ours(physical)} ({new}) {rows}")
            dates, size = list(entries), max(1, db.entries_at_once // len(table.owned))
            for start in range(0, len(dates), size):
                store.write_dates(db, table, {day: entries[day] for day in dates[start : start + size]})
            store.write_registration(db, table.name, copied)


def _drop_abandoned(db: Engine) -> None:
    """Drop the old scratch schemas that killed processes have left behind."""
    for schema in db.schemas_with(places.tables_of(db)):
        if (name := _NAME.fullmatch(schema)) and int(name[1]) < time.time() - _ABANDONED_AFTER_SECONDS:
            with suppress(Exception):  # it may be another user's
                db.drop_scratch(schema)
