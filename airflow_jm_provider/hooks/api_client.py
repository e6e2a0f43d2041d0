"""Calls to an Airflow's public REST API, and to this provider's API inside it. It imports no Airflow."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import requests

from airflow_jm_provider.core.errors import Conflict, NotFound, Refused, Unavailable
from airflow_jm_provider.hooks.rest_client import LoginRefused, RestClient

_PAGE = 100
_PLANNING_TIMEOUT = 300


class WrongUrl(Unavailable):
    """Something answers, but not what was asked for. A proxy does so too, while the server behind it restarts."""


class ApiClient(RestClient):
    """Logs in with the connection's login and password. A password alone is used as a token."""

    _token: str | None = None

    def api(self, method: str, path: str, **options: Any) -> Any:
        return self._call(method, f"/api/v2/{path}", **options)

    def plugin(self, method: str, path: str, **options: Any) -> Any:
        return self._call(method, f"/jm/api/{path}", **{"timeout": _PLANNING_TIMEOUT, **options})

    def pages(
        self, path: str, key: str, body: dict[str, Any] | None = None, size: int = _PAGE, **params: Any
    ) -> Iterator[Any]:
        """Every item of a list, fetched as needed. The server may cut a page shorter than asked."""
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
        response = self.send(method, path, self._token or self._log_in(), **options)
        if _rejects_token(response):
            response = self.send(method, path, self._log_in(), **options)
            # A token that was issued just now can only be rejected through the server's own fault.
            if _rejects_token(response) and self._token == self.connection.password:
                raise LoginRefused(self.conn_id, response.status_code)
        status = response.status_code
        if _rejects_token(response) or status in (408, 429) or status >= 500 or 300 <= status < 400:
            raise Unavailable(f"`{self.conn_id}` answered HTTP {status}")
        if status == 204:
            return None
        body = self._json(response)
        if status >= 400:
            detail = str(body.get("detail", body) if isinstance(body, dict) else body)
            if detail == "Forbidden":
                detail = f"the user of `{self.conn_id}` may not {method} {path}; give it that permission"
            raise {404: NotFound, 409: Conflict}.get(status, Refused)(detail)
        return body

    def _log_in(self) -> str:
        login, token = self.connection.login, self.connection.password
        if login or not token:
            response = self.send("POST", "/auth/token", json={"username": login or "", "password": token or ""})
            status = response.status_code
            if status in (400, 401, 403):
                raise LoginRefused(self.conn_id, status)
            if status in (408, 429) or status >= 500:
                raise Unavailable(f"`{self.conn_id}` answered HTTP {status}")
            body = self._json(response) if 200 <= status < 300 else {}
            if not isinstance(body, dict) or not (token := body.get("access_token")):
                raise self._wrong_url(f"has no login (HTTP {status})")
        self._token = str(token)
        return self._token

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
