"""Running one node for one date, inside the warehouse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from datetime import date
from functools import partial
from uuid import uuid4

from sqlglot import exp

from airflow_jm_provider.core.cycles.times import date_spans
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.errors import JmError, some
from airflow_jm_provider.core.tables import records
from airflow_jm_provider.core.tables.database import Database
from airflow_jm_provider.core.tables.expressions import parse_table
from airflow_jm_provider.core.tables.ledger import Entry, Ledger, inputs_digest
from airflow_jm_provider.core.tables.model import DS, Node, Table
from airflow_jm_provider.core.tables.relations import Branch, Layout, on_dates, relation
from airflow_jm_provider.core.tables.statements import NodeSql
from airflow_jm_provider.core.tables.structure import synchronise


def materialise(db: Database, node: Node, clock: Clock) -> None:
    """Replace the date's rows and their ledger entries in one transaction."""
    table, day = node.table, clock.business_time.date()
    has_older_tables = synchronise(db, table)
    with db.transaction(f"{node.physical} {day}"):
        _refuse_undated_views(db, node)
        ledger = records.read_entries(db, node.needs, node.window(day)[0], day)
        inputs = {upstream: _read(db, node, upstream, day, ledger) for upstream in node.needs}
        sql = NodeSql(node, clock, db.dialect, lambda upstream: inputs[upstream].copy())
        if db.dialect == "postgres" and any(source.name in table.upstreams for source in node.sources[1:]):
            # A date that was just written is not in the statistics yet, so the planner takes it for one row.
            db.run("SET LOCAL enable_nestloop = off")
        db.run(sql.delete(), logged=True)
        db.run(sql.insert(), logged=True)
        if (check := sql.count_repeats()) and db.run(check)[0][0]:
            raise JmError(_blame(db, sql))
        token = uuid4().hex
        entries = {
            f.name: Entry(f.stamp, node.physical, token, inputs_digest(table, f, day, ledger)) for f in node.fields
        }
        records.write_entries(db, table, day, entries)
    if has_older_tables:
        synchronise(db, table)  # this may have been the last date that kept one of them in the view


def _refuse_undated_views(db: Database, node: Node) -> None:
    """A logical table that was not recognised looks like a raw one, and its view would give every date at once."""
    dated = {ref.table for field in node.fields for ref in field.inputs if ref.field.lower() == DS}
    raw = [parse_table(s.table) for s in node.sources if s.name not in node.table.upstreams and s.table not in dated]
    names = {table.name.lower() for table in raw if not table.db or table.db.lower() == db.schema.lower()}
    for name in records.registered(db, names):
        raise JmError(
            f"`{name}` is a logical table, and every date of it would be read; write its bare name as `table`, with "
            "its document sound and under this loader, or give the source a `where` on `ds`"
        )


def _read(db: Database, node: Node, upstream: Table, day: date, ledger: Ledger) -> exp.Query:
    """Just the upstream's physical tables that hold the needed fields on the node's dates."""
    needed = node.needs[upstream]
    days = sorted({*node.required_dates(upstream, day), *(each for each in node.window(day) if ledger(upstream, each))})
    registration = records.read_registration(db, upstream) or records.Registration()
    keys = {key.name for key in upstream.keys}
    placed: defaultdict[str, defaultdict[str, set[date]]] = defaultdict(lambda: defaultdict(set))
    missing: defaultdict[str, set[date]] = defaultdict(set)
    for each in days:
        for name in needed:
            if not (entry := ledger(upstream, each).get(name)):
                missing[name].add(each)
                continue
            placed[entry.physical][name].add(each)
            for key in keys - registration.layouts[entry.physical].columns.keys():
                missing[key].add(each)
    if missing:
        dates = sorted(set().union(*missing.values()))
        raise JmError(
            f"{some(f'`{upstream.dag_id}.{name}`' for name in sorted(missing))} was never computed for "
            f"{some(date_spans(dates))}. Backfill it first: airflow-jm backfill run {upstream.dag_id} "
            f"--fields {','.join(sorted(missing))} --from {dates[0]} --to {dates[-1]}"
        )

    def holds(physical: str, fields: Collection[str]) -> exp.Condition:
        return on_dates(sorted(set().union(*(placed[physical][name] for name in fields))))

    branches = [Branch(p, registration.layouts[p], partial(holds, p), frozenset(placed[p])) for p in sorted(placed)]
    if not branches:  # the upstream has no cycle in the period, so any of its tables gives the empty result
        physical, layout = next(iter(registration.layouts.items()), (upstream.nodes[0].physical, None))
        branches = [Branch(physical, layout or Layout.of(upstream.nodes[0]), lambda _: exp.false(), frozenset())]
    merge = any(len({ledger(upstream, each)[name].physical for name in needed}) > 1 for each in days)
    return relation(upstream, needed, branches, merge, db.dialect)


def _blame(db: Database, sql: NodeSql) -> str:
    # If a source has changed since the insert, only the written rows still show the key.
    suspects = [*sql.suspects(), (sql.node.sources[-1], sql.repeated_key())]
    source, key = next((source, rows[0]) for source, query in suspects if (rows := db.run(query)))
    table = sql.node.table
    values = ", ".join(f"{field.name} = {value}" for field, value in zip(table.keys, key, strict=True))
    advice = "make its `join` or `where` match one row" if source.join else "narrow its `where`, or widen `primaryKey`"
    return (
        f"the key {values} of `{table.dag_id}` repeats on {sql.day}, from the source `{source.name}` "
        f"({source.table}); {advice}. Nothing was written."
    )
