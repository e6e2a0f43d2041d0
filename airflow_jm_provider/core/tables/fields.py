"""What the fields of every kind of table share."""

from __future__ import annotations

from typing import Any

from airflow_jm_provider.core.engines import engine_class
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.table import FieldSpec
from airflow_jm_provider.core.tables.expressions import parse_type
from airflow_jm_provider.core.tables.model import Table


def described(table: Table, spec: FieldSpec) -> dict[str, Any]:
    priority = table.spec.priority if spec.priority is None else spec.priority
    return {"owner": spec.owner or table.spec.owner, "priority": priority, "description": spec.description}


def standard_type(table: Table, written: str) -> str:
    """In standard SQL, whatever the table's dialect."""
    dialect = table.spec.dialect
    parsed = parse_type(written, dialect and engine_class(dialect).dialect)
    return parsed.sql() if dialect else written


def missing(key: str) -> str:
    raise JmError(f"`{key}` is missing; add it")
