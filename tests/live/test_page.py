"""The page in Chromium, inside Airflow's frame and under a URL prefix, and who may call its routes."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.live.harness import NOT_YET, fire_of, idle, work
from tests.retail import field, table
from tests.support import checker, files, unavailable, utc

MARKUP = "<img src=x onerror=window.hacked=1><b>粗</b>"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module", autouse=True)
def deployed(airflow):
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        warehouse.executescript(
            "CREATE TABLE raw_sale (id, price); CREATE TABLE raw_tax (id, rate); INSERT INTO raw_sale VALUES (1, 5)"
        )
    fields = [
        field("id", "s.id"),
        field("price", "s.price"),
        field("币种", f"'{MARKUP}'", "TEXT"),
        field("rate", "t.rate"),
    ]
    sources = [{"name": "s", "table": "raw_sale"}, {"name": "t", "table": "raw_tax", "join": "t.id = s.id"}]
    sales = table("销售", "fact", ["id"], fields, sources, displayName=MARKUP, owner=MARKUP)
    sales["spec"]["trigger"] |= {**NOT_YET, "timezone": "Asia/Shanghai"}

    def reader(name, column):
        sql = f"CREATE TABLE IF NOT EXISTS {name} (ds, n); INSERT INTO {name} SELECT ds, {column} FROM 销售 WHERE ds = '${{DATE}}'"
        activities = [{"name": "copy", "type": "sql", "connection": "warehouse", "sql": sql}]
        owed = {"startDate": "2026-03-13", "endDate": "2026-03-14T03:00"}
        return idle(name, activities=activities, waits=["销售"], trigger=owed)

    stuck = idle("stuck", activities=[checker("wait", "held", deferrable=True)])
    content = files(sales, reader("prices", "price"), reader("rates", "rate"), idle("held"), stuck, idle("doubled"))
    content |= files(idle("together", activities=[work(command='bash "$AIRFLOW_HOME/work.sh" ${from.dd}')], batch=3))
    airflow.deploy("page", {**content, "markup.pipeline.yml": f"'{MARKUP}': 1"})
    airflow.run("销售", fire_of(11, "18:00"), fire_of(12, "18:00"))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking", "--disable-component-update"]
        )


@pytest.fixture
def visit(airflow, browser):
    contexts, errors = [], []

    def open_page(path="plugin/jm", user="admin", **options):
        contexts.append(
            browser.new_context(timezone_id="America/Los_Angeles", viewport={"width": 1280, "height": 800}, **options)
        )
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error) if "/jm/" in str(error.stack) else None)
        page.on(
            "request",
            lambda sent: (
                errors.append(sent.url)
                if not sent.url.startswith((airflow.stack.url, "data:", "blob:")) and "/jm/" in sent.frame.url
                else None
            ),
        )
        page.goto(f"{airflow.stack.url}/")
        page.fill("input[name=username]", user)
        page.fill("input[name=password]", airflow.stack.passwords[user])
        page.click("button[type=submit]")
        expect(page.get_by_role("link", name="Pipelines")).to_be_visible()
        page.goto(f"{airflow.stack.url}/{path}")
        return page, page.frame_locator("iframe")

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


def test_pick_a_field_see_its_companions_and_downstream_and_watch_it_finish(airflow, visit):
    page, frame = visit("plugin/jm#/pipelines")
    frame.get_by_label("Search").fill("币种")
    expect(frame.get_by_role("row")).to_have_count(2)
    expect(frame.get_by_role("row").last).to_contain_text(MARKUP)
    frame.get_by_label("Actions for 销售").click()
    expect(frame.get_by_role("link", name="Edit", exact=True).last).to_have_attribute(
        "href", "https://git.example.com/edit/%E9%94%80%E5%94%AE.table.yml"
    )
    frame.get_by_role("link", name="Fields", exact=True).click()
    expect(frame.get_by_label("Lineage").last).to_contain_text("prices")
    frame.get_by_role("button", name="id", exact=True).click()
    expect(frame.get_by_label("Production chain").locator("option")).to_have_text(["node-s", "node-s-t"])
    frame.get_by_label("From", exact=True).fill("2026-03-12")
    frame.get_by_label("To", exact=True).fill("2026-03-13")
    expect(frame.get_by_role("row").last.get_by_role("img")).to_have_count(2)
    frame.get_by_label("Select price").check()
    page.reload()
    frame.get_by_role("button", name="Backfill 1 selected").click()

    frame.get_by_label("Name", exact=True).fill(MARKUP)
    expect(frame.get_by_label("First business date")).to_have_value("2026-03-12")
    expect(frame.get_by_label("Last business date")).to_have_value("2026-03-13")
    frame.get_by_label("Groups").select_option("2")
    companion = frame.get_by_label("币种")
    expect(companion).to_be_checked()
    expect(companion).to_be_disabled()
    expect(frame.get_by_role("group", name="What to run")).to_contain_text("companion: in the same node")
    expect(frame.get_by_role("group", name="Downstream").locator("label")).to_have_text([re.compile("^prices2 steps")])
    frame.get_by_role("checkbox", name="prices").check()
    page.reload()
    expect(frame.get_by_label("Preview").locator(".group")).to_have_text(["Group 103-12", "Group 203-13"] * 2)
    frame.get_by_role("button", name="Start backfill").dblclick()

    expect(frame.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(frame.get_by_role("status")).to_have_text("success", timeout=120_000)
    assert airflow.hook.plugin("GET", "backfills", params={"dag": "销售"})["total"] == 1
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        assert sorted(warehouse.execute("SELECT * FROM prices")) == [("2026-03-12", 5), ("2026-03-13", 5)]
    assert page.frames[1].evaluate("[window.hacked, document.querySelectorAll('img, b').length]") == [None, 0]
    frame.locator("a.chip").first.click()
    expect(page).to_have_url(re.compile("/airflow/dags/%E9%94%80%E5%94%AE/runs/"))


def test_the_graph_on_a_dags_tab_by_keyboard_and_in_the_dark(visit):
    page, frame = visit("dags/prices/plugin/jm-dag#/graph/prices", color_scheme="dark")
    expect(frame.locator("html")).to_have_attribute("data-theme", "dark")
    expect(frame.get_by_label("prices waits for 销售")).to_contain_text("price")
    frame.get_by_label("Nodes of 销售").press("Enter")
    expect(frame.get_by_label("Nodes of 销售")).to_have_attribute("aria-expanded", "true")
    expect(frame.get_by_label("Nodes of 销售")).to_be_focused()
    frame.get_by_role("button", name="Show 1 more child pipeline").press("Enter")
    expect(frame.locator(".box")).to_have_count(3)
    page.reload()
    expect(frame.locator(".box")).to_have_count(3)
    before = frame.locator(".stage").get_attribute("style")
    frame.get_by_role("group", name="The graph around prices").press("+")
    assert frame.locator(".stage").get_attribute("style") != before
    frame.get_by_title("node-s", exact=True).press("Enter")
    frame.get_by_role("button", name="Materialisation code").press("Enter")
    expect(frame.get_by_role("dialog")).to_contain_text(f"'{MARKUP}'")
    page.keyboard.press("Escape")
    expect(frame.get_by_role("dialog")).to_have_count(0)


def test_waiting_now_and_stop_and_resume(airflow, visit):
    airflow.mark("hold", "held", 1)
    backfill = airflow.backfill("held", 1, 2, name="by hand")
    waiter = airflow.trigger("stuck", fire_of(2))
    _, frame = visit()
    expect(frame.locator("details[data-key$='markup.pipeline.yml']")).to_contain_text(f"unknown key {MARKUP}")
    frame.get_by_role("link", name="Waiting now").click()
    expect(frame.get_by_role("row").filter(has_text="stuck")).to_contain_text(
        re.compile(r"\d+ of 3000.*held 2026-03-02, no run yet.*held 2026-03-02, missing")
    )
    frame.get_by_role("link", name="Backfills").click()
    frame.get_by_role("link", name="by hand").click()
    expect(frame.get_by_role("link", name="Log", exact=True)).to_have_count(
        2
    )  # the controller's and the running task's
    frame.get_by_role("button", name="Stop").click()
    frame.get_by_role("button", name="Stop after running steps").click()
    expect(frame.get_by_role("status")).to_have_text("stopping")
    airflow.mark("hold", "held", 1, on=False)
    frame.get_by_role("button", name="Resume").click(timeout=60_000)
    expect(frame.get_by_role("status")).to_have_text("success", timeout=120_000)
    assert (airflow.days("held"), airflow.ended("stuck", waiter)) == ([1, 2], "success")
    status = airflow.status(backfill)
    started, _, resumed = events = status["events"]
    assert [event["action"] for event in events] == ["started", "stopped", "resumed"]
    stretches = (started["time"], resumed["idleSince"]), (resumed["time"], status["endedAt"])
    assert status["secondsSpent"] == round(sum((utc(end) - utc(start)).total_seconds() for start, end in stretches))


def test_a_running_batch_is_one_row_of_its_backfill(airflow, visit):
    airflow.mark("hold", "together", 1)
    backfill = airflow.backfill("together", 1, 5)
    _, frame = visit(f"plugin/jm#/backfills/{backfill}")
    expect(frame.get_by_role("row").last).to_contain_text("2026-03-01 and 2 more, in one batch")
    expect(frame.get_by_role("row")).to_have_count(2)
    expect(frame.get_by_role("group", name="One batch")).to_have_text(["03-0103-0203-03", "03-0403-05"])
    expect(frame.locator("header .timer")).to_contain_text("spent, no estimate of the rest")
    airflow.mark("hold", "together", 1, on=False)
    assert airflow.outcome(backfill) == "success"


def test_a_viewer_is_offered_no_backfill(visit):
    _, frame = visit("plugin/jm#/pipelines?q=doubled", user="viewer")
    expect(frame.get_by_label("Actions for doubled")).to_be_visible()
    expect(frame.get_by_label("Backfill doubled")).to_have_count(0)


def routes(airflow):
    from airflow_jm_provider.web.app import app

    found = [(method, re.sub(r"\{.*?\}", "main.js", route.path)) for route in app.routes for method in route.methods]
    assert len(found) > 20
    return [(method, f"{airflow.stack.url}/jm{path}") for method, path in found]


def token(airflow, user):
    body = {"username": user, "password": airflow.stack.passwords[user]}
    return requests.post(f"{airflow.stack.url}/auth/token", json=body).json()["access_token"]


def test_every_route_needs_a_login_and_every_write_a_role_and_our_page(airflow):
    request = {"targets": "doubled", "from": "2026-03-01", "to": "2026-03-01"}
    viewer, admin = token(airflow, "viewer"), token(airflow, "admin")
    for method, url in routes(airflow):
        assert requests.request(method, url, json=request).status_code == 401, url
        if method != "GET":
            attempts = [
                {"headers": {"Authorization": f"Bearer {viewer}"}},
                {"cookies": {"_token": viewer}, "headers": {"X-JM-Request": "1"}},
                {"cookies": {"_token": admin}},
                {"cookies": {"_token": admin}, "headers": {"X-JM-Request": "1", "Sec-Fetch-Site": "same-site"}},
            ]
            answers = [requests.request(method, url, json=request, **attempt) for attempt in attempts]
            assert [answer.status_code for answer in answers] == [403] * 4, url
    assert not airflow.runs("doubled")


def test_a_request_that_is_sent_twice_starts_one_backfill(airflow):
    sent = {
        "json": {"targets": "doubled", "from": "2026-03-01", "to": "2026-03-01"},
        "headers": {"Idempotency-Key": "the-same-key"},
    }
    first = airflow.hook.plugin("POST", "backfills", **sent)["id"]
    assert airflow.outcome(first) == "success"
    assert (airflow.hook.plugin("POST", "backfills", **sent)["id"], airflow.days("doubled")) == (first, [1])
