from datetime import date, datetime, timedelta
from itertools import pairwise

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_jm_provider.core.cycles.offsets import Offsets, awaited_cycles, awaiting_cycles, offset_zero
from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.cycles.times import UTC, parse_time
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.errors import JmError
from tests.support import DATA, cli_json, files, pipeline, utc

ZONES = [
    "UTC",
    "Asia/Shanghai",
    "America/New_York",
    "Europe/London",
    "Australia/Lord_Howe",
    "America/Santiago",
    "+05:45",
]
CRONS = ["*/20 * * * *", "5,50 1-3 * * *", "10 * * * *", "45 * * * 1-5", "30 */6 * * *", "30 2,3 * * *"]
CRONS += ["0 0 * * *", "30 2 * * *", "30 1 * * *", "50 23 * * 1-5", "0 14 * * 2", "0 3 1,15 * *", "0 3 L * *"]
CLOCK_CHANGES = ["2026-03-08", "2026-03-29", "2026-04-05", "2026-09-06", "2026-10-04", "2026-10-25", "2026-11-01"]

schedules = st.builds(cron_schedule, st.sampled_from(CRONS), st.sampled_from(ZONES))
moments = st.builds(lambda day, h: utc(day) + timedelta(hours=h), st.sampled_from(CLOCK_CHANGES), st.integers(-60, 30))


@pytest.mark.parametrize("case", yaml.safe_load((DATA / "offsets.yaml").read_text()), ids=lambda case: case["name"])
def test_offsets_from_documents_to_explain(case, folder):
    wait = {"name": "up", "offsetsType": case.get("type"), "offsets": case.get("offsets")}
    zone = {"timezone": case.get("zone")}
    root = folder(files(pipeline("up", case["up"], trigger=zone), pipeline("down", case["down"], None, [wait], zone)))
    fires = [row["fireTime"][:16] for row in cli_json("explain", "down", "--dir", root, "--at", case["at"])["awaits"]]
    assert fires == case["awaits"] if "awaits" in case else [fires[0], fires[-1], len(fires)] == case["span"]


@pytest.mark.parametrize(
    ("cron", "frequency", "fire", "business_time"),
    [
        ("*/15 * * * *", "minutely", "2026-03-10T00:00", "2026-03-09T23:45"),
        ("10 */6 * * *", "hourly", "2026-03-10T00:10", "2026-03-09T23:00"),
        ("30 5 * * *", "daily", "2026-03-10T05:30", "2026-03-09T00:00"),
        ("0 8 * * 1-5", "daily", "2026-03-09T08:00", "2026-03-08T00:00"),
        ("0 8 * * 6,0", "daily", "2026-03-08T08:00", "2026-03-07T00:00"),
        ("0 8 * * 1,3", "weekly", "2026-03-09T08:00", "2026-03-08T00:00"),
        ("0 8 1,2 * *", "monthly", "2026-03-01T08:00", "2026-02-28T00:00"),
        ("0 8 * 3 *", "monthly", "2026-03-01T08:00", "2026-02-28T00:00"),
        ("0 8 * * 1#2", "monthly", "2026-03-09T08:00", "2026-03-08T00:00"),
        ("0 8 29 2 *", "monthly", "2028-02-29T08:00", "2028-02-28T00:00"),
        ("@daily", "daily", "2026-03-10T00:00", "2026-03-09T00:00"),
    ],
)
def test_frequency_and_business_time(cron, frequency, fire, business_time):
    schedule = cron_schedule(cron, "UTC")
    assert schedule.at_or_after(utc(fire)) == utc(fire)
    assert (schedule.frequency.label, schedule.business_time(utc(fire))) == (frequency, utc(business_time))


def test_two_day_slots_compare_by_calendar_date_across_zones():
    down, up = cron_schedule("0 1 * * *", "Asia/Shanghai"), cron_schedule("0 23 * * *", "America/Los_Angeles")
    assert offset_zero(down, up, utc("2026-03-10T01:00+08:00")) == utc("2026-03-10T23:00-07:00")


def test_a_slower_downstream_takes_the_minutely_firing_that_closes_its_period():
    down, up = cron_schedule("20 * * * *", "UTC"), cron_schedule("5,35 * * * *", "UTC")
    assert awaited_cycles(down, up, Offsets(), utc("2026-03-10T04:20")) == [
        utc("2026-03-10T03:35"),
        utc("2026-03-10T04:05"),
    ]


def test_a_25_hour_day():
    hourly = cron_schedule("10 * * * *", "America/New_York")
    assert len(list(hourly.cycles_of_dates(date(2026, 11, 1), date(2026, 11, 1)))) == 25


@settings(max_examples=300)
@given(schedules, schedules, moments)
def test_all_windows_of_a_faster_upstream_neither_skip_nor_repeat(first, second, moment):
    up, down = sorted((first, second), key=lambda schedule: schedule.frequency)
    fires = [down.shift(down.cycle_at(moment), n) for n in range(4)]
    windows = [awaited_cycles(down, up, Offsets(), fire) for fire in fires]
    for earlier, later in pairwise(windows):
        # Only where the upstream did not fire in between, as a weekday job on a Sunday, is its last firing awaited again.
        assert later == earlier[-1:] or later == list(up.firings(up.after(earlier[-1]), later[-1]))


