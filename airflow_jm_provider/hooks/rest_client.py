"""JSON over HTTP: with time-outs, bounded retries, verified TLS and no secret in a message. It imports no Airflow."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import requests
from requests.adapters import HTTPAdapter, Retry

from airflow_jm_provider.core.errors import JmError, Refused, Unavailable
from airflow_jm_provider.core.names import DEFAULT_CONN_ID

if TYPE_CHECKING:
    from airflow.sdk import Connection

# Only reads are retried. A write that failed may still have arrived, so its caller must find out.
_RETRY = Retry(
    total=2,
    backoff_factor=0.3,
    status_forcelist=(429, 500, 502, 503, 504),
    allowed_methods=("GET",),
    respect_retry_after_header=False,
    raise_on_status=False,
)
_CAUSES = (
    (requests.exceptions.SSLError, "its TLS certificate is not trusted"),
    (requests.Timeout, "it timed out"),
    (requests.RequestException, "the connection failed or timed out"),
)


class Unreachable(Unavailable):
    """The server gave no answer at all."""


class LoginRefused(Refused):
    """The server rejects the connection's password or token. Trying again would only lock the account."""

    def __init__(self, conn_id: str, status: int, what: str = "user or password") -> None:
        ours = conn_id == DEFAULT_CONN_ID
        advice = "`airflow-jm connect` stores another login" if ours else "correct it under Admin > Connections"
        super().__init__(f"cannot log in to `{conn_id}`: its {what} is rejected (HTTP {status}); {advice}")


@dataclass(frozen=True, repr=False)
class PlainConnection:
    """The parts of an Airflow connection that a client uses."""

    conn_type: str | None
    host: str | None
    schema: str | None
    port: int | None
    login: str | None
    password: str | None
    extra_dejson: dict[str, Any]


class RestClient:
    """Sends requests to the address of a connection."""

    conn_id: str
    timeout: float

    @cached_property
    def connection(self) -> Connection | PlainConnection:
        """The address and the login. Each subclass says where they come from."""
        raise NotImplementedError

    @cached_property
    def extra(self) -> dict[str, Any]:
        """The connection's extra settings."""
        return self.connection.extra_dejson

    @cached_property
    def base_url(self) -> str:
        """The address with its scheme, port and path prefix, from whichever fields of the connection hold them."""
        host, schema = (self.connection.host or "").rstrip("/"), self.connection.schema or ""
        if not host:
            raise JmError(
                f"the connection `{self.conn_id}` has no host; give it a URL such as https://airflow.internal"
            )
        scheme = schema if schema in ("http", "https") else "https" if self.connection.conn_type == "https" else "http"
        scheme, _, rest = (host if "://" in host else f"{scheme}://{host}").partition("://")
        address, slash, path = rest.partition("/")
        port = f":{self.connection.port}" if self.connection.port and ":" not in address.rpartition("]")[2] else ""
        prefix = (
            f"/{schema.strip('/')}" if schema not in ("", "http", "https") else ""
        )  # Airflow keeps a URI's path there
        return f"{scheme}://{address}{port}{slash}{path}{prefix}"

    @cached_property
    def session(self) -> requests.Session:
        """The HTTP session, which retries a read that fails."""
        session = requests.Session()
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
        return session

    def send(self, method: str, path: str, token: str | None = None, **options: Any) -> requests.Response:
        """Send one request. `path` is below the connection's address, or else a whole URL. Raises `Unreachable`."""

        def authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        verify = self.extra.get("verify", True)
        verify = {"true": True, "false": False}.get(str(verify).lower(), verify)
        options = {"timeout": float(self.extra.get("timeout", self.timeout)), "verify": verify, **options}
        if token:
            options["auth"] = authorise
        url, own = (self.base_url + path, "") if path.startswith("/") else (path, "the `token_url` of ")
        try:
            return self.session.request(method, url, allow_redirects=False, **options)
        except requests.RequestException as error:  # its text holds the URL, which may hold a key
            cause = next(text for kind, text in _CAUSES if isinstance(error, kind))
            raise Unreachable(f"cannot reach {own}`{self.conn_id}`: {cause}") from None
