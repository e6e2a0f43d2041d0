"""Periods on a real Airflow: a batch, a date that goes on from it, and the mending of an earlier date."""

import sqlite3
from contextlib import closing

from tests.live.harness import fire_of
from tests.retail import field, metrics, table
from tests.support import files

#: The first business date is February 20.
TRIGGER = {"cronExpression": "0 2 * * *", "startDate": "2026-02-21", "type": "manual"}
SINCE = {"8d": "date(ds, '-7 days')", "wtd": "date(ds, '-6 days', 'weekday 1')", "mtd": "date(ds, 'start of month')", "ytd": "'2026-01-01'", "all": "''"}  # fmt: skip


def test_periods_equal_plain_sql_before_and_after_an_earlier_date_is_rewritten(airflow):
    def sql(statement):
        with closing(sqlite3.connect(airflow.stack.home / "warehouse.db", timeout=30)) as db, db:
            return db.execute(statement).fetchall()

    def check():
        plain = ", ".join(
            f"(SELECT sum(coins) FROM raw_coins WHERE day BETWEEN {first} AND ds)" for first in SINCE.values()
        )
        assert len(rows := sql(f"SELECT ds, {', '.join(f'in_{period}' for period in SINCE)} FROM dws_coins")) == 12
        assert rows == sql(f"SELECT ds, {plain} FROM dws_coins")

    sql("CREATE TABLE raw_coins (id INTEGER, day TEXT, coins INTEGER)")
    sql(
        "INSERT INTO raw_coins VALUES "
        + ", ".join(f"({n}, date('2026-02-20', '{n % 12} days'), {3**n})" for n in range(24))
    )
    source = {"name": "c", "table": "raw_coins", "where": "c.day = '${DATE}'"}
    periods = [{"name": f"in_{period}", "atomicMetric": "coins", "period": period} for period in SINCE]
    documents = [
        table("fct_coins", "fact", ["id"], [field("id", "c.id"), field("coins", "c.coins")], [source], trigger=TRIGGER),
        metrics("fct_coins", {"coins": "sum(coins)"}),
        table("dws_coins", "summary", [], periods, trigger=TRIGGER, layout="flat"),
    ]
    airflow.deploy("coins", files(*documents))

    def backfill(names, first, last, **request):
        assert airflow.outcome(airflow.backfill(names, 1, **{"from": first, "to": last}, **request)) == "success"

    backfill(["fct_coins"], "2026-02-20", "2026-03-03")
    backfill(["dws_coins"], "2026-02-20", "2026-03-02")
    (run,) = airflow.run("dws_coins", fire_of(3))
    check()
    assert "ds = '2026-03-02' AND jm_total_" in airflow.log("dws_coins", run, "node-all")

    sql("UPDATE raw_coins SET coins = 2 WHERE day = '2026-02-27'")
    backfill(["fct_coins"], "2026-02-27", "2026-02-27")
    backfill(["dws_coins"], "2026-02-20", "2026-03-03", stale=True)
    check()
