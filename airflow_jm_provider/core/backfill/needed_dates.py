"""Finds the dates of a table that are past its retention, but that a reader or a backfill still needs."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date, datetime

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.pipeline import Pipeline, Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.cycles.schedule import MANUAL_CRON, cron_schedule
from airflow_jm_provider.core.cycles.times import DAY, EPOCH, zone_name
from airflow_jm_provider.core.status.expiry import is_expired, last_expired
from airflow_jm_provider.core.status.records import is_scheduled
from airflow_jm_provider.core.status.world import World
from airflow_jm_provider.core.tables.model.reach import earlier_cycles

#: How far to look for a reader's next read. A daily wait on a monthly table may name no cycle on most dates.
_CYCLES_AHEAD = 800


def needed_dates(catalog: Catalog, world: World, table: Pipeline, days: Collection[date]) -> dict[date, str]:
    """Of these dates of the table, those that must not be removed, each with the id of a DAG that needs it."""
    last = last_expired(table, world.now)
    needed = {day: table.dag_id for day in days if not last or not EPOCH.date() < day <= last}
    if not (old := set(days) - needed.keys()):
        return needed
    schedule = table.schedule
    planned = (fire for fire in schedule.cycles_of_dates(min(old), max(old)) if world.is_promised(table, fire))
    own = map(schedule.business_date, [*planned, *(run.fire_time for run in world.runs_in_flight(table))])
    needed |= dict.fromkeys(old.intersection(own), table.dag_id)
    for dag_id in catalog.children.get(table.dag_id, ()):
        reader = _Reader(catalog, world, catalog[dag_id], table)
        coming, unfinished = reader.earliest_future_read(), reader.dates_of_unfinished_cycles(min(old))
        needed = {day: dag_id for day in old if day >= coming or day in unfinished} | needed
    return needed


class _Reader:
    """Works out which dates of a table the cycles of one DAG read."""

    def __init__(self, catalog: Catalog, world: World, pipeline: Pipeline, table: Pipeline) -> None:
        # The checkers of a DAG with no time schedule treat each day as a cycle.
        self.timing = pipeline.timing or Timing(cron_schedule(MANUAL_CRON, zone_name(table.schedule.tz)), manual=True)
        self.catalog, self.world, self.table = catalog, world, table
        self.pipeline, self.schedule = replace(pipeline, timing=self.timing), self.timing.schedule
        self.waits = [wait for wait in catalog.dependencies[pipeline.dag_id] if wait.dag_id == table.dag_id]

    def earliest_future_read(self) -> date:
        """The earliest date that the DAG's latest cycle or a later one reads, lookbacks included."""
        now = self.world.now
        if self.timing.is_after_end(self.schedule.after(now)):
            return date.max
        first = self._cycles_written_by(self.schedule.at_or_before(max(now, self.timing.start or now)))[0]

        def earliest(wait: Wait) -> date:
            ahead = (self._dates_read(wait, self.schedule.shift(first, n)) for n in range(_CYCLES_AHEAD))
            return min(next(filter(None, ahead), [date.max]))

        return min(map(earliest, self.waits))

    def dates_of_unfinished_cycles(self, since: date) -> set[date]:
        cycles = {each for fire in self._unfinished_cycles(since) for each in self._cycles_written_by(fire)}
        return {day for fire in cycles for wait in self.waits for day in self._dates_read(wait, fire)}

    def _unfinished_cycles(self, since: date) -> Iterator[datetime]:
        """The DAG's cycles that are due and have not succeeded, or that a backfill is about to run again."""
        world, pipeline = self.world, self.pipeline
        if not (fires := list(self.schedule.firings(self.schedule.midnight(since) - DAY, world.now))):
            return
        runs = world.runs([(pipeline, fires[0], fires[-1])])[pipeline.dag_id]
        # Cycles before its first run do not count as missing, since `airflow db clean` may have deleted them.
        begun = world.first_run(pipeline.dag_id) or self.timing.start or world.now
        for fire in fires:
            if run := runs.get(fire):
                wrong = run.state != "success"
            else:
                wrong = fire >= begun and is_scheduled(pipeline, fire) and not is_expired(pipeline, fire, world.now)
            if wrong or world.is_promised(pipeline, fire):
                yield fire

    def _cycles_written_by(self, fire: datetime) -> list[datetime]:
        table = self.pipeline.table
        return [*(earlier_cycles(table, self.schedule.business_date(fire)) if table else ()), fire]

    def _dates_read(self, wait: Wait, fire: datetime) -> list[date]:
        return list(map(self.table.schedule.business_date, self.catalog.awaited(self.pipeline, wait, fire)))
