"""The calls that a backfill's controller makes to the API server.

Airflow may start a second controller while the first is still alive. So each call that writes carries the lease, and
the API server checks the lease in the same transaction as the write.
"""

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
    """Reads and changes one backfill. A call raises `Superseded` once another controller has taken the lease."""

    def __init__(self, conn_id: str, task: Task) -> None:
        super().__init__(conn_id)
        self._path, self._lease = f"controllers/{task.backfill_id}", ""
        self._hidden_names: set[str] = set()

    def for_log(self, text: str) -> str:
        """Remove the names of the DAGs that the readers of the task's log may not see."""
        return redact_names(text, self._hidden_names)

    def take(self) -> Mapping[str, Any]:
        """Take the lease from whichever controller held it, and return the backfill's record."""
        answer = self.plugin("POST", f"{self._path}/lease")
        self._lease, self._hidden_names = answer["lease"], set(answer["unnamed"])
        return dict(answer["record"])

    def stop_request(self) -> str | None:
        """Whether someone has asked to stop the backfill: "soft", "kill" or None."""
        stop: str | None = self._ask("GET", "stop")
        return stop

    def save(self, progress: dict[str, Any]) -> None:
        """Store the progress in the backfill's record."""
        self._ask("PUT", "progress", json=progress)

    def extend(self) -> None:
        """Have the API server add steps for the cycles that have read old data since the plan was made."""
        self._ask("POST", "latecomers")

    def ending(self, index: int, claim: Claim) -> Ending:
        """Ask how the run of a step has ended."""
        return Ending(*self._ask("POST", f"steps/{index}/ending", json=claim))

    def batch(self, index: int, size: int) -> Claim | None:
        """Ask for a batch of up to `size` cycles that starts at this step. None if the step must run alone."""
        claim = self._ask("GET", f"steps/{index}/batch", params={"size": size})
        return Claim(*claim) if claim else None

    def claim(self, index: int) -> Claim | str:
        """Ask for the run of a step that another DAG sets off. A text is the id of a run to wait for first."""
        found = self._ask("GET", f"steps/{index}/claim")
        return found if isinstance(found, str) else Claim(*found)

    def act(self, index: int, claim: Claim) -> Act:
        """Create or clear the run of a step, and return what was done."""
        act: Act = self._ask("POST", f"steps/{index}/act", json=claim)
        return act

    def kill(self, index: int, run_id: str) -> None:
        """Fail the step's run, which stops its tasks."""
        self._ask("POST", f"steps/{index}/kill", params={"run": run_id})

    def is_awaited(self, index: int) -> bool:
        """Whether the runs that fill the DAG's slots are all waiting for this step."""
        return bool(self._ask("GET", f"steps/{index}/awaited"))

    def make_up(self, dag_id: str, since: str) -> tuple[list[str], bool]:
        """Create the scheduled runs that the backfill displaced. Returns their ids, and whether more remain."""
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
