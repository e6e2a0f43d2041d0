"""The LogicalTable and Metrics documents."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from airflow_jm_provider.core.engines.built_in import BUILT_IN
from airflow_jm_provider.core.engines.registry import engines, has_engine
from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.spec.base import Code, Lower, Model, Name, OneOrMany, Text
from airflow_jm_provider.core.spec.common import DagSpec, Head, Identifier
from airflow_jm_provider.core.spec.lifetime import Lifetime
from airflow_jm_provider.core.spec.schemas import Schemas
from airflow_jm_provider.core.spec.table_tests import Tests

MAX_FIELDS = 1000
#: Ends the name of a snapshot's second view.
LATEST = "_latest"

Word = Annotated[str, Field(pattern=r"^\w+$", max_length=63)]


def _matching(pattern: str, advice: str) -> Any:
    def validate(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise JmError(f"`{text[:60]}` is not {advice}")
        return text

    return AfterValidator(validate)


def _one_or_many(item: Any) -> BeforeValidator:
    return BeforeValidator(OneOrMany.func, json_schema_input_type=item | list[item])


KeyName = Annotated[str, _matching(r"(\w{1,63}\.)?\w{1,63}", "a field's name, or in a summary `dimension.field`")]
Period = Annotated[
    str, _matching(r"[1-9][0-9]{0,3}d|[wmy]td|all", "a period; write days such as `7d`, or wtd, mtd, ytd or all"), Lower
]
#: One alone is dumped as a plain name: a stored digest of the definition rests on that.
Filters = Annotated[
    tuple[Word, ...],
    Field(max_length=30),
    _one_or_many(Word),
    PlainSerializer(lambda v: v[0] if len(v) == 1 else list(v)),
]
Priority = Annotated[int, Field(ge=-(10**6), le=10**6, description="Airflow's priority_weight: higher runs first.")]
DIALECTS = tuple(BUILT_IN)


def known_dialect(name: str) -> str:
    if not has_engine(name):
        raise JmError(f"`{name}` is not a dialect of ours{suggest(name, engines())}")
    return name


Dialect = Annotated[str, Lower, AfterValidator(known_dialect), Field(examples=list(DIALECTS))]


class Source(Model):
    name: Word = Field(description="The alias that expressions use.")
    table: Code = Field("", description="A table of the warehouse, or a logical table's name.")
    sql: Code | None = Field(None, description="A SELECT, in place of `table`.")
    path: Code | None = Field(None, description="A file with that SELECT, relative to the document.")
    where: Code | None = Field(None, description="Applied before the join.")
    join: Code | None = Field(None, description="The condition of the join.")
    join_type: Annotated[Literal["left", "inner"], Lower] = "left"

    @property
    def inner(self) -> bool:
        return self.join_type == "inner"

    @property
    def key(self) -> str:
        """The key that says what it reads."""
        return "path" if self.path else "sql" if self.sql else "table"

    @property
    def label(self) -> str:
        """What messages call it."""
        return self.table or self.path or self.name


class FieldSpec(Model):
    name: Word
    renamed_from: Annotated[tuple[Word, ...], OneOrMany] = Field((), max_length=20, description="Its earlier names.")
    description: Text | None = None
    owner: str | None = None
    priority: Priority | None = None
    type: Code | None = None
    expression: Code | None = None
    atomic_metric: Word | None = None
    business_filter: Filters | None = None
    period: Period | None = Field(None, description="So many days, as in 7d, or wtd, mtd, ytd or all. Default: 1d.")
    references: Name | None = Field(None, description="The dimension whose key it holds, for summaries to look up.")
    tests: Tests = ()

    instead = {"businessFilters": "write `businessFilter`, which takes a list too"}


class TableSpec(DagSpec, Schemas, Lifetime):
    table_type: Annotated[Literal["dimension", "fact", "summary"], Lower]
    business_unit: Text | None = None
    priority: Priority | None = None
    dialect: Dialect | None = Field(None, description="Of the expressions. Default: the warehouse's own.")
    layout: Annotated[Literal["nodes", "flat"], Lower] = Field("nodes", description="`flat` keeps it in one node.")
    wide_copy: bool = Field(True, description="Whether a large table also keeps its nodes joined, for readers.")
    indexes: tuple[Annotated[tuple[Word, ...], OneOrMany, Field(min_length=1)], ...] = Field((), max_length=30)
    primary_key: Annotated[tuple[KeyName, ...], _one_or_many(KeyName)]
    variables: dict[Identifier, Text] = {}
    sql: Code | None = Field(None, description="One SELECT that gives the whole table, in place of `sources`.")
    path: Code | None = Field(None, description="A file with that SELECT, relative to the document.")
    sources: tuple[Source, ...] = Field((), max_length=60)
    fields: tuple[FieldSpec, ...] = Field((), max_length=MAX_FIELDS)
    tests: Tests = ()

    @property
    def key_names(self) -> list[str]:
        return [key.rpartition(".")[2] for key in self.primary_key]


class TableDoc(Head):
    kind: Literal["LogicalTable"] = "LogicalTable"
    spec: TableSpec


class AtomicMetric(Model):
    name: Word
    type: Code
    expression: Code
    description: Text | None = None


class BusinessFilter(Model):
    name: Word
    condition: Code
    description: Text | None = None


class MetricsSpec(Model):
    table: Name
    description: Text | None = None
    variables: dict[Identifier, Text] = {}
    atomic_metrics: tuple[AtomicMetric, ...] = ()
    business_filters: tuple[BusinessFilter, ...] = ()


class MetricsDoc(Head):
    kind: Literal["Metrics"] = "Metrics"
    spec: MetricsSpec
