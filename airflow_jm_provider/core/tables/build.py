"""One table from its document."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow_jm_provider.core.errors import JmError, some
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.problems import Findings, sound
from airflow_jm_provider.core.spec.renames import contested_fields
from airflow_jm_provider.core.spec.table import TableDoc
from airflow_jm_provider.core.tables.metric_fields import add_metrics
from airflow_jm_provider.core.tables.model import DS, MAX_NAME_BYTES, Table
from airflow_jm_provider.core.tables.source_fields import SourceFields

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.resolver import Resolver

_OURS = ("jm_tables", "jm_fields", "jm_write", "jm_row")


def build_table(document: Document[TableDoc], resolver: Resolver, findings: Findings) -> Table:
    table = Table(document)
    spec = table.spec
    if not spec.connection:
        findings.add((), "`connection` is missing; add the id of the warehouse's Airflow connection")
    if not spec.trigger.schedule.by_day:
        findings.add(("trigger",), "a logical table runs at most daily; write a cron that fires once a day")
    with findings.at():
        _check_name(table.name)
        for other, _ in resolver.tables[table.name.lower()]:
            if other is not document and other.model.spec.connection == spec.connection:
                raise JmError(f"{other.source.name} makes a view `{table.name}` on the same connection; rename one")
    seen = {DS} | ({key.lower() for key in spec.primary_key} if spec.table_type == "summary" else set())
    for n, field in enumerate(spec.fields):
        with findings.at("fields", n, "name"):
            _check_name(field.name)
            if field.name.lower() in seen:
                raise JmError(f"`{field.name}` is already a column of this table (`ds` is its date); rename it")
        seen.add(field.name.lower())
    findings += contested_fields(spec)
    if len({key.lower() for key in spec.primary_key} - {DS}) < len(spec.primary_key):
        findings.add(("primaryKey",), "name each field of the key once, and leave out `ds`: every key is per date")
    if spec.table_type == "summary":
        add_metrics(table, resolver, findings)
    else:
        SourceFields(table, resolver, findings).add_all()
    for n, names in enumerate(spec.indexes if sound(findings) else ()):
        with findings.at("indexes", n):
            nodes = {table.node_of[name].task for name in map(table.column, names) if name in table.node_of}
            if len(nodes) > 1:
                raise JmError(f"these fields are in {some(sorted(nodes))}; index one node's, or write `layout: flat`")
    return table


def _check_name(name: str) -> None:
    if len(name.encode()) > MAX_NAME_BYTES or "." in name:
        raise JmError(f"`{name}` cannot be a name in the warehouse; write up to {MAX_NAME_BYTES} bytes, with no dot")
    if name.lower() in _OURS:
        raise JmError(f"`{name}` is a name that we use in the warehouse ourselves; choose another")
