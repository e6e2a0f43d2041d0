"""A logical table, resolved: its fields, what each reads, and the nodes that they are packed into."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property, lru_cache

from airflow_jm_provider.core.cycles.times import DAY, EPOCH
from airflow_jm_provider.core.cycles.variables import has_date_variable
from airflow_jm_provider.core.engines.base import DS as DS
from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.graph import walk
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.table import AtomicMetric, BusinessFilter, MetricsDoc, Source, TableDoc, TableSpec
from airflow_jm_provider.core.tables.dates import Dates
from airflow_jm_provider.core.tables.expressions import digest, words

MAX_NAME_BYTES = 63  # PostgreSQL cuts longer names silently


@dataclass(frozen=True, order=True)
class Ref:
    """A column that is read. `table` is a DAG id if it is a logical table."""

    table: str
    field: str
    logical: bool = False

    def __str__(self) -> str:
        return f"{self.table}.{self.field}"


@dataclass(frozen=True)
class Stamp:
    """A field's fingerprint, with the parts that the rules for choosing fields look at."""

    logic: str
    #: The key and the main source.
    frame: str
    #: Each source or atomic metric that it reads, with the table behind it.
    tables: dict[str, str]
    metric: str = ""
    filter: str = ""


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    #: In standard SQL.
    type: str
    #: The type as it was written, with its document's dialect.
    declared: tuple[str, str | None]
    inputs: frozenset[Ref]
    stamp: Stamp
    expression: str = ""
    sources: tuple[Source, ...] = ()
    #: Of those, the ones whose columns its expression names.
    named: tuple[Source, ...] = ()
    fact: Table | None = None
    days: int = 1
    metric: AtomicMetric | None = None
    filter: BusinessFilter | None = None
    owner: str | None = None
    priority: int | None = None
    description: str | None = None

    @property
    def node_name(self) -> str:
        return f"{self.fact.name}-{self.days}d" if self.fact else "-".join(source.name for source in self.sources)


@dataclass(frozen=True)
class Read:
    """Another logical table, and which of its dates are read."""

    table: Table
    dates: Dates

    def window(self, day: date) -> list[date]:
        if self.dates:
            start = self.table.spec.trigger.start
            return self.dates.on(day, self.table.spec.trigger.schedule.day_of(start or EPOCH) - DAY)
        schedule = self.table.spec.trigger.schedule
        return [schedule.business_date(schedule.before(schedule.midnight(day + 2 * DAY)))]

    def cycles(self, day: date) -> list[datetime]:
        window, schedule = self.window(day), self.table.spec.trigger.schedule
        fires = schedule.cycles_of_dates(window[0], window[-1]) if window else ()
        days = set(window)
        return [fire for fire in fires if schedule.business_date(fire) in days]

    def required(self, day: date) -> list[date]:
        """The dates on which it must have been computed: those since its start, or else the business date's own."""
        trigger, cycles = self.table.spec.trigger, self.cycles(day)
        started = [fire for fire in cycles if not trigger.start or fire >= trigger.start]
        earlier = bool(self.dates.limits) and self.dates.bounds(day)[1] < day
        return [trigger.schedule.business_date(fire) for fire in started or ([] if earlier else cycles[-1:])]


@dataclass(frozen=True, eq=False)
class Node:
    """One task and one physical table. Unless the table is flat, its fields share their sources or fact and period."""

    table: Table
    name: str
    fields: tuple[Field, ...]

    @property
    def task(self) -> str:
        return f"node-{self._short_name}"

    @property
    def checker(self) -> str:
        return f"wait-{self._short_name}"

    @property
    def _short_name(self) -> str:
        return self.name if len(self.name) <= 200 else f"{self.name[:180]}-{digest(self.name)}"

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        used = {source.name for field in self.fields for source in field.sources}
        return tuple(source for source in self.table.spec.sources if source.name in used)

    @property
    def facts(self) -> set[Table]:
        return {field.fact for field in self.fields if field.fact}

    @property
    def priority(self) -> int | None:
        return max((field.priority for field in self.fields if field.priority is not None), default=None)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(field.name for field in self.fields)

    @property
    def values(self) -> list[Field]:
        """Its columns beside the key and `ds`."""
        return [field for field in self.fields if field not in self.table.keys]

    @cached_property
    def physical(self) -> str:
        """Named after its columns: an edit makes a new table, so no column is ever dropped or altered."""
        shape = [sorted((f.name, words(f.type)) for f in fields) for fields in (self.table.keys, self.values)]
        stem = f"{self.table.name}__{self.name}".replace("-", "_").encode()[: MAX_NAME_BYTES - 13]
        return f"{stem.decode(errors='ignore').lower()}_{digest(self.table.name, self.name, shape)[:8]}"

    @cached_property
    def reads(self) -> dict[Read, set[str]]:
        found: dict[Read, set[str]] = {}
        for own in self.fields:
            for read, names in self.table.reads(own).items():
                found.setdefault(read, set()).update(names)
        return found


