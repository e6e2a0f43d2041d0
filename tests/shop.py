"""The shop example, and its two marts in plain SQL that shares nothing with its documents."""

from tests.support import ROOT

SHOP = ROOT / "examples" / "shop"
SEED = (SHOP / "seed.sql").read_text().strip()
_PAID = "(SELECT SUM({cents}) FROM raw_payments p WHERE p.order_id = o.id) / 100.0"
_BY_METHOD = ", ".join(
    _PAID.format(cents=f"CASE p.method WHEN '{method}' THEN p.cents ELSE 0 END")
    for method in ("card", "transfer", "voucher")
)
_OWN = "WHERE o.customer_id = c.id AND o.ordered_on <= date('{day}')"
#: By mart: its columns, and the query for one `day`.
PLAIN = {
    "orders": (
        "order_id, customer_id, ordered_on, status, card_amount, transfer_amount, voucher_amount, amount",
        f"SELECT id, customer_id, ordered_on, status, {_BY_METHOD}, {_PAID.format(cents='p.cents')} "
        "FROM raw_orders o WHERE ordered_on <= date('{day}')",
    ),
    "customers": (
        "customer_id, name, first_order, latest_order, order_count, lifetime_value",
        f"SELECT id, name, (SELECT MIN(ordered_on) FROM raw_orders o {_OWN}), "
        f"(SELECT MAX(ordered_on) FROM raw_orders o {_OWN}), (SELECT COUNT(*) FROM raw_orders o {_OWN}), "
        f"(SELECT SUM(cents) FROM raw_orders o JOIN raw_payments p ON p.order_id = o.id {_OWN}) / 100.0 "
        "FROM raw_customers c WHERE signed_up_on <= date('{day}')",
    ),
}


def documents():
    """On the connection that the tests have."""
    found = (SHOP / "dags").glob("*.yml")
    return {path.name: path.read_text().replace("connection: shop", "connection: warehouse") for path in found}


def rounded(rows):
    """An engine that divides in floating point adds up its own last digits."""
    return [tuple(round(value, 6) if isinstance(value, float) else value for value in row) for row in rows]
