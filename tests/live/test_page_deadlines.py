"""The Deadlines view in Chromium, on a bad morning after three usual ones, and the estimates of its repair."""

import re
import sqlite3
from contextlib import closing
from datetime import timedelta, timezone

import pytest
from playwright.sync_api import expect

from airflow_jm_provider.core.cycles.times import DAY, HOUR, MINUTE, SECOND, to_utc, utcnow
from tests.live.harness import idle
from tests.live.test_page import browser, visit  # noqa: F401
from tests.support import files

# ruff: noqa: F811

VIEW = "plugin/jm#/deadlines?q=warehouse"  # by their owner, since other tests have deadlines too
#: The hour at which each fires, its usual minutes of work, its upstream and its deadline.
PIPELINES = {
    "vendor_export": (2, 45, None, None),
    "sales_feed": (3, 50, "vendor_export", None),
    "sales_facts": (4, 55, "sales_feed", None),
    "store_totals": (5, 70, "sales_facts", None),
    "morning_report": (8, 25, "store_totals", "08:30"),
    "fx_rates": (5, 20, None, None),
    "finance_close": (8, 30, "fx_rates", "09:00"),
    "web_sessions": (3, 40, None, "04:00"),
    "ads_spend": (4, 40, None, "05:00"),
    "churn_scores": (9, 50, None, "11:00"),
}
#: The minutes that they took today.
DONE_TODAY = {"vendor_export": 48, "web_sessions": 38, "ads_spend": 72}
GRAVEST_FIRST = ["morning_report", "finance_close", "ads_spend", "churn_scores", "web_sessions"]


def documents(midnight, with_deadlines=True):
    trigger = {"timezone": midnight.isoformat()[-6:], "startDate": str((midnight - 3 * DAY).date())}
    spec = {"owner": "warehouse", "airflow": {"is_paused_upon_creation": True}, "checkIntervalInSeconds": 600}
    for name, (hour, _, upstream, deadline) in PIPELINES.items():
        own = {"deadline": deadline} if deadline and with_deadlines else {}
        yield idle(name, f"0 {hour} * * *", waits=[upstream] if upstream else (), trigger=trigger, **spec, **own)


def backdate(airflow, runs):
    """Rewrite runs as scheduled ones that started on time. Each is a DAG, a firing, an end or None, and a state."""

    def stored(moment):
        return moment and to_utc(moment).strftime("%Y-%m-%d %H:%M:%S.%f")

    with closing(sqlite3.connect(airflow.stack.home / "airflow.db", timeout=30)) as database, database:
        for dag_id, fire, end, state in runs:
            values = {"dag": dag_id, "fire": stored(fire), "end": stored(end), "state": state}
            values |= {"checked": stored(fire + SECOND), "began": stored(fire + 2 * SECOND)}
            own = "dag_id = :dag AND run_id = (SELECT run_id FROM dag_run WHERE dag_id = :dag AND logical_date = :fire)"
            for change in (
                "dag_run SET run_type = 'scheduled', run_after = :fire, queued_at = :fire, start_date = :fire",
                "dag_run SET end_date = :end, state = :state",
                "task_instance SET try_number = 1, start_date = :began, end_date = :end, state = :state",
            ):
                database.execute(f"UPDATE {change} WHERE {own}", values)
            checker = "task_instance SET start_date = :fire, end_date = :checked, state = 'success'"
            database.execute(f"UPDATE {checker} WHERE {own} AND task_id = 'wait'", values)


@pytest.fixture(scope="module", autouse=True)
def day(airflow):
    """In a zone where it is now past 06:00, `sales_feed` has run since 03:00 and `fx_rates` has failed."""
    zone = timezone(timedelta(hours=(6 - utcnow().hour + 11) % 24 - 11))
    midnight = utcnow().astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    airflow.deploy("morning", files(*documents(midnight)))
    runs = [("fx_rates", midnight + 5 * HOUR, midnight + 5 * HOUR + 4 * MINUTE, "failed")]
    for name, (hour, usual, *_) in PIPELINES.items():
        for days_ago, minutes in enumerate([DONE_TODAY.get(name), usual, usual - 1, usual + 1]):
            fire = midnight + hour * HOUR - days_ago * DAY
            runs += [(name, fire, fire + minutes * MINUTE, "success")] if minutes else []
    for name, fire, *_ in runs:
        airflow.trigger(name, fire)
    backdate(airflow, runs)
    airflow.mark("hold", "sales_feed", business_day := (midnight - DAY).day)
    for name in PIPELINES:
        airflow.pause(name, False)
    airflow.started("sales_feed", business_day)
    backdate(airflow, [("sales_feed", midnight + 3 * HOUR, None, "running")])
    yield business_day
    airflow.mark("hold", "sales_feed", business_day, on=False)
    for name in PIPELINES:
        airflow.pause(name)
    airflow.deploy("morning", files(*documents(midnight, with_deadlines=False)))  # the other tests expect none


