import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest

from airflow_jm_provider.core.errors import JmError
from tests.retail import Retail, field, table
from tests.support import ROOT, files, write
from tests.warehouse.conftest import DAYS

PLAIN_ORDERS = """
SELECT o.id AS order_id, o.order_date AS ds, o.user_id, o.channel,
  (SELECT amount FROM ods_payment WHERE order_id = o.id AND void = 0) AS amount,
  (SELECT fee FROM ods_payment WHERE order_id = o.id AND void = 0) AS fee,
  (SELECT region FROM ods_user WHERE id = o.user_id) AS region
FROM ods_order o"""


def test_the_views_equal_plain_queries(warehouse, retail):
    assert warehouse.rows("SELECT * FROM fct_order") == warehouse.rows(PLAIN_ORDERS)
    # On the 3rd, user 2 has no order that day or the day before, and one group's user is NULL.
    plain = f"""
    SELECT user_id,
      SUM(CASE WHEN ds = '2026-03-03' THEN 1 END),
      SUM(CASE WHEN ds < '2026-03-02' THEN NULL WHEN channel = 'app' THEN 1 ELSE 0 END),
      SUM(amount), SUM(CASE channel WHEN 'app' THEN amount END), COUNT(DISTINCT CASE channel WHEN 'app' THEN region END)
    FROM ({PLAIN_ORDERS}) plain GROUP BY user_id"""
    view = "SELECT user_id, orders_1d, app_orders_2d, pay_3d, app_pay_3d, app_regions_4d FROM dws_user WHERE ds = '2026-03-03'"
    assert warehouse.rows(view) == warehouse.rows(plain)
    assert {(2, None, None, 20, None, 0), (None, 1, 0, 100, 30, 0)} < set(warehouse.rows(view))
    assert [warehouse.stale(name) for name in warehouse.tables] == [{}, {}, {}]


def test_a_repeated_key_fails_names_its_source_and_writes_nothing(warehouse, retail):
    before = warehouse.rows("SELECT * FROM fct_order")
    warehouse.sql("INSERT INTO ods_payment VALUES (1, 5, 0, 0)")
    with pytest.raises(
        JmError, match=r"order_id = 1 of `fct_order` repeats on 2026-03-01, from the source `p` \(ods_payment\)"
    ):
        warehouse.build("fct_order", fields=["amount"])
    warehouse.sql("INSERT INTO ods_order VALUES (NULL, 1, 'app', '2026-03-03', 0)")
    with pytest.raises(JmError, match=r"order_id = None .* from the source `o`"):
        warehouse.build("fct_order", days=DAYS[2:], fields=["amount"])
    assert warehouse.rows("SELECT * FROM fct_order") == before
    assert warehouse.stale("dws_user") == {}


def test_a_key_of_several_fields_may_repeat_only_in_part(warehouse):
    users = Retail().users
    users["spec"]["primaryKey"] = ["user_id", "region"]
    warehouse.define(files(users))
    warehouse.sql("INSERT INTO ods_user VALUES (3, 'c', 'west')")
    warehouse.build("dim_user")
    warehouse.sql("INSERT INTO ods_user VALUES (3, 'd', NULL)")
    with pytest.raises(JmError, match="user_id = 3, region = None"):
        warehouse.build("dim_user")


def test_a_field_that_moves_keeps_its_old_dates_and_they_are_stale(warehouse, retail):
    retail.field("amount")["expression"] = "o.listed"
    warehouse.define(retail.files)
    warehouse.build("fct_order", fields=["fee"])  # its old node runs again without it
    warehouse.build("fct_order", days=DAYS[1:2], fields=["amount"])
    amounts = dict(warehouse.rows("SELECT order_id, amount FROM fct_order"))
    assert [amounts[order] for order in (1, 4, 5, 6)] == [10.25, 41, 51, 60]
    assert warehouse.stale("fct_order") == {"amount": {1: "changed", 3: "changed"}}
    warehouse.build("dws_user", days=DAYS[2:], fields=["pay_3d"])
    assert warehouse.rows("SELECT pay_3d FROM dws_user WHERE user_id = 1 AND ds = '2026-03-03'") == [(10.25 + 41 + 60,)]


def test_a_field_that_changes_type_shows_each_date_as_it_was_written(warehouse, retail):
    retail.field("channel").update(type="BIGINT", expression="o.listed")
    warehouse.define(retail.files)
    warehouse.build("fct_order", days=DAYS[1:2], fields=["channel"])
    assert [
        str(row[0]) for row in warehouse.sql("SELECT channel FROM fct_order WHERE order_id IN (1, 4) ORDER BY ds")
    ] == ["app", "41"]
    warehouse.build("fct_order", fields=["channel"])
    assert warehouse.sql("SELECT channel FROM fct_order WHERE order_id = 1") == [(11,)]


