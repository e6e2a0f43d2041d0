"""The checks that a checker makes within one process. It counts and logs them, and stores what it waits for."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.check import check
from airflow_jm_provider.core.checks.tally import TALLY_KEY, checks_made, needs_pause_check
from airflow_jm_provider.core.checks.verdict import PAUSED, Observation, Outcome, Verdict
from airflow_jm_provider.core.checks.watch import UNKNOWN, Probe, probes_of, watches_of
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import Unavailable
from airflow_jm_provider.hooks.settings import shortest_pause
from airflow_jm_provider.hooks.sources import Sources
from airflow_jm_provider.runtime.clocks import cycle_of, cycles_of
from airflow_jm_provider.timetable import PipelineTimetable

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_jm_provider.triggers.checker import CheckerTrigger

#: For an upstream whose file is broken. No count of runs shows that it was mended, so the task makes every check.
_NO_PROBE = (None, "")
_KEPT_ROWS = 20
_KEPT_FOR = timedelta(days=30)


class Session:
    """One stretch of a checker's work. The count of checks carries over from the task's earlier stretches."""

    def __init__(self, context: Context, waits: Sequence[Wait], interval: int, times: int, log: Any) -> None:
        self.waits, self.interval, self.times, self.log = waits, interval, times, log
        self.timing, self.fire = cycle_of(context)
        self.cycles = cycles_of(context)[1]
        self.sources = Sources(context, self.timing)
        self.store, self.attempt = context["task_state_store"], context["ti"].max_tries
        tally: Any = self.store.get(TALLY_KEY, {})
        self._tally: dict[str, Any] = tally
        self.checks = checks_made(tally, self.attempt, utcnow())
        self._dag = context["dag"]
        self._last_check: tuple[Verdict, dict[Probe, int | None]]

    @property
    def may_reschedule(self) -> bool:
        """Whether the interval is long enough for Airflow to reschedule the task safely."""
        return self.interval >= shortest_pause()

    def check(self, deferring: bool) -> Verdict:
        """Make one check and log it. `deferring` says that a trigger will watch until the next one."""
        source_of = self.sources.fresh()
        self.waits = list(map(self.sources.following_rename, self.waits))
        # Read before the check, so that a change between the two is not missed.
        counts = {probe: self._count(probe) for probe in set(map(self._probe, self.waits))} if deferring else {}
        self.checks += 1
        pauses = self.checks >= self.times or needs_pause_check(self._tally, self.attempt, utcnow())
        verdict = check(self.timing.schedule, self.fire, self.waits, source_of, pauses, batch=self.cycles)
        verdict = replace(verdict, observations=[self._with_remedy(row) for row in verdict.observations])
        goes_on = verdict.outcome is Outcome.WAITING and self.checks < self.times
        next_check = self.timing.schedule.local(utcnow() + timedelta(seconds=self.interval)) if goes_on else None
        self.log.info("%s", "\n".join(verdict.table(self.checks, self.times, next_check)))
        if goes_on:
            self._last_check = verdict, counts
            self._record(verdict, deferring, pauses)
        return verdict

    def trigger(self) -> CheckerTrigger:
        """Make the trigger that watches for a change to what the last check saw."""
        from airflow_jm_provider.triggers.checker import CheckerTrigger  # noqa: PLC0415 (checker)

        verdict, counts = self._last_check
        files = {str(row.file) for row in verdict.with_outcome(Outcome.WAITING) if row.file and row.file.exists()}
        return CheckerTrigger(
            probes_of(verdict, self._probe, counts),
            self.checks,
            self.times,
            self.interval,
            time.time(),
            shortest_pause(),
            watches_of(verdict, self._probe),
            [self._dag.fileloc, *sorted(files)] if files else [],
        )

    def _probe(self, wait: Wait) -> Probe:
        return _NO_PROBE if wait.broken else (self.sources.connection_of(wait), wait.dag_id)

    def _count(self, probe: Probe) -> int | None:
        with suppress(Unavailable):
            return None if probe == _NO_PROBE else self.sources.of_connection(probe[0]).run_count(probe[1])
        return UNKNOWN

    def _with_remedy(self, row: Observation) -> Observation:
        """Add what to do about an awaited cycle that no schedule will run.

        Within one Airflow that is a repair of this pipeline, which first runs the cycles that it lacks.
        """
        if not row.unscheduled:
            return row
        if conn_id := self.sources.connection_of(row.wait):
            return replace(
                row, remedy=f"run that cycle in the Airflow of `{conn_id}`, and clear this task if it failed"
            )
        dag_id, day = self._dag.dag_id, self.timing.schedule.business_date(self.fire)
        if self.timing.manual and not isinstance(self._dag.timetable, PipelineTimetable):
            dag_id, day = row.wait.dag_id, row.business_time.date()
        return replace(row, remedy=f"airflow-jm repair {dag_id} --from {day} --to {day}")

    def _record(self, verdict: Verdict, deferring: bool, pauses: bool) -> None:
        """Store the count of checks and the awaited cycles in the task state store, where the page reads them."""
        waiting = verdict.with_outcome(Outcome.WAITING)
        none_paused = None if any(row.status.endswith(PAUSED) for row in waiting) else utcnow().isoformat()
        self._tally = {
            "attempt": self.attempt,
            "checks": self.checks,
            "checkedAt": utcnow().isoformat(),
            "nonePausedAt": none_paused if pauses else self._tally["nonePausedAt"],
            "deferred": deferring,
            "times": self.times,
            "interval": self.interval,
            "businessTime": self.timing.schedule.business_time(self.fire).isoformat(),
            "ready": len(verdict.observations) - len(waiting),
            "total": len(verdict.observations),
            "awaits": [
                {
                    "dagId": row.wait.dag_id,
                    "activity": row.wait.part,
                    "businessTime": row.business_time.isoformat(),
                    "status": row.status,
                    "runId": row.run_id,
                    "remedy": row.remedy,
                    "remote": self.sources.connection_of(row.wait) is not None,
                }
                for row in waiting[:_KEPT_ROWS]
            ],
        }
        self.store.set(TALLY_KEY, self._tally, retention=_KEPT_FOR)
