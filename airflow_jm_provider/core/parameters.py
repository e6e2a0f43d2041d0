"""The values of a run's parameters."""

from __future__ import annotations

import json
from typing import Any


def as_text(value: Any) -> str:
    """Return a parameter's value as the text that commands get and that comparisons use.

    None becomes empty, and any other value that is not a string becomes JSON.
    """
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)
