"""Rendering leaves a numbered slot where each `{{ }}` stood, for a filler to write the value as its place needs."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from airflow_jm_provider.core.checks.runs import as_text
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.spec.code_rules import JINJA_SYNTAX

if TYPE_CHECKING:
    from jinja2 import Environment


class Authored(str):
    """A variable: part of the document, so it is written in as it stands."""

    __slots__ = ()


class Default(str):
    """A parameter's untouched default."""

    __slots__ = ()


@dataclass(frozen=True)
class Rendered:
    text: str
    values: list[str]
    slot: re.Pattern[str]

    def plain(self) -> str:
        return self.slot.sub(lambda match: self.values[int(match[1])], self.text)


def template_values(
    clock: Clock, variables: Mapping[str, str], defaults: Mapping[str, str], params: Mapping[str, Any]
) -> dict[str, Any]:
    """Date variables are filled in what the author wrote, never in what was typed at trigger time."""
    values: dict[str, Any] = {name: Authored(clock.expand(text)) for name, text in variables.items()}
    for name, default in defaults.items():
        given = as_text(params.get(name, default))
        values[name] = Default(clock.expand(default)) if given == default else given
    return values


def render(source: str, clock: Clock, environment: Environment, names: Mapping[str, Any]) -> Rendered:
    token, values = f"jm{uuid4().hex[:12]}x", list[str]()

    def keep_aside(value: Any) -> str:
        if isinstance(value, Authored):
            return value
        values.append(value if isinstance(value, str) else str(value))
        return f"{token}{len(values) - 1}x"

    text = clock.expand(source)
    if "{{" in text or "{%" in text:
        template = environment.overlay(finalize=keep_aside, **JINJA_SYNTAX).from_string(text)
        text = "".join(map(str, template.generate(names)))
    return Rendered(text, values, re.compile(rf"{token}([0-9]+)x"))
