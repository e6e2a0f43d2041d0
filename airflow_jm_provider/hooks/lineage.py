"""Table and column lineage for Airflow's OpenLineage provider. Only that provider's calls lead here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from airflow.providers.openlineage.extractors import OperatorLineage
from airflow.providers.openlineage.sqlparser import DatabaseInfo, SQLParser
from openlineage.client.event_v2 import Dataset
from openlineage.client.facet_v2 import column_lineage_dataset, schema_dataset, sql_job

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.tables.expressions import parse_table
from airflow_jm_provider.core.tables.model import DS, Node, Table
from airflow_jm_provider.hooks.warehouse import sql_hook

#: A dataset's namespace and name.
_Id = tuple[str, str]
#: Each part of a table's name, and whether it was quoted.
_Parts = Sequence[tuple[str | None, bool]]


class _Warehouse:
    """Names tables as the provider does for Airflow's own SQL operators, so that the two join up."""

    def __init__(self, conn_id: str) -> None:
        hook = sql_hook(conn_id)
        connection = hook.get_connection(conn_id)
        # The hook of a database in a file knows nothing of OpenLineage.
        self._info = hook.get_openlineage_database_info(connection) or DatabaseInfo(hook.conn_type, connection.host)
        self._schema = hook.get_openlineage_default_schema() or (None if self._info.database else connection.schema)
        self._folds = self._info.normalize_name_method("A") == "a"
        self.parser = SQLParser(hook.get_openlineage_database_dialect(connection))

    def dataset(self, parts: _Parts) -> _Id:
        given = [self.name(part, quoted) for part, quoted in parts if part]
        name = [*(self._info.database, self._schema)[: 3 - len(given)], *given]
        return SQLParser.create_namespace(self._info), ".".join(filter(None, name))

    def name(self, written: str, quoted: bool = False) -> str:
        return written.lower() if self._folds and not quoted else written

    def of_parsed(self, table: Any) -> _Id:
        parts = ("database", "schema", "name")
        return self.dataset([(getattr(table, part), bool(getattr(table.quote_style, part, None))) for part in parts])

    def of_logical(self, table: Table) -> _Id:
        """Its view, which is what people read."""
        return self.dataset([(table.spec.view_schema, False), (table.name, False)])

    def of_raw(self, written: str, clock: Clock) -> _Id:
        parts = parse_table(written, clock)
        return ("file", parts) if isinstance(parts, str) else self.dataset(parts)


def script_lineage(conn_id: str, statements: Sequence[str]) -> OperatorLineage:
    """Statement by statement, since the provider would give every table of a script the columns of all."""
    warehouse, inputs = _Warehouse(conn_id), set[_Id]()
    outputs: defaultdict[_Id, defaultdict[str, set[tuple[_Id, str]]]] = defaultdict(lambda: defaultdict(set))
    for parsed in filter(None, map(warehouse.parser.parse, statements)):
        inputs.update(read := list(map(warehouse.of_parsed, parsed.in_tables)))
        for columns in (outputs[warehouse.of_parsed(table)] for table in parsed.out_tables):
            for column in parsed.column_lineage:
                columns[column.descendant.name] |= {
                    (warehouse.of_parsed(source.origin) if source.origin else read[0], source.name)
                    for source in column.lineage
                    if source.origin or len(read) == 1
                }
    return OperatorLineage(
        inputs=[Dataset(*each) for each in sorted(inputs)],
        outputs=[Dataset(*each, facets=_columns(columns)) for each, columns in sorted(outputs.items())],
        job_facets={"sql": sql_job.SQLJobFacet(query=SQLParser.normalize_sql(list(statements)))},
    )


def node_lineage(node: Node, clocks: Sequence[Clock]) -> OperatorLineage:
    """The node's key and fields, as columns of its logical table. A batch can read a table for each month."""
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
    return OperatorLineage([Dataset(*each) for each in sorted(inputs)], [Dataset(*warehouse.of_logical(table), facets)])


def _columns(columns: dict[str, set[tuple[_Id, str]]]) -> dict[str, Any]:
    fields = {
        name: column_lineage_dataset.Fields(
            [column_lineage_dataset.InputField(*table, column) for table, column in sorted(sources)]
        )
        for name, sources in columns.items()
        if sources
    }
    return {"columnLineage": column_lineage_dataset.ColumnLineageDatasetFacet(fields)} if fields else {}
