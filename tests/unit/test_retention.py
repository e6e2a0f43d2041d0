"""What `retention` and `lookback` mean to documents, to `status` and to plans."""

from dataclasses import replace
from datetime import date

import pytest

from airflow_jm_provider.core.backfill.needed_dates import needed_dates
from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.cycles.times import date_range
from airflow_jm_provider.core.tables.records.entries import Entry
from tests.retail import Retail, field, metrics, table
from tests.support import catalog_of, cli, files, pipeline, utc
from tests.unit.simulated import Simulated
from tests.unit.test_status import FROM_MARCH, daily, deploy, on, status, wrong  # noqa: F401

TRIGGER = {"cronExpression": "0 2 * * *", **FROM_MARCH}


def fact(name="sale", source="ods_sale", where="s.sold = '${DATE}'", trigger=TRIGGER, **spec):
    fields, sources = (
        [field("id", "s.id"), field("amount", "s.amount")],
        [{"name": "s", "table": source, "where": where}],
    )
    return table(name, "fact", ["id"], fields, sources, trigger=trigger, **spec)


def summary(period, trigger=TRIGGER):
    fields = [{"name": "total", "atomicMetric": "total", "period": period}]
    return table("shop", "summary", [], fields, trigger=trigger), metrics("sale", {"total": "sum(amount)"})


def with_records(world):
    """Every date is on record as it is defined. Returns the entries that differ, by table and day."""
    edits = {}

    def table_records(of, day):
        return {n: replace(Entry(f.fingerprint), **edits.get((of.name, day.day), {})) for n, f in of.owned.items()}

    world.table_records = lambda *span: table_records
    return edits


def needed(world, first=date(2026, 3, 1), last=date(2026, 3, 6)):
    return needed_dates(world.catalog, world, world.catalog["sale"], list(date_range(first, last)))


def days(found):
    return {day.day: reader for day, reader in found.items()}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"lookback": 3}, "`3` is not a number of days; write one from 1d to 9999d"),
        ({"retention": "1y"}, "`1y` is not a number of days"),
        ({"retention": "0d"}, "`0d` is not a number of days"),
        ({"lookback": "3d", "retention": "3d"}, "make it longer than `lookback`"),
        ({"lookback": "3d", "where": "1 = 1"}, "a snapshot's past dates cannot be computed again"),
    ],
)
def test_a_wrong_lookback_or_retention_is_refused(folder, spec, message):
    code, printed = cli("validate", folder(files(fact(**spec))))
    assert code and message in f"{printed}{code}"


def test_a_project_cannot_give_its_tables_a_retention(folder):
    assert cli("validate", folder({**Retail().files, "project.yml": {"defaults": {"retention": "9d"}}}))[0]


@pytest.mark.parametrize(
    ("reader", "first"),
    [
        (summary("1d"), "2026-03-05"),
        (summary("30d"), "2026-02-05"),
        (summary("wtd"), "2026-03-02"),
        (summary("mtd"), "2026-03-01"),
        (summary("ytd"), "2026-01-01"),
        (summary("all"), "2025-06-01"),
        (summary("7d", {"cronExpression": "0 2 1 * *"}), "2026-02-22"),
        ([fact("shop", "sale", "s.ds = '${DATE-100}'")], "2025-11-26"),
        ([fact("shop", "sale", "s.ds = '${DATE-100}'", lookback="5d")], "2025-11-21"),
        ([pipeline("shop", waits=[{"name": "sale", "offsets": [-10]}])], "2026-02-24"),
        (
            [pipeline("shop", waits=[{"name": "sale", "offsets": [-10]}], trigger={"endDate": "2026-03-01"})],
            "2026-03-05",
        ),
    ],
)
def test_a_reader_keeps_all_that_its_latest_cycle_reads(folder, reader, first):
    sale = fact(trigger={**TRIGGER, "startDate": "2025-06-02"}, retention="2d")
    world = Simulated(catalog_of(folder(files(sale, *reader))))
    world.first_run = lambda dag_id: world.now
    kept = needed(world, date(2025, 6, 1))
    assert sorted(kept) == list(date_range(date.fromisoformat(first), date(2026, 3, 6)))


