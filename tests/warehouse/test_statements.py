"""On Trino every statement takes time, so a node that changes no structure sends only these."""

import re

from airflow_jm_provider.core.engines.trino import Trino
from tests.retail import field, metrics, table
from tests.support import files
from tests.warehouse.conftest import DAYS, only

SOURCES = [
    {"name": "o", "table": "ods_order", "where": "o.order_date = '${DATE}'"},
    {"name": "u", "table": "ods_user", "join": "u.id = o.user_id"},
]
FIELDS = [field("id", "o.id"), field("user_id", "o.user_id"), field("listed", "o.listed"), field("buyer", "u.id")]
FIND = ["SELECT jm_tables"]
PREPARE = ["SELECT jm_fields", "SELECT jm_tables", "SELECT information_schema", "SET"]
PUBLISH = ["SELECT jm_fields", "INSERT jm_fields"]


def summarised(sql):
    """Its verb, and the first table that it names."""
    named = re.search(r"jm_tables|jm_fields|information_schema|\w+?(?=__)", sql)
    return " ".join([sql.split()[0].replace("WITH", "SELECT"), *([named[0]] if named else [])])


@only("trino")
def test_a_node_sends_few_statements_and_reads_the_records_of_its_own_dates_only(warehouse, monkeypatch):
    orders, summary = table("t", "fact", ["id", "user_id"], FIELDS, SOURCES), [{"name": "n", "atomicMetric": "total"}]
    warehouse.define(files(orders, metrics("t", {"total": "sum(listed)"}), table("s", "summary", ["user_id"], summary)))
    warehouse.build("t", "s", days=DAYS[:1])
    sent, run = [], Trino.run
    monkeypatch.setattr(Trino, "run", lambda db, sql, logged=False: sent.append(sql) or run(db, sql, logged))

    def statements(name, column, day):
        sent.clear()
        warehouse.build(name, days=[day], fields=[column])
        assert all(f"DATE '{day}'" in sql for sql in sent if summarised(sql) == "SELECT jm_fields")
        return list(map(summarised, sent))

    new_date = [*FIND, "SELECT information_schema", *PREPARE, "INSERT t", "SELECT t", *PUBLISH, "SELECT jm_fields"]
    assert statements("t", "listed", DAYS[1]) == new_date
    assert statements("t", "listed", DAYS[1]) == [*new_date, "DELETE t"]
    assert statements("t", "buyer", DAYS[1]).count("DELETE t") == 0  # the other node has swept its own rows
    assert warehouse.rows(f"SELECT count(*) FROM {warehouse.tables['t'].node_of['listed'].physical}") == [(3 + 2,)]
    assert statements("s", "n", DAYS[1]) == [*FIND, *PREPARE, "INSERT s", *PUBLISH]
    assert warehouse.rows("SELECT user_id, n FROM s WHERE ds = DATE '2026-03-02'") == [(1, 41), (3, 51)]
