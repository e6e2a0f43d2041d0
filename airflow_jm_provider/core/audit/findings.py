"""What an audit reports."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

Kind = Literal[
    "never-meets",
    "zones-differ",
    "sometimes-misses",
    "missing-dag",
    "missing-task",
    "paused-upstream",
    "short-timeout",
    "waits-after-failure",
    "pool-full",
    "loop",
]


class Finding(NamedTuple):
    """One mistake that an audit found in a DAG."""

    dag_id: str
    task: str | None
    kind: Kind
    message: str
    #: A run would wait for something that never comes, though nothing has failed.
    hangs: bool

    def describe(self) -> dict[str, Any]:
        """Return it as the API's JSON."""
        return {
            "dagId": self.dag_id,
            "taskId": self.task,
            "kind": self.kind,
            "message": self.message,
            "hangs": self.hangs,
        }


class Replacement(NamedTuple):
    """The code of a checker that replaces a DAG's sensors. It is `equivalent` if nothing would behave differently."""

    dag_id: str
    #: Python code, whose comments say what would behave differently.
    code: str
    equivalent: bool

    def describe(self) -> dict[str, Any]:
        """Return it as the API's JSON."""
        return {"dagId": self.dag_id, "code": self.code, "equivalent": self.equivalent}