def test_dates_under_an_older_key_keep_their_rows(warehouse, retail):
    before = warehouse.rows("SELECT user_id, email, region FROM dim_user WHERE ds = '2026-03-01'")
    retail.users["spec"]["fields"].append(field("code", "u.id + 100"))
    retail.users["spec"]["primaryKey"] = ["code"]
    warehouse.define(retail.files)
    warehouse.build("dim_user", days=DAYS[2:])
    assert warehouse.rows("SELECT user_id, email, region FROM dim_user WHERE ds = '2026-03-01'") == before
    assert warehouse.rows("SELECT code, user_id FROM dim_user WHERE ds = '2026-03-03'") == [
        (101, 1),
        (102, 2),
        (103, 3),
    ]


def test_a_field_backfilled_alone_makes_its_metrics_stale(warehouse, retail):
    warehouse.build("fct_order", days=DAYS[1:2], fields=["amount"])
    rewritten = {2: "inputRewritten", 3: "inputRewritten"}
    assert warehouse.stale("dws_user") == dict.fromkeys(("pay_3d", "app_pay_3d", "pay_5d"), rewritten)


def test_a_field_that_was_never_computed_names_the_backfill_needed(warehouse, retail):
    retail.orders["spec"]["fields"].append(field("listed", "o.listed"))
    retail.metrics["spec"]["atomicMetrics"][0]["expression"] = "sum(listed)"
    warehouse.define(retail.files)
    warehouse.build("fct_order", days=DAYS[2:])
    with pytest.raises(JmError, match="backfill run fct_order --fields listed --from 2026-03-01 --to 2026-03-02"):
        warehouse.build("dws_user", days=DAYS[2:], fields=["pay_3d"])


def test_a_physical_table_dropped_by_hand_is_missing_and_not_empty(warehouse, retail):
    physical = warehouse.tables["dim_user"].nodes[0].physical
    warehouse.sql(f'DROP TABLE "{physical}"' + " CASCADE" * (warehouse.dialect == "postgres"))
    warehouse.build("dim_user", days=DAYS[:1])
    assert warehouse.stale("dim_user")["email"] == {2: "missing", 3: "missing"}


def test_a_logical_table_without_its_document_is_not_read_across_all_dates(warehouse, retail):
    fields = [field("id", "f.order_id"), field("amount", "f.amount", "DOUBLE")]
    copy = table("copy", "fact", ["id"], fields, [{"name": "f", "table": "fct_order"}])
    schema = {"sqlite": "main", "duckdb": "main", "postgres": "public"}.get(warehouse.dialect) or warehouse.connection[
        "schema"
    ]
    for written in ("fct_order", '"fct_order"', f"{schema}.fct_order"):
        copy["spec"]["sources"][0]["table"] = written
        warehouse.define(files(copy))
        with pytest.raises(JmError, match="`fct_order` is a logical table, and every date"):
            warehouse.build("copy", days=DAYS[:1])
    copy["spec"]["sources"][0]["where"] = "f.ds = '${DATE}'"
    warehouse.define(files(copy))
    warehouse.build("copy", days=DAYS[:1])
    assert warehouse.rows("SELECT id FROM copy") == [(1,), (2,), (3,)]


def test_an_edit_keeps_the_views_grants_and_the_views_on_top_of_it(warehouse, retail):
    if warehouse.dialect == "postgres":
        warehouse.sql("GRANT SELECT ON dim_user TO pg_monitor WITH GRANT OPTION")
        warehouse.sql("GRANT SELECT (email), SELECT (region) ON dim_user TO PUBLIC")
        warehouse.sql("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC")  # not meant for this view
    fields = retail.users["spec"]["fields"]
    fields[1:2] = [field("twice", "u.id * 2")]
    warehouse.define(retail.files)
    warehouse.build("dim_user")
    warehouse.sql("CREATE VIEW own AS SELECT user_id, twice FROM dim_user")
    fields.insert(1, field("thrice", "u.id * 3"))
    warehouse.define(retail.files)
    warehouse.build("dim_user")
    assert warehouse.rows("SELECT DISTINCT twice, thrice FROM own JOIN dim_user USING (user_id, twice)")[0] == (2, 3)
    if warehouse.dialect == "postgres":
        granted = "has_table_privilege('pg_monitor', 'dim_user', 'SELECT WITH GRANT OPTION')"
        columns = (f"has_column_privilege('public', 'dim_user', '{name}', 'SELECT')" for name in ("region", "twice"))
        assert warehouse.sql(f"SELECT {granted}, {', '.join(columns)}") == [(True, True, False)]
        del fields[1]
        warehouse.define(retail.files)
        with pytest.raises(JmError, match="`own` stands on it"):
            warehouse.build("dim_user", dag_version="later")


