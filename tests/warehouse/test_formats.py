import sqlite3
from contextlib import closing

import pytest

from airflow_jm_provider.core.errors import JmError
from tests.retail import Retail
from tests.support import DATA

pytestmark = pytest.mark.parametrize("new_warehouse", ["sqlite"], indirect=True)


@pytest.fixture
def stored(warehouse):
    with closing(sqlite3.connect(warehouse.connection["host"])) as connection:
        connection.executescript((DATA / "warehouse-format-1.sql").read_text("utf-8"))
    warehouse.define(Retail().files)
    return warehouse


def test_a_warehouse_of_format_1_opens_whole(stored):
    """Its fingerprints still match, and its physical tables are the ones that today's nodes write."""
    assert [stored.stale(name) for name in stored.tables] == [{}, {}, {}]
    names, rows = stored.rows("SELECT name FROM sqlite_master"), stored.rows("SELECT * FROM dws_user")
    stored.build()
    assert (stored.rows("SELECT name FROM sqlite_master"), stored.rows("SELECT * FROM dws_user")) == (names, rows)


def test_a_later_format_is_refused(stored):
    stored.sql("UPDATE jm_tables SET format = 2")
    with pytest.raises(JmError, match="format 2; upgrade"):
        stored.build()