@settings(max_examples=150)
@given(st.sampled_from(["*/20 * * * *", "10 * * * *"]), st.sampled_from(CRONS[6:11]), st.data(), moments)
def test_all_windows_of_a_steady_upstream_are_a_partition(fast, slow, data, moment):
    up, down = (cron_schedule(cron, data.draw(st.sampled_from(ZONES))) for cron in (fast, slow))
    joined = [
        fire for n in range(4) for fire in awaited_cycles(down, up, Offsets(), down.shift(down.cycle_at(moment), n))
    ]
    assert joined == list(up.firings(joined[0], joined[-1]))


@settings(max_examples=200)
@given(
    schedules, schedules, moments, st.sampled_from(["ALL", "SET"]), st.lists(st.integers(-2, 1), min_size=1, max_size=2)
)
def test_the_rule_in_reverse_is_its_exact_inverse(down, up, moment, kind, numbers):
    offsets, fire = Offsets.of(kind, numbers), down.cycle_at(moment)
    cycles = awaited_cycles(down, up, offsets, fire)
    for cycle in (up.before(cycles[0]), cycles[0], cycles[-1], up.after(cycles[-1])):
        assert (fire in awaiting_cycles(down, up, offsets, cycle)) == (cycle in cycles)


@given(schedules, moments)
def test_cycles_tile_time(schedule, moment):
    fire = schedule.cycle_at(moment)
    assert schedule.start(fire) <= moment < schedule.end(fire)
    assert schedule.start(fire) <= fire < schedule.end(fire)
    assert fire in schedule.cycles_of_dates(schedule.business_date(fire), schedule.business_date(fire))


def test_too_many_awaited_cycles_are_refused():
    with pytest.raises(JmError, match="at most 10,000 cycles"):
        awaited_cycles(
            cron_schedule("0 0 1 * *", "UTC"), cron_schedule("* * * * *", "UTC"), Offsets(), utc("2026-03-01")
        )


CLOCK = Clock.of(cron_schedule("5 * * * *", "Asia/Shanghai"), utc("2019-01-01T08:05+08:00"))


@pytest.mark.parametrize(
    ("variable", "value"),
    {
        "date": "20190101",
        "DATE": "2019-01-01",
        "DATE-1": "2018-12-31",
        "date + 31": "20190201",
        "year": "2019",
        "month-1": "12",
        "day": "01",
        "hour": "07",
        "HOUR": "7",
        "hour-8": "23",
        "minute": "00",
        "MINUTE+5": "5",
        "timestamp": "1546297200",
        "last_date": "20190131",
        "last_DATE+1": "2019-02-28",
        "bizdate": "20181231",
        "yyyyMM-1": "201812",
        "yyyy-mm-dd": "2019-01-01",
        "yyyy-MM-dd-1": "2018-12-31",
        "yyyy-mm-dd HH:mm:ss": "2019-01-01 07:00:00",
        "yyyyMMddHHmm-1": "201901010659",
        "yyyy年MM月dd日": "2019年01月01日",
    }.items(),
)
def test_date_variables(variable, value):
    assert CLOCK.expand(f"<${{{variable}}}>") == f"<{value}>"


def test_other_variables_are_left_alone():
    text = "$HOME ${HOME} ${x:-1} ${#list[@]} ${address}"
    assert CLOCK.expand(text) == text


def test_hours_shift_in_real_time_across_a_clock_change():
    clock = Clock.of(cron_schedule("0 * * * *", "America/New_York"), utc("2026-03-08T04:00-04:00"))
    assert [clock.value("hour"), clock.value("hour-1")] == ["03", "01"]


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from(["${", "}", "date", "yyyy", "mm", "HH", "-", "+", "999999999", "1", " ", "%", "{", "\n", "٣"])
    )
)
def test_variables_never_give_a_traceback(parts):
    try:
        assert isinstance(CLOCK.expand("${" + "".join(parts) + "}"), str)
    except JmError as error:
        assert "calendar" in str(error)


@pytest.mark.parametrize(
    "text", ["01/02/2026", "2026-13-01", "2026-02-30", "26-1-1", "", "0001-01-01", "2026-01-01T25"]
)
def test_ambiguous_and_impossible_dates_are_refused(text):
    with pytest.raises(JmError, match="write"):
        parse_time(text)


@pytest.mark.parametrize("text", ["2026-1-2 3:04", "2026/01/02T03:04:00", "2026年1月2日 03:04", "20260102T0304"])
def test_times_as_people_write_them(text):
    assert parse_time(text) == datetime(2026, 1, 2, 3, 4)
    assert parse_time(text + "Z") == datetime(2026, 1, 2, 3, 4, tzinfo=UTC)
