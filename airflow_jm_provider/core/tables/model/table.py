"""A resolved logical table: its fields, what each one reads, and the nodes that they are packed into."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

from airflow_jm_provider.core.cycles.times import DAY, EPOCH
from airflow_jm_provider.core.cycles.variables import has_date_variable
from airflow_jm_provider.core.engines.base import DS as DS
from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.graph import walk
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.table import AtomicMetric, BusinessFilter, MetricsDoc, Source, TableDoc, TableSpec
from airflow_jm_provider.core.tables.model.dates import Dates
from airflow_jm_provider.core.tables.model.fingerprints import Fingerprint, digest, sql_tokens

MAX_NAME_BYTES = 63  # PostgreSQL cuts longer names silently


@dataclass(frozen=True, order=True)
class Ref:
    """A column that a field reads. `table` is a raw table's name or, for a logical table, its DAG id."""

    table: str
    field: str
    logical: bool = False

    def __str__(self) -> str:
        return f"{self.table}.{self.field}"


class Lookup(NamedTuple):
    """A dimension, and the fields of a fact table that hold its key."""

    dimension: Table
    by: tuple[str, ...]

    @property
    def read(self) -> Read:
        """What the lookup reads: the dimension's latest cycle."""
        return Read(self.dimension, Dates())


class DimensionField(NamedTuple):
    """A field of a dimension that a summary uses as if it were a field of its fact table."""

    lookup: Lookup
    field: str


@dataclass(frozen=True, eq=False)
class Field:
    """One field of a logical table. It is computed from `sources`, from a `metric` of a `fact`, or from `operands`."""

    name: str
    #: The type in standard SQL. Empty if the document states none, so that the warehouse is asked for it.
    type: str
    #: The type as it was written, with its document's dialect. A field with no stated type has TEXT here.
    declared: tuple[str, str | None]
    inputs: frozenset[Ref]
    fingerprint: Fingerprint
    expression: str = ""
    #: The sources that it needs: the main one, those that it names, and those that their joins need.
    sources: tuple[Source, ...] = ()
    #: The sources whose columns its expression takes values from.
    named: tuple[Source, ...] = ()
    fact: Table | None = None
    period: str = "1d"
    metric: AtomicMetric | None = None
    #: All its business filters, joined with AND.
    filter: BusinessFilter | None = None
    #: The other fields that its expression uses.
    siblings: tuple[Field, ...] = ()
    #: The fields of dimensions that its metric, filter or grain names, by `Reference.spelling`.
    borrowed: Mapping[str, DimensionField] = field(default_factory=dict)
    #: For a summary's expression: the metric fields that must be in its node. It takes `fact` and `period` from the
    #: first.
    operands: tuple[Field, ...] = ()
    owner: str | None = None
    priority: int | None = None
    description: str | None = None

    @property
    def dates(self) -> Dates:
        """The dates of the fact table that its period covers."""
        return Dates.of_period(self.period)

    @property
    def fact_read(self) -> Read:
        """What a summary's field reads: its fact table over its period."""
        assert self.fact
        return Read(self.fact, self.dates)


@dataclass(frozen=True)
class Read:
    """Another logical table, and which of its dates are read."""

    table: Table
    dates: Dates

    def window(self, day: date) -> list[date]:
        """List the other table's dates that are read for this business date."""
        if self.dates:
            start = self.table.spec.trigger.start
            return self.dates.on(day, self.table.spec.trigger.schedule.yesterday(start or EPOCH))
        schedule = self.table.spec.trigger.schedule
        return [schedule.business_date(schedule.before(schedule.midnight(day + 2 * DAY + schedule.lag)))]

    def cycles(self, day: date) -> list[datetime]:
        """Return the fire times of the other table's cycles that are read for this business date."""
        window, schedule = self.window(day), self.table.spec.trigger.schedule
        fires = schedule.cycles_of_dates(window[0], window[-1]) if window else ()
        days = set(window)
        return [fire for fire in fires if schedule.business_date(fire) in days]

    def required(self, day: date) -> list[date]:
        """Return the dates on which the other table must have been computed for this business date.

        They are those of the window since that table's start. If the whole window is before the start, its last cycle
        is required, unless the read is only of earlier dates.
        """
        trigger, cycles = self.table.spec.trigger, self.cycles(day)
        started = [fire for fire in cycles if not trigger.start or fire >= trigger.start]
        earlier = bool(self.dates.limits) and self.dates.bounds(day)[1] < day
        return [trigger.schedule.business_date(fire) for fire in started or ([] if earlier else cycles[-1:])]


@dataclass(frozen=True)
class ReferredColumn:
    """The column that a `references` test looks values up in.

    It is in the table `raw`, in the logical table of `read` or, if neither is set, in the tested rows themselves.
    """

    column: str
    quoted: bool = True
    raw: str = ""
    read: Read | None = None


@dataclass(frozen=True, eq=False)
class RowTest:
    """One test that a table's rows must pass before they are published.

    If none of `accepted`, `referred`, `condition` and `min_rows` is set, it tests that its one field is not NULL.
    """

    label: str
    #: The fields that it looks at, the tested one first.
    fields: tuple[str, ...] = ()
    accepted: tuple[str, ...] = ()
    referred: ReferredColumn | None = None
    condition: str = ""
    min_rows: int = 0
    reads: Mapping[Read, set[str]] = field(default_factory=dict)


class SourceQuery(Protocol):
    """The part of a source query that nodes use. `Query` in `resolve/queries.py` implements and documents it."""

    placeholder: str
    reads: list[Read]
    main: Read | None

    @property
    def text(self) -> str: ...
    @property
    def raw_names(self) -> list[str]: ...
    @property
    def needs(self) -> dict[Read, set[str]]:
        """The fields of logical tables that must exist for the query to run."""

    def former_names(self, table: Table) -> dict[str, str]:
        """Map the earlier names of a logical table's fields that the query still uses to their present names."""

    def joined_raw(self, name: str) -> list[str]:
        """Return the raw tables that this column takes values from, other than the one that the query starts with."""


@dataclass(frozen=True, eq=False)
class Node:
    """Some fields of a table that one task computes and one physical table stores.

    Unless the table's layout is flat, the fields of a node share their sources, or their fact table and period.
    """

    table: Table
    name: str
    fields: tuple[Field, ...]

    @property
    def task(self) -> str:
        """The id of the Airflow task that computes it."""
        return f"node-{self._short_name}"

    @property
    def checker(self) -> str:
        """The id of the checker in front of its task."""
        return f"wait-{self._short_name}"

    @property
    def _short_name(self) -> str:
        return self.name if len(self.name) <= 200 else f"{self.name[:180]}-{digest(self.name)}"

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """The sources that any of its fields needs, in the document's order."""
        used = {source.name for field in self.fields for source in field.sources}
        return tuple(source for source in self.table.spec.sources if source.name in used)

    @cached_property
    def metrics(self) -> list[Field]:
        """The fields that a summary's node aggregates. Its other fields are expressions over these."""
        return [own for own in self.fields if own.metric]

    @property
    def facts(self) -> set[Table]:
        """The fact tables that a summary's node aggregates."""
        return {field.fact for field in self.metrics if field.fact}

    @cached_property
    def needs_select_per_date(self) -> bool:
        """Whether each date of a summary's node needs a SELECT of its own, which uses no other date's results."""
        texts = [own.expression for own in self.fields if own.operands]
        dated = any(has_date_variable(text) or "over" in sql_tokens(text) for text in texts)
        return dated or any(metric.borrowed for metric in self.metrics)

    @property
    def raw_tables(self) -> list[str]:
        """The raw tables that its sources name, as they are written."""
        return list(dict.fromkeys(name for source in self.sources for name in self.table.raw_names_of(source)))

    @property
    def tests(self) -> Sequence[RowTest]:
        """The tests that it runs. The first node runs all of the table's tests, and the other nodes come after it."""
        return self.table.tests if self is self.table.nodes[0] else ()

    @property
    def priority(self) -> int | None:
        return max((field.priority for field in self.fields if field.priority is not None), default=None)

    @property
    def names(self) -> frozenset[str]:
        """The names of its fields."""
        return frozenset(field.name for field in self.fields)

    @property
    def values(self) -> list[Field]:
        """Its fields that are not part of the key."""
        return [field for field in self.fields if field not in self.table.keys]

    @cached_property
    def physical(self) -> str:
        """The name of its physical table.

        The name holds a digest of the columns. So an edit makes a new table, and no column is ever dropped or altered.
        """
        shape = [sorted((f.name, sql_tokens(f.type)) for f in fields) for fields in (self.table.keys, self.values)]
        stem = f"{self.table.name}__{self.name}".replace("-", "_").encode()[: MAX_NAME_BYTES - 13]
        return f"{stem.decode(errors='ignore').lower()}_{digest(self.table.name, self.name, shape)[:8]}"

    @cached_property
    def reads(self) -> dict[Read, set[str]]:
        """The logical tables that it reads, each with the fields that its own fields, queries and tests need."""
        found: dict[Read, set[str]] = {}
        needs = [self.table.queries[source.name].needs for source in self.sources if source.sql]
        for reads in (*map(self.table.reads, self.fields), *needs, *(test.reads for test in self.tests)):
            for read, names in reads.items():
                found.setdefault(read, set()).update(names)
        return found


