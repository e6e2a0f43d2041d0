"""Calls a user's function many times during a parse, and stops it if it reaches outside or takes too long."""

from __future__ import annotations

import io
import logging
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from types import FrameType
from typing import Any

from airflow_jm_provider.core.errors import JmError

#: The CPU seconds allowed to one function, and to all the functions of one file.
_EACH, _ALL = 6, 15
#: Watching slows a call severalfold, so only the first ones are watched.
_WATCHED = 16
_OUTSIDE = (
    *("socket", "ssl", "subprocess", "random", "requests", "httpx", "sqlalchemy", "airflow.models"),
    *(f"airflow.sdk.{name}" for name in ("definitions.variable", "definitions.connection", "execution_time.comms")),
)
_WAITS = {"sleep", "system", "connect", "_connect"}
_CLOCKS = {"now", "utcnow", "today"}

_spent: defaultdict[str, float] = defaultdict(float)


class _Stopped(BaseException):
    """Not an `Exception`, so that the function's own `except Exception` cannot swallow it."""


@contextmanager
def guarded(file: str, may_read_clock: bool = False) -> Iterator[Callable[..., Any]]:
    """Yields `call(function, *arguments)`. Any failure leaves as a `JmError` that says what the function does."""
    started, calls, logs = time.process_time(), 0, logging.root.manager.disable
    deadline = started + min(_EACH, _ALL - _spent[file])

    def watch(frame: FrameType, event: str, called: Any) -> None:
        module, name = frame.f_globals.get("__name__") or "", called.__name__ if event == "c_call" else ""
        if name in _WAITS or (event == "call" and any(f"{module}.".startswith(f"{each}.") for each in _OUTSIDE)):
            _stop(frame, "reads something outside the DAG file")
        elif name in _CLOCKS and not may_read_clock and not module.startswith("dateutil"):
            _stop(frame, "reads the clock")

    def call(function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        nonlocal calls
        if time.process_time() > deadline:
            raise _Stopped("is too slow to be tried on every date")
        calls, earlier = calls + 1, sys.getprofile()
        sys.setprofile(watch if calls <= _WATCHED else earlier)
        try:
            return function(*arguments, **named)
        finally:
            sys.setprofile(earlier)

    logging.disable()
    try:
        with redirect_stdout(io.StringIO()):
            yield call
    except (_Stopped, JmError) as stop:
        raise JmError(str(stop)) from None
    except (Exception, SystemExit) as error:  # its text may hold a secret, or differ at each parse
        raise JmError(f"fails outside a run, with {type(error).__name__}") from None
    finally:
        logging.disable(logs)
        _spent[file] += time.process_time() - started


def _stop(frame: FrameType | None, why: str) -> None:
    """Stop the function, unless it is importing a module. An import may do such things once."""
    while frame and frame.f_globals is not globals():
        if frame.f_code.co_name == "<module>":
            return
        frame = frame.f_back
    raise _Stopped(why)
