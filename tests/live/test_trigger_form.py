"""Airflow's own Trigger form for `jm_backfill`, in Chromium."""

from tests.live.harness import idle
from tests.live.test_page import browser, visit  # noqa: F401
from tests.support import files


def test_targets_on_two_lines(airflow, visit):  # noqa: F811
    airflow.deploy("two_lines", files(idle("line_one"), idle("line_two")))
    page, _ = visit("dags/jm_backfill")
    page.get_by_role("button", name="Trigger").first.click()
    for name, text in [("targets", "line_one\nline_two\n"), ("from", "2026-03-01"), ("to", "2026-03-01")]:
        page.locator(f"#element_{name}").fill(text)
    with page.expect_response(lambda answer: answer.request.method == "POST" and "dagRuns" in answer.url) as sent:
        page.get_by_role("dialog").get_by_role("button", name="Trigger").click()
    assert airflow.ended("jm_backfill", sent.value.json()["dag_run_id"]) == "success"
    assert [airflow.days("line_one"), airflow.days("line_two")] == [[1], [1]]
