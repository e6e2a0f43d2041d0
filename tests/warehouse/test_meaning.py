"""Users' SQL means through a logical table what it means when they run it themselves."""

from functools import partial

import pytest

from airflow_jm_provider.core.engines.built_in import BUILT_IN
from airflow_jm_provider.core.errors import JmError
from tests.retail import field, metrics, table
from tests.support import files
from tests.warehouse import sql_cases
from tests.warehouse.conftest import DAYS, everywhere, only

DAY = DAYS[:1]
#: A column that keeps whatever is put in, and how a direct query gives the same.
AS_TEXT = {"postgres": "CAST({} AS TEXT)", "mysql": "CAST({} AS CHAR)", "sqlite": "quote({})", "duckdb": "CAST({} AS TEXT)", "trino": "format('%s', {})"}  # fmt: skip
SOURCE = [{"name": "r", "table": "raw", "where": "'${DATE}' <> ''"}]


@pytest.fixture
def raw(warehouse):
    """The types of its columns."""
    kinds = [
        "BIGINT",
        "VARCHAR(9)",
        "BIGINT",
        "DOUBLE PRECISION",
        "DECIMAL(9, 2)",
        "VARCHAR(20)",
        "DATE",
        timestamp(warehouse),
    ]
    kinds.append("JSONB" if warehouse.dialect == "postgres" else "VARCHAR(99)")
    if warehouse.dialect == "sqlite":
        kinds[4] = "REAL"
    warehouse.create("raw", dict(zip(sql_cases.COLUMNS, kinds, strict=True)), sql_cases.ROWS)
    return dict(zip(sql_cases.COLUMNS, kinds, strict=True))


def timestamp(warehouse):
    return {"mysql": "DATETIME", "trino": "TIMESTAMP(6)"}.get(warehouse.dialect, "TIMESTAMP")


def differences(names, through, direct):
    assert len(through) == len(direct) > 0
    return {
        name: (a, b)
        for name, a, b in zip(names, zip(*through, strict=True), zip(*direct, strict=True), strict=True)
        if a != b
    }


@everywhere
def test_expressions(warehouse, raw):
    cases = sql_cases.expressions(warehouse.dialect)
    texts = [AS_TEXT[warehouse.dialect].format(f"({case}\n)") for case in cases]
    fields = [field(f"f{n}", text, "TEXT") for n, text in enumerate(texts)]
    # A row of MariaDB's holds no more text columns than this.
    parts = [fields[n : n + 150] for n in range(0, len(fields), 150)]
    warehouse.define(
        files(*(table(f"t{n}", "fact", ["id"], [field("id", "id"), *part], SOURCE) for n, part in enumerate(parts)))
    )
    warehouse.build(*warehouse.tables, days=DAY)
    for n, part in enumerate(parts):
        through = warehouse.raw(f"SELECT {', '.join(f['name'] for f in part)} FROM t{n} ORDER BY id")
        direct = warehouse.raw(f"SELECT {', '.join(f['expression'] for f in part)} FROM raw ORDER BY id")
        assert differences(cases[n * 150 : n * 150 + 150], through, direct) == {}


@pytest.mark.parametrize(
    ("new_warehouse", "condition"),
    [(e, c) for e in BUILT_IN for c in [None, *sql_cases.FILTERS][: 2 if e == "trino" else None]],
    indirect=["new_warehouse"],
)
def test_aggregates(warehouse, raw, condition):
    if warehouse.dialect == "postgres":
        warehouse.sql("CREATE AGGREGATE own_product(BIGINT) (sfunc = int8mul, stype = BIGINT)")
    cases = sql_cases.aggregates(warehouse.dialect)
    texts = [AS_TEXT[warehouse.dialect].format(case) for case in cases]
    chosen = [
        {"name": f"m{n}", "atomicMetric": f"m{n}", "businessFilter": condition and "f"} for n in range(len(cases))
    ]
    warehouse.define(
        files(
            table("fact", "fact", ["id"], [field(name, name, kind) for name, kind in raw.items()], SOURCE),
            metrics("fact", {f"m{n}": text for n, text in enumerate(texts)}, {"f": condition or "1 = 1"}, "TEXT"),
            table("by_g", "summary", ["g"], chosen),
            table("whole", "summary", [], chosen),
        )
    )
    warehouse.build("fact", "by_g", "whole", days=DAY)
    direct = f"SELECT {', '.join(texts)} FROM raw WHERE ({condition or '1 = 1'})"
    through = f"SELECT {', '.join(each['name'] for each in chosen)} FROM"
    assert differences(cases, warehouse.raw(f"{through} whole"), warehouse.raw(direct)) == {}
    for group in ("g = 'a'", "g = 'b'", "g = 'c'", "g IS NULL"):
        assert (
            differences(cases, warehouse.raw(f"{through} by_g WHERE {group}"), warehouse.raw(f"{direct} AND {group}"))
            == {}
        )


