"""The grid, its repairs and the page's addresses, in Chromium."""

import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.hooks.airflow_api import dag_path
from tests.live.harness import NOT_YET, fire_of, idle
from tests.live.test_page import browser, visit  # noqa: F401
from tests.retail import field, table
from tests.support import checker, files, pipeline, utc, write

# ruff: noqa: F811

#: They are owed, and so long past that the scheduler makes no run of its own.
TWO_DAYS = {"startDate": "2026-03-02", "endDate": "2026-03-03T03:00"}
THREE_HOURS = {"startDate": "2026-03-01T01:00", "endDate": "2026-03-01T03:30"}
GRID = "plugin/jm#/?q=shop_&from=2026-03-01&to=2026-03-02"
PYTHON = """
from airflow.providers.standard.operators.empty import EmptyOperator
with DAG("py_labelled", dag_display_name="Nightly Export", tags=["gdpr"]):
    EmptyOperator(task_id="work")
"""


def quick(name, *waits, cron="0 2 * * *", trigger=TWO_DAYS, **spec):
    return pipeline(name, cron, waits=waits, trigger=trigger, checkIntervalInSeconds=6, **spec)


def stock(name, source, units="s.units"):
    sources = [{"name": "s", "table": source}]
    made = table(name, "fact", ["id"], [field("id", "s.id"), field("units", units)], sources)
    made["spec"]["trigger"] |= NOT_YET
    return made


DOCUMENTS = files(
    idle("shop_feed", trigger=TWO_DAYS),
    quick("shop_report", "shop_feed"),
    quick("shop_clicks", cron="10 * * * *", trigger=THREE_HOURS),
    quick("form_top", parameters=[{"name": "region", "default": "all"}]),
    quick("form_middle", "form_top"),
    quick("form_bottom", "form_middle"),
    quick("late_one"),
    quick("late_two"),
    pipeline("late_both", activities=[checker("wait", "late_one", "late_two", deferrable=True)], trigger=TWO_DAYS),
    stock("stock_in", "ods_shelf"),
    stock("stock_mid", "stock_in"),
    stock("stock_out", "stock_mid"),
)


@pytest.fixture(scope="module", autouse=True)
def deployed(airflow):
    airflow.deploy("grid", {**DOCUMENTS, "load.py": PYTHON})
    airflow.mark("fail", "shop_feed", 2)
    airflow.run("shop_clicks", utc("2026-03-01T01:10"))
    airflow.run("shop_feed", fire_of(1), fire_of(2))
    airflow.run("shop_report", fire_of(1), fire_of(2))


def cell(frame, name):
    return frame.get_by_role("gridcell", name=name)


def test_a_selection_survives_reload_and_back_and_can_be_shared(visit):
    page, frame = visit("plugin/jm")
    frame.get_by_label("Search").fill("shop_")
    expect(frame.get_by_role("rowheader")).to_have_count(3)
    frame.get_by_label("First business date").fill("2026-03-01")
    frame.get_by_label("Last business date").fill("2026-03-02")
    expect(cell(frame, "shop_clicks 2026-03-01: 2 missing, 1 ok")).to_have_text("2/3")
    cell(frame, "shop_feed 2026-03-01: ok").click()
    for key in ("ArrowRight", "ArrowDown"):
        page.keyboard.press(key)

    def is_selected(frame):
        expect(frame.get_by_role("gridcell", selected=True)).to_have_accessible_name("shop_report 2026-03-02: blocked")
        expect(frame.get_by_label("Selection", exact=True)).to_contain_text("Blocked: shop_feed failed on 2026-03-02")
        expect(frame.get_by_label("Search")).to_have_value("shop_")

    is_selected(frame)
    page.reload()
    is_selected(frame)
    frame.get_by_label("Selection", exact=True).get_by_role("link", name="shop_feed").click()
    expect(page).to_have_url(re.compile("/dags/shop_feed/runs/.*/tasks/work"))
    page.go_back()
    is_selected(frame)
    frame.get_by_role("link", name="Pipelines").click()
    expect(frame.get_by_role("row")).to_have_count(4)
    page.go_back()
    is_selected(frame)
    _, shared = visit(page.url.partition("/airflow/")[2], user="viewer")
    is_selected(shared)
    expect(shared.get_by_role("link", name="Repair")).to_have_count(0)


def test_a_dags_own_tab_keeps_its_address_too(visit):
    page, frame = visit("dags/shop_report/plugin/jm-dag#/?from=2026-03-01&to=2026-03-02")
    expect(frame.get_by_role("rowheader")).to_have_text(["shop_feed upstream", "shop_report"])
    cell(frame, "shop_report 2026-03-02").click()
    frame.get_by_role("link", name="Waiting now").click()
    page.reload()
    expect(frame.get_by_text("No checker is waiting")).to_be_visible()
    page.go_back()
    expect(frame.get_by_role("gridcell", selected=True)).to_have_accessible_name("shop_report 2026-03-02: blocked")


