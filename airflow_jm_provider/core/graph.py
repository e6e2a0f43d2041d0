"""Walks over directed graphs. A graph maps each node to the nodes that its edges lead to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def walk(neighbours: Callable[[Node], Iterable[Node]], starts: Iterable[Node]) -> set[Node]:
    """Return the nodes that are one or more edges away from the starts.

    A start is in the result only if a path leads to it. `neighbours` gives the nodes one edge away from a node.
    """
    found: set[Node] = set()
    todo = list(starts)
    while todo:
        for node in neighbours(todo.pop()):
            if node not in found:
                found.add(node)
                todo.append(node)
    return found


def reachable(graph: Mapping[Node, Iterable[Node]], starts: Iterable[Node]) -> set[Node]:
    """Return the nodes that a path leads to from the starts. A start is included only if a path leads to it."""
    return walk(lambda node: graph.get(node, ()), starts)


def reverse(graph: Mapping[Node, Iterable[Node]]) -> dict[Node, set[Node]]:
    """Return the graph with every edge turned round. A node that no edge led to gets no key."""
    flipped: defaultdict[Node, set[Node]] = defaultdict(set)
    for node, neighbours in graph.items():
        for neighbour in neighbours:
            flipped[neighbour].add(node)
    return dict(flipped)


def between(graph: Mapping[Node, Iterable[Node]], starts: Iterable[Node], ends: Iterable[Node]) -> set[Node]:
    """Return the nodes that lie on a path from a start to an end, both included."""
    first, last = set(starts), set(ends)
    backwards = reverse(graph)
    return (first | reachable(graph, first)) & (last | reachable(backwards, last))


def loop_suspects(graph: Mapping[Node, Iterable[Node]]) -> set[Node]:
    """Return the nodes that are on a loop or lead to one. This is a quick way to narrow a search for loops."""
    sorter, suspects = TopologicalSorter(graph), set(graph)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        suspects.difference_update(ready)
        sorter.done(*ready)
    return suspects


def find_loop(graph: Mapping[Node, Iterable[Node]]) -> list[Node]:
    """Return the nodes of one loop in order, with the first repeated at the end. Empty if there is no loop."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def longest_chain(graph: Mapping[Node, Iterable[Node]], length: Callable[[Node], float]) -> float:
    """The greatest sum of the nodes' lengths along any path of a graph that has no loop."""
    ends: dict[Node, float] = {}
    for node in TopologicalSorter(graph).static_order():
        ends[node] = length(node) + max((ends[other] for other in graph.get(node, ())), default=0)
    return max(ends.values(), default=0)
