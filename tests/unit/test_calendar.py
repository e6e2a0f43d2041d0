"""Waits on calendar weeks and months, business dates that lag, and the first day that a cycle covers."""

from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.notice_timing import timing_of_notice
from airflow_jm_provider.core.cycles.offsets import Offsets, awaited_cycles, awaiting_cycles
from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.cycles.times import date_spans
from airflow_jm_provider.core.cycles.variables import Clock
from tests.support import cli_json, files, pipeline, utc

DAILY, HOURLY, WEEKLY, MONTHLY = "0 2 * * *", "10 * * * *", "0 6 * * 3", "0 6 2 * *"


def schedule(cron, lag=0, zone="UTC"):
    return cron_schedule(cron, zone, None, lag)


@pytest.mark.parametrize(
    ("down", "up", "at", "kind", "offsets", "dates", "count"),
    [
        ((MONTHLY,), (DAILY,), "2026-03-02T06:00", "LAST_MONTH", None, ["2026-02-01..2026-02-28"], 28),
        (("0 6 1 * *",), (DAILY,), "2026-03-01T06:00", "LAST_MONTH", None, ["2026-02-01..2026-02-28"], 28),
        ((DAILY,), (DAILY,), "2026-02-28T02:00", "LAST_MONTH", None, ["2026-01-01..2026-01-31"], 31),
        ((MONTHLY,), (HOURLY,), "2026-01-02T06:00", "LAST_MONTH", None, ["2025-12-01..2025-12-31"], 744),
        ((MONTHLY,), (DAILY, 3), "2026-03-02T06:00", "LAST_MONTH", [-1, 0], ["2026-01-01..2026-02-28"], 59),
        ((WEEKLY,), (DAILY,), "2026-03-11T06:00", "LAST_WEEK", None, ["2026-03-02..2026-03-08"], 7),
        ((WEEKLY,), ("0 0 1 * *",), "2026-03-18T06:00", "LAST_WEEK", None, ["2026-02-28"], 1),
        ((DAILY, 2), (DAILY,), "2026-03-10T02:00", None, None, ["2026-03-07"], 1),
        ((DAILY,), (DAILY, 2), "2026-03-10T02:00", None, None, ["2026-03-09"], 1),
        ((DAILY, 2, "Europe/Berlin"), (HOURLY, 0, "Europe/Berlin"), "2026-04-01T00:00", None, None, ["2026-03-29"], 23),
        ((DAILY,), (HOURLY, 1), "2026-03-10T02:00", None, None, ["2026-03-09"], 24),
        ((MONTHLY, 1), (DAILY,), "2026-03-02T06:00", None, None, ["2026-02-01..2026-02-28"], 28),
    ],
)
def test_the_business_dates_that_are_awaited(down, up, at, kind, offsets, dates, count):
    down, up = schedule(*down), schedule(*up)
    cycles = awaited_cycles(down, up, Offsets.of(kind, offsets), utc(at))
    assert (date_spans(sorted(set(map(up.business_date, cycles)))), len(cycles)) == (dates, count)


schedules = st.builds(
    schedule,
    st.sampled_from([DAILY, "10 */6 * * *", WEEKLY, MONTHLY, "0 0 1 */3 *", "30 2 * * 1-5"]),
    st.sampled_from([0, 1, 5]),
    st.sampled_from(["UTC", "America/New_York", "Asia/Shanghai"]),
)


@settings(max_examples=120)
@given(
    schedules,
    schedules,
    st.sampled_from(["LAST_WEEK", "LAST_MONTH", "ALL", "NEAREST"]),
    st.sampled_from([[0], [-1], [-2, 0]]),
    st.integers(0, 365),
)
def test_the_planner_reverses_what_the_checker_awaits(down, up, kind, numbers, day):
    offsets, moment = Offsets.of(kind, numbers), utc("2026-01-01") + timedelta(days=day)
    own = down.after(moment)
    cycles = awaited_cycles(down, up, offsets, own)
    for cycle in (cycles[0], cycles[-1]):
        assert own in awaiting_cycles(down, up, offsets, cycle)
    for cycle in (up.before(cycles[0]), up.after(cycles[-1])):
        assert own not in awaiting_cycles(down, up, offsets, cycle)


@pytest.mark.parametrize(
    ("own", "at", "expected"),
    [
        ((WEEKLY,), "2026-03-11T06:00", "2026-03-04 00 to 2026-03-10 00"),
        ((MONTHLY,), "2026-03-02T06:00", "2026-02-02 00 to 2026-03-01 00"),
        ((MONTHLY, 1), "2026-03-02T06:00", "2026-02-01 00 to 2026-02-28 00"),
        ((DAILY, 2), "2026-03-10T02:00", "2026-03-07 00 to 2026-03-07 00"),
        (("0 2 * * 1-5",), "2026-03-09T02:00", "2026-03-06 00 to 2026-03-08 00"),
        (("10 */6 * * *",), "2026-03-10T12:10", "2026-03-10 06 to 2026-03-10 11"),
    ],
)
def test_what_a_cycle_covers(own, at, expected):
    assert Clock.of(schedule(*own), utc(at)).expand("${first.DATE} ${first.hour} to ${DATE} ${hour}") == expected


def test_a_batch_covers_from_the_first_day_of_its_first_cycle():
    first, last = (Clock.of(schedule(WEEKLY), utc(at)) for at in ("2026-03-11T06:00", "2026-03-25T06:00"))
    clock = Clock(last.business_time, last.fire_time, (first, last))
    assert clock.expand("${from.first.DATE} ${to.first.date-1} ${to.DATE}") == "2026-03-04 20260317 2026-03-24"


def test_a_tag_carries_the_lag():
    timing = timing_of_notice(Notice.of_tags(Notice(cron=DAILY, lag="2").tags()))
    assert timing.schedule.business_date(utc("2026-03-10T02:00")) == date(2026, 3, 7)


def test_a_backfill_follows_both(folder):
    month = pipeline("month", MONTHLY, waits=[{"name": "late", "offsetsType": "last_month"}], trigger={"lagDays": 1})
    late = pipeline("late", waits=["orders"], trigger={"lagDays": 2})
    dags = folder(files(pipeline("orders"), late, month))
    span = ("--from", "2026-02-01", "--to", "2026-02-01")
    plan = cli_json("backfill", "plan", "orders", *span, "--downstream", "all", "--dir", dags)
    steps = [(step["dagId"], step["businessDate"]) for step in plan["steps"]]
    assert steps == [("orders", "2026-02-01"), ("late", "2026-02-01"), ("month", "2026-02-28")]


@pytest.mark.parametrize(("cron", "loops"), [(MONTHLY, False), ("0 1 1 * *", True)])
def test_last_month_is_a_loop_only_on_the_first(folder, cron, loops):
    month = pipeline("month", cron, waits=[{"name": "day", "offsetsType": "LAST_MONTH"}])
    errors = cli_json("validate", folder(files(month, pipeline("day", waits=["month"]))))["errors"]
    assert ["loop" in error["message"] for error in errors] == [True] * loops