@dataclass(eq=False)
class Table:
    document: Document[TableDoc]
    fields: dict[str, Field] = field(default_factory=dict)
    keys: tuple[Field, ...] = ()
    #: The logical tables that it reads, by the alias of their source, or for a summary by their DAG id.
    upstreams: dict[str, Table] = field(default_factory=dict)
    #: The dates that each logical source reads, by its alias.
    dates: dict[str, Dates] = field(default_factory=dict)
    #: The documents that define its metrics and filters, by id.
    metrics: dict[str, Document[MetricsDoc]] = field(default_factory=dict)

    @property
    def spec(self) -> TableSpec:
        return self.document.model.spec

    @property
    def dag_id(self) -> str:
        return self.document.dag_id

    @property
    def name(self) -> str:
        return self.document.model.metadata.name

    @property
    def connection(self) -> str:
        return str(self.spec.connection)

    @cached_property
    def owned(self) -> dict[str, Field]:
        """The fields that exactly one node holds. Every node holds the key, so it only counts if there is no other."""
        return {name: field for name, field in self.fields.items() if field not in self.keys} or self.fields

    @cached_property
    def nodes(self) -> list[Node]:
        packed: dict[str, list[Field]] = {}
        for own in self.owned.values():
            packed.setdefault("all" if self.spec.layout == "flat" else own.node_name, []).append(own)
        return [Node(self, name, tuple(fields)) for name, fields in packed.items()]

    @cached_property
    def node_of(self) -> dict[str, Node]:
        return {field.name: node for node in self.nodes for field in node.fields}

    def nodes_holding(self, names: Iterable[str]) -> list[Node]:
        names = set(names)
        return self.nodes if names - self.owned.keys() else [n for n in self.nodes if names & n.names]

    def column(self, written: str) -> str:
        """The name of a field, or `ds`, as SQL would match it."""
        if name := self._columns.get(written.lower()):
            return name
        raise JmError(f"`{self.dag_id}` has no field `{written}`{suggest(written, self.fields)}")

    @cached_property
    def _columns(self) -> dict[str, str]:
        names = {**self.renamed, **{name: name for name in (*self.fields, DS)}}
        return {written.lower(): name for written, name in names.items()}

    @property
    def renamed(self) -> dict[str, str]:
        """The earlier names of its fields, each with today's. A summary's key follows the field that it comes from."""
        found = {old: spec.name for spec in self.spec.fields for old in spec.renamed_from}
        for upstream in () if self.spec.sources else self.upstreams.values():
            found |= {old: key.name for old, new in upstream.renamed.items() for key in self.keys if key.name == new}
        return found

    def read_of(self, source: Source) -> Read | None:
        upstream = self.upstreams.get(source.name)
        return Read(upstream, self.dates.get(source.name, Dates())) if upstream else None

    def reads(self, own: Field) -> dict[Read, set[str]]:
        """The owned upstream fields that a field rests on. One that reads only keys rests on the first of them."""
        refs = own.inputs.union(*(key.inputs for key in self.keys if not own.fact))
        reads = [Read(own.fact, Dates(own.days))] if own.fact else filter(None, map(self.read_of, own.sources))
        return {
            read: {ref.field for ref in refs if ref.logical and ref.table == up.dag_id and ref.field in up.owned}
            or {next(iter(up.owned))}
            for read in reads
            for up in [read.table]
        }

    def is_undated(self, source: Source) -> bool:
        """Whether it is a raw source that gives the same rows, today's, for every business date."""
        texts = (source.table, source.where or "", source.join or "")
        return source.name not in self.upstreams and not any(map(has_date_variable, texts))

    @property
    def snapshot_of(self) -> Source | None:
        """The undated source that each date is a whole copy of, if there is one."""
        for main in self.spec.sources[:1]:
            if self.is_undated(main):
                return main
            if (upstream := self.upstreams.get(main.name)) and not has_date_variable(main.where or ""):
                return upstream.snapshot_of
        return None

    def ancestry(self) -> set[Table]:
        """Itself, and every logical table that it is built from."""
        return {self} | walk(lambda table: table.upstreams.values(), [self])

    @cached_property
    def earliest(self) -> Callable[[date], date]:
        """The first date of any table that one of its dates can rest on."""
        reads = {read for node in self.nodes for read in node.reads}

        @lru_cache(maxsize=64)
        def earliest(day: date) -> date:
            return min([day, *(read.table.earliest(first) for read in reads for first in read.window(day)[:1])])

        return earliest
