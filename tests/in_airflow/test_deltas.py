"""Schedules that are a timedelta or a relativedelta, against the timetables that Airflow's scheduler asks."""

from bisect import bisect_left
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import patch

import pendulum
import pytest
from airflow.sdk import DAG, DeltaDataIntervalTimetable, DeltaTriggerTimetable
from airflow.serialization.serialized_objects import DagSerialization
from dateutil.relativedelta import FR, relativedelta
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.notice_timing import timing_of_notice
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import DAY, SECOND, to_utc
from airflow_jm_provider.runtime.macros import business_time
from airflow_jm_provider.timetable.notices import notice_of
from airflow_jm_provider.web.store.deltas import DeltaSchedule, update_delta_schedules
from tests.support import utc

DELTAS = [
    *(timedelta(minutes=minutes) for minutes in (25, 60, 90, 480, 1440, 2160, 10080)),
    *(relativedelta(months=months) for months in (1, 2, 5)),
    *(relativedelta(days=1), relativedelta(years=1), relativedelta(months=1, day=31), relativedelta(months=1, days=3)),
    relativedelta(days=1, weekday=FR),
]
#: Just before clock changes and month ends.
STARTS = ["2026-01-31T00:00", "2026-03-06T23:30", "2026-03-27T02:30", "2026-10-30T00:00", "2027-12-30T18:07"]


class Scheduler:
    """Asks the timetable when Airflow does: after making a run, and whenever the DAG's file is parsed."""

    def __init__(self, dag, now):
        self.dag, self.runs = DagSerialization.from_dict(DagSerialization.to_dict(dag)), []
        self.notice = Notice.of_tags(notice_of(dag).tags())
        assert self.notice == notice_of(self.dag)  # the checker's and the planner's
        self.parse(now)

    def parse(self, now):
        self.now = now
        with (
            patch("airflow.timetables.trigger.utcnow", lambda: now),
            patch("airflow.timetables.interval.utcnow", lambda: now),
        ):
            self.next = self.dag.next_dagrun_info(last_automated_run_info=self.runs[-1] if self.runs else None)

    def fire(self, times=1):
        for _ in range(times):
            self.runs.append(self.next)
            self.parse(max(self.now, to_utc(self.next.run_after)))
        return self

    @property
    def fires(self):
        return [to_utc(run.run_after) for run in self.runs]

    def timing(self, asked=None):
        fires = self.fires

        def history(moment):
            (asked if asked is not None else []).append(moment)
            return fires[index - 1] if (index := bisect_left(fires, moment)) else None

        return timing_of_notice(self.notice, history, to_utc(self.next.logical_date))


@settings(max_examples=250)
@given(
    st.sampled_from(DELTAS),
    st.sampled_from([DeltaTriggerTimetable, DeltaDataIntervalTimetable]),
    st.booleans(),
    st.sampled_from(STARTS),
    st.sampled_from(["UTC", "America/New_York", "Europe/Berlin", "Asia/Shanghai"]),
    st.lists(st.tuples(st.sampled_from([0, 0.00001, 0.3, 0.9, 1.6, 4.2]), st.integers(1, 5)), min_size=1, max_size=4),
)
def test_cycles_are_the_firings_that_airflow_makes(delta, timetable, catchup, start, zone, stretches):
    """Each stretch is an outage of so many steps, and then so many firings."""
    start = pendulum.parse(start, tz=zone)
    scheduler = Scheduler(DAG("d", schedule=timetable(delta), start_date=start, catchup=catchup), to_utc(start) - DAY)
    step = to_utc(start) + delta - to_utc(start)
    for outage, firings in stretches:
        scheduler.parse(max(scheduler.now, to_utc(scheduler.next.run_after)) + step * outage)
        scheduler.fire(firings)
    timing, past = scheduler.timing(), scheduler.fires
    schedule = timing.schedule
    for fire in past:
        assert schedule.at_or_before(fire) == schedule.cycle_at(fire) == fire
    # A cycle with no run lies only where Airflow itself left a gap.
    for earlier, run in zip(scheduler.runs, scheduler.runs[1:], strict=False):
        if to_utc(run.run_after) <= to_utc(earlier.run_after) + delta + SECOND * 400:
            assert schedule.after(to_utc(earlier.run_after)) == run.run_after
            assert timing.logical_date(to_utc(run.run_after)) == run.logical_date
    future = scheduler.fire(14).fires[len(past) :]
    assert list(schedule.firings(future[0], future[-1])) == future


def weekly():
    dag = DAG("d", schedule=timedelta(days=7), start_date=pendulum.datetime(2026, 3, 2))
    return dag, Scheduler(dag, utc("2026-03-13T15:20:07.123456"))


def test_a_week_from_a_monday_that_is_unpaused_on_a_friday_fires_on_fridays():
    _, scheduler = weekly()
    for schedule in (scheduler.timing().schedule, scheduler.fire(3).timing().schedule):
        assert [f"{fire:%a %d}" for fire in schedule.firings(utc("2026-03-01"), utc("2026-03-31"))] == [
            *("Fri 06", "Fri 13", "Fri 20", "Fri 27")
        ]


def test_the_api_server_moves_a_schedule_to_its_real_firings(mocker):
    notice, friday = weekly()[1].notice, utc("2026-03-13T15:20")
    pipeline, session = Pipeline("d", timing_of_notice(notice)), mocker.Mock()
    session.connection().execute.return_value = [("d", friday, friday, friday)]
    placements, rows = {"d": DeltaSchedule(pipeline, notice)}, {"d": SimpleNamespace(next_dagrun=None, is_paused=False)}
    assert pipeline.schedule.after(friday) == utc("2026-03-16")
    assert update_delta_schedules(session, placements, rows) and pipeline.schedule.after(friday) == friday + 7 * DAY
    assert not update_delta_schedules(session, placements, rows)


def test_a_firing_that_came_late_stands_for_the_one_that_was_due():
    dag = DAG("d", schedule=timedelta(days=1), start_date=pendulum.datetime(2026, 3, 1, 2))
    scheduler = Scheduler(dag, utc("2026-02-01")).fire(2)
    scheduler.parse(utc("2026-03-05T21:00"))
    fires = scheduler.fire().timing().schedule.firings(utc("2026-03-01"), utc("2026-03-07"))
    assert [f"{fire:%d %H}" for fire in fires] == ["01 02", "02 02", "03 02", "04 02", "05 21", "06 21"]


@pytest.mark.parametrize("delta", [timedelta(minutes=5), timedelta(days=1), relativedelta(months=1)])
def test_placing_a_cycle_asks_few_questions_however_long_the_history(delta):
    dag = DAG("d", schedule=delta, start_date=pendulum.datetime(2026, 3, 1, 2))
    scheduler, asked = Scheduler(dag, utc("2026-02-01")).fire(600), []
    fire = scheduler.fires[300]
    assert scheduler.timing(asked).schedule.before(fire) == scheduler.fires[299]
    assert len(asked) <= 10


def test_a_runs_own_business_time_follows_its_firing(mocker):
    dag, scheduler = weekly()
    fire = scheduler.fire().fires[0]
    run = mocker.Mock(logical_date=fire, data_interval_start=fire, data_interval_end=fire)
    assert business_time({"dag": dag, "dag_run": run}) == utc("2026-03-12")
