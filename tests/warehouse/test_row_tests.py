"""The `tests` of fields and tables."""

import pytest

from airflow_jm_provider.core.errors import JmError
from tests.retail import Retail, field
from tests.warehouse.conftest import DAYS


def test_each_kind_of_test_names_the_keys_that_fail_it(warehouse):
    retail = Retail()
    retail.orders["spec"]["fields"] += [field("parent", "o.id - 1"), field("large", "o.listed > 40", "BOOLEAN")]
    retail.field("order_id")["tests"] = "notNull"
    retail.field("user_id")["tests"] = [{"references": "dim_user"}, {"references": "ods_user.id"}]
    retail.field("channel")["tests"] = {"acceptedValues": ["web", "it's"]}
    retail.field("large")["tests"] = {"acceptedValues": [True]}
    retail.field("parent")["tests"] = [{"references": "fct_order.order_id", "acceptedValues": [5, 7]}]
    retail.orders["spec"]["tests"] = [
        {"minRows": 4},
        "amount - fee < 60 -- NULL passes",
        {"field": "region", "notNull": True},
        "count(*) OVER (PARTITION BY channel) = 1",
        "ds = date('${DATE}')",
    ]
    warehouse.define(retail.files)
    warehouse.build("dim_user", days=DAYS[-1:])
    with pytest.raises(JmError) as refusal:
        warehouse.build("fct_order", days=DAYS[-1:])
    head, *parts = str(refusal.value).replace("\n    ", "\t").split("\n  ")
    assert head.startswith("`fct_order` failed 10 of its tests on 2026-03-03")
    shown = {label: sorted(rows) for label, *rows in (part.split("\t") for part in parts)}
    assert shown.pop("amount - fee < 60 -- NULL passes fails on 1 row:")[0].startswith("order_id = 7, amount = 70")
    apps = ["order_id = 6, channel = 'app'", "order_id = NULL, channel = 'app'"]
    assert shown == {
        "minRows: 4, but it has 3 rows": [],
        "order_id: notNull fails on 1 row:": ["order_id = NULL"],
        "user_id: references dim_user fails on 1 row:": ["order_id = NULL, user_id = 9"],
        "user_id: references ods_user.id fails on 1 row:": ["order_id = NULL, user_id = 9"],
        "channel: acceptedValues web, it's fails on 2 rows:": apps,
        "parent: acceptedValues 5, 7 fails on 1 row:": ["order_id = 7, parent = 6"],
        "parent: references fct_order.order_id fails on 1 row:": ["order_id = 6, parent = 5"],
        "region: notNull fails on 2 rows:": ["order_id = 7, region = NULL", "order_id = NULL, region = NULL"],
        "count(*) OVER (PARTITION BY channel) = 1 fails on 2 rows:": apps,
    }
    assert warehouse.rows("SELECT * FROM fct_order") == []


def test_a_batch_tests_each_date_by_itself_and_a_new_test_makes_nothing_stale(warehouse, retail):
    before = warehouse.rows("SELECT ds, order_id, user_id, amount FROM fct_order")
    retail.orders["spec"]["tests"] = [{"minRows": 2}, "count(*) OVER () <= 3", "amount < 100", "user_id > 0"]
    retail.summary["spec"]["tests"] = "orders_1d <= pay_5d"
    warehouse.define(retail.files)
    assert not warehouse.stale("fct_order")
    assert not warehouse.stale("dws_user")
    warehouse.batch("fct_order", "dws_user")
    warehouse.sql("UPDATE ods_payment SET amount = amount + 50 WHERE order_id IN (1, 5)")
    with pytest.raises(JmError, match=r"(?s)on 2026-03-02.*order_id = 5, amount = 100.25$"):
        warehouse.batch("fct_order")
    assert warehouse.rows("SELECT ds, order_id, user_id, amount FROM fct_order") == before
    assert not warehouse.stale("dws_user")


def test_an_untested_node_that_finds_new_keys_cannot_publish_them_untested(warehouse):
    retail = Retail()
    retail.field("channel")["tests"] = "notNull"
    warehouse.define(retail.files)
    warehouse.build("dim_user", "fct_order", days=DAYS[:1])
    warehouse.sql("INSERT INTO ods_order VALUES (8, 1, NULL, '2026-03-01', 1)")
    with pytest.raises(JmError, match="order_id = 8, channel = NULL"):
        warehouse.build("fct_order", days=DAYS[:1], fields=["amount"])
    assert warehouse.rows("SELECT order_id, amount FROM fct_order") == [(1, 10.25), (2, 20), (3, 30)]
