"""The trigger of a deferred checker. It counts checks and watches for a change; only the task gives a verdict."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_jm_provider.core.checks.check import Source
from airflow_jm_provider.core.errors import Refused, Unavailable
from airflow_jm_provider.hooks.sources import open_source
from airflow_jm_provider.triggers.polls import shared

T = TypeVar("T")

#: No poll shows that a pipeline was paused or edited, so the task looks for itself at least this often.
LONGEST_SLEEP = 30 * 60

_sources: dict[str | None, Source] = {}


class CheckerTrigger(BaseTrigger):
    """
    :param probes: A connection (None for this Airflow), a DAG, and how many runs it had just before the task's last
        check. With None, the task is woken for every check.
    :param checks: How many checks were made so far.
    :param checked_at: When the last one was, in seconds since the epoch.
    :param watches: A connection, a DAG, an activity or None, whether it was ready, and the runs in which it was so.
    :param files: The task's own DAG file, by which a triggerer that sees no DAG folder knows it, and its upstreams'.
    """

    def __init__(
        self,
        probes: list[list[Any]],
        checks: int,
        times: int,
        interval: int,
        checked_at: float,
        shortest_pause: float,
        watches: Sequence[list[Any]] = (),
        files: Sequence[str] = (),
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.probes, self.watches, self.files = probes, list(watches), list(files)
        self.checks, self.times, self.interval = checks, times, interval
        self.checked_at, self.shortest_pause = checked_at, shortest_pause

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("probes", "checks", "times", "interval", "checked_at", "shortest_pause", "watches", "files")
        return f"{__name__}.{type(self).__name__}", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        earliest = time.monotonic() + self.shortest_pause
        checks, tick = self.checks, self.checked_at + self.interval / 2
        polls: dict[int, asyncio.Task[bool]] = {}
        try:
            while True:
                # On whole multiples of the interval, so that all checkers ask at one moment and share the answer.
                tick = (math.floor(max(tick, time.time()) / self.interval) + 1) * self.interval
                if await _any_true(polls, until=tick):
                    checks = max(self.checks, checks - 1)  # the task repeats the check that saw the change
                    break
                overdue = tick + self.interval > self.checked_at + LONGEST_SLEEP
                if checks + 1 >= self.times or overdue or any(probe[-1] is None for probe in self.probes):
                    break
                checks += 1
                # A poll that still hangs is not asked again, and keeps none of the others back.
                polls |= {n: asyncio.create_task(poll()) for n, poll in enumerate(self._polls()) if n not in polls}
        finally:
            for task in polls.values():
                task.cancel()
        await asyncio.sleep(earliest - time.monotonic())
        yield TriggerEvent({"checks": checks})

    def _polls(self) -> list[Callable[[], Any]]:
        return [
            *(partial(_count_changed, probe[0], probe[1], probe[-1]) for probe in self.probes),
            *(partial(_runs_moved, *watch) for watch in self.watches),
            *([partial(_file_left, self.files)] if self.files else []),
        ]


async def _any_true(polls: dict[int, asyncio.Task[bool]], until: float) -> bool:
    """Waits until that time or until a poll has seen a change, and takes out those that have answered."""
    while polls and time.time() < until:
        await asyncio.wait(polls.values(), timeout=until - time.time(), return_when=asyncio.FIRST_COMPLETED)
        if any(polls.pop(n).result() for n, task in list(polls.items()) if task.done()):
            return True
    await asyncio.sleep(until - time.time())
    return False


async def _count_changed(conn_id: str | None, dag_id: str, before: int) -> bool:
    try:
        return await shared(conn_id, dag_id, (), lambda _: _ask(conn_id, lambda s: s.signal(dag_id))) != before
    except Unavailable:
        return False
    except Refused:  # a rejected login, on which the task fails
        return True


async def _runs_moved(conn_id: str | None, dag_id: str, activity: str | None, ready: bool, run_ids: list[str]) -> bool:
    def poll(watched: list[str]) -> set[str]:
        return set(_ask(conn_id, lambda source: source.moved(dag_id, activity, ready, watched)))

    try:
        return not (await shared(conn_id, (dag_id, activity, ready), run_ids, poll)).isdisjoint(run_ids)
    except (Unavailable, Refused):
        return False


async def _file_left(files: list[str]) -> bool:
    gone = await shared("files", None, files, lambda paths: {path for path in paths if not Path(path).exists()})
    return files[0] not in gone and not gone.isdisjoint(files)


def _ask(conn_id: str | None, question: Callable[[Source], T]) -> T:
    try:
        return question(_sources.get(conn_id) or _sources.setdefault(conn_id, open_source(conn_id)))
    except Exception as error:  # a poll that fails is a check that waits
        _sources.pop(conn_id, None)  # its connection may have been changed
        raise error if isinstance(error, Refused) else Unavailable(str(error)) from None
