"""What the page shows, where it needs no Airflow: the grid's folding, the roots of a wait, and the search."""

import pytest

from airflow_jm_provider.core.catalog.overview import Filter, Labels, overview_of
from airflow_jm_provider.core.status.delays import Delays
from airflow_jm_provider.core.status.grid import count_states_by_date, folded_roots
from airflow_jm_provider.core.status.report import Report
from airflow_jm_provider.core.status.verdicts import Verdicts
from tests.support import catalog_of, files, pipeline, utc
from tests.unit.test_status import daily, deploy, everything, on  # noqa: F401

# ruff: noqa: F811


def judged(world):
    verdicts = Verdicts(world.catalog, world)
    verdicts.load(cycles := everything(world))
    return verdicts, list(filter(verdicts.exists, cycles))


def test_hours_fold_into_their_date_and_adjacent_roots_into_one(deploy):
    hourly = pipeline("hourly", "10 * * * *", trigger={"startDate": "2026-03-01"})
    gaps = [("hourly", utc(f"2026-03-03T{hour:02}:10")) for hour in (5, 6, 7, 12)]
    verdicts, cycles = judged(deploy(hourly, daily("sums", "hourly"), daily("report", "sums"), but=gaps))
    cells = count_states_by_date(verdicts, cycles)
    assert (cells["hourly"]["2026-03-03"], cells["report"]["2026-03-03"]) == ({"ok": 20, "missing": 4}, {"blocked": 1})
    roots = folded_roots(Report(verdicts), cycles)
    assert [(root["from"][11:16], root["to"][11:16], root["cycles"], root["holds"]) for root in roots] == [
        ("04:00", "06:00", 3, 2),
        ("11:00", "11:00", 1, 2),
    ]
    assert roots[0]["repair"] == {"targets": ["hourly", "report", "sums"], "from": "2026-03-03", "to": "2026-03-03"}


def awaited(dag_id, remote=False):
    return {"dagId": dag_id, "businessTime": "2026-03-03T00:00:00+00:00", "status": "no run yet", "remote": remote}


def tally(dag_id, *awaits):
    return {**awaited(dag_id), "checker": "wait", "ready": 0, "awaits": list(awaits)}


def roots_of(world, *checkers, paused=()):
    """Of the first checker. Each is of a run that waits."""
    for cycle in (on(checker["dagId"], 3) for checker in checkers):
        world.stored[cycle]["state"] = "running"
        world.tasks[cycle]["wait"].state, world.tasks[cycle]["work"].state = "deferred", None
    world.is_paused = paused.__contains__
    (row,) = Delays(Report(Verdicts(world.catalog, world)), checkers).describe([checkers[0]])
    return [(root["dagId"], root["state"]) for root in row["roots"]], row


def test_a_wait_has_every_root_however_far_up(deploy):
    documents = (
        daily("broke"),
        daily("late"),
        daily("left", "broke"),
        daily("right", "late"),
        daily("end", "left", "right"),
    )
    world = deploy(*documents, but=[on("late", 3)])
    world.execute(on("broke", 3), failing=["work"])
    checkers = tally("end", awaited("left"), awaited("right")), tally("left", awaited("broke"))
    roots, row = roots_of(world, *checkers, tally("right", awaited("late"), awaited("far", remote=True)))
    assert roots == [("broke", "failed"), ("late", "missing"), ("far", "no run yet")]
    assert row["repair"] == {"targets": ["end"], "from": "2026-03-03", "to": "2026-03-03"}


def test_a_pause_is_the_root_and_not_the_run_that_has_since_succeeded(deploy):
    world = deploy(daily("feed"), daily("middle", "feed"), daily("end", "middle"))
    middle = tally("middle", awaited("feed"))
    roots, row = roots_of(world, middle, paused=["middle"])
    assert (roots, row["awaits"], row["ready"], row["repair"]) == ([("middle", "paused")], [], 1, None)
    roots, row = roots_of(world, tally("end", awaited("middle")), middle, paused=["middle"])
    assert (roots, row["roots"][0]["reason"]) == ([("middle", "waiting")], "its DAG is paused")


@pytest.mark.parametrize(
    ("search", "found"), [("ODS_order", True), ("ads_sales dim_shop", True), ("ods_log", True), ("amount", False)]
)
def test_the_search_knows_the_tables_that_a_pipeline_touches(folder, search, found):
    sql = "CREATE TABLE IF NOT EXISTS ads_sales AS SELECT amount FROM raw.ods_order JOIN dim_shop USING (shop)"
    activities = [
        {"name": "copy", "type": "sql", "connection": "warehouse", "sql": sql},
        {"name": "load", "type": "empty", "dataOutputs": ["ods_log"]},
    ]
    catalog = catalog_of(folder(files(pipeline("p", activities=activities))))
    assert Filter(search).matches(overview_of(catalog["p"], Labels(None, None, "", None, []))) is found
