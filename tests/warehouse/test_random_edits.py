"""Whatever is edited and rerun, a view equals a clean rebuild on every date that is not reported stale."""

from contextlib import suppress
from random import Random

import pytest

from airflow_jm_provider.core.cycles.times import DAY, utcnow
from airflow_jm_provider.core.engines.registry import engine_class
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.compute.copying import refresh_copy
from airflow_jm_provider.core.tables.storage.reading import NeverComputed
from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import Retail, field
from tests.warehouse.conftest import DAYS

NAMES = ("fct_order", "dws_user")


def edit(retail, random, n):
    fields, metrics = retail.orders["spec"]["fields"], retail.summary["spec"]["fields"]
    numbers = [each for each in fields if each["name"] not in ("order_id", "user_id", "channel", "region")]
    expression = f"{random.choice(['o.listed', 'p.amount', 'p.fee', 'length(u.email)', 'p.fee + u.user_id'])} + {n}"
    spare = [each for each in numbers if each["name"] != "amount"]
    match random.choice(
        ["add", "change", "change", "retype", "remove", "metric", "period", "filter", "where", "key", "layout"]
    ):
        case "add":
            fields.insert(random.randrange(len(fields)), field(f"f{n}", expression, "DOUBLE"))
        case "change":  # which usually moves it to another node
            random.choice(numbers)["expression"] = expression
        case "retype":
            random.choice(numbers)["type"] = random.choice(["BIGINT", "DECIMAL(9, 1)", "DOUBLE"])
        case "remove" if spare:
            fields.remove(random.choice(spare))
        case "metric":
            metrics.pop(random.randrange(len(metrics)))
            metrics.append({"name": f"m{n}", "atomicMetric": "pay", "period": f"{random.randint(1, 3)}d"})
        case "period":
            random.choice(metrics)["period"] = f"{random.randint(1, 3)}d"
        case "filter":
            retail.metrics["spec"]["businessFilters"][0]["condition"] = f"order_id > {n % 5}"
        case "where":
            retail.orders["spec"]["sources"][0]["where"] = f"o.order_date = '${{DATE}}' AND o.listed <> {n % 8}1"
        case "key":
            retail.summary["spec"]["primaryKey"] = random.choice([["user_id"], ["channel"], ["user_id", "channel"]])
        case "layout":
            random.choice([retail.orders, retail.summary])["spec"]["layout"] = random.choice(["flat", "nodes"])


def change_rows(random, n, day):
    """A statement, and the raw column whose values it changes; None if it adds or removes a key."""
    of_day = f"order_date = '{day}' AND listed % 3 = {random.randrange(3)}"
    return random.choice(
        [
            (f"INSERT INTO ods_order VALUES ({100 + n}, {random.choice([1, 2, 'NULL'])}, 'app', '{day}', {n})", None),
            (f"INSERT INTO ods_order VALUES ({100 + n}, 3, 'web', '{day}', {n})", None),
            (f"DELETE FROM ods_order WHERE {of_day}", None),
            (f"UPDATE ods_order SET id = id + 1000 WHERE {of_day}", None),
            (f"UPDATE ods_order SET user_id = {n % 3 + 1} WHERE {of_day}", "user_id"),
            (f"UPDATE ods_order SET channel = 'web' WHERE {of_day}", "channel"),
            (
                f"UPDATE ods_payment SET amount = {n} WHERE order_id IN (SELECT id FROM ods_order WHERE {of_day})",
                "amount",
            ),
        ]
    )


def rerun(warehouse, name, day, fields):
    """After a refusal the loss is allowed, as its message says."""
    try:
        warehouse.build(name, days=[day], fields=fields)
    except JmError as error:
        assert "--allow-loss" in str(error)
        warehouse.build(name, days=[day], fields=fields, allow_loss=True)


def contents(warehouse, name):
    rows = warehouse.rows(f"SELECT ds, {', '.join(warehouse.tables[name].fields)} FROM {name}")
    return {day: [row for row in rows if row[0] == str(day)] for day in DAYS}


def copy_after_most_nodes(warehouse, random, monkeypatch):
    def run_node(node, day, run=warehouse.run_node, **options):
        run(node, day, **options)
        if random.random() < 0.7:
            with connect("warehouse") as db:
                refresh_copy(db, node.table, [day], now=utcnow() + random.choice([0, 1]) * DAY)

    monkeypatch.setattr(engine_class(warehouse.dialect), "copies_from_rows", 1)
    monkeypatch.setattr(warehouse, "run_node", run_node)


@pytest.mark.parametrize("seed", range(4))
def test_a_view_equals_a_clean_rebuild_or_is_reported_stale(new_warehouse, seed, monkeypatch):
    random, retail, edited, changes, compared = Random(seed), Retail(), new_warehouse(), [], 0
    if seed % 2:
        copy_after_most_nodes(edited, Random(seed), monkeypatch)
    edited.define(retail.files)
    edited.build()
    for turn in range(4):
        for n in range(random.randrange(4)):
            edit(retail, random, 3 * turn + n)
        edited.define(retail.files)
        orders = edited.tables["fct_order"]
        for n, day in enumerate(random.sample(DAYS, 2)):
            statement, column = change_rows(random, 2 * turn + n, day)
            changes.append(statement)
            edited.sql(statement)
            # Any one node sees that keys have moved. A changed value is seen by the nodes that read it.
            readers = [name for name, own in orders.owned.items() if any(ref.field == column for ref in own.inputs)]
            rerun(edited, "fct_order", day, readers or [random.choice(list(orders.owned))])
        # Some dates are left behind, so that several older layouts live side by side.
        for name in NAMES:
            for day in DAYS if turn == 3 else random.sample(DAYS, 2):
                if stale := edited.staleness().on(edited.tables[name], day):
                    with suppress(NeverComputed):
                        rerun(edited, name, day, stale)
        rebuilt = new_warehouse()
        for statement in changes:
            rebuilt.sql(statement)
        rebuilt.define(retail.files)
        rebuilt.build()
        for name in NAMES:
            fresh = [day for day in DAYS if not edited.staleness().on(edited.tables[name], day)]
            assert fresh == DAYS or turn < 3
            if fresh:
                got, right = contents(edited, name), contents(rebuilt, name)
                assert [got[day] for day in fresh] == [right[day] for day in fresh]
                compared += sum(len(right[day]) for day in fresh)
    assert compared > 20
