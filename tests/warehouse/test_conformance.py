"""The same cases on all five engines."""

from functools import partial

import pytest

from airflow_jm_provider.core.conformance import cases
from airflow_jm_provider.hooks.warehouse import connect
from tests.warehouse.conftest import everywhere

LISTING = {
    "sqlite": "SELECT name FROM sqlite_master",
    "mysql": "SHOW TABLES",
    "postgres": "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'",
}


@everywhere
@pytest.mark.parametrize("case", cases.ALL)
def test_a_case_passes_and_leaves_nothing_behind(empty_warehouse, case):
    empty_warehouse.use()
    cases.run_case(case, partial(connect, "warehouse"))
    assert empty_warehouse.raw(LISTING.get(empty_warehouse.dialect, "SHOW TABLES")) == []
