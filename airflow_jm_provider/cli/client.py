"""A command's calls to the deployment of jm_default."""

from __future__ import annotations

import time
from functools import cached_property

from airflow_jm_provider.cli.login_note import NoteFile
from airflow_jm_provider.core.names import DEFAULT_CONN_ID
from airflow_jm_provider.hooks.api_client import ApiClient
from airflow_jm_provider.hooks.rest_client import PlainConnection

_LOGIN_KEPT_SECONDS = 3600


class CommandClient(ApiClient):
    """Takes the connection and the login from an earlier command's note, for as long as that holds."""

    conn_id, timeout = DEFAULT_CONN_ID, 60

    def __init__(self) -> None:
        self._file, self._keeps = NoteFile(), True
        if not (note := self._file.read()):
            self._file.remove()
            from airflow_jm_provider.cli.login_lookup import look_up  # noqa: PLC0415 (commands)

            note, self._keeps = look_up()
        self._note = note
        self._token = note.token if time.time() < note.logged_in_at + _LOGIN_KEPT_SECONDS else None

    @cached_property
    def connection(self) -> PlainConnection:
        return self._note.connection

    def _log_in(self) -> str:
        self._note.token, self._note.logged_in_at = (token := super()._log_in()), time.time()
        if self._keeps:
            self._file.write(self._note)
        return token
