"""Imports what an author names by its path."""

from __future__ import annotations

from importlib import import_module
from pkgutil import resolve_name
from typing import Any


def import_object(path: str) -> Any:
    """Import `package.module.name`. If a module on the way cannot be imported, raise the error that says why."""
    try:
        return resolve_name(path)
    except AttributeError as error:
        # `resolve_name` reports a provider that is not installed, or lacks a library, as a missing attribute.
        if hasattr(error.obj, "__path__") and f".{error.name}." in path:
            import_module(f"{error.obj.__name__}.{error.name}")  # type: ignore[attr-defined]
        raise
