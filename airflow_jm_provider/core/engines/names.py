"""Looks up tables on an engine where `T` and `t` are one name."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any


def with_lower_case(names: Collection[str]) -> set[str]:
    """Each name as it is written, and in lower case."""
    return {form for name in names for form in (name, name.lower())}


def by_any_case(names: Collection[str], rows: Sequence[tuple[Any, ...]]) -> dict[str, str | None]:
    """The rows, each a name and a view's query, under the spellings in `names`."""
    found = {name.lower(): query for name, query in rows}
    return {name: found[name.lower()] for name in names if name.lower() in found}
