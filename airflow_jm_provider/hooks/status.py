"""Upstreams in any other scheduler that has an HTTP service for a run's status."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import requests

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.check import Question, Source, Upstream
from airflow_jm_provider.core.checks.verdict import Observation, Outcome, outcome_of
from airflow_jm_provider.core.cycles.variables import VARIABLE, Clock
from airflow_jm_provider.core.errors import JmError, Unavailable, suggest
from airflow_jm_provider.hooks.rest import LoginRefused, RestHook

if TYPE_CHECKING:
    from airflow_jm_provider.core.checks.documents import Documents

_MAX_REPLY = 1 << 20
_EXAMPLE = "/status/{projectId}/{name}?activity={activity}&date=${date}"


class StatusHook(RestHook, Source):
    """Answers a check by calling the connection's `url_template` once for each awaited cycle."""

    conn_name_attr = "conn_id"
    default_conn_name = "jm_status_default"
    conn_type = "jm_status"
    hook_name = "Status service (jm)"

    def __init__(self, conn_id: str = default_conn_name, documents: Documents | None = None) -> None:
        super().__init__(conn_id, timeout=10)
        self._documents = documents

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        extra = json.dumps({"url_template": _EXAMPLE, "status_field": "data.StatusAlias"})
        return {
            "hidden_fields": ["schema", "port"],
            "relabeling": {"host": "Base URL"},
            "placeholders": {"extra": extra},
        }

    def upstream(self, wait: Wait) -> Upstream | None:
        """Take the upstream's timing from its document, if the folder has one and the wait states no cron."""
        found = self._documents.upstream(wait.dag_id, search=True) if self._documents and not wait.cron else None
        return found and replace(found, tasks=None)

    def observe(self, question: Question) -> list[Observation]:
        """Return the state of each awaited cycle. A cycle for which the service fails counts as waiting."""
        observations: list[Observation] = []
        fault = None  # after a fault the other cycles are skipped, since each could take a whole time-out
        for fire in question.cycles:
            try:
                status = fault or self._status(self._path(question, fire))
            except Unavailable as error:
                status = fault = str(error)
            observations.append(question.answer(fire, Outcome.WAITING if fault else outcome_of(status), status))
        return observations

    def _path(self, question: Question, fire: datetime) -> str:
        wait, clock = question.wait, Clock.of(question.upstream.timing.schedule, fire)
        template = str(self.extra.get("url_template", ""))
        values = {
            "projectId": wait.project_id,
            "dagId": wait.dag_id,
            "name": wait.dag_id.removeprefix(f"{wait.project_id}."),
            "activity": wait.activity or wait.group or "",
            "businessTime": clock.business_time.isoformat(),
            "fireTime": clock.fire_time.isoformat(),
        }
        # Without these, the answer would be about another activity or another date.
        if (wait.part and "{activity}" not in template) or not re.search(r"\$\{|Time\}", template):
            raise JmError(f"`url_template` of `{self.conn_id}` must name the activity and the date, as in {_EXAMPLE}")

        def value(match: re.Match[str]) -> str:
            if match[2] is not None and match[2] not in values:
                raise JmError(
                    f"`url_template` of `{self.conn_id}` has an unknown {match[0]}{suggest(match[2], values)}"
                )
            return quote(clock.value(match[1]) if match[1] else str(values[str(match[2])]), safe="")

        return "/" + re.sub(rf"{VARIABLE.pattern}|\{{(\w*)\}}", value, template).lstrip("/")

    def _status(self, path: str) -> str:
        login, password = self.connection.login, self.connection.password
        options = {"auth": (login, password or "")} if login else {"token": password}
        with self.send("GET", path, stream=True, headers=self.extra.get("headers"), **options) as response:
            if response.status_code == 404:
                return "no run yet"
            if response.status_code == 401:
                raise LoginRefused(self.conn_id, response.status_code)
            if response.status_code != 200:
                raise Unavailable(f"`{self.conn_id}` answered HTTP {response.status_code}")
            field = str(self.extra.get("status_field", "StatusAlias"))
            try:
                body = b""
                for chunk in response.iter_content(_MAX_REPLY):
                    if len(body := body + chunk) > _MAX_REPLY:
                        raise Unavailable(f"the reply of `{self.conn_id}` is larger than 1 MB")
                value = json.loads(body)
                for part in field.split("."):
                    value = value[int(part) if isinstance(value, list) else part]
                return " ".join(value.split()).lower()[:80]
            except (requests.RequestException, ValueError, LookupError, TypeError, AttributeError, RecursionError):
                raise Unavailable(f"the reply of `{self.conn_id}` is not JSON with text at `{field}`") from None
