"""Keeps a logical table's physical tables and its view in step with the definition. It only ever adds tables."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from sqlglot import exp

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables import records
from airflow_jm_provider.core.tables.database import Database
from airflow_jm_provider.core.tables.expressions import parse_type
from airflow_jm_provider.core.tables.model import DS, Node, Table
from airflow_jm_provider.core.tables.relations import Branch, Layout, column
from airflow_jm_provider.core.tables.view import update_view


def synchronise(db: Database, table: Table) -> bool:
    """Returns whether the view still draws on tables of an older definition."""
    with db.transaction("jm structure"):
        records.create_records(db)
        known = records.read_registration(db, table)
        registration = known or records.Registration()
        current = {node.physical: node for node in table.nodes}
        existing = db.existing([table.name, *current, *registration.layouts])
        if not known and table.name in existing:
            raise JmError(f"the warehouse has a table or view `{table.name}` that is not ours; rename one of them")
        for lost in registration.layouts.keys() - existing:  # dropped by hand: its dates are missing, not empty
            records.forget_physical(db, table, lost)
        layouts = {physical: layout for physical, layout in registration.layouts.items() if physical in existing}
        layouts |= {physical: Layout.of(node) for physical, node in current.items()}
        if layouts != registration.layouts:
            # Before any DDL, which MySQL commits at once: a crash then leaves nothing that we do not know as ours.
            registration.layouts = layouts
            records.write_registration(db, table, registration)
        for physical in current.keys() - existing:
            _create(db, current[physical])
        branches = _branches(db, table, layouts)
        update_view(db, table, branches, registration, exists=table.name in existing)
        return len(branches) > len(current)


def _create(db: Database, node: Node) -> None:
    physical = db.quote(node.physical)
    columns = [f"{DS} {db.date_type} NOT NULL"]
    columns += [
        f"{db.quote(name)} {parse_type(kind).sql(db.dialect)}" for name, kind in Layout.of(node).columns.items()
    ]
    if db.dialect == "mysql":
        db.run(f"CREATE TABLE {physical} ({', '.join(columns)}, INDEX ({DS})) ENGINE = InnoDB", logged=True)
    else:
        db.run(f"CREATE TABLE {physical} ({', '.join(columns)})", logged=True)
        db.run(f"CREATE INDEX {db.quote(f'{node.physical}_{DS}')} ON {physical} ({DS})", logged=True)


def _branches(db: Database, table: Table, layouts: dict[str, Layout]) -> list[Branch]:
    holders = {node.physical: set(node.names) for node in table.nodes}
    placed = records.placements(db, table)
    retired = {p: held for p in sorted(placed.keys() - holders.keys()) if (held := placed[p] & table.owned.keys())}

    def holds(physical: str, fields: Collection[str]) -> exp.Condition | None:
        if not retired:
            return None
        dates = (
            exp.select(f"{records.FIELDS}.{DS}")
            .from_(records.FIELDS)
            .where(exp.column("table_name", records.FIELDS).eq(table.name))
            .where(exp.column("physical", records.FIELDS).eq(physical))
            .where(exp.column("field_name", records.FIELDS).isin(*sorted(fields)))
        )
        return column(DS).isin(query=dates)

    return [Branch(p, layouts[p], partial(holds, p), frozenset(held)) for p, held in (holders | retired).items()]