def test_roots_are_those_of_the_whole_filter(airflow):
    asked = {"q": "shop_", "from": "2026-03-01", "to": "2026-03-02", "limit": 1}
    grid = airflow.hook.plugin("GET", "grid", params=asked)
    assert [row["dagId"] for row in grid["rows"]] == ["shop_clicks"]
    assert [(root["dagId"], root["cycles"], root["holds"]) for root in grid["roots"]] == [
        ("shop_feed", 1, 1),
        ("shop_clicks", 2, 0),
    ]
    assert airflow.hook.plugin("GET", "grid", params={**asked, "offset": 50})["offset"] == 2


def test_mark_one_root_and_repair_the_other_with_the_plan_that_was_shown(airflow, visit):
    page, frame = visit(GRID)
    frame.get_by_label("Mark shop_clicks 2026-03-01 01:00 to 02:00").click()
    frame.get_by_label("Reason").fill("the tracker was down")
    page.keyboard.press("Enter")
    expect(cell(frame, "shop_clicks 2026-03-01: 3 ok")).to_be_visible()

    frame.get_by_label("Repair shop_feed 2026-03-02").click()
    expect(frame.get_by_label("Preview")).to_contain_text("2 steps of 2 pipelines")
    airflow.mark("fail", "shop_feed", 2, on=False)
    run_id = airflow.runs("shop_feed")[1]["dag_run_id"]
    airflow.api("POST", f"{dag_path('shop_feed', run_id)}/clear", json={"dry_run": False})
    assert airflow.ended("shop_feed", run_id) == "success"
    frame.get_by_role("button", name="Start repair").click()
    expect(frame.get_by_role("alert")).to_contain_text("nothing was started")
    expect(frame.get_by_label("Preview")).to_contain_text("1 step of 1 pipeline")
    frame.get_by_role("button", name="Start repair").click()
    expect(frame.locator("header").get_by_role("status")).to_have_text("success", timeout=120_000)
    assert airflow.days("shop_feed").count(2) == 1
    page.goto(f"{airflow.stack.url}/{GRID}")
    expect(frame.get_by_label("Root causes")).to_contain_text("Every cycle here is ok")


def test_the_forms_boxes_agree_with_its_plan(visit):
    page, frame = visit("plugin/jm#/new/form_top?from=2026-03-01&to=2026-03-01")
    planned, box = frame.get_by_label("Preview").get_by_role("heading", level=3), frame.get_by_role("checkbox")
    middle = frame.get_by_role("checkbox", name="form_middle")
    frame.get_by_role("checkbox", name="form_bottom").check()
    expect(planned).to_have_count(3)
    expect(middle).to_be_checked()
    expect(middle).to_be_disabled()
    frame.get_by_label("All of them").check()
    frame.get_by_label("A list").check()
    frame.get_by_label("Dates and ranges").fill("2026-02-01")  # which the downstream does not owe
    expect(planned).to_have_count(1)
    expect(box.and_(frame.locator(":checked"))).to_have_count(1)
    frame.get_by_label("Dates and ranges").fill("2026-02-01, 2026-03-01..2026-03-02")
    expect(planned).to_contain_text(["form_top 3 steps", "form_middle 2 steps", "form_bottom 2 steps"])
    expect(box.and_(frame.locator(":checked"))).to_have_count(3)

    frame.get_by_text("More options").click()
    frame.get_by_label("Let a table lose").check()
    with page.expect_response(lambda answer: "api/plan" in answer.url and "north" in answer.request.post_data) as sent:
        frame.get_by_label("Parameters").fill("region=north")
    request = sent.value.json()["request"]
    assert (request["parameters"], request["allowLoss"]) == ({"region": "north"}, True)

    page.goto(page.url.partition("#")[0] + "#/new/form_bottom?from=2026-03-01&to=2026-03-01")
    frame.get_by_label("Upstream").select_option("needed")
    expect(planned).to_contain_text(["form_top", "form_middle", "form_bottom"])
    page.goto(page.url.partition("#")[0] + "#/new/shop_clicks?from=2026-03-01&to=2026-03-01")
    frame.get_by_label("First time").fill("05:00")
    frame.get_by_label("Last time").fill("09:00")
    expect(planned).to_contain_text(["shop_clicks 5 steps"])