@everywhere
def test_types(warehouse, raw):
    cases = sql_cases.types(warehouse.dialect)
    fields = [field(f"f{n}", value, kind) for n, (kind, value, *_) in enumerate(cases)]
    warehouse.define(files(table("typed", "fact", ["id"], [field("id", "id"), *fields], SOURCE)))
    warehouse.build("typed", days=DAY)
    own = [(other[0].format(timestamp=timestamp(warehouse)) if other else kind) for kind, _, *other in cases]
    casts = warehouse.dialect not in ("mysql", "sqlite")
    values = [f"CAST({case[1]} AS {kind})" if casts else case[1] for case, kind in zip(cases, own, strict=True)]
    direct = f"SELECT {', '.join(values)} FROM raw ORDER BY id"
    if not casts:
        warehouse.raw(f"CREATE TABLE direct ({', '.join(f'f{n} {kind}' for n, kind in enumerate(own))}, id BIGINT)")
        warehouse.raw(f"INSERT INTO direct SELECT {', '.join(values)}, id FROM raw")
        direct = f"SELECT {', '.join(f['name'] for f in fields)} FROM direct ORDER BY id"
    through = warehouse.raw(f"SELECT {', '.join(f['name'] for f in fields)} FROM typed ORDER BY id")
    assert differences([case[0] for case in cases], through, warehouse.raw(direct)) == {}


