"""What a waiting checker keeps in its task state store: its count, and what it awaits."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

TALLY_KEY = "jm.checker"
_PAUSES_EVERY = timedelta(minutes=5)


def checks_made(tally: Mapping[str, Any], attempt: int, now: datetime) -> int:
    """A retry keeps the task's `max_tries`, which is the attempt, and a clear changes it and so starts again."""
    if tally.get("attempt") != attempt:
        return 0
    # A trigger counts without writing. The last check is always the task's.
    elapsed = (now - datetime.fromisoformat(tally["checkedAt"])).total_seconds() if tally["deferred"] else 0
    return int(min(tally["checks"] + elapsed // tally["interval"], tally["times"] - 1))


def pauses_are_due(tally: Mapping[str, Any], attempt: int, now: datetime) -> bool:
    """Asking whether upstreams are paused doubles a check's calls, and changes only the wording of its log."""
    seen = tally.get("attempt") == attempt and tally["nonePausedAt"]
    return not seen or now - datetime.fromisoformat(seen) >= _PAUSES_EVERY
