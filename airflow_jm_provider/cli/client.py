"""The client through which a command calls the deployment of `jm_default`."""

from __future__ import annotations

import time
from functools import cached_property

from airflow_jm_provider.cli.login_cache import LoginCache
from airflow_jm_provider.core.names import DEFAULT_CONN_ID
from airflow_jm_provider.hooks.api_client import ApiClient
from airflow_jm_provider.hooks.rest_client import PlainConnection

_LOGIN_KEPT_SECONDS = 3600


class CommandClient(ApiClient):
    """Reuses the connection and the token that an earlier command has cached, as long as they are valid."""

    conn_id, timeout = DEFAULT_CONN_ID, 60

    def __init__(self) -> None:
        self._cache, self._may_cache = LoginCache(), True
        if not (login := self._cache.read()):
            self._cache.remove()
            from airflow_jm_provider.cli.login_lookup import look_up_login  # noqa: PLC0415 (commands)

            login, self._may_cache = look_up_login()
        self._cached_login = login
        self._token = login.token if time.time() < login.logged_in_at + _LOGIN_KEPT_SECONDS else None

    @cached_property
    def connection(self) -> PlainConnection:
        """The connection `jm_default`, from the cache or from Airflow."""
        return self._cached_login.connection

    def _log_in(self) -> str:
        self._cached_login.token, self._cached_login.logged_in_at = (token := super()._log_in()), time.time()
        if self._may_cache:
            self._cache.write(self._cached_login)
        return token
