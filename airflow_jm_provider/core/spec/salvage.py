"""Reads `notify` out of a file that does not load, so that the people whom it names can be told of that."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError

from airflow_jm_provider.core.spec.common import Defaults
from airflow_jm_provider.core.spec.problems import SourceFile
from airflow_jm_provider.core.spec.reader import Unreadable, read_documents
from airflow_jm_provider.core.spec.settings import Notifier


class Salvaged(NamedTuple):
    """The entries of `notify` that a file seems to hold."""

    entries: list[str | Notifier]
    #: Whether they are known to be complete and to apply to the whole file, since it is one document of valid YAML.
    is_certain: bool = False


def salvage_notify(text: str, section: str) -> Salvaged:
    """Read `notify` under the top-level key `section`, whatever is wrong with the rest of the file."""
    if "notify" not in text:
        return Salvaged([])
    whole = _parse(text)
    documents = whole or [document for piece in _pieces(text, section) for document in _parse(piece)]
    return Salvaged([entry for document in documents for entry in _entries(document, section)], len(whole) == 1)


def _parse(text: str) -> list[Any]:
    with suppress(Unreadable):
        return read_documents(SourceFile("", text))[0]
    return []


def _pieces(text: str, section: str) -> Iterator[str]:
    """Small YAML texts: each section's first line, alone and with the lines of each `notify` directly under it."""
    for head, body in re.findall(rf"^({section} *:.*)\n?((?:(?!---|{section} *:).*\n?)*)", text, re.MULTILINE):
        yield head
        if indent := re.search(r"^ +(?=\w)", body, re.MULTILINE):
            block = rf"^{indent[0]}notify *:.*(?:\n(?:{indent[0]}[ \-\]}}].*| *#.*|[ \r]*$))*"
            yield from (f"{section}:\n{lines}" for lines in re.findall(block, body, re.MULTILINE))


def _entries(document: Any, section: str) -> Iterator[str | Notifier]:
    settings = document.get(section) if isinstance(document, dict) else None
    written = settings.get("notify") if isinstance(settings, dict) else None
    for entry in written if isinstance(written, list) else [written]:
        with suppress(ValidationError):
            yield from Defaults.model_validate({"notify": entry}).notify or ()
