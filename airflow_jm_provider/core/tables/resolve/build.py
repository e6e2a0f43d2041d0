"""Builds a logical table from its document."""

from __future__ import annotations

from airflow_jm_provider.core.errors import JmError, short_list, suggest
from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.core.spec.problems import Findings, has_no_errors
from airflow_jm_provider.core.spec.renames import contested_fields
from airflow_jm_provider.core.spec.table import TableDoc
from airflow_jm_provider.core.tables.model.snapshots import has_undated_main_source
from airflow_jm_provider.core.tables.model.table import DS, Table
from airflow_jm_provider.core.tables.resolve.fields import check_name
from airflow_jm_provider.core.tables.resolve.metric_fields import add_metrics
from airflow_jm_provider.core.tables.resolve.resolver import Resolver
from airflow_jm_provider.core.tables.resolve.row_tests import add_tests
from airflow_jm_provider.core.tables.resolve.source_fields import SourceFields


class TableBuilder(Resolver):
    """Builds each table when it is first asked for, and so after those that it reads."""

    def __init__(self, loaded: Loaded) -> None:
        super().__init__(loaded)
        self._built: dict[str, Table | None] = {}

    def build(self, document: Document[TableDoc]) -> Table | None:
        """Return the document's table. If it has errors, they are reported to `loaded` and None is returned."""
        if document.dag_id not in self._built:
            findings = Findings()
            self._building.append(document.dag_id)
            table = _build_table(document, self, findings)
            self._building.pop()
            is_valid = self.loaded.report(document.source, document.index, findings)
            self._built[document.dag_id] = table if is_valid else None
        return self._built[document.dag_id]


def _build_table(document: Document[TableDoc], resolver: Resolver, findings: Findings) -> Table:
    table = Table(document)
    spec = table.spec
    if not spec.connection:
        findings.add((), "`connection` is missing; add the id of the warehouse's Airflow connection")
    if not spec.trigger.schedule.by_day:
        findings.add(("trigger",), "a logical table runs at most daily; write a cron that fires once a day")
    with findings.at():
        check_name(table.name)
        for other, _ in resolver.tables[table.name.lower()]:
            if other is not document and other.model.spec.connection == spec.connection:
                raise JmError(f"{other.source.name} makes a view `{table.name}` on the same connection; rename one")
    of_metrics = spec.table_type == "summary" and not spec.sql
    seen = {DS} | ({key.lower() for key in spec.key_names} if of_metrics else set())
    for n, field in enumerate(spec.fields):
        with findings.at("fields", n, "name"):
            check_name(field.name)
            if field.name.lower() in seen:
                raise JmError(f"`{field.name}` is already a column of this table (`ds` is its date); rename it")
        seen.add(field.name.lower())
        if field.references and field.references.lower() not in resolver.tables:
            advice = suggest(field.references, resolver.tables)
            message = f"no valid document defines the logical table `{field.references}`{advice}"
            findings.add(("fields", n, "references"), message, warning=True)
    findings += contested_fields(spec)
    if len({key.lower() for key in spec.key_names} - {DS}) < len(spec.primary_key):
        findings.add(("primaryKey",), "name each field of the key once, and leave out `ds`: every key is per date")
    if of_metrics:
        add_metrics(table, resolver, findings)
    else:
        SourceFields(table, resolver, findings).add_all()
    if has_no_errors(findings):
        add_tests(table, resolver, findings)
    if spec.lookback and has_no_errors(findings) and has_undated_main_source(table):
        findings.add(("lookback",), "a snapshot's past dates cannot be computed again; remove `lookback`")
    for n, names in enumerate(spec.indexes if has_no_errors(findings) else ()):
        with findings.at("indexes", n):
            nodes = {table.node_of[name].task for name in map(table.column, names) if name in table.node_of}
            if len(nodes) > 1:
                raise JmError(
                    f"these fields are in {short_list(sorted(nodes))}; index one node's, or write `layout: flat`"
                )
    return table
