"""The values of a run's parameters."""

from __future__ import annotations

import json
from typing import Any


def as_text(value: Any) -> str:
    """A value as a command gets it, and as two values are compared."""
    return (
        value
        if isinstance(value, str)
        else ""
        if value is None
        else json.dumps(value, ensure_ascii=False, sort_keys=True)
    )
