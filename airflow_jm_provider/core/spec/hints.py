"""Notes on a worker's disk of where documents were found. They may be stale, deleted or read-only."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from pathlib import Path


class Hints:
    def __init__(self, directory: Path | None) -> None:
        self.directory = directory

    def read(self, key: str) -> list[str]:
        with suppress(OSError, ValueError):  # half a note is not JSON
            return list(json.loads(self._path(key).read_bytes())) if self.directory else []
        return []

    def write(self, key: str, note: list[str]) -> None:
        with suppress(OSError):
            if self.directory:
                self.directory.mkdir(parents=True, exist_ok=True)
                self._path(key).write_text(json.dumps(note), "ascii")

    def _path(self, key: str) -> Path:
        return Path(str(self.directory), hashlib.sha256(key.encode()).hexdigest()[:32])
