"""`lookback` and `retention` in the warehouse. tests/unit/test_retention.py has which dates a reader needs."""

from datetime import date
from functools import partial

import pytest

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.compute import upkeep, write
from airflow_jm_provider.core.tables.records.entries import Staleness
from airflow_jm_provider.core.tables.records.store import read_registration, records_reader
from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import Retail, field, metrics, table
from tests.support import files, utc
from tests.warehouse.conftest import DAYS, everywhere, only

SALES = """
CREATE TABLE ods_sale (id BIGINT, shop VARCHAR(9), amount BIGINT, sold VARCHAR(10));
INSERT INTO ods_sale VALUES (1, 'a', 1, '2026-03-01'), (2, 'a', 2, '2026-03-02'), (3, 'b', 4, '2026-03-03'),
  (4, 'a', 8, '2026-03-04'), (5, 'a', 16, '2026-03-05')
"""
FROM_MARCH = {"cronExpression": "0 2 * * *", "startDate": "2026-03-02"}


def march(day):
    return date(2026, 3, day)


def sales(**spec):
    fields = [field("id", "s.id"), field("shop", "s.shop", "TEXT"), field("amount", "s.amount")]
    source = {"name": "s", "table": "ods_sale", "where": "s.sold = '${DATE}'"}
    return table("sale", "fact", ["id"], fields, [source], trigger=FROM_MARCH, **spec)


def shops(period="2d", **spec):
    fields = [{"name": "total", "atomicMetric": "total", "period": period}]
    return metrics("sale", {"total": "sum(amount)"}), table("shop", "summary", ["shop"], fields, **spec)


def night(warehouse, day, *names, needed=()):
    """The scheduled runs of a date. Returns what they logged."""
    lines = []
    for each in (warehouse.tables[name] for name in names or warehouse.tables):
        schedule = each.spec.trigger.schedule
        [fire] = schedule.cycles_of_dates(march(day), march(day))
        for node in each.nodes:
            opened = partial(connect, "warehouse", lines.append)
            upkeep.keep_up(opened, node, Clock.of(schedule, fire), lambda old: set(old) - set(needed), now=fire)
    return "\n".join(lines)


def judged(warehouse):
    return Staleness(records_reader(connect), warehouse.tables.values(), march(1), march(9))


def stale(warehouse, last):
    staleness, days = judged(warehouse), list(map(march, range(1, last + 1)))
    return {(name, day.day) for name, each in warehouse.tables.items() for day in days if staleness.on(each, day)}


def changed(warehouse, since):
    """The dates whose rows count as written after a moment."""
    table_records = judged(warehouse).records
    found = (
        (name, day, table_records(each, march(day))) for name, each in warehouse.tables.items() for day in range(1, 9)
    )
    return {(name, day) for name, day, entries in found if any(entry.written > since for entry in entries.values())}


def days_of(warehouse, name):
    return [int(day[-2:]) for (day,) in warehouse.rows(f"SELECT DISTINCT ds FROM {name}")]


def stored_days(warehouse, name):
    with connect("warehouse") as db, db.transaction():
        physicals = read_registration(db, warehouse.tables[name]).layouts
    return sorted({day for physical in physicals for day in days_of(warehouse, physical)})


def start(new_warehouse, *documents, last=3):
    warehouse = new_warehouse(SALES)
    warehouse.define(files(*documents))
    order = [d["metadata"]["name"] for d in documents if d["kind"] == "LogicalTable"]
    warehouse.tables = {name: warehouse.tables[name] for name in order}
    warehouse.batch(*order, days=[march(1), march(last)])
    return warehouse


@everywhere
def test_a_late_row_reaches_what_reads_it_and_an_old_date_goes(new_warehouse):
    warehouse = start(new_warehouse, sales(lookback="2d", retention="3d"), *shops())
    warehouse.sql("INSERT INTO ods_sale VALUES (6, 'a', 100, '2026-03-03'), (7, 'a', 1000, '2026-03-01')")
    dusk = utcnow()
    night(warehouse, 4)
    totals = [("2026-03-01", 1), ("2026-03-02", 3), ("2026-03-03", 102), ("2026-03-04", 108)]
    assert warehouse.rows("SELECT ds, total FROM shop WHERE shop = 'a'") == totals
    assert changed(warehouse, dusk) == {(name, day) for name in ("sale", "shop") for day in (3, 4)}
    assert days_of(warehouse, "sale") == stored_days(warehouse, "sale") == [2, 3, 4]
    assert stale(warehouse, 4) == set()


