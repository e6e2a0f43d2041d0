"""Running one node for some dates, inside the warehouse."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.compute.batch import Batch
from airflow_jm_provider.core.tables.model.parsing import parse_table
from airflow_jm_provider.core.tables.model.table import Node
from airflow_jm_provider.core.tables.storage import moving
from airflow_jm_provider.core.tables.storage.adoption import adopt_renames
from airflow_jm_provider.core.tables.storage.publishing import logical_views
from airflow_jm_provider.core.tables.storage.structure import Structure


def materialise(
    db: Engine,
    node: Node,
    clocks: Sequence[Clock],
    allow_loss: bool = False,
    dag_version: str = "",
    now: datetime | None = None,
    compare: bool = False,
) -> None:
    """Replace the node's rows of some dates, and where the source's keys have moved, those of the other nodes too.

    If it raises, each date has either its old rows and records or its new ones.

    :param clocks: Of consecutive cycles, ascending.
    :param dag_version: Sorts after those of the DAG's earlier versions.
    :param compare: A date whose rows come out the same makes no reader stale.
    """
    db.prepare_to_write()
    adopt_renames(db, node.table, dag_version)
    db = moving.settle(db, node.table, dag_version, [read.table for read in node.reads])
    _refuse_undated_views(db, node)
    for batch in _batches(db, node, clocks):
        _refuse_unknown_zone(db, node, batch[0])
        structure = Structure(db, node.table, batch[0].business_time.date(), allow_loss, dag_version)
        Batch(structure, batch, now or utcnow(), compare).build(node)


def _batches(db: Engine, node: Node, clocks: Sequence[Clock]) -> Iterator[Sequence[Clock]]:
    """As many dates as the engine can write at once, under one setting of the session's zone."""
    most = max(1, min(db.dates_at_once, db.entries_at_once // len(node.table.owned)))
    for _, run in groupby(clocks, lambda clock: db.zone_statement(clock.business_time)):
        alike = list(run)
        yield from (alike[n : n + most] for n in range(0, len(alike), most))


def _raw_tables(db: Engine, node: Node) -> dict[str, list[str]]:
    """Each raw table as it is written, with the parts of its name."""
    parsed = {text: parse_table(text) for text in node.raw_tables}
    return {
        text: [name if quoted else db.fold(name) for name, quoted in parts]
        for text, parts in parsed.items()
        if not isinstance(parts, str)
    }


def _refuse_undated_views(db: Engine, node: Node) -> None:
    """A logical table that was not recognised looks like a raw one, and its view would give every date at once."""
    dated = {ref.table for field in node.fields for ref in field.inputs if ref.field.lower() == DS}
    raw = [(db.home, *parts)[-2:] for text, parts in _raw_tables(db, node).items() if text not in dated]
    for name in logical_views(db, [(schema, name) for schema, name in raw]):
        raise JmError(
            f"`{name}` is a logical table, and every date of it would be read; write its bare name as `table`, with "
            "its document sound and under this loader, or give the source a `where` on `ds`"
        )


def _refuse_unknown_zone(db: Engine, node: Node, clock: Clock) -> None:
    if not db.knows_zone(clock.business_time):
        read = {(ref.table, ref.field.lower()) for field in (*node.table.keys, *node.fields) for ref in field.inputs}
        for text, parts in _raw_tables(db, node).items():
            for name in sorted(name for name in db.zoned_columns(parts) if (text, name) in read):
                raise JmError(
                    f"`{text}.{name}` would be read an hour off for part of the year, since the warehouse does not "
                    f"know the zone {clock.business_time.tzinfo}; load its time zone tables"
                )
