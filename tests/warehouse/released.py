"""The documents from which the first release wrote tests/data/warehouse-format-1.ENGINE.sql. Never edit them."""

from tests.retail import Retail, field, table
from tests.support import files

SAME = [
    field("plain", "r.n"),
    field("divided", "r.n / 2 + r.x", "DOUBLE"),
    field("money", "cast(r.x as decimal(18, 2))", "DECIMAL(18, 2)"),
    field("joined", "r.s || '-' || upper(r.s)", "VARCHAR(40)"),
    field("known", "r.s is not null and r.n != 3", "BOOLEAN"),
    field("chosen", "case when r.n between 1 and 7 then coalesce(r.s, 'none') end", "TEXT"),
    field("cut", "substring(r.s, 1, 2)", "STRING"),
    field("running", "sum(r.n) over (partition by r.s)"),
    field("day", "'${DATE-1}'", "DATE"),
]
#: Fields that the release computed with another meaning than the engine gives them.
MISREAD = {
    "sqlite": [field("long", "r.n + 9007199254740993", "NUMERIC"), field("first", "'${yyyy-MM-01}'", "TEXT")],
    "postgres": [
        field("digits", "r.x", "FLOAT"),
        field("small", "r.n", "INT8"),
        field("squared", "r.n ^ 2"),
        field("version", "r.j ->> 'app.version'", "TEXT"),
        field("place", "row_number() over (order by r.n)"),
        field("local_day", "cast(r.at as date)", "DATE"),
    ],
    "mysql": [
        field("fraction", "r.x", "DECIMAL"),
        field("spread", "stddev(r.n) over ()", "DOUBLE"),
        field("local_day", "cast(r.at as date)", "DATE"),
    ],
}
MISREAD_METRICS = {"sqlite": {}, "mysql": {"deviation": "stddev(plain)"}, "postgres": {"last": "(array_agg(plain order by id desc))[1]"}}  # fmt: skip


def documents(engine):
    retail = Retail()
    sources = [
        {"name": "r", "table": "raw", "where": "r.day = '${DATE}'"},
        {"name": "u", "table": "ods_user", "join": "u.id = r.id"},
    ]
    fields = [field("id", "r.id"), *SAME, field("email", "u.email", "VARCHAR(40)"), *MISREAD[engine]]
    odd = table("odd", "fact", ["id"], fields, sources)
    atomic = {"total": "sum(plain)", "kinds": "count(distinct chosen)", "mean": "avg(plain)", **MISREAD_METRICS[engine]}
    spec = {
        "table": "odd",
        "atomicMetrics": [{"name": name, "type": "DOUBLE", "expression": text} for name, text in atomic.items()],
        "businessFilters": [{"name": "early", "condition": "id < 3"}],
    }
    chosen = [{"name": name, "atomicMetric": name, "businessFilter": "early"} for name in atomic]
    summary = table("odd_sum", "summary", [], chosen)
    for document in (odd, summary):
        document["spec"]["trigger"]["timezone"] = "Asia/Shanghai"
    return {
        **retail.files,
        **files(odd, summary, {"kind": "Metrics", "metadata": {"name": "odd_metrics"}, "spec": spec}),
    }
