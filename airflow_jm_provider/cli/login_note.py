"""What Airflow last gave as jm_default, kept on disk, since importing Airflow to ask takes two seconds.

A note opens only under the very settings that it was made with, and holds only while the connection's row in Airflow's
database is the same.
"""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from base64 import urlsafe_b64encode
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet

from airflow_jm_provider import __version__
from airflow_jm_provider.hooks.rest_client import PlainConnection


@dataclass(frozen=True, repr=False)
class RowQuery:
    """Reads the connection's row with the database's own driver."""

    driver: str
    arguments: list[Any]
    options: dict[str, Any]
    sql: str

    def rows(self) -> str:
        with closing(import_module(self.driver).connect(*self.arguments, **self.options)) as database:
            cursor = database.cursor()
            cursor.execute(self.sql)
            return repr([tuple(row) for row in cursor.fetchall()])


@dataclass(repr=False)
class Note:
    """A connection, how to tell that it still holds, and its last login."""

    connection: PlainConnection
    #: None if the connection is in the environment.
    query: RowQuery | None = None
    rows: str = ""
    token: str | None = None
    logged_in_at: float = 0


class NoteFile:
    """Only its user can read it, and it is encrypted with a key made of Airflow's settings."""

    def __init__(self) -> None:
        home = Path(_expanded(os.environ.get("AIRFLOW_HOME", "~/airflow"))).absolute()
        config = Path(_expanded(os.environ.get("AIRFLOW_CONFIG", f"{home}/airflow.cfg")))
        settings = [f"{name}={value}" for name, value in sorted(os.environ.items()) if name.startswith("AIRFLOW")]
        with suppress(OSError):
            settings.append(config.read_text("utf-8", "replace"))
        key = hashlib.sha256(ascii([__version__, home, *map(_expanded, settings)]).encode()).digest()
        self._cipher, self._path = Fernet(urlsafe_b64encode(key)), home / f"jm_login.{os.getuid()}"

    def read(self) -> Note | None:
        """None unless Airflow would give the same connection now."""
        with suppress(Exception), self._path.open("rb") as file:  # each driver has errors of its own
            if os.fstat(file.fileno()).st_uid == os.getuid():
                data = json.loads(self._cipher.decrypt(file.read()))
                query = data["query"] and RowQuery(**data["query"])
                if not query or query.rows() == data["rows"]:
                    return Note(**data | {"connection": PlainConnection(**data["connection"]), "query": query})
        return None

    def write(self, note: Note) -> None:
        with suppress(OSError):  # in a read-only home, every command asks Airflow
            handle, draft = tempfile.mkstemp(dir=self._path.parent, prefix=f"{self._path.name}.")
            with os.fdopen(handle, "wb") as file:
                file.write(self._cipher.encrypt(json.dumps(asdict(note)).encode()))
            Path(draft).replace(self._path)

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def _expanded(text: str) -> str:
    """As Airflow reads a setting: a variable's value may name further variables."""
    for _ in range(10):
        text = os.path.expanduser(os.path.expandvars(text))  # noqa: PTH111
    return text
