"""One scheduled night with a late row and a date past its retention, after a batch has built the history."""

import sqlite3
from contextlib import closing

from tests.live.harness import NOT_YET, idle
from tests.live.test_tables import query
from tests.retail import field, metrics, table
from tests.support import files

SPAN = {"from": "2026-03-01", "to": "2026-03-06"}


def documents(trigger):
    shared = {"trigger": {"cronExpression": "0 2 * * *", **trigger}, "checkIntervalInSeconds": 6}
    source = {"name": "s", "table": "ods_late", "where": "s.sold = '${DATE}'"}
    fields = [field("id", "s.id"), field("amount", "s.amount")]
    return files(
        table("late_sale", "fact", ["id"], fields, [source], lookback="2d", retention="3d", **shared),
        metrics("late_sale", {"total": "sum(amount)"}),
        table("late_total", "summary", [], [{"name": "total", "atomicMetric": "total", "period": "2d"}], **shared),
        idle(
            "late_report",
            waits=["late_sale"],
            trigger=trigger,
            batch=9,
            activities=[{"name": "mail", "type": "shell", "command": "true"}],
        ),
    )


def change(airflow, sql):
    with closing(sqlite3.connect(airflow.stack.home / "warehouse.db")) as warehouse:
        warehouse.executescript(sql)


def test_a_night_takes_late_rows_downstream_and_removes_what_no_reader_needs(airflow):
    rows = ", ".join(f"({day}, 1, '2026-03-0{day}')" for day in range(1, 7))
    change(airflow, f"CREATE TABLE ods_late (id, amount, sold); INSERT INTO ods_late VALUES {rows}")
    airflow.deploy("late", documents(NOT_YET))
    assert airflow.outcome(airflow.backfill("late_sale,late_total,late_report", 1, 5)) == "success"

    change(airflow, "INSERT INTO ods_late VALUES (7, 10, '2026-03-05')")
    airflow.deploy("late", documents({"startDate": "2026-03-02", "endDate": "2026-03-07", "catchup": True}))
    names = ["late_sale", "late_total", "late_report"]

    def night():
        runs = [run for name in names for run in airflow.runs(name) if run["run_type"] == "scheduled"]
        return len(runs) == 3 and all(run["end_date"] for run in runs) and runs

    runs = airflow.until(night, "the scheduled runs", 150)
    log = airflow.log("late_sale", runs[0]["dag_run_id"], "node-s")
    assert [run["state"] for run in runs] == ["success"] * 3, log
    assert query(airflow, "SELECT total FROM late_total ORDER BY ds") == [(1,), (2,), (2,), (2,), (12,), (12,)]
    assert query(airflow, "SELECT id FROM late_sale ORDER BY id") == [(3,), (4,), (5,), (6,), (7,)], log
    assert "Keeping 2026-03-03 past the retention, for `late_total`" in log, "which may follow from the 4th on"

    cycles = airflow.hook.plugin("GET", "status", params={"dag": names, **SPAN})["cycles"]
    states = {(row["dagId"], int(row["businessDate"][-2:])): row["state"] for row in cycles}
    assert {cycle: state for cycle, state in states.items() if state != "ok"} == {("late_report", 5): "stale"}
    assert [day for name, day in states if name == "late_sale"] == [3, 4, 5, 6]
    repair = airflow.hook.plugin("POST", "repair", params={"dryRun": True}, json={"targets": names, **SPAN})
    assert [(step["dagId"], step["businessDate"]) for step in repair["steps"]] == [("late_report", "2026-03-05")]
    assert len(airflow.runs("late_sale")) == 4, "no green run is left on which a checker would pass"
