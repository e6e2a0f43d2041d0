"""Caches the connection `jm_default` on disk, because importing Airflow to look it up takes two seconds.

The cache can only be decrypted under the same Airflow settings that it was written with. It is valid only while the
connection's row in Airflow's database is unchanged.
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
    """Reads the connection's row with the database's own driver, which is much quicker to import than Airflow."""

    driver: str
    arguments: list[Any]
    options: dict[str, Any]
    sql: str

    def rows(self) -> str:
        """The query's result as text, to compare with an earlier one."""
        with closing(import_module(self.driver).connect(*self.arguments, **self.options)) as database:
            cursor = database.cursor()
            cursor.execute(self.sql)
            return repr([tuple(row) for row in cursor.fetchall()])


@dataclass(repr=False)
class CachedLogin:
    """A connection and its last token. It is valid as long as `query` still gives `rows`."""

    connection: PlainConnection
    #: None if the connection is in the environment.
    query: RowQuery | None = None
    rows: str = ""
    token: str | None = None
    logged_in_at: float = 0


class LoginCache:
    """The cache's file. Only its user can read it, and it is encrypted with a key made of Airflow's settings."""

    def __init__(self) -> None:
        home = Path(_expand_variables(os.environ.get("AIRFLOW_HOME", "~/airflow"))).absolute()
        config = Path(_expand_variables(os.environ.get("AIRFLOW_CONFIG", f"{home}/airflow.cfg")))
        settings = [f"{name}={value}" for name, value in sorted(os.environ.items()) if name.startswith("AIRFLOW")]
        with suppress(OSError):
            settings.append(config.read_text("utf-8", "replace"))
        key = hashlib.sha256(ascii([__version__, home, *map(_expand_variables, settings)]).encode()).digest()
        self._cipher, self._path = Fernet(urlsafe_b64encode(key)), home / f"jm_login.{os.getuid()}"

    def read(self) -> CachedLogin | None:
        """The cached login, or None unless Airflow would give the same connection now."""
        with suppress(Exception), self._path.open("rb") as file:  # each driver has errors of its own
            if os.fstat(file.fileno()).st_uid == os.getuid():
                data = json.loads(self._cipher.decrypt(file.read()))
                query = data["query"] and RowQuery(**data["query"])
                if not query or query.rows() == data["rows"]:
                    return CachedLogin(**data | {"connection": PlainConnection(**data["connection"]), "query": query})
        return None

    def write(self, login: CachedLogin) -> None:
        """Replace the file in one step, so that another command never reads half of it."""
        with suppress(OSError):  # in a read-only home, every command asks Airflow
            handle, draft = tempfile.mkstemp(dir=self._path.parent, prefix=f"{self._path.name}.")
            with os.fdopen(handle, "wb") as file:
                file.write(self._cipher.encrypt(json.dumps(asdict(login)).encode()))
            Path(draft).replace(self._path)

    def remove(self) -> None:
        """Delete the file, if there is one."""
        with suppress(OSError):
            self._path.unlink()


def _expand_variables(text: str) -> str:
    """Expand a setting as Airflow does. A variable's value may name further variables."""
    for _ in range(10):
        text = os.path.expanduser(os.path.expandvars(text))  # noqa: PTH111
    return text
