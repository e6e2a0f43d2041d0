import pytest

from airflow_jm_provider.core.catalog.pipeline import timing_of
from airflow_jm_provider.core.checks.documents import Documents
from airflow_jm_provider.core.spec.folder import Folder
from tests.retail import Retail
from tests.support import catalog_of, cli, cli_json, files, pipeline, write


def errors(root, documents):
    return [error["message"] for error in cli_json("validate", write(root, documents))["errors"]]


def test_a_wait_for_an_old_name_follows_the_rename(tmp_path):
    write(tmp_path / "deep", files(pipeline("feed", renamedFrom=["load", "7.import"]), pipeline("own", waits=["load"])))
    catalog = catalog_of(tmp_path)
    assert [wait.dag_id for wait in catalog["own"].waits] == ["feed"]
    assert cli("validate", tmp_path, "--strict")[0] == 0
    assert [a["dagId"] for a in cli_json("explain", "own", "--dir", tmp_path)["awaits"]] == ["feed"]
    assert cli("explain", "load", "--dir", tmp_path)[0] == "error: `load` is now named `feed`; write that"

    in_a_task = Documents([Folder(tmp_path)], "own", timing_of(catalog["own"].document.model.spec))
    assert list(map(in_a_task.present_id, ["load", "7.import", "feed", "python"])) == ["feed", "feed", "feed", "python"]


@pytest.mark.parametrize(
    ("other", "message"),
    [(pipeline("load"), "still defines"), (pipeline("twin", renamedFrom="load"), "is also renamed from `load`")],
)
def test_an_old_name_has_one_heir(tmp_path, other, message):
    found = errors(tmp_path, files(pipeline("feed", renamedFrom="load"), other))
    assert len(found) == 2 and all(message in each for each in found)


def test_a_field_cannot_take_the_history_of_one_that_stays(tmp_path):
    retail = Retail()
    retail.field("amount")["renamedFrom"] = "fee"
    assert any("`fee` is still a column of this table" in each for each in errors(tmp_path, retail.files))


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT region FROM dim_user", "`dim_user` is now named `dim_person`; write that"),
        ("SELECT email FROM dim_person", "`dim_person` has no field `email`"),
    ],
)
def test_a_query_must_use_the_new_names(tmp_path, sql, message):
    retail = Retail()
    retail.users["metadata"] = {"name": "dim_person", "renamedFrom": "dim_user"}
    retail.field("email", retail.users).update(name="address", renamedFrom="email")
    mail = {"name": "mail", "type": "sql", "connection": "warehouse", "sql": sql}
    retail.others = [pipeline("mailing", activities=[mail], waits=["dim_user"])]
    (found,) = errors(tmp_path, retail.files)
    assert found.startswith(message)
