"""Logical tables: fields, code, staleness and lineage."""

from __future__ import annotations

import datetime as dt
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

from airflow.sdk.exceptions import AirflowNotFoundException
from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse

from airflow_jm_provider.core.cleaning.in_use import InUse
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import JmError, Refused
from airflow_jm_provider.core.lineage.chains import find_table
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.preview import describe
from airflow_jm_provider.core.tables.records.entries import Staleness
from airflow_jm_provider.hooks.warehouse import dialect_of
from airflow_jm_provider.web.access import Visitor, VisitorDep
from airflow_jm_provider.web.listing import Listing
from airflow_jm_provider.web.store.table_records import read_table_records

router = APIRouter()


def _find_readable_table(visitor: Visitor, name: str, broken: bool = False) -> Table:
    listing = Listing(visitor, broken)
    visitor.must_read([name])
    if name not in listing.catalog.tables:
        listing.must_not_be_broken(name)
    table = find_table(listing.catalog, name)
    visitor.must_read([table.dag_id])
    return table


@router.get("/tables")
def list_tables(visitor: VisitorDep) -> JSONResponse:
    """The logical tables that the user may read."""
    tables = (table for dag_id, table in visitor.catalog.tables.items() if dag_id in visitor.readable)
    return JSONResponse({"tables": [describe.table_overview(table) for table in tables]})


@router.get("/tables-in-use")
def tables_in_use(visitor: VisitorDep) -> JSONResponse:
    """The physical tables that are in use, for `table clean`.

    The answer must cover every DAG, so one whose file is broken counts as it last loaded.
    """
    if visitor.hidden:
        raise Refused("only a user who may read every DAG can tell what is unused; ask for access, or use --dir")
    use = InUse.of(Listing(visitor).catalog)
    for dag_id in sorted(set(use.read.values())):
        visitor.must_read_code(dag_id)
    return JSONResponse(asdict(use))


@router.get("/tables/{name}")
def show(visitor: VisitorDep, name: str) -> JSONResponse:
    """A table's fields and nodes. The fields' definitions are null unless the user may read code."""
    table = _find_readable_table(visitor, name)
    return JSONResponse(describe.table_details(table, visitor.may_read_code(table.dag_id)))


@router.get("/tables/{name}/sql")
def sql(
    visitor: VisitorDep, name: str, date: str | None = None, node: str | None = None, dialect: str | None = None
) -> JSONResponse:
    """The materialisation code of one node, or of all, for one business date."""
    table = _find_readable_table(visitor, name)
    visitor.must_read_code(table.dag_id)
    with suppress(AirflowNotFoundException):
        dialect = dialect or dialect_of(table.connection)
    return JSONResponse(describe.table_code(table, date, dialect, node, utcnow()))


@router.get("/tables/{name}/stale")
def stale(
    visitor: VisitorDep,
    name: str,
    first: Annotated[str | None, Query(alias="from")] = None,
    last: Annotated[str | None, Query(alias="to")] = None,
) -> JSONResponse:
    """The dates on which each field is stale, and why."""
    return JSONResponse(
        describe.stale_report(_find_readable_table(visitor, name), first, last, read_table_records, utcnow())
    )


@router.get("/stale")
def stale_fields(visitor: VisitorDep) -> JSONResponse:
    """The fields of every table that are stale on a recent date which the table has computed.

    This waits for the warehouses, so it is not part of the list of pipelines.
    """
    by_connection: dict[str, dict[Table, list[dt.date]]] = {}
    for dag_id, table in visitor.catalog.tables.items():
        if dag_id in visitor.readable:
            by_connection.setdefault(table.connection, {})[table] = describe.recent_dates(table, utcnow())
    found, errors, never = {}, [], []
    for tables in by_connection.values():
        days = [day for dates in tables.values() for day in dates]
        try:
            staleness = Staleness(read_table_records, tables, min(days), max(days))
        except JmError as error:
            errors.append(visitor.redact(str(error)))
            continue
        for table, dates in tables.items():
            computed = [day for day in dates if staleness.records(table, day)]
            found[table.dag_id] = list(staleness.by_field(table, computed))
            if not computed:
                never.append(table.dag_id)
    return JSONResponse({"stale": found, "neverComputed": never, "errors": errors})


@router.get("/lineage")
def lineage(visitor: VisitorDep, field: str, broken: bool = False) -> JSONResponse:
    """A field's production and consumption chains.

    With `broken`, they also pass through pipelines whose files are broken, as those last loaded.
    """
    if "." in field:
        _find_readable_table(visitor, field.rpartition(".")[0], broken)
    listing = Listing(visitor, broken)
    found = listing.definitions.lineage(visitor.session).of(field, visitor.hidden)
    if broken:
        owners = {name.rpartition(".")[0] for name in (found["field"], *found["upstream"], *found["downstream"])}
        found["broken"] = {dag_id: fault for dag_id in sorted(owners) if (fault := listing.fault(dag_id))}
    return JSONResponse(found)
