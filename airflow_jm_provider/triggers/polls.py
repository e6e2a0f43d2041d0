"""Polls that all deferred checkers of a triggerer share."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")

_GATHER_SECONDS = 0.2
_THREADS = 4

_gathering: dict[Hashable, tuple[set[str], asyncio.Task[Any]]] = {}
_lock = Lock()


@cache
def _threads(server: str | None) -> ThreadPoolExecutor:
    """The threads that poll one server. If it hangs, it delays neither another server nor asyncio's common pool."""
    # This Airflow (None) answers through one channel, which under `dag.test()` takes one caller at a time.
    return ThreadPoolExecutor(_THREADS if server else 1, thread_name_prefix=f"jm-poll-{server}")


async def shared_poll(server: str | None, key: Hashable, items: Iterable[str], poll: Callable[[list[str]], T]) -> T:
    """Poll a server once for everyone who asks under the same key at about the same time.

    `poll` is called with the items of all of them, and each gets its whole answer. `server` is a connection's id, or
    None for this Airflow.
    """

    def start() -> T:
        with _lock:
            gathered, _ = _gathering.pop((server, key))
        return poll(sorted(gathered))

    async def gather() -> T:
        await asyncio.sleep(_GATHER_SECONDS)
        return await asyncio.get_running_loop().run_in_executor(_threads(server), copy_context().run, start)

    with _lock:
        if (server, key) not in _gathering or _gathering[server, key][1].done():
            _gathering[server, key] = set(), asyncio.create_task(gather())
        gathered, task = _gathering[server, key]
        gathered.update(items)
    answer: T = await asyncio.shield(task)
    return answer