def test_a_night_with_no_late_row_changes_nothing_that_a_reader_saw(warehouse):
    retail = Retail()
    retail.orders["spec"]["lookback"] = "3d"
    warehouse.define(retail.files)
    warehouse.batch(days=DAYS[:2])
    names = ("dim_user", "fct_order", "dws_user")
    for day in (3, 4):
        dusk = utcnow()
        log = night(warehouse, day, *names)
        assert (changed(warehouse, dusk), stale(warehouse, day)) == ({(name, day) for name in names}, set())
        assert log.count("Looking back") == 3, "the nodes of the fact, and none of the summary"


def test_late_rows_give_the_rows_of_a_rebuild_in_every_node(warehouse):
    retail = Retail()
    retail.orders["spec"]["lookback"] = "2d"
    warehouse.define(retail.files)
    warehouse.batch(days=DAYS[:2])
    warehouse.sql("INSERT INTO ods_order VALUES (20, 2, 'app', '2026-03-02', 1)")
    warehouse.sql("INSERT INTO ods_payment VALUES (20, 7, 1, 0)")
    warehouse.sql("UPDATE ods_payment SET amount = 11 WHERE order_id = 1")
    night(warehouse, 3, "dim_user", "fct_order", "dws_user")
    assert stale(warehouse, 3) == set()
    rows = [warehouse.rows(f"SELECT * FROM {name}") for name in ("fct_order", "dws_user")]
    assert warehouse.rows("SELECT amount FROM fct_order WHERE order_id IN (1, 20)") == [(11,), (7,)]
    warehouse.batch("fct_order", "dws_user")
    assert rows == [warehouse.rows(f"SELECT * FROM {name}") for name in ("fct_order", "dws_user")]


def test_a_change_of_case_or_a_swap_of_values_is_a_change(new_warehouse):
    warehouse = start(new_warehouse, sales(lookback="3d"))
    warehouse.sql("INSERT INTO ods_sale VALUES (6, 'a', 3, '2026-03-02')")
    warehouse.build("sale", days=[march(2)])
    warehouse.sql("UPDATE ods_sale SET shop = 'A' WHERE id = 1")
    warehouse.sql("UPDATE ods_sale SET amount = 5 - amount WHERE sold = '2026-03-02'")
    dusk = utcnow()
    night(warehouse, 4)
    assert changed(warehouse, dusk) == {("sale", 1), ("sale", 2), ("sale", 4)}


@only("sqlite", "postgres")
def test_a_change_stops_at_the_first_table_that_it_leaves_the_same(new_warehouse):
    def copy(name, of, where, **spec):
        source = {"name": "s", "table": of, "where": where}
        return table(name, "fact", ["id"], [field("id", "s.id"), field("amount", "s.amount")], [source], **spec)

    weekly = copy("week", "sale", "s.ds BETWEEN '${DATE-6}' AND '${DATE}'", cron="0 2 * * MON")
    big, last = copy("big", "sale", "s.amount < 50"), copy("bigger", "big", "s.amount > 0")
    warehouse = start(new_warehouse, sales(lookback="3d"), big, last, weekly)
    warehouse.sql("INSERT INTO ods_sale VALUES (6, 'a', 100, '2026-03-01'), (7, 'a', 7, '2026-03-03')")
    dusk = utcnow()
    night(warehouse, 4, "sale", "big", "bigger")
    assert changed(warehouse, dusk) == {("sale", 1)} | {(n, d) for n in ("sale", "big", "bigger") for d in (3, 4)}
    assert not any(name != "week" for name, _ in stale(warehouse, 4))
    warehouse.batch("sale", days=[march(5), march(8)])
    night(warehouse, 8, "week")
    assert warehouse.rows("SELECT id FROM week WHERE ds = '2026-03-01'") == [(1,), (6,)]