def test_a_refused_request_is_listed_on_the_controllers_own_tab(airflow, visit):
    assert airflow.ended("jm_backfill", airflow.trigger("jm_backfill", None, conf={"targets": "form_tip"})) == "failed"
    _, frame = visit("dags/jm_backfill/plugin/jm-dag")
    row = frame.get_by_role("row").filter(has_text="form_tip")
    expect(row).to_contain_text(re.compile("refused.*did you mean form_top"))
    row.get_by_role("link").click()
    expect(frame.get_by_role("alert")).to_contain_text("did you mean form_top")
    expect(frame.get_by_role("button", name="Resume")).to_have_count(0)


def test_waiting_now_names_every_root_and_a_pause(airflow):
    def roots():
        checkers = airflow.hook.plugin("GET", "waiting", params={"dag": "late_both"})["checkers"]
        return [(root["dagId"], root["state"]) for checker in checkers for root in checker["roots"]]

    run_id = airflow.trigger("late_both", fire_of(1))
    assert airflow.until(roots, "its first check") == [("late_one", "missing"), ("late_two", "missing")]
    airflow.pause("late_both")
    airflow.run("late_one", fire_of(1))
    assert roots() == [("late_both", "paused"), ("late_two", "missing")]
    airflow.api("PATCH", dag_path("late_both", run_id), json={"state": "failed"})
    assert roots() == []


def test_waiting_now_scans_no_table(airflow):
    from airflow_jm_provider.web.store.checkers import WAITING_TASKS

    with closing(sqlite3.connect(airflow.stack.home / "airflow.db")) as database:
        query = WAITING_TASKS.compile(compile_kwargs={"literal_binds": True})
        steps = [row[-1] for row in database.execute(f"EXPLAIN QUERY PLAN {query}")]
    assert any(step.startswith("SEARCH task_state_store") for step in steps), steps
    assert not any(step.startswith("SCAN") for step in steps), steps


def test_the_search_finds_raw_tables_tags_and_display_names(airflow):
    def found(text):
        return [row["dagId"] for row in airflow.hook.plugin("GET", "pipelines", params={"q": text})["pipelines"]]

    assert [found("ods_shelf"), found("GDPR"), found("nightly export")] == [["stock_in"], *[["py_labelled"]] * 2]


def test_a_python_dag_whose_file_no_longer_imports_is_shown_as_broken(airflow):
    def shown():
        return {
            row["dagId"]: row["broken"]
            for row in airflow.hook.plugin("GET", "pipelines", params={"q": "py_frail", "broken": True})["pipelines"]
        }

    source = "from airflow.sdk import DAG\nfrail = DAG('py_frail')\n"
    write(airflow.stack.dags, {"frail.py": source})
    airflow.until(shown, "it to load", 90)
    try:
        write(airflow.stack.dags, {"frail.py": source + "raise ValueError('no such region')\n"})
        fault = airflow.until(lambda: shown().get("py_frail"), "it to break", 90)
        assert (fault["file"], fault["errors"][0]["message"]) == ("frail.py", "ValueError: no such region")
    finally:
        write(airflow.stack.dags, {"frail.py": source})
        airflow.until(lambda: not airflow.api("GET", "importErrors")["import_errors"], "it to load again", 90)


def test_an_open_list_follows_an_edit_and_a_broken_file_stays_in_sight(airflow, visit):
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        warehouse.executescript("CREATE TABLE ods_shelf (id, units); INSERT INTO ods_shelf VALUES (1, 5)")
    airflow.run("stock_in", cron_schedule("0 2 * * *", "UTC").at_or_before(utcnow()))
    page, frame = visit("plugin/jm#/pipelines?q=stock_")
    rows = frame.locator("tbody tr")
    expect(rows).to_contain_text([re.compile("stock_in.*none"), re.compile("stock_mid.*not computed")])
    frame.get_by_label("Actions for stock_in").click()
    edited = files(stock("stock_in", "ods_shelf", "s.units * 2"), {**stock("stock_mid", "stock_in"), "colour": "red"})
    airflow.deploy("grid", {**edited, "load.py": PYTHON})
    expect(rows).to_contain_text([re.compile("stock_in.*1 field"), "stock_mid broken"], timeout=60_000)
    frame.get_by_role("link", name="Fields", exact=True).click()  # in the menu, which is still open
    expect(frame.get_by_label("Lineage").last).to_contain_text(re.compile("units brokenstock_mid.*stock_out"))
    page.goto(page.url.partition("#")[0] + "#/graph/stock_mid")
    expect(frame.locator(".box")).to_have_count(3)
    expect(frame.get_by_label("Details")).to_contain_text("unknown key colour")
    page.goto(page.url.partition("#")[0] + "#/new/stock_mid")
    expect(frame.get_by_role("main")).to_contain_text("unknown key colour")
    airflow.deploy("grid", {**DOCUMENTS, "load.py": PYTHON})
