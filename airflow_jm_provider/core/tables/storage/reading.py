"""What a node reads of a logical table: just the physical tables that hold the needed fields on its dates."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date

from airflow_jm_provider.core.cycles.times import date_spans
from airflow_jm_provider.core.engines.base import DS, Engine
from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records.entries import TableRecords, removed
from airflow_jm_provider.core.tables.records.store import Registration
from airflow_jm_provider.core.tables.sql.relations import Branch, Relation, on_dates, select


class NeverComputed(JmError):
    """A node needs a date of another table that has no rows on record. The message gives the backfill to run."""


def backfill_command(table: Table, first: date, last: date, *options: str) -> str:
    """The command that backfills these dates of the table, for a message."""
    return shlex.join(
        ["airflow-jm", "backfill", "run", table.dag_id, *options, "--from", f"{first}", "--to", f"{last}"]
    )


def require(
    table: Table, names: Collection[str], days: Sequence[date], records: TableRecords, known: Registration
) -> None:
    """Raises `NeverComputed` unless the table has all these fields on all these dates."""
    missing: defaultdict[str, set[date]] = defaultdict(set)
    keys = {key.name for key in table.keys}
    lacked = {physical: keys - layout.columns.keys() for physical, layout in known.layouts.items()}
    for day in days:
        entries = records(table, day)
        for name in names:
            for absent in lacked[entries[name].physical] if name in entries else [name]:
                missing[absent].add(day)
    if missing:
        dates = sorted(set().union(*missing.values()))
        command = backfill_command(table, dates[0], dates[-1], "--fields", ",".join(sorted(missing)))
        if gone := [day for day in dates if removed(records(table, day))]:
            raise NeverComputed(
                f"retention has removed {short_list(date_spans(gone))} of `{table.dag_id}`. "
                f"Backfill it first: {backfill_command(table, dates[0], dates[-1])}"
            )
        raise NeverComputed(
            f"{short_list(f'`{table.dag_id}.{name}`' for name in sorted(missing))} was never computed for "
            f"{short_list(date_spans(dates))}. Backfill it first: {command}"
        )


def stored(
    db: Engine, table: Table, names: Collection[str], days: Sequence[date], records: TableRecords, known: Registration
) -> str:
    """A query for the key, `ds` and these fields, each of which has an entry on every one of the dates."""
    keys = [key.name for key in table.keys]
    declared = {n: db.column_type(*field.declared) for n, field in table.fields.items() if n in names or n in keys}
    if not days:  # it has no cycle in the period
        held = (known.layouts[physical].columns for physical in known.current.values())
        declared |= {n: kind for each in held for n, kind in each.items() if n in declared and not table.fields[n].type}
        nothing = {name: db.cast("NULL", kind) for name, kind in {**declared, DS: db.date_type}.items()}
        return select(db, nothing, "(SELECT 1 AS one) AS n WHERE 1 = 0")
    placed: defaultdict[str, defaultdict[str, set[date]]] = defaultdict(lambda: defaultdict(set))
    tokens: defaultdict[str, set[str]] = defaultdict(set)
    for day in days:
        for name in names:
            entry = records(table, day)[name]
            placed[entry.physical][name].add(day)
            tokens[entry.physical].add(entry.token)
    branches = []
    for physical in sorted(placed, key=lambda physical: (physical not in known.current.values(), physical)):
        dates = set[date]().union(*placed[physical].values())
        only = {name: on_dates(db, held) for name, held in placed[physical].items() if held != dates}
        where = on_dates(db, dates, tokens[physical])
        source = db.at(known.storage).ours(physical)
        branches.append(Branch(physical, known.layouts[physical], placed[physical].keys(), source, where, only))
    relation = Relation(db, keys, declared, branches)
    each_day = [[records(table, day)[name] for name in names] for day in days]
    if all(len({entry.physical for entry in entries}) == 1 for entries in each_day):
        return relation.stacked()
    agreed = table.spec.sources and all(len({e.keys for e in entries}) == 1 and entries[0].keys for entries in each_day)
    whole = all(len(held) == len(days) for fields in placed.values() for held in fields.values())
    if agreed and whole and all(branch.layout.keys == branches[0].layout.keys for branch in branches):
        unindexed = [branch for branch in branches if not any(t == branch.physical for t, _ in known.indexes.values())]
        if branches[0].layout.keys.keys() == set(keys) and (len(unindexed) <= 1 or not db.has_indexes):
            return relation.joined((unindexed or branches)[0], known.null_keys)
    return relation.grouped()
