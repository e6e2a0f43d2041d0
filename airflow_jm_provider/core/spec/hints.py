"""Remembers on a worker's disk where documents were found, so that later tasks need not search."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from pathlib import Path


class Hints:
    """Lists of strings, stored by key. They may be out of date or missing, so callers must check what they read."""

    def __init__(self, directory: Path | None) -> None:
        self.directory = directory

    def read(self, key: str) -> list[str]:
        """Return the note under this key, or an empty list if there is none."""
        with suppress(OSError, ValueError):  # a half-written note is not JSON
            return list(json.loads(self._path(key).read_bytes())) if self.directory else []
        return []

    def write(self, key: str, note: list[str]) -> None:
        """Store a note, unless there is no directory or it cannot be written."""
        with suppress(OSError):
            if self.directory:
                self.directory.mkdir(parents=True, exist_ok=True)
                self._path(key).write_text(json.dumps(note), "ascii")

    def _path(self, key: str) -> Path:
        return Path(str(self.directory), hashlib.sha256(key.encode()).hexdigest()[:32])
