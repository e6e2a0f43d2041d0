"""Finds stale tasks: those whose results came from data that has since been rewritten, or that is stale itself."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

from airflow_jm_provider.core.catalog.feeds import Feed
from airflow_jm_provider.core.checks.judge import Instance
from airflow_jm_provider.core.cycles.times import EPOCH
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.graph import walk
from airflow_jm_provider.core.status.history import History
from airflow_jm_provider.core.status.records import Cycle

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.records.entries import Cause, Entry, TableRecords


@dataclass
class Stale:
    """What is stale in one cycle, and why."""

    tasks: set[str] = field(default_factory=set)
    #: The upstream cycles that make it stale. The flag is True if that cycle was rerun, and False if it is stale
    #: itself.
    via: dict[Cycle, bool] = field(default_factory=dict)
    fields: list[str] = field(default_factory=list)
    #: When the latest rerun that caused it wrote. Marking a task successful after that time accepts its data as it is.
    since: datetime = EPOCH


class StaleTasks:
    """Finds the stale tasks among a history's cycles. `of` has an entry for each cycle that has any."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.of: dict[Cycle, Stale] = {}
        #: The errors that kept some warehouses' records from being read.
        self.errors: list[str] = []
        #: The DAG ids of the tables whose records those were.
        self.unread: set[str] = set()
        self._table_records: dict[Cycle, TableRecords] = {}

    def add(self, cycles: Collection[Cycle]) -> None:
        """Judge cycles that the history has just loaded. Tasks are read only where the runs' times leave a doubt."""
        history, runs = self.history, self.history.runs
        fields = dict(self._stale_fields(cycles))
        last_write = cache(self._last_write)
        doubts = [
            (feed, awaited, cycle)
            for cycle in cycles
            if (run := runs[cycle]) and run.first_read
            for feed, awaited in history.inputs(cycle)
            if (other := runs.get(awaited))
            and (last := last_write(awaited) if awaited in self._table_records else other.last_write)
            and last > run.first_read
        ]
        history.load_instances([*fields, *(cycle for _, *pair in doubts for cycle in pair)])
        for doubt in doubts:
            self._compare(*doubt)
        for cycle, causes in fields.items():
            self._add_fields(cycle, causes)
        if self.of:
            self._spread()

    def tasks_with_results(self, cycle: Cycle, tasks: Collection[str], since: datetime | None = None) -> set[str]:
        """Return those of these tasks that really ran, and so hold results that can be stale.

        A task that was marked successful after `since` is left out, because its data has been accepted.
        """
        if (run := self.history.runs[cycle]) and run.plain:
            return set(tasks)
        return {i.task for i in self._holders(cycle, tasks) if not (since and i.marked and i.marked > since)}

    def prepare(self, cycles: Iterable[Cycle]) -> None:
        """Read at once the task instances that `tasks_with_results` will need for these cycles."""
        self.history.load_instances(cycle for cycle in cycles if (run := self.history.runs[cycle]) and not run.plain)

    def _holders(self, cycle: Cycle, tasks: Collection[str]) -> list[Instance]:
        instances = self.history.instances(cycle)
        return [i for i in instances if i.task in tasks and i.started and i.state not in ("skipped", "removed")]

    def _compare(self, feed: Feed, awaited: Cycle, cycle: Cycle) -> None:
        """Mark the cycle's tasks as stale that read before the awaited cycle last wrote."""
        run, written = self.history.runs[awaited], self.history.instances(awaited)
        assert run
        # An ExternalTaskSensor may pass while the run goes on, as when it waits for a task group.
        first_try = feed.wait.kind != "checker" and not run.cleared and run.started
        down = feed.down.pipeline
        if first_try and feed.wait.sets_off and not down.is_set_off and first_try < down.schedule.end(cycle[1]):
            return  # a run on its own schedule need not wait for a trigger or asset that comes later in its cycle
        if feed.wait.kind == "trigger":  # the trigger's own task may end after the run that it started
            written = [instance for instance in written if instance.task != feed.wait.activity]
        for writers, readers in feed.flows:
            times = [moment for i in written if i.task in writers for moment in (i.started, i.ended) if moment]
            rewritten = max((e.written for e in self._entries(awaited, writers) if e.written), default=EPOCH)
            last = max([*times, rewritten])
            early = [
                holder.task
                for holder in self._holders(cycle, readers)
                if (read := (holder.task in feed.down.checkers and holder.ended) or holder.started)
                and max(read, self._reread(cycle, feed, holder.task)) < max(first_try or last, rewritten)
            ]
            self._mark_stale(cycle, feed.down.with_downstream(early) - feed.down.gates, last, awaited, rerun=True)

    def _last_write(self, cycle: Cycle) -> datetime:
        """Return when the cycle's data last changed. A later run's lookback or moved keys can rewrite a node's rows."""
        run, entries = self.history.runs[cycle], self._entries(cycle, self.history.catalog[cycle[0]].tasks)
        return max(filter(None, [EPOCH, run.last_write if run else None, *(entry.written for entry in entries)]))

    def _reread(self, cycle: Cycle, feed: Feed, task: str) -> datetime:
        """Return when a later run's lookback last read the feed's data for this task, which only nodes do."""
        if cycle not in self._table_records:
            return EPOCH
        guarded = [node for node, checker in feed.down.pipeline.guards.items() if checker == feed.wait.checker]
        return min((entry.reread or EPOCH for entry in self._entries(cycle, guarded or [task])), default=EPOCH)

    def _entries(self, cycle: Cycle, tasks: Collection[str]) -> list[Entry]:
        """Return the warehouse's records of these nodes' fields for the cycle."""
        pipeline, table_records = self.history.catalog[cycle[0]], self._table_records.get(cycle)
        if not (pipeline.table and table_records):
            return []
        entries = table_records(pipeline.table, pipeline.schedule.business_date(cycle[1]))
        nodes = (node for node in pipeline.table.nodes if node.task in tasks)
        return [entries[name] for node in nodes for name in node.names & entries.keys()]

    def _mark_stale(self, cycle: Cycle, tasks: Collection[str], since: datetime, via: Cycle, rerun: bool) -> bool:
        """Mark tasks as stale. Returns True if that changes anything for the cycle's downstreams."""
        if not (hit := self.tasks_with_results(cycle, tasks, since)):
            return False
        stale = self.of.get(cycle) or self.of.setdefault(cycle, Stale())
        news = since > stale.since or not hit <= stale.tasks
        stale.tasks |= hit
        stale.since, stale.via[via] = max(stale.since, since), rerun or stale.via.get(via, False)
        return news

    def _spread(self) -> None:
        """Pass staleness on to every loaded cycle downstream."""
        consumers = self.history.consumers()
        self.prepare(walk(lambda cycle: (other for _, other in consumers.get(cycle, ())), self.of))
        todo = deque(sorted(self.of, key=lambda cycle: self.of[cycle].since, reverse=True))
        while todo:
            stale = self.of[source := todo.popleft()]
            for feed, cycle in consumers.get(source, ()):
                if self._mark_stale(cycle, feed.readers_of(stale.tasks), stale.since, source, rerun=False):
                    todo.appendleft(cycle)

    def _add_fields(self, cycle: Cycle, causes: dict[str, Cause]) -> None:
        table = self.history.catalog.tables[cycle[0]]
        # A node that has not done its work, or that someone declared done, has written nothing and is not stale.
        idle = {i.task for i in self.history.instances(cycle) if i.state != "success" or i.marked or not i.started}
        names = [
            name
            for name, cause in causes.items()
            if cause != "missing" or (name in table.node_of and table.node_of[name].task not in idle)
        ]
        if names:
            stale = self.of.setdefault(cycle, Stale())
            stale.fields = names
            stale.tasks.update(node.task for node in table.nodes_holding(names))

    def _stale_fields(self, cycles: Iterable[Cycle]) -> Iterator[tuple[Cycle, dict[str, Cause]]]:
        catalog = self.history.catalog
        by_connection: defaultdict[str, list[Cycle]] = defaultdict(list)
        for cycle in cycles if catalog.tables else ():
            if cycle[0] in catalog.tables and self.history.runs[cycle]:
                by_connection[catalog.tables[cycle[0]].connection].append(cycle)
        for own in by_connection.values():
            from airflow_jm_provider.core.tables.records.entries import Staleness  # noqa: PLC0415 (commands)

            days = {cycle: catalog[cycle[0]].schedule.business_date(cycle[1]) for cycle in own}
            tables = {catalog.tables[dag_id] for dag_id, _ in own}
            try:
                staleness = Staleness(
                    self.history.records.table_records, tables, min(days.values()), max(days.values())
                )
            except JmError as error:
                self.errors.append(str(error))
                self.unread.update(dag_id for dag_id, _ in own)
                continue
            self._table_records.update(dict.fromkeys(days, staleness.records))
            for cycle, day in days.items():
                if causes := staleness.on(catalog.tables[cycle[0]], day):
                    yield cycle, causes
