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
    dag_id: str
    task: str | None
    kind: Kind
    message: str
    #: A run would wait for something that never comes, though nothing has failed.
    hangs: bool

    def describe(self) -> dict[str, Any]:
        return {
            "dagId": self.dag_id,
            "taskId": self.task,
            "kind": self.kind,
            "message": self.message,
            "hangs": self.hangs,
        }


class Replacement(NamedTuple):
    dag_id: str
    #: Python, with what differs in its comments.
    code: str
    equivalent: bool

    def describe(self) -> dict[str, Any]:
        return {"dagId": self.dag_id, "code": self.code, "equivalent": self.equivalent}
