"""`table clean` drops what nothing uses, and nothing else."""

import io

import pytest

from airflow_jm_provider.hooks.warehouse import connect
from tests.retail import field, table
from tests.support import catalog_of, cli, cli_json, files, pipeline, write
from tests.warehouse.conftest import DAYS, RAW_TABLES, only
from tests.warehouse.test_formats import restore

SOURCES = [{"name": "o", "table": "ods_order", "where": "o.order_date = '${DATE}'"}]
FIELDS = [field("id", "o.id"), field("listed", "o.listed")]
WIDER = [*FIELDS, field("channel", "o.channel", "TEXT")]


def orders(name="t", fields=FIELDS, **spec):
    return table(name, "fact", ["id"], fields, SOURCES, **spec)


@pytest.fixture
def deploy(warehouse, tmp_path):
    """Replaces the folder's documents, and gives its path."""

    def deploy(*documents, **others):
        folder = tmp_path / "dags"
        for path in folder.rglob("*.yml"):
            path.unlink()
        warehouse.tables = catalog_of(write(folder, files(*documents) | others)).tables
        return folder

    return deploy


def clean(folder, *options):
    found = cli_json("table", "clean", "--dir", folder, *options)
    return {group: {each["name"]: each["reason"] for each in listed} for group, listed in found.items()}


def there(schema=""):
    with connect("warehouse") as db:
        return {name for name in db.at(schema).table_names() if not name.startswith(("ods_", "jm_", "sqlite_"))}


def physical(warehouse, name="t"):
    return warehouse.tables[name].nodes[0].physical


def test_it_drops_an_older_physical_table_and_all_of_a_removed_table(warehouse, deploy):
    deploy(orders(), orders("gone"))
    warehouse.build("t", "gone", days=DAYS[:1])
    old, gone = physical(warehouse), physical(warehouse, "gone")
    folder = deploy(orders(fields=WIDER))
    warehouse.build("t", days=DAYS[:1])
    unused = {old: "it shows no date"} | dict.fromkeys(("gone", gone), "no document defines `gone`")
    assert clean(folder, "--yes") == {"unused": unused, "kept": {}, "dropped": unused}
    assert there() == {"t", physical(warehouse)}
    assert warehouse.rows("SELECT count(channel) FROM t") == [(3,)]
    assert warehouse.rows("SELECT DISTINCT table_name FROM jm_fields UNION SELECT table_name FROM jm_tables") == [
        ("t",)
    ]


def test_a_table_stays_while_it_shows_a_date_or_a_view_of_the_users_reads_it(warehouse, deploy):
    deploy(orders(), orders("gone"))
    warehouse.batch("t", "gone")
    old = physical(warehouse)
    warehouse.sql("CREATE VIEW mine AS SELECT count(*) AS n FROM gone")
    warehouse.sql("CREATE VIEW unrelated AS SELECT id AS gone FROM ods_user")
    warehouse.sql("CREATE TABLE t__o_12345678 (ds DATE)")  # named like one of ours
    folder = deploy(orders(fields=WIDER))
    warehouse.batch("t", days=DAYS[1:])
    before, found = there(), clean(folder, "--yes")
    assert (there(), found["unused"], len(found["kept"])) == (before, {}, 2)
    assert found["kept"]["gone"].endswith(".mine` reads `gone`")
    warehouse.sql("DROP VIEW mine")
    warehouse.build("t", days=DAYS[:1])
    assert len(clean(folder, "--yes")["dropped"]) == 3
    assert there() == {"t", physical(warehouse), "unrelated", "t__o_12345678"}
    deploy(orders())  # the edit is taken back, and its table is made again
    warehouse.batch("t")
    assert (old in there(), warehouse.rows("SELECT count(*) FROM t"), warehouse.stale("t")) == (True, [(8,)], {})


@only("sqlite")
@pytest.mark.parametrize(("options", "answer", "code"), [(["--dry-run"], "y\n", 0), ([], "n\n", 0), ([], "", "--yes")])
def test_nothing_is_dropped_unless_it_is_confirmed(warehouse, deploy, monkeypatch, options, answer, code):
    deploy(orders(), orders("gone"))
    warehouse.batch("t", "gone")
    folder, before = deploy(orders()), there()
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    ended, printed = cli("table", "clean", "--dir", folder, *options)
    assert (str(code) in str(ended), "main.gone " in printed, there()) == (True, True, before)


