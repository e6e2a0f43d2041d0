"""A command that builds only a part of the folder gives the answer of the whole."""

import pytest

from airflow_jm_provider.cli import folder as folders
from tests.retail import Retail, field, table
from tests.support import cli, files, pipeline

PLAN = ("backfill", "plan", "--from", "2026-03-02", "--to", "2026-03-03", "--downstream", "all")


@pytest.fixture
def root(folder):
    def reader(name, waits, **activity):
        return pipeline(
            name, activities=[{"name": "q", "type": "sql", "connection": "warehouse", **activity}], waits=waits
        )

    retail = Retail()
    retail.others = [
        pipeline("load", dataOutputs=["ods_order"]),
        table("apart", "fact", ["id"], [field("id", "a.id")], [{"name": "a", "table": "ods_apart"}]),
        table("beside", "fact", ["id"], [field("id", "a.id")], [{"name": "a", "table": "ods_beside"}]),
        reader("by_script", [], path="read.sql"),
        reader("elsewhere", ["dim_user"], sql="SELECT id\nFROM\nbeside"),
    ]
    return folder({**retail.files, **files(*retail.others), "read.sql": "SELECT region FROM fct_order"})


@pytest.mark.parametrize(
    "command",
    [
        ("explain", "dws_user"),
        ("explain", "fct_order"),
        ("explain", "elsewhere"),
        ("lineage", "dim_user.region"),
        ("lineage", "dws_user.pay_3d"),
        ("lineage", "dim_usr.region"),
        ("table", "show", "dws_user"),
        (*PLAN, "load"),
        (*PLAN, "dim_user", "--fields", "region"),
    ],
    ids=" ".join,
)
def test_the_answer_is_that_of_the_whole_folder(root, monkeypatch, command):
    narrow = cli(*command, "--dir", root)
    monkeypatch.setattr(folders, "related_to", lambda loaded, names: loaded)
    monkeypatch.setattr(folders, "around", lambda directory, name: folders.catalog(directory))
    assert narrow == cli(*command, "--dir", root)
    assert narrow[1] or "did you mean `dim_user`" in narrow[0]


def test_an_unrelated_table_is_not_built(root):
    assert folders.catalog(root, about=["dim_user"]).tables.keys() == {"dim_user", "fct_order", "dws_user", "beside"}
    assert folders.around(root, "fct_order").tables.keys() == {"dim_user", "fct_order"}
