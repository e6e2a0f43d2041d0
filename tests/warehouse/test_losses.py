"""Nothing that is stored is lost by accident, and nothing of anyone else's is touched."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import Retail, field
from tests.support import files, utc
from tests.warehouse.conftest import DAYS, only

ALLOW = "airflow-jm backfill run {} --allow-loss --from 2026-03-01 --to 2026-03-01$"


def test_a_date_is_not_emptied_unless_that_is_meant(warehouse, retail):
    before = warehouse.rows("SELECT * FROM fct_order")
    warehouse.sql("DELETE FROM ods_order WHERE order_date = '2026-03-01'")
    for name in ("channel", "amount"):
        with pytest.raises(
            JmError, match=f"would empty 2026-03-01, which has 3 rows: `ods_order`.*{ALLOW.format('fct_order')}"
        ):
            warehouse.build("fct_order", days=DAYS[:1], fields=[name])
    assert (warehouse.rows("SELECT * FROM fct_order"), warehouse.stale("dws_user")) == (before, {})
    warehouse.build("fct_order", days=DAYS[:1], fields=["amount"], allow_loss=True)
    # From here on the loss is on record, and needs no further leave.
    warehouse.build("fct_order", "dws_user", days=DAYS[:1])
    assert [warehouse.rows(f"SELECT DISTINCT ds FROM {name}")[0] for name in ("fct_order", "dws_user")] == [
        ("2026-03-02",)
    ] * 2


@pytest.mark.parametrize("expression", ["p.amount", "coalesce(p.amount, 0)"])
def test_a_field_is_not_blanked_when_its_joined_rows_are_gone(warehouse, expression):
    retail = Retail()
    retail.orders["spec"]["fields"][3:] = [field("amount", expression, "DOUBLE")]
    retail.field("order_id")["expression"] = "o.ID"  # the join spells it `o.id`
    warehouse.define(files(retail.orders))
    warehouse.build("fct_order", days=DAYS[:1])
    warehouse.sql("DELETE FROM ods_payment WHERE order_id < 4")
    with pytest.raises(JmError, match="would blank `amount` on 2026-03-01: no row of `ods_payment` matches"):
        warehouse.build("fct_order", days=DAYS[:1])
    assert warehouse.rows("SELECT sum(amount) FROM fct_order") == [(60.25,)]
    warehouse.build("fct_order", days=DAYS[:1], allow_loss=True)
    # A source that had no match before has nothing to lose.
    retail.field("amount")["expression"] = "coalesce(p.amount, -1)"
    warehouse.define(files(retail.orders))
    warehouse.build("fct_order", days=DAYS[:1])
    assert warehouse.rows("SELECT sum(amount) FROM fct_order") == [(-3,)]


@pytest.fixture
def users(warehouse):
    users = Retail().users
    warehouse.define(files(users))
    warehouse.build("dim_user", days=DAYS[:1])
    return users


@pytest.mark.parametrize(
    "change", ["UPDATE ods_user SET email = 'new' WHERE id = 1", "INSERT INTO ods_user VALUES (4, 'd', NULL)"]
)
def test_a_past_snapshot_is_not_replaced_with_todays_rows(warehouse, users, change):
    before = warehouse.rows("SELECT * FROM dim_user")
    warehouse.build("dim_user", days=DAYS[:1])  # with the same rows nothing is lost
    warehouse.sql(change)
    with pytest.raises(
        JmError, match=f"would replace the snapshot of 2026-03-01 with today's.*{ALLOW.format('dim_user')}"
    ):
        warehouse.build("dim_user", days=DAYS[:1], now=utc("2026-03-03T02:00"))
    assert warehouse.rows("SELECT * FROM dim_user") == before
    warehouse.build("dim_user", days=DAYS[:1], now=utc("2026-03-03T01:59"))  # its next cycle is not due yet
    assert warehouse.rows("SELECT user_id, email, region FROM dim_user") == warehouse.rows("SELECT * FROM ods_user")


def test_a_new_field_joins_a_past_snapshot_and_leaves_the_rest_as_it_was(warehouse, users):
    for change in (
        "UPDATE ods_user SET email = 'new'",
        "DELETE FROM ods_user WHERE id = 2",
        "INSERT INTO ods_user VALUES (4, 'd', NULL)",
    ):
        warehouse.sql(change)
    users["spec"]["sources"].append(
        {"name": "p", "table": "ods_payment", "join": "p.order_id = u.id", "where": "void = 0"}
    )
    users["spec"]["fields"][2:] = [field("twice", "u.id * 2"), field("fee", "p.fee")]
    warehouse.define(files(users))
    warehouse.build("dim_user", days=DAYS[:1])
    rows = [(1, "a@example.com", 2, 1), (2, "b@example.com", None, None), (3, None, 6, 3)]
    assert warehouse.rows("SELECT user_id, email, twice, fee FROM dim_user") == rows
    assert not any(1 in dates for dates in warehouse.stale("dim_user").values())


def test_a_run_on_an_older_definition_takes_no_column_out_of_the_view(warehouse, retail):
    older = Retail()
    retail.orders["spec"]["fields"] += [field("listed", "o.listed"), field("mail", "u.email", "TEXT")]
    warehouse.define(retail.files)
    warehouse.build("fct_order", dag_version="2")
    before = warehouse.rows("SELECT * FROM fct_order")
    warehouse.define(older.files)
    warehouse.build("fct_order", days=DAYS[2:], dag_version="1")
    assert warehouse.rows("SELECT * FROM fct_order") == before
    warehouse.build("fct_order", days=DAYS[2:], dag_version="3")  # the edit was taken back
    assert warehouse.rows("SELECT * FROM fct_order") == [row[:-2] for row in before]


def test_tables_of_one_name_on_two_connections_to_one_database(warehouse, users, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_OTHER", os.environ["AIRFLOW_CONN_WAREHOUSE"])
    users["spec"]["connection"] = "other"
    warehouse.define(files(users))
    warehouse.build("dim_user", days=DAYS[1:2])  # the same table, whose connection was renamed
    users["metadata"]["projectId"], users["spec"]["connection"] = 7, "warehouse"
    warehouse.define(files(users))
    with pytest.raises(JmError, match=f"belongs to `dim_user` on the connection `other`.*{ALLOW.format('7.dim_user')}"):
        warehouse.build("7.dim_user", days=DAYS[:1])
    warehouse.build("7.dim_user", days=DAYS[:1], allow_loss=True)
    warehouse.build("7.dim_user")
    assert len(warehouse.rows("SELECT * FROM dim_user")) == 9


def test_what_is_not_ours_is_never_replaced(warehouse):
    warehouse.define(files(Retail().users))
    physical = warehouse.tables["dim_user"].nodes[0].physical
    other_case = "dim_user" if warehouse.dialect in ("postgres", "mysql") else "DIM_USER"
    for kind, name in (("VIEW", other_case), ("TABLE", "dim_user"), ("TABLE", physical), ("VIEW", "dim_user")):
        warehouse.sql(f'CREATE {kind} "{name}" AS SELECT 1 AS mine')
        with pytest.raises(JmError, match=f"`{name.lower()}` that is not ours"):
            warehouse.build("dim_user", days=DAYS[:1], allow_loss=True)
        assert warehouse.rows(f'SELECT * FROM "{name}"') == [(1,)]
        warehouse.sql(f'DROP {kind} "{name}"')
        if name == physical:  # the last one takes the place of a view that was ours
            warehouse.build("dim_user", days=DAYS[:1])
            warehouse.sql("DROP VIEW dim_user")


@only("postgres")
def test_a_run_in_another_schema_leaves_the_first_untouched(warehouse, retail):
    before = warehouse.rows("SELECT * FROM public.dim_user")
    warehouse.sql("CREATE SCHEMA dev")
    warehouse.connection["extra"] = {"options": "-c search_path=dev,public"}
    retail.users["spec"]["fields"].pop()
    warehouse.define(files(retail.users))
    warehouse.build("dim_user", days=DAYS[:1])
    assert (warehouse.rows("SELECT * FROM public.dim_user"), len(warehouse.rows("SELECT * FROM dev.dim_user"))) == (
        before,
        3,
    )


@only("sqlite", "postgres", "mysql")
def test_a_slow_reader_holds_up_only_an_edit_of_its_own_table(warehouse, retail):
    retail.users["spec"]["fields"].append(field("twice", "u.id * 2"))
    warehouse.define(retail.files)
    said = []
    with ThreadPoolExecutor(1) as pool, connect("warehouse") as reader:
        reader.run("BEGIN")
        reader.run("SELECT * FROM dim_user")
        edited = pool.submit(warehouse.run_node, warehouse.tables["dim_user"].nodes[0], DAYS[0], said.append)
        while not edited.done() and not any(text.startswith("Waiting for") for text in said):
            time.sleep(0.05)
        warehouse.build("fct_order", days=DAYS[:1])
        assert len(warehouse.rows("SELECT * FROM dim_user")) == 9
        if warehouse.dialect != "sqlite":  # where a reader holds up nothing at all
            session = reader.run(
                "SELECT pg_backend_pid()" if warehouse.dialect == "postgres" else "SELECT CONNECTION_ID()"
            )
            assert not edited.done() and any(f"session {session[0][0]} " in text for text in said)
            reader.rollback()
        edited.result()
    assert warehouse.rows("SELECT max(twice) FROM dim_user") == [(6,)]
