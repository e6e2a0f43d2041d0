"""Writes a node's recent dates again: for late rows, or because a table that it reads has got some."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import partial
from itertools import groupby

from airflow_jm_provider.core.cycles.times import EPOCH, date_spans
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.tables.compute.inputs import input_digests, read_table_records
from airflow_jm_provider.core.tables.compute.materialise import materialise
from airflow_jm_provider.core.tables.model.reach import earlier_cycles, lookback_start
from airflow_jm_provider.core.tables.model.snapshots import has_undated_main_source
from airflow_jm_provider.core.tables.model.table import Node
from airflow_jm_provider.core.tables.storage.adoption import adopt_renames
from airflow_jm_provider.core.tables.storage.reading import NeverComputed


def look_back(db: Engine, node: Node, day: date, dag_version: str = "", now: datetime | None = None) -> list[str]:
    """Writes the dates before `day` again where that is due. Returns the reason for each one that was refused."""
    schedule = node.table.spec.trigger.schedule
    clocks = {schedule.business_date(fire): Clock.of(schedule, fire) for fire in earlier_cycles(node.table, day)}
    if not clocks:
        return []
    db.prepare_to_write()
    adopt_renames(db, node.table, dag_version)  # or the dates would not be found under today's names
    if due := db.patiently(partial(_due, db, node, day, list(clocks))):
        db.log(f"Looking back: writing {short_list(date_spans(due))} again.")
    runs = [[clocks[each] for each in run] for is_due, run in groupby(clocks, due.__contains__) if is_due]
    return [refusal for run in runs for refusal in _rewrite(db, node, run, dag_version, now)]


def _due(db: Engine, node: Node, day: date, earlier: Sequence[date]) -> list[date]:
    """A date that the node has never computed is left to its own run, which waits for its inputs."""
    with db.transaction():
        records = read_table_records(db, node.table, earlier, node.reads)

    def is_due(each: date) -> bool:
        own = {name: entry for name, entry in records(node.table, each).items() if name in node.names}
        if not own or each >= lookback_start(node.table, day):
            return bool(own)
        digests = input_digests(node, each, records)
        if any(entry.inputs not in (None, digests[name]) for name, entry in own.items()):
            return True
        # A field that only a test reads, or that a query names and leaves out, is in no digest.
        writes = (
            entry.written or EPOCH
            for read, names in node.reads.items()
            for other in read.window(each)
            for name, entry in records(read.table, other).items()
            if name in names
        )
        return max(writes, default=EPOCH) > min(entry.reread or entry.written or EPOCH for entry in own.values())

    return list(filter(is_due, earlier))


def _rewrite(db: Engine, node: Node, clocks: Sequence[Clock], dag_version: str, now: datetime | None) -> Iterator[str]:
    try:
        materialise(db, node, clocks, dag_version=dag_version, now=now, compare=True)
    except JmError as error:
        table, day = node.table, clocks[0].business_time.date()
        if len(clocks) > 1:
            for clock in clocks:
                yield from _rewrite(db, node, [clock], dag_version, now)
        elif isinstance(error, NeverComputed) or has_undated_main_source(table):
            # Nothing is wrong with tonight's data: a new field lacks its history, or this is a snapshot's past.
            db.log(f"{day} is left as it is, since {error}")
        else:
            yield f"{day} could not be written again: {error}"
