"""The stored record of a backfill: a few JSON values, each under its own key.

The plan only ever gains steps at its end. Only the controller writes the progress, and only people's actions write the
control, so neither overwrites the other.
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
#: The key under which the controller task says why it gave up. It lies in that task's own state store.
TROUBLE = "jm.trouble"
#: The `Control.attempt` of a record from format 1. The rights of whoever started it have yet to be checked.
UNCHECKED = -1
_PLAN_KEY = "jm.plan.{}"
#: The stored key of `Progress.last_slot_taken_at`.
_LAST_SLOT_KEY = "crowded"
_PIECE_LENGTH = 60_000  # Airflow's own limit on a value is 64 KB


@dataclass
class Control:
    """What people have asked of a backfill, and on whose rights it runs."""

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
    """The values of a new record, by key. All its steps are pending."""
    progress = dump_progress(Progress([PENDING] * len(plan.steps)))
    return {**dump_plan(plan, name), PROGRESS: progress, CONTROL: asdict(control)}


def dump_plan(plan: Plan, name: str) -> dict[str, Any]:
    """The values that hold a plan: the header, and the packed plan in pieces."""
    packed = pack(plan.dump())
    pieces = [packed[start : start + _PIECE_LENGTH] for start in range(0, len(packed), _PIECE_LENGTH)]
    header = {"format": FORMAT, "name": name, "request": plan.request.dump(), "dags": list(plan.parameters)}
    return {
        HEADER: {
            **header,
            "digest": f"{zlib.crc32(packed.encode()):08x}",
            "leftOut": plan.left_out,
            "pieces": len(pieces),
        },
        **{_PLAN_KEY.format(n): piece for n, piece in enumerate(pieces)},
    }


def read_plan(get: Callable[[str], Any]) -> Plan:
    """Read a record's plan. `get` returns the record's value for a key."""
    header = get(HEADER)
    if header["format"] > FORMAT:
        raise JmError(f"this backfill was stored in format {header['format']}; upgrade airflow-jm-provider to read it")
    return Plan.restore(unpack("".join(get(_PLAN_KEY.format(n)) for n in range(header["pieces"]))))


def dump_progress(progress: Progress) -> dict[str, Any]:
    """The value that holds the progress. What a list of backfills shows stays readable, and the rest is packed."""
    details = {**vars(progress), "states": "".join(progress.states)}
    details[_LAST_SLOT_KEY] = details.pop("last_slot_taken_at")
    return {"outcome": progress.outcome, "endedAt": progress.ended_at, "counts": progress.counts, "all": pack(details)}


def read_progress(value: dict[str, Any]) -> Progress:
    """Read what `dump_progress` wrote, in this release or an earlier one."""
    data = unpack(value["all"])
    data["last_slot_taken_at"] = data.pop(_LAST_SLOT_KEY)
    by_step = {key: {int(index): item for index, item in data[key].items()} for key in ("claims", "failures", "holds")}
    by_step["claims"] = {index: Claim(*claim) for index, claim in by_step["claims"].items()}
    return Progress(**{**data, **by_step, "states": list(data["states"])})


class Task(NamedTuple):
    """Identifies the task instance of the `BackfillOperator` that controls a backfill."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int = -1

    @property
    def backfill_id(self) -> str:
        """The id that users see. It stays the same when the task is retried or cleared."""
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:10]
