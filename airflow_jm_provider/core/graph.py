"""Walks over graphs, each given by its nodes' neighbours."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def walk(neighbours: Callable[[Node], Iterable[Node]], starts: Iterable[Node]) -> set[Node]:
    """Nodes one or more edges from the starts, so a start is among them only if a path leads to it."""
    found: set[Node] = set()
    todo = list(starts)
    while todo:
        for node in neighbours(todo.pop()):
            if node not in found:
                found.add(node)
                todo.append(node)
    return found


def reachable(graph: Mapping[Node, Iterable[Node]], starts: Iterable[Node]) -> set[Node]:
    return walk(lambda node: graph.get(node, ()), starts)


def reverse(graph: Mapping[Node, Iterable[Node]]) -> dict[Node, set[Node]]:
    flipped: defaultdict[Node, set[Node]] = defaultdict(set)
    for node, neighbours in graph.items():
        for neighbour in neighbours:
            flipped[neighbour].add(node)
    return dict(flipped)


def between(graph: Mapping[Node, Iterable[Node]], starts: Iterable[Node], ends: Iterable[Node]) -> set[Node]:
    """Nodes on a path from a start to an end."""
    first, last = set(starts), set(ends)
    backwards = reverse(graph)
    return (first | reachable(graph, first)) & (last | reachable(backwards, last))


def loop_suspects(graph: Mapping[Node, Iterable[Node]]) -> set[Node]:
    """In one pass, every node that is on a loop, and those that lead to one."""
    sorter, suspects = TopologicalSorter(graph), set(graph)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        suspects.difference_update(ready)
        sorter.done(*ready)
    return suspects


def find_loop(graph: Mapping[Node, Iterable[Node]]) -> list[Node]:
    """One loop along the edges, with its first node again at the end; empty if there is none."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []
