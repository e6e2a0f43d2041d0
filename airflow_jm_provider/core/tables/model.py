"""A logical table, resolved: its fields, what each reads, and the nodes that they are packed into."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from airflow_jm_provider.core.cycles.times import DAY, date_range
from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.graph import walk
from airflow_jm_provider.core.spec.documents import Document
from airflow_jm_provider.core.spec.table import AtomicMetric, BusinessFilter, MetricsDoc, Source, TableDoc, TableSpec
from airflow_jm_provider.core.tables.expressions import digest, words

DS = "ds"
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
    type: str
    inputs: frozenset[Ref]
    stamp: Stamp
    expression: str = ""
    sources: tuple[Source, ...] = ()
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


@dataclass(frozen=True, eq=False)
class Node:
    """One task and one physical table. Its fields share their sources, or their fact table and period."""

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

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.fields[0].sources

    @property
    def fact(self) -> Table | None:
        return self.fields[0].fact

    @property
    def days(self) -> int:
        return self.fields[0].days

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
    def needs(self) -> dict[Table, set[str]]:
        found: dict[Table, set[str]] = {}
        for own in self.fields:
            for upstream, names in self.table.needs(own).items():
                found.setdefault(upstream, set()).update(names)
        return found

    def window(self, day: date) -> list[date]:
        return date_range(day - DAY * (self.days - 1), day)

    def required_dates(self, upstream: Table, day: date) -> list[date]:
        """The dates on which the upstream must have been computed."""
        if not self.fact:
            return [day]
        trigger = upstream.spec.trigger
        cycles = list(trigger.schedule.cycles_of_dates(day - DAY * (self.days - 1), day))
        started = [fire for fire in cycles if not trigger.start or fire >= trigger.start]
        return [trigger.schedule.business_date(fire) for fire in started or cycles[-1:]]


@dataclass(eq=False)
class Table:
    document: Document[TableDoc]
    fields: dict[str, Field] = field(default_factory=dict)
    keys: tuple[Field, ...] = ()
    #: The logical tables that it reads, by the alias of their source, or for a summary by their DAG id.
    upstreams: dict[str, Table] = field(default_factory=dict)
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
            packed.setdefault(own.node_name, []).append(own)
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
        return {name.lower(): name for name in (*self.fields, DS)}

    def needs(self, own: Field) -> dict[Table, set[str]]:
        """The owned upstream fields that a field rests on. One that reads only keys rests on the first of them."""
        refs = own.inputs.union(*(key.inputs for key in self.keys if not own.fact))
        upstreams = (
            [own.fact] if own.fact else [self.upstreams[s.name] for s in own.sources if s.name in self.upstreams]
        )
        return {
            up: {ref.field for ref in refs if ref.logical and ref.table == up.dag_id and ref.field in up.owned}
            or {next(iter(up.owned))}
            for up in upstreams
        }

    def ancestry(self) -> set[Table]:
        """Itself, and every logical table that it is built from."""
        return {self} | walk(lambda table: table.upstreams.values(), [self])

    @cached_property
    def lookback(self) -> int:
        """How many earlier days one date of it can rest on."""
        return max((node.days - 1 + up.lookback for node in self.nodes for up in node.needs), default=0)
