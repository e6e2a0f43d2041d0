"""The plain words for a wait. A reader that knows only English turns them back into cycles, which must be those awaited."""

import random
import re
from collections import Counter
from datetime import timedelta
from functools import cache

import pytest

from airflow_jm_provider.core.catalog import matching
from airflow_jm_provider.core.catalog.pipeline import Timing
from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.catalog.wording import describe_wait
from airflow_jm_provider.core.cycles.deltas import DeltaRule, DeltaStep
from airflow_jm_provider.core.cycles.offsets import Offsets, offset_zero
from airflow_jm_provider.core.cycles.pairing import Pairing
from airflow_jm_provider.core.cycles.schedule import Schedule, cron_schedule
from airflow_jm_provider.core.cycles.times import DAY, HOUR, UTC, to_utc
from tests.support import cli, files, pipeline, utc

DAILY, HOURLY, WEEKLY, MONTHLY, WEEKDAYS = "0 2 * * *", "10 * * * *", "0 3 * * 1", "0 4 1 * *", "0 2 * * 1-5"


def timing(written):
    cron, _, zone = written.partition(" in ")
    return Timing(cron_schedule(cron, zone or "UTC"))


def checker(kind=None, *offsets):
    return Wait("wait", "up", offsets=Offsets.of(kind, list(offsets)))


def link(kind, pairing=None, paces=False):
    return Wait(
        "", "up", kind=kind, pairing=Pairing.fixed(pairing) if isinstance(pairing, int) else pairing, paces=paces
    )


@pytest.mark.parametrize(
    ("down", "up", "wait", "words"),
    [
        (DAILY, "0 5 * * *", checker(), "the same day"),
        (DAILY, DAILY, checker("SET", -1), "the day before"),
        (DAILY, DAILY, checker("INTERVAL", -6, 0), "the last 7 days"),
        (DAILY, DAILY, checker("INTERVAL", -14, -8), "the 8th to 14th day before"),
        (DAILY, DAILY, checker("SET", -7, 0, 1), "the 7th day before and the same day and the day after"),
        (DAILY, DAILY, checker("SET", -21, -14, -7, 0), "4 days from the 21st day before to the same day"),
        (DAILY, HOURLY, checker(), "the 24 hours of that day"),
        (DAILY, HOURLY, checker("ALL", -1), "the 24 hours of the day before"),
        (DAILY, HOURLY, checker("ALL", -2, -1, 0), "every hour of the last 3 days"),
        (f"{DAILY} in Europe/Berlin", f"{HOURLY} in Europe/Berlin", checker(), "every hour of that day"),
        (f"{DAILY} in Asia/Shanghai", HOURLY, checker(), "16:00 of the day before to 15:00 of that day"),
        (DAILY, "10 */6 * * *", checker(), "the 4 cycles of that day"),
        (DAILY, HOURLY, checker("NEAREST", 0), "23:00 of that day"),
        (HOURLY, HOURLY, checker(), "the same hour"),
        (HOURLY, HOURLY, checker("INTERVAL", -2, 0), "the last 3 hours"),
        (HOURLY, "*/5 * * * *", checker(), "every cycle of the same hour"),
        (HOURLY, DAILY, checker(), "what fires on the same day"),
        ("*/30 * * * *", DAILY, checker("ALL", 0, 1), "the time covered by this cycle and the cycle after"),
        (WEEKLY, DAILY, checker(), "the last 7 days"),
        (WEEKLY, WEEKDAYS, checker(), "the last 7 days"),
        (MONTHLY, DAILY, checker(), "the whole of last month"),
        ("0 4 2 * *", DAILY, checker(), "the time covered by this cycle"),
        ("0 4 2 * *", DAILY, checker("LAST_MONTH"), "the whole of last month"),
        (DAILY, DAILY, checker("LAST_WEEK", -1), "the whole week before last week"),
        (DAILY, MONTHLY, checker("LAST_WEEK"), "the whole of last week, or else the last cycle before"),
        (HOURLY, MONTHLY, checker(), "the latest cycle"),
        (DAILY, WEEKLY, checker(), "the latest cycle"),
        (DAILY, WEEKDAYS, checker("SET", -1), "the cycle before the latest"),
        ("0 0 1 1 *", DAILY, checker(), "the last 12 whole months"),
        (MONTHLY, "* * * * *", checker(), "the time covered by this cycle"),
        (DAILY, DAILY, Wait("wait", "up", days=30), "the last 30 days"),
        ("0 4 * * *", DAILY, link("sensor", -7200), "the same day"),
        ("0 4 * * *", DAILY, link("sensor", 0), "no cycle: the dates never match"),
        ("0 4 * * *", WEEKDAYS, link("sensor", -7200), "the run dated 2 hours earlier"),
        (DAILY, DAILY, link("sensor", Pairing.of(0, {1767232800: (0.0,)})), "the runs that its function picks"),
        (DAILY, DAILY, link("marker", 86400), "the day before"),
        (DAILY, DAILY, link("trigger", paces=True), "the same day"),
        ("0 0 * * *", HOURLY, link("asset", paces=True), "23:00 of the day before to 22:00 of that day"),
    ],
)
def test_the_words_for_a_wait(down, up, wait, words):
    assert describe_wait(wait, timing(down), timing(up), 2026) == words


