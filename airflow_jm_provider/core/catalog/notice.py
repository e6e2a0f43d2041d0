"""Writes a DAG's timing into its tags, since a running task can read little else about another DAG."""

from __future__ import annotations

import hashlib
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from airflow_jm_provider.core.parameters import as_text

_TAG = re.compile(r"jm\.(\d+):(.*)")
_PIECE = 90  # a tag takes 100 characters
_NAME, _VALUE = 3, 4  # characters of a parameter's digests


@dataclass(frozen=True)
class Notice:
    """What a DAG's tags say about its schedule, dates and parameters. Every value is text, and empty if unset."""

    #: Several crons are joined by " and ".
    cron: str = ""
    #: The arguments of a relativedelta.
    every: str = ""
    #: For any other timetable: its name, its packed firings if it can list them, and `Timing.delay` in seconds.
    custom: str = ""
    firings: str = ""
    delay: str = ""
    tz: str = "UTC"
    frequency: str = ""
    #: A document's `lagDays`.
    lag: str = ""
    start: str = ""
    end: str = ""
    catchup: str = ""
    #: Seconds from a run's logical date to its firing, or "cycle".
    interval: str = ""
    #: For a document: whether a search of its DAG bundle finds it, "inside" or "outside".
    document: str = ""
    #: Digests of its parameters' defaults. The values can be long, and not everyone who sees a tag may see them.
    params: str = ""

    @classmethod
    def of_tags(cls, tags: Iterable[str]) -> Notice | None:
        """Read the notice from a DAG's tags. Returns None if they hold none."""
        pieces = sorted((int(match[1]), match[2]) for tag in tags if (match := _TAG.fullmatch(tag)))
        given = dict(part.partition("=")[::2] for part in "".join(piece for _, piece in pieces).split(";"))
        return cls(**{f.name: given[f.name] for f in fields(cls) if f.name in given}) if pieces else None

    def tags(self) -> list[str]:
        """Write the notice as numbered tags, each short enough for Airflow."""
        text = ";".join(f"{name}={value}" for name, value in vars(self).items() if value)
        return [f"jm.{n + 1}:{text[at : at + _PIECE]}" for n, at in enumerate(range(0, len(text), _PIECE))]

    @property
    def has_schedule(self) -> bool:
        return bool(self.cron or self.every or self.custom)

    @property
    def defaults(self) -> dict[str, str] | None:
        """The digests of the parameters' defaults.

        None for a Python DAG with none, which may read any key of a conf.
        """
        pairs = re.findall(f"(.{{{_NAME}}})(.{{{_VALUE}}})", self.params)
        return dict(pairs) if pairs or self.document else None


def is_notice(tag: str) -> bool:
    """Return whether the tag is a piece of a notice."""
    return bool(_TAG.fullmatch(tag))


def digests(values: Mapping[str, Any]) -> dict[str, str]:
    """Shorten each parameter's name and value to a digest, so that a run's conf can be compared with a notice."""
    texts = {name: as_text(value) for name, value in values.items()}
    return {_digest(name, _NAME): _digest(f"{name}={text}", _VALUE) for name, text in texts.items()}


def pack_defaults(defaults: Mapping[str, Any]) -> str:
    """Write the parameters' defaults as the text of `Notice.params`."""
    return "".join(map("".join, sorted(digests(defaults).items())))


def _digest(text: str, length: int) -> str:
    return b64encode(hashlib.sha256(text.encode(errors="replace")).digest()).decode()[:length]
