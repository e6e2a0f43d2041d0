"""Calls to an Airflow's public REST API, and to this provider's API inside it. It imports no Airflow."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import requests

from airflow_jm_provider.core.errors import Conflict, JmError, NotFound, Refused, Unavailable
from airflow_jm_provider.hooks.rest_client import LoginRefused, RestClient
from airflow_jm_provider.hooks.tokens import Way, called_token, token_request

_PAGE = 100
_PLANNING_TIMEOUT = 300


class WrongUrl(Unavailable):
    """A server answers, but it is not Airflow's API. A proxy also answers like that while Airflow restarts."""


class ApiClient(RestClient):
    """Calls Airflow's APIs with a token, and logs in again whenever that token may have expired."""

    _token: str | None = None

    @cached_property
    def way(self) -> Way:
        """How this connection gets its token."""
        return Way.of(self)

    def api(self, method: str, path: str, **options: Any) -> Any:
        """Call Airflow's public REST API at a path below `/api/v2/`, and return the JSON of its answer."""
        return self._call(method, f"/api/v2/{path}", **options)

    def plugin(self, method: str, path: str, **options: Any) -> Any:
        """Call this provider's API at a path below `/jm/api/`, and return the JSON of its answer."""
        return self._call(method, f"/jm/api/{path}", **{"timeout": _PLANNING_TIMEOUT, **options})

    def pages(
        self, path: str, key: str, body: dict[str, Any] | None = None, size: int = _PAGE, **params: Any
    ) -> Iterator[Any]:
        """Yield every item of a paged list, fetching each page when it is needed. The server may send shorter pages."""
        offset = 0
        while True:
            if body is None:
                page = self.api("GET", path, params={**params, "limit": size, "offset": offset})
            else:
                page = self.api("POST", path, json={**body, "page_limit": size, "page_offset": offset})
            yield from page[key]
            offset, size = offset + len(page[key]), _PAGE
            if not page[key] or offset >= page["total_entries"]:
                return

    def _call(self, method: str, path: str, **options: Any) -> Any:
        earlier = self._token
        response = self.send(method, path, earlier or self._log_in(), **options)
        # Keycloak answers 403 both to an expired token and to a missing right. A new token tells which it is.
        if _rejects_token(response) or (earlier and response.status_code == 403 and self.way is not Way.FIXED):
            response = self.send(method, path, self._log_in(), **options)
        status = response.status_code
        # If Airflow rejects a token that it has just issued, the fault is Airflow's, and the call is worth repeating.
        if _rejects_token(response) and self.way not in (Way.PASSWORD, Way.CLIENT):
            raise LoginRefused(self.conn_id, status, "token")
        if _rejects_token(response) or status in (408, 429) or status >= 500 or 300 <= status < 400:
            raise Unavailable(f"`{self.conn_id}` answered HTTP {status}")
        try:
            return self._answer(response)
        except Refused as error:
            lacks = f"the user of `{self.conn_id}` may not {method} {path}; give it that permission"
            doubt = ", unless its fixed token has expired" if status == 403 and self.way is Way.FIXED else ""
            raise type(error)(f"{lacks if str(error) == 'Forbidden' else error}{doubt}") from None

    def _answer(self, response: Any) -> Any:
        if response.status_code == 204:
            return None
        body = self._json(response)
        if response.status_code >= 400:
            detail = str(body.get("detail", body) if isinstance(body, dict) else body)
            raise {404: NotFound, 409: Conflict}.get(response.status_code, Refused)(detail)
        return body

    def _log_in(self) -> str:
        if self.way is Way.FIXED:
            token = str(self.connection.password)
        else:
            token = called_token() if self.way is Way.CALLABLE else self._issued_token()
        self._token = token.strip().removeprefix("Bearer ")
        if not re.fullmatch(r"[!-~]+", self._token):  # the HTTP library would print such a token in its error
            raise JmError(f"the token of `{self.conn_id}` holds a space or a character that no token has; replace it")
        return self._token

    def _issued_token(self) -> str:
        response = self.send("POST", **token_request(self, self.way))
        status = response.status_code
        if status in (400, 401, 403) or (status == 422 and self.way is Way.CLIENT):
            raise LoginRefused(self.conn_id, status, "user or password" if self.way is Way.PASSWORD else "client")
        if status in (408, 429) or status >= 500:
            raise Unavailable(f"`{self.conn_id}` answered HTTP {status}")
        with suppress(ValueError, LookupError, TypeError):
            if 200 <= status < 300 and (token := response.json()["access_token"]):
                return str(token)
        if self.way is Way.PROVIDER:
            raise Unavailable(f"the `token_url` of `{self.conn_id}` gave no token (HTTP {status}); check that URL")
        more = "; if its auth manager has no login, see `airflow-jm connect --help`"
        raise self._wrong_url(f"has no login (HTTP {status})", more)

    def _json(self, response: requests.Response) -> Any:
        try:
            return response.json()
        except ValueError:  # Airflow answers any unknown path with its own page
            plugin = ", and that the API server has airflow-jm-provider" if "/jm/api/" in response.url else ""
            raise self._wrong_url("did not answer with JSON", plugin) from None

    def _wrong_url(self, symptom: str, more: str = "") -> WrongUrl:
        url = re.sub(r"//.*@", "//", self.base_url)
        return WrongUrl(
            f"`{self.conn_id}` {symptom} at {url}; check that URL, which must end in Airflow's path prefix "
            f"if it has one{more}"
        )


def _rejects_token(response: requests.Response) -> bool:
    return response.status_code == 401 or (response.status_code == 403 and "JWT" in response.text)
