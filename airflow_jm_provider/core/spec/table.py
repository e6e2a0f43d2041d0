"""The LogicalTable and Metrics documents."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from airflow_jm_provider.core.engines import BUILT_IN, engines, has_engine
from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.spec.base import Code, Lower, Model, Name, OneOrMany, Text
from airflow_jm_provider.core.spec.common import DagSpec, Head
from airflow_jm_provider.core.spec.schemas import Schemas

MAX_FIELDS = 1000

Word = Annotated[str, Field(pattern=r"^\w+$", max_length=63)]
Priority = Annotated[int, Field(ge=-(10**6), le=10**6, description="Airflow's priority_weight: higher runs first.")]
DIALECTS = tuple(BUILT_IN)


def known_dialect(name: str) -> str:
    if not has_engine(name):
        raise JmError(f"`{name}` is not a dialect of ours{suggest(name, engines())}")
    return name


Dialect = Annotated[str, Lower, AfterValidator(known_dialect), Field(examples=list(DIALECTS))]


class Source(Model):
    name: Word = Field(description="The alias that expressions use.")
    table: Code = Field(description="A table of the warehouse, or a logical table's name.")
    where: Code | None = Field(None, description="Applied before the join.")
    join: Code | None = Field(None, description="The condition of the left join.")


class FieldSpec(Model):
    name: Word
    renamed_from: Annotated[tuple[Word, ...], OneOrMany] = Field((), max_length=20, description="Its earlier names.")
    description: Text | None = None
    owner: str | None = None
    priority: Priority | None = None
    type: Code | None = None
    expression: Code | None = None
    atomic_metric: Word | None = None
    business_filter: Word | None = None
    period: Annotated[str, Field(pattern=r"^[1-9][0-9]{0,3}d$"), Lower] | None = Field(None, description="Default: 1d.")


class TableSpec(DagSpec, Schemas):
    table_type: Annotated[Literal["dimension", "fact", "summary"], Lower]
    business_unit: Text | None = None
    priority: Priority | None = None
    dialect: Dialect | None = Field(None, description="Of the expressions. Default: the warehouse's own.")
    layout: Annotated[Literal["nodes", "flat"], Lower] = Field("nodes", description="`flat` keeps it in one node.")
    indexes: tuple[Annotated[tuple[Word, ...], OneOrMany, Field(min_length=1)], ...] = Field((), max_length=30)
    primary_key: Annotated[tuple[Word, ...], OneOrMany]
    sources: tuple[Source, ...] = Field((), max_length=60)
    fields: tuple[FieldSpec, ...] = Field(min_length=1, max_length=MAX_FIELDS)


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
    atomic_metrics: tuple[AtomicMetric, ...] = ()
    business_filters: tuple[BusinessFilter, ...] = ()


class MetricsDoc(Head):
    kind: Literal["Metrics"] = "Metrics"
    spec: MetricsSpec
