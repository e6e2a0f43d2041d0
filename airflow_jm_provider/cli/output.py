"""What a command prints: one JSON document, or text for people."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TextIO

from airflow_jm_provider.core.errors import JmError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Output:
    """Where a command prints. With `-o json`, standard output gets one document, and text goes to standard error."""

    def __init__(self, stream: TextIO, as_json: bool = False) -> None:
        self.stream, self.as_json = stream, as_json

    @property
    def text_stream(self) -> TextIO:
        return sys.stderr if self.as_json else self.stream

    def document(self, data: Any) -> None:
        """Print data as JSON, indented on a terminal."""
        # Only the compact form is written in C, which matters for a plan of 100,000 steps.
        print(
            json.dumps(data, ensure_ascii=False, indent=2) if self.stream.isatty() else json.dumps(data),
            file=self.stream,
        )

    def say(self, *lines: str) -> None:
        """Print lines for people, at once."""
        print(printable("\n".join(lines)), file=self.text_stream, flush=True)

    def result(self, data: Any, lines: Callable[[Any], Iterable[str]]) -> None:
        """Print a command's result: `data` as JSON, or else the text that `lines` makes of it."""
        if self.as_json:
            self.document(data)
        else:
            self.say(*lines(data))

    def confirm(self, question: str) -> bool:
        """Ask a question, and return whether the answer is yes."""
        print(f"{question} [y/N] ", end="", file=self.text_stream, flush=True)
        if not (answer := sys.stdin.readline()):
            raise JmError("there is nobody to ask; add --yes")
        return answer.strip().lower() in ("y", "yes")


def printable(text: str) -> str:
    """Escape control characters, so that a name cannot send commands to the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    """The lines of a table with aligned columns. They are never wrapped, so they can be searched and copied."""
    from rich.cells import cell_len  # noqa: PLC0415 (commands)

    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip() for row in cells]


def _cell(value: Any) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
    return " ".join(text.split())
