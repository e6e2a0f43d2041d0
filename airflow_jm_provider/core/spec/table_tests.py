"""The `tests` of a field or a logical table."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from airflow_jm_provider.core.spec.base import Code, Model, OneOrMany, Text

_ALWAYS_UNIQUE = (
    "`primaryKey` is always tested; for another field write the condition `count(*) OVER (PARTITION BY x) = 1`"
)


class TestSpec(Model):
    """A test that the rows of each date must pass before they are published."""

    __test__ = False

    not_null: bool = False
    accepted_values: Annotated[tuple[Text, ...], OneOrMany, Field(min_length=1, max_length=1000)] | None = None
    references: Code | None = Field(None, description="`table.column`, or a logical table with a key of one field.")
    min_rows: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    condition: Code | None = Field(None, description="No row may make it false.")
    field: Code | None = Field(None, description="What a table's `notNull`, `acceptedValues` or `references` tests.")

    instead = {"unique": _ALWAYS_UNIQUE, "relationships": "write `references: table.column`"}


def _spelt_out(value: Any) -> Any:
    """Expand a test that is written as plain text: `notNull`, or else a condition."""
    if not isinstance(value, str):
        return value
    word = value.strip().lower().replace("_", "")
    return {"notNull": True} if word == "notnull" else {"unique": True} if word == "unique" else {"condition": value}


Tests = Annotated[
    tuple[Annotated[TestSpec, BeforeValidator(_spelt_out)], ...],
    Field(max_length=100),
    BeforeValidator(
        lambda value: [value] if isinstance(value, str | dict) else value,
        json_schema_input_type=TestSpec | str | list[TestSpec | str],
    ),
]
