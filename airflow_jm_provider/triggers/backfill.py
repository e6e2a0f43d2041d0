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
from airflow_jm_provider.core.backfill.progress import describe_steps
from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import JmError, Unavailable
from airflow_jm_provider.hooks.controller import ControllerHook
from airflow_jm_provider.hooks.settings import shortest_pause

# The seconds between polls: a twentieth of the time since a step last changed, within these limits.
_SHORTEST_POLL, _LONGEST_POLL = 0.2, 5.0
_RETRY_SECONDS = 3.0
_SUPERSEDED_SECONDS = 60.0
_LOGGED_FAILURES = 20


class BackfillTrigger(BaseTrigger):
    """Runs a backfill's controller until every step has ended. The backfill's record holds all of its state."""

    def __init__(self, conn_id: str, controller_task: Sequence[Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.conn_id, self.controller_task = conn_id, Task(*controller_task)

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Name the backfill's task, which is all that another triggerer needs to go on."""
        arguments = {"conn_id": self.conn_id, "controller_task": list(self.controller_task)}
        return f"{__name__}.{type(self).__name__}", arguments

    def controller(self, log: Callable[..., object]) -> Controller:
        """Make a controller, which takes the lease. Its hook is new, so it reads the connection again."""
        self._hook = hook = ControllerHook(self.conn_id, self.controller_task)
        return Controller(hook, hook, lambda line: log("%s", hook.for_log(line)))

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Drive the backfill, and yield one event with its outcome."""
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
                    await asyncio.sleep(min(_LONGEST_POLL, max(_SHORTEST_POLL, quiet / 20)))
                return self._ending(controller)
            except Unavailable as error:
                self.log.warning("%s; trying again", error)
                await asyncio.sleep(_RETRY_SECONDS)
            except (Interrupted, JmError) as error:
                if refused:
                    return {"trouble": self._hook.for_log(str(error))}
                refused = True  # try once more, since the connection may have a new password by now
                await asyncio.sleep(_RETRY_SECONDS)
            except Superseded:
                # Airflow has started a second trigger for this backfill, and will cancel one of the two. If this one
                # is still running after the pause, Airflow has kept it, and it takes the lease back.
                self.log.warning("Another triggerer now drives this backfill; this one waits to be cancelled")
                await asyncio.sleep(_SUPERSEDED_SECONDS)

    def _ending(self, controller: Controller) -> dict[str, Any]:
        plan, progress = controller.plan, controller.progress
        failures = [
            f"{describe_steps(plan.steps[n])}: {why}" for n, why in list(progress.failures.items())[:_LOGGED_FAILURES]
        ]
        return {
            "outcome": progress.outcome,
            "counts": progress.counts,
            "leftOut": plan.left_out,
            "failures": [self._hook.for_log(line) for line in failures],
            "notes": [self._hook.for_log(note) for note in plan.notes],
        }
