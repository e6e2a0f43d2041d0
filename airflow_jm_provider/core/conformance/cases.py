"""Each case builds small logical tables in a warehouse, and raises `Mismatch` if the engine gives a wrong result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Any

from airflow_jm_provider.core.conformance.trial import FIRST, SECOND, Connect, Mismatch, Trial, expect
from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.tables.model.table import Node

Case = Callable[[Trial], None]


def _field(name: str, expression: str, kind: str = "BIGINT") -> dict[str, str]:
    return {"name": name, "type": kind, "expression": expression}


def _metrics(trial: Trial, fact: str, condition: str, **atomic: str) -> dict[str, Any]:
    spec = {
        "table": trial.name(fact),
        "atomicMetrics": [{"name": name, "type": "BIGINT", "expression": text} for name, text in atomic.items()],
        "businessFilters": [{"name": "only", "condition": condition}],
    }
    return {"kind": "Metrics", "metadata": {"name": "metrics"}, "spec": spec}


def _orders(trial: Trial, **spec: Any) -> dict[str, Any]:
    """Define a fact table with two nodes: `buyer` from the orders, and `paid` from their payments."""
    orders = [(1, 7, f"{FIRST}"), (2, None, f"{FIRST}"), (3, 7, f"{SECOND}")]
    trial.create("o", {"id": "BIGINT", "buyer": "BIGINT", "sold": "VARCHAR(10)"}, *orders)
    trial.create("p", {"id": "BIGINT", "paid": "BIGINT"}, (1, 10), (2, 20), (3, 30), (4, 40))
    sources = [
        {"name": "o", "table": trial.name("o"), "where": "o.sold = '${DATE}'"},
        {"name": "p", "table": trial.name("p"), "join": "p.id = coalesce(o.id, 4)"},
    ]
    fields = [_field("id", "o.id"), _field("buyer", "o.buyer"), _field("paid", "p.paid")]
    document = trial.table("orders", ["id"], fields, sources=sources, **spec)
    trial.define(document)
    return document


def _shown(trial: Trial, day: date = FIRST) -> list[tuple[Any, ...]]:
    return trial.rows("orders", "id", "buyer", "paid", day=day)


def types(trial: Trial) -> None:
    """Values of every common type, and NULL, come back as they went in."""
    values = {
        "BIGINT": 2**53 + 1,
        "INTEGER": -7,
        "DOUBLE": 1234567.89,
        "DECIMAL(12, 2)": 10.25,
        "DECIMAL": 10.5,
        "VARCHAR(9)": "007",
        "TEXT": "long " * 2000,
        "BOOLEAN": 1,
        "DATE": "2024-02-29",
        "TIMESTAMP": "2024-02-29 23:59:58",
    }
    columns = {f"c{n}": kind for n, kind in enumerate(values)}
    trial.create("raw", {"id": "BIGINT", **columns}, (1, *map(str, values.values())), (2, *[None] * len(values)))
    fields = [_field("id", "id") | {"description": "It's a key"}]
    fields += [_field(name, name, kind) for name, kind in columns.items()]
    trial.define(trial.table("typed", ["id"], fields, sources=[{"name": "r", "table": trial.name("raw")}]))
    trial.build("typed")
    expect("the values", trial.rows("typed", "id", *columns), [(1, *values.values()), (2, *[None] * len(values))])
    expect("the latest date", trial.rows("typed_latest", "id"), [(1,), (2,)])


def quoting_and_chinese_names(trial: Trial) -> None:
    """Reserved words, Chinese names and text full of quotes survive a fact table and a summary."""
    text = 'it\'s 100% \\ "好" `; --'
    trial.create("订单", {"order": "BIGINT", "备注": "VARCHAR(40)"}, (7, text))
    fields = [_field("order", "s.order"), _field("Select", '"order" * 2'), _field("备注", "备注 || '''s'", "TEXT")]
    trial.define(
        trial.table("明细", ["order"], fields, sources=[{"name": "s", "table": trial.name("订单")}]),
        _metrics(trial, "明细", "备注 LIKE 'it''s%'", 合计='sum("select")'),
        trial.table("汇总", ["备注"], [{"name": "from", "atomicMetric": "合计", "businessFilter": "only"}]),
    )
    trial.build("明细")
    trial.build("汇总")
    expect("the summary", trial.rows("汇总", "备注", "from"), [(f"{text}'s", 14)])


def null_keys(trial: Trial) -> None:
    """A NULL key is a key like any other, in a fact table and in a summary over several days."""
    fields = [
        {"name": "orders_1d", "atomicMetric": "orders"},
        {"name": "paid_2d", "atomicMetric": "paid", "businessFilter": "only", "period": "2d"},
    ]
    metrics = _metrics(trial, "orders", "paid > 10", orders="count(*)", paid="sum(paid)")
    trial.define(_orders(trial), metrics, trial.table("buyers", ["buyer"], fields))
    trial.insert("o", (None, 8, f"{SECOND}"))
    trial.build("orders")
    trial.build("orders", SECOND)
    expect("the fact", _shown(trial, SECOND), [(3, 7, 30), (None, 8, 40)])
    trial.build("buyers", SECOND)
    got = trial.rows("buyers", "buyer", "orders_1d", "paid_2d", day=SECOND)
    expect("the summary", got, [(7, 1, 30), (8, 1, 40), (None, None, 20)])
    trial.build("orders", fields=["paid"])
    expect("what is stale", trial.stale("buyers", SECOND), {"paid_2d": "inputRewritten"})


def repeated_keys_and_lost_rows(trial: Trial) -> None:
    """A write that would repeat a key or empty a date is refused, and the old rows stay."""
    _orders(trial)
    trial.build("orders")
    trial.insert("p", (2, 21))
    refusal = trial.refusal("orders", ["paid"])
    expect("the refusal", refusal[:70], f"the key id = 2 of `orders` repeats on {FIRST}, from the source `p` (p);"[:70])
    trial.delete("o", "id < 3")
    expect("the refusal", trial.refusal("orders")[:42], f"rebuilding `orders` would empty {FIRST}")
    expect("the rows", _shown(trial), [(1, 7, 10), (2, None, 20)])


def edits_and_late_rows(trial: Trial) -> None:
    """An edit makes its fields stale, and rebuilding one date brings in late rows and leaves other dates alone."""
    orders = _orders(trial, indexes=["buyer"])
    trial.build("orders")
    trial.build("orders", SECOND)
    orders["spec"]["fields"][2:] = [_field("paid", "p.paid + 0.5", "DECIMAL(9, 1)"), _field("twice", "p.paid * 2")]
    trial.define(orders)
    expect("what is stale", trial.stale("orders"), {"paid": "changed", "twice": "missing"})
    trial.insert("o", (4, 9, f"{FIRST}"))
    trial.build("orders", fields=["paid"])
    expect("the new rows", _shown(trial), [(1, 7, 10.5), (2, None, 20.5), (4, 9, 40.5)])
    expect("the date that was left", trial.rows("orders", "paid", "twice", day=SECOND), [(30, None)])
    expect("what is stale", (trial.stale("orders"), len(trial.stale("orders", SECOND))), ({}, 2))


class _Crash(BaseException):
    pass


def crashes(trial: Trial) -> None:
    """Whichever write a task dies after, readers see either the old date, marked stale, or the whole new one."""
    orders = _orders(trial)
    trial.build("orders")
    old, new = _shown(trial), [(1, 7, 11), (2, None, 21), (4, 9, 41)]
    orders["spec"]["fields"][2] = _field("paid", "p.paid + 1", "INTEGER")
    trial.define(orders)
    trial.insert("o", (4, 9, f"{FIRST}"))
    tried: set[tuple[str, int]] = set()
    while _crashes_once(trial, trial.tables["orders"].node_of["paid"], tried):
        if (state := (_shown(trial), bool(trial.stale("orders")))) not in ((old, True), (new, False)):
            raise Mismatch(f"after crash {len(tried)} the date is neither old and stale, nor new: {state}")
    expect("the rows", (_shown(trial), trial.stale("orders"), len(tried) > 4), (new, {}, True))


def _crashes_once(trial: Trial, node: Node, tried: set[tuple[str, int]]) -> bool:
    """Run the node, and crash after the first write that no earlier attempt died at. False if none is left."""
    with trial.connect() as db:
        run, made, dead = db.run, Counter[str](), False

        def dying(sql: str, logged: bool = False) -> list[tuple[Any, ...]]:
            nonlocal dead
            if dead:
                raise _Crash
            rows, kind = run(sql, logged), " ".join(sql.split()[:3])
            made[kind] += 1
            if sql.startswith(("INSERT", "DELETE", "CREATE", "DROP")) and (kind, made[kind]) not in tried:
                tried.add((kind, made[kind]))
                dead = True
                raise _Crash
            return rows

        db.run = dying  # type: ignore[method-assign]
        try:
            trial.run_node(db, node, FIRST)
        except _Crash:
            return True
    return False


def twelve_groups_at_once(trial: Trial) -> None:
    """Twelve dates of one table can be written at the same time."""
    _orders(trial)
    days = [SECOND + DAY * n for n in range(1, 13)]
    trial.insert("o", *((1, n, f"{day}") for n, day in enumerate(days)))
    with ThreadPoolExecutor(len(days)) as pool:
        list(pool.map(lambda day: trial.build("orders", day), days))
    with trial.connect() as db:
        rows = db.run(f"SELECT buyer, paid FROM {db.ours(trial.name('orders'))} ORDER BY ds")
    expect("the rows", rows, [(n, 10) for n in range(len(days))])


#: What `doctor --connection` runs.
SHORT: list[Case] = [types, quoting_and_chinese_names, null_keys, repeated_keys_and_lost_rows, edits_and_late_rows]
ALL: list[Case] = [*SHORT, crashes, twelve_groups_at_once]


def run_case(case: Case, connect: Connect) -> None:
    """Run one case on a warehouse, and remove all that it made there even if it fails."""
    trial = Trial(connect)
    try:
        case(trial)
    finally:
        trial.remove()
