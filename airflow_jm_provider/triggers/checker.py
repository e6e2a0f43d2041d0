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
from airflow_jm_provider.triggers.polls import shared_poll

T = TypeVar("T")

#: Polls cannot see that a pipeline was paused or edited, so the task is woken at least once in this many seconds.
LONGEST_SLEEP = 30 * 60

_sources: dict[str | None, Source] = {}


class CheckerTrigger(BaseTrigger):
    """Wakes a deferred checker when an upstream has changed, or when its last check is due.

    :param probes: Each is a connection (None for this Airflow), a DAG, and how many runs that had just before the
        task's last check. If a count is None, the task is woken for every check.
    :param checks: How many checks were made so far.
    :param checked_at: When the last one was, in seconds since the epoch.
    :param watches: Each is a connection, a DAG, an activity or None, whether that was ready, and the ids of its runs.
    :param files: The task's own DAG file, then those of its upstreams. The task is woken when one of the latter goes.
        If the first is missing too, this triggerer has no DAG folder, and the files are ignored.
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
        """Give Airflow the arguments from which any triggerer can rebuild this trigger."""
        names = ("probes", "checks", "times", "interval", "checked_at", "shortest_pause", "watches", "files")
        return f"{__name__}.{type(self).__name__}", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Poll at each interval, and yield one event with the number of checks that have been used up."""
        earliest = time.monotonic() + self.shortest_pause
        checks, tick = self.checks, self.checked_at + self.interval / 2
        polls: dict[int, asyncio.Task[bool]] = {}
        try:
            while True:
                # Polls fall on whole multiples of the interval, so that all checkers ask at once and share the answer.
                tick = (math.floor(max(tick, time.time()) / self.interval) + 1) * self.interval
                if await _wait_for_change(polls, until=tick):
                    checks = max(self.checks, checks - 1)  # the task repeats the check that saw the change
                    break
                overdue = tick + self.interval > self.checked_at + LONGEST_SLEEP
                if checks + 1 >= self.times or overdue or any(probe[-1] is None for probe in self.probes):
                    break
                checks += 1
                # A poll that has not answered yet is not started again, and does not delay the others.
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
            *([partial(_is_file_gone, self.files)] if self.files else []),
        ]


async def _wait_for_change(polls: dict[int, asyncio.Task[bool]], until: float) -> bool:
    """Wait until that time, or until a poll sees a change. Polls that have answered are removed from `polls`."""
    while polls and time.time() < until:
        await asyncio.wait(polls.values(), timeout=until - time.time(), return_when=asyncio.FIRST_COMPLETED)
        if any(polls.pop(n).result() for n, task in list(polls.items()) if task.done()):
            return True
    await asyncio.sleep(until - time.time())
    return False


async def _count_changed(conn_id: str | None, dag_id: str, before: int) -> bool:
    try:
        return await shared_poll(conn_id, dag_id, (), lambda _: _ask(conn_id, lambda s: s.run_count(dag_id))) != before
    except Unavailable:
        return False
    except Refused:  # the login is rejected, so the task is woken to report that
        return True


async def _runs_moved(conn_id: str | None, dag_id: str, activity: str | None, ready: bool, run_ids: list[str]) -> bool:
    def poll(watched: list[str]) -> set[str]:
        return set(_ask(conn_id, lambda source: source.changed_runs(dag_id, activity, ready, watched)))

    try:
        return not (await shared_poll(conn_id, (dag_id, activity, ready), run_ids, poll)).isdisjoint(run_ids)
    except (Unavailable, Refused):
        return False


async def _is_file_gone(files: list[str]) -> bool:
    gone = await shared_poll("files", None, files, lambda paths: {path for path in paths if not Path(path).exists()})
    return files[0] not in gone and not gone.isdisjoint(files)


def _ask(conn_id: str | None, question: Callable[[Source], T]) -> T:
    try:
        return question(_sources.get(conn_id) or _sources.setdefault(conn_id, open_source(conn_id)))
    except Exception as error:  # a failed poll counts as a check that found nothing new
        _sources.pop(conn_id, None)  # its connection may have been changed
        raise error if isinstance(error, Refused) else Unavailable(str(error)) from None
