"""The graph's states and words, and the boxes of a field's chains, in Chromium on a real Airflow."""

import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.cycles.times import utcnow
from tests.live.harness import NOT_YET, fire_of, idle
from tests.live.test_page import browser, visit  # noqa: F401
from tests.retail import field, table
from tests.support import files, pipeline, utc

# ruff: noqa: F811

#: They are owed, and so long past that the scheduler makes no run of its own.
TWO_DAYS = {"startDate": "2026-03-02", "endDate": "2026-03-03T03:00"}
THREE_HOURS = {"startDate": "2026-03-01T01:00", "endDate": "2026-03-01T03:30"}
LAST_WEEK = {"name": "map_feed", "offsetsType": "INTERVAL", "offsets": [-6, 0]}
QUERY = "SELECT weight /* <b>kg</b> */ FROM map_parcel WHERE ds = '${DATE}'"
SCHEMES = pytest.mark.parametrize("scheme", ["light", "dark"])


@pytest.fixture(scope="module", autouse=True)
def deployed(airflow):
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        warehouse.executescript("CREATE TABLE ods_parcel (id, grams); INSERT INTO ods_parcel VALUES (1, 5)")
    fields = [field("id", "p.id"), field("weight", "p.grams * 1000")]
    parcels = table("map_parcel", "fact", ["id"], fields, [{"name": "p", "table": "ods_parcel"}])
    parcels["spec"]["trigger"] |= NOT_YET
    weigh = {"name": "weigh", "type": "sql", "connection": "warehouse", "sql": QUERY}
    documents = files(
        idle("map_feed", trigger=TWO_DAYS),
        pipeline("map_clicks", "10 * * * *", trigger=THREE_HOURS),
        pipeline("map_report", waits=["map_feed"], trigger=TWO_DAYS, checkIntervalInSeconds=6),
        idle("map_trend", waits=[LAST_WEEK, "map_clicks", {"name": "map_report", "offsets": [-1]}]),
        parcels,
        idle("map_freight", activities=[{"name": "all", "type": "group", "activities": [weigh]}]),
    )
    airflow.deploy("map", documents)
    airflow.mark("fail", "map_feed", 2)
    airflow.run("map_clicks", utc("2026-03-01T01:10"))
    airflow.run("map_feed", fire_of(1), fire_of(2))
    airflow.run("map_report", fire_of(1), fire_of(2))
    airflow.run("map_parcel", cron_schedule("0 2 * * *", "UTC").at_or_before(utcnow()))


@SCHEMES
def test_edges_speak_plainly_and_boxes_show_the_grids_states_for_a_date(airflow, visit, scheme):
    page, frame = visit("plugin/jm#/graph/map_trend", color_scheme=scheme)
    expect(frame.locator("html")).to_have_attribute("data-theme", scheme)
    for parent, words in {
        "feed": "the last 7 days",
        "clicks": "the 24 hours of that day",
        "report": "the day before",
    }.items():
        expect(frame.get_by_label(f"map_trend waits for map_{parent}")).to_have_text(words)

    def sign(name):
        return frame.locator(f".head[data-key=map_{name}]").get_by_role("img")

    frame.get_by_label("Business date").fill("2026-03-01")
    expect(sign("feed")).to_have_accessible_name("2026-03-01: ok")
    expect(sign("clicks")).to_have_accessible_name("2026-03-01: 2 missing, 1 ok")
    frame.get_by_label("The date after").click()
    frame.get_by_role("button", name="1 blocked").click()
    page.reload()
    expect(sign("feed")).to_have_accessible_name("2026-03-02: failed")
    expect(sign("report")).to_have_accessible_name("2026-03-02: blocked")
    expect(sign("trend")).to_have_accessible_name("2026-03-02: no cycle")
    expect(frame.get_by_label("Details", exact=True)).to_contain_text("Blocked: map_feed failed on 2026-03-02")
    frame.get_by_role("button", name="Latest").click()
    expect(page).not_to_have_url(re.compile("date="))


@SCHEMES
def test_a_box_in_a_chain_opens_its_details_log_and_code(visit, scheme):
    page, frame = visit("plugin/jm#/fields/map_parcel?field=weight", color_scheme=scheme)
    dialog = frame.get_by_role("dialog")
    frame.get_by_title("ods_parcel.grams").click()
    expect(dialog).to_contain_text("Raw tableods_parcel")
    page.keyboard.press("Escape")

    frame.get_by_title("map_freight.all.weigh").press("Enter")
    expect(dialog).to_contain_text("Pipelinemap_freight")
    expect(dialog.get_by_role("region", name="Code").locator("pre")).to_have_text(QUERY)
    page.keyboard.press("Escape")

    frame.get_by_title("map_parcel.weight").first.click()
    expect(dialog).to_contain_text("Definitionp.grams * 1000")
    expect(dialog.get_by_role("region", name="Code")).to_contain_text(re.compile("INSERT INTO.*grams", re.S))
    expect(dialog.get_by_role("link", name="Operation log")).to_have_attribute(
        "href", "/airflow/dags/map_parcel/events"
    )
    dialog.get_by_role("region", name="Log").get_by_role("link", name="ok").click()
    expect(page).to_have_url(re.compile("/dags/map_parcel/runs/.*/tasks/node-p"))
