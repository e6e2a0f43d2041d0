"""Errors and warnings in documents, and how to find the line that each is about."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import yaml

from airflow_jm_provider.core.errors import JmError

Location = tuple[str | int, ...]


@dataclass(frozen=True, order=True)
class Problem:
    """An error or a warning at a place in a file. `source` is the text of that line."""

    file: str
    line: int
    column: int
    message: str
    source: str = ""

    @property
    def headline(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.message}"

    def __str__(self) -> str:
        if not self.source:
            return self.headline
        return f"{self.headline}\n{self.line:>5} | {self.source}\n      | {' ' * (self.column - 1)}^"


@dataclass(frozen=True)
class Finding:
    """An error or a warning at a path of keys. `SourceFile.locate` turns it into a `Problem` with a line."""

    location: Location
    message: str
    warning: bool = False
    #: Words to point at, within a value that spans several lines.
    near: str = ""


@dataclass
class SourceFile:
    """The text of a file, with what is needed to find the line of a key in it."""

    name: str
    text: str = ""
    #: The line, counted from 0, on which each of its documents starts. Reading the YAML fills it.
    starts: list[int] = field(default_factory=list)
    #: For a document with groups or `forEach`: where each activity of its expanded list is written.
    places: dict[int, list[Location]] = field(default_factory=dict)
    #: Its full path. Empty if it was not read from disk.
    path: str = ""

    def text_of(self, index: int) -> str:
        """Return one document's lines, without the comments right before the next, which may be about that one."""
        if len(self.starts) == 1:
            return self.text
        end = self.starts[index + 1] if index + 1 < len(self.starts) else None
        lines = self._lines[self.starts[index] : end]
        while end and lines and (not lines[-1].strip() or lines[-1].startswith("#")):
            lines.pop()
        return "\n".join([*lines, ""])

    def problem(self, line: int, column: int, message: str) -> Problem:
        """Make a problem at this line and column, both counted from 1."""
        source = self._lines[line - 1].rstrip() if 0 < line <= len(self._lines) else ""
        return Problem(self.name, line, column, message, source if len(source) <= 240 else "")

    def locate(self, index: int, location: Location, message: str, near: str = "") -> Problem:
        """Make a problem that points at the location in document number `index`, or as close as it has keys."""
        if index >= len(self._trees):
            return self.problem(1, 1, message)
        if (places := self.places.get(index)) and location[:2] == ("spec", "activities") and len(location) > 2:
            location = (*places[int(location[2])], *location[3:])
        node = self._trees[index]
        mark = node.start_mark
        for part in location:
            if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                mark = node.start_mark
            elif isinstance(node, yaml.MappingNode) and (pair := _entry(node, part)):
                mark, node = pair[0].start_mark, pair[1]
            else:
                break
        if near and isinstance(node, yaml.ScalarNode) and node.start_mark and node.end_mark:
            lines = self._lines[node.start_mark.line : node.end_mark.line + 1]
            if len(lines) > 1 and (found := find_words(lines, near)):
                return self.problem(node.start_mark.line + found[0], found[1], message)
        return self.problem(mark.line + 1, mark.column + 1, message)

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.splitlines()

    @cached_property
    def _trees(self) -> list[yaml.Node]:
        # Positions are needed only for problems, so a valid file is never parsed for them.
        return list(yaml.compose_all(self.text, yaml.CSafeLoader))


def without_refused_value(message: str) -> str:
    """Return an error's message for someone who may not read the file. The value that it quotes may be a secret."""
    return re.sub(r", not `.*`$", "", message, flags=re.DOTALL)


def find_words(lines: Iterable[str], words: str) -> tuple[int, int] | None:
    """Return the line and column, counted from 1, where the words first occur outside a comment line."""
    pattern = re.compile(re.sub(r"^(?=\w)|(?<=\w)$", r"\\b", re.escape(words)), re.IGNORECASE)
    matches = (not line.lstrip().startswith(("--", "#")) and pattern.search(line) for line in lines)
    return next(((number, match.start() + 1) for number, match in enumerate(matches, 1) if match), None)


def _entry(mapping: yaml.MappingNode, key: str | int) -> tuple[yaml.Node, yaml.Node] | None:
    merged = [value for name, value in mapping.value if name.value == "<<" and isinstance(value, yaml.MappingNode)]
    return next((pair for node in (mapping, *merged) for pair in node.value if pair[0].value == key), None)


class Findings(list[Finding]):
    """Collects findings whose locations are given relative to `spec`."""

    @contextmanager
    def at(self, *location: str | int) -> Iterator[None]:
        """Record a `JmError` that the block raises as a finding at this location, and go on after the block."""
        try:
            yield
        except JmError as error:
            self.add(location, str(error))

    def add(self, location: Location, message: str, warning: bool = False) -> None:
        """Record a finding at this location."""
        self.append(Finding(("spec", *location), message, warning))


def has_no_errors(findings: Iterable[Finding]) -> bool:
    """Return whether the findings hold no error, only warnings."""
    return all(finding.warning for finding in findings)
