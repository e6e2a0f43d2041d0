"""A snapshot's `_latest`, and descriptions as comments."""

from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import field, table
from tests.support import files
from tests.warehouse.conftest import DAYS, with_schemas

SOURCES = [{"name": "u", "table": "ods_user"}, {"name": "o", "table": "ods_order", "join": "o.id = u.id"}]
FIELDS = [field("id", "u.id"), field("region", "u.region", "TEXT"), field("listed", "o.listed")]
COMMENTS = {
    "postgres": "SELECT attname, col_description(attrelid, attnum) FROM pg_attribute WHERE attrelid = '{1}'::regclass",
    "mysql": "SELECT column_name, column_comment FROM information_schema.columns WHERE table_schema = '{}' AND table_name = '{}'",
    "duckdb": "SELECT column_name, comment FROM duckdb_columns() WHERE table_name = '{1}'",
    "trino": "SELECT column_name, comment FROM information_schema.columns WHERE table_schema = '{}' AND table_name = '{}'",
}


def users(fields=FIELDS, sources=SOURCES, **spec):
    return files(table("users", "dimension", ["id"], fields, sources, **spec))


def latest(warehouse):
    return warehouse.rows("SELECT ds, count(*), count(listed) FROM users_latest GROUP BY ds")


def test_latest_shows_the_last_date_whose_nodes_have_all_run(warehouse):
    warehouse.define(users())
    warehouse.build("users", days=DAYS[:1])
    warehouse.build("users", days=DAYS[1:2], fields=["region"])
    assert latest(warehouse) == [("2026-03-01", 3, 3)]
    warehouse.build("users", days=DAYS[1:2], fields=["listed"])
    assert latest(warehouse) == [("2026-03-02", 3, 3)]


def test_latest_keeps_its_date_through_an_edit_and_goes_with_the_snapshot(warehouse):
    warehouse.define(users())
    warehouse.build("users", days=DAYS[:2])
    warehouse.define(users([field("email", "u.email", "TEXT"), *FIELDS]))
    warehouse.build("users", days=DAYS[:1])
    assert latest(warehouse) == [("2026-03-02", 3, 3)]
    warehouse.build("users", days=DAYS[2:])
    assert warehouse.rows("SELECT ds, count(email) FROM users_latest GROUP BY ds") == [("2026-03-03", 2)]
    warehouse.define(users(sources=[{**SOURCES[0], "where": "'${DATE}' <> ''"}, SOURCES[1]]))
    warehouse.build("users", days=DAYS[2:])
    with connect("warehouse") as db:
        assert db.relations(["users", "users_latest"]).keys() == {"users"}


def test_someone_elses_latest_stays(warehouse):
    warehouse.sql("CREATE VIEW users_latest AS SELECT 1 AS theirs")
    warehouse.define(users())
    log = []
    warehouse.build("users", days=DAYS[:1], log=log.append)
    assert warehouse.rows("SELECT * FROM users_latest") == [(1,)]
    assert "`users_latest` is not ours" in str(log)
    warehouse.sql("DROP VIEW users_latest")
    warehouse.build("users", days=DAYS[:1])
    assert latest(warehouse) == [("2026-03-01", 3, 3)]


@with_schemas
def test_descriptions_become_comments_and_follow_edits(warehouse):
    def comments(view):
        with connect("warehouse") as db:
            return {name: text for name, text in db.run(COMMENTS[warehouse.dialect].format(db.home, view)) if text}

    for texts in ({"id": "The key", "region": "It's \\ 100% '; -- 地区"}, {"region": "Where", "listed": "A price"}):
        fields = [{**own, "description": texts.get(own["name"])} for own in FIELDS]
        warehouse.define(users(fields, description="People"))
        warehouse.build("users", days=DAYS[:1])
        assert comments("users") == comments("users_latest") == texts
    assert warehouse.stale("users") == {name: {2: "missing", 3: "missing"} for name in ("id", "region", "listed")}
