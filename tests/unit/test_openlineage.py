"""What OpenLineage is told of a script, and what it adds to runs."""

from dataclasses import replace

import pytest

from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.lineage.written_columns import written_columns
from tests.support import utc

TABLES = {"r": ["A", "b"], "shop.orders": ["id", "Amount"], "users": ["id", "city"]}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("INSERT INTO r (a, b) SELECT y AS b, x AS a FROM t", {"a": "t.y", "b": "t.x"}),
        ("INSERT INTO r SELECT * FROM shop.orders", {"A": "shop.orders.id", "b": "shop.orders.Amount"}),
        (
            "INSERT INTO r SELECT city, sum(amount) FROM shop.orders JOIN users USING (id) GROUP BY 1",
            {"A": "users.city", "b": "shop.orders.Amount"},
        ),
        ("INSERT INTO r SELECT o.id, users.id FROM shop.orders o, users", {"A": "shop.orders.id", "b": "users.id"}),
        ("WITH c AS (SELECT id + 1 AS n FROM users) INSERT INTO r (a) SELECT n FROM c", {"a": "users.id"}),
        (
            "INSERT INTO r (a) SELECT id FROM users UNION ALL SELECT amount FROM shop.orders",
            {"a": "shop.orders.Amount users.id"},
        ),
        (
            "CREATE TABLE new AS SELECT city AS town, count(*) AS n FROM users GROUP BY 1",
            {"town": "users.city", "n": ""},
        ),
        ("CREATE TEMP TABLE new AS SELECT x FROM t JOIN u ON t.k = u.k", {"x": ""}),
        ("INSERT INTO unknown SELECT id FROM users", {}),
        ("INSERT INTO r SELECT * FROM unknown", {}),
        ("INSERT INTO r VALUES (1, 2)", {}),
        ("not SQL at all (", {}),
    ],
)
def test_each_written_column_has_its_sources(sql, expected):
    found = written_columns(sql, "postgres", lambda name: TABLES.get(name, []))
    named = {c.name: sorted(".".join([*(p for p, _ in s.table), s.name]) for s in read) for c, read in found.items()}
    assert {name: " ".join(sources) for name, sources in named.items()} == expected


def test_what_openlineage_adds_to_a_triggered_run_changes_no_parameter():
    fire = utc("2026-03-10")
    run = Run("triggered", "success", fire, fire, regular=False, started=fire, conf={"openlineage": {"parent": "a"}})
    assert run.counts_for(fire, None) and not replace(run, conf={"day": "1"}).counts_for(fire, None)