@only("sqlite")
def test_a_table_that_comes_back_while_the_question_waits_stays(warehouse, deploy, monkeypatch):
    deploy(orders(), orders("gone"))
    warehouse.batch("t", "gone")
    folder, before = deploy(orders()), there()
    monkeypatch.setattr("sys.stdin.readline", lambda: deploy(orders(), orders("gone")) and "y\n", raising=False)
    assert "Dropped 0. The other 2 came into use meanwhile." in cli("table", "clean", "--dir", folder)[1]
    assert there() == before


@only("sqlite")
def test_a_table_stays_that_is_renamed_broken_read_or_in_another_folder(warehouse, deploy):
    deploy(orders(), orders("old"))
    warehouse.batch("t", "old")
    before, renamed = there(), orders("new")
    renamed["metadata"]["renamedFrom"] = "old"
    assert clean(deploy(orders(), renamed), "--yes") == {"unused": {}, "kept": {}, "dropped": {}}
    report = pipeline("r", activities=[{"name": "a", "type": "sql", "connection": "warehouse", "sql": "SELECT * FROM old"}])  # fmt: skip
    assert clean(deploy(orders(), report), "--yes")["kept"]["old"].startswith("`r` may read `old`")
    folder = deploy(orders())
    (folder / "old.table.yml").write_text("kind: [")
    assert "mend the documents" in cli("table", "clean", "--dir", folder, "--yes")[0]
    deploy(**{f"part/{name}": text for name, text in files(orders()).items()})
    warehouse.batch("t")
    assert "was not in this folder" in clean(folder / "part", "--yes")["kept"]["old"]
    assert there() == before
    assert len(clean(folder / "part", "old", "--yes")["dropped"]) == 2


@only("sqlite")
def test_a_checkout_under_another_path_serves(warehouse, deploy, tmp_path):
    deploy(orders(), orders("gone"))
    warehouse.batch("t", "gone")
    assert "gone" in clean(write(tmp_path / "checkout", files(orders())), "--dry-run")["unused"]


@only("sqlite")
def test_what_someone_has_put_in_the_place_of_ours_stays(warehouse, deploy):
    deploy(orders(), orders("gone"))
    warehouse.batch("t", "gone")
    theirs = physical(warehouse, "gone")
    for statement in ("DROP VIEW gone", "CREATE VIEW gone AS SELECT 1", f"DROP TABLE {theirs}", f"CREATE TABLE {theirs} (x)"):  # fmt: skip
        warehouse.sql(statement)
    assert clean(deploy(orders()), "--yes")["dropped"] == {}


@only("postgres")
def test_it_finds_the_storage_schema_and_leaves_another_connections_tables_there(warehouse, deploy):
    warehouse.sql("CREATE SCHEMA dev")
    deploy(orders(), orders("gone", schema="mart", storageSchema="hidden"), orders("theirs", storageSchema="hidden"))
    warehouse.batch("t", "gone")
    own = warehouse.connection
    warehouse.connection = {**own, "extra": {"options": "-c search_path=dev,public"}}
    warehouse.batch("theirs")
    theirs, warehouse.connection = physical(warehouse, "theirs"), own
    warehouse.use()
    assert len(clean(deploy(orders()), "--yes")["dropped"]) == 2
    assert (there("mart"), there("hidden"), there("dev")) == (set(), {theirs}, {"theirs"})


@only("sqlite")
def test_of_format_1_it_drops_only_a_table_that_is_named(warehouse, deploy):
    for name in RAW_TABLES:
        warehouse.sql(f"DROP TABLE {name}")
    restore(warehouse)
    folder = deploy(orders("fct_order"))
    assert clean(folder, "--yes")["dropped"] == {}
    assert "odd_sum" in clean(folder, "odd_sum", "--yes")["dropped"]
    assert warehouse.rows("SELECT count(*) FROM fct_order") == [(8,)]
