"""The trigger that drives a backfill."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_jm_provider.core.backfill.controller import Controller, Interrupted, Superseded
from airflow_jm_provider.core.backfill.progress import named
from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import JmError, Unavailable
from airflow_jm_provider.hooks.controller import ControllerHook
from airflow_jm_provider.hooks.settings import shortest_pause

# Polls are quick while steps keep ending, and slow down to a twentieth of the time since the last change.
_FASTEST, _SLOWEST = 0.2, 5.0
_RETRY = 3.0
_STAND_ASIDE = 60.0
_LOGGED_FAILURES = 20


class BackfillTrigger(BaseTrigger):
    def __init__(self, conn_id: str, controller_task: Sequence[Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.conn_id, self.controller_task = conn_id, Task(*controller_task)

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"conn_id": self.conn_id, "controller_task": list(self.controller_task)}
        return f"{__name__}.{type(self).__name__}", arguments

    def controller(self, log: Callable[..., object]) -> Controller:
        """With a new hook, which reads the connection again."""
        self._hook = hook = ControllerHook(self.conn_id, self.controller_task)
        return Controller(hook, hook, lambda line: log("%s", hook.for_log(line)))

    async def run(self) -> AsyncIterator[TriggerEvent]:
        earliest = time.monotonic() + shortest_pause()
        # Other triggers can fill the triggerer's shared pool, so each backfill has a thread of its own.
        thread = ThreadPoolExecutor(1, "jm-backfill")
        try:
            ending = await self._drive(thread)
        finally:
            thread.shutdown(wait=False)
        await asyncio.sleep(earliest - time.monotonic())
        yield TriggerEvent({"id": self.controller_task.backfill_id, **ending})

    async def _drive(self, thread: ThreadPoolExecutor) -> dict[str, Any]:
        def call(function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
            return asyncio.get_running_loop().run_in_executor(thread, copy_context().run, function, *arguments)

        refused = False
        while True:
            try:
                controller = await call(self.controller, self.log.info)
                while not await call(controller.poll):
                    refused, quiet = False, (utcnow() - controller.last_change).total_seconds()
                    await asyncio.sleep(min(_SLOWEST, max(_FASTEST, quiet / 20)))
                return self._ending(controller)
            except Unavailable as error:
                self.log.warning("%s; trying again", error)
                await asyncio.sleep(_RETRY)
            except (Interrupted, JmError) as error:
                if refused:
                    return {"trouble": self._hook.for_log(str(error))}
                refused = True  # the connection may have a new password by now
                await asyncio.sleep(_RETRY)
            except Superseded:
                # Airflow cancels the copy that it no longer wants. If this one is still here later, it is the one.
                self.log.warning("Another triggerer has taken this backfill over")
                await asyncio.sleep(_STAND_ASIDE)

    def _ending(self, controller: Controller) -> dict[str, Any]:
        plan, progress = controller.plan, controller.progress
        failures = [f"{named(plan.steps[n])}: {why}" for n, why in list(progress.failures.items())[:_LOGGED_FAILURES]]
        return {
            "outcome": progress.outcome,
            "counts": progress.counts,
            "leftOut": plan.left_out,
            "failures": [self._hook.for_log(line) for line in failures],
            "notes": [self._hook.for_log(note) for note in plan.notes],
        }
