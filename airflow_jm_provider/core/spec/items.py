"""Fills in `{{item}}`, the entry of `forEach` that one copy of an activity stands for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from airflow_jm_provider.core.errors import JmError, suggest

PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d]\w*)((?:\.[\w-]+)*)\s*\}\}")


def value_of(match: re.Match[str], items: Mapping[str, Any]) -> Any:
    """Return the value of a matched placeholder such as `{{item.name}}`. Its first name must be in `items`."""
    value = items[match[1]]
    for key in match[2].split(".")[1:]:
        if not isinstance(value, dict) or key not in value:
            advice = suggest(key, value) if isinstance(value, dict) else f"; write `{{{{{match[1]}}}}}`"
            raise JmError(f"`{match[0]}`: an entry of `forEach` has no `{key}`{advice}")
        value = value[key]
    return value


def fill_items(text: str, items: Mapping[str, Any]) -> str:
    """Replace the placeholders of these items in a text, and leave any other template as it is."""

    def written(match: re.Match[str]) -> str:
        if match[1] not in items:
            return match[0]
        if not isinstance(value := value_of(match, items), str | None):
            raise JmError(f"`{match[0]}` is not text; name one of its parts, as in `{{{{{match[1]}.name}}}}`")
        return value or ""

    return PLACEHOLDER.sub(written, text) if items else text
