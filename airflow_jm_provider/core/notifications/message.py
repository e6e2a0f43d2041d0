"""A message about deadlines, as it is stored in the conf of the run that sends it."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from airflow_jm_provider.core.status.records import Cycle

#: `warning` and `update` report a risk. The next three end it: in time, too late, or with no way to tell.
Kind = Literal["warning", "update", "clear", "late", "unwatched", "test"]
#: The kinds of cause that go away by themselves. Any other needs a person.
_DELAYS = ("slow", "late", "tight")


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True, defer_build=True)


class RootCause(_Stored):
    """What puts a deadline at risk. Its `id` stays the same while its cycle goes from slow to failed to rerun."""

    id: str
    kind: str
    dag_id: str
    reason: str
    owners: tuple[str, ...] = ()
    run_id: str | None = None
    #: Set where `airflow-jm repair` helps.
    repair: dict[str, Any] | None = None

    @property
    def needs_action(self) -> bool:
        return self.kind not in _DELAYS


class DeadlineRow(_Stored):
    """How one cycle stands against its deadline. Times are in the zone of its DAG."""

    dag_id: str
    fire_time: datetime
    business_date: str
    deadline: datetime
    #: When it will end, or when it did.
    estimate: datetime | None
    #: Where it cannot end until someone acts: when it would end if they acted now.
    estimate_if_mended: datetime | None = None
    state: str
    done: bool = False
    owners: tuple[str, ...] = ()
    #: The main one first. A message stores its causes once, and not with each deadline.
    causes: tuple[RootCause, ...] = Field((), exclude=True)

    @property
    def cycle(self) -> Cycle:
        """Its DAG's id and its fire time."""
        return self.dag_id, self.fire_time

    @property
    def is_threatened(self) -> bool:
        """Whether it is unfinished, and at risk or past its deadline."""
        return not self.done and self.state in ("atRisk", "missed")

    @property
    def has_finished_late(self) -> bool:
        return self.done and self.state == "missed"


class Message(_Stored):
    """What one destination is told about one DAG that is at fault."""

    kind: Kind
    #: Several where more than one cycle of that DAG is at fault.
    causes: tuple[RootCause, ...] = Field(min_length=1)
    deadlines: tuple[DeadlineRow, ...]

    @property
    def at_fault(self) -> str:
        return self.causes[0].dag_id

    @property
    def reports_risk(self) -> bool:
        return self.kind in ("warning", "update")


class Envelope(_Stored):
    """The conf of a run that sends a message. The messages to one destination are numbered in order."""

    destination: str
    number: int
    message: Message


def read_deadline_rows(report: Mapping[str, Any]) -> list[DeadlineRow]:
    """From the answer of the deadlines route, as it is given to someone who may read every DAG."""
    causes = {cause["id"]: RootCause.model_validate(cause) for cause in report["causes"]}

    def causes_of(row: Mapping[str, Any]) -> list[RootCause]:
        ids = [row["cause"]["id"], *row["causeIds"]] if row["cause"] else []
        return [causes[each] for each in dict.fromkeys(ids)]

    return [DeadlineRow.model_validate({**row, "causes": causes_of(row)}) for row in report["deadlines"]]


def sample_message(dag_id: str, now: datetime) -> Message:
    """A message for trying a destination out, which says that it is a test."""
    cause = RootCause(id="test", kind="slow", dag_id=dag_id, reason="Someone asked for this test. Nothing is wrong.")
    day = now.date().isoformat()
    row = DeadlineRow(dag_id=dag_id, fire_time=now, business_date=day, deadline=now, estimate=now, state="onTime")
    return Message(kind="test", causes=(cause,), deadlines=(row,))
