"""The states of a cycle."""

from __future__ import annotations

from typing import Literal, get_args

#: The gravest first.
State = Literal["failed", "missing", "blocked", "stale", "waiting", "running", "ok"]

STATES: tuple[State, ...] = get_args(State)
WRONG = STATES[:4]
