"""A backfill as it is stored.

The plan only ever gains steps at its end. The controller writes the progress, and people write the control.
"""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from airflow_jm_provider.core.backfill.plan import Plan
from airflow_jm_provider.core.backfill.progress import PENDING, Claim, Progress
from airflow_jm_provider.core.cycles.packing import pack, unpack
from airflow_jm_provider.core.errors import JmError

FORMAT = 2
HEADER, PROGRESS, CONTROL, LEASE = "jm.backfill", "jm.progress", "jm.control", "jm.lease"
#: In the controller task's own state store: why it gave up.
TROUBLE = "jm.trouble"
#: As `Control.attempt`: that of a record from format 1, whose task nobody has been checked for yet.
UNCHECKED = -1
_PLAN = "jm.plan.{}"
#: The stored key of `Progress.last_slot_taken_at`.
_LAST_SLOT_KEY = "crowded"
_PIECE = 60_000  # Airflow's own limit on a value is 64 KB


@dataclass
class Control:
    stop: Literal["soft", "kill"] | None = None
    #: The controller task's `max_tries` when it took the backfill on. A retry keeps it and a clear changes it.
    attempt: int | None = None
    #: Who did what and when: `action`, `user`, `time`.
    events: list[dict[str, str]] = field(default_factory=list)
    #: The user who started or resumed it last, if it runs on a user's rights.
    login: str | None = None
    #: Why its request, or the last clear of its task, was refused.
    refusal: str | None = None


def first_record(plan: Plan, name: str, control: Control) -> dict[str, Any]:
    progress = dump_progress(Progress([PENDING] * len(plan.steps)))
    return {**dump_plan(plan, name), PROGRESS: progress, CONTROL: asdict(control)}


def dump_plan(plan: Plan, name: str) -> dict[str, Any]:
    packed = pack(plan.dump())
    pieces = [packed[start : start + _PIECE] for start in range(0, len(packed), _PIECE)]
    header = {"format": FORMAT, "name": name, "request": plan.request.dump(), "dags": list(plan.parameters)}
    return {
        HEADER: {
            **header,
            "digest": f"{zlib.crc32(packed.encode()):08x}",
            "leftOut": plan.left_out,
            "pieces": len(pieces),
        },
        **{_PLAN.format(n): piece for n, piece in enumerate(pieces)},
    }


def read_plan(get: Callable[[str], Any]) -> Plan:
    header = get(HEADER)
    if header["format"] > FORMAT:
        raise JmError(f"this backfill was stored in format {header['format']}; upgrade airflow-jm-provider to read it")
    return Plan.restore(unpack("".join(get(_PLAN.format(n)) for n in range(header["pieces"]))))


def dump_progress(progress: Progress) -> dict[str, Any]:
    """What a list of backfills shows is kept readable; the rest is packed."""
    details = {**vars(progress), "states": "".join(progress.states)}
    details[_LAST_SLOT_KEY] = details.pop("last_slot_taken_at")
    return {"outcome": progress.outcome, "endedAt": progress.ended_at, "counts": progress.counts, "all": pack(details)}


def read_progress(value: dict[str, Any]) -> Progress:
    data = unpack(value["all"])
    data["last_slot_taken_at"] = data.pop(_LAST_SLOT_KEY)
    by_step = {key: {int(index): item for index, item in data[key].items()} for key in ("claims", "failures", "holds")}
    by_step["claims"] = {index: Claim(*claim) for index, claim in by_step["claims"].items()}
    return Progress(**{**data, **by_step, "states": list(data["states"])})


class Task(NamedTuple):
    """A controller task instance."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int = -1

    @property
    def backfill_id(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:10]
