"""The waits between each two pipelines, those on upstreams outside the catalogue included."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any

from airflow_jm_provider.core.catalog.declared import Unresolved
from airflow_jm_provider.core.catalog.waits import Wait


class Links:
    """The graph of DAGs, with the waits and the unresolved links on each edge."""

    def __init__(self, waits: Iterable[tuple[str, Wait]], unresolved: Iterable[Unresolved] = ()) -> None:
        self.parents: dict[str, dict[str, list[Wait]]] = {}
        self.children: dict[str, dict[str, None]] = {}
        for dag_id, wait in waits:
            self.parents.setdefault(dag_id, {}).setdefault(wait.dag_id, []).append(wait)
            self.children.setdefault(wait.dag_id, {})[dag_id] = None
        self._unresolved: dict[tuple[str, str], list[Unresolved]] = {}
        for link in unresolved:
            parent, child = link.ends
            if parent and child:
                self._unresolved.setdefault((parent, child), []).append(link)
                self.parents.setdefault(child, {}).setdefault(parent, [])
                self.children.setdefault(parent, {})[child] = None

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

    def describe(self, parent: str, child: str, words: Callable[[str, Wait], str]) -> dict[str, Any]:
        """The edge between two pipelines as JSON. `words` says which cycles a pipeline's wait is for."""
        unresolved = self._unresolved.get((parent, child), ())
        rows = [
            {
                "kind": wait.kind,
                "checker": wait.checker or wait.reader or "",
                "activity": wait.part,
                "offsets": wait.span,
                "cycles": words(child, wait),
                "fields": sorted(wait.reads or ()),
                "unresolved": None,
            }
            for wait in self.parents[child][parent]
            if not any(link.name == (wait.checker or wait.activity) for link in unresolved)
        ]
        rows += [
            {
                "kind": link.kind,
                "checker": link.name if link.kind in ("checker", "sensor") else "",
                "activity": link.name if link.kind in ("marker", "trigger") else None,
                "offsets": "not followed",
                "cycles": "not followed",
                "fields": [],
                "unresolved": str(link),
            }
            for link in unresolved
        ]
        looks_back = all(wait.offsets.spans[-1][1] < 0 for wait in self.parents[child][parent])
        return {"from": parent, "to": child, "waits": rows, "looksBack": looks_back}
