"""Follows each field back to the columns that it is made from, and on to the fields and activities that read it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.readers import reads_by_pipeline
from airflow_jm_provider.core.errors import JmError, NotFound, suggest
from airflow_jm_provider.core.graph import reachable, reverse, walk
from airflow_jm_provider.core.tables.model.table import Table

#: A DAG id or a raw table's name, and a field or an activity.
_Vertex = tuple[str, str]


def find_table(catalog: Catalog, name: str) -> Table:
    """Return the logical table with this DAG id, or with this name if only one project has it. Raises `NotFound`."""
    matches = (
        [catalog.tables[name]] if name in catalog.tables else [t for t in catalog.tables.values() if t.name == name]
    )
    if len(matches) != 1:
        raise NotFound(f"no single logical table is named `{name}`{suggest(name, catalog.tables)}")
    return matches[0]


class Lineage:
    """The graph of all fields, raw columns and the activities that read fields."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.inputs: defaultdict[_Vertex, set[_Vertex]] = defaultdict(set)
        self.notes: dict[_Vertex, str] = {}
        for table in catalog.tables.values():
            for field in table.fields.values():
                self.inputs[table.dag_id, field.name] = {(ref.table, ref.field) for ref in field.inputs}
                if field.fact and not field.inputs:  # count(*) over the whole table still reads its rows
                    self.inputs[table.dag_id, field.name] = {(field.fact.dag_id, key.name) for key in field.fact.keys}
                self.inputs[table.dag_id, field.name] |= {(table.dag_id, other.name) for other in field.siblings}
        for pipeline, reads in reads_by_pipeline(catalog.pipelines.values()):
            for read in reads:
                self.inputs[pipeline.dag_id, read.activity] |= {(read.table.dag_id, name) for name in read.fields}
                if read.note:
                    self.notes[pipeline.dag_id, read.activity] = f"{read.note}, so it depends on every field"
        self.outputs = reverse(self.inputs)

    def of(self, reference: str, hidden: Collection[str] = ()) -> dict[str, Any]:
        """Describe the lineage of `TABLE.FIELD` in both directions as JSON, leaving out the `hidden` DAGs."""
        table_name, dot, written = reference.rpartition(".")
        if not dot:
            raise JmError(f"`{reference}` names no field; write TABLE.FIELD")
        table = find_table(self.catalog, table_name)
        start = table.dag_id, table.column(written)

        upstream, downstream = _part(self.inputs, start, hidden), _part(self.outputs, start, hidden)
        chains = []
        for node in table.nodes_holding([start[1]]):
            # A summary's key comes from a different fact table in each node.
            homes = {table.dag_id, *(read.table.dag_id for read in node.reads)}
            direct = {vertex for vertex in upstream[start] if node.sources or vertex[0] in homes}
            edges = [(vertex, start) for vertex in direct]
            edges += [(source, v) for v in direct | reachable(upstream, direct) for source in upstream[v]]
            chains.append({"node": node.task, "physical": node.physical, "edges": _named(edges)})
        return {
            "field": ".".join(start),
            "upstream": sorted(".".join(vertex) for vertex in upstream if vertex != start),
            "downstream": sorted(".".join(vertex) for vertex in downstream if vertex != start),
            "parts": {".".join(vertex): self._describe(vertex) for vertex in sorted({*upstream, *downstream})},
            "production": chains,
            "consumption": _named([(vertex, reader) for vertex, readers in downstream.items() for reader in readers]),
            "notes": sorted(
                f"{'.'.join(vertex)}: {self.notes[vertex]}" for vertex in downstream if vertex in self.notes
            ),
        }

    def _describe(self, vertex: _Vertex) -> dict[str, str]:
        """A name may hold dots on either side, so its two halves are given apart."""
        owner, name = vertex
        kind = "column" if vertex not in self.inputs else "field" if owner in self.catalog.tables else "activity"
        return {"kind": kind, "owner": owner, "name": name}


def _part(graph: dict[_Vertex, set[_Vertex]], start: _Vertex, hidden: Collection[str]) -> dict[_Vertex, set[_Vertex]]:
    """Return the part of the graph that is reached from the start without passing a hidden DAG."""

    def visible(vertex: _Vertex) -> set[_Vertex]:
        return {other for other in graph.get(vertex, ()) if other[0] not in hidden}

    return {vertex: visible(vertex) for vertex in {start} | walk(visible, [start])}


def _named(edges: list[tuple[_Vertex, _Vertex]]) -> list[list[str]]:
    return sorted([".".join(source), ".".join(target)] for source, target in edges)
