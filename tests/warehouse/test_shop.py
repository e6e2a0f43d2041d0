"""The shop example on every engine."""

import pytest

from airflow_jm_provider.core.errors import JmError
from tests import shop
from tests.warehouse.conftest import DAYS, everywhere


@everywhere
def test_two_documents_equal_plain_sql_and_a_date_that_fails_a_test_keeps_its_rows(new_warehouse):
    warehouse = new_warehouse(shop.SEED)
    warehouse.define(documents := shop.documents())
    assert len(documents) == 2
    warehouse.batch("orders", "customers")
    for name, (columns, plain) in shop.PLAIN.items():
        for day in DAYS:
            built = warehouse.rows(f"SELECT {columns} FROM {name} WHERE ds = date('{day}')")
            assert len(built) >= 4
            assert shop.rounded(built) == shop.rounded(warehouse.rows(plain.format(day=day)))

    before = warehouse.rows("SELECT * FROM orders")
    warehouse.sql("INSERT INTO raw_orders VALUES (109, 77, date('2026-03-03'), 'lost')")
    with pytest.raises(JmError) as refusal:
        warehouse.build("orders", days=DAYS[-1:])
    assert "order_id = 109, customer_id = 77" in str(refusal.value)
    assert "order_id = 109, status = 'lost'" in str(refusal.value)
    assert warehouse.rows("SELECT * FROM orders") == before
    assert not warehouse.stale("customers")
