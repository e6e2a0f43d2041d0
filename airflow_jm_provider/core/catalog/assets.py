"""Finds the tasks that update the assets on which a DAG is scheduled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

#: A DAG's asset condition as Airflow stores it: `all` or `any` with a list of conditions, or else an `asset`,
#: `asset_ref` or `alias`.
Condition = Mapping[str, Any]


class Outlet(NamedTuple):
    """A task that updates an asset."""

    dag_id: str
    task: str
    #: `name:`, `uri:` or `alias:`, followed by that value.
    asset: str


class Assets:
    """The asset condition of each DAG that has one, by DAG id, and the tasks that update each asset."""

    def __init__(self, conditions: Mapping[str, Condition], outlets: Iterable[Outlet]) -> None:
        self.conditions = conditions
        self._outlets: defaultdict[str, list[Outlet]] = defaultdict(list)
        for outlet in sorted(outlets):
            self._outlets[outlet.asset].append(outlet)

    def inputs(self, dag_id: str) -> dict[str, list[Outlet]]:
        """Map the name of each asset in the DAG's condition to the tasks that update it."""
        found = {}
        for leaf in _leaves(self.conditions.get(dag_id) or {"all": []}):
            own = {outlet[:2]: outlet for key in _keys(leaf) for outlet in self._outlets.get(key, ())}
            found[_name(leaf)] = list(own.values())
        return found

    def needs(self, dag_id: str, names: set[str]) -> bool:
        """Return whether the DAG could never start if none of these assets were updated."""

        def holds(condition: Condition) -> bool:
            ((kind, inner),) = condition.items()
            if kind in ("all", "any"):
                return (all if kind == "all" else any)(map(holds, inner))
            return _name(condition) not in names

        return not holds(self.conditions[dag_id])


def _leaves(condition: Condition) -> Iterator[Condition]:
    ((kind, inner),) = condition.items()
    yield from (leaf for part in inner for leaf in _leaves(part)) if kind in ("all", "any") else [condition]


def _keys(leaf: Condition) -> list[str]:
    ((kind, inner),) = leaf.items()
    if kind == "alias":
        return [f"alias:{inner['name']}"]
    return [f"{key}:{inner[key]}" for key in ("name", "uri") if inner.get(key)]


def _name(leaf: Condition) -> str:
    return _keys(leaf)[0].partition(":")[2]