@only("sqlite", "postgres", "mysql", "duckdb")
def test_a_text_keeps_the_collation_of_its_source(warehouse):
    """Each collation here is the opposite of the engine's default."""
    if warehouse.dialect == "postgres":
        warehouse.sql("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    collation = "utf8mb4_bin" if warehouse.dialect == "mysql" else "nocase"
    warehouse.create("raw", {"id": "BIGINT", "code": f"VARCHAR(9) COLLATE {collation}"}, ["1, 'aB'", "2, 'Ab'"])
    sources = [*SOURCE, {"name": "u", "table": "ods_user", "join": "u.id = r.id"}]
    fields = [field("id", "r.id"), field("code", "r.code", "TEXT"), field("email", "u.email", "TEXT")]
    chosen = [{"name": "n", "atomicMetric": "n"}, {"name": "mails", "atomicMetric": "mails", "period": "2d"}]
    fact = table("fact", "fact", ["id"], fields, sources)
    fact["spec"]["trigger"]["startDate"] = "2026-03-02"
    keyed = table("keyed", "fact", ["code"], fields, sources)
    warehouse.define(
        files(
            fact,
            keyed,
            metrics("fact", {"n": "count(*)", "mails": "count(email)"}),
            table("codes", "summary", ["code"], chosen),
        )
    )
    warehouse.build("fact", "codes", days=DAY)
    groups = warehouse.rows("SELECT count(*), count(*) FROM raw GROUP BY code")
    assert len(groups) == (2 if warehouse.dialect == "mysql" else 1)
    assert warehouse.rows("SELECT n, mails FROM codes") == groups
    assert warehouse.rows("SELECT count(*), count(email) FROM fact GROUP BY code") == groups
    if len(groups) == 2:
        warehouse.build("keyed", days=DAY)
        assert warehouse.rows("SELECT code, email FROM keyed") == [("Ab", "b@example.com"), ("aB", "a@example.com")]
    else:
        with pytest.raises(JmError, match="repeats"):
            warehouse.build("keyed", days=DAY)


@only("postgres", "mysql")
def test_a_text_that_is_too_long_fails_even_on_a_lenient_server(warehouse, monkeypatch):
    if warehouse.dialect == "mysql":
        import MySQLdb

        monkeypatch.setattr(MySQLdb, "connect", partial(MySQLdb.connect, sql_mode="NO_ENGINE_SUBSTITUTION"))
        assert warehouse.raw("SELECT @@sql_mode") == [("NO_ENGINE_SUBSTITUTION",)]
    fields = [field("id", "id"), field("short", "'abc'", "VARCHAR(2)")]
    warehouse.define(files(table("cut", "fact", ["id"], fields, [{"name": "u", "table": "ods_user"}])))
    with pytest.raises(Exception, match="too long"):
        warehouse.build("cut", days=DAY)


@only("mysql")
def test_every_table_has_a_primary_key_for_servers_that_demand_one(warehouse):
    fields = [field("id", "id"), field("email", "email", "TEXT")]
    warehouse.define(files(table("users", "fact", ["id"], fields, [{"name": "u", "table": "ods_user"}])))
    warehouse.build("users", days=DAY)
    ours = "table_schema = DATABASE() AND table_name NOT LIKE 'ods%'"
    tables = warehouse.rows(f"SELECT table_name FROM information_schema.tables WHERE {ours} AND table_type <> 'VIEW'")
    keyed = warehouse.rows(
        f"SELECT table_name FROM information_schema.table_constraints WHERE {ours} AND constraint_type = 'PRIMARY KEY'"
    )
    assert keyed == tables and len(tables) == 3


@only("postgres", "mysql", "duckdb", "trino")
@pytest.mark.parametrize("zone", ["Asia/Shanghai", "+08:00"])
def test_a_date_is_the_day_in_the_tables_zone(warehouse, zone):
    moments = ["2026-02-28 15:59:00", "2026-02-28 16:00:00", "2026-03-01 15:59:00", "2026-03-01 16:00:00"]
    kind, utc = ("TIMESTAMP NULL", "") if warehouse.dialect == "mysql" else ("TIMESTAMP WITH TIME ZONE", "+00:00")
    warehouse.create(
        "events", {"id": "BIGINT", "happened": kind}, [f"{n}, '{at}{utc}'" for n, at in enumerate(moments)]
    )
    typed = "DATE " if warehouse.dialect == "trino" else ""
    source = {
        "name": "e",
        "table": "events",
        "where": f"happened >= {typed}'${{DATE}}' and happened < {typed}'${{DATE+1}}'",
    }
    events = table("of_day", "fact", ["id"], [field("id", "id")], [source])
    events["spec"]["trigger"]["timezone"] = zone
    warehouse.define(files(events))
    warehouse.build("of_day", days=DAY)
    assert warehouse.rows("SELECT id FROM of_day") == [(1,), (2,)]


@only("mysql")
def test_a_zone_whose_clock_changes_is_not_guessed(warehouse):
    if warehouse.raw("SELECT CONVERT_TZ('2000-01-01', '+00:00', 'Europe/Berlin')") != [(None,)]:
        return
    warehouse.create("events", {"id": "BIGINT", "happened": "TIMESTAMP NULL"}, [])
    events = table(
        "of_day",
        "fact",
        ["id"],
        [field("id", "id")],
        [{"name": "e", "table": "events", "where": "date(happened) = '${DATE}'"}],
    )
    events["spec"]["trigger"]["timezone"] = "Europe/Berlin"
    warehouse.define(files(events))
    with pytest.raises(JmError, match="load its time zone tables"):
        warehouse.build("of_day", days=DAY)


def test_only_a_stated_dialect_of_another_engine_is_translated(warehouse):
    fields = [field("id", "id"), field("shown", 'ifnull(email, "none")', "TEXT")]
    warehouse.define(
        files(table("users", "fact", ["id"], fields, [{"name": "u", "table": "ods_user"}], dialect="mysql"))
    )
    warehouse.build("users", days=DAY)
    assert warehouse.rows("SELECT shown FROM users WHERE id = 3") == [("none",)]