def test_a_schedule_that_is_no_cron_or_is_unknown_gets_the_rule_itself():
    delta = Timing(Schedule((DeltaRule(DeltaStep("days=1"), lambda _: None, utc("2026-01-01")),), UTC))
    for up in (delta, None):
        assert describe_wait(checker("INTERVAL", -6, 0), timing(DAILY), up, 2026) == "the last 7 cycles"


def test_explain_says_them(folder):
    root = folder(files(pipeline("feed", HOURLY), pipeline("report", waits=["feed"])))
    assert "It waits for feed: the 24 hours of that day." in cli("explain", "report", "--dir", root)[1]


@cache
def offsets_in(words):
    """For "the last 3 days", they are -2, -1 and 0."""
    found = set()
    for part in words.split(" and "):
        numbers, sign = [int(n) for n in re.findall(r"\d+", part)], -1 if " before" in part else 1
        if not re.search(" before| after", part):
            found.update(range(1 - numbers[0], 1) if numbers else [0])
        elif re.search(r"\d(st|nd|rd|th)", part):
            found.update(sign * n for n in range(numbers[0], numbers[-1] + 1))
        else:
            found.update(sign * n for n in range(1, (numbers or [1])[0] + 1))
    return sorted(found)


def read_back(words, down, up, fire):
    """The sort of phrase, and the upstream cycles that it names for this downstream cycle."""
    (own, other), day = (down.schedule, up.schedule), down.schedule.business_date(fire)

    def of_days(text):
        return [c for n in offsets_in(text) for c in other.cycles_of_dates(day + DAY * n, day + DAY * n)]

    def near(days):
        return other.firings(fire - DAY * days, fire + DAY * days)

    if words.startswith("no cycle"):
        return "nothing", []
    if found := re.fullmatch(r"the run dated (\d+) (\w+?)s? (earlier|later)|the run with the same logical date", words):
        shift = timedelta(**{f"{found[2]}s": int(found[1])}) if found[1] else timedelta()
        logical = down.logical_date(fire) + (shift if found[3] == "later" else -shift)
        return "shift", [
            c for c in (other.at_or_after(logical), other.after(logical)) if up.logical_date(c) == logical
        ][:1]
    if " whole " in words and "or else" not in words:
        unit = (lambda d: d.year * 12 + d.month) if "month" in words else (lambda d: (d.toordinal() - 1) // 7)
        wanted = {unit(day + DAY) - 1 + n for n in offsets_in(words)}
        length = DAY * (31 if "month" in words else 7)
        first, last = fire + length * (offsets_in(words)[0] - 3), fire + length * (offsets_in(words)[-1] + 1)
        return "periods", [c for c in other.firings(first, last) if unit(other.business_date(c)) in wanted]
    if found := re.fullmatch(r"the (\d+) (hour|cycle)s of (.*)", words):
        assert len(of_days(found[3])) == int(found[1]), (
            f"{words} at {fire}: {own} {own.tz} {own.lag}, {other} {other.tz} {other.lag}"
        )
        return "hours of a day", of_days(found[3])
    if found := re.fullmatch(r"(\d\d:\d\d)(?: of (.*?))?(?: to (\d\d:\d\d) of (.*))?", words):
        ends = [(found[1], found[2] or found[4]), (found[3] or found[1], found[4] or found[2])]
        first, last = (f"{day + DAY * offsets_in(text)[0]} {clock}" for clock, text in ends)
        return "clock", [
            c
            for c in near(60 if own.frequency > 3 else 21)
            if first <= f"{other.business_time(c):%Y-%m-%d %H:%M}" <= last
        ]
    if words.startswith("what fires"):
        return "firing days", [c for c in near(16) if (other.day_of(c) - own.day_of(fire)).days in offsets_in(words)]
    if re.search(r"\bdays?\b", words):
        return "days", of_days(words)
    if re.search(r"\bhours?\b", words):
        hour = to_utc(own.business_time(fire))
        return "hours", [c for c in near(9) if (to_utc(other.business_time(c)) - hour) // HOUR in offsets_in(words)]
    if re.fullmatch(r"the (latest cycle|last \d+ cycles|.* the latest)( and .*)?", words):
        return "cycles", [other.shift(offset_zero(own, other, fire), n) for n in offsets_in(words)]
    return "the rule itself", None


CRONS = [DAILY, DAILY, "30 23 * * *", "0 0 * * *", HOURLY, HOURLY, "0 */6 * * *", "15 9-17 * * 1-5", "*/30 * * * *", WEEKDAYS, WEEKLY, "0 5 * * 0,3", MONTHLY, "0 1 15 * *", "0 1 31 * *", "0 6 1 */3 *", "0 2 1-30 * *", "0 * * 1-11 *"]  # fmt: skip
ZONES = ["UTC", "UTC", "Asia/Shanghai", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"]
#: Clock changes and a leap day, none of them in the year that the words are worked out for.
AWKWARD_DAYS = ["2027-03-14", "2027-03-28", "2027-04-04", "2027-10-03", "2027-10-31", "2027-11-07", "2028-02-29"]


def random_wait(chance):
    low = chance.randint(-7, 1)
    return chance.choice(
        [
            checker(),
            checker(),
            checker("ALL", chance.randint(-2, 1), chance.randint(-2, 0)),
            checker("SET", *chance.sample(range(-7, 2), chance.randint(1, 3))),
            checker("INTERVAL", low, chance.randint(low, 2)),
            checker(chance.choice(["LAST_WEEK", "LAST_MONTH"]), chance.randint(-1, 0)),
            Wait("wait", "up", days=chance.choice([1, 7])),
            link(chance.choice(["sensor", "sensor", "marker", "trigger"]), chance.choice([0, -3600, -7200, -86400])),
            link("asset", paces=chance.random() < 0.5),
        ]
    )


def check_random_waits(seed, count):
    chance, sorts = random.Random(seed), Counter()
    for _ in range(count):
        zones = chance.choices(ZONES, k=2) if chance.random() < 0.3 else [chance.choice(ZONES)] * 2
        schedules = [cron_schedule(chance.choice(CRONS), zone, lag=chance.choice([0, 0, 0, 0, 2])) for zone in zones]
        down, up = (
            Timing(schedule, interval=chance.choice([timedelta(), timedelta(), "cycle"])) for schedule in schedules
        )
        wait = random_wait(chance)
        words = describe_wait(wait, down, up, 2026)
        moments = [utc("2025-01-01") + HOUR * chance.randrange(4 * 8760) for _ in range(4)]
        moments += [utc(day) + HOUR * chance.randrange(-24, 72) for day in chance.sample(AWKWARD_DAYS, 4)]
        for fire in map(down.schedule.at_or_after, moments):
            sort, named = read_back(words, down, up, fire)
            case = f"{words!r} at {fire}: {[(str(s), s.tz, s.lag.days) for s in schedules]}, {wait.kind} {wait.span}"
            assert named is None or named == matching.awaited(down, up, wait, fire), case
        sorts[sort] += 1
    return sorts


def test_the_words_name_exactly_the_cycles_that_are_awaited():
    sorts = check_random_waits(seed=17, count=200)
    assert len(sorts) == 10, sorts
    assert sorts["the rule itself"] < 100
