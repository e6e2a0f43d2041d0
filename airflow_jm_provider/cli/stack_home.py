"""The files of an embedded Airflow: its secrets and its settings."""

from __future__ import annotations

import configparser
import json
import os
import secrets
from base64 import urlsafe_b64encode
from collections.abc import Collection, Mapping
from io import StringIO
from pathlib import Path
from urllib.parse import urlsplit


def configure_home(home: Path, url: str, users: Collection[str], own: Mapping[str, str]) -> dict[str, str]:
    """Write `airflow.cfg` and return each user's password. Secrets stay the same over a restart."""
    path = home / "secrets.json"
    kept = {name: secrets.token_urlsafe(12) for name in users}
    kept |= {"fernet": urlsafe_b64encode(os.urandom(32)).decode(), "signing": secrets.token_hex(32)}
    kept |= json.loads(path.read_text("utf-8")) if path.exists() else {}
    write_private(path, json.dumps(kept))
    passwords = {name: kept[name] for name in users}
    settings = {
        "core.load_examples": "False",
        "core.executor": "LocalExecutor",
        "core.parallelism": "4",
        "core.fernet_key": kept["fernet"],
        "core.execution_api_server_url": f"{url}/execution/",
        "core.simple_auth_manager_users": ",".join(f"{name}:{name}" for name in users),
        "core.simple_auth_manager_passwords_file": str(write_private(home / "passwords.json", json.dumps(passwords))),
        "core.min_serialized_dag_update_interval": "0",
        "database.sql_alchemy_conn": sqlite_url(home, timeout_seconds=60),
        "api.host": str(urlsplit(url).hostname),
        "api.port": str(urlsplit(url).port),
        "api.base_url": url,
        "api.secret_key": kept["signing"],
        "api_auth.jwt_secret": kept["signing"],
        "dag_processor.min_file_process_interval": "10",
        "dag_processor.refresh_interval": "10",
        "dag_processor.parsing_processes": "1",
        **own,
    }
    config, text = configparser.ConfigParser(interpolation=None), StringIO()
    for name, value in settings.items():
        section, _, key = name.partition(".")
        config.read_dict({section: {key: value.replace("%", "%%")}})
    config.write(text)
    write_private(home / "airflow.cfg", text.getvalue())
    return passwords


def sqlite_url(home: Path, timeout_seconds: int) -> str:
    """The URL of its database. A connection waits this long for a lock."""
    return f"sqlite:///{home}/airflow.db?timeout={timeout_seconds}"


def write_private(path: Path, text: str) -> Path:
    """Write a file that only this user can read."""
    path.touch(0o600)
    path.write_text(text, "utf-8")
    return path