def test_a_date_that_is_refused_keeps_its_rows_and_the_others_land(new_warehouse):
    warehouse = start(new_warehouse, sales(lookback="3d"))
    warehouse.sql("INSERT INTO ods_sale VALUES (2, 'a', 9, '2026-03-02'), (6, 'a', 9, '2026-03-03')")
    warehouse.sql("DELETE FROM ods_sale WHERE id = 1")
    refused = "(?s)03-01 could not be written again.*would empty.*03-02 could not.*id = 2.*2026-03-04, is written"
    with pytest.raises(JmError, match=refused):
        night(warehouse, 4)
    assert warehouse.rows("SELECT id, amount FROM sale") == [(1, 1), (2, 2), (3, 4), (4, 8), (6, 9)]


@only("sqlite")
def test_a_lookback_leaves_what_was_never_computed_or_cannot_be(new_warehouse):
    source = {"name": "s", "table": "sale", "join": "s.id = o.id"}
    fields = [field("id", "o.id"), field("amount", "s.amount")]
    snapshot = table("known", "dimension", ["id"], fields, [{"name": "o", "table": "ods_sale"}, source])
    warehouse = start(new_warehouse, sales(lookback="3d"), snapshot, last=1)
    warehouse.sql("INSERT INTO ods_sale VALUES (6, 'a', 9, '2026-03-01')")
    assert "2026-03-01 is left as it is" in night(warehouse, 3)
    assert days_of(warehouse, "sale") == [1, 3]
    assert stale(warehouse, 1) == {("known", 1)}


def test_retention_empties_every_node_and_older_physical_table_and_no_other_table(warehouse):
    retail = Retail()
    warehouse.define(retail.files)
    warehouse.batch()
    retail.orders["spec"]["fields"].append(field("listed", "o.listed"))
    retail.orders["spec"]["retention"] = "1d"
    warehouse.define(retail.files)
    summary = warehouse.rows("SELECT * FROM dws_user")
    night(warehouse, 3, "fct_order", needed=[march(1)])
    assert days_of(warehouse, "fct_order") == stored_days(warehouse, "fct_order") == [1, 3]
    night(warehouse, 3, "fct_order")
    night(warehouse, 3, "fct_order")
    assert days_of(warehouse, "fct_order") == stored_days(warehouse, "fct_order") == [3]
    assert warehouse.rows("SELECT listed, amount FROM fct_order WHERE order_id = 6") == [(61, 60)]
    assert (days_of(warehouse, "dim_user"), warehouse.rows("SELECT * FROM dws_user")) == ([1, 2, 3], summary)
    assert stale(warehouse, 3) == {("dws_user", 3)}, "only by the rerun of the 3rd"


def test_nothing_is_computed_from_a_removed_date_until_it_is_back(new_warehouse):
    warehouse = start(new_warehouse, sales(retention="2d"), *shops())
    night(warehouse, 4)
    rows = warehouse.rows("SELECT * FROM shop")
    with pytest.raises(JmError, match=r"retention has removed 2026-03-02 of `sale`.*run sale --from 2026-03-02"):
        warehouse.build("shop", days=[march(3)])
    warehouse.sql("DELETE FROM ods_sale WHERE id = 1")
    with pytest.raises(JmError, match="no rows on 2026-03-01, which had some until retention removed them"):
        warehouse.build("sale", days=[march(1)])
    warehouse.build("sale", days=[march(2)])
    assert stale(warehouse, 4) == {("shop", 2), ("shop", 3)}
    warehouse.build("shop", days=[march(3)])
    assert warehouse.rows("SELECT * FROM shop") == rows


@only("sqlite")
def test_a_removed_date_before_the_start_is_not_passed_over(new_warehouse):
    late = sales(retention="2d")
    late["spec"]["trigger"] = {**FROM_MARCH, "startDate": "2026-03-04"}
    warehouse = start(new_warehouse, late, *shops("3d"))
    night(warehouse, 3, "sale")
    with pytest.raises(JmError, match="retention has removed 2026-03-01"):
        warehouse.build("shop", days=[march(3)])