def test_someone_elses_table_is_never_replaced(warehouse):
    warehouse.sql("CREATE VIEW dim_user AS SELECT 1 AS mine")
    warehouse.define(Retail().files)
    with pytest.raises(JmError, match="`dim_user` that is not ours"):
        warehouse.build("dim_user")
    assert warehouse.rows("SELECT mine FROM dim_user") == [(1,)]


def test_reserved_words_chinese_names_and_other_types(warehouse):
    warehouse.sql('CREATE TABLE "group" ("order" BIGINT, "备注" VARCHAR(20))')
    warehouse.sql("""INSERT INTO "group" VALUES (7, '100% 好')""")
    fields = [
        field("order", "s.order"),
        field("select", '"order" * 2'),
        field("备注", "s.备注 || '''s'", "VARCHAR(20)"),
    ]
    fields += [
        field("big", "u.id IS NULL", "BOOLEAN"),
        field("day", "'${DATE-1}'", "DATE"),
        field("part", "s.order / 2.0", "DECIMAL(6, 2)"),
    ]
    fields[1]["expression"] = 's."order" * 2'
    sources = [{"name": "s", "table": '"group"'}, {"name": "u", "table": "ODS_USER".lower(), "join": "u.id = s.order"}]
    metrics = {"table": "订单", "atomicMetrics": [{"name": "合计", "type": "BIGINT", "expression": 'sum("select")'}]}
    warehouse.define(
        files(
            table("订单", "fact", ["order"], fields, sources),
            {"kind": "Metrics", "metadata": {"name": "m"}, "spec": metrics},
            table("select", "summary", ["备注"], [{"name": "from", "atomicMetric": "合计"}]),
            table("total", "summary", [], [{"name": "all", "atomicMetric": "合计"}]),
            table("keys", "dimension", ["id"], [field("id", "id")], [{"name": "u", "table": "ods_user"}]),
        )
    )
    warehouse.build("订单", "select", "total", "keys", days=DAYS[:1])
    assert warehouse.rows('SELECT * FROM "订单"') == [(7, "2026-03-01", 14, "100% 好's", 1, "2026-02-28", 3.5)]
    assert warehouse.rows('SELECT * FROM "select"') == [("100% 好's", "2026-03-01", 14)]
    assert warehouse.rows("SELECT * FROM total") == [("2026-03-01", 14)]
    assert warehouse.rows('SELECT id FROM "keys"') == [(1,), (2,), (3,)]


def test_twelve_groups_write_one_new_table_at_once(warehouse):
    days = [date(2026, 2, 20) + timedelta(days=n) for n in range(12)]
    retail = Retail()
    warehouse.define(retail.files)
    for _ in range(2):
        for name in ("dim_user", "fct_order"):
            work = [(node, day) for day in days * 2 for node in warehouse.tables[name].nodes]
            with ThreadPoolExecutor(12) as pool:
                list(pool.map(lambda job: warehouse.run_node(*job), work))
        assert warehouse.rows(
            "SELECT order_id, ds, user_id, channel, amount, fee, region FROM fct_order"
        ) == warehouse.rows(PLAIN_ORDERS)
        retail.orders["spec"]["fields"].append(field(f"extra{_}", "p.void"))
        warehouse.define(retail.files)


KILLED_IN_MID_WRITE = """
import os, signal, sys
from pathlib import Path
from airflow_jm_provider.core.tables.records import store
from tests.support import catalog_of
from tests.warehouse.conftest import DAYS, Warehouse
store.write_dates = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)  # after the delete and the insert
Warehouse.run_node(None, catalog_of(Path(sys.argv[1])).tables["fct_order"].node_of["amount"], DAYS[0])
"""


def test_a_node_killed_in_mid_write_leaves_the_old_rows(warehouse, retail, tmp_path):
    before = warehouse.rows("SELECT * FROM fct_order")
    warehouse.sql("UPDATE ods_payment SET amount = 0")
    command = [sys.executable, "-c", KILLED_IN_MID_WRITE, write(tmp_path / "killed", retail.files)]
    assert subprocess.run(command, cwd=ROOT).returncode == -signal.SIGKILL
    assert warehouse.rows("SELECT * FROM fct_order") == before
    warehouse.build("fct_order", days=DAYS[:1], fields=["amount"])
    assert warehouse.rows("SELECT amount FROM fct_order WHERE order_id = 1") == [(0,)]
