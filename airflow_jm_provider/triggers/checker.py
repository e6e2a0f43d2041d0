"""The trigger of a deferred checker. It counts checks and watches for a change; only the task gives a verdict."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator
from functools import cache
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_jm_provider.core.checks.check import Source
from airflow_jm_provider.hooks.sources import open_source

#: Counts miss two runs that swap states, so the task looks for itself at least this often.
LONGEST_SLEEP = 30 * 60

#: A connection (None for this Airflow), a DAG and an activity.
Probe = tuple[str | None, str, str | None]

_polls: dict[tuple[Probe, int], asyncio.Task[int | None]] = {}
_source = cache(open_source)


class CheckerTrigger(BaseTrigger):
    """
    :param probes: Each probe, followed by its count just before the task's last check (None if it has none).
    :param checks: How many checks were made so far.
    :param checked_at: When the last one was, in seconds since the epoch.
    """

    def __init__(
        self, probes: list[list[Any]], checks: int, times: int, interval: int, checked_at: float, shortest_pause: float
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.probes, self.checks, self.times, self.interval = probes, checks, times, interval
        self.checked_at, self.shortest_pause = checked_at, shortest_pause

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("probes", "checks", "times", "interval", "checked_at", "shortest_pause")
        return f"{__name__}.{type(self).__name__}", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        earliest = time.monotonic() + self.shortest_pause
        checks, tick = self.checks, self.checked_at + self.interval / 2
        while True:
            # On whole multiples of the interval, so that all checkers ask at one moment and share the answer.
            tick = (math.floor(max(tick, time.time()) / self.interval) + 1) * self.interval
            await asyncio.sleep(tick - time.time())
            overdue = tick + self.interval > self.checked_at + LONGEST_SLEEP
            if checks + 1 >= self.times or overdue or await self._changed(int(tick)):
                break
            checks += 1
        await asyncio.sleep(earliest - time.monotonic())
        yield TriggerEvent({"checks": checks})

    async def _changed(self, tick: int) -> bool:
        for conn_id, dag_id, activity, before in self.probes:
            if before is None or await _shared_poll((conn_id, dag_id, activity), tick) not in (None, before):
                return True
        return False


async def _shared_poll(probe: Probe, tick: int) -> int | None:
    if (poll := _polls.get((probe, tick))) is None:
        for key in [key for key, old in _polls.items() if old.done() and key[1] < tick - 60]:
            del _polls[key]
        poll = _polls[probe, tick] = asyncio.create_task(asyncio.to_thread(_poll, probe))
    return await asyncio.shield(poll)


def _poll(probe: Probe) -> int | None:
    try:
        source: Source = _source(probe[0])
        return source.signal(probe[1], probe[2])
    except Exception:  # a poll that fails is a check that waits
        _source.cache_clear()
        return None
