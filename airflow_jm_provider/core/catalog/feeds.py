"""Follows data through a wait: which of the upstream's tasks write what the downstream's tasks read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.graph import reachable, reverse


class Flow(NamedTuple):
    """Some tasks of an upstream, and the downstream's tasks that depend on what they write."""

    writers: frozenset[str]
    readers: frozenset[str]


class TaskGraph:
    """A pipeline's tasks as a graph, for finding those that run after others."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.checkers = frozenset(wait.checker for wait in pipeline.waits)
        self._from_on: dict[frozenset[str], frozenset[str]] = {}

    @cached_property
    def _below(self) -> dict[str, set[str]]:
        return reverse(self.pipeline.tasks)

    @cached_property
    def gates(self) -> frozenset[str]:
        """The checkers that only hold other tasks back. A checker with no task after it counts as work of its own."""
        return self.checkers.intersection(self._below)

    def with_downstream(self, tasks: Iterable[str]) -> frozenset[str]:
        """Return these tasks and every task downstream of them."""
        if (key := frozenset(tasks)) not in self._from_on:
            first = self.pipeline.tasks.keys() & key
            self._from_on[key] = frozenset(first | reachable(self._below, first))
        return self._from_on[key]


@dataclass(frozen=True, eq=False)
class Feed:
    """A wait together with the task graphs at both of its ends."""

    wait: Wait
    down: TaskGraph
    up: TaskGraph

    @cached_property
    def flows(self) -> list[Flow]:
        return [
            Flow(frozenset(writers), self.down.with_downstream(first) - self.down.gates)
            for writers, first in self._ends()
        ]

    @cached_property
    def awaited_tasks(self) -> frozenset[str] | None:
        """The upstream's tasks that must succeed. None means the whole run, as does a group that the upstream lacks."""
        wait = self.wait
        return frozenset([wait.activity]) if wait.activity else self.up.pipeline.groups.get(wait.group or "") or None

    def readers_of(self, rerun: Collection[str] | None) -> frozenset[str]:
        """Return the downstream's tasks that depend on these upstream tasks, or on any if that is None."""
        hit = (flow.readers for flow in self.flows if rerun is None or not flow.writers.isdisjoint(rerun))
        return frozenset().union(*hit)

    def is_affected_by(self, rerun: Collection[str] | None) -> bool:
        """Return whether rerunning these upstream tasks changes what the downstream waits for. None means all tasks."""
        return rerun is None or any(not flow.writers.isdisjoint(rerun) for flow in self.flows)

    def writers_for(self, tasks: Collection[str] | None) -> frozenset[str]:
        """Return the upstream's tasks that write what these downstream tasks read, or any if that is None."""
        hit = (flow.writers for flow in self.flows if tasks is None or not flow.readers.isdisjoint(tasks))
        return frozenset().union(*hit)

    def _ends(self) -> Iterator[tuple[Collection[str], Collection[str]]]:
        """Yield each set of writers, with the first tasks that read from them."""
        wait, table = self.wait, self.up.pipeline.table
        behind = [first] if (first := wait.checker or wait.reader) else self.down.pipeline.tasks
        if wait.kind in ("marker", "trigger"):  # it writes nothing itself, and stands for the tasks before it
            assert self.awaited_tasks
            yield (self.awaited_tasks | reachable(self.up.pipeline.tasks, self.awaited_tasks)) - self.up.gates, behind
            return
        if not table or wait.reads is None:
            yield self.awaited_tasks or self.up.pipeline.tasks.keys() - self.up.gates, behind
            return
        # Every node holds the key. A task that reads only the key is taken to read one node, as a table's field is.
        owned = {name: readers for name, readers in wait.reads.items() if name in table.owned}
        of_keys = frozenset().union(*wait.reads.values()).difference(*owned.values())
        for node in table.nodes:
            readers = {reader for name in node.names & owned.keys() for reader in owned[name]}
            if node.task == (wait.activity or table.nodes[0].task):
                readers |= of_keys
            if readers and wait.activity in (None, node.task):
                yield {node.task}, behind if self.down.pipeline.table else readers
