"""Logical tables on PostgreSQL, with 1,000,000 rows a date: seconds in the warehouse."""

from datetime import date
from statistics import median

from benchmarks.common import report, seconds
from tests.retail import field, table
from tests.support import files, scratch_database
from tests.warehouse.conftest import Warehouse

DAY = date(2026, 3, 1)
ROWS = "generate_series(1, 1000000) AS i"
JOIN = "FROM big o LEFT JOIN side1 s ON s.id = o.id WHERE o.day = '2026-03-01'"
SUMMARY = "SELECT '2026-03-01', user_id, sum(price), count(*) FROM {} WHERE ds = '2026-03-01' GROUP BY user_id"


def run(directory):
    with scratch_database("postgres", directory) as connection:
        warehouse = Warehouse(directory, connection)
        warehouse.sql(
            f"CREATE TABLE big AS SELECT i::bigint AS id, '2026-03-01' AS day, i % 50000 AS user_id, i % 97 AS price FROM {ROWS}"
        )
        sources = [{"name": "o", "table": "big", "where": "o.day = '${DATE}'"}]
        fields = [field("id", "o.id"), field("user_id", "o.user_id"), field("price", "o.price")]
        for n in range(1, 6):
            warehouse.sql(
                f"CREATE TABLE side{n} AS SELECT i::bigint AS id, i % {n + 10} AS a, md5(i::text) AS b FROM {ROWS}"
            )
            sources.append({"name": f"s{n}", "table": f"side{n}", "join": f"s{n}.id = o.id"})
            fields += [field(f"a{n}", f"s{n}.a"), field(f"b{n}", f"s{n}.b", "TEXT")]
        warehouse.sql("ANALYZE")
        measures = [
            {"name": "paid", "type": "BIGINT", "expression": "sum(price)"},
            {"name": "n", "type": "BIGINT", "expression": "count(*)"},
        ]
        metrics = {"kind": "Metrics", "metadata": {"name": "m"}, "spec": {"table": "wide", "atomicMetrics": measures}}
        summary = table(
            "users", "summary", ["user_id"], [{"name": name, "atomicMetric": name} for name in ("paid", "n")]
        )
        warehouse.define(files(table("wide", "fact", ["id"], fields, sources), metrics, summary))
        warehouse.build("wide", "users", days=[DAY])

        def compare(what, **ways):
            """Each way replaces a date that is already there, in turns, after a vacuum and a checkpoint."""
            times = {name: [] for name in ways}
            for _ in range(5):
                for name, action in ways.items():
                    settle(connection)
                    times[name].append(seconds(action, repeats=1))
            first, second = (median(found) for found in times.values())
            report(what, **dict(zip(ways, (first, second), strict=True)), ratio=first / second)

        def by_hand(name, columns, select, constraint=None):
            warehouse.sql(f"CREATE TABLE {name} (ds DATE NOT NULL, {columns}{f', {constraint}' if constraint else ''})")
            if not constraint:
                warehouse.sql(f"CREATE INDEX ON {name} (ds)")
            script = f"DELETE FROM {name} WHERE ds = '2026-03-01'; INSERT INTO {name} {select}"
            warehouse.sql(script)
            return lambda: warehouse.sql(script)

        def one_field():
            warehouse.build("wide", days=[DAY], fields=["a1"])

        compare("six nodes against one field", whole=lambda: warehouse.build("wide", days=[DAY]), field=one_field)
        joined = ("id BIGINT, a BIGINT, b TEXT", f"SELECT '2026-03-01', o.id, s.a, s.b {JOIN}")
        compare(
            "a node, and SQL with a primary key", node=one_field, sql=by_hand("keyed", *joined, "PRIMARY KEY (ds, id)")
        )
        compare("a node, and SQL that checks no key", node=one_field, sql=by_hand("unchecked", *joined))
        select = SUMMARY.format(warehouse.tables["wide"].node_of["price"].physical)
        plain = by_hand("summed", "user_id BIGINT, paid BIGINT, n BIGINT", select)
        compare("a summary's node, and its SQL", node=lambda: warehouse.build("users", days=[DAY]), sql=plain)


def settle(connection):
    import psycopg

    with psycopg.connect(host="127.0.0.1", user="postgres", dbname=connection["schema"], autocommit=True) as server:
        server.execute("VACUUM")
        server.execute("CHECKPOINT")
