"""Tells which tables are snapshots: each of their dates is a whole copy of a source as it was on that day."""

from __future__ import annotations

from airflow_jm_provider.core.cycles.variables import has_date_variable
from airflow_jm_provider.core.spec.table import Source
from airflow_jm_provider.core.tables.model.table import Table


def is_undated(table: Table, source: Source) -> bool:
    """Return whether the source is a raw one that gives the same rows, today's, for every business date."""
    return not table.main_read(source) and not _depends_on_date(table, source)


def has_undated_main_source(table: Table) -> bool:
    """Return whether the table's main source is undated, so that its past dates cannot be computed again."""
    return any(is_undated(table, main) for main in table.spec.sources[:1])


def snapshot_source(table: Table) -> Source | None:
    """Return the undated source of which each date is a whole copy, directly or through other tables, or None."""
    for main in table.spec.sources[:1]:
        if is_undated(table, main):
            return main
        if (read := table.main_read(main)) and not _depends_on_date(table, main):
            return snapshot_source(read.table)
    return None


def _depends_on_date(table: Table, source: Source) -> bool:
    """Return whether the business date decides which rows count. For the main source, an inner join can do that."""
    if any(has_date_variable(text or "") for text in (source.table, source.sql, source.where, source.join)):
        return True
    inner = [other for other in table.spec.sources if other.inner and not source.join]
    reads = filter(None, map(table.main_read, inner))
    return any(_depends_on_date(table, other) for other in inner) or not all(snapshot_source(r.table) for r in reads)
