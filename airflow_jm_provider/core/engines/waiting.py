"""Waiting for a turn in a warehouse."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from random import uniform
from typing import TypeVar

#: A shorter wait is not worth a line in the log.
_SILENT_SECONDS = 0.4

Result = TypeVar("Result")


class Busy(Exception):
    """Someone else is in the way, and the work can be tried again. The message says who."""


def attempts(waiting_for: str, patience: int) -> Iterator[None]:
    """Yields once for each attempt, and raises `TimeoutError` after `patience` seconds.

    The pauses between attempts grow as the wait goes on, up to a limit that grows with `patience`.
    """
    started = time.monotonic()
    while (waited := time.monotonic() - started) < patience:
        yield
        time.sleep(uniform(0.5, 1) * min(0.02 + waited / 5, patience / 1200))
    raise TimeoutError(f"gave up after waiting {patience} s for {waiting_for}")


def retry_while_busy(
    work: Callable[[], Result], is_busy: Callable[[Exception], bool], log: Callable[[str], object], patience: int
) -> Result:
    """Repeats the work while it raises `Busy`, or an error that `is_busy` accepts, and logs who is in the way."""
    last_logged, started = "", time.monotonic()
    for _ in attempts("its turn in the warehouse", patience):
        try:
            return work()
        except Exception as error:
            if not isinstance(error, Busy) and not is_busy(error):
                raise
            if last_logged != str(error) and time.monotonic() - started > _SILENT_SECONDS:
                log(f"Waiting for {error if isinstance(error, Busy) else f'another session ({error})'}")
                last_logged = str(error)
    raise AssertionError
