"""Reads YAML into plain data, within limits on size and depth, and keeps every scalar as the text that was written.

The models decide what a scalar means, so `name: no` and `name: 007` stay names.
"""

from __future__ import annotations

import re
from typing import Any

import yaml
from yaml import AliasEvent, DocumentStartEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from airflow_jm_provider.core.spec.problems import Problem, SourceFile

MAX_BYTES = 5 * 1024 * 1024
MAX_DEPTH = 64
MAX_NODES = 1_000_000

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,30})(\.[0-9]+)?")
_NO_KEY: Any = object()
_ADVICE = "check the indentation, and put quotes around a value that holds `: ` or starts with `*`, `@` or `{`"
LOOK_ALIKES = {
    "\t": "indent with spaces, not tabs",
    "\xa0": "replace the no-break spaces here with plain ones",
    "\u3000": "replace the full-width spaces here with plain ones",
    "：": "replace the full-width colon here with `: `",
    "```": "remove the Markdown fence",
}
_TOO_DEEP = f"nested deeper than {MAX_DEPTH} levels; flatten it"
_BRACES = "a key must be plain text; put quotes around a value that starts with `{{`"


class Quoted(str):
    """A scalar that was quoted, so it is text even where any type is allowed."""

    __slots__ = ()


class Unreadable(Exception):
    """A file cannot be read any further. `problem` says where and why."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


def convert_scalars(value: Any) -> Any:
    """Convert the unquoted numbers and booleans in data that no model describes, such as `args`."""
    if isinstance(value, dict):
        return {str(key): convert_scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return [convert_scalars(item) for item in value]
    if type(value) is not str:
        return str(value) if isinstance(value, Quoted) else value
    if number := _NUMBER.fullmatch(value):
        return float(value) if number[1] else int(value)
    return _FLAGS.get(value.lower(), value)


def read_documents(source: SourceFile) -> tuple[list[Any], list[Problem]]:
    """Return the data of each document in the file, and a problem for each duplicate key.

    Raises `Unreadable` if the file is not valid YAML or passes a limit.
    """
    try:
        return _build(source)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        if "nesting depth" in str(error.problem):  # the parser's own limit, which it can reach while it reads ahead
            raise Unreadable(source.problem(line, column, _TOO_DEEP)) from None
        near = "".join(source.text.splitlines()[max(0, line - 2) : line])
        advice = next((advice for mark, advice in LOOK_ALIKES.items() if mark in near), _ADVICE)
        raise Unreadable(source.problem(line, column, f"not valid YAML: {error.problem}; {advice}")) from None
    except yaml.reader.ReaderError as error:
        line = source.text.encode()[: error.position].count(b"\n") + 1
        raise Unreadable(source.problem(line, 1, f"not valid YAML: {error.reason}; remove the character")) from None


def _build(source: SourceFile) -> tuple[list[Any], list[Problem]]:
    # One flat loop over the C parser's events: it cannot overflow a stack, and it is the loader's hottest path.
    def problem(event: Any, message: str) -> Problem:
        return source.problem(event.start_mark.line + 1, event.start_mark.column + 1, message)

    documents: list[Any] = []
    duplicates: list[Problem] = []
    anchors: dict[str, tuple[Any, int, int]] = {}  # value, nodes, height
    stack: list[tuple[Any, Any, str | None, int, int]] = []
    current: Any = documents
    key: Any = _NO_KEY
    value: Any
    nodes = deepest = 0
    event: Any
    for event in iter(yaml.CSafeLoader(source.text).get_event, None):
        kind = type(event)
        if kind is ScalarEvent:
            value = event.value
            if event.style or event.tag:
                if event.tag not in (None, "tag:yaml.org,2002:str"):
                    raise Unreadable(problem(event, "YAML tags are not supported; write the plain value"))
                if "\0" in value:  # PostgreSQL cannot store it, and would refuse all of a loader's DAGs
                    raise Unreadable(problem(event, "`\\0` in double quotes is a NUL character; write single quotes"))
                value = Quoted(value)
            elif value in _NULLS and (key is not _NO_KEY or type(current) is list):
                value = None
            if event.anchor:
                anchors[event.anchor] = value, 1, 0
            nodes += 1
        elif kind is MappingStartEvent or kind is yaml.SequenceStartEvent:
            if key is _NO_KEY and type(current) is dict:
                raise Unreadable(problem(event, _BRACES))
            stack.append((current, key, event.anchor, nodes, deepest))
            current, key, deepest = {} if kind is MappingStartEvent else [], _NO_KEY, len(stack)
            if deepest > MAX_DEPTH:
                raise Unreadable(problem(event, _TOO_DEEP))
            nodes += 1
            continue
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            value = current
            if kind is MappingEndEvent and "<<" in value and (value := _merged(value)) is None:
                raise Unreadable(problem(event, "`<<` merges mappings only; write `<<: *anchor`"))
            current, key, anchor, nodes_before, deepest_before = stack.pop()
            if anchor:
                anchors[anchor] = value, nodes - nodes_before, deepest - len(stack)
            deepest = max(deepest, deepest_before)
        elif kind is AliasEvent:
            if event.anchor not in anchors:
                raise Unreadable(problem(event, f"no anchor `&{event.anchor}` ends before this alias; quote text"))
            value, size, height = anchors[event.anchor]
            nodes, deepest = nodes + size, max(deepest, len(stack) + height)
            if nodes > MAX_NODES:
                raise Unreadable(problem(event, f"aliases expand past {MAX_NODES:,} nodes; use fewer of them"))
            if deepest > MAX_DEPTH:
                raise Unreadable(problem(event, _TOO_DEEP))
            if height and key is _NO_KEY and type(current) is dict:
                raise Unreadable(problem(event, _BRACES))
        else:
            if kind is DocumentStartEvent:
                anchors.clear()
                source.starts.append(event.start_mark.line)
            continue
        if key is not _NO_KEY:
            current[key], key = value, _NO_KEY
        elif type(current) is list:
            current.append(value)
        else:
            key = value
            if key in current:
                duplicates.append(problem(event, f"`{key}` is written twice here; keep one"))
    return documents, duplicates


def _merged(mapping: dict[str, Any]) -> dict[str, Any] | None:
    bases = mapping.pop("<<")
    bases = bases if isinstance(bases, list) else [bases]
    if not all(isinstance(base, dict) for base in bases):
        return None
    return {key: value for part in (*reversed(bases), mapping) for key, value in part.items()}
