"""The shop example on a real Airflow: a date that fails a test keeps its rows and holds its downstream back."""

import sqlite3
from contextlib import closing

from tests import shop
from tests.live.harness import fire_of

#: So that the scheduler makes no run, and a checker gives up at its first look.
SCHEDULED, BY_HAND = "startDate: 2026-03-02}", "startDate: 2026-03-02, type: manual}\n  maxCheckTimes: 1"


def test_two_marts_equal_plain_sql_and_a_failed_test_blocks_the_downstream(airflow):
    def sql(statement):
        with closing(sqlite3.connect(airflow.stack.home / "warehouse.db", timeout=30)) as db, db:
            return db.execute(statement).fetchall()

    for statement in filter(None, shop.SEED.split(";")):
        sql(statement)
    airflow.deploy("shop", {name: text.replace(SCHEDULED, BY_HAND) for name, text in shop.documents().items()})
    sql("INSERT INTO raw_orders VALUES (109, 77, '2026-03-03', 'placed')")

    # The batch fails on its last date, so its dates run one by one.
    assert airflow.outcome(airflow.backfill(["orders", "customers"], 2, 3)) == "failed"
    for name, (columns, plain) in shop.PLAIN.items():
        assert sql(f"SELECT DISTINCT ds FROM {name}") == [("2026-03-02",)]
        built, expected = sql(f"SELECT {columns} FROM {name} ORDER BY 1"), sql(plain.format(day="2026-03-02"))
        assert shop.rounded(built) == shop.rounded(sorted(expected))
    failed = airflow.runs("orders")[-1]
    assert failed["state"] == "failed"
    assert "order_id = 109, customer_id = 77" in airflow.log("orders", failed["dag_run_id"], "node-query")

    (blocked,) = airflow.run("customers", fire_of(3))
    assert airflow.states("customers", blocked) == {"wait-query": "failed", "node-query": "upstream_failed"}
    assert "`node-query` failed" in airflow.log("customers", blocked, "wait-query")
