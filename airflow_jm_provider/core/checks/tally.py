"""Reads the tally that a waiting checker keeps in its task state store: how often it has checked, and for what."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

TALLY_KEY = "jm.checker"
_PAUSES_EVERY = timedelta(minutes=5)


def checks_made(tally: Mapping[str, Any], attempt: int, now: datetime) -> int:
    """Return how many checks the checker has used up.

    `attempt` is the task's `max_tries`. A retry keeps it, so the count goes on. A clear changes it, so the count
    restarts.
    """
    if tally.get("attempt") != attempt:
        return 0
    # While the checker is deferred nothing updates the tally, so checks are counted from the time that has passed. The
    # last check is always left for the task.
    elapsed = (now - datetime.fromisoformat(tally["checkedAt"])).total_seconds() if tally["deferred"] else 0
    return int(min(tally["checks"] + elapsed // tally["interval"], tally["times"] - 1))


def needs_pause_check(tally: Mapping[str, Any], attempt: int, now: datetime) -> bool:
    """Return whether this check should ask which upstreams are paused.

    Asking doubles the calls and changes only the log's wording, so it is done every few minutes while none is paused.
    """
    seen = tally.get("attempt") == attempt and tally["nonePausedAt"]
    return not seen or now - datetime.fromisoformat(seen) >= _PAUSES_EVERY
