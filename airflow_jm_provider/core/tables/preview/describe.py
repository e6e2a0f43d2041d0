"""Logical tables as JSON, for the command line and the page."""

from __future__ import annotations

from datetime import date, datetime
from itertools import dropwhile
from typing import Any

from airflow_jm_provider.core.cycles.times import parse_date
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.errors import JmError, NotFound, suggest
from airflow_jm_provider.core.spec.table import DIALECTS, known_dialect
from airflow_jm_provider.core.tables.model.table import Field, Table
from airflow_jm_provider.core.tables.records.entries import RecordsReader, Staleness
from airflow_jm_provider.core.tables.sql.statements import as_designed

MAX_STALE_DATES = 3660
RECENT_DATES = 30


def table_overview(table: Table) -> dict[str, Any]:
    """Describe a table for a list: its name, type, owners and counts."""
    fields = table.owned.values()
    return {
        "dagId": table.dag_id,
        "name": table.name,
        "tableType": table.spec.table_type,
        "businessUnit": table.spec.business_unit,
        "connection": table.connection,
        "owners": sorted({field.owner for field in fields if field.owner}),
        "priorities": sorted({field.priority for field in fields if field.priority is not None}),
        "fieldCount": len(table.fields),
        "nodeCount": len(table.nodes),
    }


def table_details(table: Table, code: bool = True) -> dict[str, Any]:
    """Describe a table with its fields and nodes. Without `table_code`, the fields' definitions are left out."""
    return {
        **table_overview(table),
        "primaryKey": [key.name for key in table.keys],
        "fields": [
            {
                "name": field.name,
                "type": field.type,
                "key": field in table.keys,
                "definition": _definition(field) if code else None,
                "description": field.description,
                "owner": field.owner,
                "priority": field.priority,
                "nodes": [node.task for node in table.nodes_holding([field.name])],
            }
            for field in table.fields.values()
        ],
        "nodes": [
            {"task": node.task, "physical": node.physical, "fields": [field.name for field in node.fields]}
            for node in table.nodes
        ],
    }


def table_code(
    table: Table, written: str | None, dialect: str | None, node: str | None, now: datetime
) -> dict[str, Any]:
    """Return the SQL that computes one business date, for every node or for the one that `node` names.

    `node` is a task id, a node's name or a field. `written` is the date as the user wrote it, by default the latest.
    """
    nodes = [n for n in table.nodes if node in (None, n.task, n.name) or table.node_of.get(str(node)) is n]
    if not nodes:
        raise NotFound(f"`{table.dag_id}` has no node `{node}`{suggest(str(node), (n.task for n in table.nodes))}")
    dialect = known_dialect(dialect or table.spec.dialect or DIALECTS[0])
    schedule, day = table.spec.trigger.schedule, parse_date(written) if written else recent_dates(table, now)[-1]
    if not (fire := next(schedule.cycles_of_dates(day, day), None)):
        earlier = schedule.business_date(schedule.cycle_at(schedule.midnight(day)))
        raise JmError(f"`{table.dag_id}` has no cycle for {day}; the one before is {earlier}")
    clock, engine = Clock.of(schedule, fire), engine_class(dialect)()
    sql = [{"task": n.task, "sql": as_designed(engine, n, clock)} for n in nodes]
    return {"dagId": table.dag_id, "businessDate": str(day), "dialect": dialect, "nodes": sql}


def recent_dates(table: Table, now: datetime) -> list[date]:
    """Return the business dates of the table's last cycles that are due, the oldest first."""
    schedule = table.spec.trigger.schedule
    return [schedule.business_date(fire) for fire in schedule.recent(now, RECENT_DATES)]


def stale_report(
    table: Table, start: str | None, end: str | None, read: RecordsReader, now: datetime
) -> dict[str, Any]:
    """Report which fields are stale on which dates, and why.

    The default range is the recent dates, starting at the first of them that was computed.
    """
    recent, schedule = recent_dates(table, now), table.spec.trigger.schedule
    last = parse_date(end) if end else recent[-1]
    first = parse_date(start) if start else last - (recent[-1] - recent[0])
    if not 0 <= (last - first).days < MAX_STALE_DATES:
        raise JmError(f"give a range of 1 to {MAX_STALE_DATES:,} dates, the earlier first")
    staleness = Staleness(read, [table], first, last)
    days = [schedule.business_date(fire) for fire in schedule.cycles_of_dates(first, last)]
    if not start:
        days = list(dropwhile(lambda day: not staleness.records(table, day), days)) or days
    stale = staleness.by_field(table, days)
    return {
        "dagId": table.dag_id,
        "dates": [str(day) for day in days],
        "stale": {name: {str(day): cause for day, cause in dates.items()} for name, dates in stale.items()},
    }


def _definition(field: Field) -> str:
    if not field.metric:
        return field.expression
    where = f" where {field.filter.condition}" if field.filter else ""
    return f"{field.expression}{where} over {field.period}"
