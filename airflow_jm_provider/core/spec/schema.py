"""Generates the JSON Schema for editors from the models that load the documents."""

from __future__ import annotations

from typing import Any

from pydantic import TypeAdapter

from airflow_jm_provider.core.spec.common import Project
from airflow_jm_provider.core.spec.pipeline import Group, PipelineDoc
from airflow_jm_provider.core.spec.table import MetricsDoc, TableDoc


def json_schema() -> dict[str, Any]:
    """Return one schema that accepts every kind of document, and project.yml."""
    schema = TypeAdapter(PipelineDoc | TableDoc | MetricsDoc | Project | Group).json_schema()
    # A group is no document, but stands wherever an activity can.
    activity = schema["$defs"]["PipelineSpec"]["properties"]["activities"]["items"]
    activity["oneOf"].append(schema["anyOf"].pop())
    schema["$defs"]["Group"]["properties"]["activities"]["items"] = activity
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "jm/v1", **_allow_quoted(schema)}


def _allow_quoted(node: Any) -> Any:
    """Let every number be quoted too, as DataLeap writes positions."""
    if isinstance(node, list):
        return [_allow_quoted(item) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("type") in ("integer", "number"):
        return {**node, "type": [node["type"], "string"], "pattern": r"^[-+]?[0-9]+(\.[0-9]+)?$"}
    return {key: _allow_quoted(value) for key, value in node.items()}
