"""A summary's expressions, its lookups in dimensions, and metrics with several filters."""

from tests.retail import Retail
from tests.warehouse.conftest import DAYS


def metric(name, atomic, period="1d", filters=None):
    return {"name": name, "atomicMetric": atomic, "period": period} | ({"businessFilter": filters} if filters else {})


def test_an_expression_sees_what_the_view_shows_and_a_division_by_zero_gives_null(warehouse):
    retail = Retail()
    retail.summary["spec"]["fields"] = [
        {"name": "doubled", "expression": "2 * per_app_order"},
        metric("paid", "pay", "2d"),
        metric("app_orders", "orders", "2d", "app"),
        metric("today", "orders"),
        {"name": "per_app_order", "type": "DOUBLE", "expression": "paid / app_orders"},
        {"name": "nested", "expression": "paid / (app_orders / (today - 1)) + today % (today - 1)"},
        {"name": "filled", "type": "BIGINT", "expression": "coalesce(today, 0)"},
        {"name": "share", "type": "DOUBLE", "expression": "1e0 * app_orders / sum(app_orders) OVER ()"},
    ]
    warehouse.define(retail.files)
    warehouse.batch()
    assert warehouse.rows(
        "SELECT user_id, per_app_order, doubled, nested, filled, round(100 * share) FROM dws_user "
        "WHERE ds = date('2026-03-02') AND user_id > 0"
    ) == [(1, 10.25, 20.5, None, 1, 33), (2, None, None, None, 0, 0), (3, 50.25, 100.5, None, 1, 33)]
    retail.field("paid", retail.summary)["businessFilter"] = "app"
    warehouse.define(retail.files)
    assert warehouse.stale("dws_user").keys() == {"paid", "per_app_order", "doubled", "nested"}


def test_a_grain_and_a_filter_come_from_a_dimension(warehouse):
    retail = Retail()
    retail.field("user_id")["references"] = "dim_user"
    retail.metrics["spec"]["businessFilters"] += [
        {"name": "mailed", "condition": "email IS NOT NULL OR amount > 65 -- or large"},
        {"name": "north", "condition": "dim_user.region = 'north'"},
    ]
    retail.summary["spec"]["primaryKey"] = "dim_user.email"
    retail.summary["spec"]["fields"] = [
        metric("n", "orders", "3d"),
        metric("both", "orders", "3d", ["mailed", "app"]),
        metric("northern", "pay", "3d", "north"),
        {"name": "mean", "expression": "northern / n"},
    ]
    warehouse.define(retail.files)
    warehouse.batch()
    assert warehouse.rows("SELECT email, n, \"both\", northern FROM dws_user WHERE ds = date('2026-03-03')") == [
        ("a@example.com", 3, 2, 70.25),
        ("b@example.com", 1, 0, None),
        (None, 4, 0, None),
    ]
    warehouse.build("dim_user", days=DAYS[-1:], allow_loss=True)
    assert warehouse.stale("dws_user")["n"] == {3: "inputRewritten"}
