"""A backfill's controller, as it calls the API server. There each write checks the lease in its own transaction."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from airflow_jm_provider.core.backfill.controller import Interrupted, Superseded
from airflow_jm_provider.core.backfill.progress import Claim
from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.core.backfill.steps import Act, Ending
from airflow_jm_provider.core.errors import Conflict, redact_names
from airflow_jm_provider.hooks.rest import LoginRefused
from airflow_jm_provider.hooks.runs import RunsHook


class ControllerHook(RunsHook):
    def __init__(self, conn_id: str, task: Task) -> None:
        super().__init__(conn_id)
        self._path, self._lease = f"controllers/{task.backfill_id}", ""
        self._unnamed: set[str] = set()

    def for_log(self, text: str) -> str:
        return redact_names(text, self._unnamed)

    def take(self) -> Mapping[str, Any]:
        answer = self.plugin("POST", f"{self._path}/lease")
        self._lease, self._unnamed = answer["lease"], set(answer["unnamed"])
        return dict(answer["record"])

    def stop_request(self) -> str | None:
        stop: str | None = self._ask("GET", "stop")
        return stop

    def save(self, progress: dict[str, Any]) -> None:
        self._ask("PUT", "progress", json=progress)

    def extend(self) -> None:
        self._ask("POST", "latecomers")

    def ending(self, index: int, claim: Claim) -> Ending:
        return Ending(*self._ask("POST", f"steps/{index}/ending", json=claim))

    def batch(self, index: int, size: int) -> Claim | None:
        claim = self._ask("GET", f"steps/{index}/batch", params={"size": size})
        return Claim(*claim) if claim else None

    def claim(self, index: int) -> Claim | str:
        found = self._ask("GET", f"steps/{index}/claim")
        return found if isinstance(found, str) else Claim(*found)

    def act(self, index: int, claim: Claim) -> Act:
        act: Act = self._ask("POST", f"steps/{index}/act", json=claim)
        return act

    def kill(self, index: int, run_id: str) -> None:
        self._ask("POST", f"steps/{index}/kill", params={"run": run_id})

    def is_awaited(self, index: int) -> bool:
        return bool(self._ask("GET", f"steps/{index}/awaited"))

    def make_up(self, dag_id: str, since: str) -> tuple[list[str], bool]:
        made, backlog = self._ask("POST", "firings", params={"dag": dag_id, "since": since})
        return made, backlog

    def _ask(self, method: str, path: str, **options: Any) -> Any:
        try:
            return self.plugin(method, f"{self._path}/{path}", headers={"X-JM-Lease": self._lease}, **options)
        except Conflict:
            raise Superseded from None

    def _call(self, method: str, path: str, **options: Any) -> Any:
        try:
            return super()._call(method, path, **options)
        except LoginRefused as error:
            raise Interrupted(str(error)) from None
