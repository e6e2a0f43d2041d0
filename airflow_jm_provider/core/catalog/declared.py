"""What a Python DAG's tasks say about other DAGs. It is noted at every parse, so this module imports little."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from airflow_jm_provider.core.cycles.pairing import Pairing

#: The attribute under which a task's declarations appear in the serialised DAG.
FIELD = "jm_links"


@dataclass(frozen=True)
class Declared:
    """One task's link to another DAG or to an asset.

    The kind "sensor" is an ExternalTaskSensor. The kind "wait" is a CheckerSensor, or any other sensor that pokes.
    """

    kind: Literal["sensor", "marker", "trigger", "asset", "wait"]
    task: str
    #: The other DAG. None if it is only known at run time.
    dag_id: str | None = None
    #: The tasks, or the task group, that it names in the other DAG.
    tasks: Sequence[str] = ()
    group: str | None = None
    #: The text of a `Pairing`, and the reason if there is none or it does not cover every date.
    dates: str = ""
    why: str = ""
    #: `name:`, `uri:` or `alias:`, followed by that value.
    asset: str = ""
    #: The asset is an alias, so the task may succeed without updating anything.
    optional: bool = False
    #: For a sensor: the states that it accepts, skips on and fails on, its times in seconds, and how it waits.
    allowed: Sequence[str] = ("success",)
    skipped: Sequence[str] = ()
    failed: Sequence[str] = ()
    timeout: float = 0
    interval: float = 0
    pokes: bool = False
    deferrable: bool = False
    soft_fail: bool = False
    #: For a trigger: whether it waits for the run, gives it a conf, and fails if the run already exists.
    waits: bool = False
    conf: bool = False
    once: bool = False
    #: It is a mapped task.
    many: bool = False

    @cached_property
    def pairing(self) -> Pairing | None:
        return Pairing(self.dates) if self.dates else None


def dump(declarations: Iterable[Declared]) -> str:
    """Write declarations as one string. As a list, Airflow would sort them when it looks for a change."""
    return json.dumps([{name: value for name, value in vars(each).items() if value} for each in declarations])


def restore(text: str | None) -> list[Declared]:
    """Read back the declarations that `dump` wrote."""
    return [Declared(**data) for data in json.loads(text or "[]")]


class Traits(NamedTuple):
    """What an audit needs to know of any task."""

    pool: str = "default_pool"
    slots: int = 1
    #: It takes no time.
    empty: bool = False
    #: It may skip the tasks behind it.
    branches: bool = False


class Unresolved(NamedTuple):
    """A link that `status` and plans cannot follow."""

    dag_id: str
    #: One of the values of `Wait.kind`, or "timetable".
    kind: str
    #: The name of the task, the asset or the timetable.
    name: str
    #: The DAG at the other end. None if it may be any, and empty if there is none.
    other: str | None
    why: str

    @property
    def ends(self) -> tuple[str | None, str | None]:
        """The DAG ids of the upstream and the downstream."""
        return (self.dag_id, self.other) if self.kind in ("trigger", "marker") else (self.other, self.dag_id)

    def __str__(self) -> str:
        other = f" {'to' if self.ends[0] == self.dag_id else 'from'} `{self.other}`" if self.other else ""
        lead = f"The link{other}" if self.other else "A link"
        if self.kind == "timetable":
            return f"`{self.dag_id}` has no cycles, since {self.why} (`{self.name}`)."
        return f"{lead} by the {self.kind} `{self.name}` of `{self.dag_id}` cannot be followed, since {self.why}."

    def describe(self) -> dict[str, Any]:
        """Return it as the API's JSON."""
        task = None if self.kind in ("asset", "timetable") else self.name
        return {"dagId": self.dag_id, "taskId": task, "kind": self.kind, "message": str(self)}