@only("sqlite")
def test_a_removed_snapshot_is_not_made_again_from_todays_rows(warehouse):
    users = Retail().users
    users["spec"]["retention"] = "1d"
    warehouse.define(files(users))
    for day in (1, 2):
        night(warehouse, day)
    with pytest.raises(JmError, match=r"snapshot of 2026-03-01, which retention removed.*--allow-loss"):
        warehouse.build("dim_user", days=[march(1)], now=utc("2026-03-03T12:00"))
    assert days_of(warehouse, "dim_user") == days_of(warehouse, "dim_user_latest") == [2]


@only("postgres")
def test_a_date_that_is_removed_while_it_is_read_fails_the_reader(new_warehouse, monkeypatch):
    warehouse = start(new_warehouse, sales(retention="1d"), *shops())
    rows, run = warehouse.rows("SELECT * FROM shop"), write.NodeWrite.run

    def overtaken(*arguments):
        with connect("warehouse") as db:
            upkeep.remove_dates(db, warehouse.tables["sale"], [march(2)], ())
        return run(*arguments)

    monkeypatch.setattr(write.NodeWrite, "run", overtaken)
    with pytest.raises(JmError, match="retention has removed 2026-03-02"):
        warehouse.build("shop", days=[march(3)])
    assert warehouse.rows("SELECT * FROM shop") == rows


@pytest.mark.parametrize("period", ["wtd", "mtd", "all", "30d"])
@only("sqlite", "postgres")
def test_a_long_period_takes_in_late_rows_night_after_night(new_warehouse, period):
    warehouse = start(new_warehouse, sales(lookback="2d"), *shops(period, trigger=FROM_MARCH))
    for day in (4, 5):
        warehouse.sql(f"INSERT INTO ods_sale VALUES ({day}0, 'a', {day}00, '2026-03-0{day - 2}')")
        night(warehouse, day)
    sunday = 0 if period == "wtd" else 1
    totals = [1, *(sunday + total for total in (402, 902, 910, 926))]
    assert [total for _, total in warehouse.rows("SELECT ds, total FROM shop WHERE shop = 'a'")] == totals
    assert stale(warehouse, 5) == set()


@only("sqlite")
def test_a_late_row_must_pass_the_tests_and_a_table_that_only_tests_against_it_looks_again(new_warehouse):
    source = {"name": "s", "table": "ods_sale", "where": "s.sold = '${DATE}' AND s.id < 6"}
    fields = [{**field("id", "s.id"), "tests": [{"references": "sale.id"}]}]
    tested = sales(lookback="2d", tests=[{"condition": "amount > 0"}])
    warehouse = start(new_warehouse, tested, table("refund", "fact", ["id"], fields, [source]))
    warehouse.sql("INSERT INTO ods_sale VALUES (6, 'a', -1, '2026-03-02'), (7, 'a', 1, '2026-03-03')")
    with pytest.raises(JmError, match=r"(?s)2026-03-02 could not be written again.*amount > 0"):
        night(warehouse, 4, "sale")
    assert warehouse.rows("SELECT id FROM sale") == [(1,), (2,), (3,), (4,), (7,)]
    assert "Looking back: writing 2026-03-03 again." in night(warehouse, 4, "refund")
    assert "Looking back" not in night(warehouse, 4, "refund")


@only("sqlite", "postgres")
def test_a_rename_keeps_removed_dates_removed_and_nothing_stale(new_warehouse):
    warehouse = start(new_warehouse, sales(lookback="1d", retention="3d"), *shops())
    night(warehouse, 4)
    renamed, (measures, summary) = sales(lookback="1d", retention="3d", renamedFrom="sale"), shops()
    renamed["metadata"]["name"] = measures["spec"]["table"] = "sold"
    warehouse.define(files(renamed, measures, summary))
    assert stale(warehouse, 4) == set()
    dusk = utcnow()
    assert "Looking back" in night(warehouse, 5, "sold")
    assert "Looking back" not in night(warehouse, 5, "shop")
    assert (changed(warehouse, dusk), stale(warehouse, 5)) == ({("sold", 5), ("shop", 5)}, set())
    assert days_of(warehouse, "sold") == [3, 4, 5]