@dataclass(eq=False)
class Table:
    """A logical table with all its names resolved. `resolve/build.py` makes it from a document."""

    document: Document[TableDoc]
    fields: dict[str, Field] = field(default_factory=dict)
    keys: tuple[Field, ...] = ()
    #: The logical tables that it reads. The key is a source's alias, a fact's DAG id, or else `table <DAG id>`.
    upstreams: dict[str, Table] = field(default_factory=dict)
    #: The dates that each logical source reads, by its alias.
    dates: dict[str, Dates] = field(default_factory=dict)
    #: Each source that is a query, by its alias.
    queries: dict[str, SourceQuery] = field(default_factory=dict)
    #: The names in a dimension's or a fact's expressions that stand for other fields, by `Reference.spelling`.
    siblings: dict[str, str] = field(default_factory=dict)
    #: The spellings in `siblings` that mean the raw source's column instead, if it turns out to have one of that name.
    unsure: set[str] = field(default_factory=set)
    tests: list[RowTest] = field(default_factory=list)
    #: The documents that define its metrics and filters, by id.
    metrics: dict[str, Document[MetricsDoc]] = field(default_factory=dict)

    @property
    def spec(self) -> TableSpec:
        return self.document.model.spec

    @property
    def dag_id(self) -> str:
        return self.document.dag_id

    @cached_property
    def name(self) -> str:
        """The name of its view in the warehouse: the document's name without its project."""
        return self.document.model.metadata.name

    @property
    def connection(self) -> str:
        """The id of its warehouse's Airflow connection."""
        return str(self.spec.connection)

    @cached_property
    def owned(self) -> dict[str, Field]:
        """The fields that belong to exactly one node: all but the key, or the key if there are no others."""
        return {name: field for name, field in self.fields.items() if field not in self.keys} or self.fields

    @cached_property
    def nodes(self) -> list[Node]:
        """Its fields, packed into nodes.

        Fields with the same sources, or the same fact table and period, share a node. Nodes are then merged where an
        expression or the tests need fields of several. The node that runs the tests comes first.
        """
        names = {own: self._node_name([own]) for own in self.owned.values()}
        together = [[own, *own.operands] for own in names if own.operands]
        if self.tests:  # a summary's rows are those of all its nodes
            tested = {name for test in self.tests for name in test.fields}
            first = [own for own in names if own.name in tested or own.fact]
            together.append(first or [min(names, key=lambda own: len(own.sources))])
        for fields in together:
            merged = {names[own] for own in fields}
            name = self._node_name([own for own in names if names[own] in merged])
            names = {own: name if old in merged else old for own, old in names.items()}
        packed: dict[str, list[Field]] = {names[together[-1][0]]: []} if self.tests else {}
        for own, name in names.items():
            packed.setdefault(name, []).append(own)
        return [Node(self, name, tuple(fields)) for name, fields in packed.items()]

    def _node_name(self, fields: Sequence[Field]) -> str:
        if self.spec.layout == "flat":
            return "all"
        periods = {f"{own.fact.name}-{own.period}" for own in fields if own.fact}
        used = {source.name for own in fields for source in own.sources}
        return "-".join(sorted(periods) or [source.name for source in self.spec.sources if source.name in used])

    @cached_property
    def node_of(self) -> dict[str, Node]:
        """The node of each owned field, by the field's name."""
        return {field.name: node for node in self.nodes for field in node.fields}

    def nodes_holding(self, names: Iterable[str]) -> list[Node]:
        """Return the nodes that store any of these fields. Every node stores the key."""
        names = set(names)
        return self.nodes if names - self.owned.keys() else [n for n in self.nodes if names & n.names]

    def has(self, written: str) -> bool:
        """Return whether this is the present or earlier name of a field, or `ds`, in any letter case."""
        return written.lower() in self._columns

    def column(self, written: str) -> str:
        """Return the present name of the field, or `ds`, that SQL means by this name. Raises `JmError` if none."""
        if name := self._columns.get(written.lower()):
            return name
        raise JmError(f"`{self.dag_id}` has no field `{written}`{suggest(written, self.fields)}")

    @cached_property
    def _columns(self) -> dict[str, str]:
        names = {**self.renamed, **{name: name for name in (*self.fields, DS)}}
        return {written.lower(): name for written, name in names.items()}

    @property
    def renamed(self) -> dict[str, str]:
        """Maps its fields' earlier names to their present ones.

        A summary's key and a query's column count as renamed when the upstream field that they take is.
        """
        found = {old: spec.name for spec in self.spec.fields for old in spec.renamed_from}
        heirs = self.fields if self.spec.sql else {} if self.spec.sources else {key.name: key for key in self.keys}
        for upstream in self.upstreams.values() if heirs else ():
            for old, new in upstream._renamed_when_built.items():
                if new in heirs and Ref(upstream.dag_id, new, True) in heirs[new].inputs and old not in self.fields:
                    found.setdefault(old, new)
        return found

    @cached_property
    def _renamed_when_built(self) -> dict[str, str]:
        return self.renamed

    def read_of(self, source: Source) -> Read | None:
        """Return what a source reads if it is a logical table, and otherwise None."""
        upstream = self.upstreams.get(source.name)
        return Read(upstream, self.dates.get(source.name, Dates())) if upstream else None

    def reads_of(self, source: Source) -> list[Read]:
        """Return the logical tables that a source reads, whether it is one or is a query that names some."""
        return self.queries[source.name].reads if source.sql else list(filter(None, [self.read_of(source)]))

    def main_read(self, source: Source) -> Read | None:
        """Return the logical table that the source is, or that its query starts from. None for a raw table."""
        return self.queries[source.name].main if source.sql else self.read_of(source)

    def add_upstream(self, upstream: Table) -> None:
        """Record a logical table that is read by a query, a lookup or a test."""
        self.upstreams[f"table {upstream.dag_id}"] = upstream

    def raw_names_of(self, source: Source) -> list[str]:
        """Return the raw tables that a source names, as they are written."""
        if source.sql:
            return self.queries[source.name].raw_names
        return [] if source.name in self.upstreams else [source.table]

    @property
    def raw_names(self) -> list[str]:
        """The raw tables that its sources name, as they are written."""
        return list(dict.fromkeys(name for source in self.spec.sources for name in self.raw_names_of(source)))

    def reads(self, own: Field) -> dict[Read, set[str]]:
        """Return the logical tables that a field reads, each with the owned fields that it needs from that table.

        A field that reads only a table's key is given that table's first owned field, so that it has a node to wait
        for.
        """
        refs = own.inputs.union(*(key.inputs for key in self.keys if not own.fact))
        reads = [read for source in own.sources for read in self.reads_of(source)]
        for metric in own.operands or [own] * bool(own.fact):
            reads += [metric.fact_read, *(lookup.read for lookup, _ in metric.borrowed.values())]
        return {
            read: {ref.field for ref in refs if ref.logical and ref.table == up.dag_id and ref.field in up.owned}
            or {next(iter(up.owned))}
            for read in reads
            for up in [read.table]
        }

    def ancestry(self) -> set[Table]:
        """Return this table and every logical table that it is built from, directly or not."""
        return {self} | walk(lambda table: table.upstreams.values(), [self])

    @cached_property
    def earliest(self) -> Callable[[date], date]:
        """A function that gives, for a business date, the earliest date of any table that it is computed from."""
        reads = {read for node in self.nodes for read in node.reads}

        @lru_cache(maxsize=64)
        def earliest(day: date) -> date:
            return min([day, *(read.table.earliest(first) for read in reads for first in read.window(day)[:1])])

        return earliest
