"""A checker's checks within one process: counting them, logging them, and leaving word of what is awaited."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.check import check
from airflow_jm_provider.core.checks.tally import TALLY_KEY, checks_made, pauses_are_due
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

#: No count shows that a file was mended, so the task looks for itself on every check.
_NO_PROBE = (None, "")
_KEPT_ROWS = 20
_KEPT_FOR = timedelta(days=30)


class Session:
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
        self._seen: tuple[Verdict, dict[Probe, int | None]]

    @property
    def may_reschedule(self) -> bool:
        return self.interval >= shortest_pause()

    def check(self, deferring: bool) -> Verdict:
        source_of = self.sources.fresh()
        self.waits = list(map(self.sources.following_rename, self.waits))
        # Read before the check, so that a change between the two is not missed.
        counts = {probe: self._count(probe) for probe in set(map(self._probe, self.waits))} if deferring else {}
        self.checks += 1
        pauses = self.checks >= self.times or pauses_are_due(self._tally, self.attempt, utcnow())
        verdict = check(self.timing.schedule, self.fire, self.waits, source_of, pauses, batch=self.cycles)
        verdict = replace(verdict, observations=[self._with_remedy(row) for row in verdict.observations])
        goes_on = verdict.outcome is Outcome.WAITING and self.checks < self.times
        next_check = self.timing.schedule.local(utcnow() + timedelta(seconds=self.interval)) if goes_on else None
        self.log.info("%s", "\n".join(verdict.table(self.checks, self.times, next_check)))
        if goes_on:
            self._seen = verdict, counts
            self._record(verdict, deferring, pauses)
        return verdict

    def trigger(self) -> CheckerTrigger:
        from airflow_jm_provider.triggers.checker import CheckerTrigger  # noqa: PLC0415 (checker)

        verdict, counts = self._seen
        files = {str(row.file) for row in verdict.having(Outcome.WAITING) if row.file and row.file.exists()}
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
            return None if probe == _NO_PROBE else self.sources.of_connection(probe[0]).signal(probe[1])
        return UNKNOWN

    def _with_remedy(self, row: Observation) -> Observation:
        """A repair of this pipeline runs what it lacks and then itself, if both are in this Airflow's catalogue."""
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
        waiting = verdict.having(Outcome.WAITING)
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
