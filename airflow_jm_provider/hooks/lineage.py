"""Table and column lineage for Airflow's OpenLineage provider. It is imported only when that provider asks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from functools import cache
from typing import Any

from airflow.providers.openlineage.extractors import OperatorLineage
from airflow.providers.openlineage.sqlparser import DatabaseInfo, SQLParser
from openlineage.client.event_v2 import Dataset
from openlineage.client.facet_v2 import column_lineage_dataset, schema_dataset, sql_job

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.registry import engine_class, has_engine
from airflow_jm_provider.core.lineage.written_columns import written_columns
from airflow_jm_provider.core.tables.model.parsing import parse_table
from airflow_jm_provider.core.tables.model.table import DS, Node, Table
from airflow_jm_provider.hooks.warehouse import sql_hook

#: A dataset's namespace and name.
_Id = tuple[str, str]
#: Each part of a table's name, and whether it was quoted.
_Parts = Sequence[tuple[str | None, bool]]


class _Warehouse:
    """Names tables as the provider does for Airflow's own SQL operators, so that both appear in one lineage graph."""

    def __init__(self, conn_id: str) -> None:
        self._hook = hook = sql_hook(conn_id)
        connection = hook.get_connection(conn_id)
        if info := hook.get_openlineage_database_info(connection):
            own = None if connection.schema == info.database else connection.schema
            self._info, self._schema = info, hook.get_openlineage_default_schema() or own
        else:  # the hooks of SQLite and DuckDB do not support OpenLineage
            self._info, self._schema = DatabaseInfo(hook.conn_type, connection.host), None
        self.dialect = engine_class(hook.conn_type).dialect if has_engine(hook.conn_type) else None
        self.columns_of = cache(self._read_columns)
        self._lowers_names = self._info.normalize_name_method("A") == "a"
        self.parser = SQLParser(hook.get_openlineage_database_dialect(connection))

    def dataset(self, parts: _Parts) -> _Id:
        given = [self.name(part, quoted) for part, quoted in parts if part]
        name = [*(self._info.database, self._schema)[: 3 - len(given)], *given]
        return SQLParser.create_namespace(self._info), ".".join(filter(None, name))

    def name(self, written: str, quoted: bool = False) -> str:
        return written.lower() if self._lowers_names and not quoted else written

    def _read_columns(self, table: str) -> list[str]:
        # This fails for a temporary table, which is gone by now. Each driver raises its own kind of error.
        with suppress(Exception), closing(self._hook.get_conn()) as connection:
            cursor = connection.cursor()
            cursor.execute(f"SELECT * FROM {table} WHERE 1 = 0")
            cursor.fetchall()
            return [column[0] for column in cursor.description]
        return []

    def of_parsed(self, table: Any) -> _Id:
        parts = ("database", "schema", "name")
        return self.dataset([(getattr(table, part), bool(getattr(table.quote_style, part, None))) for part in parts])

    def of_logical(self, table: Table) -> _Id:
        """A logical table is known by its view, which is what people read."""
        return self.dataset([(table.spec.view_schema, False), (table.name, False)])

    def of_raw(self, written: str, clock: Clock) -> _Id:
        parts = parse_table(written, clock)
        return ("file", parts) if isinstance(parts, str) else self.dataset(parts)


def script_lineage(conn_id: str, statements: Sequence[str]) -> OperatorLineage[Any, Any]:
    """The tables and columns that a script reads and writes.

    The provider's parser finds the tables. We find the columns ourselves, because it would give the columns of an
    INSERT the names that they have in its SELECT.
    """
    warehouse, inputs = _Warehouse(conn_id), set[_Id]()
    outputs: dict[_Id, dict[str, set[tuple[_Id, str]]]] = {}
    for statement in statements:
        if parsed := warehouse.parser.parse(statement):
            inputs.update(map(warehouse.of_parsed, parsed.in_tables))
            outputs = {warehouse.of_parsed(table): {} for table in parsed.out_tables} | outputs
        for written, read in written_columns(statement, warehouse.dialect, warehouse.columns_of).items():
            sources = {(warehouse.dataset(column.table), column.name) for column in read}
            outputs.setdefault(warehouse.dataset(written.table), {}).setdefault(written.name, set()).update(sources)
            inputs.update(table for table, _ in sources)
    return OperatorLineage(
        inputs=[Dataset(*each) for each in sorted(inputs)],
        outputs=[Dataset(*each, facets=_columns(columns)) for each, columns in sorted(outputs.items())],
        job_facets={"sql": sql_job.SQLJobFacet(query=SQLParser.normalize_sql(list(statements)))},
    )


def node_lineage(node: Node, clocks: Sequence[Clock]) -> OperatorLineage[Any, Any]:
    """The lineage of a node's keys and fields, as columns of its logical table.

    There is a clock for each date of a batch, since a source's table name may depend on the date.
    """
    table, warehouse = node.table, _Warehouse(node.table.connection)
    upstreams = {upstream.dag_id: upstream for upstream in table.upstreams.values()}
    read = {upstream.table.dag_id for upstream in node.reads}

    def datasets(name: str, logical: bool) -> Iterable[_Id]:
        if logical:
            return [warehouse.of_logical(upstreams[name])] if name in read else []
        return {warehouse.of_raw(name, clock) for clock in clocks}

    columns = {
        field.name: {(each, ref.field) for ref in field.inputs for each in datasets(ref.table, ref.logical)}
        for field in (*table.keys, *node.values)
    }
    inputs = {each for sources in columns.values() for each, _ in sources}
    inputs.update(each for name in read for each in datasets(name, logical=True))
    raw = (source.table for source in node.sources if source.table and source.name not in table.upstreams)
    inputs.update(each for name in raw for each in datasets(name, logical=False))
    fields = [(field.name, field.type, field.description) for field in table.fields.values()]
    schema = [schema_dataset.SchemaDatasetFacetFields(*field) for field in (*fields, (DS, "DATE", None))]
    facets = {**_columns(columns), "schema": schema_dataset.SchemaDatasetFacet(schema)}
    return OperatorLineage(
        [Dataset(*each) for each in sorted(inputs)], [Dataset(*warehouse.of_logical(table), facets=facets)]
    )


def _columns(columns: dict[str, set[tuple[_Id, str]]]) -> dict[str, Any]:
    fields = {
        name: column_lineage_dataset.Fields(
            [column_lineage_dataset.InputField(*table, column) for table, column in sorted(sources)]
        )
        for name, sources in columns.items()
        if sources
    }
    return {"columnLineage": column_lineage_dataset.ColumnLineageDatasetFacet(fields)} if fields else {}
