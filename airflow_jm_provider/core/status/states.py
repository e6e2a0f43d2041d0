"""The states of a cycle."""

from __future__ import annotations

from typing import Literal, get_args

#: The states, from the worst to the best.
State = Literal["failed", "missing", "blocked", "stale", "waiting", "running", "ok"]

STATES: tuple[State, ...] = get_args(State)
WRONG = STATES[:4]
