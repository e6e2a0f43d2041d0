"""Makes a pipeline of each logical table: a task for each node, behind checkers for what its fields read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from airflow_jm_provider.core.catalog.pipeline import Budget, Pipeline, start_pipeline
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.rules import Frequency
from airflow_jm_provider.core.cycles.schedule import Schedule
from airflow_jm_provider.core.cycles.times import DAY, utcnow
from airflow_jm_provider.core.spec.claims import bare_name
from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.core.spec.pipeline import PipelineDoc
from airflow_jm_provider.core.spec.problems import Findings, Location
from airflow_jm_provider.core.spec.table import AtomicMetric, BusinessFilter, MetricsDoc, TableDoc
from airflow_jm_provider.core.tables.model.dates import Dates
from airflow_jm_provider.core.tables.model.reach import precedes_rewrite
from airflow_jm_provider.core.tables.model.table import Node, Read, Table
from airflow_jm_provider.core.tables.resolve.build import TableBuilder
from airflow_jm_provider.core.tables.resolve.lookups import find_dimension_fields
from airflow_jm_provider.core.tables.resolve.metric_fields import metric_reads
from airflow_jm_provider.core.tables.resolve.resolver import Resolver

#: Maps a raw table's name to the pipelines that write it, each with the activity that lists it, if one does.
Producers = dict[str, list[tuple[Document[PipelineDoc], str | None]]]


def table_pipelines(loaded: Loaded) -> list[Pipeline]:
    """Build every logical table, and return the pipelines of the valid ones. Errors are added to `loaded`."""
    resolver, producers, pipelines = TableBuilder(loaded), _producers(loaded.documents), []
    for document in loaded.documents:
        if isinstance(document.model, TableDoc) and (table := resolver.build(document)):
            pipelines.append(_pipeline(table, producers, loaded.claims))
        elif isinstance(document.model, MetricsDoc):
            loaded.report(document.source, document.index, _check_metrics(document, resolver))
    return pipelines


def _pipeline(table: Table, producers: Producers, claims: dict[str, str]) -> Pipeline:
    pipeline = start_pipeline(table.document)
    pipeline.table = table
    for node in table.nodes:
        # No node publishes a date before the table's tests have passed on it.
        pipeline.tasks[node.task] = (table.nodes[0].task,) if table.tests and not node.tests else ()
        if waits := (*_table_waits(node), *_producer_waits(node, producers, claims)):
            pipeline.add_guard(node.task, node.checker, waits, Budget.of(table.spec))
    pipeline.add_gate(table.spec, table.document.model.metadata.project_id)
    return pipeline


@dataclass(frozen=True)
class TableWait(Wait):
    """A node's wait for another logical table. It covers exactly the dates that the node reads."""

    read: Read = field(kw_only=True)

    @property
    def span(self) -> str:
        daily = self.read.table.spec.trigger.schedule.frequency is Frequency.DAILY
        return str(self.read.dates) if self.read.dates or daily else "latest cycle"

    def awaited(self, down: Schedule, up: Schedule, fire: datetime) -> list[datetime]:
        """Return the other table's cycles that this cycle reads, in order."""
        return self.read.cycles(down.business_date(fire))

    def awaiting(self, down: Schedule, up: Schedule, fire: datetime) -> list[datetime]:
        """Return the cycles that read this cycle of the other table, in order."""
        day, found = up.business_date(fire), []
        if period := self.read.dates.period:
            return list(down.cycles_of_dates(day, day + DAY * (period - 1)))
        # A range that starts at a fixed date is read by every later cycle for ever, so the search has to stop
        # somewhere.
        for cycle in down.cycles_of_dates(day, max(day + 400 * DAY, utcnow().date())):
            if self.read.dates.to_date:  # it has every date from its first on
                if (self.read.dates.bounds(down.business_date(cycle))[0] or day) > day:
                    break
                found.append(cycle)
                continue
            window = self.read.window(down.business_date(cycle))
            if window and window[0] > day:
                break
            if day in window:
                found.append(cycle)
        return found


def _table_waits(node: Node) -> list[Wait]:
    readers: defaultdict[tuple[Read, Node], defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for own in node.fields:
        for read, names in node.table.reads(own).items():
            for name in sorted(names):
                readers[read, read.table.node_of[name]][name].add(own.name)
    for read, names in node.reads.items():  # fields that only a test needs, or a query needs in order to run
        for name in sorted(names):
            fields = readers[read, read.table.node_of[name]]
            fields[name] = fields[name] or set(node.names)
    for read, source in [pair for pair in readers if precedes_rewrite(pair[0])]:
        readers.setdefault((Read(read.table, Dates()), source), defaultdict(set))  # it waits, and reads no field
    return [
        TableWait(
            node.checker,
            source.table.dag_id,
            source.task,
            days=read.dates.period or 1,
            reads={name: frozenset(own) for name, own in fields.items()},
            read=read,
        )
        for (read, source), fields in readers.items()
    ]


def _producer_waits(node: Node, producers: Producers, claims: dict[str, str]) -> list[Wait]:
    waits: dict[tuple[str, str | None], Wait] = {}
    table = node.table
    places: dict[str, Location] = {t.referred.raw: ("spec",) for t in node.tests if t.referred and t.referred.raw}
    for source in node.sources:
        at: Location = ("spec",) if table.spec.sql else ("spec", "sources", table.spec.sources.index(source))
        places |= dict.fromkeys(table.raw_names_of(source), (*at, source.key))
    for name, at in places.items():
        for document, activity in producers.get(_plain(name), []):
            waits[document.dag_id, activity] = Wait(node.checker, document.dag_id, activity, location=at)
        # If the file that writes a source is broken, the node waits. Otherwise it would run on data that is not there
        # yet.
        if file := claims.get(bare_name(name)):
            waits[file, name] = Wait(node.checker, name, broken=file, location=at)
    return list(waits.values())


def _producers(documents: list[Document[Any]]) -> Producers:
    found: Producers = defaultdict(list)
    for document in documents:
        if isinstance(document.model, PipelineDoc):
            for table, activity in document.model.spec.outputs:
                found[_plain(table)].append((document, activity))
    return found


def _plain(name: str) -> str:
    return name.strip().lower().replace('"', "").replace("`", "")


def _check_metrics(document: Document[MetricsDoc], resolver: Resolver) -> Findings:
    findings, spec = Findings(), document.model.spec
    with findings.at("table"):
        fact = resolver.fact_of(document)
        lists: dict[str, Sequence[AtomicMetric | BusinessFilter]]
        lists = {"atomicMetrics": spec.atomic_metrics, "businessFilters": spec.business_filters}
        for key, definitions in lists.items():
            names = [definition.name for definition in definitions]
            for n, definition in enumerate(definitions):
                if names.index(definition.name) != n:
                    findings.add((key, n, "name"), f"`{definition.name}` is defined twice; rename one")
                with findings.at(key, n):
                    find_dimension_fields(fact, metric_reads(fact, definition), resolver)
    return findings