def items(frame):
    return frame.get_by_role("list", name="Deadlines").get_by_role("listitem")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_gravest_deadline_is_shown_with_its_cause_and_its_critical_path(visit, theme):
    page, frame = visit(VIEW, color_scheme=theme)
    expect(frame.locator("html")).to_have_attribute("data-theme", theme)
    expect(items(frame).locator(".name")).to_have_text(GRAVEST_FIRST)
    expect(items(frame).locator("p")).to_have_text(
        [
            re.compile(r"Expected \d\d:\d\d, .* late"),
            re.compile(r"Stuck\. Mend it by 08:[01]\d"),
            "Done 05:12, 12 min late",
            "Expected 09:50, 1 h 10 min to spare",
            "Done 03:38, 22 min to spare",
        ]
    )
    signs = items(frame).locator(".icon").evaluate_all("all => all.map((icon) => getComputedStyle(icon).maskImage)")
    assert len(set(signs[1:])) == 4 and "none" not in signs
    detail = frame.get_by_label("Selected deadline")
    expect(detail.get_by_label("Cause")).to_contain_text(re.compile("sales_feed is running late.*usually takes 50 min"))
    expect(detail.get_by_role("link", name="Repair")).to_have_count(0)
    expect(detail.locator(".leg .name")).to_contain_text(
        ["sales_feed", "sales_facts", "store_totals", "morning_report"]
    )

    def edges(selector):
        box = detail.locator(selector).last.bounding_box()
        return box["x"], box["x"] + box["width"]

    (now, _), (due, _) = edges(".marker.now"), edges(".marker.due")
    (start, end), (usual_start, usual_end) = edges(".at-fault .ran"), edges(".at-fault .usual")
    assert (start, end) == pytest.approx((usual_start, now), abs=1)
    assert (usual_end - usual_start) / (due - start) == pytest.approx(50 / 330, abs=0.01)
    assert now < edges(".leg .usual")[1] < due < edges(".leg .expected")[1]
    expect(detail.locator(".leg").last).to_be_in_viewport(ratio=0.99)
    detail.get_by_label("Cause").get_by_role("link", name="Log").click()
    expect(page).to_have_url(re.compile("/dags/sales_feed/runs/.*/tasks/work"))


def test_the_keyboard_selects_and_the_address_keeps_the_selection(visit):
    page, frame = visit(VIEW, user="viewer")
    title = frame.get_by_label("Selected deadline").get_by_role("heading", level=2)
    expect(title).to_have_text(GRAVEST_FIRST[0])  # the toolbar is drawn before the list
    frame.get_by_role("button", name="Today").press("Tab")
    for key, expected in (("End", "web_sessions"), ("ArrowUp", "churn_scores"), ("ArrowUp", "ads_spend")):
        page.keyboard.press(key)
        expect(title).to_have_text(expected)
    expect(frame.get_by_role("button", name="ads_spend, due 05:00: finished late")).to_be_focused()
    page.reload()
    expect(title).to_have_text("ads_spend")
    expect(frame.get_by_label("Critical path")).to_contain_text("+32 min")
    expect(frame.get_by_role("link", name="Repair")).to_have_count(0)
    frame.get_by_label("Search").fill("fx_")
    expect(title).to_have_text("finance_close")
    frame.get_by_label("Day of the deadlines").fill("2001-01-01")
    expect(frame.get_by_text("No deadlines on 2001-01-01")).to_be_visible()


def test_a_dags_own_tab_has_the_deadlines_that_it_puts_at_risk(visit):
    page, frame = visit("dags/sales_feed/plugin/jm-dag#/deadlines")
    expect(frame.get_by_role("heading", level=2)).to_have_text("morning_report")
    expect(frame.get_by_role("status")).to_have_text("1 at risk")
    page.goto(page.url.replace("sales_feed", "vendor_export"))
    expect(frame.get_by_text("This DAG has no deadline today, and puts none at risk")).to_be_visible()


def test_a_repair_says_how_long_it_takes_and_puts_the_deadline_back_on_time(airflow, visit, day):
    airflow.mark("hold", "fx_rates", day)
    _, frame = visit(VIEW)
    items(frame).get_by_role("link", name="Repair fx_rates").click()
    expect(frame.get_by_label("Preview")).to_contain_text("About 20 min: it goes by usual durations.")
    frame.get_by_role("button", name="Start repair").click()
    running = re.compile(r"\d+ (s|min) spent, about (20|19|18) min left")
    expect(frame.locator("header .timer")).to_have_text(running)
    frame.get_by_role("link", name="Backfills").click()
    expect(frame.get_by_role("row").filter(has_text="fx_rates").locator(".timer")).to_have_text(running)
    airflow.mark("hold", "fx_rates", day, on=False)
    (backfill,) = airflow.hook.plugin("GET", "backfills", params={"dag": "fx_rates"})["backfills"]
    assert airflow.outcome(backfill["id"]) == "success"
    expect(frame.get_by_role("row").filter(has_text="fx_rates").locator(".timer")).to_have_text(re.compile("took"))
    frame.get_by_role("link", name="Deadlines").click()
    expect(items(frame).filter(has_text="finance_close")).to_contain_text("30 min to spare")

    estimate = airflow.hook.plugin("POST", "plan", json={"targets": "fx_rates"})["estimate"]
    assert estimate["basis"] == "it goes by earlier backfill runs" and estimate["seconds"] < 10 * 60
