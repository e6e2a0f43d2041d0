"""The trigger that drives a backfill."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_jm_provider.core.backfill.controller import Controller, Superseded
from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import Unavailable
from airflow_jm_provider.hooks.runs import RunsHook
from airflow_jm_provider.hooks.task_store import TaskStore
from airflow_jm_provider.settings import shortest_pause

# Polls are quick while steps keep ending, and slow down to a twentieth of the time since the last change.
_FASTEST, _SLOWEST = 0.2, 5.0
_RETRY = 3.0
_STAND_ASIDE = 60.0


class BackfillTrigger(BaseTrigger):
    def __init__(self, conn_id: str, controller_task: Sequence[Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.conn_id, self.controller_task = conn_id, Task(*controller_task)

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"conn_id": self.conn_id, "controller_task": list(self.controller_task)}
        return f"{__name__}.{type(self).__name__}", arguments

    def controller(self, log: Callable[..., object]) -> Controller:
        hook = RunsHook(self.conn_id)
        return Controller(hook, TaskStore(hook, self.controller_task), lambda line: log("%s", line))

    async def run(self) -> AsyncIterator[TriggerEvent]:
        earliest = time.monotonic() + shortest_pause()
        controller = await self._drive()
        await asyncio.sleep(earliest - time.monotonic())
        progress = controller.progress
        failures = [f"{controller.plan.ids[index]}: {reason}" for index, reason in progress.failures.items()][:20]
        ending = {"outcome": progress.outcome, "counts": progress.counts, "failures": failures}
        yield TriggerEvent({"id": self.controller_task.backfill_id, **ending})

    async def _drive(self) -> Controller:
        while True:
            try:
                controller = await asyncio.to_thread(self.controller, self.log.info)
                while not await asyncio.to_thread(controller.poll):
                    quiet = (utcnow() - controller.last_change).total_seconds()
                    await asyncio.sleep(min(_SLOWEST, max(_FASTEST, quiet / 20)))
                return controller
            except Unavailable as error:
                self.log.warning("%s; trying again", error)
                await asyncio.sleep(_RETRY)
            except Superseded:
                # Airflow cancels the copy that it no longer wants. If this one is still here later, it is the one.
                self.log.warning("Another triggerer has taken this backfill over")
                await asyncio.sleep(_STAND_ASIDE)
