"""Decides which of Airflow's runs count for a cycle, and which one of those gives the cycle its state."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from airflow_jm_provider.core.checks.states import FINISHED_RUN
from airflow_jm_provider.core.names import LINEAGE_CONF_KEY
from airflow_jm_provider.core.parameters import as_text

#: Starts the id of each run that this provider creates. Such a run counts for its cycle even if its type is `manual`,
#: as it may be when it was created by marking.
BACKFILL_RUN_PREFIX = "jm__"


@dataclass(frozen=True)
class Run:
    """One of Airflow's DAG runs, with the fire time that places it in a cycle."""

    run_id: str
    state: str
    logical_date: datetime
    fire_time: datetime
    #: The scheduler or a backfill created it.
    regular: bool = True
    started: datetime | None = None
    conf: Mapping[str, Any] | None = None
    queued_at: datetime | None = None
    #: Whether it was ever cleared. None if the source cannot tell.
    cleared: bool | None = None
    ended: datetime | None = None
    #: These are set only when the run is read from Airflow's database: the id of its row, when its first task read
    #: anything, and when its last task wrote.
    row_id: int | None = None
    first_read: datetime | None = None
    last_write: datetime | None = None
    #: Every task has really run and succeeded: none is skipped or only marked.
    plain: bool = False

    @classmethod
    def of(
        cls,
        run_id: str,
        state: str,
        run_type: str,
        logical_date: datetime,
        interval: tuple[datetime | None, datetime | None],
        **rest: Any,
    ) -> Run:
        """Make a run from Airflow's values. `interval` is its data interval, and `rest` sets other fields."""
        regular = run_type in ("scheduled", "backfill") or run_id.startswith(BACKFILL_RUN_PREFIX)
        return cls(run_id, state, logical_date, fire_time(logical_date, *interval), regular, **rest)

    @property
    def finished(self) -> bool:
        return self.state in FINISHED_RUN

    @property
    def parameters(self) -> dict[str, Any]:
        """The run's conf, without the key that OpenLineage adds."""
        return {name: value for name, value in (self.conf or {}).items() if name != LINEAGE_CONF_KEY}

    def counts_for(self, fire: datetime, defaults: Mapping[str, Any] | None) -> bool:
        """Return whether the run counts for the cycle that fires at `fire`.

        A manual run counts only if it changes no parameter and did not start before the firing. If the parameters'
        `defaults` are unknown, any conf is taken to change one.
        """
        if self.regular:
            return True
        changed = any(
            defaults is None or (name in defaults and as_text(value) != as_text(defaults[name]))
            for name, value in self.parameters.items()
        )
        return not changed and (self.started >= fire if self.started else not self.finished)


def fire_time(logical_date: datetime, interval_start: datetime | None, interval_end: datetime | None) -> datetime:
    """Return when a run was due: at the end of its data interval, or at its logical date if the interval is empty."""
    return interval_end if interval_end and interval_end != interval_start else logical_date


def runs_that_count(runs: Collection[Run], fire: datetime, defaults: Mapping[str, Any] | None) -> list[Run]:
    """Return those of one cycle's runs that count for it."""
    # The cron may have changed since, so a scheduled run's own fire time is preferred.
    fire = min((run.fire_time for run in runs if run.regular), default=fire)
    return [run for run in runs if run.counts_for(fire, defaults)]


def deciding_run(runs: Iterable[Run]) -> Run | None:
    """Pick the run that gives a cycle its state from those that count: an unfinished one, or the last started."""
    return max(runs, key=lambda run: (not run.finished, run.started or run.logical_date), default=None)