def test_a_reader_keeps_what_its_failed_missing_or_planned_cycles_read(deploy):  # noqa: F811
    world = deploy(fact(retention="1d"), daily("report", "sale"), but=[on("report", 2)])
    world.execute(on("report", 4), failing=["work"])
    assert days(needed(world)) == {2: "report", 4: "report", 6: "sale"}
    world.mark(on("report", 2))
    world.execute(on("report", 4))
    world.is_promised = lambda pipeline, fire: (pipeline.dag_id, fire) in (on("report", 3), on("sale", 1))
    assert days(needed(world)) == {1: "sale", 3: "report", 6: "sale"}


def test_a_reader_with_no_schedule_keeps_what_it_would_read_today(deploy):  # noqa: F811
    world = deploy(fact(retention="1d"), daily("report", {"name": "sale", "offsets": [-3]}))
    world.catalog["report"].timing = None
    world.runs = lambda stretches: {"report": {}}
    assert days(needed(world)) == {3: "report", 4: "report", 5: "report", 6: "sale"}


def test_a_removed_date_is_not_missing_and_is_not_read_until_it_is_back(deploy):  # noqa: F811
    world = deploy(fact(retention="3d"), daily("report", "sale"))
    with_records(world)
    for day in (1, 2, 3):
        del world.stored[on("sale", day)]
    assert status(world)["ok"]
    assert not make_plan(world.catalog, Request.to_repair({"from": "2026-03-01", "to": "2026-03-06"}), world).steps

    def plan(**more):
        request = {"targets": "report", "from": "2026-03-03", "to": "2026-03-04", **more}
        made = make_plan(world.catalog, Request.parse(request), world)
        return [(step.dag_id, step.business_date.day) for step in made.steps], " ".join(made.notes)

    for more in ({}, {"activities": "work"}):
        steps, notes = plan(**more)
        assert steps == [("report", 4)]
        assert "`report` reads `sale` on 2026-03-03, which is past its retention" in notes
        assert plan(upstream="needed", **more)[0] == [("sale", 3), ("report", 3), ("report", 4)]
    del world.stored[on("sale", 4)]
    assert wrong(world) == {"sale 4 missing": None}


def test_status_follows_what_a_lookback_has_read_and_changed(deploy):  # noqa: F811
    load = daily("load", dataOutputs=["ods_sale"])
    world = deploy(
        load, fact(lookback="3d"), fact("big", "sale", "1 = 1"), daily("report", "sale"), daily("mail", "big")
    )
    edits = with_records(world)
    for day in (4, 5):
        world.execute(on("load", day))
    assert len(wrong(world)) == 8
    edits["sale", 4] = {"reread": world.tick(), "written": utc("2026-03-05")}
    edits["sale", 5] = {"reread": world.tick(), "written": world.tick()}
    assert wrong(world).keys() == {"big 5 stale", "report 5 stale", "mail 5 stale"}
    edits["big", 5] = {"reread": world.tick(), "written": utc("2026-03-06")}
    assert wrong(world) == {"report 5 stale": "sale 5 ok"}


def test_a_reader_of_earlier_dates_waits_for_the_run_that_rewrites_them(folder):
    def awaited(**spec):
        catalog = catalog_of(folder(files(fact(**spec), fact("before", "sale", "s.ds = '${DATE-1}'"))))
        reader = catalog["before"]
        return sorted(fire for wait in reader.waits for fire in catalog.awaited(reader, wait, on("before", 5)[1]))

    assert awaited() == [on("sale", 4)[1]]
    assert awaited(lookback="2d") == [on("sale", 4)[1], on("sale", 5)[1]]
