"""The keys that say where a logical table is in its warehouse."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from airflow_jm_provider.core.spec.base import Model

SchemaName = Annotated[str, Field(pattern=r"^\w+$", max_length=63)]


class Schemas(Model):
    """The warehouse schemas of a logical table. Each defaults to the connection's own."""

    view_schema: SchemaName | None = Field(None, alias="schema", description="Of a logical table's views.")
    storage_schema: SchemaName | None = Field(None, description="Of a logical table's physical tables and records.")
