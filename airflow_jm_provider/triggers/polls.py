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

_GATHER_FOR = 0.2
_THREADS = 4

_open: dict[Hashable, tuple[set[str], asyncio.Task[Any]]] = {}
_lock = Lock()


@cache
def _threads(lane: str | None) -> ThreadPoolExecutor:
    """Each server has its own, so that one that hangs holds up neither another nor asyncio's common pool."""
    # This Airflow, the lane None, answers through one channel, which under `dag.test()` takes one caller at a time.
    return ThreadPoolExecutor(_THREADS if lane else 1, thread_name_prefix=f"jm-poll-{lane}")


async def shared(lane: str | None, key: Hashable, items: Iterable[str], poll: Callable[[list[str]], T]) -> T:
    """One call of `poll` answers all who ask under this key before it starts, and is given all their items."""

    def start() -> T:
        with _lock:
            gathered, _ = _open.pop((lane, key))
        return poll(sorted(gathered))

    async def gather() -> T:
        await asyncio.sleep(_GATHER_FOR)
        return await asyncio.get_running_loop().run_in_executor(_threads(lane), copy_context().run, start)

    with _lock:
        if (lane, key) not in _open or _open[lane, key][1].done():
            _open[lane, key] = set(), asyncio.create_task(gather())
        gathered, task = _open[lane, key]
        gathered.update(items)
    answer: T = await asyncio.shield(task)
    return answer
