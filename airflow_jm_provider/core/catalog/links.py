"""The waits between each two pipelines, those on upstreams outside the catalogue included."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from airflow_jm_provider.core.catalog.waits import Wait


class Links:
    def __init__(self, waits: Iterable[tuple[str, Wait]]) -> None:
        self.parents: dict[str, dict[str, list[Wait]]] = {}
        self.children: dict[str, dict[str, None]] = {}
        for dag_id, wait in waits:
            self.parents.setdefault(dag_id, {}).setdefault(wait.dag_id, []).append(wait)
            self.children.setdefault(wait.dag_id, {})[dag_id] = None

    def around(self, dag_id: str, up: int, down: int, hidden: Collection[str]) -> list[str]:
        """The DAG and those within so many levels of it, on each side the nearest first."""
        found = {dag_id: None}
        for levels, neighbours in ((up, self.parents), (down, self.children)):
            frontier = [dag_id]
            for _ in range(levels):
                reached = {
                    other: None for node in frontier for other in neighbours.get(node, ()) if other not in hidden
                }
                frontier = [other for other in reached if other not in found]
                found |= reached
        return list(found)

    def describe(self, parent: str, child: str) -> dict[str, Any]:
        waits = [
            {
                "checker": wait.checker,
                "activity": wait.activity,
                "offsets": wait.span,
                "fields": sorted(wait.reads or ()),
            }
            for wait in self.parents[child][parent]
        ]
        return {"from": parent, "to": child, "waits": waits}
