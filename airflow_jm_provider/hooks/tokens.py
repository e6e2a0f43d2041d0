"""The ways in which a connection gets its token. Airflow is imported only to look up `[jm] token_callable`."""

from __future__ import annotations

from enum import Enum
from typing import Any
from urllib.parse import quote_plus

from airflow_jm_provider.core.errors import JmError, Unavailable
from airflow_jm_provider.core.names import DEFAULT_CONN_ID
from airflow_jm_provider.hooks.rest_client import RestClient
from airflow_jm_provider.parsing.importing import import_object

CLIENT_CREDENTIALS = "client_credentials"
_AIRFLOW_LOGIN = "/auth/token"


class Way(Enum):
    """A way to get a token. Its value is the phrase that `doctor` prints."""

    PASSWORD = "with a password"
    CLIENT = "by client credentials"
    PROVIDER = "by client credentials at its `token_url`"
    CALLABLE = "through `[jm] token_callable`"
    FIXED = "with a fixed token"

    @classmethod
    def of(cls, client: RestClient) -> Way:
        """Work out the way from the fields of the client's connection."""
        connection, grant = client.connection, client.extra.get("grant_type")
        if grant not in (None, "password", CLIENT_CREDENTIALS):
            raise JmError(f"`grant_type` of `{client.conn_id}` must be `password` or `{CLIENT_CREDENTIALS}`")
        if client.extra.get("token_url"):
            return cls.PROVIDER
        if grant == CLIENT_CREDENTIALS:
            return cls.CLIENT
        if connection.login or connection.password:
            return cls.PASSWORD if connection.login else cls.FIXED
        return cls.CALLABLE if client.conn_id == DEFAULT_CONN_ID and token_callable() else cls.PASSWORD


def token_request(client: RestClient, way: Way) -> dict[str, Any]:
    """The arguments of the POST that asks for a token."""
    login, secret = client.connection.login or "", client.connection.password or ""
    if way is Way.PASSWORD:
        return {"path": _AIRFLOW_LOGIN, "json": {"username": login, "password": secret}}
    if way is Way.CLIENT:
        body = {"grant_type": CLIENT_CREDENTIALS, "client_id": login, "client_secret": secret}
        return {"path": _AIRFLOW_LOGIN, "json": body}
    if not (url := str(client.extra["token_url"])).startswith(("https://", "http://")):
        raise JmError(f"`token_url` of `{client.conn_id}` is no URL; write one that starts with https://")
    form = {"grant_type": CLIENT_CREDENTIALS, **{key: client.extra.get(key) for key in ("scope", "audience")}}
    return {"path": url, "data": form, "auth": (quote_plus(login), quote_plus(secret))}


def token_callable() -> str:
    """The import path in `[jm] token_callable`, or an empty text.

    It is a setting and no part of the connection, so that whoever may edit a connection cannot thereby run code.
    """
    from airflow.sdk import conf  # noqa: PLC0415 (commands)

    return conf.get("jm", "token_callable", fallback="") or ""


def called_token() -> str:
    """Call `[jm] token_callable`, and return its token."""
    name = f"`[jm] token_callable`, {(path := token_callable())},"
    try:
        function = import_object(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise JmError(f"{name} cannot be imported: {error}; put it on the Python path of every component") from None
    try:
        token = function()
    except Exception as error:  # its identity provider may be down for a moment
        raise Unavailable(f"{name} raised {type(error).__name__}: {error}") from None
    if not isinstance(token, str) or not token.strip():
        raise JmError(f"{name} returned no token; make it return the token as text")
    return token
