"""Which of Airflow's runs count for a cycle, and which of those decides."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from airflow_jm_provider.core.checks.states import FINISHED_RUN
from airflow_jm_provider.core.names import LINEAGE_CONF_KEY
from airflow_jm_provider.core.parameters import as_text

#: Of the runs that we make. They count for their cycle even if their type is `manual`, as a mark's may be.
BACKFILL_RUN_PREFIX = "jm__"


@dataclass(frozen=True)
class Run:
    run_id: str
    state: str
    logical_date: datetime
    fire_time: datetime
    #: Made by the scheduler or a backfill.
    regular: bool = True
    started: datetime | None = None
    conf: Mapping[str, Any] | None = None
    queued_at: datetime | None = None
    #: None where the source cannot tell.
    cleared: bool | None = None
    ended: datetime | None = None
    #: Only from Airflow's database: its row, when its first task read anything, and when its last one wrote.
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
        regular = run_type in ("scheduled", "backfill") or run_id.startswith(BACKFILL_RUN_PREFIX)
        return cls(run_id, state, logical_date, fire_time(logical_date, *interval), regular, **rest)

    @property
    def finished(self) -> bool:
        return self.state in FINISHED_RUN

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in (self.conf or {}).items() if name != LINEAGE_CONF_KEY}

    def counts(self, fire: datetime, defaults: Mapping[str, Any] | None) -> bool:
        if self.regular:
            return True
        changed = any(
            defaults is None or (name in defaults and as_text(value) != as_text(defaults[name]))
            for name, value in self.parameters.items()
        )
        return not changed and (self.started >= fire if self.started else not self.finished)


def fire_time(logical_date: datetime, interval_start: datetime | None, interval_end: datetime | None) -> datetime:
    return interval_end if interval_end and interval_end != interval_start else logical_date


def counting(runs: Collection[Run], fire: datetime, defaults: Mapping[str, Any] | None) -> list[Run]:
    """Those of one cycle's runs that count for it."""
    # A scheduled run knows better when the cycle fired: the cron may have moved since.
    fire = min((run.fire_time for run in runs if run.regular), default=fire)
    return [run for run in runs if run.counts(fire, defaults)]


def deciding(runs: Iterable[Run]) -> Run | None:
    """Of the runs that count for one cycle: an unfinished one, or else the one started last."""
    return max(runs, key=lambda run: (not run.finished, run.started or run.logical_date), default=None)
