"""The models of the LogicalTable and Metrics documents."""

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
#: The suffix of a snapshot's second view, which shows only its latest date.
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
#: A single filter is dumped as a plain name, because a stored digest of the definition depends on that.
Filters = Annotated[
    tuple[Word, ...],
    Field(max_length=30),
    _one_or_many(Word),
    PlainSerializer(lambda v: v[0] if len(v) == 1 else list(v)),
]
Priority = Annotated[int, Field(ge=-(10**6), le=10**6, description="Airflow's priority_weight: higher runs first.")]
DIALECTS = tuple(BUILT_IN)


def known_dialect(name: str) -> str:
    """Return the name if an engine has it, and otherwise raise `JmError`."""
    if not has_engine(name):
        raise JmError(f"`{name}` is not a supported dialect{suggest(name, engines())}")
    return name


Dialect = Annotated[str, Lower, AfterValidator(known_dialect), Field(examples=list(DIALECTS))]


class Source(Model):
    """A table or a query that fields are computed from. The first is the main one, and the others are joined to it."""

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
        """The YAML key that says what it reads: `path`, `sql` or `table`."""
        return "path" if self.path else "sql" if self.sql else "table"

    @property
    def label(self) -> str:
        """The name by which messages refer to it."""
        return self.table or self.path or self.name


class FieldSpec(Model):
    """A field of a logical table: an expression or, in a summary, a metric over a period."""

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
    """A logical table's schedule, key, sources and fields."""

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
        """The names of the key's fields, without the dimension that a summary may put in front."""
        return [key.rpartition(".")[2] for key in self.primary_key]


class TableDoc(Head):
    """A logical table: fields that are defined one by one, computed for each business date, and read as one view."""

    kind: Literal["LogicalTable"] = "LogicalTable"
    spec: TableSpec


class AtomicMetric(Model):
    """An aggregate over a fact table's fields, which summaries use by name."""

    name: Word
    type: Code
    expression: Code
    description: Text | None = None


class BusinessFilter(Model):
    """A condition on a fact table's rows, which summaries apply to a metric by name."""

    name: Word
    condition: Code
    description: Text | None = None


class MetricsSpec(Model):
    """A fact table, and the metrics and filters on it."""

    table: Name
    description: Text | None = None
    variables: dict[Identifier, Text] = {}
    atomic_metrics: tuple[AtomicMetric, ...] = ()
    business_filters: tuple[BusinessFilter, ...] = ()


class MetricsDoc(Head):
    """Named metrics and filters on one fact table, for summary tables to use."""

    kind: Literal["Metrics"] = "Metrics"
    spec: MetricsSpec
