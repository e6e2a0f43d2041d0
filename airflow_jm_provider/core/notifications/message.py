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
    #: Set where the DAG is not loaded because this file is broken.
    file: str | None = None

    @property
    def at_fault(self) -> str:
        """What a message is about. One broken file is one fault, however many DAGs it stops."""
        return self.file or self.dag_id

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
    #: The records of a table before it could not be read, so it may be stale although it looks well.
    is_unverified: bool = Field(False, exclude=True)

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
    """What one destination is told about one DAG or file that is at fault."""

    kind: Kind
    #: Several where more than one cycle of that DAG is at fault.
    causes: tuple[RootCause, ...] = Field(min_length=1)
    deadlines: tuple[DeadlineRow, ...]

    @property
    def at_fault(self) -> str:
        return self.causes[0].at_fault

    @property
    def reports_risk(self) -> bool:
        return self.kind in ("warning", "update")


class Envelope(_Stored):
    """The conf of a run that sends a message. The messages to one destination are numbered in order."""

    destination: str
    number: int
    message: Message


def read_deadline_rows(report: Mapping[str, Any], broken_files: Mapping[str, str]) -> list[DeadlineRow]:
    """From the answer of `all_deadlines`.

    :param broken_files: By the id of each DAG that is not loaded, the file at fault.
    """
    causes = {cause["id"]: _read_cause(cause, broken_files) for cause in report["causes"]}

    def read(row: Mapping[str, Any]) -> DeadlineRow:
        ids = [row["cause"]["id"], *row["causeIds"]] if row["cause"] else []
        own = {causes[each].id: causes[each] for each in ids}
        is_unverified = row["dagId"] in report["unverified"]
        return DeadlineRow.model_validate({**row, "causes": list(own.values()), "isUnverified": is_unverified})

    return list(map(read, report["deadlines"]))


def _read_cause(cause: Mapping[str, Any], broken_files: Mapping[str, str]) -> RootCause:
    if cause["kind"] == "broken" and (file := broken_files.get(cause["dagId"])):
        reason = f"`{file}` is broken, so the DAGs that need it are not loaded. `airflow-jm status` shows its error."
        cause = {**cause, "id": f"{file}@broken", "file": file, "reason": reason, "owners": ()}
    return RootCause.model_validate(cause)


def sample_message(dag_id: str, now: datetime) -> Message:
    """A message for trying a destination out, which says that it is a test."""
    cause = RootCause(id="test", kind="slow", dag_id=dag_id, reason="Someone asked for this test. Nothing is wrong.")
    day = now.date().isoformat()
    row = DeadlineRow(dag_id=dag_id, fire_time=now, business_date=day, deadline=now, estimate=now, state="onTime")
    return Message(kind="test", causes=(cause,), deadlines=(row,))
